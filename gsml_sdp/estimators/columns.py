"""What estimators measure of a table, dense or sparse, without a second copy of it."""

import numpy as np
from scipy.sparse import csr_array, issparse
from sklearn.utils.extmath import row_norms
from sklearn.utils.sparsefuncs import mean_variance_axis

from gsml_sdp.checks import Array, Indices, Points
from gsml_solvers.arrays import chunks

_BLOCK_ENTRIES = 1 << 17


def blocks(count: int, width: float) -> list[slice]:
    """`count` rows of `width` numbers, cut into parts that are cheap to copy."""
    return chunks(max(count, 1), _BLOCK_ENTRIES / max(width, 1))


def extremes(X: Points) -> tuple[Array, Array]:
    low, high = X.min(axis=0), X.max(axis=0)
    return (low.toarray().ravel(), high.toarray().ravel()) if issparse(X) else (low, high)


def moments(X: Points, weights: Array | None = None) -> tuple[Array, Array]:
    """The mean and standard deviation of each column, with `weights` on the rows."""
    units = np.abs(extremes(X)).max(axis=0).clip(1e-300)  # in which squares cannot overflow
    shares = np.ones(X.shape[0]) if weights is None else weights
    if issparse(X):
        mean, variance = mean_variance_axis(csr_array(X * (1 / units)), 0, shares)
    else:
        parts, shares = blocks(*X.shape), shares / shares.sum()
        mean = sum(shares[rows] @ (X[rows] / units) for rows in parts)
        variance = sum(shares[rows] @ (X[rows] / units - mean) ** 2 for rows in parts)
    return mean * units, np.sqrt(variance.clip(0)) * units


def total_variance(X: Points) -> float:
    return float(np.square(moments(X)[1]).sum())


def squared_lengths(X: Points, first: Indices, second: Indices) -> Array:
    """|X[first] - X[second]|^2, for two index arrays of one length."""
    parts = blocks(len(first), X.size / X.shape[0])
    return np.concatenate([row_norms(X[first[p]] - X[second[p]], squared=True) for p in parts])


def side_lengths(X: Points, indices: Indices) -> Array:
    """The distances (1, n) within pairs, or (2, n) of other tuples' near and far sides."""
    sides = {2: [(0, 1)], 3: [(0, 1), (0, 2)], 4: [(0, 1), (2, 3)]}[indices.shape[1]]
    return np.sqrt([squared_lengths(X, indices[:, a], indices[:, b]) for a, b in sides])


def hashes(X: Points) -> np.ndarray:
    """A number for each row, the same for copies and almost surely for no other rows.

    It is exact, and so depends neither on a row's place nor on sparse storage.
    """
    odd = np.random.default_rng(0).integers(2**64, size=X.shape[1], dtype=np.uint64) | np.uint64(1)
    if issparse(X):
        return csr_array((_mixed(X.data), X.indices, X.indptr), X.shape) @ odd
    return np.concatenate([_mixed(X[rows]) @ odd for rows in blocks(*X.shape)])


def _mixed(values: Array) -> np.ndarray:
    """Each float's bits, spread over the whole word. Zero stays zero."""
    bits = np.add(values, 0.0, dtype=float).view(np.uint64)  # the sum turns -0.0 into 0.0
    bits = (bits ^ bits >> 32) * np.uint64(0x9E3779B97F4A7C15)
    return bits ^ bits >> 29
