"""The rest of a dual guess, for a solver that gives only W and the comparisons' multipliers."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from gsml_solvers.arrays import Array
from gsml_solvers.core import duality
from gsml_solvers.core.certificate import Judge
from gsml_solvers.core.loss import Hinge, Losses
from gsml_solvers.core.method import Budget
from gsml_solvers.core.metric import Iterate
from gsml_solvers.core.penalty import Form, Sum
from gsml_solvers.core.planes import true_multipliers
from gsml_solvers.core.problem import Problem
from gsml_solvers.core.term import Term
from gsml_solvers.methods.splitting.solver import Splitting

_MOST_ITERATIONS = 500
_PATIENCE = 5  # checks without a better bound


@np.errstate(all="ignore")
def completed(problem: Problem, iterate: Iterate, budget: Budget) -> Iterate:
    """Find multipliers for the other terms that suit those of the comparisons.

    They are the duals of the problem in which each comparison's loss is the straight line that its
    multiplier gives. Neither W nor those multipliers change.
    """
    if len(problem.terms) == 1 or not iterate.is_finite():
        return iterate
    listed = problem.listed(iterate)
    lines = _linearised(listed, true_multipliers(listed, iterate))
    if not Splitting().takes(lines, budget.memory):
        return iterate
    objective, bound = Judge(problem).upper(iterate)[1], duality.lower_bound(problem, iterate)
    best, idle, start = iterate, 0, replace(iterate, multipliers=None)
    points = Splitting().iterates(lines, replace(budget, max_iter=_MOST_ITERATIONS), start)
    with suppress(np.linalg.LinAlgError):  # the lines may fall without end
        while not objective - bound <= budget.tol / 2 * abs(objective) and idle < _PATIENCE:
            point = next(points, None)
            if point is None or point.iteration >= _MOST_ITERATIONS or budget.expired():
                break
            trial, idle = replace(iterate, duals=point.duals), idle + 1
            if (found := duality.lower_bound(problem, trial)) > bound:
                best, bound, idle = trial, found, 0
    return best


def _linearised(problem: Problem, multipliers: Array) -> Problem:
    first, blocks = problem.losses[0], list(problem.blocks)
    for b, operator in first.maps.items():
        line = Form(linear=-operator.scatter(multipliers) / problem.gamma)
        blocks[b] = replace(blocks[b], penalty=Sum(((1.0, line), *blocks[b].penalty.terms())))
    nothing = Term(first.subset(slice(0)).maps, Losses(Hinge()))
    return replace(problem.with_first(nothing), blocks=tuple(blocks))
