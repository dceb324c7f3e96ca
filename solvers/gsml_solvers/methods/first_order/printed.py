"""What a method run as printed reports: its own iterates, untouched."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gsml_solvers.core.method import Budget
from gsml_solvers.core.metric import Explicit, Iterate
from gsml_solvers.core.problem import Problem

_DIGITS = 3  # each of the first 999 iterates is recorded, then each tenth, and so on


def literal(problem: Problem) -> str | None:
    if problem.literal:
        return None
    return "its constraint is not a sum of losses, and no step is printed for it"


def recorded(problem: Problem, points: Iterator[Iterate], budget: Budget) -> Iterator[Iterate]:
    """Number the `points` from zero. They end only if a step fails, which a NaN then reports.

    The lower bound takes the mean of the multipliers since the last power of two.
    """
    total, count = np.zeros(problem.count), 0
    for number, point in enumerate(points):
        if number & (number - 1) == 0:
            total, count = np.zeros(problem.count), 0
        assert point.multipliers is not None
        total, count = total + point.multipliers, count + 1
        point = replace(point, multipliers=total / count, iteration=number)
        due = number % 10 ** max(len(str(number)) - _DIGITS, 0) == 0
        if due := due or number >= budget.max_iter or budget.expired():
            yield point
    if not due:
        yield point
    yield Iterate(Explicit(np.full(problem.shape, np.nan)), iteration=number + 1)
