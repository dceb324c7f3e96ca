"""SML's linear program through its dual, which is far smaller than CVXPY's form of it."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import highspy
import numpy as np

from gsml_solvers.arrays import Array, Indices
from gsml_solvers.core.certificate import Certifiable
from gsml_solvers.core.cone import ray_loads
from gsml_solvers.core.duality import rounding
from gsml_solvers.core.method import Budget, Method
from gsml_solvers.core.metric import Explicit, Factored, Iterate
from gsml_solvers.core.problem import Problem
from gsml_solvers.methods.needs import hinge, no_limits, unmet

_LARGEST_ENTRY = 1e7  # beyond this, HiGHS's own scaling gives up


@dataclass(frozen=True)
class RayGeneration(Method):
    """A diagonally dominant W is a positive sum of rr', each ray r being e_i or (e_i +- e_j) / 2.

    Each rr' has entrywise norm one, so the dual maximises sum_t k_t a_t over 0 <= a <= w, subject
    to sum_t a_t r'A_t r <= gamma for each ray. Few rays are active. An iteration adds the most
    violated and lets HiGHS continue from its basis; the rows' multipliers are the weights in W.
    """

    name: ClassVar[str] = "ray_generation"
    default_max_iter: ClassVar[int] = 1000

    def refusal(self, problem: Certifiable) -> str | None:
        return unmet(problem, _entrywise_on_pair_rays, hinge, no_limits)

    def memory(self, problem: Problem) -> float:
        """HiGHS holds several sparse copies of the rows, of which there are about ten a feature."""
        return 60.0 * len(problem.comparisons) * 10 * problem.dimension

    def iterates(
        self, problem: Problem, budget: Budget, start: Iterate | None
    ) -> Iterator[Iterate]:
        comparisons, gamma = problem.comparisons, problem.other_terms[0][0]
        count, dimension = len(comparisons), problem.dimension
        highs, columns = _program(problem), np.arange(count, dtype=np.int32)
        used, rays = np.zeros(0, dtype=np.intp), np.zeros((0, dimension))
        multipliers = (
            np.full(count, problem.loss.cap)
            if start is None or start.multipliers is None
            else start.multipliers
        )
        room, units = iter((4.0, 1e2, 1e4)), list[float]()
        for iteration in range(1, budget.max_iter + 1):
            loads = ray_loads(comparisons.scatter(multipliers)).ravel()
            loads[used] = -np.inf
            new = np.argsort(-loads, kind="stable")[: max(dimension, 10)]
            if len(used):
                new = new[loads[new] > gamma]
            if not len(new):
                # Rounding may have left the multipliers just infeasible, so give the rows room.
                if (times := next(room, None)) is None:
                    return
                spare = times * rays**2 @ rounding(problem, multipliers)
                for number, share in enumerate(spare):
                    highs.changeRowBounds(number, -np.inf, (gamma - share) / units[number])
            used, rays = np.append(used, new), np.vstack([rays, _rays(new, dimension)])
            for ray in rays[len(rays) - len(new) :]:
                # HiGHS's tolerances are absolute, so a row is in units of gamma if it can be.
                row = comparisons.margins(Factored(ray[None]))
                units.append(max(gamma, np.abs(row).max() / _LARGEST_ENTRY))
                highs.addRow(-np.inf, gamma / units[-1], count, columns, row / units[-1])
            seconds = max(budget.deadline - time.perf_counter(), 0.0)
            highs.setOptionValue("time_limit", highs.getRunTime() + seconds)
            highs.run()
            if highs.getModelStatus() != highspy.HighsModelStatus.kOptimal:
                return
            solution = highs.getSolution()
            multipliers = np.array(solution.col_value)
            W = (rays.T * np.maximum(-np.array(solution.row_dual) / units, 0)) @ rays
            # Where the triplets separate, rounding on a kink leaves a loss that dwarfs the rest.
            yield problem.nudged(Iterate(Explicit((W + W.T) / 2), multipliers, 0.0, iteration))


def _entrywise_on_pair_rays(problem: Problem) -> str | None:
    terms, form = problem.other_terms, problem.form
    entrywise = (
        len(terms) == 1 and terms[0][1].entrywise and not (form.curved or problem.cost.any())
    )
    if entrywise and problem.cone.pair_rays and not problem.has_threshold:
        return None
    return "it solves only the linear program of SML"


def _rays(entries: Indices, dimension: int) -> Array:
    first, second = np.divmod(entries, dimension)
    unit = np.eye(dimension)
    return (unit[first] + np.where(first <= second, 1, -1)[:, None] * unit[second]) / 2


def _program(problem: Problem) -> highspy.Highs:
    """Minimise -sum_t k_t a_t over the box, for the kinks k_t, with no ray yet."""
    count, loss = len(problem.comparisons), problem.loss
    highs = highspy.Highs()
    highs.setOptionValue("output_flag", False)
    highs.setOptionValue("presolve", "off")
    highs.setOptionValue("small_matrix_value", 1e-12)
    for side in ("primal", "dual"):
        highs.setOptionValue(f"{side}_feasibility_tolerance", 1e-10)
    highs.addVars(count, np.zeros(count), np.full(count, loss.cap))
    highs.changeColsCost(count, np.arange(count, dtype=np.int32), -np.full(count, loss.kinks))
    return highs
