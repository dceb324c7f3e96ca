"""What the subgradient and mirror descent solvers share: step cycles and late averages."""

import math
from collections.abc import Iterator
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from gsml_solvers.arrays import Array
from gsml_solvers.core.method import Budget
from gsml_solvers.core.metric import Explicit, Factored, Iterate, Metric
from gsml_solvers.core.problem import Problem
from gsml_solvers.linalg.psd import positive_factor, symmetric_part
from gsml_solvers.methods.first_order.dual_feasibility import repaired
from gsml_solvers.methods.needs import CLOSED_FORMS, unmet
from gsml_solvers.methods.splitting.completion import completed

_CYCLE_GROWTH = 3
_REPORTS = 16  # in a cycle
_LONGEST_SILENCE = 50  # in units of the shortest interval between reports
_MOST_REPAIRS = 40
_DEFAULT_WORK = 1e12  # flops
# How far back each average reaches, as a share of the current cycle.
_MEMORIES = np.array([0.02, 0.06, 0.2])


def is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def check_flags(settings: Any, *names: str) -> None:
    for name in names:
        if not isinstance(value := getattr(settings, name), bool | np.bool_):
            raise ValueError(f"{name} must be True or False, not {value!r}")


def check_step_size(step_size: Any, required: bool = False) -> None:
    if step_size is None and required:
        raise ValueError("as_printed=True needs a step_size, since the papers give none")
    if step_size is not None and not (is_number(step_size) and step_size > 0):
        raise ValueError(f"step_size must be a positive number or None, not {step_size!r}")


def affordable_steps(problem: Problem, most: int) -> int:
    """`most` steps on all the comparisons, or fewer where they are dear."""
    points, dimension = problem.comparisons.points.shape
    count = len(problem.comparisons.triplets)
    flops = dimension * (10 * count + points * dimension + 10 * dimension**2)
    return int(np.clip(_DEFAULT_WORK / flops, 300, most))


def cycles(max_iter: int, shortest: int) -> Iterator[range]:
    """Split range(max_iter) into ever longer runs. The step falls anew over each.

    So a good point comes early even if `max_iter` is huge, and most of the work is in the last.
    """
    ends = [max_iter]
    while ends[-1] // _CYCLE_GROWTH >= shortest:
        ends.append(ends[-1] // _CYCLE_GROWTH)
    return map(range, [0, *ends[:0:-1]], ends[::-1])


def report_interval(cycle: range, shortest: int) -> int:
    """Iterations between two yields: a multiple of `shortest`."""
    return shortest * min(max(len(cycle) // (_REPORTS * shortest), 1), _LONGEST_SILENCE)


def projected(problem: Problem, matrix: Array, basis: Array | None = None) -> Metric:
    """The nearest V with BVB' in the problem's cone, for a B from `whitening`. None is I."""
    if problem.cone.factored:
        return Factored(positive_factor(matrix))
    scales = np.ones(len(matrix)) if basis is None else np.diag(basis)
    return Explicit(
        problem.cone.project_scaled(symmetric_part(matrix), 1 / np.outer(scales, scales))
    )


class Incumbent:
    """The best point so far, and averages of the recent points and multipliers.

    Steps that go nowhere on average satisfy sum_t a_t A_t <= gamma L on average, so the averaged
    a_t are nearly dual feasible. A long memory averages more noise away and a short one has less
    bias, so several are kept. Each is smoothed twice, since a window with a sharp edge keeps the
    noise of its last step.

    With `line_search`, each point is replaced by its best multiple. That is for a solver that goes
    on from there; any other would get credit for a point that it never reached.
    """

    def __init__(
        self, problem: Problem, budget: Budget, start: Iterate, line_search: bool = False
    ) -> None:
        self._adjusted = problem.rescaled if line_search else problem.nudged
        self.problem, self.budget = problem, budget
        self.point, self._objective = start, math.inf
        # The columns are the multipliers, W, mu and 1, each weighted by the step.
        columns = len(problem.comparisons) + problem.dimension**2 + 2
        self._once, self._twice = np.zeros((2, len(_MEMORIES), columns))
        self.offer(start)

    def offer(self, point: Iterate) -> None:
        if not (point.metric.is_finite() and math.isfinite(point.threshold)):
            return
        point = self._adjusted(point)
        # The objective that the steps descend, which for Xing's model is not the one certified.
        objective = self.problem.summed(point)
        if objective < self._objective:
            self.point, self._objective = point, objective

    def record(self, point: Iterate, moves: Array, travelled: float, share: float) -> None:
        """Take in the steps to `point`: sum(step a), sum(step) and their share of the cycle."""
        kept = np.exp(-share / _MEMORIES)[:, None]
        position = np.append(point.metric.matrix(), [point.threshold, 1.0])
        self._once *= kept
        self._once += np.concatenate([moves, travelled * position])
        self._twice *= kept
        self._twice += self._once

    def iterate(self, latest: Iterate, iteration: int, spare_passes: int = 0) -> Iterate:
        """`report`, once the averages have been offered."""
        problem, count, guesses = self.problem, len(self.problem.comparisons), []
        for sums in self._twice:
            if np.isfinite(means := sums / sums[-1]).all():
                metric = projected(problem, means[count:-2].reshape(problem.dimension, -1))
                self.offer(Iterate(metric, threshold=float(means[-2])))
                guesses.append(means[:count])
        return self.report(latest, guesses, iteration, spare_passes)

    def report(
        self, latest: Iterate, guesses: list[Array], iteration: int, spare_passes: int
    ) -> Iterate:
        """The best point, with whichever guess at the multipliers gives the best lower bound.

        About `spare_passes` over the comparisons may go into repairing each guess.
        """
        problem, guesses = self.problem, list(guesses)
        constrained = problem.literal and not (problem.form.curved or unmet(problem, *CLOSED_FORMS))
        if constrained and (passes := min(spare_passes, _MOST_REPAIRS)):
            guesses += [
                repaired(problem, guess, self.point.threshold, passes, self.budget)
                for guess in guesses
                if not self.budget.expired()
            ]
        guesses.append(problem.loss.multipliers(problem.margins(self.point)))
        point = replace(self.point, iteration=iteration, duals=latest.duals)
        candidates = [replace(point, multipliers=guess) for guess in guesses]
        if spare_passes:
            candidates = [completed(problem, guess, self.budget) for guess in candidates]
        bounds = [problem.lower_bound(candidate) for candidate in candidates]
        return replace(candidates[np.nan_to_num(bounds, nan=-np.inf).argmax()], latest=latest)
