"""Constraint generation: solve on the impostors met so far, scan for more, repeat."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gsml_solvers.arrays import Array, Indices
from gsml_solvers.core.method import Budget
from gsml_solvers.core.metric import Factored, Iterate, Metric
from gsml_solvers.methods.low_rank.control import classes_separate
from gsml_solvers.methods.low_rank.rounds import rounds
from gsml_solvers.operators.impostors import ImpostorProblem

_WIDEN = 1.15  # impostors this much beyond the margin are listed too, as they may come in
_FIRST_IMPOSTORS = 8  # listed for each anchor at first; the allowance triples at each scan
_BYTES_PER_TRIPLET = 250


def generate(
    problem: ImpostorProblem, budget: Budget, start: Iterate | None
) -> Iterator[tuple[Iterate, float]]:
    """Points with multipliers on their support, each with an estimate of its gap."""
    room, most = budget.memory / _BYTES_PER_TRIPLET, _FIRST_IMPOSTORS
    if start is not None and not start.metric.rank:
        start = None
    keys, multipliers = np.zeros(0, dtype=np.intp), np.zeros(0)
    if start is None:
        found = problem.scan(_typical_metric(problem), 2.0, most)[1]
    else:
        found = problem.scan(start.metric, _WIDEN, most)[1]
        if start.support is not None and start.multipliers is not None:
            keys, multipliers = problem.keys(start.support), start.multipliers
    if not len(found):  # the classes lie far apart
        found = problem.scan(_typical_metric(problem), np.inf, 1)[1]
    point, spent, missing = start, 0, 1.0

    while spent < budget.max_iter:
        keys, multipliers = _merged(keys, multipliers, found)
        support = problem.triplets(keys)
        listed = problem.restricted(support)
        if point is not None:
            point = replace(point, multipliers=multipliers if multipliers.any() else None)
        before, share = spent, replace(budget, max_iter=budget.max_iter - spent)
        for point, gap in rounds(listed, share, point):  # noqa: B020
            spent = before + point.iteration
            hurried = spent >= budget.max_iter or budget.expired()
            if gap > max(missing / 2, 0.8 * budget.tol) and not hurried:
                continue
            answer = listed.rescaled(point) if classes_separate(listed, point) else point
            loss, found = problem.scan(answer.metric, _WIDEN, most, room / 2)
            # The share of the objective that comes from triplets not yet listed.
            missing = 1 - listed.objective(answer) / (loss + listed.regulariser(answer.metric))
            yield replace(answer, support=support, iteration=spent), gap + missing
            if missing > max(0.3 * gap, 1e-12):
                break
            missing = 0.3 * gap
        else:
            if point is not None and spent > before:  # the rounds gave up; this is how far they got
                yield replace(listed.rescaled(point), support=support, iteration=spent), 1.0
            return
        assert point.multipliers is not None
        multipliers = point.multipliers
        crowded = np.count_nonzero(multipliers) + len(found) > room
        if crowded or (most >= len(problem.points) and np.isin(found, keys).all()):
            return  # the triplets that are missing do not fit in memory
        most = min(3 * most, len(problem.points))


def _merged(keys: Indices, multipliers: Array, found: Indices) -> tuple[Indices, Array]:
    """The triplets that carry a multiplier, and those just found."""
    carrying = multipliers > 0
    merged = np.sort(np.concatenate([keys[carrying], found]))
    merged = merged[np.diff(merged, prepend=-1) > 0]
    carried = np.zeros(len(merged))
    carried[np.searchsorted(merged, keys[carrying])] = multipliers[carrying]
    return merged, carried


def _typical_metric(problem: ImpostorProblem) -> Metric:
    """The identity, scaled so that target pairs are a margin apart on average."""
    anchors, near = problem.targets.T
    typical = np.sum((problem.points[anchors] - problem.points[near]) ** 2) / len(anchors)
    return Factored(np.eye(problem.dimension) / np.sqrt(typical or 1.0))
