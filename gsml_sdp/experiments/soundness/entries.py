"""The models that the sweep draws from. One more model is one more entry."""

from collections.abc import Callable
from functools import partial, reduce
from operator import add
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from numpy.random import Generator

from gsml_sdp import Pairs, models, parts
from gsml_sdp.checks import Array
from gsml_sdp.experiments.soundness import objectives as exact
from gsml_sdp.experiments.soundness import settings as draw
from gsml_sdp.experiments.soundness.families import Points


class Entry(NamedTuple):
    """`model`, `value` and `is_degenerate` take what `settings` draws as keyword arguments.

    `invariant` says that a linear change of coordinates leaves the optimum alone, once the settings
    are carried through it. `is_degenerate` tells whether a refusal for want of an optimum is true.
    """

    model: Callable[..., Any]
    value: Callable[..., exact.Value]
    settings: Callable[[Generator, Any], draw.Settings] = draw.only_gamma
    comparisons: Callable[[Generator, Points], Any] = draw.comparisons
    invariant: bool = False
    is_degenerate: Callable[..., bool] = lambda data, **settings: False


class Absolute(parts.Loss):
    """A user's own loss."""

    def expression(self, m: Any) -> Any:
        return cp.abs(1 - m)

    def value(self, m: Array) -> Array:
        return np.abs(1 - m)

    def prox(self, v: Array, step: Any) -> Array:
        return v + np.clip(1 - v, -step, step)


class Length(parts.Penalty):
    """A user's own penalty."""

    def expression(self, W: Any) -> Any:
        return cp.norm(W, "fro")

    def value(self, W: Array) -> float:
        return float(np.linalg.norm(W))

    def prox(self, V: Array, step: float) -> Array:
        return V * max(0.0, 1 - step / (self.value(V) or 1.0))


def metric_model(
    gamma: float, loss: str, terms: dict[str, float], L: Any = None, prior: Any = None, **rest: Any
) -> models.MetricModel:
    """The model whose value `objectives.composed` gives."""
    penalties: dict[str, Callable[[], parts.Penalty]] = {
        "trace": partial(parts.Trace, L),
        "frobenius": partial(parts.Frobenius, prior),
        "log det": partial(parts.LogDet, prior),
        "group sparse": parts.GroupSparse,
        "l1": parts.L1,
        "off-diagonal": partial(parts.L1, diagonal=False),
        "length": Length,
    }
    penalty = reduce(add, (float(weight) * penalties[name]() for name, weight in terms.items()))
    return models.MetricModel(gamma, Absolute() if loss == "absolute" else loss, penalty, **rest)


def _composed(cone: str, invariant: bool = False) -> Entry:
    settings = partial(draw.composed, cone=cone, invariant=invariant)
    return Entry(metric_model, exact.composed, settings, _any_kind, invariant)


def _svm(cone: str) -> Entry:
    value = partial(exact.composed, terms={"frobenius": 1}, cone=cone, free_threshold=True)
    model = partial(models.PairwiseSVMModel, psd=cone == "psd")
    return Entry(model, value, partial(draw.only_gamma, power=2), _pairs)


_pairs = partial(draw.comparisons, kinds=[Pairs])
_any_kind = partial(draw.comparisons, kinds=[*draw.TUPLES, Pairs, Pairs])
_no_margins = partial(_pairs, takes=["weights"])
_xing = partial(Entry, models.XingModel, exact.xing, is_degenerate=exact.xing_is_degenerate)
_rca = partial(
    Entry,
    models.RCAModel,
    exact.rca,
    comparisons=partial(_pairs, takes=[]),
    is_degenerate=exact.rca_is_degenerate,
)

ENTRIES: dict[str, Entry] = {
    "gsml": Entry(models.GSMLModel, exact.composed),
    "gsml with L": Entry(models.GSMLModel, exact.composed, draw.with_L, invariant=True),
    "lmnn": Entry(models.LMNNModel, exact.lmnn, draw.lmnn, invariant=True),
    "lmnn with ridge": Entry(models.LMNNModel, exact.lmnn, partial(draw.lmnn, ridge=True)),
    "full lmnn": Entry(models.LMNNModel, exact.lmnn, draw.lmnn, draw.all_impostors, True),
    "sml": Entry(
        models.SMLModel, partial(exact.composed, terms={"l1": 1}, cone="diagonally_dominant")
    ),
    "d-ranking": Entry(models.DRankingModel, exact.d_ranking),
    "linear d-ranking": Entry(models.LinearDRankingModel, exact.linear_d_ranking),
    "kernel d-ranking": Entry(models.LinearDRankingModel, exact.linear_d_ranking, draw.kernel),
    "pairwise svm": _svm("psd"),
    "indefinite svm": _svm("symmetric"),
    "xing": _xing(partial(draw.with_L_or_zero, form="squared"), _no_margins, True),
    "root xing": _xing(partial(draw.with_L_or_zero, form="root"), _no_margins, True),
    "diagonal xing": _xing(partial(draw.only_gamma, form="root", diagonal=True), _no_margins),
    "rca": _rca(),
    "rca with L": _rca(draw.with_L_or_zero, invariant=True),
    "pair margin": Entry(models.PairMarginModel, exact.composed, draw.with_loss, _pairs),
    "itml": Entry(models.ITMLModel, exact.itml, draw.itml, _no_margins, True),
    "lsml": Entry(
        models.LSMLModel,
        exact.lsml,
        draw.with_prior,
        partial(draw.comparisons, takes=["weights"]),
        True,
    ),
    "sdml": Entry(models.SDMLModel, exact.sdml, draw.sdml, _no_margins),
    "scml": Entry(models.SCMLModel, exact.scml, draw.scml, invariant=True),
    "matrix-free": Entry(models.MetricModel, exact.matrix_free, draw.matrix_free, _any_kind),
    "composed, invariant": _composed("psd", invariant=True),
    "composed, psd": _composed("psd"),
    "composed, diagonal": _composed("diagonal"),
    "composed, dominant": _composed("diagonally_dominant"),
    "composed, symmetric": _composed("symmetric"),
}
