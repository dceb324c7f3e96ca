"""Where the rounds begin: a point, and a centre and a penalty parameter for each term."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gsml_solvers.arrays import Array
from gsml_solvers.core.metric import Iterate, Metric
from gsml_solvers.core.problem import Problem
from gsml_solvers.core.term import PenaltyTerm, Term, Values
from gsml_solvers.methods.low_rank.gap import size_of
from gsml_solvers.methods.low_rank.smoothing import Smoothing, needs_a_scale

_FIRST_SIGMA = 0.3  # a hinge's band a few margins wide
_BAND_PER_UNKNOWN, _MOST_WIDENING = 6, 30.0


def first_round(
    problem: Problem, terms: Sequence[Term], start: Iterate | None
) -> tuple[Values, list[Smoothing], float]:
    """The blocks' values, each term's smoothing, and the size of the objective."""
    known: list[Array | None] = [None] * len(terms)
    sigmas = [_FIRST_SIGMA / term.loss.scale for term in terms]
    if start is None or not _is_usable(problem, start):
        start = _cold_start(problem)
        if any(form.barrier for form in problem.forms) and len(terms[0]):
            # A barrier keeps W far from zero, and the band must be in scale with the margins there.
            sigmas[0] /= max(1.0, np.abs(problem.margins(start)).mean() / problem.loss.scale) ** 2
    else:
        known[: len(problem.terms)] = problem.all_multipliers(start)
        if known[0] is None:
            start = problem.rescaled(start)
        elif isinstance(start.state, tuple):
            sigmas[: len(start.state)] = start.state[: len(terms)]
    values, smoothings = problem.values(start), []
    typical = sized(problem, terms, values)
    objective = size_of(problem.summed(problem.at_values(typical)))
    for term, sigma, multipliers in zip(terms, sigmas, known, strict=True):
        smoothing = Smoothing(term, sigma, _centre(problem, term, multipliers))
        smoothing = smoothing.rescaled(typical, objective, pace=np.inf)
        if not smoothing.centre.any():  # then its slopes show where to grow
            smoothing = replace(smoothing, centre=smoothing.multipliers(term.margins(values)))
        smoothings.append(smoothing)
    return values, smoothings, objective


def _cold_start(problem: Problem) -> Iterate:
    point = problem.origin()
    steep = problem.loss.each.steep and not point.metric.is_zero()
    # A barrier's own minimum may lie far up a steep loss.
    while steep and problem.summed(point.scaled(0.5)) < problem.summed(point):
        point = point.scaled(0.5)
    return problem.rescaled(point) if problem.loss.each.positive else point


def _is_usable(problem: Problem, start: Iterate) -> bool:
    """From far up a steep loss or a barrier, no line search comes back."""
    steep = any(term.loss.each.steep or term.loss.each.positive for term in problem.losses)
    if steep or any(form.barrier for form in problem.forms):
        return problem.summed(start) < 100 * abs(problem.summed(problem.origin()))
    return not all(block.is_zero() for block in start.metric.blocks)


def _centre(problem: Problem, term: Term, known: Array | None) -> Array:
    if known is not None:
        return known.clip(0, term.loss.cap) if term.loss.each.has_dual else known
    if isinstance(term, PenaltyTerm):  # its slope at I acts as a trace does
        return term.loss.multipliers(term.margins([block.unit() for block in problem.blocks]))
    return np.zeros(len(term))


def sized(problem: Problem, terms: Sequence[Term], values: Values) -> Values:
    """The values, with a typical one in place of zero if any term takes its scale from them."""
    if not any(map(needs_a_scale, terms)):
        return values
    return [_typical(problem, b) if value.is_zero() else value for b, value in enumerate(values)]


def _typical(problem: Problem, b: int) -> Metric:
    """The multiple of I at which the first rows that read the block have about the size asked."""
    block, multiple = problem.blocks[b], 1.0
    term = next((term for term in problem.losses if b in term.maps and len(term)), None)
    if term is not None and term.maps[b].matrix_free:
        multiple = 0.0
    elif term is not None:
        squares = term.maps[b].squares(np.full(len(term), 1 / len(term)))
        size = np.sqrt(squares if block.is_vector else np.diag(squares)).sum()
        asked = np.abs(term.loss.offsets).mean() + (not term.is_constraint)
        multiple = (asked or 1.0) / (size or 1.0)
    return block.cone.member(block.unit(multiple))


def relaxed(problem: Problem, start: Iterate | None) -> Iterate | None:
    """A warm start from another solve, whose final sigmas are too large to begin with.

    The band is widened until it would hold several comparisons for each unknown. With a fixed
    factor instead, a path on many triplets takes half as many steps again.
    """
    if start is None or not isinstance(start.state, tuple) or start.multipliers is None:
        return start
    caps = problem.loss.weights if problem.count == len(start.multipliers) else 1.0
    kinks = np.count_nonzero((start.multipliers > 0) & (start.multipliers < caps))
    pairs = zip(problem.blocks, start.metric.blocks, strict=False)
    unknowns = sum(v.dimension * (1 if block.is_vector else v.rank) for block, v in pairs)
    widening = float(np.clip(_BAND_PER_UNKNOWN * unknowns / (kinks or 1), 1, _MOST_WIDENING))
    return replace(start, state=tuple(max(s / widening, min(s, _FIRST_SIGMA)) for s in start.state))
