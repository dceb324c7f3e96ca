"""The estimator of the GSML paper, and its relatives with other parts."""

from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np

from gsml_sdp import checks
from gsml_sdp.comparisons import Relative
from gsml_sdp.estimators.base import MetricLearner
from gsml_sdp.estimators.fitting import Fit
from gsml_sdp.estimators.mining import ANCHORS, SHARE
from gsml_sdp.estimators.solves import Solved
from gsml_sdp.estimators.space import Space

_SELECTING_SHARE = 0.1  # of gamma_max; far below it, every feature is worth its penalty
_PENALTIES = {
    "trace": "Trace",
    "frobenius": "Frobenius",
    "log_det": "LogDet",
    "group_sparse": "GroupSparse",
    "l1": "L1",
}


@dataclass(repr=False, eq=False)
class GSML(MetricLearner):
    r"""Sparse metric learning: a hinge loss on triplets plus a trace, which favours low rank.

    .. math:: \min_{W \succeq 0} \sum_{ijk} [1 + d_W^2(i, j) - d_W^2(i, k)]_+ + \gamma\, tr(LW)

    "group_sparse" and "diagonal" drop features; see `get_support`. From classes they take their
    triplets at random, in one round, and gamma="auto" is 0.1 of `gamma_max`.

    Parameters
    ----------
    gamma : float or "auto"
        On the scaled features. "auto" is 0.003 of `gamma_max`, or of the trace's for a penalty
        that has none.
    n_neighbors, n_impostors : int
        How many of each point's nearest classmates, and of its nearest others, to compare.
    n_rounds : int
        How often to find them: first by Euclid, then by the metric learned so far.
    loss : {"hinge", "squared_hinge", "exponential", "logistic"} or Loss
    penalty : {"trace", "frobenius", "log_det", "group_sparse", "l1"} or Penalty
        It acts on the scaled features.
    L : array (D, D) or None
        A PSD matrix in the units of X, which makes the trace tr(LW).
    cone : {"psd", "diagonal", "diagonally_dominant"}
    floor : array (D, D), float or None
        What W keeps at least: a PSD matrix in the units of X, or a multiple of the identity on
        the scaled features.
    **settings
        Those of `MetricLearner`, which also lists the attributes.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from gsml_sdp import GSML
    >>> X, y = load_iris(return_X_y=True)
    >>> GSML(n_components=2).fit_transform(X, y).shape
    (150, 2)
    """

    gamma: float | str = "auto"
    _: KW_ONLY
    n_neighbors: int = 3
    n_impostors: int = 10
    n_rounds: int = 3
    loss: Any = "hinge"
    penalty: Any = "trace"
    L: Any = None
    cone: str = "psd"
    floor: Any = None

    _targets = ("auto", "classes", "continuous")

    @property
    def _matrices(self) -> str | None:  # type: ignore[override]
        if self.floor is not None or self.L is not None:
            return "features"
        return None if (self.penalty, self.cone) == ("trace", "psd") else "span"

    def _learn(self, fit: Fit) -> Solved:
        from gsml_sdp.models import GSMLModel
        from gsml_sdp.parts import GroupSparse

        given, miner, solves, model = fit.given, fit.miner, fit.solves, self._model(fit.space)
        penalty = getattr(model, "penalty", None)
        selects = self.cone == "diagonal" or isinstance(penalty, GroupSparse)

        def model_for(triplets: Relative) -> Any:
            with suppress(ValueError):  # it has no gamma_max; any other fault shows in the solve
                return solves.with_gamma(model, triplets, _SELECTING_SHARE if selects else SHARE)
            return replace(model, gamma=solves.with_gamma(GSMLModel(), triplets, SHARE).gamma)

        if selects:  # neighbours are near in the useless features too, which then look useful
            anchors = min(given.X.shape[0], ANCHORS)
            given = miner.random(given, anchors * self.n_neighbors * self.n_impostors)
        if not miner.has_rounds(given):
            triplets = miner.triplets(given)
            return solves.solve(model_for(triplets), triplets)
        rough = miner.rounds(given, solves, model_for)
        return solves.solve(rough.model, rough.data, warm_start=rough.result)

    def _model(self, space: Space) -> Any:
        """The model that the settings name, with gamma = 1, on the coordinates of `space`."""
        from gsml_sdp import models, parts

        if self.L is not None and self.penalty != "trace":
            raise ValueError("L belongs to penalty='trace'; in a sum of penalties, use Trace(L)")
        if self.loss is None:
            raise ValueError("loss must be a name or a Loss, not None")
        L, penalty, floor = self.L, self.penalty, self.floor
        L = None if L is None else space.converted("L", L, power=1)
        if (self.loss, penalty, self.cone) == ("hinge", "trace", "psd") and floor is None:
            return models.GSMLModel(L=L)
        if isinstance(penalty, str):
            kind = _PENALTIES[checks.one_of("penalty (unless a Penalty)", penalty, _PENALTIES)]
            penalty = getattr(parts, kind)() if L is None else parts.Trace(L)
        floor = space.converted("floor", floor) if np.ndim(floor) else floor
        return models.MetricModel(1.0, self.loss, penalty, self.cone, floor)
