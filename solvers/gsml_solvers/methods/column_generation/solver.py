"""Few directions carry weight at the optimum, so a round solves for a few and prices the rest."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import ClassVar

import numpy as np

from gsml_solvers.core.certificate import Certifiable, certify
from gsml_solvers.core.method import Budget, Method
from gsml_solvers.core.metric import Iterate
from gsml_solvers.methods.column_generation.hinge_program import solve_hinge_program
from gsml_solvers.problems.basis import BasisProblem

_FEWEST_ADDED = 60  # directions a round; with fewer, Python's overhead outweighs the products
# Rough multipliers lie near the centre of the dual's optimal face, and price better than a vertex.
_ROUGHEST, _SHARE_OF_GAP, _FINEST = 0.1, 0.1, 1e-13
_IDLE_LOAD = 0.7  # of gamma: a direction without weight that bears less is dropped, once


@dataclass(frozen=True)
class ColumnGeneration(Method):
    """An iteration is one round."""

    name: ClassVar[str] = "column_generation"
    default_max_iter: ClassVar[int] = 200

    def refusal(self, problem: Certifiable) -> str | None:
        return None if isinstance(problem, BasisProblem) else "it has no basis of directions"

    def memory(self, problem: BasisProblem) -> float:
        """A vertex has no more directions than there are comparisons, or entries in W."""
        entries = problem.dimension * (problem.dimension + 1) // 2
        columns = min(len(problem.basis), 2 * min(problem.count, entries) + _FEWEST_ADDED)
        return 8.0 * (4 * problem.count * columns + 2 * columns**2 + 2 * problem.dimension**2)

    def iterates(
        self, problem: BasisProblem, budget: Budget, start: Iterate | None
    ) -> Iterator[Iterate]:
        caps, kinks = np.broadcast_arrays(
            problem.loss.cap, problem.loss.kinks, np.zeros(problem.count)
        )[:2]
        rows = caps > 0
        point = problem.feasible(start or problem.origin())
        weights = problem.variable(point.metric)[0]
        multipliers = caps if point.multipliers is None else point.multipliers
        chosen, dropped, accuracy = weights > 0, np.zeros(len(weights), dtype=bool), _ROUGHEST
        for iteration in count(1):
            loads = problem.loads(multipliers) / problem.gamma
            wanted = np.flatnonzero(~chosen & (loads > 1))
            if len(wanted):
                idle = chosen & ~dropped & (weights == 0) & (loads < _IDLE_LOAD)
                chosen, dropped = chosen & ~idle, dropped | idle
                added = max(_FEWEST_ADDED, chosen.sum() // 2)
                chosen[wanted[np.argsort(-loads[wanted])[:added]]] = True
            elif accuracy <= _FINEST:
                return
            else:
                accuracy = max(min(accuracy / 30, budget.tol / 10), _FINEST)
            if not chosen.any():
                chosen[loads.argmax()] = True

            columns = problem.columns(np.flatnonzero(chosen))[rows] / problem.gamma
            weights, multipliers = np.zeros(len(weights)), np.zeros(problem.count)
            weights[chosen], multipliers[rows] = solve_hinge_program(
                columns, kinks[rows], caps[rows], accuracy, budget
            )
            point = Iterate(problem.held(weights / problem.gamma), multipliers, iteration=iteration)
            yield point
            accuracy = min(accuracy, max(_SHARE_OF_GAP * certify(problem, point).gap, _FINEST))
