"""The vote of the three nearest neighbours, by which metrics are judged."""

import numpy as np
from scipy.sparse import issparse
from scipy.stats import mode
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors

from gsml_sdp.checks import Array, Indices
from gsml_sdp.comparisons.search import FEW_ROWS, Search
from gsml_solvers.threads import one_at_a_time

_VOTERS, _SCORED = 3, 10_000


def votes(points: Array, classes: Indices, queries: Array, weights: Array | None = None) -> Array:
    """Each class's share of the vote, (n, classes)."""
    if not issparse(points):  # the search expands its squares, which an offset would ruin
        points, queries = points - (centre := points.mean(axis=0)), queries - centre
    search = NearestNeighbors(n_neighbors=min(_VOTERS, points.shape[0]))
    with one_at_a_time:
        nearest = search.fit(points).kneighbors(queries, return_distance=False)
    shares = np.zeros((len(nearest), classes.max() + 1))
    voices = np.ones(nearest.shape) if weights is None else weights[nearest]
    voices = voices / voices.sum(axis=1, keepdims=True)
    np.add.at(shares, (np.arange(len(nearest))[:, None], classes[nearest]), voices)
    return shares


def leave_one_out_accuracy(points: Array, classes: Indices) -> float:
    """Among many rows, it is that of an even sample of them, with an index for the search."""
    if len(points) > FEW_ROWS:
        rows, everyone = (
            np.linspace(0, len(points) - 1, _SCORED).astype(np.intp),
            np.zeros_like(classes),
        )
        nearest = Search(points, everyone, len(rows), np.random.default_rng(0)).classmates(
            rows, _VOTERS
        )
        return float(np.mean(mode(classes[nearest], axis=1).mode == classes[rows]))
    voters = KNeighborsClassifier(min(_VOTERS, len(points) - 1))
    with one_at_a_time:
        voted = voters.fit(points - points.mean(axis=0), classes).predict(None)
    return float(np.mean(voted == classes))
