"""From a model's parts and its comparisons to the numerical form that the solvers work on."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from gsml_sdp.checks import Array
from gsml_sdp.comparisons import AllImpostors, Data, Pairs, Relative
from gsml_sdp.parts.check import check_foreign
from gsml_sdp.parts.cones import CONES
from gsml_sdp.parts.losses import LOSSES
from gsml_solvers.core.certificate import Certifiable
from gsml_solvers.core.limits import Limits
from gsml_solvers.core.loss import Loss, Losses
from gsml_solvers.core.metric import Explicit, Factored, Metric, Shifted
from gsml_solvers.core.problem import Problem, Threshold
from gsml_solvers.operators.impostors import ImpostorProblem
from gsml_solvers.operators.listed import Listed, as_triplets
from gsml_solvers.operators.sparse import listed_on

if TYPE_CHECKING:
    from gsml_sdp.models.metric import MetricModel


def assemble(model: MetricModel, data: Data, name: str) -> Certifiable:
    """The variable is W - floor, so a floor only shifts the margins and the limits."""
    loss, cone, dimension = model._loss, CONES[model.cone], data.X.shape[1]
    penalty = model._penalty
    check_foreign(loss, penalty, dimension)

    floor: Metric | None = None
    if isinstance(model.floor, float):
        floor = Shifted(model.floor, Factored.zero(dimension))
    elif model.floor is not None:
        floor = CONES["psd"].member(Explicit(model.floor))
    limits = None
    if model.limits:
        matrices, bounds = (np.array(part) for part in zip(*model.limits, strict=True))
        shifts = np.tensordot(matrices, model._floor(dimension))
        bounds = np.where(np.isclose(bounds, shifts, rtol=1e-14, atol=0), 0.0, bounds - shifts)
        barrier = any(getattr(term.form(dimension), "barrier", 0) for _, term in penalty.terms())
        room = CONES["psd"] if barrier and not cone.definite else cone
        limits = Limits.within(room, matrices, bounds, full_rank=barrier)

    def problem(
        comparisons: Listed, losses: Losses, threshold: Threshold = Threshold.ABSENT
    ) -> Problem:
        return Problem(
            comparisons, losses, model.gamma, penalty, cone, threshold, limits, floor=floor
        )

    if loss is None:
        return problem(
            Listed.of_triplets(data.X, np.zeros((0, 3), np.intp)), Losses(LOSSES["hinge"])
        )
    if isinstance(data, AllImpostors):
        star = problem(
            Listed.of_triplets(data.X, ImpostorProblem.star_of(len(data.X))), Losses(loss)
        )
        linear = cone.factored and not (star.other_terms or star.form.curved or limits)
        if linear and loss.kink == 1 and floor is None and _has_a_cost(star):
            return ImpostorProblem(star, data.targets, data.classes)
        data = data.to_triplets()
    comparisons = listed(data)
    losses = losses_of(loss, data, 0.0 if floor is None else comparisons.margins(floor))
    if not isinstance(data, Pairs):
        return problem(comparisons, losses)
    counted = data.labels[data.weights > 0]
    if abs(counted.sum()) == len(counted):
        kind = "similar" if counted[0] > 0 else "dissimilar"
        raise ValueError(
            f"{name} needs both similar and dissimilar pairs, but all {len(counted)} are {kind}"
        )
    return problem(
        comparisons, losses, Threshold.FREE if model.free_threshold else Threshold.AT_LEAST_ONE
    )


def _has_a_cost(problem: Problem) -> bool:
    """A nonzero L shows along a random direction, so its matrix need not be formed."""
    probe = np.random.default_rng(0).standard_normal((1, problem.dimension))
    return problem.regulariser(Factored(probe)) != problem.form.constant


def listed(data: Relative | Pairs) -> Listed:
    if isinstance(data, Pairs):
        signs = data.labels.astype(float)
        return listed_on(data.X, as_triplets(data.indices, signs), signs)
    return listed_on(data.X, data.indices)


def losses_of(loss: Loss, data: Relative | Pairs, shifts: Array | float = 0.0) -> Losses:
    if 0 < np.abs(data.margins).max() < 1e-7:
        raise ValueError("the margins are all under 1e-7, where rounding loses them; scale them up")
    return Losses(loss, _one_if_equal(data.weights), _one_if_equal(1 - data.margins + shifts))


def _one_if_equal(values: Array) -> Any:
    return float(values[0]) if values.min() == values.max() else values
