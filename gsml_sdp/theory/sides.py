"""The two sides of a check: the toolkit's certified answer, and a program written out afresh.

The second shares no code with the models, the reductions or the solvers.
"""

from collections.abc import Callable
from contextlib import suppress

import cvxpy as cp
import numpy as np

from gsml_sdp import checks
from gsml_sdp.checks import Array
from gsml_sdp.comparisons import Triplets
from gsml_sdp.cvxpy_calls import solve_quietly
from gsml_sdp.errors import ConvergenceWarning, ZeroMetricWarning, quietly
from gsml_sdp.result import Result
from gsml_sdp.solving.stopping import solve_or_stop
from gsml_sdp.theory.check import TOLERANCE, ModelAtGamma, Side, close

Penalty = Callable[[cp.Expression], cp.Expression]
Lifting = Callable[[cp.Variable, Array], tuple[cp.Expression, list[cp.Constraint]]]


def solved(model: ModelAtGamma, data: Triplets, gamma: float, solver: str = "auto") -> Result:
    """The toolkit's answer. The check reports what the warnings would."""
    require_plain(data, gamma)
    with quietly(ConvergenceWarning, ZeroMetricWarning):
        return solve_or_stop(model(gamma), data, solver, tol=1e-7)


def require_plain(data: Triplets, gamma: float) -> None:
    checks.positive_number("gamma", gamma)
    if not isinstance(data, Triplets):
        raise TypeError(
            f"the checks need Triplets, not {type(data).__name__}; "
            "from labels, make them with Triplets.random(X, y, 200)"
        )
    if (data.weights != 1).any() or (data.margins != 1).any():
        raise ValueError(
            "the paper's claims are about triplets without weights or margins; "
            "pass Triplets(data.X, data.indices)"
        )


def certified(result: Result) -> Side:
    return Side(result.objective, result.lower_bound, result.objective)


def uncertified(value: float, converged: bool, rival: float) -> Side:
    """The `value` at an outside solver's answer, which is surely an upper bound.

    It is believed optimal if the solver says so, unless the same objective is lower at the
    toolkit's answer, where it is `rival`.
    """
    believed = converged and value <= rival * (1 + TOLERANCE / 4)
    return Side(value, value if believed else 0.0, value)


def triplet_optimum(
    data: Triplets,
    gamma: float,
    penalty: Penalty,
    rival: Result,
    *,
    lifting: Lifting | None = None,
    unitless: bool = False,
) -> Side:
    """Minimise sum_t [1 + x_ij'W x_ij - x_ik'W x_ik]+ + gamma penalty(W) over PSD W, by Clarabel.

    The variable is M, with W = P M P' for a P that whitens the data: Clarabel fails on raw units.
    `lifting(M, P)` states the penalty with further variables. `unitless` says that the penalty
    sees W only through distances, so that directions in which no points differ can be left out.
    """
    x_ij, x_ik = data.differences()

    def objective(W: Array) -> float:
        margins = np.sum(x_ik @ W * x_ik, axis=1) - np.sum(x_ij @ W * x_ij, axis=1)
        cost = gamma * float(penalty(cp.Constant(W)).value)
        # A slightly larger W clears the loss that rounding leaves on triplets at the margin.
        return min(hinge(s * margins) + s * cost for s in 1 + np.array([0, 1e-10, 1e-8, 1e-6]))

    floor = np.sqrt(0.0 if unitless else gamma) * np.eye(x_ij.shape[1])
    P = _whitening(np.vstack([x_ij, x_ik, floor])) * np.sqrt(len(data))
    near, far = x_ij @ P, x_ik @ P
    A = np.einsum("tm,tn->tmn", far, far) - np.einsum("tm,tn->tmn", near, near)

    M = cp.Variable(A.shape[1:], PSD=True)
    cost, constraints = (penalty(P @ M @ P.T), []) if lifting is None else lifting(M, P)
    loss = cp.sum(cp.pos(1 - A.reshape(len(A), -1) @ cp.vec(M, order="C")))
    at_rival = objective(rival.W)
    unit = float(np.clip(at_rival, 1e-6, 1.0))  # lifts a tiny optimum above absolute tolerances
    problem = cp.Problem(cp.Minimize((loss + gamma * cost) / unit), constraints)
    with suppress(cp.SolverError):
        solve_quietly(problem, cp.CLARABEL, {})
    if problem.status not in (cp.OPTIMAL, cp.OPTIMAL_INACCURATE):
        return Side(np.nan, 0.0, np.inf)
    values, vectors = np.linalg.eigh(M.value)
    factor = P @ vectors * np.sqrt(values.clip(0))
    value = objective(factor @ factor.T)
    return uncertified(value, close(value, unit * problem.value), at_rival)


def hinge(margins: Array) -> float:
    return float(np.maximum(1 - margins, 0).sum())


def _whitening(rows: Array) -> Array:
    """P such that rows @ P has orthonormal columns with the span of those of `rows`."""
    norms = np.linalg.norm(rows, axis=0)
    if not norms.any():
        return np.eye(len(norms))
    norms[norms == 0] = 1.0
    _, values, vectors = np.linalg.svd(rows / norms, full_matrices=False)
    kept = values > 1e-10 * values[0]
    return vectors[kept].T / values[kept] / norms[:, None]
