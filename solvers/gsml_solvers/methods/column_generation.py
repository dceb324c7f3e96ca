"""Linear programs in the weights of many fixed columns, of which few carry any at the optimum.

A round solves for a few columns by an interior point, and prices the rest.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from gsml_solvers.arrays import Array, Indices
from gsml_solvers.core.cone import ray_loads
from gsml_solvers.core.method import Budget, Method
from gsml_solvers.core.metric import Iterate, Metric, Vector, explicit
from gsml_solvers.core.problem import Problem
from gsml_solvers.methods.combinators import ActiveSet, generate
from gsml_solvers.methods.interior_point.hinge_program import solve_hinge_program
from gsml_solvers.methods.needs import hinge, need, one_loss, unmet

_FEWEST_ADDED = 60  # columns a round; with fewer, Python's overhead outweighs the products
# Rough multipliers lie near the centre of the dual's optimal face, and price better than a vertex.
_ROUGHEST, _SHARE_OF_GAP, _FINEST = 0.1, 0.1, 1e-13
_IDLE_LOAD = 0.7  # of its cost: a column without weight that bears less is dropped, once


@dataclass(frozen=True)
class ColumnGeneration(Method):
    """For a hinge on a vector of weights that are not negative, as in SCML."""

    name: ClassVar[str] = "column_generation"
    default_max_iter: ClassVar[int] = 200

    def refusal(self, problem: Problem) -> str | None:
        box: Any = problem.cone
        linear = len(problem.blocks) == len(problem.terms) == 1 and not problem.form.curved
        hinged = linear and problem.blocks[0].is_vector and problem.loss.kinks is not None
        if hinged and np.all((box.lower == 0) & (box.upper == np.inf) & (problem.cost > 0)):
            return None
        return "it is not a hinge loss on the weights of a basis of directions"

    def memory(self, problem: Problem) -> float:
        """A vertex has no more columns than there are comparisons."""
        columns = min(problem.cost.size, 2 * problem.count + _FEWEST_ADDED, 2000)
        return 8.0 * (4 * problem.count * columns + 2 * columns**2)

    def iterates(
        self, problem: Problem, budget: Budget, start: Iterate | None
    ) -> Iterator[Iterate]:
        return generate(_Columns(problem, start), budget)


@dataclass(frozen=True)
class RayGeneration(ColumnGeneration):
    """For SML. A diagonally dominant W is a positive sum of rr', each ray r being e_i or
    (e_i +- e_j) / 2, and each rr' has an entrywise norm of one."""

    name: ClassVar[str] = "ray_generation"

    def refusal(self, problem: Problem) -> str | None:
        return unmet(problem, _entrywise_on_pair_rays, hinge, one_loss)

    def iterates(
        self, problem: Problem, budget: Budget, start: Iterate | None
    ) -> Iterator[Iterate]:
        return generate(_Rays(problem, start), budget)


@need("it solves only the linear program of SML")
def _entrywise_on_pair_rays(problem: Problem) -> bool:
    terms, linear = problem.other_terms, not (problem.form.curved or problem.cost.any())
    entrywise = len(terms) == 1 and terms[0][1].entrywise and linear
    return entrywise and problem.cone.pair_rays and not problem.has_threshold


class _Columns(ActiveSet):
    """Those of a vector's own entries. Each column is scaled to a cost of one."""

    def __init__(self, problem: Problem, start: Iterate | None) -> None:
        self.problem, self.accuracy = problem, _ROUGHEST
        self.caps, self.kinks = (
            np.full(problem.count, x) for x in (problem.loss.cap, problem.loss.kinks)
        )
        known = None if start is None else problem.all_multipliers(start)[0]
        self.loaded = self.loads(self.caps * (self.kinks > 0) if known is None else known)
        self.weights = np.zeros(len(self.loaded))
        self.chosen, self.dropped = np.zeros((2, len(self.loaded)), dtype=bool)
        self.chosen[np.argsort(-self.loaded)[:_FEWEST_ADDED]] = True
        if known is not None:
            self.chosen |= self.loaded > 0.999

    def solve(self, budget: Budget) -> Iterator[Iterate]:
        chosen, rows = np.flatnonzero(self.chosen), self.caps > 0
        if 8.0 * len(chosen) * (4 * len(rows) + 2 * len(chosen)) > budget.memory:
            return
        columns, multipliers = self.columns(chosen)[rows], np.zeros(len(rows))
        weights, multipliers[rows] = solve_hinge_program(
            columns, self.kinks[rows], self.caps[rows], self.accuracy, budget
        )
        self.weights[:], self.weights[chosen], self.loaded = 0, weights, self.loads(multipliers)
        objective = self.caps[rows] @ (self.kinks[rows] - columns @ weights).clip(0) + weights.sum()
        self.gap = 1 - self.kinks @ multipliers / max(1.0, self.loaded.max()) / (objective or 1.0)
        # Where the triplets separate, rounding on a kink leaves a loss that dwarfs the rest.
        yield self.problem.polished(Iterate(self.variable(self.weights), multipliers, iteration=1))

    def grow(self, point: Iterate, budget: Budget) -> bool:
        self.accuracy = min(self.accuracy, max(_SHARE_OF_GAP * self.gap, _FINEST))
        wanted = np.flatnonzero(~self.chosen & (self.loaded > 1))
        if len(wanted):
            idle = self.chosen & ~self.dropped & (self.weights == 0) & (self.loaded < _IDLE_LOAD)
            self.chosen, self.dropped = self.chosen & ~idle, self.dropped | idle
            added = max(_FEWEST_ADDED, self.chosen.sum() // 2)
            self.chosen[wanted[np.argsort(-self.loaded[wanted])[:added]]] = True
            return True
        before = self.accuracy
        self.accuracy = max(min(self.accuracy / 30, budget.tol / 10), _FINEST)
        return before > _FINEST

    def loads(self, multipliers: Array) -> Array:
        """How fast each column lowers the losses' straight lines."""
        return self.problem.comparisons.scatter(multipliers) / self.problem.cost

    def columns(self, chosen: Indices) -> Array:
        """Their margins, (T, K)."""
        return self.problem.comparisons.packed(chosen) / self.problem.cost[chosen]

    def variable(self, weights: Array) -> Metric:
        return Vector(weights / self.problem.cost)


class _Rays(_Columns):
    """The columns of the D^2 rays, in the order of `ray_loads`."""

    def _rays(self, chosen: Indices) -> Array:
        first, second = np.divmod(chosen, self.problem.dimension)
        unit = np.eye(self.problem.dimension)
        return (unit[first] + np.where(first <= second, 1, -1)[:, None] * unit[second]) / 2

    def loads(self, multipliers: Array) -> Array:
        scatter = self.problem.comparisons.scatter(multipliers)
        return ray_loads(scatter).ravel() / self.problem.other_terms[0][0]

    def columns(self, chosen: Indices) -> Array:
        margins = self.problem.comparisons.along_each(self._rays(chosen))
        return margins / self.problem.other_terms[0][0]

    def variable(self, weights: Array) -> Metric:
        rays = self._rays(np.flatnonzero(weights))
        return explicit((rays.T * weights[weights != 0]) @ rays / self.problem.other_terms[0][0])
