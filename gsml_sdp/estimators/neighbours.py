"""The vote of the three nearest neighbours, by which metrics are judged."""

import numpy as np
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors

from gsml_sdp.checks import Array, Indices
from gsml_solvers.threads import one_at_a_time

_VOTERS = 3


def votes(points: Array, classes: Indices, queries: Array, weights: Array | None = None) -> Array:
    """Each class's share of the vote, (n, classes)."""
    centre = points.mean(axis=0)  # the search expands its squares, which an offset would ruin
    search = NearestNeighbors(n_neighbors=min(_VOTERS, len(points)))
    with one_at_a_time:
        nearest = search.fit(points - centre).kneighbors(queries - centre, return_distance=False)
    shares = np.zeros((len(nearest), classes.max() + 1))
    voices = np.ones(nearest.shape) if weights is None else weights[nearest]
    voices = voices / voices.sum(axis=1, keepdims=True)
    np.add.at(shares, (np.arange(len(nearest))[:, None], classes[nearest]), voices)
    return shares


def leave_one_out_accuracy(points: Array, classes: Indices) -> float:
    voters = KNeighborsClassifier(min(_VOTERS, len(points) - 1))
    with one_at_a_time:
        voted = voters.fit(points - points.mean(axis=0), classes).predict(None)
    return float(np.mean(voted == classes))
