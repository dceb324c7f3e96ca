"""From CVXPY's expression trees to a `Program`. CVXPY's own rules decide what is convex."""

from __future__ import annotations

from dataclasses import replace
from functools import cache
from itertools import accumulate
from math import prod
from typing import Any

import cvxpy as cp
import numpy as np
from scipy.sparse import csr_array, eye_array, issparse, kron

from gsml_sdp import checks
from gsml_sdp.checks import Indices
from gsml_sdp.programs.affine import Affine
from gsml_sdp.programs.atoms import BY_CLASS, summed
from gsml_sdp.programs.expressions import Quadratic, brief, kind_of, value_of
from gsml_sdp.programs.program import SIGNS, Program, Unknown, Unread, symmetrised

# These only pick and arrange their arguments' entries, so CVXPY can say where each one goes.
_ARRANGING = {
    *("index", "special_index", "reshape", "transpose", "Promote", "broadcast_to"),
    *("Hstack", "Vstack", "Concatenate", "diag_vec", "diag_mat", "upper_tri"),
    *("conj", "real", "symmetric_wrap"),
}
_OTHER_LINEAR = {"cumsum", "kron", "conv", "convolve"}
_UNREAD_ATTRIBUTES = ("boolean", "integer", "sparsity")
_BYTES = 200.0  # for each entry of a row, with the copies that are made on the way


def all_constraints(problem: cp.Problem) -> list[cp.Constraint]:
    """With those that the variables' attributes stand for."""
    return [*problem.constraints, *(c for v in problem.variables() for c in v.domain)]


def read(problem: cp.Problem, memory_limit: float | None) -> Program:
    """Of a problem that minimises."""
    check(problem)
    reader = _Reader(memory_limit)
    program, linear = reader.program, []
    mirrored = set(map(_mirrored, problem.constraints))
    for variable in problem.variables():
        reader.declare(variable, variable in mirrored)
    program.objective = reader.rows(problem.objective.expr).tidy()
    for constraint in all_constraints(problem):
        if kind_of(constraint) in SIGNS:
            linear.append((constraint, reader.rows(constraint.expr)))
        elif kind_of(constraint) == "PSD" and constraint.expr.ndim == 2:
            program.definite.append((symmetrised(reader.rows(constraint.expr)), constraint))
        else:
            raise Unread(constraint, "the constraints that can be read use <=, >=, ==, << or >>")
    program.constrain(linear)
    return program


def check(problem: cp.Problem) -> None:
    """Raise for a problem that no solver could take."""
    if not problem.variables():
        raise ValueError("the program has no variables")
    for parameter in problem.parameters():
        if parameter.value is None:
            raise ValueError(f"the parameter {parameter.name()} has no value")
    for part in (problem.objective, *problem.constraints):
        if not part.is_dcp():
            raise cp.DCPError(
                f"the program is not convex by CVXPY's rules (DCP), because of {brief(part)}"
            )


def _mirrored(constraint: cp.Constraint) -> cp.Variable | None:
    """The W of W == W.T."""
    if kind_of(constraint) == "Equality":
        for W, other in (constraint.args, constraint.args[::-1]):
            if kind_of(other) == "transpose" and other.args[0] is W and W.shape == other.shape:
                return W if W.ndim == 2 and tuple(other.axes or (1, 0)) == (1, 0) else None
    return None


class _Reader:
    def __init__(self, memory_limit: float | None) -> None:
        self.program, self.memory_limit = Program(), memory_limit
        self._rows: dict[cp.Expression, Affine] = {}
        self._metrics: dict[cp.Expression, tuple[list[tuple[float, Unknown]], Affine]] = {}
        self._labels = cache(_labels)  # a long vector may be indexed once for each of its entries

    def declare(self, variable: cp.Variable, mirrored: bool) -> None:
        attributes = variable.attributes
        if variable.is_complex() or any(attributes[a] is not False for a in _UNREAD_ATTRIBUTES):
            raise Unread(variable, "it is complex, integer, boolean or sparse")
        symmetric = mirrored or any(attributes[a] for a in ("symmetric", "PSD", "NSD", "diag"))
        if not variable.size or (symmetric and variable.ndim != 2):
            raise Unread(variable, "it is empty, or a stack of matrices")
        self._check(variable, variable.size)
        if attributes["diag"]:
            side = variable.shape[0]
            columns = self.program.new_columns(side)
            entries = Affine.of_columns(columns).summed(np.arange(side) * (side + 1), side * side)
        else:
            columns = self.program.new_columns(variable.size)
            places = columns.reshape(variable.shape)
            entries = Affine.of_columns(np.minimum(places, places.T) if symmetric else places)
        is_matrix = symmetric and not attributes["diag"]
        self.program.unknowns.append(Unknown(variable, columns, entries, symmetric, is_matrix))
        self._rows[variable] = entries

    def rows(self, node: cp.Expression) -> Affine:
        if node not in self._rows:
            self._rows[node] = self._read(node)
        return self._rows[node]

    def _read(self, node: Any) -> Affine:
        kind = kind_of(node)
        if node.is_constant():
            return Affine.constant(_finite(node, value_of))
        if quadratic := Quadratic.of(node):
            _finite(node, lambda _: quadratic.points)
            distances = self._distances(node, quadratic)
            total = np.zeros(len(distances), np.intp)
            return distances if node.size > 1 else distances.summed(total, 1)
        if kind in BY_CLASS:
            entrywise = kind in ("maximum", "minimum")
            rows = (self._like(node, a) if entrywise else self.rows(a) for a in node.args)
            return BY_CLASS[kind].read(self.program, node, *rows)
        if kind in _ARRANGING:
            return self._arranged(node)
        if kind in _OTHER_LINEAR:
            return self._probed(node)
        parts: tuple[Any, ...] = (kind, *node.args)
        match parts:
            case "AddExpression", *terms:
                return Affine.total([self._like(node, term) for term in terms])
            case "NegExpression", z:
                return self.rows(z) * -1
            case "Sum", z:
                return summed(node, self.rows(z))
            case "Trace", z if z.ndim == 2:
                diagonal = np.arange(z.shape[0]) * (z.shape[0] + 1)
                return self.rows(z)[diagonal].summed(0 * diagonal, 1)
            case "multiply", c, z:
                c, z = (c, z) if c.is_constant() else (z, c)
                return self._like(node, z) * self._like(node, c).offsets
            case "DivExpression", z, c if value_of(c).all():
                return self._like(node, z) / self._like(node, c).offsets
            case "MulExpression", left, right if max(left.ndim, right.ndim) <= 2:
                return self._product(node, left, right)
        raise Unread(node, f"{type(node).__name__} is not among the atoms that can be read")

    def _check(self, node: Any, entries: float) -> None:
        if _BYTES * entries > 1e9 * (self.memory_limit or np.inf):  # before the costly name
            advice = "write distances with squared_distances or margins"
            checks.fits(f"reading {brief(node)}", _BYTES * entries, self.memory_limit, advice)

    def _like(self, node: Any, argument: Any) -> Affine:
        """The argument, broadcast to the node's shape."""
        if argument.size == node.size:
            return self.rows(argument)
        return self._arranged(cp.broadcast_to(argument, node.shape))

    def _arranged(self, node: Any) -> Affine:
        z = Affine.stack([self.rows(argument) for argument in node.args])
        firsts = accumulate((argument.size for argument in node.args), initial=1)
        labels = [self._labels(first, a.shape) for first, a in zip(firsts, node.args, strict=False)]
        chosen = np.ravel(node.numeric(labels)).astype(np.intp)
        filled = np.flatnonzero(chosen)  # the labels start at one, so a zero is no entry at all
        self._check(node, len(filled) * len(z.rows) / max(len(z), 1))
        return z[chosen[filled] - 1].summed(filled, node.size)

    def _product(self, node: Any, left: Any, right: Any) -> Affine:
        constant, other = (left, right) if left.is_constant() else (right, left)
        z, matrix = self.rows(other), _finite(constant, lambda c: c.value)
        matrix = matrix if issparse(matrix) else np.atleast_1d(matrix)
        matrix = csr_array(matrix if constant is left else matrix.T).reshape(-1, right.shape[0])
        copies = other.size // right.shape[0]
        most = node.size * min(self.program.width, len(z.rows))
        self._check(
            node, max(matrix.nnz * copies, min(matrix.nnz * len(z.rows) / right.shape[0], most))
        )
        if copies > 1:
            factors = matrix, eye_array(copies)
            matrix = kron(*(factors if constant is left else factors[::-1]), format="csr")
        return z.mapped(matrix)

    def _probed(self, node: Any) -> Affine:
        """A linear atom of one expression, as the matrix of its values at the unit vectors."""
        (z,) = (argument for argument in node.args if not argument.is_constant())
        self._check(node, node.size * z.size)
        fixed = [None if a is z else _finite(a, value_of) for a in node.args]
        units = (np.eye(1, z.size, k).reshape(z.shape) for k in range(z.size))
        images = [node.numeric([unit if a is None else a for a in fixed]) for unit in units]
        return self.rows(z).mapped(np.reshape(images, (z.size, -1)).T)

    def _distances(self, node: Any, quadratic: Quadratic) -> Affine:
        """Under each whole matrix variable they are new columns. The rest of W is written out."""
        if quadratic.W not in self._metrics:
            self._metrics[quadratic.W] = self.program.multiples(symmetrised(self.rows(quadratic.W)))
        multiples, rest = self._metrics[quadratic.W]
        side, parts = quadratic.W.shape[0], [Affine.constant(np.zeros(len(quadratic)))]
        for multiple, unknown in multiples:
            columns, unknown.is_matrix = self.program.new_columns(len(quadratic)), True
            self.program.distances[unknown].append((columns, quadratic))
            parts.append(Affine.of_columns(columns) * multiple)
        if rest.offsets.any():
            parts.append(constant_distances(quadratic, rest.offsets.reshape(side, side)))
        if len(used := np.unique(rest.rows)):
            self._check(node, len(quadratic) * len(rest.rows))
            U, (m, n) = quadratic.differences(), np.divmod(used, side)
            parts.append((rest - Affine.constant(rest.offsets))[used].mapped(U[:, m] * U[:, n]))
        return Affine.total(parts)


def _labels(first: int, shape: tuple[int, ...]) -> Indices:
    return np.arange(first, first + prod(shape)).reshape(shape)


def constant_distances(quadratic: Quadratic, W: Any) -> Affine:
    values, sizes = quadratic.at(W, np.abs(W))
    return replace(Affine.constant(values), sizes=np.sqrt(len(W)) * sizes)


def _finite(node: Any, value: Any) -> Any:
    if node.is_complex():
        raise Unread(node, "it is complex")
    values = value(node)
    numbers = values.data if issparse(values) else values
    if np.isnan(numbers).any():
        raise ValueError(f"the program holds NaN, in {brief(node)}")
    if np.isinf(numbers).any():
        raise Unread(node, "it holds an infinite number")
    return values
