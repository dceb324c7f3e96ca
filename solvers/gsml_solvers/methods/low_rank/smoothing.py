"""The augmented Lagrangian's smooth stand-ins for the hinge and for the constraint mu >= 1."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gsml_solvers.arrays import Array, Indices
from gsml_solvers.losses import Hinge, Loss


@dataclass(frozen=True, eq=False)
class Smoothing:
    """The hinge, rounded over a band of width 1 / `stiffness` that `centre` positions.

    `centre` holds the last round's multipliers. A smooth loss stands for itself.
    """

    loss: Loss
    stiffness: float
    centre: Array

    def multipliers(self, margins: Array) -> Array:
        """Minus the slope in each margin."""
        if not isinstance(self.loss, Hinge):
            return self.loss.multipliers(margins)
        multipliers = 1 - margins
        multipliers *= self.stiffness
        multipliers += self.centre
        return multipliers.clip(0, 1, out=multipliers)

    def curvatures(self, multipliers: Array) -> Array:
        """The second derivative in each margin."""
        inside = (multipliers > 1e-12) & (multipliers < self.loss.cap - 1e-12)
        if isinstance(self.loss, Hinge):
            return np.where(inside, self.stiffness, 0.0)
        flatness = self.loss.dual_derivatives(multipliers, self.loss.cap - multipliers)[1]
        return np.where(inside, 1 / flatness, 0)

    def clearances(self, margins: Array) -> Array:
        """How far each margin of the hinge can move while its multiplier stays at the centre."""
        return (margins - 1) * self._sides

    @cached_property
    def _sides(self) -> Array:
        return (self.centre == 0).astype(float) - (self.centre == 1)

    def subset(self, rows: Indices) -> Smoothing:
        return replace(self, centre=self.centre[rows])


@dataclass(frozen=True)
class Floor:
    """A quadratic wall below mu = 1. With no stiffness there is no wall."""

    stiffness: float = 0.0
    centre: float = 0.0

    def multiplier(self, threshold: float) -> float:
        return max(0.0, self.centre + self.stiffness * (1 - threshold))
