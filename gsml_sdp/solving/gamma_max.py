"""`gamma_max`: where the regularisation path begins."""

from dataclasses import replace

import cvxpy as cp
import numpy as np

from gsml_sdp.checks import Array
from gsml_sdp.comparisons import Data
from gsml_sdp.cvxpy_calls import solve_quietly
from gsml_sdp.models import Model
from gsml_sdp.solving.preparation import prepare
from gsml_solvers.core.duality import loss_minorant
from gsml_solvers.core.problem import Problem
from gsml_solvers.linalg.accurate import SUSPECT
from gsml_solvers.linalg.psd import top_eigenvalue
from gsml_solvers.presolve import Reduction
from gsml_solvers.problems.matrix_free import MatrixFreeProblem


class NoGammaMax(ValueError):
    """With the reason."""


def gamma_max(model: Model, data: Data, *, memory_limit: float = 4.0) -> float:
    """The gamma from which W = 0, or the floor, is optimal; the model's own gamma plays no part.

    For GSML it is the top generalised eigenvalue of (sum_t A_t, L), and infinite if a singular L
    leaves a useful direction unpenalised. For a hinge loss on pairs it is an upper bound. Models
    whose W never vanishes have none, and raise a ValueError that says why. `memory_limit` is as for
    `solve`.
    """
    try:
        return critical_gamma(prepare(model, data, memory_limit, matrix_free=True))
    except NoGammaMax as reason:
        raise ValueError(f"{type(model).__name__} has no gamma_max: {reason}") from None


def critical_gamma(reduction: Reduction) -> float:
    """The largest <S, W> / penalty(W) over the cone, with S from the loss's slopes at zero."""
    problem, parts = reduction.problem, reduction.problem.parts
    if (known := problem.critical_gamma()) is not None:
        return known
    if parts is None or not parts.literal:
        raise NoGammaMax(
            "no gamma makes its W vanish" if problem.provable else problem.unlike_the_rest
        )
    parts = replace(parts, gamma=1.0)
    if parts.form.curved or not _homogeneous(parts):
        raise NoGammaMax("no gamma makes its W vanish, unless the penalty doubles when W does")
    if parts.limits is not None and (parts.limits.bounds < 0).any():
        raise NoGammaMax("its limits keep W from zero")
    if any(step.lowers_the_loss for step in reduction.steps):
        return np.inf
    if isinstance(problem, Problem):
        origin = problem.origin()
        found = loss_minorant(problem, origin, origin.multipliers)
        slopes = origin.multipliers if found is None else found[0]
        assert slopes is not None
        if isinstance(problem, MatrixFreeProblem):
            return max(problem.top_of_scatter(slopes) / parts.form.gram.ridge, 0.0)
        scatter = problem.comparisons.scatter(slopes)
    else:
        scatter = problem.total_scatter()  # type: ignore[attr-defined]
    limit = _by_formula(parts, scatter) if scatter.any() else 0.0
    return max(_by_cvxpy(parts, scatter) if limit is None else limit, 0.0)


def _homogeneous(parts: Problem) -> bool:
    root = np.random.default_rng(0).standard_normal(parts.shape) if parts.other_terms else None
    return root is None or all(
        np.isclose(term.value(multiple * root.T @ root), multiple * term.value(root.T @ root))
        for _, term in parts.other_terms
        for multiple in (1e-3, 1e3)
    )


def _by_formula(parts: Problem, scatter: Array) -> float | None:
    cost, terms, cone = parts.cost, parts.other_terms, parts.cone
    if parts.limits is not None and not parts.limits.bounds.all():
        return None
    if len(terms) == 1 and terms[0][1].entrywise and not cost.any():
        norm = cone.dual_norm(scatter)
        return norm and norm / terms[0][0]
    if terms:
        return None
    if not cone.factored or parts.limits is not None:
        return None if (ceiling := cone.ceiling(scatter, cost)) == np.inf else ceiling
    if not (paid := np.diag(cost) > 0).all():
        # The best use of the unpenalised directions leaves a Schur complement.
        free, cross = scatter[~paid][:, ~paid], scatter[paid][:, ~paid]
        if top_eigenvalue(free) >= -SUSPECT * np.abs(free).max():
            return np.inf
        scatter = scatter[paid][:, paid] - cross @ np.linalg.solve(free, cross.T)
    return top_eigenvalue(scatter, cost[paid][:, paid]) if paid.any() else -1.0


def _by_cvxpy(parts: Problem, scatter: Array) -> float:
    W, size = cp.Variable(parts.shape, symmetric=True), np.abs(scatter).max()
    constraints = [parts.penalty.expression(W) <= 1, *parts.cone.constraints(W).values()]  # type: ignore[attr-defined]
    if parts.limits is not None:  # near zero, only those that hold with equality there count
        constraints += [
            cp.trace(C @ W) <= 0 for C in parts.limits.matrices[parts.limits.bounds == 0]
        ]
    program = cp.Problem(cp.Maximize(cp.trace(scatter / size @ W)), constraints)
    status, _ = solve_quietly(program, "SCS", {"eps": 1e-9})
    # Just above SCS's own error, so that W does vanish there.
    return (
        size * float(program.value) * (1 + 1e-7)
        if status in cp.settings.SOLUTION_PRESENT
        else np.inf
    )
