"""Slack variables, replaced by their best values.

An entry that its rows bound on one side only, and that nothing gains from moving away from them,
lies on the tightest of them. So a slack with one row and a bound is a hinge, and one with several
rows is a maximum. An entry that one equality sets is replaced as well.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gsml_sdp.checks import Array, Indices
from gsml_sdp.programs.affine import Affine
from gsml_sdp.programs.atoms import ABSOLUTE, HINGE, LARGEST, SQUARE
from gsml_sdp.programs.program import Program
from gsml_solvers.arrays import Mask


@dataclass(frozen=True, eq=False)
class Slacks:
    """With s = side * column: s is at least `least`, and slopes * s + (the rest of a row) >= 0.

    Each row has its place among the user's rows in `origins`, and that of its slack in `owners`.
    """

    columns: Indices
    sides: Array
    least: Array
    owners: Indices
    origins: Indices
    slopes: Array

    def best(self, rows: Array) -> Array:
        """Their values, from the user's rows with the slacks at zero."""
        best = self.least.copy()
        np.maximum.at(best, self.owners, -rows[self.origins] / self.slopes)
        return self.sides * best + 0.0


def eliminate_slacks(program: Program, bounds: Array, nonlinear: Mask) -> Slacks:
    """`nonlinear` marks those of the user's rows that hold any function."""
    rows = program.rows
    sides, least, chosen = _candidates(program, bounds, nonlinear)
    # A row sets one slack: the one that has fewer rows than any other in it.
    counts, fewest = np.bincount(rows.columns, minlength=program.width), np.full(len(rows), np.inf)
    own = chosen[rows.columns]
    np.minimum.at(fewest, rows.rows[own], counts[rows.columns[own]])
    first = own & (counts[rows.columns] == fewest[rows.rows])
    chosen[rows.columns[own & ~(first & (rows.count(first) == 1)[rows.rows])]] = False

    entries = np.flatnonzero(chosen[rows.columns])
    entries = entries[np.argsort(rows.columns[entries], kind="stable")]
    columns, owners = np.unique(rows.columns[entries], return_inverse=True)
    sides, least, setting = sides[columns], least[columns], rows.rows[entries]
    slopes = sides[owners] * rows.values[entries]
    slacks = Slacks(columns, sides, least, owners, program.origins[setting], slopes)
    if len(columns):
        edges = rows.only(~chosen[rows.columns])[setting] / -slopes
        values = _largest(program, slacks, edges, program.constraint_of(setting[0]))
        program.drop_rows(setting)
        program.substitute(columns, values * sides)
    return slacks


def _candidates(program: Program, bounds: Array, nonlinear: Mask) -> tuple[Array, Array, Mask]:
    """For each column: its side, the least of side * column, and whether it may be a slack."""
    rows, objective, width = program.rows, program.objective, program.width

    def among(columns: Indices) -> Mask:
        return np.bincount(columns, minlength=width) > 0

    is_set = among(rows.columns[program.equal[rows.rows]])
    sides = np.where(among(rows.columns[rows.values < 0]), -1.0, 1.0)
    least, most = np.where(sides > 0, bounds, -bounds[::-1])
    single = np.bincount(rows.columns, minlength=width) == 1

    # How each use of a column changes with it: +1, -1, or 0 for either way.
    z = Affine.stack([atom.argument for atom in program.atoms])
    lengths = [len(atom.argument) for atom in program.atoms]
    slopes = np.repeat([atom.function.slope for atom in program.atoms], lengths)[z.rows] * z.values
    even = np.repeat([atom.function in (SQUARE, ABSOLUTE) for atom in program.atoms], lengths)
    even = (even.astype(bool) & (z.count() == 1) & (z.offsets == 0))[z.rows]
    users = np.concatenate([objective.columns, z.columns[~even]])
    rises = sides[users] * np.concatenate([objective.values, slopes[~even]]) > 0
    used, inside, squared = among(users), among(z.columns[~even]), among(z.columns[even])

    # The square of a slack alone is least at zero, which then is as good as a bound.
    least = np.where(squared & ~used & ~is_set, np.maximum(least, 0), least)
    one_sided = ~among(rows.columns[sides[rows.columns] * rows.values < 0]) & ~is_set
    pressed = one_sided & (used | squared) & ~among(users[~rises])
    plain = single & (least == -np.inf)  # then its value is affine, and fits inside any function
    chosen = (is_set & plain) | pressed & (~inside | plain) & (~squared | single & (least == 0))
    chosen &= (most == np.inf) & among(
        np.concatenate([u.columns[: 0 if u.is_matrix else None] for u in program.unknowns])
    )
    # A slack's value is found from its own rows, so no function in those may hold another.
    if nonlinear[program.origins[rows.rows[chosen[rows.columns]]]].any():
        chosen &= ~(inside | squared)
    return sides, least, chosen


def _largest(program: Program, slacks: Slacks, edges: Affine, node: object) -> Affine:
    """For each slack, the largest of its edges and its least value."""
    owners, count, bounded = slacks.owners, len(slacks.columns), slacks.least > -np.inf
    single, least = np.bincount(owners) == 1, Affine.constant(np.where(bounded, slacks.least, 0))
    plain, hinged, several = single & ~bounded, single & bounded, ~single
    hinges = least[hinged] + program.apply(HINGE, least[hinged] - edges[hinged[owners]], node)
    pieces = Affine.stack([edges[several[owners]], least[several & bounded]])
    groups = np.concatenate([owners[several[owners]], np.flatnonzero(several & bounded)])
    pieces, sizes = pieces[np.argsort(groups, kind="stable")], np.bincount(groups, None, count)
    maxima = program.apply(LARGEST, pieces, node, sizes[several])
    parts = (plain, edges[plain[owners]]), (hinged, hinges), (several, maxima)
    return Affine.total([values.summed(np.flatnonzero(own), count) for own, values in parts])
