"""Steps that bring a program nearer to what the solvers know, and change none of its optima."""

from __future__ import annotations

from copy import copy
from dataclasses import replace
from functools import cached_property

import cvxpy as cp
import numpy as np

from gsml_sdp.checks import Array, Indices
from gsml_sdp.programs.affine import Affine, groups_of, runs
from gsml_sdp.programs.atoms import ABSOLUTE, COMPOSITIONS, LARGEST, SQUARE
from gsml_sdp.programs.expressions import brief
from gsml_sdp.programs.program import Applied, Program, Unknown, Unread, same, side_of
from gsml_sdp.programs.reader import constant_distances
from gsml_solvers.linalg.psd import EPSILON, exact_factor

_LMI = "matrix inequalities can be read as W >> P, and beside that as W << P + c * I"
_MOST_ENTRIES = 20_000_000  # that the pieces of nested maxima may be written out to


def infeasible(reason: str) -> ValueError:
    return ValueError(f"the program is infeasible: {reason}")


def find_cones(program: Program) -> None:
    """Matrix inequalities become each variable's floor and cap. Its columns move to the floor."""
    ceilings = []
    for matrix, constraint in program.definite:
        (multiples, rest), side = program.multiples(matrix), side_of(matrix)
        if len(multiples) == 1 and not len(rest.rows):
            ((multiple, unknown),) = multiples
            bound, unknown.is_matrix = -rest.offsets.reshape(side, side) / multiple, True
            if multiple > 0:
                _raise_floor(unknown, bound, constraint)
            elif constraint is not None:
                ceilings.append((unknown, bound, constraint))
        elif constraint is not None:
            _as_rows(program, matrix.tidy(), constraint)
    for unknown, bound, constraint in ceilings:
        _lower_cap(unknown, bound - unknown.floor, constraint)
    for unknown in program.unknowns:
        if np.any(unknown.floor):
            _shift(program, unknown)


def _raise_floor(unknown: Unknown, floor: Array, constraint: cp.Constraint | None) -> None:
    if unknown.cone != "psd" or exact_factor(floor - unknown.floor) is not None:
        unknown.floor, unknown.cone = floor + 0.0, "psd"
    elif constraint is not None and exact_factor(unknown.floor - floor) is None:
        raise Unread(constraint, "the variable has another floor, and neither is the higher")


def _lower_cap(unknown: Unknown, room: Array, constraint: cp.Constraint) -> None:
    if unknown.cone == "psd" and np.diag(room).min() < 0:
        raise infeasible(f"{brief(constraint)} lies under the variable's floor")
    if unknown.cone != "psd" or not room.any() or (room != room[0, 0] * np.eye(len(room))).any():
        raise Unread(constraint, _LMI)
    unknown.cap = min(unknown.cap, room[0, 0])


def _as_rows(program: Program, matrix: Affine, constraint: cp.Constraint) -> None:
    """A diagonal matrix is PSD if no entry is negative."""
    diagonal = np.eye(side_of(matrix), dtype=bool).ravel()
    if not diagonal[matrix.rows].all() or matrix.offsets[~diagonal].any():
        raise Unread(constraint, _LMI)
    program.constrain([(cp.NonNeg(cp.diag(constraint.expr)), matrix[diagonal])])


def _shift(program: Program, unknown: Unknown) -> None:
    floor, distances = unknown.floor, program.distances[unknown]
    columns = np.concatenate([unknown.columns, *(own for own, _ in distances)])
    shifts = [Affine.constant(floor), *(constant_distances(q, floor) for _, q in distances)]
    program.substitute(columns, Affine.of_columns(columns) + Affine.stack(shifts))


def find_dominance(program: Program) -> None:
    """Rows that say 2 W_mm >= sum_n |W_mn| for every m are the diagonally dominant cone."""
    for atom in (atom for atom in program.atoms if atom.function is ABSOLUTE):
        for unknown in (u for u in program.unknowns if u.symmetric and u.cap == np.inf):
            if unknown.is_matrix and same(atom.argument, unknown.entries):
                side, rows = side_of(unknown.entries), program.rows
                sums = Affine.of_columns(atom.columns).summed(np.arange(side).repeat(side), side)
                wanted = unknown.entries[np.arange(side) * (side + 1)] * 2 - sums
                found = np.unique(rows.rows[np.isin(rows.columns, atom.columns)])
                if same(rows[found], wanted):
                    unknown.cone = "diagonally_dominant"
                    program.drop_rows(found)


def compose(program: Program) -> None:
    """A function of just another's value becomes one function, as the square of a hinge does."""
    owners, replaced, replacements = program.owners(), [], []
    atoms = [copy(atom) for atom in program.atoms]  # as they were, since an inner one may change
    for outer in [atom for atom in program.atoms if atom.function in (SQUARE, ABSOLUTE)]:
        z = outer.argument
        inners = np.where(((z.count() == 1) & (z.offsets == 0))[z.rows], owners[z.columns], -1)
        for place in np.unique(inners[inners >= 0]):
            if function := COMPOSITIONS.get((outer.function, atoms[place].function)):
                own = inners == place
                inner = atoms[place].only(z.columns[own])
                if function.degree:  # of single rows, which are summed over each group
                    values = program.apply(function, inner.argument, outer.node)
                    values = values.summed(groups_of(inner.sizes), len(inner.sizes))
                else:
                    values = program.apply(function, inner.argument, outer.node, inner.sizes)
                replaced.append(outer.columns[z.rows[own]])
                replacements.append(values * np.abs(z.values[own]) ** outer.function.degree)
                # Those rows are used no more, and must not be composed again.
                outer.argument = (outer.argument * (z.count(own) == 0)).tidy()
    if replaced:
        program.substitute(np.concatenate(replaced), Affine.stack(replacements))
        compose(program)


def _pieces(atom: Applied) -> tuple[Affine, Indices]:
    """The affine functions of which each of its values is the largest, and how many each has."""
    z, multiples = atom.argument, atom.function.pieces
    rows = z[np.arange(len(z)).repeat(len(multiples))] * np.tile(multiples, len(z))
    return rows.tidy(), atom.sizes * len(multiples)


class Maxima:
    """The program's piecewise linear functions, to write out where they stand inside a maximum."""

    def __init__(self, program: Program) -> None:
        self.is_atom, self.counts = program.owners() >= 0, np.zeros(program.width, np.intp)
        self.atoms = [atom for atom in program.atoms if atom.function.pieces]
        for atom in self.atoms:
            self.counts[atom.columns] = atom.sizes * len(atom.function.pieces)

    @cached_property
    def pieces(self) -> Affine:
        return Affine.stack([_pieces(atom)[0] for atom in self.atoms])

    def written_out(self, z: Affine) -> tuple[Affine, Indices]:
        """More rows, and the row of z that each came from, which is the largest of its own.

        Only a row with one or two functions is written out, as their pieces multiply.
        """
        origins = np.arange(len(z))
        while True:
            few = z.count(self.is_atom[z.columns]) <= 2
            found = np.flatnonzero((self.counts[z.columns] > 0) & (z.values > 0) & few[z.rows])
            rows, first = np.unique(z.rows[found], return_index=True)
            found, copies = found[first], np.ones(len(z), np.intp)
            copies[rows] = counts = self.counts[z.columns[found]]
            if not len(found) or copies @ z.count() > _MOST_ENTRIES:
                return z, origins
            pieces = self.pieces[runs(self.counts, z.columns[found])]
            slopes = z.values[found].repeat(counts)
            pieces = (pieces * slopes).summed(runs(copies, rows), copies.sum())
            copied = groups_of(copies)
            rest = z.only(~np.isin(np.arange(len(z.rows)), found))
            z, origins = (rest[copied] + pieces).tidy(), origins[copied]


def write_out_constraints(program: Program) -> None:
    """A bound on a maximum is a bound on each piece."""
    excess, origins = Maxima(program).written_out(program.rows * -1)
    program.keep_rows(origins)
    program.rows = excess * -1


def write_out_nested(program: Program) -> None:
    """A maximum of maxima is one maximum."""
    maxima = Maxima(program)
    for atom in maxima.atoms:
        if maxima.is_atom[atom.argument.columns].any():
            pieces, counts = _pieces(atom)
            pieces, origins = maxima.written_out(pieces)
            sizes = np.bincount(groups_of(counts)[origins])
            nested = replace(atom, function=LARGEST, argument=pieces, sizes=sizes)
            program.atoms[program.atoms.index(atom)] = nested


def take_bounds(program: Program) -> Array:
    """Take out the rows that have one entry of a variable alone, and those that have nothing.

    Returns the lower and the upper bound of each column, of shape (2, width).
    """
    rows, equal, counts = program.rows, program.equal, program.rows.count()
    lower, upper = np.full(program.width, -np.inf), np.full(program.width, np.inf)
    missed = np.where(equal, np.abs(rows.offsets), -rows.offsets) > 4 * EPSILON * rows.sizes
    for row in np.flatnonzero(missed & (counts == 0)):
        raise infeasible(f"nothing meets {brief(program.constraint_of(row))}")
    alone = (counts == 1)[rows.rows] & (rows.columns <= program.unknowns[-1].columns[-1])
    own, columns, values = rows.rows[alone], rows.columns[alone], rows.values[alone]
    edges = -rows.offsets[own] / values + 0.0
    np.maximum.at(lower, columns, np.where((values > 0) | equal[own], edges, -np.inf))
    np.minimum.at(upper, columns, np.where((values < 0) | equal[own], edges, np.inf))
    crossed = lower - upper > 4 * EPSILON * np.abs(lower)
    for row in own[crossed[columns]]:
        raise infeasible(f"{brief(program.constraint_of(row))} contradicts another bound")
    program.drop_rows(np.append(own, np.flatnonzero(counts == 0)))
    return np.array([np.minimum(lower, upper), upper])
