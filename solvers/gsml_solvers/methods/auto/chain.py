"""What `auto` runs beyond the smallest problems: low rank first, the interior point if it pays.

How hard a problem is for the low-rank solver shows only on the way. So after each round the work
it has left is guessed from its pace so far, and set against the known cost of an exact finish.
Costs are counted in flops, not by the clock, so that a run repeats exactly.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar

from gsml_solvers.core.certificate import Certifiable
from gsml_solvers.core.method import Budget, Method
from gsml_solvers.core.metric import Iterate
from gsml_solvers.core.problem import Problem
from gsml_solvers.methods.auto.exact_generation import generate_exactly
from gsml_solvers.methods.interior_point import InteriorPoint
from gsml_solvers.methods.interior_point.linear_system import factorisation_flops
from gsml_solvers.methods.interior_point.small import is_small
from gsml_solvers.methods.low_rank.control import relaxed
from gsml_solvers.methods.low_rank.minimiser import step_flops
from gsml_solvers.methods.low_rank.rounds import rounds
from gsml_solvers.methods.low_rank.solver import LowRank, worth_certifying
from gsml_solvers.methods.working_set import WorkingSet, first_size, refine
from gsml_solvers.operators.impostors import ImpostorProblem

_NEAR = 5e-2  # a gap from which the comparisons near the kink can be told
# An interior-point iteration, fitted to timings: Python's share, the passes over vectors of length
# T, those over T x D arrays, and the factorisation.
_INTERPRETER, _PER_COMPARISON, _PER_ENTRY, _SLOWER_THAN_A_PRODUCT = 1e7, 4000, 500, 1.5
_LEFT_IF_SMALL = 0.4  # the share of the first three that the compiled iteration takes
_ITERATIONS = 15  # of a typical solve
_PATIENCE = 6  # the most exact finishes' worth of work that a crawl may waste


def interior_point_flops(problem: Problem, count: int) -> float:
    """A solve on `count` comparisons, as the flops of a matrix product that takes as long."""
    passes = _INTERPRETER + count * (_PER_COMPARISON + _PER_ENTRY * problem.dimension)
    passes *= _LEFT_IF_SMALL if is_small(problem, count) else 1.0
    factorisation = _SLOWER_THAN_A_PRODUCT * min(factorisation_flops(count, problem.dimension))
    return _ITERATIONS * (passes + factorisation)


@dataclass(frozen=True)
class Chain(Method):
    name: ClassVar[str] = "auto"
    default_max_iter: ClassVar[int] = 50_000

    def refusal(self, problem: Certifiable) -> str | None:
        return LowRank().refusal(problem)

    def iterates(
        self, problem: Problem | ImpostorProblem, budget: Budget, start: Iterate | None
    ) -> Iterator[Iterate]:
        rough = None
        if isinstance(problem, ImpostorProblem):
            for rough in LowRank().iterates(problem, budget, start):
                yield rough
            if rough is not None:
                yield from generate_exactly(problem, budget, rough)
            return
        for rough in worth_certifying(
            _while_cheaper(problem, budget, relaxed(problem, start)), budget
        ):
            yield problem.rescaled(rough)
        if rough is not None and WorkingSet().refusal(problem) is None:
            for rough in refine(problem, budget, rough):  # noqa: B020
                yield rough
        # Whatever has stalled so far, the whole problem with room for rounding may not.
        spent = 0 if rough is None else rough.iteration
        if InteriorPoint().memory(problem) <= budget.memory:
            for point in InteriorPoint().iterates(problem, budget, None):
                yield replace(point, iteration=spent + point.iteration)


def _while_cheaper(
    problem: Problem, budget: Budget, start: Iterate | None
) -> Iterator[tuple[Iterate, float]]:
    points, count, dimension = (
        len(problem.comparisons.points),
        len(problem.comparisons),
        problem.dimension,
    )
    can_select = WorkingSet().refusal(problem) is None
    for point, gap in rounds(problem, budget, start):
        yield point, gap
        # The work between rounds about doubles that of the steps.
        spent = 2 * point.iteration * step_flops(points, count, dimension, point.metric.rank)
        size, left = count, spent
        if budget.tol < gap < _NEAR:
            size = min(count, first_size(problem, point)) if can_select else count
            left = spent * math.log(gap / budget.tol) / -math.log(gap)
        # The guess vanishes near the tolerance, where a crawl must still end in a hand-over.
        if max(left, spent / _PATIENCE) > interior_point_flops(problem, size):
            subset = problem.subset(slice(size))
            if InteriorPoint().memory(subset) <= budget.memory:
                return
