"""A reduced problem, the steps that lead from the original to it and back, and its judges."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from gsml_solvers.arrays import Array, Mask
from gsml_solvers.core.certificate import Judge
from gsml_solvers.core.feasibility import feasible
from gsml_solvers.core.metric import Iterate
from gsml_solvers.core.problem import Problem
from gsml_solvers.presolve.homogeneous import Homogeneous


@dataclass(frozen=True, eq=False)
class Coordinates:
    """The points became x @ basis. On their differences, x = x @ basis @ cobasis."""

    basis: Array  # (D, d)
    cobasis: Array  # (d, D)

    def forward(self, iterate: Iterate) -> Iterate:
        return replace(iterate, metric=iterate.metric.mapped(self.cobasis.T))

    def back(self, iterate: Iterate) -> Iterate:
        return replace(iterate, metric=iterate.metric.mapped(self.basis.T))


@dataclass(frozen=True, eq=False)
class Selection:
    """Only the comparisons `kept` remain. The others have the multiplier zero."""

    kept: Mask

    def forward(self, iterate: Iterate) -> Iterate:
        fits = iterate.multipliers is not None and len(iterate.multipliers) == len(self.kept)
        return replace(iterate, multipliers=iterate.multipliers[self.kept] if fits else None)  # type: ignore[index]

    def back(self, iterate: Iterate) -> Iterate:
        if iterate.multipliers is None:
            return iterate
        multipliers = np.zeros(len(self.kept))
        multipliers[self.kept] = iterate.multipliers
        return replace(iterate, multipliers=multipliers)


# A step takes a guess `forward` to the problem after it, and a point of that problem `back`.
Step = Coordinates | Selection
# What a reduction returns: the new problem and its steps, or None if it does not apply.
Reduced = tuple[Problem, *tuple[Step, ...]] | None


@dataclass(frozen=True, eq=False)
class Reduction:
    """`problem` has the optimum of `original`; if `homogeneous`, a multiple of its minimiser."""

    original: Problem
    problem: Problem
    steps: tuple[Step, ...] = ()
    homogeneous: Homogeneous | None = None

    def forward(self, iterate: Iterate) -> Iterate:
        for step in self.steps:
            iterate = step.forward(iterate)
        return self.problem.rescaled(iterate) if self.homogeneous else iterate

    def back(self, iterate: Iterate) -> Iterate:
        for step in reversed(self.steps):
            iterate = step.back(iterate)
        return self.normalised(replace(iterate, metric=iterate.metric.principal()))

    def normalised(self, iterate: Iterate) -> Iterate:
        """A point of the original; where only its direction counts, at the right length."""
        return self.homogeneous.at_the_edge(self.original, iterate) if self.homogeneous else iterate

    def reweighted(self, gamma: float) -> Reduction | None:
        """The same reduction at another gamma; None where gamma has shaped it."""
        if self.homogeneous or self.problem.anchor is not None:
            return None
        original, problem = (replace(each, gamma=gamma) for each in (self.original, self.problem))
        return Reduction(original, problem, self.steps)


class ReducedJudge(Judge):
    """Of points of the reduced problem, by the original's objective."""

    def __init__(self, reduction: Reduction, may_run_off: bool = False) -> None:
        super().__init__(reduction.problem)
        self.reduction, self.may_run_off = reduction, may_run_off
        self.obvious_bound = reduction.original.obvious_bound

    def objective(self, iterate: Iterate) -> float:
        if homogeneous := self.reduction.homogeneous:
            return homogeneous.objective(self.problem, iterate)
        return super().objective(iterate)

    def lower_bound(self, iterate: Iterate) -> float:
        if homogeneous := self.reduction.homogeneous:
            return homogeneous.lower_bound(self.problem, iterate)
        return super().lower_bound(iterate)

    def first_point(self) -> Iterate:
        point = super().first_point()
        if self.reduction.homogeneous and not point.metric.rank:
            return replace(point, metric=self.problem.blocks[0].unit())
        return point

    def prefers(self, better: Iterate, than: Iterate) -> bool:
        """Where W may grow at no cost, a huge one can seem better through rounding alone."""
        return not self.may_run_off or self._at_home(better) < self._at_home(than)

    def _at_home(self, iterate: Iterate) -> float:
        original = self.reduction.original
        return original.upper_bound(feasible(original, self.reduction.back(iterate)))


class HomeJudge(Judge):
    """Of points in the user's own coordinates, which get no credit for the presolve. Their
    multipliers are judged in the reduced problem, which keeps their digits."""

    def __init__(self, reduction: Reduction) -> None:
        super().__init__(reduction.original)
        self.reduction, self.reduced = reduction, ReducedJudge(reduction)

    def objective(self, iterate: Iterate) -> float:
        return self.problem.upper_bound(iterate)

    def lower_bound(self, iterate: Iterate) -> float:
        return self.reduced.lower_bound(self.reduction.forward(iterate))
