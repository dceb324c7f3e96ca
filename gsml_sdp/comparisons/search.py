"""A row's nearest classmates and nearest others: exactly among few rows, by an index among many."""

from functools import cached_property

import numpy as np

from gsml_sdp.checks import Indices, Points
from gsml_sdp.comparisons.index import Index

FEW_ROWS = 20_000
_SMALL_CLASS = 2_000  # its members would be rare in the index's lists
_PROBED_LISTS = (16, 128)  # at first, and for a row that had few candidates in those
_AMPLE = 4  # candidates for each neighbour


class Search:
    """The `queries` of each call are rows of one class. Results are (queries, count), nearest
    first, with fewer columns if there are no more candidates."""

    def __init__(self, X: Points, classes: Indices, n_queries: int, rng: np.random.Generator):
        self.X, self.classes, self.rng = X, classes, rng
        self.exact = len(classes) <= FEW_ROWS or n_queries * len(classes) <= FEW_ROWS**2 / 10
        self.by_class = np.argsort(classes, kind="stable")
        self.starts = np.append(0, np.cumsum(np.bincount(classes)))

    @cached_property
    def _index(self) -> Index:
        return Index(self.X, self.by_class, self.rng)

    def classmates(self, queries: Indices, count: int) -> Indices:
        from gsml_sdp.comparisons.exact_search import nearest

        own = self._places(queries)
        count = min(count, len(own) - 1)
        if self.exact or len(own) <= _SMALL_CLASS:
            return nearest(self.X, queries, self._rows(own, inside=True), count)
        return self._indexed(queries, count, inside=True)

    def others(self, queries: Indices, count: int) -> Indices:
        from gsml_sdp.comparisons.exact_search import nearest

        own = self._places(queries)
        count = min(count, len(self.classes) - len(own))
        if self.exact or len(self.classes) - len(own) <= _SMALL_CLASS:
            return nearest(self.X, queries, self._rows(own, inside=False), count)
        return self._indexed(queries, count, inside=False)

    def _places(self, queries: Indices) -> range:
        """Those of the queries' class in `by_class`."""
        code = self.classes[queries[0]]
        return range(self.starts[code], self.starts[code + 1])

    def _rows(self, own: range, inside: bool) -> Indices:
        if inside:
            return self.by_class[own.start : own.stop]
        return np.flatnonzero(self.classes != self.classes[self.by_class[own.start]])

    def _indexed(self, queries: Indices, count: int, inside: bool) -> Indices:
        from gsml_sdp.comparisons.exact_search import closest, nearest

        own, found = self._places(queries), np.empty((len(queries), count), np.intp)
        pending = np.arange(len(queries))
        for probes in _PROBED_LISTS:
            listed = self._index.near(queries[pending], _AMPLE * count + 1, own, inside, probes)
            usable = (listed >= 0) & (listed != queries[pending, None])
            if (served := usable.sum(axis=1) >= _AMPLE * count).any():
                rows, columns = np.nonzero(usable[served])
                asked, candidates = queries[pending[served]], listed[served][rows, columns]
                found[pending[served]] = closest(self.X, asked, rows, candidates, count)
            if not len(pending := pending[~served]):
                return found
        pool = self._rows(own, inside)  # none lie near, so those of a sample will do as well
        pool = self.rng.choice(pool, min(len(pool), max(_SMALL_CLASS, count + 1)), replace=False)
        found[pending] = nearest(self.X, queries[pending], np.sort(pool), count)
        return found
