"""From a `cvxpy.Problem` to the `Problem` that the solvers work on, and back to its variables."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import cvxpy as cp
import numpy as np

from gsml_sdp.checks import Array, Indices
from gsml_sdp.parts.losses import LOSSES
from gsml_sdp.programs import rewriting
from gsml_sdp.programs.affine import Affine, sums_at
from gsml_sdp.programs.atoms import each
from gsml_sdp.programs.evaluation import Evaluation
from gsml_sdp.programs.layout import Layout, Part
from gsml_sdp.programs.penalties import Weighted, as_penalty, linear_penalties, with_divergence
from gsml_sdp.programs.program import Applied, Function, Program, Unknown, Unread
from gsml_sdp.programs.reader import read
from gsml_sdp.programs.shapes import with_pooled_distances, with_threshold, without_matrices
from gsml_sdp.programs.slacks import Slacks, eliminate_slacks
from gsml_solvers.arrays import one_if_equal
from gsml_solvers.core.loss import Linear, Losses
from gsml_solvers.core.metric import Metric, explicit
from gsml_solvers.core.operator import Entrywise
from gsml_solvers.core.penalty import AsLoss, Form, Penalty, Sum
from gsml_solvers.core.problem import Problem
from gsml_solvers.core.sublevel import Sublevel
from gsml_solvers.core.term import PenaltyTerm, Term, Values
from gsml_solvers.linalg.psd import EPSILON
from gsml_solvers.operators.listed import Listed

_LINEAR = {equal: each(Linear(equal), degree=0) for equal in (False, True)}
_MOST_NONLINEAR = 50  # constraints; the solvers project on each one apart
_NONLINEAR = "a nonlinear constraint can be read as a bound on a sum of one atom's values"

Weighing = tuple[Applied, Array]  # with a weight for each of its values


@dataclass(frozen=True, eq=False)
class Compiled:
    """A program as a `problem`, and the way between that one's blocks and the user's variables."""

    problem: Problem
    parts: list[Part]
    unknowns: list[Unknown]
    slacks: Slacks
    constraints: list[cp.Constraint]  # those that the slacks' rows are counted through

    def variables_at(self, values: Values) -> dict[int, Array]:
        """Each variable's value, by its id."""
        columns = np.zeros(self.unknowns[-1].columns[-1] + 1)
        for part, value in zip(self.parts, values, strict=True):
            columns[part.columns] = (value.array() + part.floor).ravel()
        if len(self.slacks.columns):
            rows = Evaluation(self._arrays(columns)).rows(self.constraints)
            columns[self.slacks.columns] = self.slacks.best(rows)
        return self._arrays(columns)

    def _arrays(self, columns: Array) -> dict[int, Array]:
        return {
            u.variable.id: sums_at(
                u.entries.rows, columns[u.entries.columns], len(u.entries)
            ).reshape(u.variable.shape)
            for u in self.unknowns
        }

    def values_at(self, variables: Mapping[int, Array]) -> list[Metric]:
        """The inverse of `variables_at`, within the blocks' cones."""
        columns = np.zeros(self.unknowns[-1].columns[-1] + 1)
        for unknown in self.unknowns:
            value, diagonal = variables[unknown.variable.id], unknown.variable.attributes["diag"]
            columns[unknown.columns] = np.diag(value) if diagonal else np.ravel(value)
        arrays = (columns[p.columns].reshape(p.block.shape) - p.floor for p in self.parts)
        return [p.block.cone.member(explicit(a)) for p, a in zip(self.parts, arrays, strict=True)]


def compiled(problem: cp.Problem, memory_limit: float | None, matrix_free: bool) -> Compiled:
    """Of a problem that minimises. Raises `Unread` unless every part of it is understood."""
    program = read(problem, memory_limit)
    rewriting.find_cones(program)
    nonlinear = program.rows.count(program.owners()[program.rows.columns] >= 0) > 0
    rewriting.find_dominance(program)
    rewriting.compose(program)
    rewriting.write_out_constraints(program)
    bounds = rewriting.take_bounds(program)
    slacks = eliminate_slacks(program, bounds, nonlinear)
    rewriting.compose(program)
    rewriting.write_out_nested(program)
    layout = Layout(program, bounds, slacks.columns)
    made = with_pooled_distances(with_threshold(_assembled(program, layout)))
    made = without_matrices(made) if matrix_free else made
    return Compiled(made, layout.parts, program.unknowns, slacks, program.constraints)


def _assembled(program: Program, layout: Layout) -> Problem:
    objective, constant = program.objective, float(program.objective.offsets[0])
    penalties = [linear_penalties(layout, b, objective) for b in range(len(layout.parts))]
    gathered, losses = defaultdict[Any, list[Weighing]](list), []
    for atom, weights in _weighings(program, layout, objective, program.owners()):
        if found := as_penalty(layout, atom, weights):
            penalties[found[0]].append(found[1])
        else:  # a function of a whole matrix is a term of its own
            whole = isinstance(atom.function.loss(atom.sizes), AsLoss)
            gathered[atom if whole else atom.function].append((atom, weights))
    for weighings in gathered.values():
        for term, count in _terms(layout, *_joined(weighings)):
            if term.maps:
                losses.append(term)
            else:
                constant += float(term.loss.value(np.zeros(count)).sum())
    for b, part in enumerate(layout.parts):
        penalties[b], added = with_divergence(penalties[b], part.block.shape[0])
        constant += added

    gamma = next((weight for terms in penalties for weight, _ in terms), 1.0)
    blocks = tuple(
        replace(part.block, penalty=_penalty(terms, gamma))
        for part, terms in zip(layout.parts, penalties, strict=True)
    )
    constraints = sorted(_constraints(program, layout), key=len, reverse=True)
    terms = [*sorted(losses, key=len, reverse=True), *constraints]
    if not losses and not (terms and terms[0].maps.get(0) and terms[0].maps[0].points is not None):
        terms.insert(0, _nothing(blocks[0].shape))
    return Problem(blocks, tuple(terms), gamma, constant=constant)


def _penalty(terms: list[Weighted], gamma: float) -> Penalty:
    if len(terms) == 1 and terms[0][0] == gamma:
        return terms[0][1]
    return Sum(tuple((weight / gamma, term) for weight, term in terms)) if terms else Form()


def _nothing(shape: tuple[int, ...]) -> Term:
    operator: Any = Entrywise(np.zeros((0, shape[0])), shape)
    if len(shape) == 2:
        operator = Listed(np.zeros((1, shape[0])), np.zeros((0, 3), np.intp))
    return Term({0: operator}, Losses(LOSSES["hinge"]))


def _weighings(
    program: Program, layout: Layout, row: Affine, owners: Indices
) -> Iterator[Weighing]:
    """The functions in a convex row, each with only the groups that count in it."""
    row = row.only(owners[row.columns] >= 0)
    places, starts = np.unique(owners[row.columns], return_index=True)
    for place, own in zip(places, np.split(np.arange(len(row.rows)), starts[1:]), strict=False):
        atom, weights = program.atoms[place].only(row.columns[own]), row.values[own]
        if weights.min() < 0 or (layout.blocks[atom.argument.columns] < 0).any():
            raise Unread(atom.node, "these functions cannot be read one inside the other")
        yield atom, weights


def _joined(weighings: list[Weighing]) -> tuple[Function, Affine, Indices, Array]:
    atoms, weights = zip(*weighings, strict=True)
    z, sizes = Affine.stack([a.argument for a in atoms]), np.concatenate([a.sizes for a in atoms])
    return atoms[0].function, z, sizes, np.concatenate(weights)


def _terms(
    layout: Layout, function: Function, z: Affine, sizes: Indices, weights: Array
) -> Iterator[tuple[Term, int]]:
    """One for each kind of group, with its number of rows."""
    kinds = layout.kinds(z, sizes)
    for own in (kinds == kind for kind in np.unique(kinds)):
        rows = z[own.repeat(sizes)]
        yield _term(layout, function, rows, sizes[own], weights[own]), len(rows)


def _term(layout: Layout, function: Function, z: Affine, sizes: Indices, weights: Array) -> Term:
    """Where the function allows, a row's scale moves to its weight, to leave plain comparisons."""
    weights = function.factor * weights.repeat(sizes)
    if function.degree is not None:
        scales, own = np.ones(len(z)), layout.is_distance[z.columns]
        scales[z.rows[own]] = np.abs(z.values[own])
        z, weights = z / scales, weights * scales**function.degree
    offsets = z.offsets + function.centre
    rounding = EPSILON * (z.sizes + np.abs(offsets)) * (offsets != 0)
    losses = Losses(function.loss(sizes), one_if_equal(weights), one_if_equal(offsets))
    return Term(layout.operators(z), losses, rounding=one_if_equal(rounding))


def _constraints(program: Program, layout: Layout) -> Iterator[Term]:
    rows, owners = program.rows, program.owners()
    nonlinear = rows.count(owners[rows.columns] >= 0) > 0
    for equal, function in _LINEAR.items():
        bounds = [own for own, is_equality in layout.bound_rows if is_equality == equal]
        z = Affine.stack([rows[~nonlinear & (program.equal == equal)], *bounds])
        terms = _terms(layout, function, z, np.ones(len(z), np.intp), np.ones(len(z)))
        yield from (term for term, _ in terms)
    for count, row in enumerate(np.flatnonzero(nonlinear)):
        excess, constraint = rows[np.array([row])] * -1, program.constraint_of(row)
        if count == _MOST_NONLINEAR:
            raise Unread(constraint, f"there are more than {count} nonlinear constraints")
        weighings = list(_weighings(program, layout, excess, owners))
        if len({atom.function for atom, _ in weighings}) > 1 or owners[excess.columns].min() < 0:
            raise Unread(constraint, _NONLINEAR)
        yield _sublevel(layout, weighings, -float(excess.offsets[0]), constraint)


def _sublevel(layout: Layout, weighings: list[Weighing], bound: float, constraint: Any) -> Term:
    if len(weighings) == 1 and (found := as_penalty(layout, *weighings[0])):
        b, (weight, penalty) = found
        return PenaltyTerm.of(penalty, b, layout.parts[b].block.shape).at_most(bound / weight)
    term = _term(layout, *_joined(weighings))
    if not term.maps or (len(weighings) > 1 and isinstance(term.loss.each, AsLoss)):
        raise Unread(constraint, _NONLINEAR)
    inner = Losses(term.loss.each, term.loss.weights)
    return replace(term, loss=Losses(Sublevel(inner, bound), offsets=term.loss.offsets))
