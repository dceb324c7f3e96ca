"""From a model's parts and its comparisons to the `Problem` that the solvers work on."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.sparse import issparse

from gsml_sdp import checks
from gsml_sdp.checks import Array
from gsml_sdp.comparisons import AllImpostors, Data, Pairs, Relative
from gsml_sdp.models.instance import Instance, Room
from gsml_sdp.parts.check import check_foreign
from gsml_sdp.parts.cones import CONES
from gsml_sdp.parts.losses import LOSSES
from gsml_solvers.arrays import one_if_equal
from gsml_solvers.core.loss import Linear, Loss, Losses
from gsml_solvers.core.metric import Explicit, Factored, Metric, Shifted
from gsml_solvers.core.operator import Entrywise
from gsml_solvers.core.problem import Block, Problem
from gsml_solvers.core.term import Term
from gsml_solvers.linalg.psd import EPSILON, exact_factor
from gsml_solvers.operators.impostors import Impostors
from gsml_solvers.operators.listed import Listed, as_triplets
from gsml_solvers.operators.matrix_free import MatrixFree, suits_matrix_free

if TYPE_CHECKING:
    from gsml_sdp.models.metric import MetricModel

_STEEPEST = -200.0  # a margin at which the square of an exponential loss is near overflow
_SAME = 1e-14  # two numbers that differ by this share are one, rounded in two ways


def assemble(model: MetricModel, data: Data, room: Room) -> Instance:
    """The variable is W - floor, so a floor only shifts the margins and the limits."""
    loss, penalty, dimension = model._loss, model._penalty, model._dimension(data)
    check_foreign(loss, penalty, dimension)
    cone = CONES[model.cone]
    floor: Metric | None = None
    if isinstance(model.floor, float):
        floor = Shifted(model.floor, Factored.zero(dimension))
    elif model.floor is not None:
        floor = cone.member(Explicit(model.floor)) if cone.factored else Explicit(model.floor)

    bare = Problem((Block((dimension, dimension), cone, penalty),), (), model.gamma)
    is_trace = cone.factored and not (bare.form.curved or bare.other_terms or model.limits)
    # Only the low-rank solver scans under every such model; the others need a hinge and a trace.
    may_scan = room.matrix_free or (is_trace and loss and loss.kink is not None)
    if loss is None:
        nothing = Listed(np.zeros((1, dimension)), np.zeros((0, 3), np.intp))
        problem = bare.with_losses(Term({0: nothing}, Losses(LOSSES["hinge"])))
    elif isinstance(data, AllImpostors) and may_scan and _can_be_scanned(model, loss, bare):
        X = checks.dense(data.X, "all impostors need dense points", room.memory_limit)
        fixed = np.zeros((0, dimension)) if floor is None else floor.factor
        problem = bare.with_losses(Impostors.of(X, data.targets, data.classes, loss, fixed))
    else:
        if isinstance(data, AllImpostors):
            room.check(f"listing {len(data):,} triplets", 150.0 * len(data), "use Triplets.nearest")
            data = data.to_triplets()
        # Under a multiple of tr W, the bound needs nothing of the scatter but its top eigenvalue.
        plain = is_trace and bare.form.spectral and bare.form.gram.ridge > 0
        matrix_free = room.matrix_free and plain and not isinstance(model.floor, np.ndarray)
        problem = _on_listed(model, bare, data, listed(data, room, matrix_free), floor)
    if model.limits:
        problem = problem.with_losses(*problem.losses, _limits(model, problem))
    return Instance(problem, floor)


def _can_be_scanned(model: MetricModel, loss: Loss, bare: Problem) -> bool:
    """Whether triplets that meet their margin cost nothing, and something holds W back."""
    # A nonzero penalty shows along a random direction, so its matrix need not be formed.
    probe = Factored(np.random.default_rng(0).standard_normal((1, bare.dimension)))
    held = model.limits or bare.regulariser(probe)
    return loss.flat_from == 1 and bare.cone.definite and bool(held)


def listed(data: Relative | Pairs, room: Room | None = None, plain_trace: bool = False) -> Listed:
    """The comparisons as an operator: without matrices, if the penalty and the points suit that."""
    signs = data.labels.astype(float) if isinstance(data, Pairs) else None
    rows = data.indices if signs is None else as_triplets(data.indices, signs)
    if plain_trace and suits_matrix_free(data.X, rows):
        return MatrixFree.of_triplets(data.X, rows, signs)
    if not issparse(data.X):
        return Listed.of_triplets(data.X, rows, signs)
    used, places = np.unique(rows, return_inverse=True)
    reason = "these parts and this solver need dense points"
    X = checks.dense(data.X[used], reason, (room or Room()).memory_limit)
    return Listed.of_triplets(X, places.reshape(rows.shape), signs)


def _on_listed(
    model: MetricModel,
    bare: Problem,
    data: Relative | Pairs,
    comparisons: Listed,
    floor: Metric | None,
) -> Problem:
    if isinstance(data, Pairs):
        counted = data.labels[data.weights > 0]
        if abs(counted.sum()) == len(counted):
            kind = "similar" if counted[0] > 0 else "dissimilar"
            raise ValueError(
                "the model needs both similar and dissimilar pairs, "
                f"but all {len(counted)} are {kind}"
            )
    shifts, error = _floor_margins(comparisons, floor)
    losses = losses_of(model._loss, data, shifts)  # type: ignore[arg-type]
    if losses.each.steep and np.min(losses.offsets) < _STEEPEST:
        raise ValueError(
            f"the {losses.each.name} loss overflows at the floor alone, where a margin is "
            f"{np.min(losses.offsets):.3g}; scale the features, or lower the floor or the margins"
        )
    lowest = -np.inf if model.free_threshold else 1.0
    problem = Problem.of(comparisons, losses, model.gamma, bare.penalty, bare.cone, lowest)
    if floor is None and losses.plain:  # no offset has been rounded
        return problem
    error = error + EPSILON * (np.abs(losses.offsets) * (data.margins != 1))
    return problem.with_losses(replace(problem.losses[0], rounding=error))


def _floor_margins(comparisons: Listed, floor: Metric | None) -> tuple[Any, Any]:
    """With a bound on their rounding, and on that of a result that holds the floor."""
    if floor is None:
        return 0.0, 0.0
    if isinstance(floor, Shifted):
        near, far = comparisons.lengths(np.full(floor.dimension, floor.shift))
        return far - near, 8 * EPSILON * (near + far)
    margins, error = comparisons.checked_margins(floor)
    sizes = comparisons.lengths(np.diag(floor.matrix())).sum(axis=0)
    return margins, error + 8 * EPSILON * np.sqrt(floor.dimension) * sizes


def _limits(model: MetricModel, problem: Problem) -> Term:
    """c - tr(CW) >= 0. Two limits that are each other's negative become one equality."""
    rows = np.array([np.append(C, c) for C, c in model.limits]) + 0.0
    places = {row.tobytes(): place for place, row in enumerate(rows)}
    partners = np.array([places.get((0.0 - row).tobytes(), -1) for row in rows])
    kept = (partners < 0) | (partners >= np.arange(len(rows)))
    matrices, bounds = rows[kept, :-1], rows[kept, -1]
    shifts = matrices @ model._floor(problem.dimension).ravel()
    bounds = np.where(np.isclose(bounds, shifts, rtol=_SAME, atol=0), 0.0, bounds - shifts)
    shape = problem.blocks[0].shape
    if problem.form.barrier:
        shut = (exact_factor(C.reshape(shape)) for C in matrices[bounds == 0] if C.any())
        if any(root is not None for root in shut):
            raise ValueError("the model is infeasible: its limits leave W no full rank for log det")
    loss = Losses(Linear(partners[kept] >= 0), offsets=bounds)
    return Term(
        {0: Entrywise(-matrices, shape)}, loss, rounding=EPSILON * np.abs(shifts) * (bounds != 0)
    )


def losses_of(loss: Loss, data: Relative | Pairs, shifts: Array | float = 0.0) -> Losses:
    if 0 < np.abs(data.margins).max() < 1e-7:
        raise ValueError("the margins are all under 1e-7, where rounding loses them; scale them up")
    return Losses(loss, one_if_equal(data.weights), one_if_equal(1 - data.margins + shifts))
