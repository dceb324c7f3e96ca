"""From what the user gave to the comparisons that a model takes."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from math import ceil
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.utils import check_random_state

from gsml_sdp import checks, stages
from gsml_sdp.comparisons import Pairs, Quadruplets, Relative, Triplets
from gsml_sdp.comparisons.search import FEW_ROWS
from gsml_sdp.errors import ConvergenceWarning, warn
from gsml_sdp.estimators.columns import hashes, squared_lengths
from gsml_sdp.estimators.inputs import Labelled, Supervision, Tuples, rows_of, with_points
from gsml_sdp.estimators.rows import Rows
from gsml_sdp.estimators.solves import Solved, Solves
from gsml_solvers.core.metric import Iterate

if TYPE_CHECKING:
    from gsml_sdp.models import Model

SHARE = 0.003  # of gamma_max: GSML's default
ANCHORS, _HURRIED_TRIPLETS = 10_000, 5_000
_SEARCH_SHARE, _SHORTEST_SEARCH = 0.4, 0.25  # of the time left; seconds
_SETBACK = 0.01  # of accuracy or R^2: more than this ends the rounds
_PARTNERS = 3  # of each kind, that a point is paired with
_RIVALS = 10  # of the other kind, that a given pair is compared with


@dataclass(frozen=True)
class Miner:
    """Sets a point's `n_neighbors` nearest classmates against its `n_impostors` nearest others."""

    seed: Any
    n_neighbors: int = _PARTNERS
    n_impostors: int = _PARTNERS
    n_rounds: int = 1

    @classmethod
    def of(cls, estimator: Any) -> Miner:
        names = vars(estimator).keys() & {"n_neighbors", "n_impostors", "n_rounds"}
        return cls(estimator.random_state, **{name: getattr(estimator, name) for name in names})

    def triplets(self, given: Supervision, most: int | None = None) -> Relative:
        """Given tuples are all kept. Of those found from classes, `most` are drawn at random."""
        if not isinstance(given, Labelled):
            return relative(given, self.seed)
        found = self._nearest(given)
        return anchored(given, found if most is None else self._sampled(found, most))

    def pairs(self, given: Supervision, most: int) -> Pairs:
        """From classes, each point with its neighbours.

        Pairs drawn from all over ask that whole classes be compact, which costs k-NN accuracy.
        """
        if not isinstance(given, Labelled):
            return given.to_pairs()
        local = self._nearest(given)
        # Of a point's square of triplets, the diagonal has each partner once.
        anchors = local.indices[:, 0]
        near, far = np.divmod(np.arange(len(local)) - np.searchsorted(anchors, anchors), _PARTNERS)
        drawn = self._sampled(rows_of(local, near == far), ceil(most / 2))
        return anchored(given, drawn).to_pairs()

    def random(self, given: Supervision, count: int) -> Tuples:
        """Given tuples as they are, or from classes `count` triplets drawn from all over."""
        if not isinstance(given, Labelled):
            return given
        return anchored(given, Triplets.random(given.X, given.classes(), count, self.seed))

    def has_rounds(self, given: Supervision) -> bool:
        return self.n_rounds > 1 and isinstance(given, Labelled)

    def rounds(
        self,
        given: Any,
        solves: Solves,
        model_for: Callable[[Relative], Model] | None = None,
    ) -> Solved:
        """Solve roughly, find the neighbours again under that metric, and so on.

        A metric of low rank can hide the impostors that it was needed to keep away, and a round on
        its neighbours then undoes the work. So the last round before a setback is returned. At the
        default gamma that seldom matters; at 0.3 of `gamma_max` it can save ten points of accuracy.
        """
        from gsml_sdp.models import GSMLModel

        model_for = model_for or partial(solves.with_gamma, GSMLModel(), share=SHARE)
        began = time.perf_counter()
        triplets, start, kept, best = self.triplets(given), None, None, -np.inf
        search = (time.perf_counter() - began) / _SEARCH_SHARE  # the time that another one needs
        for _ in range(self.n_rounds):
            solved = solves.solve(model_for(triplets), triplets, rough=True, warm_start=start)
            if not self.has_rounds(given) or not solved.result.rank or stages.expired(2 * search):
                break
            moved = with_points(given, checks.handed_over(given.X @ solved.result.components.T))
            found = self.triplets(moved)
            if (score := _leave_one_out(moved, found)) < best - _SETBACK:
                break
            solves.best = kept = solved
            best, triplets = max(best, score), with_points(found, given.X)
            # The next round has other triplets, to which these multipliers do not belong.
            start = replace(solved.result, _iterate=Iterate(solved.result._iterate.metric))
        return kept or solved

    def _nearest(self, given: Labelled) -> Triplets:
        """Among many rows a sample of anchors will do, since a metric has few unknowns."""
        stages.stage("finding neighbours")
        counts = (self.n_neighbors, self.n_impostors)
        anchors = ANCHORS if len(given.y) > FEW_ROWS else None
        try:
            with searching():
                if given.continuous:
                    return Triplets.from_targets(given.X, given.y, *counts)
                options = {"n_anchors": anchors, "random_state": self.seed}
                return Triplets.nearest(given.X, given.y, *counts, **options)
        except stages.OutOfTime:
            message = "time_limit is too short to find neighbours, so triplets are drawn at random"
            warn(message, ConvergenceWarning)
            drawn = Triplets.random(given.X, given.classes(), _HURRIED_TRIPLETS, self.seed)
            return rows_of(drawn, drawn.indices[:, 0].argsort())

    def _sampled(self, triplets: Triplets, most: int) -> Triplets:
        drawn = check_random_state(self.seed).permutation(len(triplets))[:most]
        return rows_of(triplets, np.sort(drawn))


def searching() -> Any:
    """A context in which a search for neighbours gives up before it has used up the time."""
    return stages.share_of_time_left(_SEARCH_SHARE, at_least=_SHORTEST_SEARCH)


def _leave_one_out(given: Labelled, found: Relative) -> float:
    """10-NN R^2, or the 3-NN accuracy of the anchors, whose voters are in their triplets."""
    if given.continuous:
        errors = Rows(given.X, given.y).mean(None) - given.y
        return float(1 - np.mean(errors**2) / given.y.var())
    ends = np.sort(found.indices[:, :1] * len(given.y) + found.indices[:, 1:], axis=None)
    asking, other = np.divmod(ends[np.diff(ends, prepend=-1) > 0], len(given.y))
    other = other[np.lexsort((squared_lengths(given.X, asking, other), asking))]
    firsts, classes = np.unique(asking, return_index=True)[1], given.classes()
    voters = classes[other[np.minimum(firsts[:, None] + np.arange(3), len(other) - 1)]]
    winners = np.where(voters[:, 1] == voters[:, 2], voters[:, 1], voters[:, 0])
    return float(np.mean(winners == classes[asking[firsts]]))


def anchored(given: Labelled, triplets: Triplets) -> Triplets:
    """Triplets of these points, each with its anchor's weight over the points' mean."""
    if given.weights is None or not np.ptp(given.weights):
        return triplets
    return rows_of(triplets, weights=given.weights[triplets.indices[:, 0]] / given.weights.mean())


def relative(given: Tuples, seed: Any) -> Relative:
    """From pairs, quadruplets: each pair against some of the other kind, so that all count.

    A quadruplet has the product of its pairs' weights.
    """
    if not isinstance(given, Pairs):
        return given
    order = check_random_state(seed).permutation(np.flatnonzero(given.weights))
    similar, dissimilar = (order[given.labels[order] == sign] for sign in (1, -1))
    if not (fewer := min(len(similar), len(dissimilar))):
        raise ValueError(
            "this estimator compares similar pairs with dissimilar ones, and needs both; ITML and "
            "SparseRCA can learn from similar pairs alone"
        )
    turn, shift = np.indices((len(order) - fewer, min(_RIVALS, fewer))).reshape(2, -1)
    near = similar[(turn + shift * (len(similar) == fewer)) % len(similar)]
    far = dissimilar[(turn + shift * (len(similar) != fewer)) % len(dissimilar)]
    indices = np.hstack([given.indices[near], given.indices[far]])
    return Quadruplets(given.X, indices, weights=given.weights[near] * given.weights[far])


def without_copies(given: Labelled) -> Labelled:
    """If over a third of the rows are copies, each distinct row once, with their total weight.

    A copy as a neighbour teaches nothing. Weighted rows stand for copies, and are merged too. The
    new order is one that the rows themselves decide.
    """
    keys, classes = hashes(given.X), given.classes()
    known = (given.y, *([] if given.groups is None else [given.groups]))
    columns = [np.unique(column, return_inverse=True)[1] for column in (keys, *known)]
    order = np.lexsort(columns)
    firsts = np.flatnonzero(np.diff(np.array(columns)[:, order], prepend=-1).any(axis=0))
    rows, totals = order[firsts], np.add.reduceat(given.row_weights()[order], firsts)
    crowded = 3 * len(rows) < 2 * len(keys) or given.weights is not None
    if not crowded or np.bincount(classes[rows]).max() == 1:
        return given
    return replace(given.rows(rows), weights=totals).rows(np.lexsort((totals, keys[rows])))
