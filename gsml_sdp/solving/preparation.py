"""From a model and its data to the problem that a solver gets."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import cvxpy as cp
from scipy.sparse import issparse

from gsml_sdp import checks
from gsml_sdp.comparisons import Data
from gsml_sdp.models import Formulation, Model
from gsml_sdp.models.instance import Instance, Room
from gsml_sdp.programs.program import Unread
from gsml_sdp.solving.given import check_problem
from gsml_sdp.solving.program import ProgramInstance, formulation_of
from gsml_solvers.presolve import Reduction, matrix_bytes, presolve, working_bytes

_WHAT_SCALES = "use fewer features, or a plain trace penalty as in GSMLModel, with solver='auto'"
_USUAL_ROOM = Room()


@dataclass(frozen=True, eq=False)
class Unproven:
    """A program that only CVXPY's solvers can take, so that nothing can prove the answer."""

    name: str
    program: Formulation
    reason: str  # the term that could not be read, and why


@dataclass(frozen=True, eq=False)
class Prepared:
    """`formulate` gives the program for CVXPY's solvers, from the size and objective of a typical
    W. If `rank_one`, the problem is a relaxation, whose answer is then rounded."""

    name: str
    instance: Instance
    reduction: Reduction
    formulate: Callable[[float, float], Formulation]
    rank_one: bool = False

    def reweighted(self, model: Model, data: Data) -> Prepared | None:
        """For the same model at another gamma; None where gamma has shaped the problem."""
        reduction = self.reduction.reweighted(model.gamma) if model._gamma_weighs_penalty else None
        if reduction is None:
            return None
        instance = replace(self.instance, problem=reduction.original)
        return Prepared(
            self.name, instance, reduction, partial(model._conditioned, data), self.rank_one
        )


def prepare(model: Model | cp.Problem, data: Any, room: Room = _USUAL_ROOM) -> Prepared | Unproven:
    if isinstance(model, cp.Problem):
        return _read("the program", formulation_of(model), room)
    check_problem(model, data)
    name, features = type(model).__name__, data.X.shape[1]
    work = f"{name} on {features:,} features"
    if model._needs_matrices:
        room.check(work, matrix_bytes(features), _WHAT_SCALES)
    if issparse(data.X) and not model._takes_sparse:
        data = data._on(checks.dense(data.X, f"{name} needs dense points", room.memory_limit))
    # The certificate belongs to the parts, and would say nothing true of another program.
    if not model._is_its_parts:
        if not isinstance(program := model.formulate(data), Formulation):
            raise TypeError(f"{name}.formulate must return a Formulation")
        return _read(name, program, room)
    instance = model._instance(data, room)
    room.check(work, working_bytes(instance.problem), _WHAT_SCALES)
    reduction = presolve(instance.problem)
    return Prepared(name, instance, reduction, partial(model._conditioned, data), model._rank_one)


def _read(name: str, program: Formulation, room: Room) -> Prepared | Unproven:
    try:
        instance = ProgramInstance.of(program, room)
    except Unread as reason:
        return Unproven(name, program, str(reason))
    room.check(name, working_bytes(instance.problem))
    return Prepared(name, instance, presolve(instance.problem), lambda size, objective: program)
