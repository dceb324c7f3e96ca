"""The one lower bound, by weak duality.

With each term replaced by a plane below it, what is left of each block is

    square |W|^2 - barrier log det W + <Z, W>,    for the dual slack Z,

and the bound is the sum of the planes' levels and of the least value of each block over its set.
Where that is minus infinity, the planes are first mixed with an anchor, for which it is not.
Each slack comes with a rounding error bound, which is counted against it here.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from gsml_solvers.arrays import Array
from gsml_solvers.core.anchors import at_higher_prices, at_rest
from gsml_solvers.core.balance import free_entries
from gsml_solvers.core.history import relative_gap
from gsml_solvers.core.metric import Iterate
from gsml_solvers.core.penalty import Form, off_the_barrier
from gsml_solvers.core.planes import Planes, planes
from gsml_solvers.core.problem import Problem
from gsml_solvers.core.term import Values
from gsml_solvers.linalg.psd import EPSILON, eigenvalue_ceiling, exact_factor, log_determinant

_SHARE_OF_GAP = 0.1  # what Lanczos's ceiling may add to the gap that an exact eigenvalue leaves
_MOST_CHECKS = 200
_SETTLED = 0.98  # a ceiling that keeps this share of its excess over ten checks is all rounding


def lower_bound(problem: Problem, iterate: Iterate) -> float:
    """A true bound whatever the guess; -inf if it shows nothing."""
    problem = problem.listed(iterate)
    values = problem.values(iterate)
    if (guess := planes(problem, values, problem.all_multipliers(iterate))) is None:
        return -np.inf
    if problem.matrix_free:
        return _by_lanczos(problem, iterate, guess)
    least = [_least(problem, b, guess, values) for b in range(len(values))]
    if min(least) > -np.inf:
        return _total(problem, guess, least)
    outside = [b for b, value in enumerate(least) if not value > -np.inf]
    searches = (at_rest, at_higher_prices) if problem.constraints else (at_rest,)
    return max(
        _by_mixing(problem, values, guess, outside, anchors(problem, values, guess))
        for anchors in searches
    )


def proves_infeasible(problem: Problem, iterate: Iterate) -> bool:
    """Whether the iterate's multipliers of the constraints alone, perhaps made dearer, put a
    positive bound under an objective of zero: Farkas's lemma.

    As in a given L, a negative eigenvalue of rounding's size in their sum counts as zero.
    """
    given = zip(problem.terms, problem.all_multipliers(iterate), strict=True)
    guess = [a for term, a in given if term in problem.constraints]
    blocks = tuple(  # a barrier stays where it alone keeps W definite
        replace(block, penalty=Form(barrier=form.barrier * block.cone.is_whole_space))
        for block, form in zip(problem.blocks, problem.forms, strict=True)
    )
    bare = replace(problem, blocks=blocks, losses=tuple(problem.constraints), constant=0.0)
    values = problem.values(iterate)
    if (first := planes(bare, values, guess)) is None:
        return False
    dearer = next(at_higher_prices(bare, values, first, 1.0), None) or first
    for share in (1.0, *(1 - np.geomspace(1e-6, 0.9, 8))):
        mixed = first.mixed(dearer, share)
        least = [
            0.0
            if (block.cone.definite or form.barrier) and exact_factor(slack) is not None
            else _least(bare, b, mixed, values)
            for b, (block, form, slack) in enumerate(
                zip(blocks, problem.forms, mixed.slacks, strict=True)
            )
        ]
        if _total(bare, mixed, least) > 0:
            return True
    return False


def _total(problem: Problem, planes: Planes, least: Sequence[float]) -> float:
    parts = [problem.constant, *(form.constant for form in problem.forms), *least]
    size = sum(map(abs, parts))
    for term, a, levels in zip(problem.terms, planes.multipliers, planes.levels, strict=True):
        # The dual is concave, so after mixing it lies above the mixture of the levels.
        levels = term.loss.dual(a) if term.loss.each.has_dual else levels
        parts.append(levels.sum())
        size += np.abs(levels).sum()
        if not term.loss.plain:
            size += np.abs(a * term.loss.offsets).sum() / 2
            parts.append(-np.abs(a * term.rounding).sum())
    total = sum(parts) - (4 * EPSILON + 2 * planes.imbalance) * size
    return float(total) if total == total else -np.inf


def _least(problem: Problem, b: int, planes: Planes, values: Values) -> float:
    """The least value of what the planes leave of block b, over its set."""
    block, form = problem.blocks[b], problem.forms[b]
    cone, slack, error = block.cone, planes.slacks[b], planes.errors[b]
    if block.is_vector:
        return _least_in_box(problem, b, planes)
    if cone.cap < np.inf or (form.square and form.barrier):
        slopes = np.linalg.eigvalsh(_lowered(problem, b, planes))
        slopes -= len(slopes) * EPSILON * np.abs(slopes).max()
        if form.square:
            best = off_the_barrier(-slopes / (2 * form.square), form.barrier / (2 * form.square))
        else:
            best = np.where(slopes > 0, form.barrier / slopes, np.inf)
        best = np.nan_to_num(best).clip(0, cone.cap)
        volume = form.barrier and form.barrier * np.log(best).sum()
        return float(np.sum(best * (slopes + form.square * best)) - volume)
    if form.barrier:
        volume = log_determinant(_lowered(problem, b, planes) / form.barrier)
        return form.barrier * (len(slack) + volume)
    if form.square:
        # On ill-scaled data a projection is inexact; the gradient at W may be known to lie above.
        above, reach = 2 * form.square * values[b].matrix(), cone.reach(-slack, error)
        if np.vdot(above, above) < reach and cone.in_dual(above + slack - np.diag(error)):
            reach = float(np.vdot(above, above))
        return -reach / (4 * form.square)
    return 0.0 if cone.is_whole_space or cone.in_dual(slack - np.diag(error)) else -np.inf


def _lowered(problem: Problem, b: int, planes: Planes) -> Array:
    """A matrix below the slack, and diagonal if all of the cone is."""
    slack, size = planes.slacks[b], len(planes.slacks[b])
    diagonal = problem.blocks[b].cone.count(size) == size
    return (np.diag(np.diag(slack)) if diagonal else slack) - np.diag(planes.errors[b])


def _least_in_box(problem: Problem, b: int, planes: Planes) -> float:
    box: Any = problem.blocks[b].cone
    square, slack, error = problem.forms[b].square, planes.slacks[b], planes.errors[b]
    slopes = np.array([slack - error, slack + error])
    if square:
        best = box.project(-slopes / (2 * square))
        pairs = zip(problem.terms, planes.multipliers, strict=True)
        unseen = sum(term.maps[b].unseen(a) for term, a in pairs if b in term.maps)
        least = (best * (slopes + square * best)).min(axis=0).sum()
        return float(least - unseen / (4 * square))
    least = (slopes * np.where(slopes > 0, box.lower, np.where(slopes < 0, box.upper, 0))).min(0)
    # Where `balanced` has made the slack zero, what is left of it is rounding.
    return float(np.where(free_entries(problem, b) & ~np.isfinite(least), 0.0, least).sum())


def _by_mixing(
    problem: Problem, values: Values, guess: Planes, outside: list[int], anchors: Iterator[Planes]
) -> float:
    for anchor in anchors:
        if share := min(_share(problem, b, guess, anchor) for b in outside):
            mixed = guess.mixed(anchor, share)
            least = [
                0.0  # which `ceiling` has confirmed
                if b in outside and not (block.is_vector or problem.forms[b].barrier)
                else _least(problem, b, mixed, values)
                for b, block in enumerate(problem.blocks)
            ]
            return _total(problem, mixed, least)
    return -np.inf


def _share(problem: Problem, b: int, guess: Planes, anchor: Planes) -> float:
    """The most of `guess` that a mixture may hold for block b to have a least value; or zero."""
    block = problem.blocks[b]
    if block.is_vector:
        box: Any = block.cone
        side = np.where(np.isfinite(box.lower), 1.0, -1.0)
        own, base = (side * planes.slacks[b] - planes.errors[b] for planes in (guess, anchor))
        short = (own < 0) & np.isinf(box.upper - box.lower) & ~free_entries(problem, b)
        shares = base[short].clip(0) / (base[short].clip(0) - own[short])
        return float(shares.min(initial=1.0) * (1 - 4 * EPSILON))
    own, base = (_lowered(problem, b, planes) for planes in (guess, anchor))
    if problem.forms[b].barrier:  # whose least value falls without end toward the edge
        return 0.5 / (1 + eigenvalue_ceiling(-own, base))
    # Rounded down, since of a huge anchor less than the last bit of one may be needed.
    return (1 - 2 * EPSILON) / (1 + block.cone.ceiling(-own, base))


def _by_lanczos(problem: Problem, iterate: Iterate, guess: Planes) -> float:
    """For a plain trace, with no D x D matrix. Each such bound has a small risk of being wrong."""
    multipliers, weight = guess.multipliers[0], problem.form.gram.ridge
    resting = next(at_rest(problem, problem.values(iterate), guess), guess)
    if not np.abs(resting.multipliers[0]).max() < EPSILON * np.abs(multipliers).max():
        return -np.inf  # nothing is guessed, or the loss has no least value to fall back on
    objective, lowest = problem.objective(iterate), problem.lowest_threshold

    def bound_if(top: float) -> float:
        mixed = guess.mixed(resting, 1 / max(1.0, top / weight))
        if lowest == -np.inf:
            return _total(problem, mixed, [])
        return _total(problem, mixed, [-mixed.multipliers[0] @ problem.comparisons.signs * lowest])

    bound, excesses = -np.inf, []
    for estimate, ceiling in islice(problem.comparisons.ceilings(multipliers), _MOST_CHECKS):
        bound, hoped = max(bound, bound_if(ceiling)), bound_if(estimate)
        excesses.append(relative_gap(hoped, bound))
        if excesses[-1] <= _SHARE_OF_GAP * relative_gap(objective, hoped):
            break
        if len(excesses) > 10 and excesses[-1] > _SETTLED * excesses[-11]:
            break
    return bound
