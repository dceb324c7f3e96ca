"""The linear map from W to margins, and its adjoint."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Self

import numpy as np

from gsml_solvers.arrays import Array, Indices, Mask
from gsml_solvers.core.metric import Metric
from gsml_solvers.linalg.psd import symmetric_part
from gsml_solvers.operators.sweeps import sweep_distances, sweep_forces, sweep_line
from gsml_solvers.threads import in_parallel, product

# A sweep waits on memory: an entry costs about as long as this many flops of a matrix product.
_SWEEP_COST = 30.0


def centred(X: Array) -> Array:
    """A copy with mean zero, so that large offsets cost no precision."""
    points = X - X[0]  # makes constant columns exactly zero
    points -= points.mean(axis=0)
    return points


def embed(points: np.ndarray, factor: Array) -> np.ndarray:
    """points @ factor', padded with zero columns to a width that the sweeps vectorise whole."""
    width = len(factor) if len(factor) < 6 else -(-len(factor) // 8) * 8
    padded = np.zeros((factor.shape[1], width), points.dtype)
    padded[:, : len(factor)] = factor.T
    return product(points, padded)


@dataclass(frozen=True, eq=False)
class Listed:
    """T matrices A_t = x_ik x_ik' - x_ij x_ij', given by `points` (N, D) and `triplets` (T, 3).

    A pair is a triplet with one side empty: (i, j, i) if similar and (i, i, j) if dissimilar.
    `signs` is then +1 or -1, the coefficient of the threshold in the margin.
    """

    points: Array
    triplets: Indices
    signs: Array | None = None
    _last_scatter: list[tuple[Array, Array]] = field(default_factory=list, init=False, repr=False)

    @classmethod
    def of_triplets(cls, X: Array, triplets: Indices, signs: Array | None = None) -> Self:
        """Keep only the points in use."""
        used = np.zeros(len(X), dtype=bool)
        used[triplets] = True
        if not used.all():
            X, triplets = X[used], (np.cumsum(used) - 1)[triplets]
        return cls(centred(X), np.require(triplets, np.intp, ["C", "W"]), signs)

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
        near, far = self.distances(metric.factor)
        far -= near
        return far if metric.negative is None else far - self.margins(Metric(metric.negative))

    def distances(self, factor: Array) -> tuple[Array, Array]:
        """x_ij'W x_ij and x_ik'W x_ik for every t, with W = factor' factor."""
        embedded = embed(self.points, factor)
        near, far = np.empty(len(self.triplets)), np.empty(len(self.triplets))
        in_parallel(
            lambda rows: sweep_distances(embedded, self.triplets[rows], near[rows], far[rows]),
            len(self.triplets),
            _SWEEP_COST * len(self.triplets) * embedded.shape[1],
        )
        return near, far

    def scatter(self, weights: Array) -> Array:
        """sum_t w_t A_t, the adjoint of `margins`, in O(TD + ND^2)."""
        # A warm start asks for the last solve's final scatter, to certify it and then to resume.
        for last_weights, last_scatter in self._last_scatter:
            if np.array_equal(weights, last_weights):
                return last_scatter.copy()
        if 1.5 * np.count_nonzero(weights) < len(self.points):
            scatter = self._scatter_of_few(weights)
        else:
            scatter = symmetric_part(product(self.points.T, self.forces(self.points, weights)))
        self._last_scatter[:] = [(weights.copy(), scatter.copy())]
        return scatter

    def _scatter_of_few(self, weights: Array) -> Array:
        """From the differences themselves, in O(kD^2) for k nonzero weights."""
        used = np.flatnonzero(weights)
        roots, negative = np.sqrt(np.abs(weights[used]))[:, None], weights[used] < 0
        near, far = (side * roots for side in self.subset(used).differences())
        near[negative], far[negative] = far[negative], near[negative]
        return far.T @ far - near.T @ near

    def along_line(self, embedded: np.ndarray, moves: np.ndarray) -> tuple[Array, Array]:
        """(p, q) such that the margins at embedded + s moves change by s p + s^2 q."""
        linear, square = np.empty((2, len(self.triplets)))
        in_parallel(
            lambda rows: sweep_line(
                embedded, moves, self.triplets[rows], linear[rows], square[rows]
            ),
            len(self.triplets),
            _SWEEP_COST * len(self.triplets) * embedded.shape[1],
        )
        return linear, square

    def forces(self, embedded: np.ndarray, weights: Array) -> np.ndarray:
        """G such that points' G = scatter(weights) F', given embedded = points F'."""
        parts = in_parallel(
            lambda rows: sweep_forces(embedded, self.triplets[rows], weights[rows]),
            len(self.triplets),
            _SWEEP_COST * np.count_nonzero(weights) * embedded.shape[1],
        )
        return reduce(np.add, parts)

    def spread(self, weights: Array | None = None) -> Array:
        """sum_t w_t (x_ik x_ik' + x_ij x_ij'): how the compared points vary. None means w = 1."""
        weights = np.broadcast_to(1.0 if weights is None else weights, len(self.triplets))
        used = np.flatnonzero(weights)
        # Each side on its own is the far side of a triplet with no near one.
        sides = self.triplets[used][:, [0, 0, 1, 0, 0, 2]].reshape(-1, 3)
        return Listed(self.points, np.ascontiguousarray(sides)).scatter(weights[used].repeat(2))

    def differences(self) -> tuple[Array, Array]:
        """The rows x_ij and x_ik, each of shape (T, D)."""
        anchor, near, far = (self.points.take(column, axis=0) for column in self.triplets.T)
        return anchor - near, anchor - far

    def mapped(self, basis: Array) -> Self:
        """The same comparisons in the coordinates points @ basis."""
        return replace(self, points=product(self.points, basis))

    def subset(self, rows: Indices | Mask | slice) -> Self:
        signs = None if self.signs is None else self.signs[rows]
        return replace(self, triplets=self.triplets[rows], signs=signs)


class Pooled(Listed):
    """One comparison, the sum of all the A_t: the constraint of Xing's squared form."""

    def __len__(self) -> int:
        return 1

    def distances(self, factor: Array) -> tuple[Array, Array]:
        near, far = super().distances(factor)
        return near.sum(keepdims=True), far.sum(keepdims=True)

    def scatter(self, weights: Array) -> Array:
        return super().scatter(np.full(len(self.triplets), weights[0]))

    def forces(self, embedded: np.ndarray, weights: Array) -> np.ndarray:
        return super().forces(embedded, np.full(len(self.triplets), weights[0]))

    def along_line(self, embedded: np.ndarray, moves: np.ndarray) -> tuple[Array, Array]:
        linear, square = super().along_line(embedded, moves)
        return linear.sum(keepdims=True), square.sum(keepdims=True)
