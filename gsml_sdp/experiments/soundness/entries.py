"""The models that the sweep draws from. One more model is one more entry."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from gsml_sdp import Result, models
from gsml_sdp.checks import Array
from gsml_sdp.comparisons import Data, Pairs, Triplets
from gsml_sdp.experiments.soundness import objectives, twins
from gsml_sdp.experiments.soundness.families import Points
from gsml_sdp.experiments.soundness.twins import in_own_units, with_any_L, with_L
from gsml_sdp.parts import GroupSparse, LogDet


class Entry(NamedTuple):
    """`value(model, data, result)` gets listed data. `solvers` are the own ones to name.

    `is_degenerate(model, data)` tells whether a refusal on that ground is true. `variable` gives a
    result's point as `warm_start` takes it.
    """

    twins: Callable[[Generator, Points], twins.Twins]
    value: Callable[[Any, Any, Result], objectives.Value]
    comparisons: Callable[[Generator, Points], Data]
    solvers: tuple[str, ...]
    is_degenerate: Callable[[Any, Any], bool] = lambda model, data: False
    variable: Callable[[Result], Array] = lambda result: result.W


def triplets(rng: Generator, points: Points) -> Triplets:
    return Triplets.random(points.X, points.classes, int(rng.integers(8, 41)), rng)


def all_impostors(rng: Generator, points: Points) -> Data:
    return Triplets.all_impostors(points.X, points.classes, int(rng.integers(1, 3)))


def pairs(rng: Generator, points: Points) -> Pairs:
    """Both kinds, in unequal numbers."""
    both = triplets(rng, points).to_pairs()
    kept = rng.random(len(both)) < np.where(both.labels > 0, *rng.uniform(0.4, 1, 2))
    kept[[0, -1]] = True
    return Pairs(both.X, both.indices[kept], both.labels[kept])


_ANY_LOSS = ("interior_point", "low_rank", "subgradient", "comid")
_HINGE = (*_ANY_LOSS, "working_set", "admm")


def _gsml(draw: Callable[..., twins.Twins], **rest: Any) -> Entry:
    return Entry(partial(draw, models.GSMLModel, **rest), objectives.gsml, triplets, _HINGE)


def _svm(psd: bool, solvers: tuple[str, ...]) -> Entry:
    draw = partial(in_own_units, models.PairwiseSVMModel, power=2, psd=psd)
    return Entry(draw, objectives.pairwise_svm, pairs, solvers)


def _xing(form: str, solvers: tuple[str, ...]) -> Entry:
    draw = partial(with_any_L, models.XingModel, form=form)
    return Entry(draw, objectives.xing, pairs, solvers, objectives.xing_is_degenerate)


def _ranking(draw: Callable[..., twins.Twins]) -> Entry:
    return Entry(draw, objectives.linear_d_ranking, triplets, (), variable=objectives.ranking_row)


def _pair_margin(loss: str, solvers: tuple[str, ...]) -> Entry:
    draw = partial(in_own_units, models.PairMarginModel, loss=loss)
    return Entry(draw, objectives.pair_margin, pairs, solvers)


def _composed(exactly: Callable[..., Any], solvers: tuple[str, ...], **parts: Any) -> Entry:
    draw = partial(in_own_units, models.MetricModel, **parts)
    return Entry(draw, partial(objectives.composed, exactly), triplets, solvers)


ENTRIES: dict[str, Entry] = {
    "gsml": _gsml(in_own_units),
    "gsml, definite L": _gsml(with_L, factor=twins.definite),
    "gsml, singular L": _gsml(with_L, factor=twins.singular),
    "gsml, ill-conditioned L": _gsml(with_L, factor=twins.ill_conditioned),
    "lmnn": Entry(twins.lmnn, objectives.lmnn, triplets, _HINGE),
    "lmnn, full": Entry(twins.lmnn, objectives.lmnn, all_impostors, ("low_rank",)),
    "sml": Entry(
        partial(in_own_units, models.SMLModel), objectives.sml, triplets, ("ray_generation",)
    ),
    "d-ranking": Entry(
        partial(in_own_units, models.DRankingModel), objectives.d_ranking, triplets, _HINGE
    ),
    "linear d-ranking": _ranking(partial(in_own_units, models.LinearDRankingModel)),
    "kernel d-ranking": _ranking(twins.kernel_d_ranking),
    "pairwise svm": _svm(True, _HINGE),
    "pairwise svm, indefinite": _svm(False, ("subgradient",)),
    "xing": _xing("squared", (*_ANY_LOSS, "closed_form")),
    "xing, root": _xing("root", _ANY_LOSS),
    "rca": Entry(
        partial(with_any_L, models.RCAModel),
        objectives.rca,
        pairs,
        ("closed_form",),
        objectives.rca_is_degenerate,
    ),
    "pair margin, hinge": _pair_margin("hinge", _HINGE),
    "pair margin, squared hinge": _pair_margin("squared_hinge", _ANY_LOSS),
    "pair margin, exponential": _pair_margin("exponential", _ANY_LOSS),
    "pair margin, logistic": _pair_margin("logistic", _ANY_LOSS),
    "group sparse": _composed(objectives.row_norms, ("subgradient",), penalty=GroupSparse()),
    "log det": _composed(objectives.burg, ("admm", "subgradient"), penalty=LogDet(), power=0),
    "diagonal": _composed(objectives.trace, ("subgradient", "comid"), cone="diagonal"),
}
