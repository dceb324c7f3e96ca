"""The distinct pairs of points in a list of comparisons. Local triplets share most of theirs.

The scatter sum_t a_t A_t is X' Laplacian X, for the graph of these edges with weights that the
multipliers give. So it can be applied to a vector without being formed.

These second sweeps pay: with three targets and ten impostors a point, they take about 0.6 of the
time of those over the triplets.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce
from operator import iadd

import numpy as np
from scipy.sparse import coo_array

from gsml_solvers.arrays import Array, Indices
from gsml_solvers.compiled import FAST_MATH, jit
from gsml_solvers.operators.listed import SWEEP_COST, Listed
from gsml_solvers.threads import in_parallel


@dataclass(frozen=True, eq=False)
class Edges:
    """Edge p joins `first[p]` and `second[p]`. Comparison t has edges `near[t]` and `far[t]`."""

    first: Indices
    second: Indices
    near: Indices
    far: Indices

    @classmethod
    def of(cls, comparisons: Listed) -> Edges:
        ends, count = comparisons.ends(), comparisons.points.shape[0]
        low, high = np.minimum(ends[::2], ends[1::2]), np.maximum(ends[::2], ends[1::2])
        keys = np.where(low == high, 0, low * count + high)  # all empty sides are one edge
        keys, places = np.unique(keys, return_inverse=True)
        return cls(*np.divmod(keys, count), *places.reshape(2, -1))

    def weights(self, multipliers: Array, near_sign: float = -1.0) -> Array:
        """Those of the edges in the scatter; with a `near_sign` of one, in the spread."""
        return _edge_weights(self.near, self.far, multipliers, near_sign, len(self.first))

    def margins(self, embedded: np.ndarray) -> Array:
        return self.along_line(embedded, embedded)[1]

    def along_line(self, embedded: np.ndarray, moves: np.ndarray) -> tuple[Array, Array]:
        """(p, q) such that the margins at embedded + s moves change by s p + s^2 q."""
        changes = np.empty((len(self.first), 2))
        in_parallel(
            lambda p: _edge_line(embedded, moves, self.first[p], self.second[p], changes[p]),
            len(changes),
            SWEEP_COST * len(changes) * embedded.shape[1],
        )
        return _far_less_near(changes, self.near, self.far)

    def forces(self, embedded: np.ndarray, weights: Array) -> np.ndarray:
        """The Laplacian of these edge weights, times `embedded`."""
        parts = in_parallel(
            lambda p: _edge_forces(embedded, self.first[p], self.second[p], weights[p]),
            len(weights),
            SWEEP_COST / 2 * len(weights) * embedded.shape[1],
        )
        return reduce(iadd, parts)

    def incidence(self, count: int) -> coo_array:
        """A one for each end of each edge that joins two points, as (P, N)."""
        edges = np.flatnonzero(self.first != self.second)
        places = np.tile(edges, 2), np.append(self.first[edges], self.second[edges])
        return coo_array((np.ones(2 * len(edges)), places), shape=(len(self.first), count))


@jit()
def _edge_weights(near: Indices, far: Indices, values: Array, sign: float, count: int) -> Array:
    weights = np.zeros(count)
    for t in range(len(values)):
        weights[far[t]] += values[t]
        weights[near[t]] += sign * values[t]
    return weights


@jit()
def _far_less_near(changes: Array, near: Indices, far: Indices) -> tuple[Array, Array]:
    linear, square = np.empty(len(near)), np.empty(len(near))
    for t in range(len(near)):
        linear[t] = changes[far[t], 0] - changes[near[t], 0]
        square[t] = changes[far[t], 1] - changes[near[t], 1]
    return linear, square


@jit(fastmath=FAST_MATH)
def _edge_line(
    points: np.ndarray, moves: np.ndarray, first: Indices, second: Indices, out: Array
) -> None:
    for p in range(len(first)):
        i, j = first[p], second[p]
        linear = square = points.dtype.type(0)
        for column in range(points.shape[1]):
            move = moves[i, column] - moves[j, column]
            linear += (points[i, column] - points[j, column]) * move
            square += move * move
        out[p, 0], out[p, 1] = 2 * linear, square


@jit(fastmath=FAST_MATH)
def _edge_forces(points: np.ndarray, first: Indices, second: Indices, weights: Array) -> np.ndarray:
    forces, force = np.zeros_like(points), np.empty(points.shape[1], points.dtype)
    for p in range(len(first)):
        weight, i, j = points.dtype.type(weights[p]), first[p], second[p]
        if weight == 0:
            continue
        # Separate loops, because rows that might coincide would keep one from vectorising.
        for column in range(len(force)):
            force[column] = weight * (points[i, column] - points[j, column])
        for column in range(len(force)):
            forces[i, column] += force[column]
        for column in range(len(force)):
            forces[j, column] -= force[column]
    return forces
