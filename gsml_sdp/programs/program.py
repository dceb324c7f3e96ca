"""What the reader makes of a `cvxpy.Problem`: sparse rows over numbered columns.

A column is an entry of a variable, a squared distance under a matrix variable, or the value of a
convex function. So the objective is one row, and sums, means and weights need no rules.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sized
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import cvxpy as cp
import numpy as np

from gsml_sdp.checks import Indices
from gsml_sdp.programs.affine import Affine, runs
from gsml_sdp.programs.expressions import Quadratic, brief, kind_of
from gsml_solvers.core.loss import Loss

# For each class of linear constraint, the sign that makes its `expr` at least zero.
SIGNS = {"Inequality": -1, "NonPos": -1, "NonNeg": 1, "Equality": 1, "Zero": 1}
EQUALITIES = ("Equality", "Zero")


class Unread(Exception):
    """A part of a program that the reader will not guess at."""

    def __init__(self, term: Any, reason: str) -> None:
        super().__init__(f"{brief(term)}: {reason}")


@dataclass(frozen=True, eq=False)
class Function:
    """f(z) = `factor` * loss(z + `centre`), where `loss` takes the sizes of the groups of rows."""

    loss: Callable[[Indices], Loss]
    slope: int = 0  # +1 if it only rises, and -1 if it only falls
    degree: float | None = None  # if it acts on single rows, with f(sz) = s^degree f(z) for s > 0
    pieces: tuple[int, ...] = ()  # if it is the largest of these multiples of its group's rows
    centre: float = 0.0
    factor: float = 1.0


@dataclass(eq=False)
class Applied:
    """Each of `columns` is the function of a group of the argument's rows, `sizes` of them."""

    function: Function
    argument: Affine
    sizes: Indices
    columns: Indices
    node: Any  # as the user wrote it

    def only(self, columns: Indices) -> Applied:
        """The part of it that gives these columns."""
        groups = columns - self.columns[0]
        argument = self.argument[runs(self.sizes, groups)]
        return replace(self, argument=argument, sizes=self.sizes[groups], columns=columns)


@dataclass(eq=False)
class Unknown:
    """A variable, whose `entries` are rows over its `columns`.

    If it is `symmetric`, mirrored entries have one column. Once the program treats it as a metric,
    it `is_matrix`. Its columns then stand for W - `floor`, which lies in the cone of that name.
    """

    variable: cp.Variable
    columns: Indices
    entries: Affine
    symmetric: bool
    is_matrix: bool
    cone: str = "symmetric"
    floor: Any = 0.0  # a matrix, once the cone is "psd"
    cap: float = np.inf


@dataclass(eq=False)
class Program:
    """Minimise `objective`, with each of `rows` at least zero, or zero where it is `equal`.

    `origins` says which of the user's rows each came from, counting through `constraints`.
    Each of `definite` is a matrix that must be PSD, with its constraint; None if a log det says so.
    `distances` has those under each matrix variable, with their columns.
    """

    width: int = 0
    unknowns: list[Unknown] = field(default_factory=list)
    distances: dict[Unknown, list[tuple[Indices, Quadratic]]] = field(
        default_factory=lambda: defaultdict(list)
    )
    atoms: list[Applied] = field(default_factory=list)
    objective: Affine = field(init=False)
    rows: Affine = field(default=Affine.constant([]))
    equal: Any = field(init=False)
    origins: Indices = field(init=False)
    constraints: list[cp.Constraint] = field(default_factory=list)
    definite: list[tuple[Affine, cp.Constraint | None]] = field(default_factory=list)

    @cached_property
    def _squares(self) -> dict[Any, Unknown]:
        """The variables that are full square matrices, by their first columns."""
        full = (u for u in self.unknowns if u.variable.shape == (side_of(u.columns),) * 2)
        return {unknown.columns[0]: unknown for unknown in full}

    def new_columns(self, count: int) -> Indices:
        self.width += count
        return np.arange(self.width - count, self.width)

    def apply(self, function: Function, argument: Affine, node: Any, sizes: Any = None) -> Affine:
        """The function's values: one for each row, or for each group of these sizes."""
        sizes = np.ones(len(argument), np.intp) if sizes is None else np.asarray(sizes)
        columns = self.new_columns(len(sizes))
        self.atoms.append(Applied(function, argument.tidy(), sizes, columns, node))
        return Affine.of_columns(columns)

    def owners(self) -> Indices:
        """For each column, the place in `atoms` of the function whose value it is, or -1."""
        owners = np.full(self.width, -1)
        for place, atom in enumerate(self.atoms):
            owners[atom.columns] = place
        return owners

    def substitute(self, columns: Indices, replacements: Affine) -> None:
        places = np.full(self.width, -1)
        places[columns] = np.arange(len(columns))
        self.objective = self.objective.substituted(places, replacements)
        self.rows = self.rows.substituted(places, replacements)
        for atom in self.atoms:
            atom.argument = atom.argument.substituted(places, replacements)

    def constrain(self, linear: list[tuple[cp.Constraint, Affine]]) -> None:
        """Add constraints, each with the rows of its `expr`, before any row has been taken out."""
        self.constraints += [constraint for constraint, _ in linear]
        self.rows = Affine.stack([self.rows, *(z * SIGNS[kind_of(c)] for c, z in linear)]).tidy()
        equal = np.array([kind_of(c) in EQUALITIES for c in self.constraints], dtype=bool)
        self.equal = equal.repeat([constraint.size for constraint in self.constraints])
        self.origins = np.arange(len(self.rows))

    def keep_rows(self, kept: Any) -> None:
        self.rows, self.equal, self.origins = self.rows[kept], self.equal[kept], self.origins[kept]

    def drop_rows(self, dropped: Indices) -> None:
        self.keep_rows(np.delete(np.arange(len(self.rows)), dropped))

    def constraint_of(self, row: Any) -> cp.Constraint:
        ends = np.cumsum([constraint.size for constraint in self.constraints])
        return self.constraints[np.searchsorted(ends, self.origins[row], side="right")]

    def multiples(self, matrix: Affine) -> tuple[list[tuple[float, Unknown]], Affine]:
        """A symmetric matrix as a sum of multiples of square variables, and what is left of it."""
        matrix, found = matrix.tidy(), list[tuple[float, Unknown]]()
        corner = matrix.only(matrix.rows == 0)
        for column, multiple in zip(corner.columns, corner.values, strict=True):
            if (unknown := self._squares.get(column)) and len(unknown.columns) == len(matrix):
                own = (column <= matrix.columns) & (matrix.columns <= unknown.columns[-1])
                whole = unknown.entries if unknown.symmetric else symmetrised(unknown.entries)
                if same(matrix.only(own), whole * multiple, but_offsets=True):
                    matrix, found = matrix.only(~own), [*found, (float(multiple), unknown)]
        return found, matrix


def side_of(matrix: Sized) -> int:
    return round(len(matrix) ** 0.5)


def symmetrised(matrix: Affine) -> Affine:
    mirrored = matrix[np.arange(len(matrix)).reshape(side_of(matrix), -1).T.ravel()]
    return matrix if same(matrix, mirrored) else (matrix + mirrored) * 0.5


def same(first: Affine, second: Affine, but_offsets: bool = False) -> bool:
    first, second = first.tidy(), second.tidy()
    parts = ("rows", "columns", "values") + ("offsets",) * (not but_offsets)
    equal = (np.array_equal(getattr(first, part), getattr(second, part)) for part in parts)
    return len(first) == len(second) and all(equal)
