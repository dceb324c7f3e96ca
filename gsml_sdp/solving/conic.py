"""A model's own CVXPY program as a solver. Its answers are certified like any other's."""

import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import cvxpy as cp
import numpy as np

from gsml_sdp.comparisons import Data, Pairs
from gsml_sdp.models import Formulation, Model
from gsml_sdp.reductions import Reduction
from gsml_solvers.core.method import Budget, Method
from gsml_solvers.core.metric import Iterate, Metric
from gsml_solvers.core.problem import Certifiable, Problem
from gsml_solvers.operators.impostors import ImpostorProblem
from gsml_solvers.regularisers import Entrywise, Frobenius
from gsml_solvers.special import RankingProblem, VolumeProblem, XingProblem

# Solvers that CVXPY ships with or often finds, and that have no PSD cone.
_LINEAR_ONLY = {"scipy", "glop", "glpk", "glpk_mi", "cbc", "pdlp"}
_NO_PSD_CONE = _LINEAR_ONLY | {"highs", "osqp", "ecos", "ecos_bb", "piqp", "proxqp", "qoco", "daqp"}


@dataclass(frozen=True, eq=False)
class Conic(Method):
    name: str  # type: ignore[misc]  # one class serves all of CVXPY's solvers
    model: Model
    data: Data
    reduction: Reduction

    def max_iter_for(self, problem: Certifiable) -> int:
        return {"clarabel": 1_000, "highs": 1_000_000}.get(self.name, 100_000)

    def refusal(self, problem: Certifiable) -> str | None:
        match problem:
            case Problem(regulariser=Entrywise()):
                return None
            case RankingProblem() | Problem(regulariser=Frobenius(psd=False)):
                return "it solves only linear programs" if self.name in _LINEAR_ONLY else None
        return "it has no semidefinite cone" if self.name in _NO_PSD_CONE else None

    def memory(self, problem: Certifiable) -> float:
        """Peak bytes, roughly: CVXPY makes several sparse copies of a dense T x D(D+1)/2 matrix."""
        if isinstance(problem, RankingProblem):
            return 150.0 * problem.differences.size
        dimension = self.data.X.shape[1]
        entries, rows = dimension * (dimension + 1) / 2, dimension
        if isinstance(problem, Problem):
            rows += len(problem.comparisons)
        elif isinstance(problem, ImpostorProblem):
            rows += problem.count
        # Only SCS avoids a dense block for the cone; log det doubles the cone's side.
        cone = 0.0 if self.name in _NO_PSD_CONE | {"scs"} else 50.0 * entries**2
        return 200.0 * rows * entries + cone * (16 if isinstance(problem, VolumeProblem) else 1)

    def iterates(
        self, problem: Certifiable, budget: Budget, start: Iterate | None
    ) -> Iterator[Iterate]:
        """Solve, then solve more tightly for as long as the certificate is not satisfied."""
        formulation, spent = self._formulate(problem), 0
        first = budget.tol / (1 if self.name == "scs" else 1000)
        for accuracy in np.unique(np.clip(first * np.logspace(0, -6, 4), 1e-13, 1e-3))[::-1]:
            options = self._options(accuracy, budget.max_iter - spent, budget.deadline)
            if not self._solve(formulation, options, first=not spent):
                return
            spent += max(1, formulation.problem.solver_stats.num_iters or 0)
            iterate = self.reduction.forward(self._read(formulation, spent))
            if isinstance(problem, Problem) and iterate.metric.entries is None:
                iterate = problem.rescaled(iterate)
            yield iterate
            if not options or spent >= budget.max_iter:
                return

    def _formulate(self, problem: Certifiable) -> Formulation:
        if not isinstance(problem, XingProblem):
            return self.model.formulate(self.data)
        # W and the optimum shrink as pairs are added, to below the solvers' absolute tolerances.
        # Other units bring both to order one, and change W only by a factor, which is refitted.
        typical = problem.feasible(problem.origin())
        unit = np.linalg.norm(self.reduction.back(typical).metric.factor)
        pairs = self.data.to_pairs()
        model = replace(self.model, gamma=self.model.gamma * unit**2)
        formulation = model.formulate(Pairs(pairs.X * unit, pairs.indices, pairs.labels))
        return replace(formulation, objective=formulation.objective / problem.objective(typical))

    def _options(self, accuracy: float, iterations: int, deadline: float) -> dict[str, Any]:
        seconds = float(np.clip(deadline - time.perf_counter(), 1e-3, 1e9))
        match self.name:
            case "scs":
                return {"eps": accuracy, "max_iters": iterations, "time_limit_secs": seconds}
            case "clarabel":
                tolerances = dict.fromkeys(["tol_gap_abs", "tol_gap_rel", "tol_feas"], accuracy)
                return tolerances | {
                    "max_iter": iterations,
                    "time_limit": seconds,
                    "accept_unknown": True,
                }
            case "highs":
                names = ["primal_feasibility_tolerance", "dual_feasibility_tolerance"]
                tolerances = dict.fromkeys(names, max(accuracy, 1e-10))
                return tolerances | {"simplex_iteration_limit": iterations, "time_limit": seconds}
        return {}

    def _solve(self, formulation: Formulation, options: dict[str, Any], first: bool) -> bool:
        try:
            with warnings.catch_warnings():
                # The certificate measures the inaccuracy that CVXPY would warn of.
                warnings.simplefilter("ignore", UserWarning)
                formulation.problem.solve(solver=self.name.upper(), warm_start=not first, **options)
        except cp.SolverError as error:
            if "cannot solve" in str(error):
                raise ValueError(
                    f"solver {self.name!r} cannot take {type(self.model).__name__}: "
                    "it lacks a cone that the model needs; 'scs' and 'clarabel' have them all"
                ) from None
            if "interrupted" in str(error).lower():
                raise KeyboardInterrupt from None
            return False
        except ValueError as error:
            if "Cannot unpack" not in str(error):  # CVXPY's word for a status that it does not know
                raise
            return False
        return formulation.W.value is not None and bool(np.isfinite(formulation.W.value).all())

    def _read(self, formulation: Formulation, iteration: int) -> Iterate:
        margin = formulation.constraints.get("margin")
        multipliers = (
            None if margin is None or margin.dual_value is None else np.ravel(margin.dual_value)
        )
        original = self.reduction.original
        if isinstance(original, XingProblem) and multipliers is not None:
            pairs = self.data.to_pairs()
            multipliers = multipliers[pairs.differences()[pairs.labels < 0].any(axis=1)]
        threshold = 0.0 if formulation.threshold is None else float(formulation.threshold.value)
        support = (
            self.model._triplets(self.data).indices
            if isinstance(original, ImpostorProblem)
            else None
        )
        metric = as_metric(original, formulation.W.value)
        return Iterate(metric, multipliers, threshold, iteration, support)


def as_metric(problem: Certifiable, W: np.ndarray) -> Metric:
    """Hold a matrix from outside in the way that this problem needs."""
    match problem:
        case RankingProblem():
            return Metric(np.reshape(W, (1, -1)))
        case Problem(regulariser=Frobenius(psd=False)):
            return Metric.indefinite(W)
        case Problem(regulariser=Entrywise()):
            return Metric(np.zeros((0, len(W))), entries=(W + W.T) / 2)
    return Metric.projected(W)
