"""COMID for a batch: ever longer cycles, each in a geometry fitted to where the last one ended.

The rules for the step's length and balance are those of Applegate et al., "Practical Large-Scale
Linear Programming using Primal-Dual Hybrid Gradient".
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gsml_solvers.core.method import Budget
from gsml_solvers.core.metric import Iterate
from gsml_solvers.core.problem import Problem
from gsml_solvers.methods.first_order.cycles import Incumbent
from gsml_solvers.methods.mirror_descent.cycle import Cycle

_SHORTEST_CYCLE, _LONGEST_CYCLE = 10, 2000
_CYCLE_SHARE = 0.15  # of the steps so far
_BALANCES = (0.1, 30.0)  # below these V runs away before the multipliers can answer
_COLLAPSE = 1e-2  # of the length that is stable wherever the cycle's gains still hold
_FIRST_REPAIR, _REPAIR_GROWTH = 100, 3  # repairing the multipliers costs many steps


def batch_iterates(
    problem: Problem, divergence: int, budget: Budget, start: Iterate | None
) -> Iterator[Iterate]:
    point = start or replace(problem.origin(), multipliers=None)
    best, slopes = Incumbent(problem, budget, point), None
    stable = 1 / math.sqrt(problem.count + len(problem.other_terms) + 1)
    done, due, length, balance = 0, _FIRST_REPAIR, stable, 1.0
    while done < budget.max_iter:
        cycle, length = Cycle(problem, divergence, point, slopes, balance), max(length, stable)
        steps = int(np.clip(_CYCLE_SHARE * done, _SHORTEST_CYCLE, _LONGEST_CYCLE))
        for _ in range(min(steps, budget.max_iter - done)):
            done, longest = done + 1, cycle.step(length)
            length = min((1 - (done + 1) ** -0.3) * longest, (1 + (done + 1) ** -0.6) * length)
            if (collapsed := length < _COLLAPSE * stable) or budget.expired():
                break
        point, mean, slopes = cycle.latest(), cycle.mean(), cycle.point.slopes
        best.offer(point)
        best.offer(mean)
        passes = 0
        if done >= min(due, budget.max_iter):
            passes, due = done // 20, done * _REPAIR_GROWTH
        guesses = [guess.multipliers for guess in (point, mean) if guess.multipliers is not None]
        yield best.report(point, guesses, done, passes)
        lag = cycle.lag()
        if collapsed:  # V ran away, so go back, with longer steps for the multipliers
            point, lag = replace(best.point, multipliers=point.multipliers), math.inf
        balance = float(np.clip(balance * math.sqrt(np.clip(lag, 0.1, 10)), *_BALANCES))
