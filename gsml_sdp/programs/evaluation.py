"""The user's own expressions at a point, by CVXPY's arithmetic and not by the reader's.

Only squared distances are taken in our own way, since CVXPY would form their products whole.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import cvxpy as cp
import numpy as np

from gsml_sdp.checks import Array
from gsml_sdp.programs.expressions import Quadratic, brief, kind_of, value_of
from gsml_sdp.programs.program import EQUALITIES, SIGNS
from gsml_sdp.programs.reader import all_constraints
from gsml_solvers.core.operator import diagonal_sizes
from gsml_solvers.linalg.psd import exact_factor, magnitudes

# Two values agree if changing each number by this share can explain their difference. A
# constraint that leaves no room is met to about half of it.
_SHARE = 2e-9
_PRODUCTS = ("multiply", "MulExpression", "DivExpression", "kron", "conv", "convolve")


class Evaluation:
    """At these values of the variables, by their ids."""

    def __init__(self, variables: Mapping[int, Array]) -> None:
        self.variables, self._known = variables, dict[cp.Expression, list[Array]]()

    def __call__(self, node: cp.Expression) -> list[Array]:
        """Its value, and how far that may move if each number in it moves by a tiny share."""
        if node not in self._known:
            with np.errstate(all="ignore"):
                self._known[node] = [np.reshape(part, node.shape) for part in self._evaluate(node)]
        return self._known[node]

    def _evaluate(self, node: Any) -> tuple[Array, Array]:
        if node.is_constant() or isinstance(node, cp.Variable):
            value = value_of(node) if node.is_constant() else self.variables[node.id]
            metric = not node.is_constant() and node.ndim == 2 and np.array_equal(value, value.T)
            return value, _SHARE * (magnitudes(value) if metric else np.abs(value))
        if quadratic := Quadratic.of(node):
            value, play = quadratic.at(*self(quadratic.W))
            value[(-play < value) & (value < 0)] = 0  # or a root would be undefined
            return (value, play) if node.size > 1 else (value.sum(), play.sum())
        values, plays = zip(*(self._argument(node, each) for each in node.args), strict=True)
        value = node.numeric(values)
        if node.is_atom_affine():
            return value, np.abs(node.numeric(plays))
        moved = (
            node.numeric([v + sign * p for v, p in zip(values, plays, strict=True)]) - value
            for sign in (1, -1)
        )
        return value, np.nan_to_num(np.fmax(*map(np.abs, moved)), posinf=0) + _SHARE * np.abs(value)

    def _argument(self, node: Any, argument: cp.Expression) -> Sequence[Any]:
        """A constant factor scales the play by its size, and may stay sparse."""
        if not (argument.is_constant() and kind_of(node) in _PRODUCTS):
            return self(argument)
        value = argument.value if kind_of(node) == "MulExpression" else value_of(argument)
        return value, abs(value)

    def rows(self, constraints: Sequence[cp.Constraint]) -> Array:
        """Those of linear constraints, each with the sign that makes it at least zero."""
        return np.concatenate([SIGNS[kind_of(c)] * self(c.expr)[0].ravel() for c in constraints])

    def meets(self, constraint: cp.Constraint) -> bool:
        value, play = self(constraint.expr)
        if kind_of(constraint) == "PSD":
            lifted = (value + value.T) / 2 + np.diag(diagonal_sizes(play))
            return bool(np.isfinite(lifted).all()) and exact_factor(lifted) is not None
        kind = kind_of(constraint)
        return bool(np.all((np.abs(value) if kind in EQUALITIES else -SIGNS[kind] * value) <= play))

    def objective(self, problem: cp.Problem) -> float:
        """Infinite unless the constraints are met."""
        value = self(problem.objective.expr)[0].item()
        return (
            value if value == value and all(map(self.meets, all_constraints(problem))) else np.inf
        )

    def objection(self, problem: cp.Problem, objective: float) -> str | None:
        """Why this is no feasible point of the problem with that objective, if it is not."""
        for constraint in all_constraints(problem):
            if not self.meets(constraint):
                return f"the point does not meet {brief(constraint)}"
        value, play = self(problem.objective.expr)
        if not abs(value - objective) <= play:
            return f"the program's objective is {value.item():.10g} there, not {objective:.10g}"
        return None
