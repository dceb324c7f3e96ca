"""The linear map from W to margins, and its adjoint."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import reduce
from typing import Self

import numpy as np

from gsml_solvers.arrays import Array, Indices, Mask
from gsml_solvers.linalg.psd import symmetric_part
from gsml_solvers.metric import Metric
from gsml_solvers.sweeps import sweep_forces, sweep_margins
from gsml_solvers.threads import in_parallel, product

# A sweep waits on memory: an entry costs about as long as this many flops of a matrix product.
_SWEEP_COST = 30.0


@dataclass(frozen=True, eq=False)
class Comparisons:
    """T matrices A_t = x_ik x_ik' - x_ij x_ij', given by `points` (N, D) and `triplets` (T, 3).

    A pair is a triplet with one side empty: (i, j, i) if similar and (i, i, j) if dissimilar.
    `signs` is then +1 or -1, the coefficient of the threshold in the margin.
    """

    points: Array
    triplets: Indices
    signs: Array | None = None

    @classmethod
    def of_triplets(cls, X: Array, triplets: Indices, signs: Array | None = None) -> Self:
        """Keep the points in use, centred so that large offsets cost no precision."""
        used = np.zeros(len(X), dtype=bool)
        used[triplets] = True
        points = X[used]
        points -= points[0].copy()  # makes constant columns exactly zero
        points -= points.mean(axis=0)
        if not used.all():
            triplets = (np.cumsum(used) - 1)[triplets]
        return cls(points, np.require(triplets, np.intp, ["C", "W"]), signs)

    @classmethod
    def of_pairs(cls, X: Array, pairs: Indices, signs: Array) -> Self:
        first, second = pairs.T
        near, far = np.where(signs > 0, second, first), np.where(signs > 0, first, second)
        return cls.of_triplets(X, np.column_stack([first, near, far]), signs.astype(float))

    def __len__(self) -> int:
        return len(self.triplets)

    @property
    def dimension(self) -> int:
        return self.points.shape[1]

    def margins(self, metric: Metric) -> Array:
        """<A_t, W> for every t, in O(NDr + Tr)."""
        margins = self.embedded_margins(product(self.points, metric.factor.T))
        if metric.negative is not None:
            margins -= self.embedded_margins(self.points @ metric.negative.T)
        return margins

    def scatter(self, weights: Array) -> Array:
        """sum_t w_t A_t, the adjoint of `margins`, in O(TD + ND^2)."""
        return symmetric_part(product(self.points.T, self.forces(self.points, weights)))

    def embedded_margins(self, embedded: np.ndarray) -> Array:
        """The margins, given the points times the factor."""
        out = np.empty(len(self.triplets))
        in_parallel(
            lambda rows: sweep_margins(embedded, self.triplets[rows], out[rows]),
            len(self.triplets),
            _SWEEP_COST * len(self.triplets) * embedded.shape[1],
        )
        return out

    def forces(self, embedded: np.ndarray, weights: Array) -> np.ndarray:
        """G such that points' G = scatter(weights) F', given embedded = points F'."""
        parts = in_parallel(
            lambda rows: sweep_forces(embedded, self.triplets[rows], weights[rows]),
            len(self.triplets),
            _SWEEP_COST * np.count_nonzero(weights) * embedded.shape[1],
        )
        return reduce(np.add, parts)

    def spread(self, weights: Array | None = None) -> Array:
        """sum_t w_t (x_ik x_ik' + x_ij x_ij'): how the compared points vary. None weighs all by 1."""
        weights = np.ones(len(self.triplets)) if weights is None else weights
        sides = np.concatenate([self.triplets[:, [0, 0, 1]], self.triplets[:, [0, 0, 2]]])
        return Comparisons(self.points, np.ascontiguousarray(sides)).scatter(np.tile(weights, 2))

    def differences(self) -> tuple[Array, Array]:
        """The rows x_ij and x_ik, each of shape (T, D)."""
        anchor, near, far = (self.points.take(column, axis=0) for column in self.triplets.T)
        return anchor - near, anchor - far

    def mapped(self, basis: Array) -> Self:
        """The same comparisons in the coordinates points @ basis."""
        return replace(self, points=product(self.points, basis))

    def subset(self, rows: Indices | Mask) -> Self:
        signs = None if self.signs is None else self.signs[rows]
        return replace(self, triplets=self.triplets[rows], signs=signs)


class PooledComparisons(Comparisons):
    """One comparison, the sum of all the A_t: the constraint of Xing's squared form."""

    def __len__(self) -> int:
        return 1

    def embedded_margins(self, embedded: np.ndarray) -> Array:
        return super().embedded_margins(embedded).sum(keepdims=True)

    def forces(self, embedded: np.ndarray, weights: Array) -> np.ndarray:
        return super().forces(embedded, np.full(len(self.triplets), weights[0]))
