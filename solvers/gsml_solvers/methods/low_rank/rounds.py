"""The outer loop: fit the rank, minimise, update the multipliers, adapt the stiffness."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count

import numpy as np

from gsml_solvers.core.method import Budget
from gsml_solvers.core.metric import Factored, Iterate
from gsml_solvers.core.problem import Problem
from gsml_solvers.methods.low_rank.control import (
    FIRST_STIFFNESS,
    STIFFER,
    Aim,
    GapEstimate,
    Progress,
    Stiffness,
    adapted,
    classes_separate,
    stiffness_of,
)
from gsml_solvers.methods.low_rank.lagrangian import Lagrangian
from gsml_solvers.methods.low_rank.minimiser import Minimiser
from gsml_solvers.methods.low_rank.precision import RunningScatter, working_precision
from gsml_solvers.methods.low_rank.slack import Slack, grown
from gsml_solvers.methods.low_rank.smoothing import Smoothing, Wall
from gsml_solvers.methods.low_rank.span import minimise_ending_in_span, span_pays

_NOISE = 0.01  # the share of the gap that rounding in the dual slack may make up
_SETBACK = 2.0  # a rise of the gap after which an unfinished round is repeated
ROUGH_ROUNDS = 8  # in which the rank may still be far too low


def rounds(
    problem: Problem, budget: Budget, start: Iterate | None
) -> Iterator[tuple[Iterate, float]]:
    """The point after each round, with an estimate of its gap."""
    point, smoothing = starting_point(problem, start or _from_a_sample(problem, budget))
    assert point.multipliers is not None
    wall, points = Wall.of(problem), working_precision(problem.comparisons.points)
    slack = Slack.at(problem, point.metric.factor, problem.comparisons.scatter(point.multipliers))
    scatter = slack.scatter if smoothing.centre.any() else np.zeros_like(slack.scatter)
    running = RunningScatter(problem.comparisons, points, smoothing.centre, scatter)
    gap, spent, progress = GapEstimate(1.0, 1.0, 1.0), 0, Progress()
    minimiser, aim, repeating = Minimiser(budget), Aim(problem), False
    for number in count():
        factor = slack.pruned(point.metric.factor)
        if growing := len(wanted := slack.wanted(factor)) > 0:
            factor = grown(
                aim.problem, smoothing, slack, replace(point, metric=Factored(factor)), wanted
            )
        lagrangian = Lagrangian(
            aim.problem, points, smoothing, wall, scatter, factor, point.threshold
        )

        # There is no use in a dual slack more accurate than the multipliers that it is made of.
        pull = 0.7 * min(0.3, max(gap.mismatch, budget.tol)) * slack.unit
        if growing and number < ROUGH_ROUNDS:
            pull = np.inf
        pull += aim.discount * slack.unit
        most = budget.max_iter - spent
        if pull < np.inf and span_pays(lagrangian):
            point, settled = minimise_ending_in_span(
                minimiser, lagrangian, slack, pull, most, growing
            )
        else:
            steps, settled = minimiser.minimise(lagrangian, slack, pull, most, growing)
            point = Iterate(
                Factored(lagrangian.factor), lagrangian.multipliers(), lagrangian.threshold, steps
            )
        spent += max(1, point.iteration)
        multipliers = point.multipliers
        assert multipliers is not None
        if not (point.metric.is_finite() and np.isfinite(multipliers).all()):
            return
        point = replace(point, metric=point.metric.principal(), iteration=spent)

        factor, noise = point.metric.factor, _NOISE * min(1.0, gap.total) * slack.unit
        before = scatter, slack, gap
        scatter = running.moved_to(multipliers, noise)
        slack = Slack.at(aim.problem, factor, scatter, noise)
        earlier, gap = gap, aim.judged(GapEstimate.at(aim.problem, point, slack))
        lagging = gap.mismatch > 0.3 * max(earlier.mismatch, budget.tol)
        shares = multipliers if problem.loss.plain else multipliers / problem.loss.weights
        stiffness = adapted(smoothing.stiffness, shares, gap, lagging, settled, growing)
        yield replace(point, state=Stiffness(stiffness)), gap.total

        if progress.stalled(gap.total) or spent >= budget.max_iter:
            return
        # A round cut off in mid-descent has a better W, but multipliers that would undo several.
        repeating = not (repeating or settled or growing) and gap.total > _SETBACK * earlier.total
        if repeating:
            scatter, slack, gap = before
            smoothing = replace(smoothing, stiffness=smoothing.stiffness / STIFFER)
            continue
        smoothing = Smoothing(problem.loss, stiffness, multipliers)
        if revised := aim.revised(point, gap, budget.tol):
            aim, slack = revised, Slack.at(revised.problem, factor, scatter, noise)
        wall = replace(wall, centre=wall.multiplier(point.threshold))


def _from_a_sample(problem: Problem, budget: Budget) -> Iterate | None:
    """Where comparisons far outnumber the unknowns, a random eighth of them shows the way."""
    count = len(problem.comparisons)
    if count < 1000 * max(40, problem.dimension) or problem.loss.kinks is None:
        return None
    rows = np.sort(np.random.default_rng(0).choice(count, count // 8, replace=False))
    sample = replace(problem.subset(rows), gamma=problem.gamma / 8)
    for point, gap in rounds(sample, replace(budget, max_iter=min(budget.max_iter, 200)), None):
        if gap < 5e-3 or budget.expired():
            if not point.metric.rank or classes_separate(sample, point):
                return None  # the few comparisons that matter then are mostly not in the sample
            stiffness = 3 * stiffness_of(point)
            centre = (0.5 + stiffness * (problem.loss.kinks - problem.margins(point))).clip(0, 1)
            return replace(point, multipliers=centre * problem.loss.cap, state=Stiffness(stiffness))
    return None


def starting_point(problem: Problem, start: Iterate | None) -> tuple[Iterate, Smoothing]:
    """A point whose multipliers show where to grow, and the smoothing to begin with."""
    smoothing = Smoothing(problem.loss, FIRST_STIFFNESS, np.zeros(len(problem.comparisons)))
    if start is None or not start.metric.rank or _far_up_the_loss(problem, start):
        return replace(problem.origin(), metric=Factored.zero(problem.dimension)), smoothing
    start = replace(start, metric=Factored(start.metric.factor).principal())
    if start.multipliers is None or not problem.literal:
        start = problem.rescaled(problem.feasible(start))
        return replace(start, multipliers=smoothing.multipliers(problem.margins(start))), smoothing
    centre = start.multipliers.clip(0, problem.loss.cap)
    smoothing = Smoothing(problem.loss, stiffness_of(start), centre)
    return replace(start, multipliers=centre), smoothing


def _far_up_the_loss(problem: Problem, start: Iterate) -> bool:
    """From there the exponential loss has slopes so steep that no line search comes back."""
    if not problem.loss.each.steep:
        return False
    return not problem.objective(start) < 100 * abs(problem.objective(problem.origin()))
