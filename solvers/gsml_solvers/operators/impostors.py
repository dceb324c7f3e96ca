"""Full LMNN: every impostor of every target pair, found by scanning and never stored."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from gsml_solvers.arrays import Array, Indices
from gsml_solvers.compiled import FAST_MATH, jit
from gsml_solvers.core.loss import Loss, Losses
from gsml_solvers.core.metric import Factored, Metric
from gsml_solvers.core.operator import Entrywise, Operator
from gsml_solvers.core.term import Term, Values
from gsml_solvers.linalg.accurate import accurate_embedding
from gsml_solvers.linalg.psd import EPSILON
from gsml_solvers.operators.boxes import Boxes
from gsml_solvers.operators.listed import Listed
from gsml_solvers.threads import in_parallel

_BLOCK_ENTRIES = 1 << 19  # distances held at once
_CHUNK = 64  # distances ruled out by one vectorised test


@dataclass(frozen=True, eq=False)
class Impostors(Term):
    """A hinge or its square on all (i, j, k) with (i, j) a target and k of another class.

    Its operator, each point against the first, stands in for the real comparisons in the presolve,
    since their differences span the same space. `targets` (P, 2) is sorted by i. `floor` (N, r)
    has the points under a fixed metric, which adds to W. An iterate's multipliers live on its
    `support`.
    """

    targets: Indices
    classes: Indices
    floor: Array

    listed = False

    @classmethod
    def of(cls, X: Array, targets: Indices, classes: Indices, loss: Loss, floor: Array) -> Self:
        """`floor` is the factor of the fixed metric."""
        star = Listed.of_triplets(X, np.outer(np.arange(len(X)), [0, 0, 1]))
        fixed = accurate_embedding(star.points, floor.T)
        return cls({0: star}, Losses(loss), targets, classes, fixed)

    @property
    def points(self) -> Array:
        return self.maps[0].points

    def __len__(self) -> int:
        return int(self._impostor_counts.sum())

    def total(self, values: Values) -> float:
        return self.scan(values[0])[0]

    def checked_total(self, values: Values) -> float:
        embedded = np.hstack([accurate_embedding(self.points, values[0].factor.T), self.floor])
        radius = np.sqrt(self.target_distances(embedded).max())
        # Asking for a margin wider by the rounding is the same as shrinking the metric.
        wider = 1 + 16 * EPSILON * np.linalg.norm(embedded, axis=1).max() * (1 + radius)
        return float(wider**self._power * self._scan(embedded / np.sqrt(wider), 1.0, 0, np.inf)[0])

    def target_distances(self, embedded: Array) -> Array:
        """d_ij for each target pair, with the points embedded so."""
        return Listed(self.points, self.targets.take([0, 1, 0], axis=1)).distances_at(embedded)[0]

    @property
    def _power(self) -> int:
        return 2 if self.loss.kinks is None else 1

    def restricted(self, support: Indices | None) -> Term:
        """A listed term that is nowhere above this one, with the rows of `support`.

        Without a true support it is the mean triplet, which costs less by Jensen's inequality.
        """
        if support is None or not self.contains(support):
            mean = _Mean(
                self._mean_scatter(self.points).reshape(1, -1),
                (self.points.shape[1],) * 2,
                self.maps[0],
            )
            offset = np.trace(self._mean_scatter(self.floor))
            error = 16 * EPSILON * np.sum(self.floor**2, axis=1).max()
            return Term({0: mean}, Losses(self.loss.each, float(len(self)), offset), rounding=error)
        term = Term({0: Listed(self.points, support)}, self.loss)
        if not self.floor.size:
            return term
        offsets, error = Listed(self.floor, support).checked_margins(
            Factored(np.eye(self.floor.shape[1]))
        )
        return replace(term, loss=Losses(self.loss.each, offsets=offsets), rounding=error)

    def scan(
        self, metric: Metric, widen: float = 1.0, most: int = 0, room: float = np.inf
    ) -> tuple[float, Indices]:
        """The total loss, and the keys of triplets with d_ik < widen (1 + d_ij).

        Keys are returned for the `most` nearest impostors of each anchor, until there are about
        `room` of them.
        """
        # Boxes along the principal axes are the tightest.
        embedded = self.points @ metric.principal().factor.T
        return self._scan(np.hstack([embedded, self.floor]), widen, most, room)

    def _scan(self, embedded: Array, widen: float, most: int, room: float) -> tuple[float, Indices]:
        if not (embedded.size or most):
            return len(self) / self._power, np.zeros(0, np.intp)
        count = len(embedded)
        squares = np.einsum("nr,nr->n", embedded, embedded) * (1 - 1e-12)  # low, to miss no point
        # With a column for the squares, one product gives each distance less the anchor's square.
        left = np.column_stack([-2 * embedded, np.ones(count)])
        starts = np.searchsorted(self.targets[:, 0], np.arange(count + 1))
        # The squared distance within which a target has impostors, and each point's largest.
        reaches, radii = 1 + self.target_distances(embedded), np.zeros(count)
        np.maximum.at(radii, self.targets[:, 0], widen * reaches)
        boxes, step = Boxes(embedded, self.classes), max(8, _BLOCK_ENTRIES // count)
        right = np.column_stack([embedded, squares])[boxes.order]

        def scan_part(part: slice) -> list[tuple[float, Indices]]:
            found, left_over = [], room * (part.stop - part.start) / len(boxes)
            for box in range(part.start, part.stop):
                members, places = boxes.members(box), boxes.within_reach(box, radii)
                columns, others = boxes.order[places], right[places].T
                for first in range(0, len(members), step):
                    rows, wanted = members[first : first + step], most if left_over > 0 else 0
                    arrays = rows, columns, embedded, squares, self.classes, starts, reaches, radii
                    found.append(
                        _scan_block(left[rows] @ others, *arrays, widen, wanted, self._power)
                    )
                    left_over -= len(found[-1][1])
            return found

        parts = in_parallel(scan_part, len(boxes), 2.0 * count * (left.size + 10 * count))
        losses, keys = zip(*(block for part in parts for block in part), strict=True)
        return float(np.sum(losses)), np.concatenate(keys)

    def keys(self, triplets: Indices) -> Indices:
        """One integer a triplet: the number of its target pair, times N, plus k."""
        count = len(self.points)
        known, asked = (rows[:, 0] * count + rows[:, 1] for rows in (self.targets, triplets))
        order = np.argsort(known, kind="stable")
        return (
            order.take(np.searchsorted(known[order], asked), mode="clip") * count + triplets[:, 2]
        )

    def triplets(self, keys: Indices) -> Indices:
        targets, far = np.divmod(keys, len(self.points))
        return np.column_stack([self.targets[targets], far])

    def at_places(self, places: Indices) -> Indices:
        """The triplets at these places in the full list, which is by target pair and then by k."""
        ends = np.cumsum(self._impostor_counts)
        targets = np.searchsorted(ends, places, side="right")
        far, classes = places - np.append(0, ends)[targets], self.classes[self.targets[targets, 0]]
        for code in np.unique(classes):
            far[classes == code] = np.flatnonzero(self.classes != code)[far[classes == code]]
        return np.column_stack([self.targets[targets], far])

    def places(self, support: Indices) -> Indices:
        """The inverse of `at_places`."""
        targets, far = np.divmod(self.keys(support), len(self.points))
        classes = self.classes[self.targets[targets, 0]]
        for code in np.unique(classes):
            far[classes == code] = np.cumsum(self.classes != code)[far[classes == code]] - 1
        return np.append(0, np.cumsum(self._impostor_counts))[targets] + far

    def contains(self, support: Indices) -> bool:
        """Whether these are triplets of the term, with none repeated."""
        if support.min(initial=0) < 0 or support.max(initial=0) >= len(self.points):
            return False
        keys = self.keys(support)
        return bool(
            np.diff(np.sort(keys)).all()
            and np.array_equal(self.triplets(keys), support)
            and (self.classes[support[:, 0]] != self.classes[support[:, 2]]).all()
        )

    def _mean_scatter(self, X: Array) -> Array:
        """The mean of all the A_t on these points, from class totals."""
        classes = self.classes
        anchors, near = self.targets.T
        x_ij = X[anchors] - X[near]
        near_sides = (x_ij.T * self._impostor_counts) @ x_ij

        uses = np.bincount(anchors, minlength=len(X))
        class_sums = np.zeros((classes.max() + 1, X.shape[1]))
        np.add.at(class_sums, classes, X)
        as_anchor = uses * (len(X) - np.bincount(classes))[classes]
        as_impostor = (len(anchors) - np.bincount(classes, uses))[classes]
        cross = (X.T * uses) @ (X.sum(axis=0) - class_sums)[classes]
        far_sides = (X.T * (as_anchor + as_impostor)) @ X - cross - cross.T
        return (far_sides - near_sides) / len(self)

    @cached_property
    def _impostor_counts(self) -> Indices:
        return (len(self.points) - np.bincount(self.classes))[self.classes[self.targets[:, 0]]]


@dataclass(frozen=True, eq=False)
class _Mean(Entrywise):
    """One row, whose entries carry the rounding of a mean over the points of `star`."""

    star: Operator

    def term_sizes(self, weights: Array, negligible: float = 0.0) -> Array:
        return self.star.term_sizes(np.full(len(self.star), 2 * weights[0] / len(self.star)))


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
    rows: Indices,
    columns: Indices,
    embedded: Array,
    squares: Array,
    classes: Indices,
    starts: Indices,
    reaches: Array,
    radii: Array,
    widen: float,
    most: int,
    power: int,
) -> tuple[float, Indices]:
    """The rough distances only rule points out; those that remain are measured exactly."""
    count, loss, found = len(embedded), 0.0, 0
    keys = np.empty((starts[rows + 1] - starts[rows]).sum() * min(most, len(columns)), np.intp)
    impostors, distances = np.empty(len(columns), np.intp), np.empty(len(columns))
    for row in range(len(rough)):
        i = rows[row]
        hits, limit = 0, radii[i] - squares[i]
        for start in range(0, len(columns), _CHUNK):
            chunk = rough[row, start : start + _CHUNK]
            if _count_below(chunk, limit):  # vectorises, and is mostly zero
                for place in range(start, start + len(chunk)):
                    k = columns[place]
                    if rough[row, place] < limit and classes[k] != classes[i]:
                        impostors[hits], distances[hits] = k, _distance(embedded, i, k)
                        hits += 1
        cutoff = _cutoff(distances[:hits], most, radii[i])
        for target in range(starts[i], starts[i + 1]):
            reach = reaches[target]
            for hit in range(hits):
                short = max(reach - distances[hit], 0.0)
                loss += short if power == 1 else short * short / 2
            full = found + most
            for hit in range(hits):
                if found < full and distances[hit] < min(widen * reach, cutoff):
                    keys[found] = target * count + impostors[hit]
                    found += 1
    return loss, keys[:found].copy()
