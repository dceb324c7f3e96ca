"""`gamma_max`: where the regularisation path begins."""

from dataclasses import replace

import cvxpy as cp
import numpy as np

from gsml_sdp.checks import Array
from gsml_sdp.comparisons import Data
from gsml_sdp.cvxpy_calls import solve_quietly
from gsml_sdp.models import Model
from gsml_sdp.models.instance import Room
from gsml_sdp.solving.preparation import Prepared, Unproven, prepare
from gsml_solvers.core.planes import true_multipliers
from gsml_solvers.core.problem import Problem
from gsml_solvers.linalg.accurate import SUSPECT
from gsml_solvers.linalg.psd import top_eigenvalue
from gsml_solvers.presolve.singular import FreeDirections


class NoGammaMax(ValueError):
    """With the reason."""


def gamma_max(model: Model, data: Data, *, memory_limit: float = 4.0) -> float:
    r"""Find the gamma from which W = 0, or the model's floor, is optimal.

    For `GSMLModel` it is a largest generalised eigenvalue:

    .. math::

        \gamma_{\max} = \lambda_{\max}\Big(\sum_t x_{ik} x_{ik}^\top - x_{ij} x_{ij}^\top, \; L\Big)

    Parameters
    ----------
    model : Model
        The model. Its own gamma plays no part.
    data : Triplets, Quadruplets or Pairs
        Its comparisons.
    memory_limit : float, default 4.0
        Gigabytes, as for `solve`.

    Returns
    -------
    float
        That gamma. It is infinite if a singular L leaves a useful direction unpenalised. For a
        hinge loss on pairs it is an upper bound.

    Raises
    ------
    ValueError
        If no gamma makes the model's W vanish. The message says why.

    Examples
    --------
    >>> from gsml_sdp import Triplets, gamma_max
    >>> from gsml_sdp.models import GSMLModel
    >>> round(gamma_max(GSMLModel(), Triplets([[0.0], [1.0], [3.0]], [[0, 1, 2]])), 6)
    8.0
    """
    try:
        return critical_gamma(prepare(model, data, Room(memory_limit, matrix_free=True)))
    except NoGammaMax as reason:
        raise ValueError(f"{type(model).__name__} has no gamma_max: {reason}") from None


def critical_gamma(prepared: Prepared | Unproven) -> float:
    """The largest <S, W> / penalty(W) over the cone, with S from the loss's slopes at zero."""
    if isinstance(prepared, Unproven) or prepared.instance.is_program:
        raise NoGammaMax("it has a program of its own, in which gamma may play any part")
    reduction = prepared.reduction
    problem = replace(reduction.problem, gamma=1.0)
    if reduction.homogeneous or len(problem.blocks) > 1 + problem.has_threshold:
        raise NoGammaMax("no gamma makes its W vanish")
    if problem.form.curved or not _homogeneous(problem):
        raise NoGammaMax("no gamma makes its W vanish, unless the penalty doubles when W does")
    origin = problem.origin()
    if not problem.meets_constraints(problem.values(origin)):
        raise NoGammaMax("its limits keep W from zero")
    if any(isinstance(step, FreeDirections) for step in reduction.steps):
        return np.inf
    listed = problem.listed(origin)
    slopes = true_multipliers(listed, origin)
    if problem.matrix_free:
        return max(problem.comparisons.top_of_scatter(slopes) / problem.form.gram.ridge, 0.0)
    scatter = listed.comparisons.scatter(slopes)
    limit = _by_formula(problem, scatter) if scatter.any() else 0.0
    return max(_by_cvxpy(problem, scatter) if limit is None else limit, 0.0)


def _binding(problem: Problem) -> list[Array]:
    """The matrices A with <A, W> >= 0 that count near zero: those of the limits tight there."""
    return [A for term in problem.constraints for A in term.tight_at_zero(0)]


def _homogeneous(problem: Problem) -> bool:
    if not problem.other_terms:
        return True
    root = np.random.default_rng(0).standard_normal(problem.blocks[0].shape)
    return all(
        np.isclose(term.value(multiple * root.T @ root), multiple * term.value(root.T @ root))
        for _, term in problem.other_terms
        for multiple in (1e-3, 1e3)
    )


def _by_formula(problem: Problem, scatter: Array) -> float | None:
    cost, terms, cone = problem.cost, problem.other_terms, problem.cone
    if problem.blocks[0].is_vector:
        return float(np.max(scatter / cost))
    if _binding(problem):
        return None
    if len(terms) == 1 and terms[0][1].entrywise and not cost.any():
        norm = cone.dual_norm(scatter)
        return norm and norm / terms[0][0]
    if terms:
        return None
    if not cone.factored or problem.constraints:
        return None if (ceiling := cone.ceiling(scatter, cost)) == np.inf else ceiling
    if not (paid := np.diag(cost) > 0).all():
        # The best use of the unpenalised directions leaves a Schur complement.
        free, cross = scatter[~paid][:, ~paid], scatter[paid][:, ~paid]
        if top_eigenvalue(free) >= -SUSPECT * np.abs(free).max():
            return np.inf
        scatter = scatter[paid][:, paid] - cross @ np.linalg.solve(free, cross.T)
    return top_eigenvalue(scatter, cost[paid][:, paid]) if paid.any() else -1.0


def _by_cvxpy(problem: Problem, scatter: Array) -> float:
    W, size = cp.Variable(problem.blocks[0].shape, symmetric=True), np.abs(scatter).max()
    constraints = [problem.penalty.expression(W) <= 1, *problem.cone.constraints(W).values()]  # type: ignore[attr-defined]
    constraints += [cp.trace(A @ W) >= 0 for A in _binding(problem)]
    program = cp.Problem(cp.Maximize(cp.trace(scatter / size @ W)), constraints)
    status, _ = solve_quietly(program, "SCS", {"eps": 1e-9})
    # Just above SCS's own error, so that W does vanish there.
    return (
        size * float(program.value) * (1 + 1e-7)
        if status in cp.settings.SOLUTION_PRESENT
        else np.inf
    )
