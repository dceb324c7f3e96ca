"""Full LMNN: every impostor of every target pair, found by scanning and never stored."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from gsml_solvers.arrays import Array, Indices
from gsml_solvers.compiled import FAST_MATH, jit
from gsml_solvers.core.metric import Iterate, Metric
from gsml_solvers.core.problem import Problem
from gsml_solvers.losses import Hinge
from gsml_solvers.operators.listed import Listed
from gsml_solvers.regularisers import Trace
from gsml_solvers.threads import in_parallel

_BLOCK_ENTRIES = 1 << 19  # distances held at once
_CHUNK = 64


@dataclass(frozen=True, eq=False)
class ImpostorProblem:
    """The hinge and trace problem on all (i, j, k) with (i, j) a target and k of another class.

    `targets` (P, 2) is sorted by i. An iterate's multipliers live on its `support`.
    """

    points: Array
    targets: Indices
    classes: Indices
    regulariser: Trace

    @property
    def dimension(self) -> int:
        return self.points.shape[1]

    @property
    def count(self) -> int:
        return int(self._impostor_counts().sum())

    def origin(self) -> Iterate:
        return Iterate(Metric.zero(self.dimension))

    def feasible(self, iterate: Iterate) -> Iterate:
        return iterate

    def objective(self, iterate: Iterate) -> float:
        if not iterate.metric.rank:
            return float(self.count)
        penalty = self.regulariser.gamma * self.regulariser.norm(iterate.metric)
        return self.scan(iterate.metric)[0] + penalty

    def scan(
        self, metric: Metric, widen: float = 1.0, most: int = 0, room: float = np.inf
    ) -> tuple[float, Indices]:
        """The total loss, and the keys of triplets with d_ik < widen (1 + d_ij).

        Keys are returned for the `most` nearest impostors of each anchor, until there are about
        `room` of them.
        """
        embedded = self.points @ metric.factor.T
        count = len(embedded)
        squares = np.einsum("nr,nr->n", embedded, embedded)
        # With a column for the squares, one product gives each distance less the anchor's square.
        left = np.column_stack([-2 * embedded, np.ones(count)])
        right = np.vstack([embedded.T, squares * (1 - 1e-12)])
        anchors, near = np.ascontiguousarray(self.targets.T)
        starts = np.searchsorted(anchors, np.arange(count + 1))
        step = max(8, _BLOCK_ENTRIES // count)

        def scan_part(part: slice) -> list[tuple[float, Indices]]:
            found, rough = [], np.empty((step, count))
            left_over = room * (part.stop - part.start) / count
            for first in range(part.start, part.stop, step):
                block = left[first : min(first + step, part.stop)]
                np.matmul(block, right, out=rough[: len(block)])
                arrays = embedded, self.classes, near, starts
                found.append(
                    _scan_block(
                        rough[: len(block)], first, *arrays, widen, most if left_over > 0 else 0
                    )
                )
                left_over -= len(found[-1][1])
            return found

        parts = in_parallel(scan_part, count, 2.0 * count * (left.size + 10 * count))
        losses, keys = zip(*(block for part in parts for block in part), strict=True)
        return float(np.sum(losses)), np.concatenate(keys)

    def keys(self, triplets: Indices) -> Indices:
        """One integer a triplet, ordered as (i, j, k) are."""
        count = len(self.points)
        return (triplets[:, 0] * count + triplets[:, 1]) * count + triplets[:, 2]

    def triplets(self, keys: Indices) -> Indices:
        triplets = np.empty((len(keys), 3), dtype=np.intp)
        pairs, triplets[:, 2] = np.divmod(keys, len(self.points))
        triplets[:, 0], triplets[:, 1] = np.divmod(pairs, len(self.points))
        return triplets

    def restricted(self, support: Indices) -> Problem:
        """The problem on these triplets alone; its optimum is no higher."""
        return Problem(Listed(self.points, support), Hinge(), self.regulariser)

    def contains(self, support: Indices) -> bool:
        """Whether these are triplets of the problem, with none repeated."""
        count = len(self.points)
        if support.min(initial=0) < 0 or support.max(initial=0) >= count:
            return False
        keys = np.sort(self.keys(support))
        pairs = keys // count
        pairs = pairs[np.diff(pairs, prepend=-1) > 0]
        return bool(
            np.diff(keys).all()
            and np.isin(pairs, self.targets[:, 0] * count + self.targets[:, 1]).all()
            and (self.classes[support[:, 0]] != self.classes[support[:, 2]]).all()
        )

    def total_scatter(self) -> Array:
        """The sum of all the A_t, from class totals."""
        X, classes = self.points, self.classes
        anchors, near = self.targets.T
        x_ij = X[anchors] - X[near]
        pulled = (x_ij.T * self._impostor_counts()) @ x_ij

        uses = np.bincount(anchors, minlength=len(X))
        class_sums = np.zeros((classes.max() + 1, self.dimension))
        np.add.at(class_sums, classes, X)
        as_anchor = uses * (len(X) - np.bincount(classes))[classes]
        as_impostor = (len(anchors) - np.bincount(classes, uses))[classes]
        cross = (X.T * uses) @ (X.sum(axis=0) - class_sums)[classes]
        return (X.T * (as_anchor + as_impostor)) @ X - cross - cross.T - pulled

    def star(self) -> Problem:
        """A small stand-in whose differences span the same space: every point against the first."""
        triplets = np.zeros((len(self.points), 3), dtype=np.intp)
        triplets[:, 2] = np.arange(len(self.points))
        return self.restricted(triplets)

    def like(self, star: Problem) -> ImpostorProblem:
        """This problem in the coordinates to which its `star` was moved."""
        assert isinstance(star.regulariser, Trace)
        return replace(self, points=star.comparisons.points, regulariser=star.regulariser)

    def _impostor_counts(self) -> Indices:
        return (len(self.points) - np.bincount(self.classes))[self.classes[self.targets[:, 0]]]


@jit(fastmath=FAST_MATH)
def _distance(embedded: Array, first: int, second: int) -> float:
    total = 0.0
    for column in range(embedded.shape[1]):
        total += (embedded[first, column] - embedded[second, column]) ** 2
    return total


@jit(inline="always")
def _count_below(values: Array, limit: float) -> int:
    count = 0
    for index in range(len(values)):
        count += values[index] < limit
    return count


@jit()
def _cutoff(distances: Array, wanted: int, high: float) -> float:
    """A bound below which lie `wanted` of the distances, or only a few more."""
    if not 0 < wanted < len(distances):
        return high
    low = 0.0
    for _ in range(16):
        middle = (low + high) / 2
        low, high = (middle, high) if _count_below(distances, middle) < wanted else (low, middle)
    return high


@jit(fastmath=FAST_MATH)
def _scan_block(
    rough: Array,
    first: int,
    embedded: Array,
    classes: Indices,
    near: Indices,
    starts: Indices,
    widen: float,
    most: int,
) -> tuple[float, Indices]:
    """The rough distances only rule points out; those that remain are measured exactly."""
    count, loss, found = len(embedded), 0.0, 0
    keys = np.empty((starts[first + len(rough)] - starts[first]) * min(most, count), np.intp)
    impostors, distances = np.empty(count, np.intp), np.empty(count)
    for row in range(len(rough)):
        i = first + row
        radius = square = 0.0
        for target in range(starts[i], starts[i + 1]):
            radius = max(radius, widen * (1 + _distance(embedded, i, near[target])))
        for column in range(embedded.shape[1]):
            square += embedded[i, column] ** 2
        hits, limit = 0, radius - square * (1 - 1e-12)
        for start in range(0, count, _CHUNK):
            chunk = rough[row, start : start + _CHUNK]
            if _count_below(chunk, limit):  # vectorises, and is mostly zero
                for k in range(start, start + len(chunk)):
                    if rough[row, k] < limit and classes[k] != classes[i]:
                        impostors[hits], distances[hits] = k, _distance(embedded, i, k)
                        hits += 1
        cutoff = _cutoff(distances[:hits], most, radius)
        for target in range(starts[i], starts[i + 1]):
            reach = 1 + _distance(embedded, i, near[target])
            for hit in range(hits):
                loss += max(reach - distances[hit], 0.0)
            full = found + most
            for hit in range(hits):
                if found < full and distances[hit] < min(widen * reach, cutoff):
                    keys[found] = (i * count + near[target]) * count + impostors[hit]
                    found += 1
    return loss, keys[:found].copy()
