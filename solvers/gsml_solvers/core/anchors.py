"""Planes whose slack lies strictly inside the dual cone, to mix with a guess whose does not."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from gsml_solvers.arrays import Array
from gsml_solvers.core.loss import Linear
from gsml_solvers.core.operator import diagonal_sizes
from gsml_solvers.core.planes import Planes, planes, slack_of
from gsml_solvers.core.problem import Problem
from gsml_solvers.core.term import PenaltyTerm, Term, Values
from gsml_solvers.linalg.psd import EPSILON


def at_rest(problem: Problem, values: Values, guess: Planes) -> Iterator[Planes]:
    """Losses at rest; and penalties far out along I, where one that holds W back has a slope
    strictly inside the dual cone."""
    of_blocks = [isinstance(term, PenaltyTerm) for term in problem.terms]
    resting: list[Array | None] = [
        None if own else 0 * a for own, a in zip(of_blocks, guess.multipliers, strict=True)
    ]
    if problem.anchor is not None:
        resting[0] = problem.anchor
    for multiple in (2.0, 2e3, 2e6) if any(of_blocks) else (None,):
        there = values if multiple is None else _far_out(problem, values, multiple)
        if anchor := planes(problem, there, resting):
            yield anchor


def at_higher_prices(
    problem: Problem, values: Values, guess: Planes, multiple: float = 100.0
) -> Iterator[Planes]:
    """The guess, with higher prices on the constraints that W would break far out along I.

    They add `multiple` times the size of its slack. At a multiple of one, the terms that have
    cancelled in the slack count toward that size.
    """
    far = _far_out(problem, values, 1e6)
    raised = [_price_rise(t, far) if t.is_constraint else np.zeros(len(t)) for t in problem.terms]
    rises = [slack_of(problem, b, raised) - cost for b, cost in enumerate(problem.costs)]
    if rise := max(np.abs(each).max() for each in rises):
        sizes = (
            diagonal_sizes(np.abs(slack)) + error / EPSILON * (multiple == 1)
            for slack, error in zip(guess.slacks, guess.errors, strict=True)
        )
        step = multiple * max(size.max() for size in sizes) / rise
        dearer = [a + step * more for a, more in zip(guess.multipliers, raised, strict=True)]
        if anchor := planes(problem, values, dearer):
            yield anchor


def _price_rise(constraint: Term, far: Values) -> Array:
    margins = constraint.margins(far)
    rise = constraint.loss.prox(margins, 1.0) - margins
    if isinstance(constraint.loss.each, Linear):  # rows count alike, whatever their units
        np.divide(1.0, rise, where=rise != 0, out=rise)
    return rise


def _far_out(problem: Problem, values: Values, multiple: float) -> Values:
    """A multiple of I in each block that has a cone, beyond the size of its value."""
    return [
        block.cone.member(block.unit(multiple * (np.abs(value.array()).sum(axis=0).max() or 1.0)))
        if form.barrier or not block.cone.is_whole_space
        else value
        for block, form, value in zip(problem.blocks, problem.forms, values, strict=True)
    ]
