"""Small reductions that compose. Each makes only the changes that the parts say they allow."""

from dataclasses import replace

import numpy as np

from gsml_solvers.core.certificate import Certifiable
from gsml_solvers.core.problem import Problem
from gsml_solvers.operators.impostors import ImpostorProblem
from gsml_solvers.presolve.plain import centre, drop_weightless, scale_homogeneous
from gsml_solvers.presolve.reduction import Reduction, Step
from gsml_solvers.presolve.rotation import to_principal_axes
from gsml_solvers.presolve.singular import anchor_multipliers, use_free_directions
from gsml_solvers.presolve.span import to_span, to_span_with_penalty, working_dimension
from gsml_solvers.presolve.whitening import whiten_penalty

__all__ = ["Reduction", "matrix_bytes", "presolve", "working_bytes"]

_REDUCTIONS = (
    drop_weightless,
    to_span_with_penalty,
    whiten_penalty,
    use_free_directions,
    to_span,
    to_principal_axes,
    centre,
    anchor_multipliers,
    scale_homogeneous,
)
# Those that read only the span of the differences, and so may be shown a stand-in.
_OF_THE_SPAN = (to_span_with_penalty, whiten_penalty, to_span, to_principal_axes, centre)
_SQUARES, _COPIES = 10, 3  # matrices and copies of the points held at once
_MOST_LISTED = 5_000_000  # triplets; about a gigabyte in the low-rank solver


def presolve(original: Certifiable) -> Reduction:
    if isinstance(original, Problem):
        reductions = (drop_weightless,) if original.matrix_free else _REDUCTIONS
        return Reduction(original, *_reduce(original, reductions))
    if not isinstance(original, ImpostorProblem):
        return Reduction(original, original)
    star, steps = _reduce(original.star, _OF_THE_SPAN)
    if star.form.spectral:
        return Reduction(original, replace(original, star=star), steps)
    # A singular L calls for a look at each triplet.
    if original.count > _MOST_LISTED:
        raise ValueError(
            "L is singular along a direction in which the points vary, and there are too many "
            "triplets to list; add a small ridge, as in LMNNModel(gamma, ridge=1e-6)"
        )
    return presolve(original.restricted(original.at_places(np.arange(original.count))))


def matrix_bytes(dimension: int) -> float:
    return 8.0 * _SQUARES * dimension**2


def working_bytes(original: Certifiable) -> float:
    """Roughly the least that the presolve, any solver and the certificate hold between them."""
    parts = original.parts
    if original.matrix_free:
        return 0.0
    if parts is None:
        return 8.0 * _SQUARES * np.prod(original.shape, dtype=float)
    return matrix_bytes(working_dimension(parts)) + 8.0 * _COPIES * parts.comparisons.points.size


def _reduce(problem: Problem, reductions: tuple) -> tuple[Problem, tuple[Step, ...]]:
    steps: list[Step] = []
    for reduction in reductions:
        problem, *taken = reduction(problem) or (problem,)
        steps += taken
    return problem, tuple(steps)
