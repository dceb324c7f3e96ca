"""Anderson's acceleration of a fixed-point iteration v <- v + g(v)."""

import numpy as np
from scipy.linalg import lapack

from gsml_solvers.arrays import Array

_MEMORY = 16  # steps; a longer memory saves fewer iterations than it costs
_RIDGE = 1e-8  # keeps nearly parallel steps from giving huge coefficients


class Anderson:
    """An extrapolated point is kept only if its residual is no larger than the one before."""

    def __init__(self, weights: Array) -> None:
        """Residuals are measured as |weights * g|."""
        self.weights = weights
        self.changes, self.targets = np.empty((2, _MEMORY, len(weights)))
        self.gram, self.count = np.zeros((_MEMORY, _MEMORY)), 0
        self.last: tuple[Array, Array, float] | None = None

    def next(self, point: Array, step: Array) -> Array:
        target, residual = point + step, step * self.weights
        size, last = float(residual @ residual), self.last
        if last is not None and self.count and not size <= last[2]:
            self.count, self.last = 0, None
            return last[0]
        self.last = target, residual, size
        if last is None:
            return target
        slot, self.count = self.count % _MEMORY, self.count + 1
        held = min(self.count, _MEMORY)
        self.targets[slot], self.changes[slot] = target - last[0], residual - last[1]
        changes = self.changes[:held]
        self.gram[slot, :held] = self.gram[:held, slot] = changes @ changes[slot]
        gram = self.gram[:held, :held] + _RIDGE * (
            self.gram.diagonal()[:held].max() + size
        ) * np.eye(held)
        _, shares, failure = lapack.dposv(gram, changes @ residual)
        return target if failure else target - shares @ self.targets[:held]
