"""Where the low-rank solver uses single precision. No certificate sees any of it."""

from dataclasses import replace

import numpy as np

from gsml_solvers.arrays import Array
from gsml_solvers.linalg.psd import SINGLE_EPSILON
from gsml_solvers.operators.listed import Listed


def working_precision(points: Array) -> np.ndarray:
    """Single precision, where products with the points are the main cost and safely in range."""
    if points.size < 50_000:
        return points
    sizes = np.abs(points).max(axis=0)
    safe = sizes.min() > 1e-4 * sizes.max() and 1e-8 < sizes.max() < 1e8
    return points.astype(np.float32) if safe else points


class RunningScatter:
    """sum_t a_t A_t as the multipliers move, by adding the scatter of each change."""

    def __init__(self, exact: Listed, points: np.ndarray, multipliers: Array, scatter: Array):
        self.exact, self.hasty = exact, replace(exact, points=points)
        self.multipliers, self.scatter = multipliers, scatter
        # Roundings add up as the root of their squares. This is a few times one multiplier's.
        size = 4 * float(np.vdot(exact.points, exact.points)) / len(points)
        size *= np.sqrt(len(exact.triplets) / len(multipliers))
        self.rounding = 0.0 if points is exact.points else SINGLE_EPSILON * size
        self.error = 0.0

    def moved_to(self, multipliers: Array, noise: float) -> Array:
        """The scatter of these multipliers, with eigenvalues that may be off by `noise`."""
        change = multipliers - self.multipliers
        self.error += self.rounding * float(np.linalg.norm(change))
        if self.error <= noise:
            self.scatter = self.scatter + self.hasty.scatter(change)
        else:
            self.scatter, self.error = self.exact.scatter(multipliers), 0.0
        self.multipliers = multipliers
        return self.scatter
