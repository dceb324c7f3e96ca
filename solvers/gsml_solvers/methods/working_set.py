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
from gsml_solvers.core.method import Budget, Method
from gsml_solvers.core.metric import Iterate
from gsml_solvers.core.problem import Certifiable, Problem
from gsml_solvers.losses import Hinge
from gsml_solvers.methods.interior_point import InteriorPoint, central_path
from gsml_solvers.methods.low_rank.control import relaxed
from gsml_solvers.methods.low_rank.rounds import rounds
from gsml_solvers.methods.scope import outside_psd_form
from gsml_solvers.special import XingProblem

_ROUGH_GAP, _ROUGH_STEPS = 3e-3, 200


@dataclass(frozen=True)
class WorkingSet(Method):
    """For many comparisons and a tight tolerance. The low-rank solver gives the rough solution."""

    name: ClassVar[str] = "working_set"
    default_max_iter: ClassVar[int] = 5_000

    def refusal(self, problem: Certifiable) -> str | None:
        if (reason := outside_psd_form(problem)) is not None:
            return reason
        assert isinstance(problem, Problem)
        if isinstance(problem, XingProblem) or not isinstance(problem.loss, Hinge):
            return "it sorts the comparisons by the kink of a hinge loss on each"
        return None

    def memory(self, problem: Problem) -> float:
        """Peak bytes for a typical working set; its true size is known only later."""
        typical = np.arange(min(len(problem.comparisons), 100 * problem.dimension))
        return InteriorPoint().memory(
            replace(problem, comparisons=problem.comparisons.subset(typical))
        )

    def iterates(
        self, problem: Problem, budget: Budget, start: Iterate | None
    ) -> Iterator[Iterate]:
        rough, share = None, replace(budget, max_iter=min(budget.max_iter, _ROUGH_STEPS))
        for rough, gap in rounds(problem, share, relaxed(start)):  # noqa: B007
            if gap < _ROUGH_GAP or budget.expired():
                break
        if rough is not None:
            yield problem.rescaled(rough)
            yield from refine(problem, budget, rough)


def first_size(problem: Problem, rough: Iterate) -> int:
    """Twice the comparisons on the kink, or thrice the unknowns; fewer may leave it unbounded."""
    assert rough.multipliers is not None
    kinks = np.count_nonzero((rough.multipliers > 0) & (rough.multipliers < 1))
    return max(2 * int(kinks), 3 * problem.dimension * rough.metric.rank) + 50


def refine(problem: Problem, budget: Budget, rough: Iterate) -> Iterator[Iterate]:
    """Exact solves on a growing working set, chosen around a rough solution with multipliers."""
    assert rough.multipliers is not None
    near, far = problem.comparisons.distances(rough.metric.factor)
    margins = problem.margins(rough)
    remoteness = np.abs(margins - 1) / (near + far + 1 + abs(rough.threshold))
    violated = margins < 1
    working = rough.multipliers != violated
    size = first_size(problem, rough)
    scale, spent = problem.objective(rough), rough.iteration
    while True:
        if 2 * size >= len(margins):
            working[:] = True
        else:
            working[np.argpartition(np.where(working, -1, remoteness), size)[:size]] = True
        listed = replace(problem, comparisons=problem.comparisons.subset(working))
        if InteriorPoint().memory(listed) > budget.memory:
            return
        held = (violated & ~working).astype(float)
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
    misplaced, checked_at = np.zeros(len(held), dtype=bool), scale / 300
    first = None
    for step, remaining in central_path(listed, problem.comparisons.scatter(held), held_signs):
        multipliers = held.copy()
        multipliers[working] = step.multipliers
        point = replace(step, multipliers=multipliers, iteration=spent + step.iteration)
        first = first or remaining
        # Too few comparisons can leave the problem unbounded, and then the path never settles.
        if remaining > 1e4 * first or (step.iteration > 60 and not working.all()):
            break
        due = remaining < max(checked_at / 30, 2 * budget.tol * scale)
        if due or point.iteration >= budget.max_iter or budget.expired():
            yield point
            checked_at, shortfall = remaining, 1 - problem.margins(point)
            errors = np.where(working, 0, np.maximum(shortfall, 0) - held * shortfall)
            misplaced = errors > 0
            if errors.sum() > max(10 * remaining, 0.5 * budget.tol * scale):
                break
    return point, misplaced
