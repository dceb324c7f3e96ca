"""From any point to a feasible one near it, whose objective is then an upper bound."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy.linalg import null_space
from scipy.sparse.linalg import LinearOperator, minres

from gsml_solvers.arrays import Array, Mask, places_of
from gsml_solvers.core.loss import Linear
from gsml_solvers.core.metric import Factored, Iterate, Metric, explicit
from gsml_solvers.core.problem import Block, Problem
from gsml_solvers.core.term import Term, Values
from gsml_solvers.linalg.psd import exact_factor

_MOST_RESCALINGS, _MOST_CORRECTIONS = 60, 30  # each takes a few, where it succeeds at all
_FEW_ROWS = 40  # for which a correction is cheap
_MOST_PRODUCTS = 200  # for one correction, which is exact if it has no more rows than that
_PATIENCE = 4  # corrections in which the shortfall must halve


@np.errstate(all="ignore")
def feasible(problem: Problem, iterate: Iterate) -> Iterate:
    """The iterate in its cones and, if a way is found, within the constraints."""
    given = problem.values(iterate)
    values = _members(problem, given)
    if problem.constraints and not _excess(problem, values).max() <= 0:
        values = _within_constraints(problem, values)
    if problem.other_terms and not problem.penalties(values) < np.inf:
        values = _within_domain(problem, values)
    unchanged = all(new is old for new, old in zip(values, given, strict=True))
    return iterate if unchanged else problem.at_values(values, iterate)


def _members(problem: Problem, values: Values, multiple: float = 1.0) -> Values:
    pairs = zip(problem.blocks, values, strict=True)
    return [block.cone.member(v if multiple == 1 else v.scaled(multiple)) for block, v in pairs]


def _excess(problem: Problem, values: Values) -> Array:
    return np.concatenate([term.excess(values)[0] for term in problem.constraints])


def _within_constraints(problem: Problem, values: Values) -> Values:
    """A multiple is cheap, and keeps the rank and the zeros. A correction may cost less."""
    values = _without_shut_directions(problem, values)
    scaled = _on_the_edge(problem, values)
    few = sum(map(len, problem.constraints)) <= _FEW_ROWS
    if scaled is values or (scaled and not few):
        return scaled
    found = filter(None, (scaled, _corrected(problem, values)))
    return min(found, key=lambda each: problem.summed(problem.at_values(each)), default=values)


def _without_shut_directions(problem: Problem, values: Values) -> Values:
    """tr(CW) <= 0, for a PSD C, leaves a PSD W no part at all in the range of C."""
    values = list(values)
    for term in problem.constraints:
        b, *others = term.maps
        linear = isinstance(term.loss.each, Linear) and len(term) <= _FEW_ROWS and not others
        for A in term.tight_at_zero(b) if linear and problem.blocks[b].cone.definite else ():
            if A.any() and (root := exact_factor(-A)) is not None:
                kept = null_space(root)
                kept[np.abs(kept) < 1e-11] = 0  # so that a feature shut out gets exact zeros
                values[b] = problem.blocks[b].cone.member(values[b].mapped(kept @ kept.T))
    return values


def _within_domain(problem: Problem, values: Values) -> Values:
    """A penalty that is the indicator of a set is often missed by a solver's last digits."""
    trials = (_members(problem, values, 1 - share) for share in np.geomspace(1e-12, 1e-2, 11))
    return next((trial for trial in trials if problem.penalties(trial) < np.inf), values)


def _on_the_edge(problem: Problem, values: Values) -> Values | None:
    """The nearest multiple that meets the broken constraints, by the secant method."""
    multiple, excess, trial = 1.0, _excess(problem, values), values
    slopes = (_excess(problem, _members(problem, values, 1.001)) - excess) / 0.001
    for attempt in range(_MOST_RESCALINGS):
        over = ~(excess <= 0)
        steps = -excess[over] / slopes[over]
        if not over.any() or not (np.isfinite(steps).all() and steps.min() * steps.max() > 0):
            break
        step = steps[np.abs(steps).argmax()]
        # Another constraint may stand in the way, or only zero may do.
        if step * (multiple - 1) < 0 or abs(step / multiple + 1) < 1e-11:
            break
        # Scaling rounds the factor, which on nearly dependent columns moves the margins again.
        step += np.sign(step) * multiple * 1e-15 * 2.0**attempt
        step, before = max(step, -0.99999999 * multiple), excess
        multiple += step
        excess = _excess(problem, trial := _members(problem, values, multiple))
        if abs(step) > 0.001 * multiple:
            slopes = (excess - before) / step
    return trial if problem.meets_constraints(trial) else None


def _corrected(problem: Problem, values: Values) -> Values | None:
    """Gauss-Newton steps that solve the broken constraints as equations."""
    misses, broken = [np.inf] * _PATIENCE, False
    while not problem.meets_constraints(values):
        wanted = np.concatenate([_shortfall(term, values) for term in problem.constraints])
        miss = float(np.linalg.norm(wanted))
        if not miss < misses[-_PATIENCE] / 2 or len(misses) == _PATIENCE + _MOST_CORRECTIONS:
            return None
        misses.append(miss)
        # A row stays an equation once it has been broken, while there are few such.
        few = np.count_nonzero(broken) <= _FEW_ROWS
        broken = (wanted != 0) | (broken & few)
        moved = _least_move(problem, values, wanted, broken)
        if not all(value.is_finite() for value in moved):
            return None
        values = _members(problem, moved)
    return values


def _least_move(problem: Problem, values: Values, wanted: Array, rows: Mask) -> Values:
    """To where, to first order, these rows of the constraints have changed as `wanted`."""
    terms, places = problem.constraints, places_of(map(len, problem.constraints))
    moves = [_Move(*pair) for pair in zip(problem.blocks, values, strict=True)]

    def slopes(shares: Array) -> Iterator[Array]:
        weights = np.zeros(len(rows))
        weights[rows] = shares
        for b, block in enumerate(problem.blocks):
            pairs = zip(terms, places, strict=True)
            scatters = (t.maps[b].scatter(weights[place]) for t, place in pairs if b in t.maps)
            yield sum(scatters, np.zeros(block.shape))

    def effect(shares: Array) -> Array:
        changes = list(map(_Move.change, moves, slopes(shares)))
        return np.concatenate([term.margins(changes) for term in terms])[rows]

    return list(map(_Move.taken, moves, slopes(_solution(effect, wanted[rows]))))


def _shortfall(term: Term, values: Values) -> Array:
    """The change in the margins that leads into the set, and a little further if it can."""
    margins = term.margins(values)
    inside = term.loss.prox(margins, 1.0)
    return (
        term.loss.prox(inside + 0.01 * (inside - margins), 1.0) - margins
        if (inside != margins).any()
        else 0 * margins
    )


def _solution(times: Callable[[Array], Array], right: Array) -> Array:
    """Of equations whose matrix is PSD, in the sense of least squares."""
    size = len(right)
    if size > _MOST_PRODUCTS:
        return minres(
            LinearOperator((size, size), times, dtype=float),
            right,
            maxiter=_MOST_PRODUCTS,
            rtol=1e-8,
        )[0]
    matrix = np.array([times(unit) for unit in np.eye(size)]).reshape(size, size)
    units = np.sqrt(np.diag(matrix).clip(1e-300))
    return np.linalg.lstsq(matrix / np.outer(units, units), right / units, 1e-13)[0] / units


class _Move:
    """A change of one block along a slope M, in the units of its own entries.

    A factor F gains FM, which keeps the rank and the zero features. Under a bound on its
    eigenvalues, each direction of W moves in proportion to its room.
    """

    def __init__(self, block: Block, value: Metric) -> None:
        cone: Any = block.cone
        self.value, entries = value, value.array()
        self.factor = value.factor if cone.factored or cone.cap < np.inf else None
        sizes = np.abs(entries if block.is_vector else np.diag(entries))
        if self.factor is not None:
            self.units = sizes if cone.factored else np.ones(len(sizes))
            self.loose = self.factor - self.factor @ entries / cone.cap
        elif block.is_vector:
            room = np.minimum(entries - cone.lower, cone.upper - entries)
            self.units = np.minimum(room, sizes.max() or 1.0)
        else:
            sizes = sizes if cone.definite else sizes + (sizes.max() or 1.0)
            self.units = np.outer(sizes, sizes) * (cone.is_whole_space or entries != 0)

    def change(self, slope: Array) -> Metric:
        """In W, to first order."""
        if self.factor is None:
            return explicit(self.units * slope)
        return explicit(2 * self.factor.T @ (self.loose @ slope * self.units))

    def taken(self, slope: Array) -> Metric:
        if self.factor is None:
            return explicit(self.value.array() + self.units * slope)
        return Factored(self.factor + self.loose @ slope * self.units)
