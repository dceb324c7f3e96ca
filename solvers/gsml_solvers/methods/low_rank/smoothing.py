"""The augmented Lagrangian's smooth stand-ins for the hinge and for the constraint mu >= 1."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gsml_solvers.arrays import Array, Indices
from gsml_solvers.compiled import FAST_MATH, jit
from gsml_solvers.core.loss import Losses
from gsml_solvers.core.problem import Problem, Threshold


@dataclass(frozen=True, eq=False)
class Smoothing:
    """The hinge, rounded over a band of width 1 / `stiffness` that `centre` positions.

    `centre` holds the last round's multipliers. A smooth loss stands for itself.
    """

    loss: Losses
    stiffness: float
    centre: Array

    def multipliers(self, margins: Array) -> Array:
        """Minus the slope in each margin."""
        if self.loss.kinks is None:
            return self.loss.multipliers(margins)
        multipliers = self.loss.kinks - margins
        multipliers *= self.stiffness * self.loss.weights
        multipliers += self.centre
        return multipliers.clip(0, self.loss.cap, out=multipliers)

    def along(
        self, margins: Array, linear: Array, square: Array, step: float
    ) -> tuple[Array, Array, float]:
        """Margins at a step along a line, their multipliers' departures from the centre, and the
        share of minus the loss's slope that is due to those departures."""
        if self.loss.kinks is not None and self.loss.plain:
            kink = float(self.loss.kinks)
            return _hinge_along(margins, linear, square, step, self.centre, self.stiffness, kink)
        margins = margins + step * (linear + step * square)
        departures = self.multipliers(margins) - self.centre
        return margins, departures, float(departures @ linear + 2 * step * (departures @ square))

    def curvatures(self, multipliers: Array) -> Array:
        """The second derivative in each margin."""
        inside = (multipliers > (edge := 1e-12 * self.loss.weights)) & (
            multipliers < self.loss.cap - edge
        )
        if self.loss.kinks is not None:
            return np.where(inside, self.stiffness * self.loss.weights, 0.0)
        flatness = self.loss.dual_derivatives(multipliers, self.loss.cap - multipliers)[1]
        return np.where(inside, 1 / flatness, 0)

    def clearances(self, margins: Array) -> Array:
        """How far each margin of the hinge can move while its multiplier stays at the centre."""
        return (margins - self.loss.kinks) * self._sides

    @cached_property
    def _sides(self) -> Array:
        return (self.centre == 0).astype(float) - (self.centre == self.loss.cap)

    def subset(self, rows: Indices) -> Smoothing:
        return replace(self, loss=self.loss.subset(rows), centre=self.centre[rows])


@jit(fastmath=FAST_MATH)
def _hinge_along(
    margins: Array,
    linear: Array,
    square: Array,
    step: float,
    centre: Array,
    stiffness: float,
    kink: float,
) -> tuple[Array, Array, float]:
    moved, departures, pull = np.empty(len(margins)), np.empty(len(margins)), 0.0
    for t in range(len(margins)):
        moved[t] = margins[t] + step * (linear[t] + step * square[t])
        departures[t] = min(max(stiffness * (kink - moved[t]), -centre[t]), 1 - centre[t])
        pull += departures[t] * (linear[t] + 2 * step * square[t])
    return moved, departures, pull


@dataclass(frozen=True)
class Wall:
    """A quadratic wall below mu = 1. With no stiffness there is no wall."""

    stiffness: float = 0.0
    centre: float = 0.0

    @classmethod
    def of(cls, problem: Problem) -> Wall:
        if problem.threshold is not Threshold.AT_LEAST_ONE:
            return cls()
        return cls(len(problem.comparisons) * float(np.mean(problem.loss.weights)))

    def multiplier(self, threshold: float) -> float:
        return max(0.0, self.centre + self.stiffness * (1 - threshold))
