"""Full LMNN: every impostor of every target pair, found by scanning and never stored."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import coo_array

from gsml_solvers.arrays import Array, Indices
from gsml_solvers.compiled import FAST_MATH, jit
from gsml_solvers.core.certificate import Certifiable
from gsml_solvers.core.duality import rounding
from gsml_solvers.core.metric import Factored, Iterate, Metric
from gsml_solvers.core.problem import Problem
from gsml_solvers.linalg.accurate import accurate_embedding
from gsml_solvers.linalg.psd import EPSILON
from gsml_solvers.operators.boxes import Boxes
from gsml_solvers.operators.listed import Listed
from gsml_solvers.threads import in_parallel

_BLOCK_ENTRIES = 1 << 19  # distances held at once
_CHUNK = 64  # distances ruled out by one vectorised test


@dataclass(frozen=True, eq=False)
class ImpostorProblem(Certifiable):
    """The hinge and trace problem on all (i, j, k) with (i, j) a target and k of another class.

    `star` has the points and the parts. Its comparisons, each point against the first, stand in
    for the real ones in the presolve, since their differences span the same space.
    `targets` (P, 2) is sorted by i. An iterate's multipliers live on its `support`.
    """

    star: Problem
    targets: Indices
    classes: Indices

    unlike_the_rest = "it needs the triplets listed, which data.to_triplets() does"
    obvious_bound = 0.0
    semidefinite = True

    @staticmethod
    def star_of(count: int) -> Indices:
        triplets = np.zeros((count, 3), dtype=np.intp)
        triplets[:, 2] = np.arange(count)
        return triplets

    @property
    def points(self) -> Array:
        return self.star.comparisons.points

    @property
    def dimension(self) -> int:
        return self.points.shape[1]

    @property
    def count(self) -> int:
        return int(self._impostor_counts().sum())

    @property
    def parts(self) -> Problem:
        return self.star

    def at_gamma(self, gamma: float) -> ImpostorProblem:
        return replace(self, star=replace(self.star, gamma=gamma))

    def origin(self) -> Iterate:
        return Iterate(Factored.zero(self.dimension))

    def feasible(self, iterate: Iterate) -> Iterate:
        return replace(iterate, metric=Factored(self.star.cone.member(iterate.metric).factor))

    def objective(self, iterate: Iterate) -> float:
        if not iterate.metric.rank:
            return float(self.count)
        return self.scan(iterate.metric)[0] + self.star.regulariser(iterate.metric)

    def upper_bound(self, iterate: Iterate) -> float:
        if not iterate.metric.rank:
            return float(self.count)
        embedded = accurate_embedding(self.points, iterate.metric.factor.T)
        radius = np.linalg.norm(embedded[self.targets[:, 0]] - embedded[self.targets[:, 1]], axis=1)
        # Asking for a margin wider by the rounding is the same as shrinking the metric.
        wider = 1 + 16 * EPSILON * np.linalg.norm(embedded, axis=1).max() * (1 + radius.max())
        loss = wider * self._scan(embedded / np.sqrt(wider), 1.0, 0, np.inf)[0]
        return float(loss + self.star.regulariser(iterate.metric))

    def lower_bound(self, iterate: Iterate) -> float:
        """Triplets outside the support get the multiplier zero. With none, all get the same."""
        if iterate.support is None:
            star = self.star
            doubt = rounding(star, np.full(len(self.points), self.count / len(self.points)))
            ceiling = star.cone.ceiling(self.total_scatter() + np.diag(doubt), star.cost)
            return self.count / max(1.0, ceiling)
        if not self.contains(iterate.support):
            return 0.0
        return self.restricted(iterate.support).lower_bound(iterate)

    def scan(
        self, metric: Metric, widen: float = 1.0, most: int = 0, room: float = np.inf
    ) -> tuple[float, Indices]:
        """The total loss, and the keys of triplets with d_ik < widen (1 + d_ij).

        Keys are returned for the `most` nearest impostors of each anchor, until there are about
        `room` of them.
        """
        # Boxes along the principal axes are the tightest.
        return self._scan(self.points @ metric.principal().factor.T, widen, most, room)

    def _scan(self, embedded: Array, widen: float, most: int, room: float) -> tuple[float, Indices]:
        count = len(embedded)
        squares = np.einsum("nr,nr->n", embedded, embedded)
        # With a column for the squares, one product gives each distance less the anchor's square.
        left = np.column_stack([-2 * embedded, np.ones(count)])
        anchors, near = np.ascontiguousarray(self.targets.T)
        starts = np.searchsorted(anchors, np.arange(count + 1))
        radii = _radii(embedded, near, starts, widen)
        boxes, step = Boxes(embedded, self.classes), max(8, _BLOCK_ENTRIES // count)
        right = np.column_stack([embedded, squares * (1 - 1e-12)])[boxes.order]

        def scan_part(part: slice) -> list[tuple[float, Indices]]:
            found, left_over = [], room * (part.stop - part.start) / len(boxes)
            for box in range(part.start, part.stop):
                members, places = boxes.members(box), boxes.within_reach(box, radii)
                columns, others = boxes.order[places], right[places].T
                for first in range(0, len(members), step):
                    rows, wanted = members[first : first + step], most if left_over > 0 else 0
                    arrays = rows, columns, embedded, self.classes, near, starts, radii
                    found.append(_scan_block(left[rows] @ others, *arrays, widen, wanted))
                    left_over -= len(found[-1][1])
            return found

        parts = in_parallel(scan_part, len(boxes), 2.0 * count * (left.size + 10 * count))
        losses, keys = zip(*(block for part in parts for block in part), strict=True)
        return float(np.sum(losses)), np.concatenate(keys)

    def keys(self, triplets: Indices) -> Indices:
        """One integer a triplet: the number of its target pair, times N, plus k."""
        count = len(self.points)
        pairs, order = self._sorted_pairs
        places = np.searchsorted(pairs, triplets[:, 0] * count + triplets[:, 1])
        return order[places.clip(0, len(order) - 1)] * count + triplets[:, 2]

    @cached_property
    def _sorted_pairs(self) -> tuple[Indices, Indices]:
        pairs = self.targets[:, 0] * len(self.points) + self.targets[:, 1]
        return np.sort(pairs), np.argsort(pairs)

    def triplets(self, keys: Indices) -> Indices:
        targets, far = np.divmod(keys, len(self.points))
        return np.column_stack([self.targets[targets], far])

    def at_places(self, places: Indices) -> Indices:
        """The triplets at these places in the full list, which is by target pair and then by k."""
        ends = np.cumsum(self._impostor_counts())
        targets = np.searchsorted(ends, places, side="right")
        far, classes = places - np.append(0, ends)[targets], self.classes[self.targets[targets, 0]]
        for code in np.unique(classes):
            far[classes == code] = np.flatnonzero(self.classes != code)[far[classes == code]]
        return np.column_stack([self.targets[targets], far])

    def with_multipliers(self, iterate: Iterate, multipliers: Any) -> Iterate:
        if multipliers is None:
            return replace(iterate, multipliers=None, support=None)
        sparse = coo_array(multipliers)
        support = self.at_places(sparse.coords[-1].astype(np.intp))
        return replace(iterate, multipliers=sparse.data.astype(float), support=support)

    def with_own_multipliers(self, iterate: Iterate) -> Iterate:
        if iterate.support is None:
            return super().with_own_multipliers(iterate)
        return iterate if self.contains(iterate.support) else self.with_multipliers(iterate, None)

    def unlisted(self, iterate: Iterate) -> Any:
        if iterate.support is None:
            return None
        targets, far = np.divmod(self.keys(iterate.support), len(self.points))
        classes = self.classes[self.targets[targets, 0]]
        for code in np.unique(classes):
            far[classes == code] = np.cumsum(self.classes != code)[far[classes == code]] - 1
        places = np.append(0, np.cumsum(self._impostor_counts()))[targets] + far
        return coo_array((iterate.multipliers, (places,)), shape=(self.count,))

    def restricted(self, support: Indices) -> Problem:
        """The problem on these triplets alone; its optimum is no higher."""
        return replace(self.star, comparisons=Listed(self.points, support))

    def contains(self, support: Indices) -> bool:
        """Whether these are triplets of the problem, with none repeated."""
        if support.min(initial=0) < 0 or support.max(initial=0) >= len(self.points):
            return False
        keys = self.keys(support)
        return bool(
            np.diff(np.sort(keys)).all()
            and np.array_equal(self.triplets(keys), support)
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

    def _impostor_counts(self) -> Indices:
        return (len(self.points) - np.bincount(self.classes))[self.classes[self.targets[:, 0]]]


@jit(fastmath=FAST_MATH)
def _distance(embedded: Array, first: int, second: int) -> float:
    total = 0.0
    for column in range(embedded.shape[1]):
        total += (embedded[first, column] - embedded[second, column]) ** 2
    return total


@jit(fastmath=FAST_MATH)
def _radii(embedded: Array, near: Indices, starts: Indices, widen: float) -> Array:
    """The squared distance within which each point has impostors; zero if it has no target."""
    radii = np.zeros(len(embedded))
    for i in range(len(embedded)):
        for target in range(starts[i], starts[i + 1]):
            radii[i] = max(radii[i], widen * (1 + _distance(embedded, i, near[target])))
    return radii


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
    classes: Indices,
    near: Indices,
    starts: Indices,
    radii: Array,
    widen: float,
    most: int,
) -> tuple[float, Indices]:
    """The rough distances only rule points out; those that remain are measured exactly."""
    count, loss, found = len(embedded), 0.0, 0
    keys = np.empty((starts[rows + 1] - starts[rows]).sum() * min(most, len(columns)), np.intp)
    impostors, distances = np.empty(len(columns), np.intp), np.empty(len(columns))
    for row in range(len(rough)):
        i = rows[row]
        radius, square = radii[i], 0.0
        for column in range(embedded.shape[1]):
            square += embedded[i, column] ** 2
        hits, limit = 0, radius - square * (1 - 1e-12)
        for start in range(0, len(columns), _CHUNK):
            chunk = rough[row, start : start + _CHUNK]
            if _count_below(chunk, limit):  # vectorises, and is mostly zero
                for place in range(start, start + len(chunk)):
                    k = columns[place]
                    if rough[row, place] < limit and classes[k] != classes[i]:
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
                    keys[found] = target * count + impostors[hit]
                    found += 1
    return loss, keys[:found].copy()
