"""Comparisons on so many features, dense or sparse, that no D x D matrix is ever formed."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse
from scipy.sparse.linalg import LinearOperator, eigsh

from gsml_solvers.arrays import Array, Indices, chunks
from gsml_solvers.compiled import FAST_MATH, jit
from gsml_solvers.linalg import lanczos
from gsml_solvers.linalg.accurate import offsets_of, without_offsets
from gsml_solvers.linalg.psd import EPSILON
from gsml_solvers.operators.edges import Edges
from gsml_solvers.operators.listed import Listed
from gsml_solvers.threads import in_parallel, product

WIDE = 2048  # features, past which eigenvectors of a D x D matrix cost more than they save
_FEW_POINTS = 1024  # up to here their span is a small enough space
# Entries up to which sparse points are made dense: the solvers that hold matrices close small
# gaps sooner, and their certificate leaves nothing to chance.
_DENSE_IF_WIDE, _DENSE_IF_NARROW = 2_000_000, 32_000_000
_ENTRY_COST = 10.0  # of a sparse product, in flops of a dense one


def suits_matrix_free(X: Any, rows: Indices) -> bool:
    """Whether the points in these rows are too many and too wide for D x D matrices."""
    count, dimension = X.shape
    if not issparse(X) and dimension <= WIDE:
        return False
    count = int(np.count_nonzero(np.bincount(rows.ravel())))
    if issparse(X) and count * dimension > (
        _DENSE_IF_WIDE if dimension > WIDE else _DENSE_IF_NARROW
    ):
        return True
    return count > _FEW_POINTS and dimension > WIDE


class MatrixFree(Listed):
    """`points` may be a CSR array. It gives margins, and products with the scatter S."""

    matrix_free = True

    @staticmethod
    def _without_offsets(X: Any) -> Any:
        """A sparse column that lies far from zero has every entry stored, so nothing fills in."""
        if not issparse(X):
            return without_offsets(X)
        low, high = (ends.toarray().ravel() for ends in (X.min(axis=0), X.max(axis=0)))
        return csr_array((X.data - offsets_of(low, high)[X.indices], X.indices, X.indptr), X.shape)

    def _checked_embedding(self, factor: Array) -> tuple[Array, Array]:
        points: Any = self.points
        if not issparse(points):
            return super()._checked_embedding(factor)
        terms = np.diff(points.indptr)[:, None] * (abs(points) @ np.abs(factor.T))
        return points @ factor.T, EPSILON * terms.max(axis=0, initial=0.0)

    @cached_property
    def edges(self) -> Edges:
        return Edges.of(self)

    @cached_property
    def _products(self) -> Products:
        return Products(self.points, np.float64)

    def scatter_times(
        self, weights: Array, products: Products | None = None
    ) -> Callable[[np.ndarray], np.ndarray]:
        """V -> S V, for arrays (D, k)."""
        X, edges, loads = products or self._products, self.edges, self.edges.weights(weights)
        return lambda columns: X.pull_back(edges.forces(X.embed(columns), loads))

    def top_of_scatter(self, weights: Array) -> float:
        """Its largest eigenvalue, as closely as rounding allows, but with no proof."""
        times, size = self.scatter_times(weights), self.dimension
        start = np.random.default_rng(0).standard_normal(size)
        if not (stretch := np.linalg.norm(times(start[:, None])) / np.linalg.norm(start)):
            return 0.0
        # ARPACK's test is relative, and without the shift could not accept a top of zero.
        shifted = LinearOperator(
            (size, size), lambda v: times(v.reshape(-1, 1))[:, 0] + stretch * v.ravel(), dtype=float
        )
        return float(eigsh(shifted, 1, which="LA", v0=start, tol=1e-9)[0][0] - stretch)

    @cached_property
    def _digest(self) -> Any:
        X: Any = self.points
        digest = hashlib.sha256(self.ends().tobytes())
        for part in (X.data, X.indices, X.indptr) if issparse(X) else (X,):
            digest.update(np.ascontiguousarray(part).data)
        return digest

    def ceilings(self, weights: Array) -> Iterator[tuple[float, float]]:
        """Ever closer pairs: the top eigenvalue of S from below, and a bound from above.

        The random starts come from a hash of all that S is made of. So a run repeats exactly,
        and yet no data can be built against its own starts.
        """
        digest = self._digest.copy()
        digest.update(weights.tobytes())
        rng = np.random.default_rng(int.from_bytes(digest.digest()))
        times, error = self.scatter_times(weights), self._product_error(weights)
        return lanczos.ceilings(times, self.dimension, error, rng)

    def _product_error(self, weights: Array) -> float:
        """The error in S v for a unit v, from the norm of S with all of its terms made positive."""
        points, loads = abs(self.points), self.edges.weights(np.abs(weights), 1.0)
        incidence = self.edges.incidence(points.shape[0])
        vector = np.ones(self.dimension)
        for _ in range(3):
            image = (loads * (incidence @ (points @ vector))) @ incidence @ points
            # Collatz and Wielandt: the largest ratio bounds the norm of a positive matrix.
            norm = float(np.max(image / vector))
            vector = image / (image.max() or 1.0) + 1e-9
        return 2 * EPSILON * np.sqrt(sum(points.shape)) * norm


class Products:
    """Products of the points X, dense or sparse, with tall arrays in one precision."""

    def __init__(self, points: Any, dtype: type[np.floating]) -> None:
        self.dtype, self.shape = dtype, points.shape
        self._rows = points.astype(dtype, copy=False)
        self._columns = self._rows.T.tocsr() if issparse(points) else self._rows.T

    def embed(self, columns: np.ndarray) -> np.ndarray:
        """X V, from (D, k) to (N, k)."""
        return _times(self._rows, columns)

    def pull_back(self, forces: np.ndarray) -> np.ndarray:
        """X'G, from (N, k) to (D, k)."""
        return _times(self._columns, forces)

    def squared_differences(self, first: Indices, second: Indices, weights: Array) -> Array:
        """sum_p w_p (x_first - x_second)^2, feature by feature."""
        total, used = np.zeros(self.shape[1]), np.flatnonzero(weights)
        for rows in chunks(len(used), (self.shape[0] << 20) / max(self._rows.size, 1)):
            part = used[rows]
            total += weights[part] @ (self._rows[first[part]] - self._rows[second[part]]) ** 2
        return total


def _times(matrix: Any, columns: np.ndarray) -> np.ndarray:
    if not issparse(matrix):
        return product(matrix, columns)
    out = np.zeros((matrix.shape[0], columns.shape[1]), columns.dtype)
    arrays = matrix.indices, matrix.data, np.ascontiguousarray(columns)
    in_parallel(
        lambda rows: _add_product(matrix.indptr[rows.start :], *arrays, out[rows]),
        len(out),
        _ENTRY_COST * matrix.nnz * out.shape[1],
    )
    return out


@jit(fastmath=FAST_MATH)
def _add_product(
    starts: np.ndarray, indices: np.ndarray, data: np.ndarray, columns: np.ndarray, out: np.ndarray
) -> None:
    """SciPy's loop is not compiled for wide vectors, and holds on to one thread."""
    for row in range(len(out)):
        target = out[row]
        for entry in range(starts[row], starts[row + 1]):
            value, source = data[entry], columns[indices[entry]]
            for column in range(len(target)):
                target[column] += value * source[column]
