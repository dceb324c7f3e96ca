"""Comparisons of sparse points. Nothing else in the numerics knows how points are stored."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from gsml_solvers.arrays import Array, Indices
from gsml_solvers.compiled import FAST_MATH, jit
from gsml_solvers.linalg.accurate import offsets_of
from gsml_solvers.linalg.psd import EPSILON
from gsml_solvers.operators.listed import Listed
from gsml_solvers.threads import in_parallel, product

WIDE = 2048  # features, past which eigenvectors of a D x D matrix cost more than they save
# Entries up to which sparse points are made dense: the solvers that hold matrices close small
# gaps sooner, and their certificate leaves nothing to chance.
_DENSE_IF_WIDE, _DENSE_IF_NARROW = 2_000_000, 32_000_000
_ENTRY_COST = 10.0  # of a sparse product, in flops of a dense one


def listed_on(X: Any, rows: Indices, signs: Array | None = None) -> Listed:
    """`Listed.of_triplets`, for dense or sparse points."""
    if issparse(X):
        used, places = np.unique(rows, return_inverse=True)
        X, rows = X[used], places.reshape(rows.shape)
        if X.shape[0] * X.shape[1] > (_DENSE_IF_WIDE if X.shape[1] > WIDE else _DENSE_IF_NARROW):
            return SparseListed.of_triplets(X, rows, signs)
        X = X.toarray()
    return Listed.of_triplets(X, rows, signs)


class SparseListed(Listed):
    """`points` is a CSR array. It gives margins and products, but no D x D scatter."""

    sparse = True

    @staticmethod
    def _without_offsets(X: Any) -> Any:
        """A column that lies far from zero has every entry stored, so this fills in nothing."""
        low, high = (ends.toarray().ravel() for ends in (X.min(axis=0), X.max(axis=0)))
        return csr_array((X.data - offsets_of(low, high)[X.indices], X.indices, X.indptr), X.shape)

    def _checked_embedding(self, factor: Array) -> tuple[Array, Array]:
        points: Any = self.points
        terms = np.diff(points.indptr)[:, None] * (abs(points) @ np.abs(factor.T))
        return points @ factor.T, EPSILON * terms.max(axis=0)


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
        step = max(1, (self.shape[0] << 20) // max(self._rows.size, 1))
        for start in range(0, len(used), step):
            part = used[start : start + step]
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
