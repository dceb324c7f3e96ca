"""A CVXPY program as an instance for the solvers, whose answer goes to the program's variables."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike

from gsml_sdp.checks import Array
from gsml_sdp.errors import warn
from gsml_sdp.models import Formulation
from gsml_sdp.models.instance import Instance, Room
from gsml_sdp.programs.assembly import Compiled, compiled
from gsml_sdp.programs.evaluation import Evaluation
from gsml_sdp.programs.expressions import value_of
from gsml_sdp.programs.reader import check
from gsml_sdp.result import Result
from gsml_solvers.core.history import Status
from gsml_solvers.core.metric import Explicit, Factored, Iterate, Metric, explicit

_SYMMETRIC = 1e-5  # what W - W' may be beside W, at the conic solvers' default accuracy


def formulation_of(problem: cp.Problem) -> Formulation:
    """As a minimisation. Its W is the first symmetric variable; else the first that is square."""
    check(problem)
    variables = sorted(problem.variables(), key=lambda v: v.id)

    def rank(v: cp.Variable) -> tuple[bool, bool, bool]:
        square = v.ndim == 2 and v.shape[0] == v.shape[1]
        return square and v.is_symmetric(), square, v.size > 1

    constraints = {str(place): each for place, each in enumerate(problem.constraints)}
    objective = -problem.objective.expr if is_maximised(problem) else problem.objective.expr
    return Formulation(objective, constraints, max(variables, key=rank))


def is_maximised(model: Any) -> bool:
    return isinstance(model, cp.Problem) and isinstance(model.objective, cp.Maximize)


def held_values(model: Any) -> list[tuple[cp.Variable, Any]]:
    """Those of a program's variables, as CVXPY holds them. A model has none."""
    return [(v, v._value) for v in model.variables()] if isinstance(model, cp.Problem) else []


def restore(held: list[tuple[cp.Variable, Any]]) -> None:
    for variable, value in held:
        variable._value = value


@contextmanager
def keeping_values_on_error(model: Any) -> Iterator[list[tuple[cp.Variable, Any]]]:
    held = held_values(model)
    try:
        yield held
    except BaseException:
        restore(held)
        raise


@dataclass(frozen=True, eq=False)
class ProgramInstance(Instance):
    """A result's W is the value of the formulation's."""

    formulation: Formulation = field(kw_only=True)
    compiled: Compiled = field(kw_only=True)

    is_program = True

    @classmethod
    def of(cls, formulation: Formulation, room: Room) -> ProgramInstance:
        made = compiled(formulation.problem, room.memory_limit, room.matrix_free)
        floor = Explicit(made.parts[0].floor) if np.any(made.parts[0].floor) else None
        return cls(made.problem, floor, formulation=formulation, compiled=made)

    @property
    def _starts_with_W(self) -> bool:
        """Whether the first block is the variable that a result shows."""
        first = self.compiled.parts[0].matrix
        return first is not None and first.variable is self.formulation.W

    def outward(self, metric: Metric) -> Metric:
        """Of the first block. `concluded` puts any other W in its place."""
        return super().outward(metric.blocks[0])

    def rounding_outward(self, metric: Metric) -> float:
        return 0.0 if self.floor is None else super().rounding_outward(metric.blocks[0])

    def point_of(self, guess: Result | ArrayLike, name: str) -> Iterate:
        blocks = self.problem.blocks[: len(self.problem.blocks) - self.problem.has_threshold]
        if isinstance(guess, Result) and (point := guess._point) is not None:
            shapes = [value.array().shape for value in point.metric.blocks]
            if shapes == [block.shape for block in blocks] and point.support is None:
                fits = np.shape(point.multipliers) == (self.count,)  # type: ignore[arg-type]
                return point if fits else replace(point, multipliers=None, duals=(), state=None)
        if len(blocks) > 1 or not self._starts_with_W:
            raise TypeError(
                f"{name} cannot stand for this program's variables, which are not one metric; "
                "only the result of a program with the same variables can"
            )
        return super().point_of(guess, name)

    def solution_of(self, formulation: Formulation) -> Iterate:
        variables = {v.id: value_of(v) for v in formulation.problem.variables()}
        return self.problem.at_values(self.compiled.values_at(variables))

    def concluded(self, result: Result) -> Result:
        """The reader is part of the proof, so the bounds stand only if the program as it was
        written has the same objective at this point, and is met by it."""
        if result.objective == np.inf:
            return result
        program, point = self.formulation, result._point
        variables = self.compiled.variables_at(self.problem.values(point))
        evaluation = Evaluation(variables)
        if objection := evaluation.objection(program.problem, result.objective):
            warn(f"the answer is unproven, as {objection}. That is a bug; please report it")
            history = tuple(replace(r, lower_bound=-np.inf, gap=np.inf) for r in result.history)
            unproven = {"status": Status.UNPROVEN, "lower_bound": -np.inf, "history": history}
            result = replace(result, objective=evaluation.objective(program.problem), **unproven)  # type: ignore[arg-type]
        for variable in program.problem.variables():
            value = variables[variable.id]  # `value = ` would decompose a PSD matrix to check it
            variable.save_value(variable.project(value) if variable.attributes["diag"] else value)
        shown = result._iterate
        if not self._starts_with_W:
            shown = replace(shown, metric=shown_metric(variables[program.W.id]))
        if program.threshold is not None:
            shown = replace(shown, threshold=value_of(program.threshold).item())
        has_threshold = result._has_threshold or program.threshold is not None
        return replace(result, _iterate=shown, _has_threshold=has_threshold)


def shown_metric(W: Array) -> Metric:
    """A variable's value as the metric of a result. A vector is its one component."""
    if W.ndim != 2:
        return Factored(np.reshape(W, (1, -1)))
    if W.shape != W.T.shape or np.abs(W - W.T).max() > _SYMMETRIC * np.abs(W).max():
        return NotSymmetric(W)
    return explicit(W)


@dataclass(frozen=True, eq=False)
class NotSymmetric(Explicit):
    """The value of a variable that is no metric, and perhaps not square. It is kept as it is."""

    definite = False

    @property
    def rank(self) -> int:
        return int(np.linalg.matrix_rank(self.entries))
