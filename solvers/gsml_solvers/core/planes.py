"""From a guess at the multipliers to a true plane under each term: loss(m) >= h - a'm.

What the planes leave of a block's linear cost is its dual slack, Z = cost - sum_t a_t A_t.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np

from gsml_solvers.arrays import Array
from gsml_solvers.core.balance import Lines, balanced
from gsml_solvers.core.metric import Iterate
from gsml_solvers.core.operator import diagonal_sizes
from gsml_solvers.core.problem import Problem
from gsml_solvers.core.term import Term, Values
from gsml_solvers.linalg.psd import EPSILON

Guess = Sequence[Array | None]  # multipliers for each term, or None where none are known

_SHARES_GIVEN_UP = (1e-10, 1e-8, 1e-7, 4e-7, 3e-6, 3e-5, 1e-3, 3e-2, 0.5, 1.0)


@dataclass(frozen=True, eq=False)
class Planes:
    """One under each term, and what they leave of each block. A mixture of two is another."""

    multipliers: list[Array]
    levels: list[Array]
    slacks: list[Array]  # none for a matrix-free problem
    errors: list[Array]  # each slack is off by less than diag(error), either way
    imbalance: float  # the share by which a multiplier may have to change; see `balance`

    def mixed(self, other: Planes, share: float) -> Planes:
        """`share` of these, and the rest of the other."""
        if share == 1:
            return self

        def mix(own: list[Array], others: list[Array]) -> list[Array]:
            return [share * a + (1 - share) * b for a, b in zip(own, others, strict=True)]

        return Planes(
            mix(self.multipliers, other.multipliers),
            mix(self.levels, other.levels),
            mix(self.slacks, other.slacks),
            mix(self.errors, other.errors),
            max(self.imbalance, other.imbalance),
        )


def planes(problem: Problem, values: Values, guess: Guess) -> Planes | None:
    """True planes near those guessed, which leave no slack where the variable is free."""
    if (found := balanced(problem, *_lines(problem, values, guess))) is None:
        return None
    lines, imbalance = found
    multipliers, levels = map(list, zip(*lines, strict=True))
    slacks, errors = [], []
    for b in () if problem.matrix_free else range(len(values)):
        _choose_entrywise_slope(problem, b, multipliers)
        slacks.append(slack_of(problem, b, multipliers))
        errors.append(slack_error(problem, b, multipliers, imbalance))
    if not all(np.isfinite(part).all() for part in (*slacks, *errors)):
        return None
    return _absorbed(problem, values, Planes(multipliers, levels, slacks, errors, imbalance))


def true_multipliers(problem: Problem, iterate: Iterate) -> Array:
    """The comparisons' multipliers of a listed problem, as the bound would take them."""
    values, guess = problem.values(iterate), problem.all_multipliers(iterate)
    lines, margins = _lines(problem, values, guess)
    lines, _ = balanced(problem, lines, margins) or (lines, np.inf)
    return lines[0][0]


def _lines(problem: Problem, values: Values, guess: Guess) -> tuple[Lines, list[Array]]:
    margins = [_touching(term, a, values) for term, a in zip(problem.terms, guess, strict=True)]
    return [
        term.loss.minorant(term.loss.multipliers(m) if a is None else a, m)
        for term, a, m in zip(problem.terms, guess, margins, strict=True)
    ], margins


def _touching(term: Term, guess: Array | None, values: Values) -> Array:
    """Margins near which a plane with the guessed multipliers may touch the term."""
    each = term.loss.each
    if guess is not None and each.separable and (each.has_dual or not guess.any()):
        return np.full(len(term), 1.0 - term.loss.offsets)  # unused; or where a loss is flat
    return term.margins(values)


def slack_of(problem: Problem, b: int, multipliers: Sequence[Array]) -> Array:
    slack = problem.costs[b]
    for term, a in zip(problem.terms, multipliers, strict=True):
        if b in term.maps and a.any():
            slack = slack - term.maps[b].scatter(a)
    return slack


def slack_error(
    problem: Problem, b: int, multipliers: Sequence[Array], imbalance: float = 0.0
) -> Array:
    """A vector d such that the computed slack is off by less than diag(d), either way."""
    block, form = problem.blocks[b], problem.forms[b]
    if block.is_vector or form.linear is not None:
        cost = diagonal_sizes(form.cost_sizes(block.shape))
    else:
        cost = np.abs(np.diag(problem.costs[b]))
    sizes = sum(
        term.maps[b].term_sizes(a, negligible=1e-10 / EPSILON * cost.min())
        for term, a in zip(problem.terms, multipliers, strict=False)
        if b in term.maps
    )
    # Independent errors add up as a root; those in a determinant's factors, in full.
    count = 1 if block.is_vector else 2 * len(cost) if form.barrier else np.sqrt(len(cost))
    return (2 * EPSILON * count + imbalance) * sizes + 2 * EPSILON * count * cost


def _choose_entrywise_slope(problem: Problem, b: int, multipliers: list[Array]) -> None:
    """On a cone that bounds entries, the best plane under sum |W_mn| need not be guessed."""
    cone, places = problem.blocks[b].cone, problem.penalty_terms(b)
    term: Any = problem.terms[places[0]] if len(places) == 1 else None
    polyhedral = cone.definite and cone.is_conic and not cone.factored
    if term and term.penalty.entrywise and polyhedral and not problem.forms[b].curved:
        weight, multipliers[places[0]] = term.loss.weights, np.zeros(len(term))
        best = slack_of(problem, b, multipliers).clip(-weight, weight)
        np.fill_diagonal(best, -weight)
        multipliers[places[0]] = best.ravel()


def _absorbed(problem: Problem, values: Values, guess: Planes) -> Planes | None:
    """A free block with a penalty must have no slack, so the penalty takes the missing slope."""
    for b, block in enumerate(problem.blocks):
        places = problem.penalty_terms(b)
        if places and block.cone.is_whole_space and not problem.forms[b].curved:
            flatter = _ever_flatter(problem, values, guess)
            trials = (_absorbed_by(problem, values, each, k) for each in flatter for k in places)
            if (guess := next(filter(None, trials), None)) is None:  # type: ignore[assignment]
                return None
    return guess


def _ever_flatter(problem: Problem, values: Values, guess: Planes) -> Iterator[Planes]:
    """A penalty's slopes are bounded, so the others may have to ask less of it."""
    yield guess
    flat = [t.loss.minorant(np.zeros(len(t)), t.margins(values)) for t in problem.terms]
    multipliers, levels = map(list, zip(*flat, strict=True))
    slacks = [slack_of(problem, b, multipliers) for b in range(len(values))]
    flattest = Planes(multipliers, levels, slacks, guess.errors, guess.imbalance)
    yield from (guess.mixed(flattest, 1 - share) for share in _SHARES_GIVEN_UP)


def _absorbed_by(problem: Problem, values: Values, guess: Planes, k: int) -> Planes | None:
    term: Any = problem.terms[k]
    b, weight = term.block, term.loss.weights
    slack, error = guess.slacks[b], guess.errors[b]
    slope = -(guess.multipliers[k].reshape(slack.shape) + slack)
    slope += np.sign(slope) * (error if slack.ndim == 1 else np.sqrt(np.outer(error, error)))
    if not np.isfinite(level := weight * term.penalty.least(slope / weight, values[b].array())):
        return None
    guess = deepcopy(guess)
    guess.multipliers[k], guess.levels[k] = -slope.ravel(), np.full(slope.size, level / slope.size)
    guess.slacks[b], guess.errors[b] = 0 * slack, 0 * error
    return guess
