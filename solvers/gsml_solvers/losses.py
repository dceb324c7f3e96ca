"""Losses of a margin m, each with its dual term h(a) = min over m of loss(m) + a m."""

from abc import ABC, abstractmethod

import numpy as np
from scipy.special import entr, expit

from gsml_solvers.arrays import Array


class Loss(ABC):
    name: str
    cap: float = np.inf  # multipliers lie in [0, cap]

    @abstractmethod
    def value(self, margins: Array) -> Array: ...

    @abstractmethod
    def multipliers(self, margins: Array) -> Array:
        """Minus a subgradient of the loss."""

    @abstractmethod
    def dual(self, multipliers: Array) -> Array:
        """h(a)."""

    @abstractmethod
    def dual_derivatives(self, multipliers: Array, room: Array) -> tuple[Array, Array]:
        """h'(a) and -h''(a). `room` is cap - a, which the caller knows more accurately."""


class Hinge(Loss):
    """[1 - m]+"""

    name, cap = "hinge", 1.0

    def value(self, margins: Array) -> Array:
        return np.maximum(1 - margins, 0)

    def multipliers(self, margins: Array) -> Array:
        return (margins < 1).astype(float)

    def dual(self, multipliers: Array) -> Array:
        return multipliers

    def dual_derivatives(self, multipliers: Array, room: Array) -> tuple[Array, Array]:
        return np.ones(len(multipliers)), np.zeros(len(multipliers))


class SquaredHinge(Loss):
    """[1 - m]+^2 / 2, the poster's modified least squares."""

    name = "squared_hinge"

    def value(self, margins: Array) -> Array:
        return np.maximum(1 - margins, 0) ** 2 / 2

    def multipliers(self, margins: Array) -> Array:
        return np.maximum(1 - margins, 0)

    def dual(self, multipliers: Array) -> Array:
        return multipliers - multipliers**2 / 2

    def dual_derivatives(self, multipliers: Array, room: Array) -> tuple[Array, Array]:
        return 1 - multipliers, np.ones(len(multipliers))


class Exponential(Loss):
    """exp(-m)"""

    name = "exponential"

    def value(self, margins: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.exp(-margins)

    def multipliers(self, margins: Array) -> Array:
        return self.value(margins)

    def dual(self, multipliers: Array) -> Array:
        return multipliers + entr(multipliers)

    def dual_derivatives(self, multipliers: Array, room: Array) -> tuple[Array, Array]:
        return -np.log(multipliers), 1 / multipliers


class Logistic(Loss):
    """log(1 + exp(-m))"""

    name, cap = "logistic", 1.0

    def value(self, margins: Array) -> Array:
        return np.logaddexp(0, -margins)

    def multipliers(self, margins: Array) -> Array:
        return expit(-margins)

    def dual(self, multipliers: Array) -> Array:
        return entr(multipliers) + entr(1 - multipliers)

    def dual_derivatives(self, multipliers: Array, room: Array) -> tuple[Array, Array]:
        return np.log(room / multipliers), 1 / multipliers + 1 / room


class NegativeRoot(Loss):
    """-sqrt(m): the constraint of Xing's root form, moved into the objective."""

    name = "negative_root"

    def value(self, margins: Array) -> Array:
        return -np.sqrt(margins)

    def multipliers(self, margins: Array) -> Array:
        return 0.5 / np.sqrt(np.maximum(margins, np.finfo(float).tiny))

    def dual(self, multipliers: Array) -> Array:
        with np.errstate(divide="ignore"):
            return -0.25 / multipliers

    def dual_derivatives(self, multipliers: Array, room: Array) -> tuple[Array, Array]:
        return 0.25 / multipliers**2, 0.5 / multipliers**3


LOSSES: dict[str, Loss] = {
    loss.name: loss for loss in (Hinge(), SquaredHinge(), Exponential(), Logistic())
}
