"""Comparisons as explicit difference vectors, in the coordinates of the current scaling."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gsml_solvers.arrays import Array, Indices
from gsml_solvers.compiled import FAST_MATH, jit
from gsml_solvers.operators.listed import Listed

_FEW_FEATURES = 16  # up to here a loop over the upper triangle beats matrix products


@dataclass(frozen=True, eq=False)
class Differences:
    """Columns x_ij of `near` and x_ik of `far`, each (D, T), so that loops run along T."""

    near: Array
    far: Array
    pooled: bool

    @classmethod
    def of(cls, comparisons: Listed) -> Differences:
        near, far = (np.ascontiguousarray(side.T) for side in comparisons.differences())
        return cls(near, far, comparisons.pooled)

    @property
    def dimension(self) -> int:
        return len(self.near)

    def __len__(self) -> int:
        return 1 if self.pooled else self.near.shape[1]

    def scaled(self, basis: Array) -> Differences:
        """The comparisons R' A_t R."""
        return Differences(basis.T @ self.near, basis.T @ self.far, self.pooled)

    def subset(self, columns: Indices) -> Differences:
        return Differences(self.near.take(columns, 1), self.far.take(columns, 1), self.pooled)

    def lengths(self) -> Array:
        """|x_ij|^2 + |x_ik|^2, which bounds the norm of A_t."""
        return np.einsum("dt,dt->t", self.near, self.near) + np.einsum(
            "dt,dt->t", self.far, self.far
        )

    def forward(self, matrix: Array) -> Array:
        if self.dimension <= _FEW_FEATURES:
            margins = _forward(self.near, self.far, matrix)
        else:
            margins = np.einsum("dt,dt->t", matrix @ self.far, self.far)
            margins -= np.einsum("dt,dt->t", matrix @ self.near, self.near)
        return margins.sum(keepdims=True) if self.pooled else margins

    def adjoint(self, weights: Array) -> Array:
        if self.dimension <= _FEW_FEATURES and not self.pooled:
            return _adjoint(self.near, self.far, weights)
        return (self.far * weights) @ self.far.T - (self.near * weights) @ self.near.T

    def spread(self) -> Array:
        return self.far @ self.far.T + self.near @ self.near.T

    def packed(self, entry_scale: Array, weights: Array, columns: slice = slice(None)) -> Array:
        """The upper triangles of the A_t as columns, scaled by entry and by comparison."""
        if self.pooled:
            upper = self.adjoint(weights)[np.triu_indices(self.dimension)]
            return (upper * entry_scale)[:, None]
        start, stop, _ = columns.indices(len(self))
        return _pack(self.near, self.far, entry_scale, weights, start, stop)

    def gram(self) -> Array:
        """<A_s, A_t> for all s and t, in O(T^2 D)."""
        gram = np.square(self.near.T @ self.near)
        gram += np.square(self.far.T @ self.far)
        cross = np.square(self.near.T @ self.far)
        gram -= cross
        gram -= cross.T
        return gram


@jit(fastmath=FAST_MATH)
def _forward(near: Array, far: Array, matrix: Array) -> Array:
    margins = np.zeros(near.shape[1])
    for p in range(len(near)):
        for q in range(p, len(near)):
            entry = matrix[p, p] if p == q else matrix[p, q] + matrix[q, p]
            for t in range(len(margins)):
                margins[t] += entry * (far[p, t] * far[q, t] - near[p, t] * near[q, t])
    return margins


@jit(fastmath=FAST_MATH)
def _adjoint(near: Array, far: Array, weights: Array) -> Array:
    scatter = np.empty((len(near), len(near)))
    for p in range(len(near)):
        for q in range(p, len(near)):
            total = 0.0
            for t in range(len(weights)):
                total += weights[t] * (far[p, t] * far[q, t] - near[p, t] * near[q, t])
            scatter[p, q] = scatter[q, p] = total
    return scatter


@jit(fastmath=FAST_MATH)
def _pack(
    near: Array, far: Array, entry_scale: Array, weights: Array, start: int, stop: int
) -> Array:
    out = np.empty((len(entry_scale), stop - start))
    weights = weights[start:stop]
    entry = 0
    for p in range(len(near)):
        near_p, far_p = near[p, start:stop], far[p, start:stop]
        for q in range(p, len(near)):
            near_q, far_q = near[q, start:stop], far[q, start:stop]
            row, scale = out[entry], entry_scale[entry]
            for t in range(len(row)):
                row[t] = scale * weights[t] * (far_p[t] * far_q[t] - near_p[t] * near_q[t])
            entry += 1
    return out
