"""LSML: the square of the length by which a near pair exceeds a far one."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gsml_solvers.arrays import Array, Mask
from gsml_solvers.problems.burg import BurgProblem


@dataclass(frozen=True, eq=False)
class ResidualProblem(BurgProblem):
    """loss = w [sqrt p - sqrt q]+^2, for the near side's squared distance p and the far side's q.

    A multiplier w b, with b >= 0, gives [sqrt p - sqrt q]+^2 >= p b / (1 + b) - q b.
    """

    @cached_property
    def _has_far_side(self) -> Mask:
        """Without one the loss is w p, whatever the multiplier."""
        return self.differences[1].any(axis=1)

    def _ratios(self, distances: Array) -> Array:
        """sqrt(p / q), or 1 where that is more."""
        near, far = distances
        missed = (near > far) & (far > 0)
        return np.sqrt(np.divide(near, far, where=missed, out=np.ones(self.count)))

    def losses(self, distances: Array) -> Array:
        near, far = np.sqrt(distances)
        return self.weights * (near - far).clip(0) ** 2

    def multipliers(self, distances: Array) -> Array:
        return self.weights * (self._ratios(distances) - 1)

    def minorant(self, multipliers: Array) -> tuple[Array, Array]:
        far = multipliers.clip(0)
        near = self.weights * np.where(self._has_far_side, far / (self.weights + far), 1.0)
        return np.array([near, -far]), np.zeros(self.count)

    def bends(self, distances: Array) -> Array:
        ratios = self._ratios(distances)
        mean = 2 * ratios * distances[1]  # 2 sqrt(pq)
        sizes = np.sqrt(np.divide(self.weights, mean, where=ratios > 1, out=0 * mean))
        return sizes * np.array([1 / ratios, -ratios])
