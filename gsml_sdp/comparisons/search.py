"""A row's nearest classmates and others: exactly among few rows, by clusters among many."""

from itertools import pairwise
from typing import Any

import numpy as np
from scipy.sparse import issparse

from gsml_sdp.checks import Array, Indices, Points
from gsml_sdp.stages import checkpoint
from gsml_solvers.threads import one_at_a_time

FEW_ROWS = 20_000
_SMALL_CLASS = 2_000  # its members would be rare in the clusters
_PROBED = (0, 16, 128)  # clusters: at first, and for a row that had few candidates in those
_AMPLE = 4  # candidates for each neighbour, of ten at least
_WIDEST = 128  # features; more are clustered by this many principal components
_ROWS_PER_CLUSTER, _ROWS_AT_ONCE = 40, 20_000


def neighbours(
    X: Points, classes: Indices, anchors: Indices, counts: tuple[int, int], rng: np.random.Generator
) -> tuple[Indices, Indices]:
    """The anchors' nearest classmates and others, each (anchors, count), with -1 for none."""
    from gsml_sdp.comparisons.scan import Scan  # it takes Numba

    total, wanted = len(classes), np.minimum(counts, len(classes))
    scan, asking = Scan(X, classes, anchors, wanted), np.arange(len(anchors))
    exact = total <= FEW_ROWS or len(anchors) * total <= FEW_ROWS**2 / 10
    if exact and wanted[1]:
        scan.offer(asking, np.arange(total))
    elif exact:
        for own, asking in zip(_lists(classes), _lists(classes[anchors]), strict=False):
            scan.offer(asking, own)
    else:
        _probe(scan, rng)
        _fill(scan, rng)
    return scan.found[:, 0, : wanted[0]], scan.found[:, 1, : wanted[1]]


def _probe(scan: Any, rng: np.random.Generator) -> None:
    """Offer each anchor the rows of its nearest clusters, as an inverted file does."""
    from sklearn.neighbors import NearestNeighbors

    points, centres = _clustered(scan.X, rng)

    def nearest(rows: Indices, count: int) -> Indices:
        checkpoint()
        with one_at_a_time:
            search = NearestNeighbors(algorithm="brute").fit(centres)
            return search.kneighbors(points(rows), min(count, len(centres)), False)

    parts = np.array_split(np.arange(len(scan.classes)), 1 + len(scan.classes) // _ROWS_AT_ONCE)
    members = _lists(np.concatenate([nearest(rows, 1)[:, 0] for rows in parts]))
    asking = np.arange(len(scan.anchors))
    for first, last in pairwise(_PROBED):
        for start in range(0, len(asking), _ROWS_AT_ONCE):
            part = asking[start : start + _ROWS_AT_ONCE]
            order = nearest(scan.anchors[part], last)[:, first:]
            # The nearest cluster goes first, so that few rows of the others pass the cutoff.
            for probed in np.hsplit(order, [1]):
                for rows, places in zip(members, _lists(probed.ravel()), strict=False):
                    scan.offer(part[places // probed.shape[1]], rows)
        large = np.bincount(scan.classes)[scan.classes[scan.anchors]] > _SMALL_CLASS
        few = (scan.seen < _AMPLE * scan.counts.clip(10)) & (scan.counts > 0)
        asking = np.flatnonzero(few[:, 0] & large | few[:, 1])


def _fill(scan: Any, rng: np.random.Generator) -> None:
    """Few rows of a kind are searched whole. Where none of many lay near, a sample will do."""
    total, most = len(scan.classes), max(_SMALL_CLASS, scan.counts.max() + 1)
    for own, asking in zip(_lists(scan.classes), _lists(scan.classes[scan.anchors]), strict=False):
        for kind in np.flatnonzero(scan.counts):
            size = total - len(own) if kind else len(own)
            missing = scan.found[asking, kind, scan.counts[kind] - 1] < 0
            if len(short := asking if size <= most else asking[missing]):
                pool = np.delete(np.arange(total), own) if kind else own
                scan.offer(short, rng.choice(pool, min(size, most), replace=False))


def _clustered(X: Points, rng: np.random.Generator) -> tuple[Any, Array]:
    """A function from rows to the coordinates that are clustered, and the clusters' centres."""
    from sklearn.cluster import MiniBatchKMeans
    from sklearn.utils.extmath import randomized_svd

    count = int(np.sqrt(X.shape[0]))
    drawn = rng.choice(X.shape[0], min(X.shape[0], _ROWS_PER_CLUSTER * count), replace=False)
    # A few far outliers would drag a mean along.
    origin, basis = 0 if issparse(X) else np.median(X[drawn], axis=0), None

    def points(rows: Indices) -> Array:
        moved = X[rows] - origin if basis is None else (X[rows] - origin) @ basis.T
        return moved.toarray() if issparse(moved) else moved

    # Unlike KMeans, this neither centres the points nor warns of copies among them.
    means = MiniBatchKMeans(
        count, init="random", n_init=1, max_iter=4, compute_labels=False, random_state=0
    )
    with one_at_a_time:
        if X.shape[1] > _WIDEST:
            basis = randomized_svd(X[drawn] - origin, _WIDEST, n_iter=2, random_state=0)[2]
        return points, means.fit(points(drawn)).cluster_centers_


def _lists(codes: Indices) -> list[Indices]:
    """For each code from 0, the places that have it."""
    return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
