"""The rest of a dual guess, for a solver that gives only W and the comparisons' multipliers."""

from dataclasses import replace
from itertools import islice

import numpy as np

from gsml_solvers.core.certificate import Certifiable
from gsml_solvers.core.duality import loss_minorant
from gsml_solvers.core.method import Budget
from gsml_solvers.core.metric import Iterate
from gsml_solvers.core.penalty import Form, Sum
from gsml_solvers.core.problem import Problem, Threshold
from gsml_solvers.methods.splitting import admm
from gsml_solvers.methods.splitting.split import MatrixSplit

_CHECKS, _CHECK_EVERY = 20, 25
_PATIENCE = 4  # checks without a better bound


def completed(problem: Certifiable, iterate: Iterate, budget: Budget) -> Iterate:
    """Find slopes for the penalty, and prices for the limits, that suit these multipliers.

    They are the duals of the problem whose losses are the straight lines that the multipliers
    give. Neither W nor the multipliers change.
    """
    if not isinstance(problem, Problem) or not iterate.metric.is_finite():
        return iterate
    extra_cone = problem.form.barrier and problem.cone.definite and not problem.cone.factored
    if not (problem.other_terms or problem.limits or extra_cone):
        return iterate
    objective, bound = problem.objective(problem.feasible(iterate)), problem.lower_bound(iterate)
    if (found := loss_minorant(problem, iterate, iterate.multipliers)) is None:
        return iterate
    pull = Form(linear=-problem.comparisons.scatter(found[0]))
    empty = problem.subset(slice(0))
    lines = replace(
        empty,
        comparisons=replace(empty.comparisons, signs=None),
        threshold=Threshold.ABSENT,
        penalty=Sum(((1.0, problem.form + pull), *problem.other_terms)),
        gamma=1.0,
    )
    split = MatrixSplit(lines, budget.tol)
    states = admm.states(split, split.vector(iterate), level=_level(split, iterate))
    best, idle = iterate, 0
    try:
        for state in islice(states, 0, _CHECKS * _CHECK_EVERY, _CHECK_EVERY):
            if (
                objective - bound <= budget.tol / 2 * abs(objective)
                or idle > _PATIENCE
                or budget.expired()
            ):
                break
            duals = split.iterate(state.x, state.stack, state.moved, state.stiffness).duals
            trial, idle = replace(iterate, duals=duals), idle + 1
            if (found_bound := problem.lower_bound(trial)) > bound:
                best, bound, idle = trial, found_bound, 0
    except np.linalg.LinAlgError:
        pass  # the lines may fall without end; the best duals so far stand
    return best


def _level(split: MatrixSplit, iterate: Iterate) -> float:
    """The multiple of the even stiffness at which slopes and values are of one size."""
    size = np.linalg.norm(split.vector(iterate) * split.units)
    return (
        float(np.linalg.norm(split.cost / split.units) / size * len(split.units))
        if size and split.cost.any()
        else 1.0
    )
