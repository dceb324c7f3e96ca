"""A reduced problem, and the steps that lead from the original to it and back."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gsml_solvers.arrays import Array, Mask
from gsml_solvers.core.certificate import Certifiable
from gsml_solvers.core.metric import Iterate, Metric
from gsml_solvers.core.problem import Problem


class Step(ABC):
    lowers_the_loss = False  # whether the way back adds to W, whatever gamma is

    @abstractmethod
    def forward(self, iterate: Iterate) -> Iterate:
        """A guess for the problem before this step, as one for the problem after it."""

    @abstractmethod
    def back(self, iterate: Iterate) -> Iterate: ...


# What a reduction returns: the new problem and its steps, or None if it does not apply.
Reduced = tuple[Problem, *tuple[Step, ...]] | None


@dataclass(frozen=True, eq=False)
class Coordinates(Step):
    """The points became x @ basis. On their differences, x = x @ basis @ cobasis."""

    basis: Array  # (D, d)
    cobasis: Array  # (d, D)

    def forward(self, iterate: Iterate) -> Iterate:
        return replace(iterate, metric=iterate.metric.mapped(self.cobasis.T))

    def back(self, iterate: Iterate) -> Iterate:
        return replace(iterate, metric=iterate.metric.mapped(self.basis.T))


@dataclass(frozen=True, eq=False)
class Selection(Step):
    """Only the comparisons `kept` remain. The others have the multiplier zero."""

    kept: Mask

    def forward(self, iterate: Iterate) -> Iterate:
        if iterate.multipliers is None:
            return iterate
        return replace(iterate, multipliers=iterate.multipliers[self.kept])

    def back(self, iterate: Iterate) -> Iterate:
        if iterate.multipliers is None:
            return iterate
        multipliers = np.zeros(len(self.kept))
        multipliers[self.kept] = iterate.multipliers
        return replace(iterate, multipliers=multipliers)


@dataclass(frozen=True, eq=False)
class Reduction:
    """`problem` has the optimum of `original`."""

    original: Certifiable
    problem: Certifiable
    steps: tuple[Step, ...] = ()

    def forward(self, iterate: Iterate) -> Iterate:
        for step in self.steps:
            iterate = step.forward(iterate)
        return iterate

    def back(self, iterate: Iterate) -> Iterate:
        for step in reversed(self.steps):
            iterate = step.back(iterate)
        return replace(iterate, metric=iterate.metric.principal())

    def reweighted(self, gamma: float) -> Reduction | None:
        """The same reduction at another gamma; None where gamma has shaped it."""
        original, problem = self.original.at_gamma(gamma), self.problem.at_gamma(gamma)
        return Reduction(original, problem, self.steps) if original and problem else None

    def unreduced(self) -> Reduction:
        """For points in the user's coordinates, which then get no credit for the presolve."""
        return Reduction(self.original, _Unreduced(self))


@dataclass(frozen=True, eq=False)
class _Unreduced(Certifiable):
    """The original problem, whose multipliers are judged where that keeps their digits."""

    reduction: Reduction

    def __post_init__(self) -> None:
        for name in ("has_threshold", "obvious_bound", "floor", "provable"):
            object.__setattr__(self, name, getattr(self.reduction.original, name))

    @property
    def dimension(self) -> int:
        return self.reduction.original.dimension

    @property
    def parts(self) -> Any:
        return self.reduction.original.parts

    def origin(self) -> Iterate:
        return self.reduction.original.origin()

    def held(self, W: Array) -> Metric:
        return self.reduction.original.held(W)

    def feasible(self, iterate: Iterate) -> Iterate:
        return self.reduction.original.feasible(iterate)

    def objective(self, iterate: Iterate) -> float:
        return self.reduction.original.upper_bound(iterate)

    def lower_bound(self, iterate: Iterate) -> float:
        return self.reduction.problem.lower_bound(self.reduction.forward(iterate))
