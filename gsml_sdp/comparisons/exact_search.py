"""The nearest rows by brute force, with ties settled the same way in any units."""

import numpy as np
from scipy.sparse import issparse

from gsml_sdp.checks import Array, Indices, Points
from gsml_sdp.stages import checkpoint
from gsml_solvers.compiled import jit
from gsml_solvers.core.interrupts import uninterrupted

_BLOCK_ENTRIES = 1 << 20


def nearest(X: Points, queries: Indices, candidates: Indices, count: int) -> Indices:
    """For each query row, the `count` nearest of the sorted `candidates`, other than itself.

    scikit-learn's search settles ties by rounding error, so a change of units would change the
    triplets of gridded data. Here distances that agree to nine digits tie; the earlier row wins.
    """
    pool, sparse = X[candidates], issparse(X)
    if not sparse:
        pool -= (centre := X[queries].mean(axis=0))
    pool_norms, pool = _squared_lengths(pool), pool.T.tocsr() if sparse else pool.T
    places = np.searchsorted(candidates, queries).clip(0, len(candidates) - 1)
    places[candidates[places] != queries] = -1
    step, found = max(1, _BLOCK_ENTRIES // len(candidates)), []
    for start in range(0, len(queries), step):
        checkpoint()
        block = queries[start : start + step]
        points = X[block] if sparse else X[block] - centre
        products, norms = points @ pool, _squared_lengths(points)
        # Sparse points cannot be centred, so their squares may cancel more.
        slack = 1e-12 * (norms + pool_norms.max() * sparse)
        arrays = pool_norms, norms, slack, places[start : start + step]
        with uninterrupted():  # a compiled loop would turn Ctrl-C into a SystemError
            rows, columns = _shortlist(products.toarray() if sparse else products, *arrays, count)
        found.append(closest(X, block, rows, candidates[columns], count))
    return np.concatenate(found)


def closest(X: Points, queries: Indices, rows: Indices, listed: Indices, count: int) -> Indices:
    """The `count` nearest for each query, where `listed[n]` is a candidate for `rows[n]`."""
    step = max(1, _BLOCK_ENTRIES * X.shape[0] // max(X.size, 1))
    parts = (slice(start, start + step) for start in range(0, len(rows), step))
    distances = [((X[queries[rows[part]]] - X[listed[part]]) ** 2).sum(1) for part in parts]
    mantissa, exponent = np.frexp(np.concatenate(distances))
    order = np.lexsort((listed, np.ldexp(np.round(mantissa * 2**30), exponent), rows))
    firsts = np.searchsorted(rows, np.arange(len(queries)))
    return listed[order][firsts[:, None] + np.arange(count)]


def _squared_lengths(points: Points) -> Array:
    return (points**2).sum(axis=1) if issparse(points) else np.einsum("nd,nd->n", points, points)


@jit()
def _shortlist(
    products: Array, pool_norms: Array, norms: Array, slack: Array, own: Indices, count: int
) -> tuple[Indices, Indices]:
    """The places in each row that are, but for rounding, among its `count` nearest."""
    places, found, least = np.empty(products.size, np.intp), 0, np.empty(count)
    width = products.shape[1]
    for row in range(len(products)):
        rough = products[row]  # becomes each distance, less the query's own norm
        for column in range(width):
            rough[column] = pool_norms[column] - 2 * rough[column]
        if own[row] >= 0:
            rough[own[row]] = np.inf
        least[:] = np.inf
        for value in rough:
            if value < least[-1]:
                place = count - 1
                while place and least[place - 1] > value:
                    least[place] = least[place - 1]
                    place -= 1
                least[place] = value
        cutoff = least[-1] + 1e-8 * abs(least[-1] + norms[row]) + slack[row]
        for column in range(width):
            if rough[column] <= cutoff:
                places[found] = row * width + column
                found += 1
    return places[:found] // width, places[:found] % width
