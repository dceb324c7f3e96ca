"""The outer loop: minimise, update the multipliers, fit the rank, adapt the stiffness."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count, islice

import numpy as np

from gsml_solvers.arrays import Array
from gsml_solvers.method import Budget
from gsml_solvers.methods.low_rank.lagrangian import Lagrangian
from gsml_solvers.methods.low_rank.lbfgs import descend
from gsml_solvers.methods.low_rank.preconditioner import FeatureBasis, Preconditioner
from gsml_solvers.methods.low_rank.slack import Slack, grown
from gsml_solvers.methods.low_rank.smoothing import Floor, Smoothing
from gsml_solvers.metric import Iterate, Metric
from gsml_solvers.problem import Problem, Threshold
from gsml_solvers.special import XingProblem

P = dict(sigma=0.3, steps=100, red=0.2, up=3.0, tg=0.7, verbose=0, refit=3)
_PATIENCE = 40  # rounds without progress before giving up


def rounds(problem: Problem, budget: Budget, start: Iterate | None) -> Iterator[tuple[Iterate, float]]:
    """The point after each round, with an estimate of its gap."""
    point, smoothing = _starting_point(problem, start)
    assert point.multipliers is not None
    bounded = problem.threshold is Threshold.AT_LEAST_ONE
    floor = Floor(float(len(problem.comparisons))) if bounded else Floor()
    points = _working_precision(problem.comparisons.points)
    slack = Slack.at(problem, point.metric.factor, point.multipliers)
    scatter = slack.scatter if smoothing.centre.any() else np.zeros_like(slack.scatter)
    mismatch, spent, best, best_round = 1.0, 0, np.inf, 0
    for number in count():
        factor = slack.pruned(point.metric.factor)
        if len(wanted := slack.wanted(factor)):
            factor = grown(problem, smoothing, slack, replace(point, metric=Metric(factor)), wanted)
        lagrangian = Lagrangian(problem, points, smoothing, floor, scatter, factor, point.threshold)
        curvatures = smoothing.curvatures(lagrangian.multipliers())
        if len(wanted) or number % P["refit"] == 0:
            basis = FeatureBasis.fit(problem.comparisons, slack, curvatures, points.dtype)

        steps, settled = 0, False
        descent = descend(lagrangian, Preconditioner(basis, factor, curvatures.sum()))
        allowed = P["tg"] * max(mismatch, budget.tol) * slack.unit if mismatch < 0.1 else np.inf
        for gradient, shrinkage in islice(descent, min(P["steps"], budget.max_iter - spent)):
            steps += 1
            settled = shrinkage <= P["red"] and _worst_pull(lagrangian.factor, gradient) <= allowed
            if settled or budget.expired():
                break

        spent += max(1, steps)
        multipliers, stiffness = lagrangian.multipliers(), smoothing.stiffness
        point = Iterate(Metric(lagrangian.factor), multipliers, lagrangian.threshold, spent)
        if not (point.metric.is_finite() and np.isfinite(multipliers).all()):
            return
        slack = Slack.at(problem, lagrangian.factor, multipliers)
        earlier, mismatch = mismatch, _mismatch(problem, point, multipliers)
        if P["verbose"]: print(spent, len(factor), f"s={stiffness:.2g} p={mismatch:.1e} d={slack.infeasibility:.1e} kink={np.count_nonzero(curvatures)} new={len(wanted)} scr={len(lagrangian.margins)}")

        # A stiffer band closes the mismatch sooner, but makes the inner problem harder.
        lagging = mismatch > 0.3 * max(earlier, budget.tol)
        balance = mismatch / max(slack.infeasibility, 1e-300)
        if lagging and balance > (3.0 if not settled else 1.0 if len(wanted) else 0.2):
            stiffness *= P["up"]
        elif not settled and not len(wanted) and balance < 0.3:
            stiffness /= P["up"]
        gap = mismatch + slack.infeasibility
        if gap < 0.9 * best:
            best, best_round = gap, number
        yield replace(point, stiffness=stiffness), gap
        if number > best_round + _PATIENCE or spent >= budget.max_iter:
            return
        smoothing, scatter = Smoothing(problem.loss, stiffness, multipliers), slack.scatter
        floor = replace(floor, centre=floor.multiplier(point.threshold))


def _starting_point(problem: Problem, start: Iterate | None) -> tuple[Iterate, Smoothing]:
    """A point whose multipliers show where to grow, and the smoothing to begin with."""
    smoothing = Smoothing(problem.loss, P["sigma"], np.zeros(len(problem.comparisons)))
    if start is None or not start.metric.rank:
        return replace(problem.origin(), metric=Metric.zero(problem.dimension)), smoothing
    if start.multipliers is None or isinstance(problem, XingProblem):
        start = problem.rescaled(problem.feasible(start))
        return replace(start, multipliers=smoothing.multipliers(problem.margins(start))), smoothing
    centre = start.multipliers.clip(0, problem.loss.cap)
    stiffness = max(P["sigma"], start.stiffness or 0)
    return replace(start, multipliers=centre), Smoothing(problem.loss, stiffness, centre)


def _working_precision(points: Array) -> np.ndarray:
    """Single precision, where products with the points are the main cost and safely in range."""
    if points.size < 50_000:
        return points
    sizes = np.abs(points).max(axis=0)
    return points.astype(np.float32) if sizes.min() > 1e-4 * sizes.max() and 1e-8 < sizes.max() < 1e8 else points


def _mismatch(problem: Problem, point: Iterate, multipliers: Array) -> float:
    """The part of the gap that is due to multipliers which are not the loss's slopes."""
    margins = problem.margins(point)
    loss = problem.loss.value(margins).sum()
    excess = loss + multipliers @ margins - problem.loss.dual(multipliers).sum()
    return float(excess / (abs(loss + problem.penalty(point.metric)) or 1.0))


def _worst_pull(factor: Array, gradient: Array) -> float:
    """The most negative eigenvalue of the dual slack within the factor's span, negated."""
    lengths = np.linalg.norm(factor, axis=1)
    within = gradient[:-1].reshape(factor.shape) @ factor.T / np.outer(lengths, lengths)
    return -float(np.linalg.eigvalsh(within + within.T).min(initial=0.0)) / 4
