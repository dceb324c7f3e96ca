"""The outer loop: fit the ranks, minimise, update the multipliers, adapt the penalty parameters."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count
from typing import cast

import numpy as np

from gsml_solvers.core.method import Budget
from gsml_solvers.core.metric import Iterate, Metric
from gsml_solvers.core.problem import Problem
from gsml_solvers.core.term import Term
from gsml_solvers.methods.impostor_generation import separates
from gsml_solvers.methods.low_rank.entries import Entries
from gsml_solvers.methods.low_rank.factor import Factor
from gsml_solvers.methods.low_rank.gap import (
    GROWTH,
    GapEstimate,
    measured,
    revise_discount,
    surveyed,
)
from gsml_solvers.methods.low_rank.lagrangian import Lagrangian
from gsml_solvers.methods.low_rank.parametrisation import Parametrisation
from gsml_solvers.methods.low_rank.span import SpanMinimiser
from gsml_solvers.methods.low_rank.start import first_round, sized
from gsml_solvers.methods.low_rank.wide import WideFactor
from gsml_solvers.methods.prox_terms import has_factor, prox_terms

_ROUGH_ROUNDS = 8  # in which the rank may still be far too low
_PATIENCE = 40  # rounds without progress before giving up


def rounds(
    problem: Problem, budget: Budget, start: Iterate | None
) -> Iterator[tuple[Iterate, float]]:
    """The point after each round, with an estimate of its gap. Its `state` holds the sigmas."""
    terms = prox_terms(problem, budget.tol, factors=True)
    start = start or _from_a_sample(problem, budget)
    values, smoothings, objective = first_round(problem, terms, start)
    blocks = [_parametrised(problem, b, terms, value, budget) for b, value in enumerate(values)]
    surveyed(blocks, smoothings, objective, gap=1.0)
    gap = GapEstimate(np.full(len(terms), 1 / len(terms)))
    minimiser = SpanMinimiser(problem, budget)
    spent, best, best_round = 0, np.inf, 0
    for number in count():
        lagrangian = Lagrangian(blocks, smoothings)
        # There is no use in a dual slack more accurate than the multipliers that it is made of.
        rough = lagrangian.growing and number < _ROUGH_ROUNDS
        tolerance = np.inf if rough else 0.7 * min(0.3, max(gap.mismatch, budget.tol))
        steps, settled = minimiser.minimise(lagrangian, tolerance, budget.max_iter - spent)
        spent, multipliers = spent + max(1, steps), lagrangian.multipliers()
        point = problem.at_values([block.value() for block in blocks])
        if not (point.is_finite() and all(np.isfinite(a).all() for a in multipliers)):
            return

        duals = tuple(multipliers[1 : len(problem.terms)])
        point = replace(point, multipliers=multipliers[0], duals=duals, iteration=spent)
        mismatches, objective = measured(problem, smoothings, point, multipliers)
        smoothings = [replace(s, centre=a) for s, a in zip(smoothings, multipliers, strict=True)]
        infeasibility, overlap = surveyed(blocks, smoothings, objective, gap.total)
        earlier, gap = gap, GapEstimate(mismatches, infeasibility, overlap)
        changes = gap.changes(earlier, budget.tol, settled, lagrangian.growing)
        smoothings = [
            s.adapted(c, settled) for s, c in zip(smoothings, changes.tolist(), strict=True)
        ]
        yield replace(point, state=tuple(s.sigma for s in smoothings)), gap.total

        if gap.total < 0.9 * best:
            best, best_round = gap.total, number
        if number > best_round + _PATIENCE or spent >= budget.max_iter:
            return
        if revise_discount(problem, blocks, gap.total, objective, budget.tol):
            surveyed(blocks, smoothings, objective, gap.total)
        values = sized(problem, terms, problem.values(point))
        smoothings = [smoothing.rescaled(values, objective) for smoothing in smoothings]


def _parametrised(
    problem: Problem, b: int, terms: Sequence[Term], value: Metric, budget: Budget
) -> Parametrisation:
    if not has_factor(problem.blocks[b]):
        return Entries(problem, b, value)
    if b in terms[0].maps and terms[0].maps[b].matrix_free:
        return WideFactor(problem, value, budget)
    return Factor(problem, b, terms, value)


def _from_a_sample(problem: Problem, budget: Budget) -> Iterate | None:
    """Where comparisons far outnumber the unknowns, a random eighth of them shows the way.

    That halves the time of a rough solve.
    """
    count, loss = problem.count, problem.loss
    many = problem.is_single_metric and count >= 1000 * max(40, problem.dimension)
    if not many or loss.kinks is None:
        return None
    rows = np.sort(np.random.default_rng(0).choice(count, count // 8, replace=False))
    sample = replace(problem.subset(rows), gamma=problem.gamma / 8)
    for point, gap in rounds(sample, replace(budget, max_iter=min(budget.max_iter, 200)), None):
        if gap < 5e-3 or budget.expired():
            if not point.metric.rank or separates(sample, point):
                return None  # the few comparisons that matter then are mostly not in the sample
            first, *others = cast(tuple[float, ...], point.state)
            centre = (0.5 + GROWTH * first * (loss.kinks - problem.margins(point))).clip(0, 1)
            duals, state = tuple(8 * a for a in point.duals), (GROWTH * first, *others)
            return replace(point, multipliers=centre * loss.cap, duals=duals, state=state)
    return None
