"""GSML with gamma chosen by cross-validation along the warm-started path."""

from __future__ import annotations

from collections.abc import Iterator
from copy import copy
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from gsml_sdp import checks, stages
from gsml_sdp.checks import Array, Indices
from gsml_sdp.comparisons import Relative
from gsml_sdp.errors import ConvergenceWarning, quietly, warn
from gsml_sdp.estimators.base import Solved
from gsml_sdp.estimators.held_out import held_out_score, point_folds, splitter_folds, training_part
from gsml_sdp.estimators.inputs import Labelled, Supervision
from gsml_sdp.estimators.triplet_learners import ROUGH_TOL, RoundsLearner, share_of_gamma_max
from gsml_solvers.core.interrupts import uninterrupted
from gsml_solvers.threads import one_at_a_time

if TYPE_CHECKING:
    from gsml_sdp.solving.path import GammaPath

_LARGEST_RATIO, _SMALLEST_RATIO = 0.1, 3e-4


@dataclass(repr=False, eq=False)
class GSMLCV(RoundsLearner):
    """`GSML`, with the gamma that does best on held-out points.

    gamma_ratios  the candidates, as shares of `gamma_max`; a count spaces them from 0.1 to 3e-4
    cv            a number of folds, or a scikit-learn splitter of the points

    Each fold finds its triplets among its own training points, and is scored by 3-NN accuracy on
    the others. Given triplets, it trains on those that lie wholly among its training points and
    is scored on those whose anchor is held out.

    After `fit`: `gammas_`, largest first; `cv_scores_` (folds, gammas); `gamma_`; and `path_`,
    the results at `gammas_` on all the data.
    """

    gamma_ratios: Any = 8
    _: KW_ONLY
    cv: Any = 5

    # As scikit-learn's splitters do, so that routing needs no `set_fit_request`.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    def fit(
        self,
        X: Any,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
        calibration_params: dict[str, Any] | None = None,
    ) -> Self:
        """As `WeightedLearner.fit`. `groups` go to the splitter, or stay whole in the folds."""
        self._groups = groups
        by_row = {"sample_weight": sample_weight, "groups": groups}
        return self._fit(X, y, calibration_params=calibration_params, **by_row)

    def _learn(self, given: Supervision) -> Solved:
        ratios = self._ratios()
        if not isinstance(given, Labelled):
            given = self._triplets(given)
        triplets = self._mined(given)
        with one_at_a_time:
            folds = list(self._folds(given))
        # On a copy, so that Ctrl-C never leaves a fold's metric here.
        scores = [
            copy(self)._scores(given, *fold, ratios) for fold in folds if not stages.expired()
        ]
        self.cv_scores_ = np.array([row for row in scores if np.isfinite(row).all()])
        if len(self.cv_scores_):
            chosen = _peak(self.cv_scores_.mean(axis=0))
        else:
            lack = "too little time" if stages.expired() else "too few data"
            warn(f"{lack} to cross-validate; gamma is the default", stacklevel=4)
            self.cv_scores_ = np.zeros((0, len(ratios)))
            chosen = int(np.abs(np.log(ratios / self._share)).argmin())
        self.path_ = self._path(triplets, ratios, self.tol, chosen)
        self.gammas_ = self.path_.gammas
        assert self._best is not None
        return self._best

    def _ratios(self) -> Array:
        if isinstance(self.gamma_ratios, Integral):
            count = checks.positive_integer("gamma_ratios", self.gamma_ratios)
            return np.geomspace(_LARGEST_RATIO, _SMALLEST_RATIO, count)
        ratios = np.unique(np.asarray(self.gamma_ratios, dtype=float))[::-1]
        if not len(ratios) or not ((ratios > 0) & (ratios < 1)).all():
            raise ValueError("gamma_ratios must be a count, or numbers between 0 and 1")
        return ratios

    def _mined(self, given: Any) -> Relative:
        if isinstance(given, Labelled) and self.n_rounds > 1:
            given = self._rough_rounds(given).data
        return self._triplets(given)

    def _path(self, triplets: Relative, ratios: Array, tol: float, chosen: int = 0) -> GammaPath:
        from gsml_sdp.models import GSMLModel
        from gsml_sdp.solving.path import solve_path
        from gsml_sdp.stopping import stop_if_interrupted

        gammas = ratios * share_of_gamma_max(GSMLModel(), triplets, 1.0, self.memory_limit)
        options: dict[str, Any] = self._options | {"tol": tol}
        stages.stage("solving along the path")
        with uninterrupted():
            path = solve_path(GSMLModel(), triplets, gammas, **options)
            # Cut short of the chosen gamma, a path is still better than nothing.
            finished = sum(result.status != "interrupted" for result in path)
            if len(path) and (chosen < finished or self._best is None):
                last = min(chosen, len(path) - 1)
                self._best = Solved(GSMLModel(float(gammas[last])), triplets, path[last])
        stop_if_interrupted(path)
        return path

    def _folds(self, given: Supervision) -> Iterator[tuple[Indices, Indices]]:
        if not isinstance(self.cv, Integral):
            return splitter_folds(given, self.cv, self._n_rows, self._groups)
        if int(self.cv) < 2:
            raise ValueError(f"cv must be at least 2, not {self.cv}")
        return point_folds(given, int(self.cv), self.random_state)

    def _scores(self, given: Supervision, train: Indices, test: Indices, ratios: Array) -> Array:
        """The held-out score at each ratio; NaN if the fold has too little to learn or score."""
        if (part := training_part(given, train)) is None:
            return np.full(len(ratios), np.nan)
        with quietly(ConvergenceWarning):  # a fold's score is true whether or not it converged
            path = self._path(self._mined(part), ratios, max(self.tol, ROUGH_TOL))
        embeddings = (
            given.X @ r.components.T if r.rank else np.zeros((given.X.shape[0], 1)) for r in path
        )
        return np.array([held_out_score(given, points, train, test) for points in embeddings])


def _peak(scores: Array) -> int:
    """The best place once each score is averaged with its neighbours', which damps the noise."""
    smoothed = np.convolve(np.pad(scores, 1, mode="edge"), [0.25, 0.5, 0.25], mode="valid")
    return int(smoothed.round(12).argmax())
