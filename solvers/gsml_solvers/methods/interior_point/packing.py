"""Symmetric matrices as vectors of their upper triangles, scaled to keep inner products."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

import numpy as np

from gsml_solvers.arrays import Array, Indices
from gsml_solvers.compiled import FAST_MATH, jit


@cache
class Triangle:
    """The packing of matrices of one size."""

    def __init__(self, dimension: int) -> None:
        rows, columns = np.triu_indices(dimension)
        self.upper, self.scale = rows * dimension + columns, np.where(rows == columns, 1, 2**0.5)
        self.places = np.empty((dimension, dimension), np.intp)
        self.places[rows, columns] = self.places[columns, rows] = np.arange(len(rows))

    def pack(self, matrix: Array) -> Array:
        return matrix.take(self.upper) * self.scale

    def unpack(self, entries: Array) -> Array:
        return (entries / self.scale).take(self.places)


@dataclass(frozen=True, eq=False)
class Packed:
    """The matrix G whose entry (e, t) is `scale[e] * weights[t]` times entry e of A_t.

    Only the differences are held: x_ij in the columns of `near`, and x_ik in those of `far`.
    """

    near: Array
    far: Array
    scale: Array
    weights: Array

    def columns(self, chosen: Indices | slice = slice(None)) -> Array:
        near, far = (np.ascontiguousarray(side[:, chosen]) for side in (self.near, self.far))
        return _columns(near, far, self.scale, self.weights[chosen])

    __array_ufunc__ = None  # so that NumPy leaves `x @ G` to this class

    def __matmul__(self, a: Array) -> Array:
        return self.scale * _scatter(self.near, self.far, a * self.weights)

    def __rmatmul__(self, x: Array) -> Array:
        return self.weights * _margins(self.near, self.far, x * self.scale)

    def lengths(self) -> Array:
        """A bound on the norm of each column."""
        return self.weights * sum(
            np.einsum("dt,dt->t", side, side) for side in (self.near, self.far)
        )

    def gram(self) -> Array:
        """G'G in O(T^2 D), where `scale` is the triangle's own."""
        near, far = (side * np.sqrt(self.weights) for side in (self.near, self.far))
        gram, cross = np.square(near.T @ near), np.square(near.T @ far)
        gram += np.square(far.T @ far)
        gram -= cross + cross.T
        return gram


@jit(fastmath=FAST_MATH)
def _columns(near: Array, far: Array, scale: Array, weights: Array) -> Array:
    G = np.empty((len(scale), len(weights)))
    for e, (p, q) in enumerate(upper_triangle(len(near))):
        row, factor = G[e], scale[e]
        for t in range(len(row)):
            row[t] = factor * weights[t] * (far[p, t] * far[q, t] - near[p, t] * near[q, t])
    return G


@jit(fastmath=FAST_MATH)
def _margins(near: Array, far: Array, x: Array) -> Array:
    margins = np.zeros(near.shape[1])
    for (p, q), entry in zip(upper_triangle(len(near)), x):  # noqa: B905  (Numba has no `strict`)
        for t in range(len(margins)):
            margins[t] += entry * (far[p, t] * far[q, t] - near[p, t] * near[q, t])
    return margins


@jit(fastmath=FAST_MATH)
def _scatter(near: Array, far: Array, a: Array) -> Array:
    entries = []
    for p, q in upper_triangle(len(near)):
        total = 0.0
        for t in range(len(a)):
            total += a[t] * (far[p, t] * far[q, t] - near[p, t] * near[q, t])
        entries.append(total)
    return np.array(entries)


@jit()
def upper_triangle(size: int) -> list[tuple[int, int]]:
    return [(p, q) for p in range(size) for q in range(p, size)]
