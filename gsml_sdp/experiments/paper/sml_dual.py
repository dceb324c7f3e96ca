"""SML's linear program through its dual, which is far smaller than CVXPY's form of it."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import highspy
import numpy as np

from gsml_solvers.arrays import Array
from gsml_solvers.method import Budget
from gsml_solvers.metric import Iterate, Metric
from gsml_solvers.problem import Certifiable, Problem
from gsml_solvers.regularisers import Entrywise


@dataclass(frozen=True)
class SMLDual:
    """A diagonally dominant W is a positive sum of rr', each ray r being e_i or (e_i +- e_j) / 2.

    Each rr' has entrywise norm one, so the dual is: maximise sum_t a_t over 0 <= a <= 1, subject
    to sum_t a_t r'A_t r <= gamma for each ray. Few rays are active. An iteration adds the most
    violated and lets HiGHS continue from its basis; the rows' multipliers are the weights in W.
    """

    name: ClassVar[str] = "sml_dual"
    default_max_iter: ClassVar[int] = 1000

    def refusal(self, problem: Certifiable) -> str | None:
        if isinstance(problem, Problem) and isinstance(problem.regulariser, Entrywise):
            return None
        return "it solves only SML's linear program"

    def iterates(
        self, problem: Problem, budget: Budget, start: Iterate | None
    ) -> Iterator[Iterate]:
        comparisons, gamma = problem.comparisons, problem.regulariser.gamma
        count, dimension = len(comparisons), problem.dimension
        anchor, near, far = (comparisons.points[rows] for rows in comparisons.triplets.T)
        rays, highs = _rays(dimension), _program(count)
        used = np.zeros(0, dtype=np.intp)
        multipliers = np.ones(count) if start is None else start.multipliers
        assert multipliers is not None
        for iteration in range(1, budget.max_iter + 1):
            loads = np.sum(rays @ comparisons.scatter(multipliers) * rays, axis=1)
            loads[used] = -np.inf
            new = np.argsort(-loads, kind="stable")[: max(dimension, 10)]
            if len(used):
                new = new[loads[new] > gamma]
            if not len(new):
                return
            for ray in rays[new]:
                margins = ((anchor - far) @ ray) ** 2 - ((anchor - near) @ ray) ** 2
                highs.addRow(-np.inf, gamma, count, np.arange(count, dtype=np.int32), margins)
            used = np.append(used, new)
            seconds = max(budget.deadline - time.perf_counter(), 0.0)
            highs.setOptionValue("time_limit", highs.getRunTime() + seconds)
            highs.run()
            if highs.getModelStatus() != highspy.HighsModelStatus.kOptimal:
                return
            solution = highs.getSolution()
            multipliers = np.array(solution.col_value)
            W = (rays[used].T * np.maximum(-np.array(solution.row_dual), 0)) @ rays[used]
            yield Iterate(Metric(np.zeros((0, dimension)), entries=W), multipliers, 0.0, iteration)


def _rays(dimension: int) -> Array:
    """All D^2 of them, as rows."""
    unit = np.eye(dimension)
    first, second = (unit[rows] for rows in np.triu_indices(dimension, 1))
    return np.vstack([unit, (first + second) / 2, (first - second) / 2])


def _program(count: int) -> highspy.Highs:
    """Minimise -sum a over the unit box, with no ray yet."""
    highs = highspy.Highs()
    highs.setOptionValue("output_flag", False)
    highs.setOptionValue("presolve", "off")
    highs.setOptionValue("small_matrix_value", 1e-12)
    for side in ("primal", "dual"):
        highs.setOptionValue(f"{side}_feasibility_tolerance", 1e-10)
    highs.addVars(count, np.zeros(count), np.ones(count))
    highs.changeColsCost(count, np.arange(count, dtype=np.int32), -np.ones(count))
    return highs
