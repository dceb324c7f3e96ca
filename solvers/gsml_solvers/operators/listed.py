"""The linear map from W to margins, and its adjoint."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from operator import iadd
from typing import Any, Self

import numpy as np

from gsml_solvers.arrays import Array, Indices, Rows, chunks
from gsml_solvers.core.metric import Explicit, Metric
from gsml_solvers.core.operator import Operator
from gsml_solvers.linalg.accurate import accurate_embedding, column_sizes, without_offsets
from gsml_solvers.linalg.psd import EPSILON
from gsml_solvers.operators.sweeps import sweep_distances, sweep_forces, sweep_line
from gsml_solvers.threads import in_parallel, product, symmetric_product

# A sweep waits on memory: an entry costs about as long as this many flops of a matrix product.
SWEEP_COST = 30.0
_BLOCK_ENTRIES = 1 << 20  # of differences held at once


def embed(points: np.ndarray, factor: Array) -> np.ndarray:
    """points @ factor', padded with zero columns to a width that the sweeps vectorise whole."""
    width = len(factor) if len(factor) < 6 else -(-len(factor) // 8) * 8
    padded = np.zeros((factor.shape[1], width), points.dtype)
    padded[:, : len(factor)] = factor.T
    return product(points, padded)


def as_triplets(pairs: Indices, signs: Array) -> Indices:
    first, second = pairs.T
    near, far = np.where(signs > 0, second, first), np.where(signs > 0, first, second)
    return np.column_stack([first, near, far])


@dataclass(frozen=True, eq=False)
class Listed(Operator):
    """T matrices A_t = x_ik x_ik' - x_ij x_ij', given by `points` (N, D) and `triplets` (T, 3).

    A pair is a triplet with one side empty: (i, j, i) if similar and (i, i, j) if dissimilar.
    `signs` is then +1 or -1, the coefficient of the threshold in the margin.
    A quadruplet measures its far side from a point h of its own, in `far_anchors`.
    """

    points: Array = field()
    triplets: Indices
    signs: Array | None = None
    far_anchors: Indices | None = None
    # A solver, its estimate of the gap and the certificate ask for these one after another.
    _last_distances: list[tuple[Array, tuple[Array, Array]]] = field(
        default_factory=list, init=False, repr=False
    )
    _last_scatter: list[tuple[Array, Array]] = field(default_factory=list, init=False, repr=False)

    pooled = False
    _without_offsets = staticmethod(without_offsets)

    @classmethod
    def of_triplets(cls, X: Array, rows: Indices, signs: Array | None = None) -> Self:
        """From rows (i, j, k), or (i, j, h, k) of quadruplets. Keeps only the points in use."""
        used = np.zeros(X.shape[0], dtype=bool)
        used[rows] = True
        if used.any() and not used.all():
            X, rows = X[used], (np.cumsum(used) - 1)[rows]
        far_anchors = None
        if rows.shape[1] == 4:
            rows, far_anchors = rows[:, [0, 1, 3]], rows[:, 2].astype(np.intp)
        rows = np.require(rows, np.intp, ["C", "W"])
        return cls(cls._without_offsets(X), rows, signs, far_anchors)

    @classmethod
    def of_pairs(cls, X: Array, pairs: Indices, signs: Array) -> Self:
        return cls.of_triplets(X, as_triplets(pairs, signs), signs.astype(float))

    def __len__(self) -> int:
        return len(self.triplets)

    @property
    def dimension(self) -> int:
        return self.points.shape[1]

    def ends(self) -> Indices:
        """The rows i, j, h and k, as (4, T)."""
        i, j, k = self.triplets.T
        return np.array([i, j, i if self.far_anchors is None else self.far_anchors, k])

    def _rows(self, rows: Rows) -> tuple[Indices, Indices | None]:
        if isinstance(rows, np.ndarray) and rows.dtype != bool and self.far_anchors is None:
            return self.triplets.take(rows, axis=0), None  # several times quicker than indexing
        return self.triplets[rows], None if self.far_anchors is None else self.far_anchors[rows]

    def margins(self, metric: Metric) -> Array:
        """<A_t, W> for every t, in O(NDr + Tr)."""
        if isinstance(metric, Explicit):
            return self.along_line(self.points, product(self.points, metric.entries))[0] / 2
        near, far = self.distances(metric.factor)
        return far - near

    def lengths(self, weights: Array) -> Array:
        """The near and far squared distances, (2, T), with these weights on the features."""
        ends, lengths = self.ends(), np.empty((2, len(self)))
        for rows in chunks(
            len(self), _BLOCK_ENTRIES * self.points.shape[0] / max(self.points.size, 1)
        ):
            i, j, h, k = (self.points[end] for end in ends[:, rows])
            lengths[:, rows] = (i - j) ** 2 @ weights, (h - k) ** 2 @ weights
        return lengths

    def checked_margins(self, metric: Metric) -> tuple[Array, Array]:
        if isinstance(metric, Explicit):
            W = metric.entries
            margins, sizes = np.zeros((2, len(self.triplets)))
            for rows in chunks(len(margins), _BLOCK_ENTRIES / self.dimension):
                for sign, side in zip((-1, 1), self.subset(rows).differences(), strict=True):
                    margins[rows] += sign * np.einsum("td,td->t", side @ W, side)
                    sizes[rows] += np.einsum("td,td->t", np.abs(side) @ np.abs(W), np.abs(side))
            return margins, 2 * EPSILON * sizes
        embedded, errors = self._checked_embedding(metric.factor)
        near, far = self.distances_at(embedded)
        return far - near, 8 * np.linalg.norm(errors) * (np.sqrt(near) + np.sqrt(far))

    def _checked_embedding(self, factor: Array) -> tuple[Array, Array]:
        """points @ factor', and the rounding in each of its columns."""
        embedded = accurate_embedding(self.points, factor.T)
        return embedded, EPSILON * column_sizes(embedded)

    def term_sizes(self, weights: Array, negligible: float = 0.0) -> Array:
        weights = np.abs(weights)
        quick = 4 * weights.sum() * self._largest_squares
        if quick.max() <= negligible:
            return quick
        loads = sum(np.bincount(end, weights, len(self.points)) for end in self.ends())
        return np.einsum("n,nd,nd->d", loads, self.points, self.points)

    @cached_property
    def _largest_squares(self) -> Array:
        return column_sizes(self.points) ** 2

    def along_each(self, directions: Array) -> Array:
        """The margins under each vv', for the rows v of `directions`, as (T, K)."""
        along, (i, j, h, k) = self.points @ directions.T, self.ends()
        return (along[h] - along[k]) ** 2 - (along[i] - along[j]) ** 2

    def squares(self, weights: Array) -> Array:
        variances = np.diag(self.spread(weights))
        return np.outer(variances, variances) / (np.sum(weights) or 1.0)

    def packed(self, *entries: Indices) -> Array:
        (rows, columns), (near, far) = entries, self.differences()
        return far[:, rows] * far[:, columns] - near[:, rows] * near[:, columns]

    def distances(self, factor: Array) -> tuple[Array, Array]:
        """x_ij'W x_ij and x_ik'W x_ik for every t, with W = factor' factor. Read-only."""
        if not len(factor):
            return np.zeros(len(self)), np.zeros(len(self))
        for last_factor, last_distances in self._last_distances:
            if np.array_equal(factor, last_factor):
                return last_distances
        near, far = self.distances_at(embed(self.points, factor))
        near.flags.writeable = far.flags.writeable = False
        self._last_distances[:] = [(factor.copy(), (near, far))]
        return near, far

    def distances_at(self, embedded: np.ndarray) -> tuple[Array, Array]:
        """The same, given embedded = points @ factor'."""
        near, far = np.empty(len(self.triplets)), np.empty(len(self.triplets))
        in_parallel(
            lambda rows: sweep_distances(embedded, *self._rows(rows), near[rows], far[rows]),
            len(self.triplets),
            SWEEP_COST * len(self.triplets) * embedded.shape[1],
        )
        return near, far

    def scatter(self, weights: Array) -> Array:
        """sum_t w_t A_t, the adjoint of `margins`, in O(TD + ND^2)."""
        for last_weights, last_scatter in self._last_scatter:
            if np.array_equal(weights, last_weights):
                return last_scatter.copy()
        if 1.5 * np.count_nonzero(weights) < len(self.points):
            scatter = self._scatter_of_few(weights)
        else:
            scatter = symmetric_product(self.points.T, self.forces(self.points, weights))
        self._last_scatter[:] = [(weights.copy(), scatter.copy())]
        return scatter

    def _scatter_of_few(self, weights: Array) -> Array:
        """From the differences themselves, in O(kD^2) for k nonzero weights."""
        used = np.flatnonzero(weights)

        def summed(part: slice) -> Array:
            rows = used[part]
            roots = np.sqrt(np.abs(weights[rows, None])).astype(self.points.dtype)
            near, far = (side * roots for side in self.subset(rows).differences())
            negative = weights[rows] < 0
            near[negative], far[negative] = far[negative], near[negative]
            return far.T @ far - near.T @ near

        return reduce(iadd, in_parallel(summed, len(used), 2.0 * len(used) * self.dimension**2))

    def along_line(self, embedded: np.ndarray, moves: np.ndarray) -> tuple[Array, Array]:
        """(p, q) such that the margins at embedded + s moves change by s p + s^2 q."""
        linear, square = np.empty((2, len(self.triplets)))
        in_parallel(
            lambda rows: sweep_line(embedded, moves, *self._rows(rows), linear[rows], square[rows]),
            len(self.triplets),
            SWEEP_COST * len(self.triplets) * embedded.shape[1],
        )
        return linear, square

    def forces(self, embedded: np.ndarray, weights: Array) -> np.ndarray:
        """G such that points' G = scatter(weights) F', given embedded = points F'."""
        parts = in_parallel(
            lambda rows: sweep_forces(embedded, *self._rows(rows), weights[rows]),
            len(self.triplets),
            SWEEP_COST * np.count_nonzero(weights) * embedded.shape[1],
        )
        return reduce(iadd, parts)

    def spread(self, weights: Array | None = None) -> Array:
        """sum_t w_t (x_ik x_ik' + x_ij x_ij'): how the compared points vary. None means w = 1."""
        weights = np.broadcast_to(1.0 if weights is None else weights, len(self.triplets))
        used = np.flatnonzero(weights)
        # Each side on its own is the far side of a triplet with no near one.
        sides = self.subset(used).ends()[[0, 0, 1, 2, 2, 3]].T.reshape(-1, 3)
        return Listed(self.points, np.ascontiguousarray(sides)).scatter(weights[used].repeat(2))

    def differences(self) -> tuple[Array, Array]:
        """The rows x_ij and x_ik, each of shape (T, D)."""
        anchor, near, far = (self.points.take(column, axis=0) for column in self.triplets.T)
        far_anchor = anchor if self.far_anchors is None else self.points[self.far_anchors]
        return anchor - near, far_anchor - far

    def curved(self, curvatures: Array) -> tuple[Listed, Array]:
        """The comparisons behind the rows that have any curvature, and how much each has."""
        rows = np.flatnonzero(curvatures)
        return self.subset(rows), curvatures[rows]

    def on(self, points: np.ndarray) -> Self:
        return replace(self, points=points)

    def mapped(self, basis: Array) -> Self:
        """The same comparisons in the coordinates points @ basis."""
        return self.on(accurate_embedding(self.points, basis))

    def subset(self, rows: Rows) -> Self:
        signs = None if self.signs is None else self.signs[rows]
        triplets, far_anchors = self._rows(rows)
        return replace(self, triplets=triplets, signs=signs, far_anchors=far_anchors)


@dataclass(frozen=True, eq=False)
class Pooled(Listed):
    """One comparison, the sum of the A_t times their `shares`: Xing's squared constraint."""

    shares: Array | float = 1.0

    pooled = True

    @cached_property
    def _each(self) -> Listed:
        return Listed(self.points, self.triplets)

    def _shared(self, weights: Array) -> Array:
        return np.full(len(self.triplets), weights[0] * self.shares)

    def _summed(self, pair: tuple[Array, Array]) -> tuple[Array, Array]:
        first, second = (np.array([np.sum(each * self.shares)]) for each in pair)
        return first, second

    def __len__(self) -> int:
        return 1

    def distances_at(self, embedded: np.ndarray) -> tuple[Array, Array]:
        return self._summed(self._each.distances_at(embedded))

    def checked_margins(self, metric: Metric) -> tuple[Array, Array]:
        return self._summed(self._each.checked_margins(metric))

    def along_line(self, embedded: np.ndarray, moves: np.ndarray) -> tuple[Array, Array]:
        return self._summed(self._each.along_line(embedded, moves))

    def scatter(self, weights: Array) -> Array:
        return self._each.scatter(self._shared(weights))

    def term_sizes(self, weights: Array, negligible: float = 0.0) -> Array:
        return self._each.term_sizes(self._shared(weights), negligible)

    def forces(self, embedded: np.ndarray, weights: Array) -> np.ndarray:
        return self._each.forces(embedded, self._shared(weights))

    def spread(self, weights: Array | None = None) -> Array:
        return self._each.spread(self._shared(np.ones(1) if weights is None else weights))

    def differences(self) -> tuple[Array, Array]:
        near, far = self._each.differences()
        roots = np.sqrt(self._shared(np.ones(1)))[:, None]
        return near * roots, far * roots

    def packed(self, *entries: Indices) -> Array:
        return self.scatter(np.ones(1))[entries][None]

    def curved(self, curvatures: Array) -> tuple[Listed, Array]:
        return self, curvatures

    def subset(self, rows: Rows) -> Any:
        return self if np.ones(1)[rows].size else self._each.subset(slice(0))
