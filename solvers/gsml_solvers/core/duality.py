"""The lower bound of a `Problem`, by weak duality.

Each loss, each term of the penalty without a closed form, and each limit is replaced by a linear
function below it. What is left, with S = sum_t a_t A_t,

    constant + form(W) - <S - sum_k G_k - sum_j lambda_j C_j, W>,

is minimised over the cone. If that is unbounded, the guess is first mixed with one for which it
is not. The matrix after the minus sign is called the pull.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from gsml_solvers.arrays import Array
from gsml_solvers.core.metric import Duals, Iterate
from gsml_solvers.core.penalty import off_the_barrier, probe_at
from gsml_solvers.linalg.psd import EPSILON, eigenvalue_ceiling, log_determinant, symmetric_part

if TYPE_CHECKING:
    from gsml_solvers.core.problem import Problem

_SHARES_GIVEN_UP = (0.0, 1e-10, 1e-8, 1e-7, 4e-7, 3e-6, 3e-5, 1e-3, 3e-2, 0.5, 1.0)


@dataclass(frozen=True, eq=False)
class _Minorant:
    """The linear stand-ins. Any mixture of two is another."""

    multipliers: Array
    levels: Array  # h_t
    scatter: Array
    slopes: Array  # the G_k, (K, D, D)
    constants: Array  # of the terms, (K,)
    prices: Array
    doubt: Array  # the pull is off by less than diag(doubt), either way

    def mixed(self, other: _Minorant, share: float) -> _Minorant:
        """`share` of this one, and the rest of the other."""
        if share == 1:
            return self
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return _Minorant(*(share * own + (1 - share) * others for own, others in pairs))


def lower_bound(problem: Problem, iterate: Iterate) -> float:
    duals = iterate.duals or Duals()
    W = iterate.metric.matrix() if problem.other_terms else np.zeros((0, 0))
    probes = duals.probes
    if [V.shape for V, _ in probes] != [W.shape] * len(problem.other_terms):
        probes = (probe_at(W),) * len(problem.other_terms) if problem.other_terms else ()
    guess = _minorant(problem, iterate, iterate.multipliers, probes, duals.prices)
    if guess is None:
        return -np.inf
    if problem.form.curved:
        return _curved_bound(problem, iterate, guess, duals.slack)
    if problem.cone.definite:
        return _linear_bound(problem, iterate, guess, W)
    if problem.other_terms:
        return _absorbed_by_a_term(problem, iterate, guess, W)
    return _absorbed_by_the_loss(problem, iterate, guess)


def loss_minorant(
    problem: Problem, iterate: Iterate, multipliers: Array | None
) -> tuple[Array, Array] | None:
    """Multipliers and levels, with sum a y = 0 for a free mu and <= 0 for mu >= 1."""
    zeros, loss, signs = np.zeros(len(problem.comparisons)), problem.loss, problem.comparisons.signs
    if multipliers is None or not np.isfinite(multipliers).all():
        multipliers = zeros
    margins = zeros if loss.each.has_dual else problem.margins(iterate)
    multipliers, levels = loss.minorant(multipliers, margins)
    if signs is None:
        return multipliers, levels
    imbalance = multipliers @ signs
    if imbalance > 0 or (imbalance < 0 and problem.lowest_threshold == -np.inf):
        # The heavier side is mixed with multipliers that pull the other way, or not at all.
        lighter = zeros if loss.each.has_dual else multipliers - 4 * imbalance * signs
        resting, resting_levels = loss.minorant(lighter, margins)
        relief = np.maximum((multipliers - resting) * signs / imbalance, 0)
        if not relief.sum() >= 1 - 1e-12:
            return None
        share = (relief > 0) / max(relief.sum(), 1.0)
        multipliers = multipliers + share * (resting - multipliers)
        levels = levels + share * (resting_levels - levels)
    return multipliers, levels


def _minorant(
    problem: Problem,
    iterate: Iterate,
    multipliers: Array | None,
    probes: tuple[tuple[Array, float], ...],
    prices: Array | None,
) -> _Minorant | None:
    if (found := loss_minorant(problem, iterate, multipliers)) is None:
        return None
    dimension, count = problem.dimension, len(problem.other_terms)
    slopes, constants = np.zeros((count, dimension, dimension)), np.zeros(count)
    doubt = rounding(problem, found[0])
    for k, ((weight, term), probe) in enumerate(zip(problem.other_terms, probes, strict=False)):
        slope, constant, error = term.minorant(*probe)
        doubt += weight * symmetric_part(error).sum(axis=0)
        slopes[k], constants[k] = weight * slope, weight * constant
    limits = 0 if problem.limits is None else len(problem.limits.bounds)
    prices = np.zeros(limits) if prices is None or len(prices) != limits else prices.clip(0)
    scatter = problem.comparisons.scatter(found[0]) if found[0].any() else 0 * problem.cost
    minorant = _Minorant(*found, scatter, slopes, constants, prices, doubt)
    return minorant if all(np.isfinite(p).all() for p in (scatter, slopes, prices, doubt)) else None


def loss_constant(problem: Problem, multipliers: Array) -> float:
    """The bound from multipliers known to be feasible, for a loss with a dual and nothing else."""
    nothing = np.zeros(0)
    return _constant(problem, _Minorant(multipliers, *[nothing] * 6))


def _constant(problem: Problem, minorant: _Minorant) -> float:
    multipliers, signs = minorant.multipliers, problem.comparisons.signs
    levels = problem.loss.dual(multipliers) if problem.loss.each.has_dual else minorant.levels
    terms = [levels.sum(), *minorant.constants, problem.form.constant]
    if signs is not None:
        terms.append(-multipliers @ signs)
    if problem.limits is not None:
        terms.append(-minorant.prices @ problem.limits.bounds)
    return float(sum(terms) - 4 * EPSILON * sum(map(abs, terms)))


def _pull(problem: Problem, minorant: _Minorant) -> Array:
    pull = minorant.scatter
    if problem.other_terms:
        pull = pull - symmetric_part(minorant.slopes.sum(axis=0))
    if problem.limits is not None:
        pull = pull - np.tensordot(minorant.prices, problem.limits.matrices, 1)
    return pull


def rounding(problem: Problem, multipliers: Array) -> Array:
    """A vector d such that the computed C - S is off by less than diag(d), either way."""
    cost = np.abs(np.diag(problem.cost))
    sizes = problem.comparisons.term_sizes(multipliers, negligible=1e-10 / EPSILON * cost.min())
    return 2 * EPSILON * np.sqrt(problem.dimension) * (sizes + cost)


def _linear_bound(problem: Problem, iterate: Iterate, guess: _Minorant, W: Array) -> float:
    """The cost less the pull must lie in the dual cone."""
    cone, cost, terms = problem.cone, problem.cost, problem.other_terms
    doubt = np.diag(guess.doubt)
    pull = _pull(problem, guess) + doubt
    if cone.in_dual(cost - pull):
        return _constant(problem, guess)
    if len(terms) == 1 and terms[0][1].entrywise and not cost.any():
        # The best subgradient of this term need not be guessed.
        guess = replace(guess, slopes=0 * guess.slopes, constants=0 * guess.constants)
        norm = cone.dual_norm(_pull(problem, guess) + np.diag(rounding(problem, guess.multipliers)))
        zero = _minorant(problem, iterate, None, (), None)
        if norm is not None and zero is not None:
            return _constant(problem, guess.mixed(zero, terms[0][0] / max(terms[0][0], norm)))
    # Far out along I, a penalty that holds W back has a slope strictly inside the dual cone.
    size = 2 * float(np.abs(W).sum(axis=0).max(initial=0.0) or 1.0)
    sizes = (size, 1e3 * size, 1e6 * size) if terms else (size,)
    trials: list[tuple[float, Array | None]] = [(size, None) for size in sizes]
    if problem.limits is not None:
        trials.append((size, 2 * guess.prices))
    for size, prices in trials:
        probes = ((size * np.eye(len(W)), size / 1e3),) * len(terms)
        if anchor := _minorant(problem, iterate, problem.anchor, probes, prices):
            resting = _pull(problem, anchor) + np.diag(anchor.doubt)
            if (ceiling := cone.ceiling(pull - resting, cost - resting)) < np.inf:
                return _constant(problem, guess.mixed(anchor, 1 / max(1.0, ceiling)))
    return -np.inf


def _curved_bound(
    problem: Problem, iterate: Iterate, guess: _Minorant, slack: Array | None
) -> float:
    form, cone, dimension = problem.form, problem.cone, problem.dimension
    doubt, excess = guess.doubt, _pull(problem, guess) - problem.cost
    if not form.barrier:
        # On ill-scaled data a projection is inexact; the gradient at W may be known to lie above.
        above, reach = 2 * form.square * iterate.metric.matrix(), cone.reach(excess, doubt)
        if np.vdot(above, above) < reach and cone.in_dual(above - excess - np.diag(doubt)):
            reach = float(np.vdot(above, above))
        return _constant(problem, guess) - reach / (4 * form.square)
    # The barrier keeps W definite; any other constraint of the cone enters through its multiplier.
    spanned = np.zeros((dimension, dimension), dtype=bool)
    spanned[cone.entries(dimension)] = True
    spanned |= spanned.T
    excess = excess * spanned + np.diag(doubt)
    if slack is not None and slack.shape == excess.shape and np.isfinite(slack).all():
        excess += symmetric_part(slack) + cone.project(-symmetric_part(slack))
    if form.square:
        values = np.linalg.eigvalsh(excess)
        values += dimension * EPSILON * np.abs(values).max()
        best = off_the_barrier(values / (2 * form.square), form.barrier / (2 * form.square))
        least = form.square * best**2 - values * best - form.barrier * np.log(best)
        return _constant(problem, guess) + float(least.sum())
    if log_determinant(-excess) == -np.inf:
        probes = (probe_at(np.eye(dimension)),) * len(problem.other_terms)
        if (anchor := _minorant(problem, iterate, None, probes, None)) is None:
            return -np.inf
        resting = (_pull(problem, anchor) - problem.cost) * spanned + np.diag(doubt)
        share = 0.5 / max(1.0, eigenvalue_ceiling(excess - resting, -resting))
        guess, excess = guess.mixed(anchor, share), share * excess + (1 - share) * resting
    volume = log_determinant(-excess / form.barrier)
    return _constant(problem, guess) + form.barrier * (dimension + volume)


def _absorbed_by_a_term(problem: Problem, iterate: Iterate, guess: _Minorant, W: Array) -> float:
    """With no cone the pull must equal the cost, so one term is given the slope that is missing."""
    if (resting := _minorant(problem, iterate, None, (), None)) is None:
        return -np.inf
    floors = [weight * term.least(0 * W, W) for weight, term in problem.other_terms]
    resting = replace(resting, constants=np.array(floors))
    anchors = resting, replace(guess, slopes=resting.slopes, constants=resting.constants)
    for given_up in _SHARES_GIVEN_UP:
        for anchor in anchors:
            mixed = guess.mixed(anchor, 1 - given_up)
            missing = _pull(problem, mixed) - problem.cost
            doubt = np.sqrt(mixed.doubt)
            for k, (weight, term) in enumerate(problem.other_terms):
                slope = mixed.slopes[k] + missing
                slope = slope + np.sign(slope) * np.outer(doubt, doubt)
                constants = mixed.constants.copy()
                constants[k] = weight * term.least(slope / weight, W)
                if np.isfinite(constants).all():
                    return _constant(problem, replace(mixed, constants=constants))
    return -np.inf


def _absorbed_by_the_loss(problem: Problem, iterate: Iterate, guess: _Minorant) -> float:
    """With a linear penalty and no cone, S must equal the cost. It is enough to show that a small
    change of the multipliers that are strictly inside their range would make it so."""
    loss, signs, limits = problem.loss, problem.comparisons.signs, problem.limits
    rows, columns = problem.cone.entries(problem.dimension)
    margins, size = problem.margins(iterate), np.abs(guess.multipliers)
    room = np.minimum(size, loss.cap - size).clip(0) / 2
    # Each loss stays above a chord of its levels between the two ends of that room.
    ends = [loss.minorant(guess.multipliers + side * room, margins) for side in (-1, 1)]
    room = np.minimum(guess.multipliers - ends[0][0], ends[1][0] - guess.multipliers).clip(0)
    free = np.flatnonzero(room)
    effects = problem.comparisons.subset(free).packed(rows, columns) * room[free, None]
    missing = (_pull(problem, guess) - problem.cost)[rows, columns]
    doubt = np.sqrt(guess.doubt)
    missing = np.abs(missing) + doubt[rows] * doubt[columns]
    costs = np.maximum(*(np.abs(levels - guess.levels) for _, levels in ends))[free] + room[free]
    if limits is not None:
        effects = np.vstack([effects, guess.prices[:, None] * limits.matrices[:, rows, columns]])
        costs = np.append(costs, guess.prices * np.abs(limits.bounds))
    if signs is not None:  # the balance must be kept, unless it has room to give
        balance = np.zeros(len(effects))
        balance[: len(free)] = (signs * room)[free]
        spare = np.append(np.zeros(len(rows)), guess.multipliers @ signs)
        effects = np.vstack([np.column_stack([effects, balance]), spare])
        missing, costs = np.append(missing, 0.0), np.append(costs, abs(spare[-1]))
    units = np.linalg.norm(effects, axis=0)
    if len(effects) < len(units) or not units.all():
        return -np.inf
    change = np.linalg.norm(missing / units) / np.linalg.svd(effects / units, compute_uv=False)[-1]
    return (
        _constant(problem, guess) - float(change * np.linalg.norm(costs)) if change < 1 else -np.inf
    )
