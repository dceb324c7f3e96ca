"""The training rows under the learned metric, from which new points get their answers."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.neighbors import NearestNeighbors

from gsml_sdp.checks import Array, Indices
from gsml_solvers.threads import one_at_a_time

_TIED = 1e-10  # of a query's size: BLAS rounds one row otherwise than many, by far less than this
_BLOCK = 4_000_000  # numbers held at once


@dataclass(frozen=True, eq=False)
class Rows:
    """`points` (n, k), and what is known of each: its label, weight, number from 1, and IDs."""

    points: Array
    labels: NDArray[Any] | None = None
    weights: Array | None = None
    numbers: Indices | None = None
    ids: dict[str, NDArray[Any]] = field(default_factory=dict)

    def nearest(self, queries: Array, count: int) -> tuple[Array, Indices]:
        """Distances and places, each (m, count), nearest first; fewer if the rows are fewer.

        Of equally near rows the earlier comes first, so no answer depends on the other queries.
        """
        count = min(count, len(self.points))
        distances = np.empty((len(queries), count))
        places = np.empty((len(queries), count), dtype=np.intp)
        pending, width = np.arange(len(queries)), count
        while len(pending):
            width = min(4 * width, len(self.points))
            step, unsure = _BLOCK // (width * self.points.shape[1]) + 1, []
            for block in np.split(pending, range(step, len(pending), step)):
                lengths, found, ties = self._candidates(queries[block], width)
                distances[block], places[block] = lengths[:, :count], found[:, :count]
                unsure.append(block[ties[:, count - 1] == ties[:, -1]])
            pending = np.concatenate(unsure) if width < len(self.points) else pending[:0]
        return distances, places

    def _candidates(self, queries: Array, width: int) -> tuple[Array, Indices, Indices]:
        """The nearest rows' distances and places, and a number that tied rows share."""
        centre, search = self._search
        with one_at_a_time:
            found = search.kneighbors(queries - centre, width, return_distance=False)
        lengths = np.linalg.norm(self.points[found] - queries[:, None], axis=2)
        order = lengths.argsort(axis=1)
        lengths, found = (np.take_along_axis(part, order, 1) for part in (lengths, found))
        noise = _TIED * (np.linalg.norm(queries - centre, axis=1, keepdims=True) + lengths)
        ties = np.cumsum(np.diff(lengths, axis=1, prepend=0.0) > noise, axis=1)
        found = np.take_along_axis(found, np.lexsort((found, ties)), 1)
        return np.where(ties > 0, lengths, 0.0), found, ties

    @cached_property
    def _search(self) -> tuple[Array, NearestNeighbors]:
        centre = self.points.mean(axis=0)  # the search expands its squares, which an offset ruins
        with one_at_a_time:
            return centre, NearestNeighbors().fit(self.points - centre)
