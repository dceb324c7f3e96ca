"""From a continuous target to index triplets."""

import numpy as np
from numpy.typing import ArrayLike

from gsml_sdp import checks
from gsml_sdp.checks import Array, Indices
from gsml_sdp.comparisons import samplers

_MOST_RANGES, _LEAST_IN_A_RANGE = 10, 5
_TIED = 1e-9  # of y's span, so that a change of its units changes no triplet


def target_values(y: ArrayLike, n_points: int) -> Array:
    """y as finite numbers (N,) that can order some triplet."""
    given = np.asarray(y)
    if given.dtype.kind in "mM":
        raise ValueError(f"a continuous y must hold real numbers, not {given.dtype} values")
    column = given[:, 0] if given.shape[1:] == (1,) else given
    values = checks.one_each("a continuous y", column, n_points)
    if n_points < 3:
        raise ValueError(f"a continuous y needs three samples or more, not {n_points} sample(s)")
    if not np.ptp(values):
        raise ValueError("y is constant, so no point is nearer in it than another")
    return values


def ranges_of(y: Array) -> Indices:
    """Up to ten classes of consecutive values, for methods that need classes."""
    distinct, ranks = np.unique(y, return_inverse=True)
    count = min(_MOST_RANGES, max(2, len(y) // _LEAST_IN_A_RANGE), len(distinct))
    return ranks * count // len(distinct)


def target_triplets(X: Array, y: Array, n_targets: int, n_impostors: int, pool: int) -> Indices:
    """Of each point's `pool` nearest, those closest to it in y against those farthest."""
    count, y = X.shape[0], (y - y.min()) / np.ptp(y)
    anchors = np.arange(count)[:, None]
    around = samplers.target_pairs(X, np.zeros(count, np.intp), pool)[:, 1].reshape(count, -1)
    order = np.round(np.abs(y[around] - y[anchors]) / _TIED).argsort(axis=1, kind="stable")
    around = np.take_along_axis(around, order, axis=1)
    grid = np.broadcast_arrays(
        anchors[:, None], around[:, :n_targets, None], around[:, None, -n_impostors:]
    )
    triplets = _in_order(np.stack(grid, axis=-1).reshape(-1, 3), y)
    if len(triplets):
        return triplets
    # y varies only between clusters that lie far apart.
    return _in_order(samplers.nearest_triplets(X, ranges_of(y), n_targets, n_impostors), y)


def _in_order(triplets: Indices, y: Array) -> Indices:
    anchor, near, far = y[triplets.T]
    return triplets[np.abs(anchor - near) + _TIED < np.abs(anchor - far)]
