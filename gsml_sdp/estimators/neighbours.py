"""How metrics are judged: the three nearest points' vote, or the ten nearest points' mean."""

import numpy as np
from scipy.sparse import issparse
from scipy.stats import mode
from sklearn.metrics import r2_score
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors

from gsml_sdp.checks import Array, Indices
from gsml_sdp.comparisons.search import FEW_ROWS, Search
from gsml_solvers.threads import one_at_a_time

VOTERS, AVERAGED = 3, 10
_SCORED = 10_000


def votes(
    points: Array, classes: Indices, queries: Array | None, weights: Array | None = None
) -> Array:
    """Each class's share of the vote, (n, classes). Without `queries`, the points' own."""
    return vote_shares(_nearest(points, queries, VOTERS), classes, weights)


def vote_shares(nearest: Indices, classes: Indices, weights: Array | None) -> Array:
    """The vote of the points `nearest` (n, k) to each of n queries."""
    shares = np.zeros((len(nearest), classes.max() + 1))
    voices = np.ones(nearest.shape) if weights is None else weights[nearest]
    voices = voices / voices.sum(axis=1, keepdims=True)
    np.add.at(shares, (np.arange(len(nearest))[:, None], classes[nearest]), voices)
    return shares


def local_means(
    points: Array, y: Array, queries: Array | None, weights: Array | None = None
) -> Array:
    """The mean of y around each query, (n,). Without `queries`, around each point."""
    return mean_of(_nearest(points, queries, AVERAGED), y, weights)


def mean_of(nearest: Indices, y: Array, weights: Array | None) -> Array:
    return np.average(y[nearest], axis=1, weights=None if weights is None else weights[nearest])


def r_squared(y: Array, predicted: Array, weights: Array | None = None) -> float:
    with one_at_a_time:
        return float(r2_score(y, predicted, sample_weight=weights))


def _nearest(points: Array, queries: Array | None, count: int) -> Indices:
    if not issparse(points):  # the search expands its squares, which an offset would ruin
        centre = points.mean(axis=0)
        points, queries = points - centre, None if queries is None else queries - centre
    search = NearestNeighbors(n_neighbors=min(count, points.shape[0] - (queries is None)))
    with one_at_a_time:
        return search.fit(points).kneighbors(queries, None, False)


def leave_one_out_accuracy(points: Array, classes: Indices) -> float:
    """Among many rows, it is that of an even sample of them, with an index for the search."""
    if len(points) > FEW_ROWS:
        rows = np.linspace(0, len(points) - 1, _SCORED).astype(np.intp)
        search = Search(points, np.zeros_like(classes), len(rows), np.random.default_rng(0))
        nearest = search.classmates(rows, VOTERS)
        return float(np.mean(mode(classes[nearest], axis=1).mode == classes[rows]))
    voters = KNeighborsClassifier(min(VOTERS, len(points) - 1))
    with one_at_a_time:
        voted = voters.fit(points - points.mean(axis=0), classes).predict(None)
    return float(np.mean(voted == classes))
