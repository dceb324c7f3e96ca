"""Whether to scale the features, and coordinates for data with very many of them."""

from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils.extmath import randomized_svd

from gsml_sdp.checks import Array
from gsml_solvers.threads import one_at_a_time

MOST_FEATURES = 4096  # a floor is a D x D matrix
MOST_DIRECTIONS = 1000

_UNIT = 0.01  # allows for vectors that were stored in 8 or 16 bits
_MANY_COLUMNS, _ALIKE = 100, 10.0


def has_own_geometry(X: Any) -> bool:
    """Whether the columns share a unit: sparse, rows of length one, or many of a like spread."""
    if issparse(X):
        return True
    lengths = np.linalg.norm(X, axis=1)
    if (np.abs(lengths[lengths > 0] - 1) < _UNIT).all():
        return True
    spreads = X.std(axis=0)[np.ptp(X, axis=0) > 0]
    return len(spreads) >= _MANY_COLUMNS and bool(spreads.max() <= _ALIKE * np.median(spreads))


def leading_directions(X: Any) -> Array:
    """Orthonormal rows (K, D) that span the points, or as much of them as `MOST_DIRECTIONS` can."""
    with one_at_a_time:
        return randomized_svd(X, min(MOST_DIRECTIONS, X.shape[0]), n_iter=2, random_state=0)[2]


def in_own_span(X: Array) -> Array:
    """Points with the same distances between them, in no more than N coordinates."""
    if X.shape[1] <= len(X):
        return X
    return np.transpose(np.linalg.qr((X - X.mean(axis=0)).T, mode="r"))
