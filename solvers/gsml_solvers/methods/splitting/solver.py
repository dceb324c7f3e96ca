"""The splitting solver's settings, and when it asks for a certificate."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import ClassVar

import numpy as np

from gsml_solvers.arrays import Array
from gsml_solvers.core.certificate import Certifiable
from gsml_solvers.core.method import Budget, Method
from gsml_solvers.core.metric import Iterate
from gsml_solvers.core.problem import Problem
from gsml_solvers.methods.splitting import admm, newton
from gsml_solvers.methods.splitting.split import MatrixSplit, Split, VectorSplit
from gsml_solvers.problems.ranking import RankingProblem

_CHECK_EVERY = 20  # iterations; a certificate costs about three
# Newton's method takes some fifty steps, each a prox of every copy for every unknown. ADMM gets a
# fair share of that work first.
_FEWEST_ITERATIONS, _ITERATIONS_PER_UNKNOWN = 200, 10


@dataclass(frozen=True)
class Splitting(Method):
    """Takes any loss, penalty, cone and limits. An iteration is one of ADMM, or a Newton step."""

    name: ClassVar[str] = "admm"
    default_max_iter: ClassVar[int] = 200_000

    def refusal(self, problem: Certifiable) -> str | None:
        if not isinstance(problem, Problem | RankingProblem):
            return problem.unlike_the_rest
        homogeneous = isinstance(problem, Problem) and not problem.literal
        if homogeneous and (problem.semidefinite or problem.comparisons.pooled):
            return "its constraint is homogeneous, which the other solvers make better use of"
        return None

    def memory(self, problem: Problem | RankingProblem) -> float:
        """The rows and a few copies of them, and the larger of the two kinds of system."""
        parts, count = problem.parts, len(problem.comparisons)
        unknowns = (
            problem.dimension if parts is None else len(parts.cone.entries(parts.dimension)[0])
        )
        return 8.0 * (4 * count * unknowns + 3 * min(unknowns, 2 * count) ** 2)

    def iterates(
        self, problem: Problem | RankingProblem, budget: Budget, start: Iterate | None
    ) -> Iterator[Iterate]:
        split: Split
        if isinstance(problem, RankingProblem):
            split = VectorSplit(problem)
        else:
            split = MatrixSplit(problem, budget.tol)
        start = start or replace(problem.origin(), multipliers=None)
        slopes = None if start.multipliers is None else -start.multipliers
        for iteration, (state, due) in enumerate(_states(split, start, slopes, budget), start=1):
            if due or iteration >= budget.max_iter or budget.expired():
                point = split.iterate(state.x, state.stack, state.moved, state.stiffness)
                yield problem.nudged(replace(point, iteration=iteration))


def _states(
    split: Split, start: Iterate, slopes: Array | None, budget: Budget
) -> Iterator[tuple[admm.State, bool]]:
    unknowns, first = len(split.cost), admm.states(split, split.vector(start), slopes)
    stint = _FEWEST_ITERATIONS + _ITERATIONS_PER_UNKNOWN * unknowns * bool(split.copies)
    for _ in range(3):
        for done, state in enumerate(islice(first, stint), start=1):
            yield state, done % _CHECK_EVERY == 0
        if not split.copies or 8 * 5 * unknowns**2 <= budget.memory:
            with suppress(np.linalg.LinAlgError):  # ADMM goes on
                yield from newton.states(split, state)
        stint *= 5
