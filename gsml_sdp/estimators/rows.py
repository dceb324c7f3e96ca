"""The training rows under the learned metric, and the one vote that they cast."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, issparse
from sklearn.neighbors import NearestNeighbors
from sklearn.utils.extmath import row_norms

from gsml_sdp import checks
from gsml_sdp.checks import Array, Indices, Points
from gsml_sdp.estimators.columns import blocks, hashes
from gsml_solvers.threads import one_at_a_time

VOTERS, AVERAGED = 3, 10
_TIED = 1e-10  # of a query's size: BLAS rounds one row otherwise than many, by far less than this


@dataclass(frozen=True, eq=False)
class Rows:
    """`points` (n, k), and what is known of each: its label, weight, number from 1, and IDs.

    Where `queries` is None, each row asks the others.
    """

    points: Points
    labels: NDArray[Any] | None = None
    weights: Array | None = None
    numbers: Indices | None = None
    ids: dict[str, NDArray[Any]] = field(default_factory=dict)
    continuous: bool = False

    @cached_property
    def classes(self) -> NDArray[Any]:
        return np.unique(self._labels)

    def nearest(self, queries: Points, count: int) -> tuple[Array, Indices]:
        """Distances and places, each (m, count), nearest first; fewer if the rows are fewer.

        Of equally near rows the earlier comes first, so no answer depends on the other queries.
        """
        count = min(checks.positive_integer("the number of neighbours", count), len(self._voices))
        distances = np.empty((queries.shape[0], count))
        places = np.empty(distances.shape, np.intp)
        for asking, lengths, found, _ in self._search.ranked(queries, count):
            distances[asking], places[asking] = lengths[:, :count], found[:, :count]
        return distances, places

    def vote(self, queries: Points | None, count: int = VOTERS) -> Array:
        """Each class's share of the vote of the `count` nearest rows, (m, classes).

        Rows that tie for the last seat share it. Of classes that tie, the one with the nearer
        voter gets the next larger float, so that the winner is the argmax.
        """
        codes = np.searchsorted(self.classes, self._labels)
        voices = csr_array((self._voices, (np.arange(len(codes)), codes)))
        votes, nearness = self._tally(queries, count, voices)
        shares = votes / votes.sum(axis=1, keepdims=True)
        most = shares.max(axis=1)
        merit = nearness / nearness.max(axis=1, keepdims=True) + 1e-12 * self._precedence(voices)
        leading = shares >= most[:, None] - 1e-12
        tied = np.flatnonzero(leading.sum(axis=1) > 1)
        shares[tied, np.where(leading, merit, -1)[tied].argmax(axis=1)] = np.nextafter(
            most[tied], 2
        )
        return shares

    def mean(self, queries: Points | None, count: int = AVERAGED) -> Array:
        """The mean label of the `count` nearest rows, (m,). Ties share the last seat."""
        voices = csr_array(np.column_stack([self._voices * self._labels, self._voices]))
        return np.divide(*self._tally(queries, count, voices)[0].T)

    def _tally(self, queries: Points | None, count: int, voices: csr_array) -> Array:
        """The voters' `voices` summed for each query: as they are, and halved rank by rank."""
        checks.positive_integer("the number of neighbours", count)
        if alone := queries is None:
            queries, search, seats = self.points, self._search, self._seats
        else:  # copies answer as one, or a table of few distinct rows would take quadratic time
            search, copies = self._distinct
            seats, voices = copies @ self._seats, copies @ voices
        totals = np.empty((2, np.shape(queries)[0], voices.shape[1]))
        for asking, _, found, ranks in search.ranked(queries, count + alone):
            seated = seats[found] - alone * (found == asking[:, None])
            short = (seated.cumsum(axis=1) < count).sum(axis=1).clip(max=found.shape[1] - 1)
            last = np.take_along_axis(ranks, short[:, None], 1)
            before, sharing = ((seated * at).sum(axis=1) for at in (ranks < last, ranks == last))
            part = ((count - before) / sharing.clip(1)).clip(max=1)[:, None]
            ballots = ((ranks < last) + (ranks == last) * part) * seated / seats[found]
            starts, shape = np.arange(len(found) + 1) * found.shape[1], (len(found), len(seats))
            for total, cast in zip(totals, (ballots, ballots * 0.5**ranks), strict=True):
                total[asking] = (
                    csr_array((cast.ravel(), found.ravel(), starts), shape) @ voices
                ).toarray()
        return totals

    def _precedence(self, voices: csr_array) -> Array:
        """For the last ties, an order that names play no part in: by size, then by position."""
        along = self.points @ np.random.default_rng(0).standard_normal(self.points.shape[1])
        keys = voices.T @ np.sin(along / (np.ptp(along) or 1) + 1), voices.sum(axis=0).round(9)
        return np.argsort(np.lexsort(keys)) / voices.shape[1]

    @property
    def _labels(self) -> NDArray[Any]:
        if self.labels is None:
            raise ValueError("this model learned from comparisons, so its rows have no labels")
        return self.labels

    @cached_property
    def _voices(self) -> Array:
        return np.ones(self.points.shape[0]) if self.weights is None else self.weights

    @cached_property
    def _seats(self) -> Array:
        """Weights of 1, 2, 3, ... count copies, each with a seat. Otherwise a row has one."""
        counts = self._voices.min() == 1 and not (self._voices % 1).any()
        return self._voices if counts else np.ones(len(self._voices))

    @cached_property
    def _search(self) -> "_Search":
        return _Search(self.points)

    @cached_property
    def _distinct(self) -> tuple["_Search", csr_array]:
        """A search of the distinct points, and a matrix that sums the rows of each."""
        _, firsts, places = np.unique(hashes(self.points), return_index=True, return_inverse=True)
        copies = csr_array((np.ones(len(places)), (places, np.arange(len(places)))))
        return _Search(self.points[firsts]), copies


class _Search:
    def __init__(self, points: Points) -> None:
        # The search expands its squares, which an offset would ruin.
        self.centre = 0 if issparse(points) else np.median(points, axis=0)
        self.points = points - self.centre
        with one_at_a_time:
            self.index = NearestNeighbors().fit(self.points)

    def ranked(self, queries: Points, count: int) -> Iterator[tuple[Indices, Array, Any, Any]]:
        """Blocks of queries, each with the distances, places and ranks of its nearest points.

        Points that tie have one rank, and all that tie with the `count`-th are there.
        """
        sparse, total = issparse(self.points), self.points.shape[0]
        queries = (
            csr_array(queries)
            if sparse
            else checks.dense(queries, "the rows are dense") - self.centre
        )
        pending, width = np.arange(queries.shape[0]), count + 1
        while len(pending):
            width, unsure = min(width, total), []
            for block in blocks(len(pending), width * self.points.size / total):
                lengths, found, ranks = self._nearest(queries[pending[block]], width)
                whole = (ranks[:, min(count, width) - 1] < ranks[:, -1]) | (width == total)
                yield pending[block][whole], lengths[whole], found[whole], ranks[whole]
                unsure.append(pending[block][~whole])
            pending, width = np.concatenate(unsure), 4 * width

    def _nearest(self, queries: Points, width: int) -> tuple[Array, Indices, Indices]:
        with one_at_a_time:
            found = self.index.kneighbors(queries, width, return_distance=False)
        asking = np.arange(len(found)).repeat(width)
        lengths = row_norms(self.points[found.ravel()] - queries[asking]).reshape(found.shape)
        order = lengths.argsort(axis=1)
        lengths, found = (np.take_along_axis(part, order, 1) for part in (lengths, found))
        noise = _TIED * (row_norms(queries)[:, None] + lengths)
        ranks = np.cumsum(np.diff(lengths, axis=1, prepend=0.0) > noise, axis=1)
        found = np.take_along_axis(found, np.lexsort((found, ranks)), 1)
        return np.where(ranks > 0, lengths, 0.0), found, ranks
