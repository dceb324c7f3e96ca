"""What `auto` runs, chosen by a problem's size and by what its parts can do.

How hard a problem is for the low-rank solver shows only on the way. So after each round the work
it has left is guessed from its pace so far, and set against the known cost of an exact finish.
Costs are counted in flops, not by the clock, so that a run repeats exactly.
"""

import math
from dataclasses import dataclass
from typing import ClassVar

from gsml_solvers.core.method import Budget, Method
from gsml_solvers.core.metric import Iterate, Metric
from gsml_solvers.core.problem import Problem
from gsml_solvers.methods.closed_form import ClosedForm
from gsml_solvers.methods.column_generation import ColumnGeneration, RayGeneration
from gsml_solvers.methods.combinators import Then
from gsml_solvers.methods.impostor_generation import OnImpostors
from gsml_solvers.methods.interior_point import InteriorPoint
from gsml_solvers.methods.interior_point.linear_system import factorisation_flops
from gsml_solvers.methods.interior_point.small import is_small
from gsml_solvers.methods.low_rank import LowRank
from gsml_solvers.methods.low_rank.minimiser import step_flops
from gsml_solvers.methods.newton import Newton
from gsml_solvers.methods.splitting import Splitting
from gsml_solvers.methods.splitting.solver import system_size
from gsml_solvers.methods.working_set import NearTheKink, first_size

_SMALL = 6e8  # flops; up to here an exact solve costs no more than the low-rank solver's overheads
_NEAR = 5e-2  # a gap from which the comparisons near the kink can be told
# An interior-point iteration, fitted to timings: Python's share, the passes over vectors of length
# T, those over T x D arrays, and the factorisation.
_INTERPRETER, _PER_COMPARISON, _PER_ENTRY, _SLOWER_THAN_A_PRODUCT = 1e7, 4000, 500, 1.5
_LEFT_IF_SMALL = 0.4  # the share of the first three that the compiled iteration takes
_ITERATIONS, _MOST_ITERATIONS = 15, 60  # of a typical interior-point solve, and of a sound one
_SPLITTING_ITERATIONS, _SPLITTING_FACTORISATIONS = 200, 6  # of a typical solve
_NEWTON_PATIENCE, _SPLITTING_PATIENCE, _LOW_RANK_PATIENCE = 100, 500, 1500
_STEPS_PER_SQUARED_DIGIT = 20  # some 200 to a gap of 1e-3, and 700 to 1e-6
_FLOPS_PER_SECOND = 2e10  # a modest guess, used only under a time limit
_PATIENCE = 6  # the most exact finishes' worth of work that a crawl may waste
# From this gap most comparisons lie on their final side of the kink. A problem that needs more
# steps to get there is one on which the low-rank solver crawls.
_ROUGH_GAP, _ROUGH_STEPS = 3e-3, 200


def auto(problem: Problem, memory: float, seconds: float = math.inf) -> Method:
    """Given `seconds`, it runs no method that would be unable to stop for a good part of them."""
    if problem.matrix_free:
        return LowRank()
    if not problem.losses[0].listed:
        return Then((LowRank(), OnImpostors(InteriorPoint()), OnImpostors(Splitting())))
    for special in (ClosedForm(), RayGeneration(), ColumnGeneration()):
        if special.takes(problem, memory):
            return special
    if Newton().takes(problem, memory):  # under a very weak barrier it crawls along the boundary
        return Then((Then((Newton(),), _NEWTON_PATIENCE), LowRank()))
    if _exact_flops(problem, problem.count) / _ITERATIONS > _FLOPS_PER_SECOND * seconds:
        return Then((LowRank(),))
    finish: tuple[Method, ...] = (InteriorPoint(),)
    if problem.form.barrier:  # under which the interior point may lose its way
        finish = Then(finish, _MOST_ITERATIONS), Splitting()
    alone = finish
    if not InteriorPoint().takes(problem, memory):
        finish = (Splitting(),)
        # What ADMM has not solved soon, the low-rank solver often has.
        alone = Then(finish, _SPLITTING_PATIENCE), Then((LowRank(),), _LOW_RANK_PATIENCE), *finish
    if finish[0].takes(problem, memory) and _exact_flops(problem, problem.count) < _SMALL:
        return Then(alone)
    return Then((LowRank(until=_exact_is_cheaper), NearTheKink(), *finish))


@dataclass(frozen=True)
class WorkingSet(Then):
    """For many comparisons and a tight tolerance: a rough low-rank solve, then an exact one."""

    methods: tuple[Method, ...] = (
        LowRank(
            until=lambda _, __, point, gap: gap < _ROUGH_GAP or point.iteration >= _ROUGH_STEPS
        ),
        NearTheKink(),
    )
    name: ClassVar[str] = "working_set"

    def refusal(self, problem: Problem) -> str | None:
        return NearTheKink().refusal(problem)

    def memory(self, problem: Problem) -> float:
        return NearTheKink().memory(problem)


def _exact_flops(problem: Problem, count: int) -> float:
    """A solve on `count` comparisons, as the flops of a matrix product that takes as long."""
    if InteriorPoint().refusal(problem):
        rows, unknowns = system_size(problem)
        side = min(rows, unknowns)
        cubes = sum(b.shape[0] ** 3 for b in problem.blocks if b.cone.rotates)
        iteration = _INTERPRETER / 10 + 1000 * rows + 10 * side**2 + 60 * cubes
        factorisation = rows * unknowns * (side + 200.0)
        return _SPLITTING_ITERATIONS * iteration + _SPLITTING_FACTORISATIONS * factorisation
    passes = _INTERPRETER + count * (_PER_COMPARISON + _PER_ENTRY * problem.dimension)
    passes *= _LEFT_IF_SMALL if is_small(problem, count) else 1.0
    factorisation = _SLOWER_THAN_A_PRODUCT * min(factorisation_flops(count, problem.dimension))
    return _ITERATIONS * (passes + factorisation)


def _exact_is_cheaper(problem: Problem, budget: Budget, point: Iterate, gap: float) -> bool:
    # The work between rounds about doubles that of the steps.
    step = 2 * sum(_step_flops(problem, *each) for each in enumerate(point.metric.blocks))
    size, left = problem.count, float(point.iteration)
    if budget.tol < gap < _NEAR:
        size = size if NearTheKink().refusal(problem) else min(size, first_size(problem, point))
        left *= math.log(gap / budget.tol) / -math.log(gap)
    # The guess vanishes near the tolerance, where a crawl must still end in a hand-over.
    left = max(left, point.iteration / _PATIENCE, _foreseen_steps(problem, budget.tol))
    if left * step <= _exact_flops(problem, size):
        return False
    if InteriorPoint().refusal(problem):
        return Splitting().takes(problem, budget.memory)
    return InteriorPoint().memory(problem.subset(slice(size))) <= budget.memory


def _foreseen_steps(problem: Problem, tol: float) -> float:
    """Under a penalty that is known by its prox, the low-rank solver's last digits are always slow.

    ADMM gains little from a rough start, so it should take over early; less so where rows far
    outnumber the unknowns, which slows ADMM too.
    """
    rows, unknowns = system_size(problem)
    steps = _STEPS_PER_SQUARED_DIGIT * math.log10(tol) ** 2 / max(1, rows / unknowns / 2) ** 0.5
    return steps if len(problem.terms) > len(problem.losses) and not problem.form.barrier else 0.0


def _step_flops(problem: Problem, b: int, value: Metric) -> float:
    block, operators = problem.blocks[b], [t.maps[b] for t in problem.losses if b in t.maps]
    points = sum(len(operator.points) for operator in operators if operator.points is not None)
    rank = 1 if block.is_vector else value.rank if block.cone.factored else value.dimension
    return step_flops(points, sum(map(len, operators)), value.dimension, rank)
