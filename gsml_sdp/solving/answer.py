"""From a run's best point to a `Result` in the user's own coordinates."""

from dataclasses import replace

import numpy as np

from gsml_sdp.models.instance import Instance
from gsml_sdp.result import Result
from gsml_sdp.solving.preparation import Prepared
from gsml_solvers.core.driver import Run
from gsml_solvers.core.feasibility import feasible
from gsml_solvers.core.history import Record, Status, relative_gap
from gsml_solvers.core.method import Budget
from gsml_solvers.core.metric import Iterate
from gsml_solvers.core.problem import Problem
from gsml_solvers.core.truncation import has_leftovers, truncated
from gsml_solvers.linalg.lanczos import RISK
from gsml_solvers.methods.rank_one_rounding import best_rank_one

_STRETCHES = 10.0 ** np.arange(-15, -4)  # one of these steps over the rounding at a kink
_ROUNDED_TO_ZERO = 1e-18  # a hundredth of the rounding in a margin of one


def answer_of(prepared: Prepared, run: Run) -> tuple[Result, bool]:
    """With the smallest pieces of W dropped, unless rounding on the way back then opens the gap;
    and whether a closer point would let more be dropped."""
    with np.errstate(all="ignore"):
        if run.verbatim:
            return _result(prepared, run, run.best.iterate), False
        answer = truncated(run.judge, run.best, run.budget.tol)
        result = _result(prepared, run, answer)
        reopened = run.best.gap <= run.budget.tol and not result.converged
        if reopened and answer is not run.best.iterate:
            answer, result = run.best.iterate, _result(prepared, run, run.best.iterate)
        return result, result.converged and has_leftovers(run.judge.problem, answer)


def rounded_to_rank_one(prepared: Prepared, run: Run, relaxed: Result) -> Result:
    """The same work for every solver, so a comparison shows the `relaxation` instead."""
    result, reduction = relaxed, prepared.reduction
    if relaxed.rank > 1:
        answer = reduction.forward(prepared.instance.point_of(relaxed, "W"))
        with run.budget.stopwatch.running():
            metric = best_rank_one(reduction.problem, answer.metric, run.budget)
        answer = reduction.back(replace(answer, metric=metric))
        result = _result(prepared, run, answer, at_home=True)
    if relaxed.converged and not result.converged:
        result = replace(result, status=Status.RELAXATION_GAP)
    return replace(result, relaxation=relaxed)


def _result(prepared: Prepared, run: Run, answer: Iterate, at_home: bool = False) -> Result:
    reduction, objective = prepared.reduction, run.best.objective
    if run.method.presolved and not at_home:
        answer = reduction.back(answer)
    answer = replace(answer, metric=answer.metric.principal())
    if not run.verbatim:
        answer, objective = _at_home(reduction.original, run, answer)
    bounds = objective, run.best.lower_bound
    return result_of(
        prepared.instance, answer, *bounds, run.status, run.method.name, run.budget, run.history
    )


def result_of(
    instance: Instance,
    point: Iterate,
    objective: float,
    bound: float,
    status: Status,
    solver: str,
    budget: Budget,
    history: list[Record],
) -> Result:
    """Of a point of the instance's problem. `status` holds unless the bounds say otherwise."""
    problem = instance.problem
    objective += instance.rounding_outward(point.metric) if objective else 0.0
    if objective < bound:
        # They have met, up to rounding; or it is false, as by a wrong prox, by who knows how much.
        bound = objective if bound <= objective + 1e-10 * abs(objective) else problem.obvious_bound
    if relative_gap(objective, bound) <= budget.tol:
        status = Status.CONVERGED
    elif status is Status.CONVERGED:
        status = Status.STALLED
    seconds, checking = budget.stopwatch.read()
    return Result(
        objective,
        bound,
        status,
        budget.tol,
        solver,
        history[-1].iteration,
        seconds,
        tuple(history),
        replace(point, metric=instance.outward(point.metric)),
        problem.has_threshold,
        failure_probability=problem.matrix_free * RISK * len(history),
        certificate_seconds=checking,
        _multipliers=instance.shown_multipliers(point),
        _point=point if instance.is_program else None,
    )


def _at_home(original: Problem, run: Run, answer: Iterate) -> tuple[Iterate, float]:
    """The point as floating-point numbers in the user's coordinates, and its objective there."""
    before, answer = run.best.objective, feasible(original, answer)
    best = original.upper_bound(answer), answer
    reference = run.best.lower_bound if run.best.gap <= run.budget.tol else before
    if not best[0] <= max(before, reference + run.budget.tol * abs(before)):
        trials = [answer.scaled(1 + stretch) for stretch in _STRETCHES]
        if not original.constraints:
            trials.append(original.at_values(original.values(original.origin()), answer))
        for trial in (feasible(original, trial) for trial in trials):
            if (objective := original.upper_bound(trial)) < best[0] or np.isnan(best[0]):
                best = objective, trial
        # Along a direction that L does not penalise, all that is left of the penalty is rounding.
        if before == 0 and abs(best[0]) <= _ROUNDED_TO_ZERO:
            return best[1], 0.0
    return best[1], np.inf if np.isnan(best[0]) else max(best[0], original.obvious_bound)
