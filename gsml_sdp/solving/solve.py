"""`solve`: one model, one solver, one certified result."""

import time
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from gsml_sdp import checks
from gsml_sdp.comparisons import Data
from gsml_sdp.errors import ConvergenceWarning, ZeroMetricWarning, warn
from gsml_sdp.models import DRankingModel, Model
from gsml_sdp.reductions import Reduction, numerical_form, presolve
from gsml_sdp.solving.bounds import critical_gamma, outside_iterate
from gsml_sdp.solving.choice import Solver, choose
from gsml_sdp.solving.progress import Reporter, reporter
from gsml_solvers.core.certificate import relative_gap
from gsml_solvers.core.driver import Run, drive
from gsml_solvers.core.method import Budget
from gsml_solvers.core.metric import Iterate, Metric
from gsml_solvers.core.problem import Problem, Threshold
from gsml_solvers.core.result import Result, Status
from gsml_solvers.core.truncation import truncated
from gsml_solvers.methods.rank_one_rounding import best_rank_one
from gsml_solvers.operators.impostors import ImpostorProblem
from gsml_solvers.special import RankingProblem
from gsml_solvers.threads import solver_threads

_ADVICE = {
    Status.MAX_ITER: "reached max_iter; raise it, or try solver='auto'",
    Status.TIME_LIMIT: "reached time_limit; raise it",
    Status.INTERRUPTED: "was interrupted",
    Status.STALLED: "could get no closer; try scaled features, a larger gamma or another solver",
}


def solve(
    model: Model,
    data: Data,
    solver: Solver = "auto",
    *,
    tol: float = 1e-6,
    max_iter: int | None = None,
    time_limit: float | None = None,
    warm_start: Result | ArrayLike | None = None,
    progress: bool | Reporter = False,
    memory_limit: float = 4.0,
) -> Result:
    """Solve `model` on `data`, exactly as given, until the certified gap is at most `tol`.

    solver        a name, or settings such as `MirrorDescent(divergence="burg")`
    max_iter      the most iterations, in the solver's own unit; None is its default
    time_limit    seconds, checked between the solver's steps
    warm_start    an earlier `Result`, or a matrix W, to start from
    progress      True for a bar on a terminal, or a function to call with each history record
    memory_limit  GB; a solver that would need more refuses at once

    A solve that stops short, by Ctrl-C too, returns its best point with a `ConvergenceWarning`.
    """
    options = Options(tol, max_iter, time_limit, progress, memory_limit)
    started = time.perf_counter()
    with solver_threads():
        reduction = presolve(numerical_form(model, data))
        start = None if warm_start is None else _warm(reduction, warm_start)
        result, _ = solve_reduced(model, data, reduction, solver, options, start, started)
        warn_if_zero(model, reduction, result)
    warn_if_short(result)
    return result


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


def solve_reduced(
    model: Model,
    data: Data,
    reduction: Reduction,
    solver: Solver,
    options: Options,
    start: Iterate | None,
    started: float,
) -> tuple[Result, Iterate]:
    """The result, and the solver's best point in the reduced coordinates."""
    problem = reduction.problem
    method = choose(solver, model, data, reduction, options.memory_limit or np.inf)
    deadline = started + (options.time_limit or np.inf)
    budget = Budget(
        options.tol,
        options.max_iter or method.max_iter_for(problem),
        deadline,
        1e9 * (options.memory_limit or np.inf),
    )
    with reporter(options.progress, method.name, budget) as report:
        run = drive(
            problem, method.iterates(problem, budget, start), budget, started, report, start
        )
    answer = truncated(problem, run.best, options.tol)
    result = _result(reduction, run, answer, method.name, options.tol)
    if isinstance(model, DRankingModel):
        assert isinstance(problem, Problem)
        if result.rank > 1:
            answer = replace(answer, metric=best_rank_one(problem, answer.metric, budget))
        rounded = _result(reduction, run, answer, method.name, options.tol)
        if result.converged and not rounded.converged:
            rounded = replace(rounded, status=Status.RELAXATION_GAP)
        result = replace(rounded, relaxation=result)
    return result, run.best.iterate


def _result(reduction: Reduction, run: Run, answer: Iterate, solver: str, tol: float) -> Result:
    original = reduction.original
    answer = reduction.back(answer)
    objective, lower_bound = original.objective(answer), run.best.lower_bound
    if objective < lower_bound <= objective * (1 + 1e-10):  # the two have met, up to rounding
        lower_bound = objective
    elif objective < lower_bound:
        # Only rounding can cross the bounds, and then neither is good to better than the overlap.
        lower_bound = max(2 * objective - lower_bound, 0.0)
    status = Status.STALLED if run.status is Status.CONVERGED else run.status
    return Result(
        objective,
        lower_bound,
        Status.CONVERGED if relative_gap(objective, lower_bound) <= tol else status,
        tol,
        solver,
        run.history[-1].iteration,
        time.perf_counter() - run.started,
        tuple(run.history),
        answer,
        isinstance(original, Problem) and original.threshold is not Threshold.ABSENT,
    )


def _warm(reduction: Reduction, warm_start: Result | ArrayLike) -> Iterate:
    original = reduction.original
    if not isinstance(warm_start, Result):
        return reduction.forward(outside_iterate(original, warm_start, name="warm_start"))
    earlier, fresh = warm_start._iterate, original.origin()
    if earlier.metric.dimension != fresh.metric.dimension:
        raise ValueError(
            f"warm_start has {earlier.metric.dimension} features, "
            f"but the data have {fresh.metric.dimension}"
        )
    metric = earlier.metric
    if isinstance(original, RankingProblem):  # its variable is one row
        metric = Metric(metric.factor[:1]) if len(metric.factor) else fresh.metric
    elif metric.negative is not None or metric.entries is not None:
        metric = outside_iterate(original, metric.matrix()).metric
    if earlier.support is None:
        same_comparisons = (
            np.asarray(earlier.multipliers).shape == np.asarray(fresh.multipliers).shape
        )
    else:
        same_comparisons = isinstance(original, ImpostorProblem) and original.contains(
            earlier.support
        )
    if not same_comparisons:
        earlier = replace(earlier, multipliers=None, support=None)
    return reduction.forward(replace(earlier, metric=metric))


def warn_if_short(result: Result) -> None:
    if result.status in _ADVICE:
        warn(
            f"{result.solver} stopped with a gap of {result.gap:.2e}, above the tolerance "
            f"{result.tol:g}: it {_ADVICE[result.status]}",
            ConvergenceWarning,
            stacklevel=3,
        )


def warn_if_zero(model: Model, reduction: Reduction, result: Result) -> None:
    if result.rank or not result.converged:
        return
    limit = critical_gamma(reduction.problem)
    cause = f"at gamma = {model.gamma:g} no metric does better"
    if limit is not None:
        position = "past" if model.gamma >= limit else "too near"
        cause = f"gamma = {model.gamma:g} is {position} gamma_max = {limit:.6g}"
    warn(f"W = 0, so all distances are zero: {cause}", ZeroMetricWarning, stacklevel=3)
