"""What estimators measure of a table, dense or sparse, without a second copy of it."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array, issparse, vstack

from gsml_sdp.checks import Array, Points

_BLOCK_ENTRIES = 1 << 21


def blocks(X: Array) -> Iterator[slice]:
    step = max(1, _BLOCK_ENTRIES // X.shape[1])
    return (slice(start, start + step) for start in range(0, len(X), step))


def extremes(X: Points) -> tuple[Array, Array]:
    low, high = X.min(axis=0), X.max(axis=0)
    return (low.toarray().ravel(), high.toarray().ravel()) if issparse(X) else (low, high)


def moments(
    X: Points, units: Array | None = None, shares: Array | None = None
) -> tuple[Array, Array]:
    """The mean and standard deviation of each column over its unit. `shares` weigh the rows."""
    units = np.ones(X.shape[1]) if units is None else units
    shares = np.ones(X.shape[0]) if shares is None else shares
    total = shares.sum()
    if issparse(X):
        values, weights = X.data / units[X.indices], shares.repeat(np.diff(X.indptr))

        def summed(entries: Array | float) -> Array:
            return np.bincount(X.indices, weights * entries, len(units)).astype(float)

        mean = summed(values) / total
        absent = np.where(
            np.bincount(X.indices, None, len(units)) < X.shape[0], total - summed(1), 0
        )
        squares = summed((values - mean[X.indices]) ** 2) + absent.clip(0) * mean**2
        return mean, np.sqrt(squares / total)
    mean = sum((X[rows] / units * shares[rows, None]).sum(axis=0) for rows in blocks(X)) / total
    parts = (((X[rows] / units - mean) ** 2 * shares[rows, None]).sum(axis=0) for rows in blocks(X))
    return mean, np.sqrt(sum(parts) / total)


def fingerprints(X: Points) -> Array:
    """Rows that are equal where those of X are, and for a large X almost surely nowhere else."""
    if not issparse(X) and X.size <= _BLOCK_ENTRIES:
        return X
    low, high = extremes(X)
    mixtures = np.random.default_rng(0).standard_normal((2, X.shape[1]))
    mixtures /= np.where(high > low, high - low, np.inf)
    if issparse(X):
        return X @ mixtures.T
    # BLAS may round a row differently in another place.
    sums = ([((X[rows] - low) * mixture).sum(axis=1) for mixture in mixtures] for rows in blocks(X))
    return np.hstack(list(sums)).T


def stacked(first: Points, second: Points) -> Points:
    if not second.shape[0]:
        return first
    return csr_array(vstack([first, second])) if issparse(first) else np.vstack([first, second])
