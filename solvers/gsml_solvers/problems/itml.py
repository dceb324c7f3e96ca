"""ITML: each pair's squared distance against its bound."""

from dataclasses import dataclass

import numpy as np

from gsml_solvers.arrays import Array
from gsml_solvers.linalg.psd import EPSILON
from gsml_solvers.problems.burg import BurgProblem, past_the_tangent


@dataclass(frozen=True, eq=False)
class BoundsProblem(BurgProblem):
    """loss = w (r - 1 - log r), where r = d / bound if that is on the wrong side of 1, else 1.

    `signs` is +1 where d should be under the bound. With y that sign, a multiplier w a gives
    r - 1 - log r >= y a d / bound + log(1 - y a).
    """

    signs: Array
    bounds: Array

    def _ratios(self, distances: Array) -> Array:
        ratios = distances[0] / self.bounds
        return np.where(self.signs * (ratios - 1) > 0, ratios, 1.0)

    def losses(self, distances: Array) -> Array:
        return self.weights * past_the_tangent(self._ratios(distances))

    def multipliers(self, distances: Array) -> Array:
        return self.weights * self.signs * (1 - 1 / self._ratios(distances))

    def minorant(self, multipliers: Array) -> tuple[Array, Array]:
        pulls = np.minimum(self.signs * (multipliers / self.weights).clip(0), 1 - EPSILON)
        return (self.weights * pulls / self.bounds)[None], self.weights * np.log1p(-pulls)

    def bends(self, distances: Array) -> Array:
        missed = self._ratios(distances) != 1
        return np.divide(np.sqrt(self.weights), distances, where=missed, out=0 * distances)
