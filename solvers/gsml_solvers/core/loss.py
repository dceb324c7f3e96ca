"""What the numerics ask of a loss, and the loss of each comparison with its weight and margin."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from gsml_solvers.arrays import Array, Indices, Mask
from gsml_solvers.linalg.psd import EPSILON

_SLOPE_STEP = 1e-6  # short beside a margin of one, yet the quotient keeps ten digits
_LONG_STEPS = (1.0, 1e2, 1e4)  # each prox lands nearer to where the slope is the one asked for


class Loss(ABC):
    """A convex function of a margin m, entry by entry. `value` and `prox` are all it must have.

    A multiplier a is minus a slope: loss(m) >= h - a m for every m, with some level h.
    """

    name: ClassVar[str] = ""
    never_negative: ClassVar[bool] = False
    has_dual: ClassVar[bool] = False  # see `LossWithDual`
    kink: ClassVar[float | None] = None  # if the loss is [kink - m]+
    steep: ClassVar[bool] = False  # whether its slopes can overflow
    cap: ClassVar[float] = np.inf  # no multiplier is larger

    @abstractmethod
    def value(self, margins: Array) -> Array:
        """The loss of each margin."""

    @abstractmethod
    def prox(self, margins: Array, step: Any) -> Array:
        """For each margin v, the m that minimises step * value(m) + (m - v)^2 / 2."""

    def prox_each(self, margins: Array, steps: Array) -> Array:
        """`prox` with a step for each margin. Few of the steps are distinct."""
        moved = np.empty(len(margins))
        for step in np.unique(steps):
            moved[steps == step] = self.prox(margins[steps == step], float(step))
        return moved

    def multipliers(self, margins: Array) -> Array:
        """Minus a slope at each margin."""
        return (self.prox(margins.copy(), _SLOPE_STEP) - margins) / _SLOPE_STEP

    def minorant(self, multipliers: Array, margins: Array) -> tuple[Array, Array]:
        """True multipliers near these, and their levels. `margins` is where they may touch."""
        for step in _LONG_STEPS:
            probe = margins - step * multipliers
            margins = np.asarray(self.prox(probe.copy(), step), dtype=float)
        found = (margins - probe) / step
        values = self.value(margins)
        doubt = np.abs(values) + np.abs(margins) * (np.abs(found) + np.abs(probe) / step)
        return found, values + found * margins - 2 * EPSILON * doubt


class LossWithDual(Loss):
    """A falling loss whose best level h(a) = min over m of loss(m) + a m is known on [0, cap].

    Its `prox` takes a step for each margin. The interior-point and low-rank solvers need all this.
    """

    has_dual = True

    @abstractmethod
    def dual(self, multipliers: Array) -> Array:
        """h(a)."""

    @abstractmethod
    def dual_derivatives(self, multipliers: Array, room: Array) -> tuple[Array, Array]:
        """h'(a) and -h''(a). `room` is cap - a, which the caller knows more accurately."""

    def prox_each(self, margins: Array, steps: Array) -> Array:
        return self.prox(margins, steps)

    def minorant(self, multipliers: Array, margins: Array) -> tuple[Array, Array]:
        multipliers = multipliers.clip(0, self.cap)
        return multipliers, self.dual(multipliers)


@dataclass(frozen=True, eq=False)
class Losses:
    """w_t loss(m_t + o_t) for each comparison t. One number stands for all where they are equal."""

    each: Any  # a Loss; only solvers that have asked for `has_dual` call `dual`
    weights: Any = 1.0
    offsets: Any = 0.0

    @cached_property
    def plain(self) -> bool:
        """Whether all weights are one and all offsets zero, which spares passes over them."""
        scalars = np.ndim(self.weights) == np.ndim(self.offsets) == 0
        return scalars and self.weights == 1 and self.offsets == 0

    @cached_property
    def cap(self) -> Any:
        return self.each.cap * self.weights if self.each.cap < np.inf else np.inf

    @cached_property
    def kinks(self) -> Any:
        """The margins at which a hinge bends; None for any other loss."""
        return None if self.each.kink is None else self.each.kink - self.offsets

    def subset(self, rows: Indices | Mask | slice) -> Losses:
        parts = (part[rows] if np.ndim(part) else part for part in (self.weights, self.offsets))
        return self if self.plain else Losses(self.each, *parts)

    def _shares(self, multipliers: Array) -> Array:
        return multipliers / np.where(self.weights > 0, self.weights, np.inf)

    def value(self, margins: Array) -> Array:
        if self.plain:
            return self.each.value(margins)
        values = self.each.value(margins + self.offsets)
        return self.weights * np.where(self.weights > 0, values, 0.0)

    def multipliers(self, margins: Array) -> Array:
        if self.plain:
            return self.each.multipliers(margins)
        return self.weights * self.each.multipliers(margins + self.offsets)

    def prox(self, margins: Array, steps: Array) -> Array:
        steps = np.broadcast_to(steps * self.weights, len(margins))
        return self.each.prox_each(margins + self.offsets, steps) - self.offsets

    def minorant(self, multipliers: Array, margins: Array) -> tuple[Array, Array]:
        if self.plain:
            return self.each.minorant(multipliers, margins)
        shares, levels = self.each.minorant(self._shares(multipliers), margins + self.offsets)
        return self.weights * shares, self.weights * (levels - shares * self.offsets)

    def dual(self, multipliers: Array) -> Array:
        if self.plain:
            return self.each.dual(multipliers)
        shares = np.minimum(self._shares(multipliers), self.each.cap)
        return self.weights * self.each.dual(shares) - multipliers * self.offsets

    def dual_derivatives(self, multipliers: Array, room: Array) -> tuple[Array, Array]:
        if self.plain:
            return self.each.dual_derivatives(multipliers, room)
        room = room / self.weights if len(room) == len(multipliers) else room
        slope, bend = self.each.dual_derivatives(multipliers / self.weights, room)
        return slope - self.offsets, bend / self.weights
