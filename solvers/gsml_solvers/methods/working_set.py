"""The interior-point method on the few comparisons that sit near the hinge's kink.

At an optimum of rank r only about D r margins equal one. The others have a multiplier of zero, and
drop out, or of one, and add a fixed linear term. A rough solution tells them apart; the rest are
solved exactly, and a check of all the margins says whether any was put on the wrong side.
"""

from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from gsml_solvers.arrays import Array, Mask
from gsml_solvers.core.certificate import Certifiable
from gsml_solvers.core.method import Budget, Method
from gsml_solvers.core.metric import Iterate
from gsml_solvers.core.problem import Problem
from gsml_solvers.methods.interior_point import InteriorPoint, central_path
from gsml_solvers.methods.low_rank.control import relaxed
from gsml_solvers.methods.low_rank.rounds import rounds
from gsml_solvers.methods.needs import CLOSED_FORMS, hinge, no_barrier, unmet

# From this gap most comparisons lie on their final side of the kink. A problem that needs more
# steps to get there is one on which the low-rank solver crawls.
_ROUGH_GAP, _ROUGH_STEPS = 3e-3, 200
_TYPICAL_PER_FEATURE = 100  # thrice the unknowns at a rank of about thirty
_SPARE_ROWS = 50  # cost nothing, and keep a tiny set from being unbounded
# A whole solve takes under thirty iterations, and its complementarity never grows a hundredfold.
_LOST_AFTER, _LOST_GROWTH = 60, 1e4
# A check of all the margins costs about an iteration, so the path shrinks this much between two.
_CHECK_SHRINKAGE = 30


@dataclass(frozen=True)
class WorkingSet(Method):
    """For many comparisons and a tight tolerance. The low-rank solver gives the rough solution."""

    name: ClassVar[str] = "working_set"
    default_max_iter: ClassVar[int] = 5_000

    def refusal(self, problem: Certifiable) -> str | None:
        return unmet(problem, *CLOSED_FORMS, no_barrier, hinge)

    def memory(self, problem: Problem) -> float:
        """Peak bytes for a typical working set; its true size is known only later."""
        typical = np.arange(min(len(problem.comparisons), _TYPICAL_PER_FEATURE * problem.dimension))
        return InteriorPoint().memory(problem.subset(typical))

    def iterates(
        self, problem: Problem, budget: Budget, start: Iterate | None
    ) -> Iterator[Iterate]:
        rough, share = None, replace(budget, max_iter=min(budget.max_iter, _ROUGH_STEPS))
        for rough, gap in rounds(problem, share, relaxed(problem, start)):  # noqa: B007
            if gap < _ROUGH_GAP or budget.expired():
                break
        if rough is not None:
            yield problem.rescaled(rough)
            yield from refine(problem, budget, rough)


def first_size(problem: Problem, rough: Iterate) -> int:
    """Twice the comparisons on the kink, or thrice the unknowns; fewer may leave it unbounded."""
    assert rough.multipliers is not None
    kinks = np.count_nonzero((rough.multipliers > 0) & (rough.multipliers < problem.loss.cap))
    return max(2 * int(kinks), 3 * problem.dimension * rough.metric.rank) + _SPARE_ROWS


def refine(problem: Problem, budget: Budget, rough: Iterate) -> Iterator[Iterate]:
    """Exact solves on a growing working set, chosen around a rough solution with multipliers."""
    assert rough.multipliers is not None
    near, far = problem.comparisons.distances(rough.metric.factor)
    margins = problem.margins(rough)
    kinks, cap = problem.loss.kinks, problem.loss.cap
    remoteness = np.abs(margins - kinks) / (near + far + (np.abs(kinks) + abs(rough.threshold)))
    violated = margins < kinks
    working = rough.multipliers != violated * cap
    size = first_size(problem, rough)
    scale, spent = abs(problem.objective(rough)), rough.iteration
    while True:
        if 2 * size >= len(margins):
            working[:] = True
        else:
            working[np.argpartition(np.where(working, -1, remoteness), size)[:size]] = True
        listed = problem.subset(working)
        if InteriorPoint().memory(listed) > budget.memory:
            return
        held = (violated & ~working) * cap
        last, misplaced = yield from _solve_on(problem, listed, working, held, scale, budget, spent)
        if working.all():
            yield problem.rescaled(last)
            return
        spent = last.iteration
        if 0 < misplaced.sum() <= size:
            working |= misplaced
            size = int(1.2 * working.sum())
        else:  # the solution ran far from the rough one, so what it misplaced says little
            size *= 3


def _solve_on(
    problem: Problem,
    listed: Problem,
    working: Mask,
    held: Array,
    scale: float,
    budget: Budget,
    spent: int,
) -> Generator[Iterate, None, tuple[Iterate, Mask]]:
    """Follow the central path until misplaced comparisons make up most of the remaining error."""
    signs = problem.comparisons.signs
    held_signs = 0.0 if signs is None else float(held @ signs)
    misplaced, checked_at = np.zeros(len(held), dtype=bool), 0.1 * scale / _CHECK_SHRINKAGE
    first = None
    for step, remaining in central_path(listed, problem.comparisons.scatter(held), held_signs):
        multipliers = held.copy()
        multipliers[working] = step.multipliers
        point = replace(step, multipliers=multipliers, iteration=spent + step.iteration)
        first = first or remaining
        # Too few comparisons can leave the problem unbounded, and then the path never settles.
        if remaining > _LOST_GROWTH * first or (step.iteration > _LOST_AFTER and not working.all()):
            break
        due = remaining < max(checked_at / _CHECK_SHRINKAGE, 2 * budget.tol * scale)
        if due or point.iteration >= budget.max_iter or budget.expired():
            yield point
            checked_at, shortfall = remaining, problem.loss.kinks - problem.margins(point)
            errors = np.where(
                working, 0, problem.loss.cap * np.maximum(shortfall, 0) - held * shortfall
            )
            misplaced = errors > 0
            if errors.sum() > max(10 * remaining, 0.5 * budget.tol * scale):
                break
    return point, misplaced
