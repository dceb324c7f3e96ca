"""A model's own CVXPY program as a solver. Its answers are certified like any other's."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, ClassVar

import cvxpy as cp
import numpy as np
from cvxpy.reductions.solvers.defines import SOLVER_MAP_CONIC

from gsml_sdp.cvxpy_calls import solve_quietly
from gsml_sdp.errors import warn
from gsml_sdp.models import Formulation
from gsml_sdp.programs.expressions import value_of
from gsml_sdp.solving.preparation import Unproven
from gsml_solvers.core.driver import Run
from gsml_solvers.core.feasibility import feasible
from gsml_solvers.core.history import Stopwatch
from gsml_solvers.core.method import Budget, Method
from gsml_solvers.core.metric import Iterate
from gsml_solvers.core.problem import Problem
from gsml_solvers.methods.auto import auto
from gsml_solvers.methods.splitting.completion import completed
from gsml_solvers.methods.splitting.solver import system_size
from gsml_solvers.presolve.reduction import ReducedJudge

_MOST_ITERATIONS = 2**31 - 1  # the solvers count in 32 bits
_FEW_ITERATIONS = 2000  # our solvers find some lower bound within a few hundred, if there is one
_TAKE_EVERY_CONE = ("clarabel", "scs")
_NO_CONE = "it lacks a cone that the model needs"


@dataclass(frozen=True, eq=False)
class Conic(Method):
    name: str  # type: ignore[misc]  # one class serves all of CVXPY's solvers
    prepared: Any

    ignores_start: ClassVar[bool] = True
    presolved: ClassVar[bool] = False

    def max_iter_for(self, problem: Any) -> int:
        return {"clarabel": 1_000, "highs": 1_000_000}.get(self.name, 100_000)

    def refusal(self, problem: Problem) -> str | None:
        cones = getattr(SOLVER_MAP_CONIC.get(self.name.upper()), "SUPPORTED_CONSTRAINTS", ())
        if _is_semidefinite(problem) and not any("PSD" in cone.__name__ for cone in cones):
            return "it has no semidefinite cone"
        # Past this size, asking CVXPY takes as long as a solve.
        return self.lacks_a_cone() if self.memory(problem) < 1e8 else None

    def lacks_a_cone(self) -> str | None:
        try:
            if self.name not in _TAKE_EVERY_CONE:
                self._formulation().problem.get_problem_data(self.name.upper())
        except cp.SolverError:
            return _NO_CONE
        return None

    def memory(self, problem: Problem) -> float:
        """Peak bytes, roughly: CVXPY makes several sparse copies of a dense T x D(D+1)/2 matrix."""
        entries = sum(
            np.prod(b.shape, dtype=float) / len(b.shape) + b.shape[0] / 2 for b in problem.blocks
        )
        sparse = 200.0 * (problem.dimension + system_size(problem)[0]) * entries
        if self.name == "scs" or not _is_semidefinite(problem):  # SCS has no dense block for a cone
            return sparse
        # log det doubles the cone's side.
        return sparse + 50.0 * entries**2 * (16 if any(f.barrier for f in problem.forms) else 1)

    def _formulation(self) -> Formulation:
        if isinstance(self.prepared, Unproven):
            return self.prepared.program
        reduction, size, objective = self.prepared.reduction, 1.0, 1.0
        if reduction.homogeneous:
            judge = ReducedJudge(reduction)
            size = float(np.linalg.norm(reduction.back(judge.first_point()).metric.factor))
            objective = judge.objective(judge.first_point())
        return self.prepared.formulate(size, objective)

    def iterates(
        self, problem: Problem, budget: Budget, start: Iterate | None
    ) -> Iterator[Iterate]:
        # A program's atoms have no dual values, so its multipliers come from our own solver.
        own = cache(lambda: self._own_run(budget.tol / 10, budget).best.iterate)
        for formulation, spent in self.solutions(budget):
            with budget.stopwatch.running(False):
                point = self.prepared.reduction.normalised(
                    self.prepared.instance.solution_of(formulation)
                )
                point = problem.polished(feasible(problem, replace(point, iteration=spent)))
                if not (problem.meets_constraints(problem.values(point)) or budget.expired()):
                    self._own_lower_bound()  # which raises, if it proves that no point can
                if self.prepared.instance.is_program:
                    duals = self.prepared.reduction.back(own())
                    guess = replace(point, multipliers=duals.multipliers, duals=duals.duals)
                else:
                    guess = completed(problem, point, budget)
            yield guess

    def solutions(self, budget: Budget) -> Iterator[tuple[Formulation, int]]:
        """The program, solved ever more tightly while more is asked; and the iterations."""
        formulation, spent = self._formulation(), 0
        first = budget.tol / (1 if self.name in ("scs", "osqp") else 1000)
        for accuracy in np.unique(np.clip(first * np.logspace(0, -6, 4), 1e-13, 1e-3))[::-1]:
            options = _options(self.name, accuracy, budget.max_iter - spent, budget.deadline)
            if not options and (
                budget.deadline < np.inf or budget.max_iter != self.max_iter_for(None)
            ):
                warn(f"max_iter and time_limit cannot be passed on to {self.name}, and are ignored")
            if budget.expired() or not (steps := self._solve(formulation, options, spent > 0)):
                return
            variables = formulation.problem.variables()
            if any(v.value is None or not np.isfinite(value_of(v)).all() for v in variables):
                return
            yield formulation, (spent := spent + steps)
            if not options or spent >= budget.max_iter:
                return

    def check_bounded(self, budget: Budget) -> None:
        """Raise if the program falls without end, even along the very edge of the cone."""
        if self.memory(self.prepared.reduction.original) <= budget.memory:
            options = _options(self.name, 1e-8, self.max_iter_for(None), budget.deadline)
            self._solve(self._formulation(), options, warm=False)

    def _solve(self, formulation: Formulation, options: dict[str, Any], warm: bool) -> int:
        """The iterations taken; zero if the solver failed."""
        name = self.prepared.name
        try:
            status, steps = solve_quietly(
                formulation.problem, self.name.upper(), dict(options), warm
            )
        except cp.SolverError as error:
            if "cannot solve" in str(error):
                raise ValueError(
                    f"solver {self.name!r} cannot take {name}: {_NO_CONE}; "
                    "'scs' and 'clarabel' have them all"
                ) from None
            return 0
        # On ill-scaled data these verdicts can be wrong, so they stand only where ours is silent.
        unproven = isinstance(self.prepared, Unproven)
        if status in (cp.INFEASIBLE, cp.INFEASIBLE_INACCURATE):
            if unproven:
                raise ValueError(f"{name} is infeasible: {self.name} finds that no W meets it")
            self._own_lower_bound()  # which raises, if it finds a proof
        if status == cp.UNBOUNDED and (unproven or self._own_lower_bound() == -np.inf):
            raise ValueError(f"{name} is unbounded: {self.name} finds that it falls without end")
        return max(1, steps) if status in cp.settings.SOLUTION_PRESENT else 0

    def _own_lower_bound(self) -> float:
        # Any finite bounds are within a gap of two.
        return self._own_run(2.0, Budget(1e-6, _FEW_ITERATIONS), _FEW_ITERATIONS).best.lower_bound

    def _own_run(self, tol: float, budget: Budget, most: int | None = None) -> Run:
        judge = ReducedJudge(self.prepared.reduction)
        method = auto(judge.problem, budget.memory)
        budget = replace(budget, tol=min(tol, budget.tol), stopwatch=Stopwatch())
        run = Run(
            judge, method, replace(budget, max_iter=most or method.max_iter_for(judge.problem))
        )
        run.advance(tol)
        return run


def _options(solver: str, accuracy: float, iterations: int, deadline: float) -> dict[str, Any]:
    """In that solver's own words; none for a solver that we do not know."""
    seconds = float(np.clip(deadline - time.perf_counter(), 1e-3, 1e9))
    iterations = min(iterations, _MOST_ITERATIONS)
    known: dict[str, dict[str, Any]] = {
        "scs": {"eps": accuracy, "max_iters": iterations, "time_limit_secs": seconds},
        "osqp": {
            **dict.fromkeys(["eps_abs", "eps_rel"], accuracy),
            "max_iter": iterations,
            "time_limit": seconds,
        },
        "clarabel": {
            **dict.fromkeys(["tol_gap_abs", "tol_gap_rel", "tol_feas"], accuracy),
            "max_iter": iterations,
            "time_limit": seconds,
            "accept_unknown": True,
        },
        "highs": {
            "primal_feasibility_tolerance": max(accuracy, 1e-10),
            "dual_feasibility_tolerance": max(accuracy, 1e-10),
            **{f"{kind}_iteration_limit": iterations for kind in ("simplex", "ipm", "qp")},
            "time_limit": seconds,
        },
    }
    return known.get(solver, {})


def _is_semidefinite(problem: Problem) -> bool:
    """Whether its conic program is sure to need that cone."""
    pairs = zip(problem.blocks, problem.forms, strict=True)
    return any(b.cone.factored or b.cone.cap < np.inf or form.barrier for b, form in pairs)
