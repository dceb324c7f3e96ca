"""`solve`: one model, one solver, one certified result."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike

from gsml_sdp import checks, stages
from gsml_sdp.comparisons import Data
from gsml_sdp.errors import ConvergenceWarning, ZeroMetricWarning, warn
from gsml_sdp.models import Model
from gsml_sdp.models.instance import Room
from gsml_sdp.result import Result
from gsml_sdp.solving.answer import answer_of, rounded_to_rank_one
from gsml_sdp.solving.choice import CVXPY_SOLVERS, OWN_SOLVERS, Solver, choose, is_matrix_free
from gsml_sdp.solving.conic import Conic
from gsml_sdp.solving.gamma_max import NoGammaMax, critical_gamma
from gsml_sdp.solving.preparation import Prepared, Unproven, prepare
from gsml_sdp.solving.program import is_maximised, keeping_values_on_error, restore
from gsml_sdp.solving.progress import Reporter, reporter
from gsml_sdp.solving.unproven import solve_unproven
from gsml_solvers.core.certificate import Judge
from gsml_solvers.core.driver import Run
from gsml_solvers.core.history import Status, Stopwatch
from gsml_solvers.core.interrupts import Interruption, noting_interrupts
from gsml_solvers.core.method import Budget
from gsml_solvers.core.metric import Iterate
from gsml_solvers.presolve.reduction import HomeJudge, ReducedJudge
from gsml_solvers.presolve.singular import may_run_off
from gsml_solvers.threads import solver_threads

_ADVICE = {
    Status.MAX_ITER: "reached max_iter; raise it, or try another solver",
    Status.TIME_LIMIT: "reached time_limit; raise it",
    Status.INTERRUPTED: "was interrupted",
    Status.STALLED: "could get no closer; try scaled features, a larger gamma or another solver",
}
_WITHOUT_STEPS = {"auto", *CVXPY_SOLVERS, *OWN_SOLVERS} - {"subgradient", "comid"}
# The way back to the user's coordinates rounds. Where that opens the gap, the solver goes on.
_SHARES_OF_TOL = (1.0, 0.3, 0.01)
# While W has pieces left over: the most certified iterates past the tolerance, and their share.
_STEPS_FOR_THE_RANK, _SHARE_FOR_THE_RANK = 4, 0.3


def solve(
    model: Model | cp.Problem,
    data: Data | Solver | None = None,
    solver: Solver = "auto",
    *,
    tol: float = 1e-6,
    max_iter: int | None = None,
    time_limit: float | None = None,
    warm_start: Result | ArrayLike | None = None,
    progress: bool | Reporter = False,
    memory_limit: float = 4.0,
) -> Result:
    r"""Solve a model, exactly as given, and prove how close to optimal the answer is.

    The solver runs until the certified gap is at most `tol`:

    .. math::

        \frac{\text{objective} - \text{lower bound}}
        {\max(|\text{objective}|, |\text{lower bound}|)} \le \text{tol}

    Parameters
    ----------
    model : Model or cvxpy.Problem
        A model from `gsml_sdp.models`, or a program. A program's variables get their values.
    data : Triplets, Quadruplets or Pairs
        The comparisons. A program has none, and the solver may stand in their place.
    solver : str, settings or callable, default "auto"
        A name such as "interior_point", "low_rank" or "clarabel", settings such as
        ``MirrorDescent(divergence="burg")``, or a generator function of your own.
    tol : float, default 1e-6
        The relative gap at which to stop.
    max_iter : int, optional
        The most iterations, in the solver's own unit. Each solver has a default.
    time_limit : float, optional
        Seconds on the wall clock, from the call. They are checked between the solver's steps.
    warm_start : Result or array_like of shape (D, D), optional
        An earlier result, or a matrix W, to start from.
    progress : bool or callable, default False
        True shows a bar on a terminal. A function is called with each record of the history.
    memory_limit : float, default 4.0
        Gigabytes. Work that would need more is refused before it starts.

    Returns
    -------
    Result
        The metric, with ``lower_bound <= optimum <= objective``.

    Raises
    ------
    ValueError
        If the solver cannot take the model, or the model is shown to be infeasible or unbounded.

    Warns
    -----
    ConvergenceWarning
        If the solve stops short, by Ctrl-C too. Its best point is returned.
    ZeroMetricWarning
        If W = 0 is optimal.

    Examples
    --------
    >>> from gsml_sdp import Triplets, solve
    >>> from gsml_sdp.models import GSMLModel
    >>> data = Triplets([[0.0], [1.0], [3.0]], [[0, 1, 2]])
    >>> result = solve(GSMLModel(gamma=1.0), data)
    >>> result.converged, result.W.round(4).tolist()
    (True, [[0.125]])
    """
    options = Options(tol, max_iter, time_limit, progress, memory_limit)
    started = time.perf_counter()
    data, solver = data_and_solver(model, data, solver)
    with (
        keeping_values_on_error(model) as held,
        noting_interrupts() as interruption,
        solver_threads(),
    ):
        prepared = prepare(model, data, options.room(solver, started))
        start = None
        if warm_start is not None and isinstance(prepared, Prepared):
            start = prepared.instance.point_of(warm_start, "warm_start")
        result, _ = solve_prepared(prepared, solver, options, start, started, interruption)
        if result.objective == np.inf:
            restore(held)
        result = replace(result, negated=is_maximised(model))
        warn_if_zero(prepared, result)
        warn_if_short(result)
    return as_interrupted(result) if interruption.requested else result


def data_and_solver(model: Model | cp.Problem, data: Any, solver: Any) -> tuple[Any, Any]:
    """A program holds its own data, so what follows it is the solver."""
    if not isinstance(model, cp.Problem) or data is None:
        return data, solver
    if isinstance(data, Data) or solver not in ("auto", None):
        raise TypeError("a cvxpy.Problem holds its own data; pass it alone, or with the solver")
    return None, data


@dataclass(frozen=True)
class Options:
    tol: float = 1e-6
    max_iter: int | None = None
    time_limit: float | None = None
    progress: bool | Reporter = False
    memory_limit: float = 4.0

    def __post_init__(self) -> None:
        checks.positive_number("tol", self.tol)
        if self.max_iter is not None:
            checks.positive_integer("max_iter", self.max_iter)
        for name in ("time_limit", "memory_limit"):
            if getattr(self, name) not in (None, np.inf):
                checks.positive_number(name, getattr(self, name))
        if self.progress and not (self.progress is True or callable(self.progress)):
            raise TypeError(f"progress must be True, False or a function, not {self.progress!r}")

    def room(self, solver: Solver, started: float) -> Room:
        deadline = min(started + (self.time_limit or np.inf), stages.deadline())
        return Room(self.memory_limit or np.inf, is_matrix_free(solver), deadline)


def solve_prepared(
    prepared: Prepared | Unproven,
    solver: Solver,
    options: Options,
    start: Iterate | None,
    started: float,
    interruption: Interruption,
) -> tuple[Result, Callable[[], Iterate | None]]:
    """The result, and a way to the best point before truncation. Like `start`, that is a point of
    the original problem."""
    room, tol = options.room(solver, started), options.tol
    method = choose(solver, prepared, room.memory_limit, room.deadline - started)
    stopwatch = Stopwatch(started, running=method.presolved)  # a presolve is its user's work

    def budget_for(problem: Any) -> Budget:
        max_iter = options.max_iter or method.max_iter_for(problem)
        return Budget(
            tol, max_iter, room.deadline, 1e9 * room.memory_limit, interruption, stopwatch
        )

    if isinstance(prepared, Unproven):
        assert isinstance(method, Conic)
        return solve_unproven(method, budget_for(None)), lambda: None
    reduction = prepared.reduction
    judge: Judge = HomeJudge(reduction)
    if method.presolved:
        judge = ReducedJudge(reduction, may_run_off(reduction.problem))
        start = start and reduction.forward(start)
    budget = budget_for(judge.problem)
    run = Run(judge, method, budget, start)
    with reporter(options.progress, method.name, budget) as report:
        result = _advanced(prepared, run, report)
    if method.presolved and result.status is Status.STALLED and result.lower_bound == -np.inf:
        Conic("clarabel", prepared).check_bounded(budget)
    result = prepared.instance.concluded(result)
    if prepared.rank_one:
        result = rounded_to_rank_one(prepared, run, result)
    result = as_interrupted(result) if interruption.requested else result
    return (
        result,
        lambda: reduction.back(run.best.iterate) if method.presolved else run.best.iterate,
    )


def _advanced(prepared: Prepared, run: Run, report: Reporter | None) -> Result:
    """Run until the gap is closed in the user's coordinates too, and the rank has settled."""
    for share in _SHARES_OF_TOL:
        run.advance(share * run.budget.tol, report)
        result, leftovers = answer_of(prepared, run)
        if result.converged or run.status is not Status.CONVERGED:
            break
    last = (1 + _SHARE_FOR_THE_RANK) * result.iterations
    for _ in range(_STEPS_FOR_THE_RANK):
        going = run.status is Status.CONVERGED and run.history[-1].iteration <= last
        if not (leftovers and going and run.method.presolved):
            break
        run.advance(0.0, report, most=1)
        closer, leftovers = answer_of(prepared, run)
        result = closer if closer.converged else result
    return result


def as_interrupted(result: Result) -> Result:
    """Even if the gap closed first, so that no caller goes on after Ctrl-C."""
    return replace(result, status=Status.INTERRUPTED)


def warn_if_short(result: Result) -> None:
    if result.status not in _ADVICE or result.converged:
        return
    message = (
        f"{result.solver} stopped with a gap of {result.gap:.2e}, above the tolerance "
        f"{result.tol:g}: it {_ADVICE[result.status]}"
    )
    last = result.history[-1]
    smaller = "" if result.solver in _WITHOUT_STEPS else "; try a smaller step"
    if result.objective == np.inf:
        message += ". It found no feasible point"
    elif last.iterate_objective == np.inf:
        message += f". Iteration {last.iteration} overflowed or had no feasible point{smaller}"
    elif result.objective == last.iterate_objective > last.objective:
        message += (
            f". Its last iterate has the objective {result.objective:.3g}, and an earlier one had "
            f"{last.objective:.3g}{smaller}"
        )
    elif result.lower_bound == -np.inf < result.history[-1].lower_bound:
        message += ". Its lower bound passed the objective, and was dropped: is a prox inexact?"
    elif result.history[-1].gap <= result.tol:
        message += (
            ". Precision ran out: some columns are so nearly combinations of others, or so "
            "unequal in size, that floating-point numbers cannot hold a better W"
        )
    elif result.lower_bound == -np.inf:
        message += (
            ". No lower bound was found: the model may be unbounded, or its penalty may not grow "
            "in every direction of the cone, which adding a small Trace() or Frobenius() mends"
        )
    warn(message, ConvergenceWarning, stacklevel=3)


def warn_if_zero(prepared: Prepared | Unproven, result: Result) -> None:
    if not result.converged or result.rank or isinstance(prepared, Unproven):
        return
    if prepared.instance.is_program:
        if prepared.instance.problem.is_single_metric:
            warn("W = 0 is optimal, so all distances are zero", ZeroMetricWarning, stacklevel=3)
        return
    gamma = prepared.instance.problem.gamma
    try:
        limit = critical_gamma(prepared)
        position = "past" if gamma >= limit else "too near"
        cause = f"gamma = {gamma:g} is {position} gamma_max = {limit:.6g}"
    except NoGammaMax:
        cause = f"at gamma = {gamma:g} no metric does better"
    warn(f"W = 0, so all distances are zero: {cause}", ZeroMetricWarning, stacklevel=3)
