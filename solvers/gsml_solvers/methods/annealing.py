"""What the subgradient and mirror descent solvers share: step cycles and late averages."""

import math
from collections.abc import Iterator
from dataclasses import replace
from numbers import Real

import numpy as np

from gsml_solvers.arrays import Array
from gsml_solvers.certificate import lower_bound
from gsml_solvers.metric import Iterate
from gsml_solvers.problem import Problem

_CYCLE_GROWTH = 4
# How far back each average of the multipliers reaches, as a share of the current cycle.
_MEMORIES = np.array([0.02, 0.06, 0.2])


def check_step_size(step_size: object) -> None:
    is_number = isinstance(step_size, Real) and not isinstance(step_size, bool)
    if step_size is not None and not (is_number and 0 < float(step_size) < math.inf):  # type: ignore[arg-type]
        raise ValueError(f"step_size must be a positive number or None, not {step_size!r}")


def cycles(max_iter: int, shortest: int) -> Iterator[range]:
    """Split range(max_iter) into ever longer runs. The step falls anew over each.

    So a good point comes early even if `max_iter` is huge, and most of the work is in the last.
    """
    ends = [max_iter]
    while ends[-1] // _CYCLE_GROWTH >= shortest:
        ends.append(ends[-1] // _CYCLE_GROWTH)
    return map(range, [0, *ends[:0:-1]], ends[::-1])


class Incumbent:
    """The best point so far, and averages of the multipliers that recent steps have used.

    Steps that go nowhere on average satisfy sum_t a_t A_t <= gamma L on average, so the averaged
    a_t are nearly dual feasible. A long memory averages more noise away and a short one has less
    bias, so several are kept. Each is smoothed twice, since a window with a sharp edge keeps the
    noise of its last step.
    """

    def __init__(self, problem: Problem, start: Iterate) -> None:
        self.problem, self.point, self.objective = problem, start, math.inf
        # The last column sums the steps themselves.
        self._once, self._twice = np.zeros((2, len(_MEMORIES), len(problem.comparisons) + 1))
        self.offer(start)

    def offer(self, point: Iterate) -> None:
        if not (point.metric.is_finite() and math.isfinite(point.threshold)):
            return
        point = self.problem.rescaled(point)
        # The objective that the steps descend, which for Xing's model is not the one certified.
        objective = Problem.objective(self.problem, point)
        if objective < self.objective:
            self.point, self.objective = point, objective

    def record(self, moves: Array, step: float, share: float) -> None:
        """Take in sum(step a) and sum(step) over some steps, which were `share` of their cycle."""
        kept = np.exp(-share / _MEMORIES)[:, None]
        self._once *= kept
        self._once += np.append(moves, step)
        self._twice *= kept
        self._twice += self._once

    def iterate(self, iteration: int) -> Iterate:
        """The best point, with whichever multipliers give the best lower bound."""
        guesses = [self.problem.loss.multipliers(self.problem.margins(self.point))]
        guesses += [row[:-1] / row[-1] for row in self._twice if row[-1] > 0]
        candidates = [replace(self.point, multipliers=a, iteration=iteration) for a in guesses]
        bounds = [lower_bound(self.problem, candidate) for candidate in candidates]
        return candidates[np.nan_to_num(bounds, nan=-np.inf).argmax()]
