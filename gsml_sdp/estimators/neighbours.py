"""The vote of the three nearest neighbours, by which metrics are judged."""

import numpy as np
from sklearn.neighbors import NearestNeighbors

from gsml_sdp.checks import Array, Indices

_VOTERS = 3


def votes(points: Array, classes: Indices, queries: Array | None = None) -> Array:
    """Each class's share of the vote, (n, classes). Without `queries`, leave one point out."""
    voters = min(_VOTERS, len(points) - (queries is None))
    centre = points.mean(axis=0)
    search = NearestNeighbors(n_neighbors=voters).fit(points - centre)
    nearest = search.kneighbors(
        None if queries is None else queries - centre, return_distance=False
    )
    shares = np.zeros((len(nearest), classes.max() + 1))
    np.add.at(shares, (np.arange(len(nearest))[:, None], classes[nearest]), 1 / voters)
    return shares


def leave_one_out_accuracy(points: Array, classes: Indices) -> float:
    return float(np.mean(votes(points, classes).argmax(axis=1) == classes))
