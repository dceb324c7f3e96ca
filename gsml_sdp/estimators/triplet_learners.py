"""The estimators whose models are instances of the triplet framework."""

from __future__ import annotations

import time
from dataclasses import KW_ONLY, dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from sklearn.utils import check_random_state

from gsml_sdp import checks, stages
from gsml_sdp.comparisons import Data, Pairs, Relative, Triplets
from gsml_sdp.comparisons.search import FEW_ROWS
from gsml_sdp.errors import ConvergenceWarning, ZeroMetricWarning, quietly, warn
from gsml_sdp.estimators.base import Solved
from gsml_sdp.estimators.composition import composed_model, has_full_rank, selects_features
from gsml_sdp.estimators.inputs import Labelled, Listing, Supervision, Tuples, rows_of, with_points
from gsml_sdp.estimators.neighbours import leave_one_out_accuracy, local_means, r_squared
from gsml_sdp.estimators.weights import WeightedLearner, anchored
from gsml_solvers.core.interrupts import uninterrupted
from gsml_solvers.core.metric import Iterate
from gsml_solvers.threads import one_at_a_time

if TYPE_CHECKING:
    from gsml_sdp.models import Model

ROUGH_TOL = 2e-2  # enough to tell who a point's neighbours are
_SELECTING_SHARE = 0.1  # of gamma_max; far below it, every feature is worth its penalty
_ANCHORS, _HURRIED_TRIPLETS = 10_000, 5_000
_SEARCH_SHARE, _SHORTEST_SEARCH = 0.4, 0.25  # of the time left; seconds
_SETBACK = 0.01  # of accuracy or R^2: more than this ends the rounds


def triplets_from(given: Tuples) -> Relative:
    """Triplets as they are; from pairs, a point's similar partners against its dissimilar ones.

    Such a triplet has the product of its pairs' weights.
    """
    if not isinstance(given, Pairs):
        return given
    import pandas as pd

    def partners(sign: int, role: str) -> pd.DataFrame:
        chosen = (given.labels == sign) & (given.weights > 0)
        ends = given.indices[chosen]
        both_ways = pd.DataFrame(np.vstack([ends, ends[:, ::-1]]), columns=["anchor", role])
        both_ways[f"{role}_weight"] = np.tile(given.weights[chosen], 2)
        return both_ways.drop_duplicates(["anchor", role]).groupby("anchor").head(10)

    with one_at_a_time:
        joined = partners(1, "near").merge(partners(-1, "far"), on="anchor")
        indices = joined[["anchor", "near", "far"]].to_numpy()
        weights = (joined["near_weight"] * joined["far_weight"]).to_numpy()
    if joined.empty:
        raise ValueError(
            "this estimator learns from triplets, and no point is in both a similar and a "
            "dissimilar pair; ITML, SDML, PairwiseSVM, COMID, SparseXing and SparseRCA learn from "
            "any pairs"
        )
    return Triplets(given.X, indices, weights=weights)


def local_triplets(given: Labelled, n_targets: int, n_impostors: int, seed: Any) -> Triplets:
    """`Triplets.nearest`, on a sample of anchors if there are many rows: a metric has few unknowns.

    If the search would use up the time limit, random triplets stand in.
    """
    stages.stage("finding neighbours")
    anchors = _ANCHORS if len(given.y) > FEW_ROWS else None
    try:
        with stages.share_of_time_left(_SEARCH_SHARE, at_least=_SHORTEST_SEARCH):
            options = {"n_anchors": anchors, "random_state": seed}
            return Triplets.nearest(given.X, given.y, n_targets, n_impostors, **options)
    except stages.OutOfTime:
        message = "time_limit is too short to find neighbours, so triplets are drawn at random"
        warn(message, ConvergenceWarning)
        return Triplets.random(given.X, given.y, _HURRIED_TRIPLETS, seed)


def sampled(triplets: Listing, most: int, random_state: Any) -> Listing:
    drawn = check_random_state(random_state).permutation(len(triplets))[:most]
    return rows_of(triplets, np.sort(drawn))


def share_of_gamma_max(model: Model, data: Data, share: float, memory_limit: float = 4.0) -> float:
    """Where gamma_max is zero, W = 0 at every gamma and any will do."""
    from gsml_sdp.solving.gamma_max import gamma_max

    with uninterrupted():  # a compiled loop would turn Ctrl-C into a SystemError
        return share * gamma_max(model, data, memory_limit=memory_limit) or 1.0


@dataclass(repr=False, eq=False)
class TripletLearner(WeightedLearner):
    """From classes, sets each point's `n_neighbors` nearest classmates against the `n_impostors`
    nearest points of other classes."""

    _: KW_ONLY
    n_neighbors: int = 3
    n_impostors: int = 10

    _model: ClassVar[str] = "GSMLModel"
    _share: ClassVar[float] = 0.003

    def _learn(self, given: Supervision) -> Solved:
        triplets = self._triplets(given)
        return self._solve(self._model_for(triplets), triplets)

    def _triplets(self, given: Supervision) -> Relative:
        if isinstance(given, Labelled):
            counts = self.n_neighbors, self.n_impostors
            if given.continuous:
                return anchored(given, Triplets.from_targets(given.X, given.y, *counts))
            return anchored(given, local_triplets(given, *counts, self.random_state))
        return triplets_from(given)

    def _model_for(self, triplets: Relative) -> Model:
        from gsml_sdp import models

        kind, gamma = getattr(models, self._model), self._fixed_gamma
        if gamma is None:
            gamma = share_of_gamma_max(kind(), triplets, self._share, self.memory_limit)
        return kind(gamma)

    def _check_settings(self) -> None:
        super()._check_settings()
        checks.positive_integer("n_neighbors", self.n_neighbors)
        checks.positive_integer("n_impostors", self.n_impostors)


@dataclass(repr=False, eq=False)
class RoundsLearner(TripletLearner):
    """Finds the neighbours again under the learned metric, for up to `n_rounds` solves."""

    _: KW_ONLY
    n_rounds: int = 3

    _learns_from_sparse = True

    def _rough_rounds(self, given: Labelled) -> Solved:
        """The last round before the neighbours got worse, solved only roughly.

        A metric of low rank can hide the impostors that it was needed to keep away, and a round on
        its neighbours then undoes the work. Leave-one-out accuracy shows that.
        """
        began = time.perf_counter()
        triplets, start, kept, best = self._triplets(given), None, None, -np.inf
        search = (time.perf_counter() - began) / _SEARCH_SHARE  # the time that another one needs
        for remaining in reversed(range(self.n_rounds)):
            with quietly(ConvergenceWarning, ZeroMetricWarning):  # only the final solve matters
                tol = max(self.tol, ROUGH_TOL)
                solved = self._solve(self._model_for(triplets), triplets, tol=tol, warm_start=start)
            if not solved.result.rank:
                return kept or solved
            if stages.expired(within=2 * search):
                return kept or solved
            stages.stage("checking the neighbours")
            embedded = checks.handed_over(given.X @ solved.result.components.T)
            if given.continuous:
                score = r_squared(given.y, local_means(embedded, given.y, None))
            else:
                score = leave_one_out_accuracy(embedded, given.classes())
            if score < best - _SETBACK:
                break
            self._best = kept = solved
            best = max(best, score)
            # The next round has other triplets, to which these multipliers do not belong.
            start = replace(solved.result, _iterate=Iterate(solved.result._iterate.metric))
            if remaining:
                triplets = with_points(self._triplets(replace(given, X=embedded)), given.X)
        assert kept is not None
        return kept

    def _check_settings(self) -> None:
        super()._check_settings()
        checks.positive_integer("n_rounds", self.n_rounds)


@dataclass(repr=False, eq=False)
class GSML(RoundsLearner):
    """Sparse metric learning: a hinge loss on triplets plus gamma tr W, which favours low rank.

    gamma        on the scaled features; "auto" is 0.003 of `gamma_max`, or of the trace's for a
                 penalty that has none
    n_neighbors, n_impostors    each point's nearest classmates, and nearest others, to compare
    n_rounds     how often to find them: first by Euclid, then by the metric learned so far
    loss         "hinge", "squared_hinge", "exponential", "logistic", or a `Loss`
    penalty      "trace", "frobenius", "log_det", "group_sparse", "l1", or a `Penalty`; it acts on
                 the scaled features
    L            a PSD matrix in X's units, which makes the trace tr(LW)
    cone         "psd", "diagonal" or "diagonally_dominant"
    floor        what W keeps at least: a PSD matrix in X's units, or a multiple of the identity on
                 the scaled features
    target       what y holds: "classes", or "continuous" for `Triplets.from_targets`

    "group_sparse" and "diagonal" drop features; see `get_support`. From classes they take as many
    triplets at random, in one round, and gamma="auto" is 0.1 of `gamma_max`.
    The other settings are those of `MetricLearner`.
    """

    gamma: float | str = "auto"
    _: KW_ONLY
    L: Any = None
    loss: Any = "hinge"
    penalty: Any = "trace"
    cone: str = "psd"
    floor: Any = None
    target: str = "classes"

    @property
    def _learns_from_sparse(self) -> bool:  # type: ignore[override]
        return (
            self.penalty == "trace" and self.cone == "psd" and self.L is None and self.floor is None
        )

    def _learn(self, given: Supervision) -> Solved:
        if not isinstance(given, Labelled) or self.n_rounds == 1 or selects_features(self):
            return super()._learn(given)
        model, data, rough = self._rough_rounds(given)
        return self._solve(model, data, warm_start=rough)

    def _model_for(self, triplets: Relative) -> Model:
        from gsml_sdp.models import GSMLModel

        model, gamma = composed_model(self, self._space, triplets.X.shape[1]), self._fixed_gamma
        if gamma is None:
            try:
                share = _SELECTING_SHARE if selects_features(self) else self._share
                gamma = share_of_gamma_max(model, triplets, share, self.memory_limit)
            except ValueError:  # it has none; any other fault shows again in the solve
                gamma = np.inf
        if gamma == np.inf and self._fixed_gamma is None:
            gamma = share_of_gamma_max(GSMLModel(), triplets, self._share, self.memory_limit)
        return replace(model, gamma=gamma)

    def _triplets(self, given: Supervision) -> Relative:
        """Neighbours are near in the useless features too, which then look useful."""
        if not (isinstance(given, Labelled) and selects_features(self)):
            return super()._triplets(given)
        count = given.X.shape[0] * self.n_neighbors * self.n_impostors
        return anchored(given, Triplets.random(given.X, given.classes(), count, self.random_state))

    def _keeps_every_direction(self) -> bool:
        return has_full_rank(self.model_, self.data_.X.shape[1])


@dataclass(repr=False, eq=False)
class DRanking(TripletLearner):
    """GSML held to rank one: the single direction that orders the triplets best.

    The model is not convex, so `result_.gap` closes only if its relaxation is tight.
    """

    gamma: float | str = "auto"

    _model = "DRankingModel"
