"""Statements about a model that need no solver."""

import time

import numpy as np
from numpy.typing import ArrayLike

from gsml_sdp import checks
from gsml_sdp.comparisons import Data
from gsml_sdp.models import DRankingModel, Model
from gsml_sdp.reductions import numerical_form, presolve
from gsml_sdp.solving.conic import as_metric
from gsml_solvers.core import certificate
from gsml_solvers.core.metric import Iterate, Metric
from gsml_solvers.core.problem import Certifiable, Problem, Threshold
from gsml_solvers.core.result import Record, Result, Status
from gsml_solvers.linalg.psd import top_eigenvalue
from gsml_solvers.operators.impostors import ImpostorProblem
from gsml_solvers.regularisers import Entrywise, Trace
from gsml_solvers.special import RankingProblem, XingProblem


def gamma_max(model: Model, data: Data) -> float:
    """The gamma from which W = 0 is optimal; the model's own gamma plays no part.

    For GSML it is the top generalised eigenvalue of (sum_t A_t, L), and infinite if a singular L
    leaves a useful direction unpenalised. For `PairMarginModel` with the hinge loss it is an upper
    bound. Models whose W never vanishes have none.
    """
    reduction = presolve(numerical_form(model, data))
    limit = critical_gamma(reduction.problem)
    if limit is None:
        raise ValueError(f"{type(model).__name__} has no gamma_max: no gamma makes its W vanish")
    return np.inf if reduction.free is not None else limit


def critical_gamma(problem: Certifiable) -> float | None:
    if isinstance(problem, ImpostorProblem):
        return max(top_eigenvalue(problem.total_scatter()), 0.0)
    if not isinstance(problem, Problem) or isinstance(problem, XingProblem):
        return None
    scatter = problem.comparisons.scatter(
        certificate.balanced_multipliers(problem, problem.origin())
    )
    match problem.regulariser:
        case Entrywise():
            return max(Entrywise.dual_norm(scatter), 0.0)
        case Trace(L=None):
            return max(top_eigenvalue(scatter), 0.0)
        case Trace(L=np.ndarray() as L):
            # The best use of the unpenalised directions leaves a Schur complement.
            paid = np.diag(L) > 0
            free, cross = scatter[~paid][:, ~paid], scatter[paid][:, ~paid]
            if top_eigenvalue(free) >= 0:
                return np.inf
            complement = scatter[paid][:, paid] - cross @ np.linalg.solve(free, cross.T)
            return float(np.linalg.eigvalsh(complement).max(initial=0.0))
    return None


def certify(
    model: Model,
    data: Data,
    W: ArrayLike,
    multipliers: ArrayLike | None = None,
    threshold: float | None = None,
    *,
    tol: float = 1e-6,
) -> Result:
    """Bound how far from optimal a W from any source is.

    W is first made feasible, and the result holds that matrix. `multipliers` has one entry a
    triplet or pair: any values give a true lower bound, and good ones a tight one. Without them
    the slopes of the loss at W are used, which is tight only for a smooth loss.
    """
    started = time.perf_counter()
    reduction = presolve(numerical_form(model, data))
    original = reduction.original
    paired = isinstance(original, Problem) and original.threshold is not Threshold.ABSENT
    if paired == (threshold is None) or not np.isfinite(threshold or 0.0):
        raise ValueError(
            f"{type(model).__name__} {'needs a finite' if paired else 'has no'} threshold"
        )
    metric = outside_iterate(original, W).metric
    if isinstance(model, DRankingModel):
        metric = Metric(metric.principal().factor[:1])
    point = original.feasible(Iterate(metric, threshold=threshold or 0.0))
    point = Iterate(
        point.metric.principal(), _multipliers(original, point, multipliers), point.threshold
    )
    objective = original.objective(point)
    bound = certificate.certify(reduction.problem, reduction.forward(point)).lower_bound
    gap, seconds = certificate.relative_gap(objective, bound), time.perf_counter() - started
    status = Status.CONVERGED if gap <= checks.positive_number("tol", tol) else Status.UNPROVEN
    history = (Record(0, seconds, objective, bound, gap),)
    return Result(objective, bound, status, tol, "certify", 0, seconds, history, point, paired)


def _multipliers(
    problem: Certifiable, point: Iterate, given: ArrayLike | None
) -> np.ndarray | None:
    if given is None:
        return (
            problem.loss.multipliers(problem.margins(point))
            if isinstance(problem, Problem)
            else None
        )
    multipliers, expected = np.array(given, dtype=float), problem.origin().multipliers
    if expected is None:
        raise ValueError("this problem takes no multipliers")
    if multipliers.shape != expected.shape or not np.isfinite(multipliers).all():
        raise ValueError(f"multipliers must be {len(expected)} finite numbers, one a comparison")
    return multipliers


def outside_iterate(problem: Certifiable, W: ArrayLike, name: str = "W") -> Iterate:
    """A user's matrix, or vector for the linear ranking model, as a point of the problem."""
    dimension = problem.origin().metric.dimension
    matrix = checks.finite_matrix(name, np.atleast_2d(W))
    shape = (1 if isinstance(problem, RankingProblem) else dimension, dimension)
    if matrix.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, not {matrix.shape}")
    return Iterate(as_metric(problem, matrix))
