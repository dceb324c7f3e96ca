"""Where the low-rank solver uses single precision. No certificate sees any of it."""

from typing import Any

import numpy as np

from gsml_solvers.arrays import Array
from gsml_solvers.linalg.accurate import column_sizes
from gsml_solvers.linalg.psd import SINGLE_EPSILON
from gsml_solvers.operators.listed import Listed


def working_precision(points: Array) -> np.ndarray:
    """Single precision, where products with the points are the main cost and safely in range."""
    if points.size < 50_000:
        return points
    sizes = column_sizes(points)
    safe = sizes.min() > 1e-4 * sizes.max() and 1e-8 < sizes.max() < 1e8
    return points.astype(np.float32) if safe else points


class RunningScatter:
    """sum_t a_t A_t as the multipliers move. Between rounds few of them do.

    So on `points` in single precision it adds the scatter of each change, until the rounding would
    matter. On a path of many triplets that saves a fifth of the time.
    """

    multipliers: Any = None
    scatter: Array

    def __init__(self, exact: Any, points: Any) -> None:
        self.exact, self.rough, self.error = exact, None, np.inf
        if points is not exact.points and type(exact) is Listed:
            self.rough = exact.on(points)
            # Roundings add up as the root of their squares, and this is a few times each one.
            self.rounding = 4 * SINGLE_EPSILON * float(np.vdot(points, points)) / len(points)

    def moved_to(self, multipliers: Array, noise: float) -> Array:
        """The scatter of these multipliers, with eigenvalues that may be off by `noise`."""
        if multipliers is self.multipliers:
            return self.scatter
        if self.rough is not None and self.error <= noise:
            change = multipliers - self.multipliers
            self.error += self.rounding * float(np.linalg.norm(change))
        if self.rough is not None and self.error <= noise:
            self.scatter = self.scatter + self.rough.scatter(change)
        else:
            self.scatter, self.error = self.exact.scatter(multipliers), 0.0
        self.multipliers = multipliers
        return self.scatter
