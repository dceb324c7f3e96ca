"""Losses of groups of rows: the largest of each group, its soft form, and the group's length."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import entr, wrightomega

from gsml_sdp.checks import Array, Indices
from gsml_solvers.core.loss import Loss

_MOST_STEPS = 100  # of Newton's method, which climbs to its root from below; under ten as a rule


@dataclass(frozen=True, eq=False)
class Grouped(Loss):
    """The rows come group after group, and `sizes` has the number in each.

    What belongs to a group is repeated for each of its rows.
    """

    sizes: Indices

    separable = False

    @cached_property
    def _starts(self) -> Indices:
        return np.cumsum(self.sizes) - self.sizes

    def _sum(self, values: Array) -> Array:
        return np.add.reduceat(values, self._starts, dtype=float).repeat(self.sizes)

    def _largest(self, values: Array) -> Array:
        return np.maximum.reduceat(values, self._starts).repeat(self.sizes)

    @abstractmethod
    def _whole(self, margins: Array) -> Array:
        """The loss of the group."""

    def value(self, margins: Array) -> Array:
        return self._whole(margins) / self.sizes.repeat(self.sizes)

    def _shares(self, values: Array) -> Array:
        """Their positive parts, scaled to a sum of one."""
        values = values.clip(0)
        values = values + (self._largest(values) == 0)
        return values / self._sum(values)

    def step_sizes(self, wanted: Array) -> Array:
        return np.exp(self._sum(np.log(wanted)) / self.sizes.repeat(self.sizes))


class Largest(Grouped):
    """max_i m_i"""

    def _whole(self, margins: Array) -> Array:
        return self._largest(margins)

    def prox(self, margins: Array, step: Any) -> Array:
        """The margins are cut off at the level that takes `step` from them in all."""
        top = self._largest(margins)
        below, kept = margins - top, margins - top >= -step
        for _ in range(_MOST_STEPS):
            level = (self._sum(below * kept) - step) / self._sum(kept)
            if not (dropped := kept & (below < level)).any():
                break
            kept &= ~dropped
        return np.minimum(margins, top + level)

    def multipliers(self, margins: Array) -> Array:
        return -self._shares(1.0 * (margins == self._largest(margins)))

    def minorant(self, multipliers: Array, margins: Array) -> tuple[Array, Array]:
        return -self._shares(-multipliers), np.zeros(len(margins))


class LogSumExp(Grouped):
    """log sum_i exp(m_i)"""

    smooth = True

    def _whole(self, margins: Array) -> Array:
        top = self._largest(margins)
        return top + np.log(self._sum(np.exp(margins - top)))

    def prox(self, margins: Array, step: Any) -> Array:
        """The moves u solve u + log u = m - level, at the level where they add up to `step`."""
        gaps = margins - self._whole(margins) + step + np.log(step)
        for _ in range(_MOST_STEPS):
            moves = wrightomega(gaps)
            excess = self._sum(moves) - step
            if not (excess > 1e-14 * step).any():
                break
            gaps = gaps - excess / self._sum(moves / (1 + moves))
        return margins - moves

    def multipliers(self, margins: Array) -> Array:
        return -self._shares(np.exp(margins - self._largest(margins)))

    def curvatures(self, margins: Array) -> Array:
        shares = -self.multipliers(margins)
        return shares * (1 - shares)

    def hessian_times(self, margins: Array) -> Any:
        shares = -self.multipliers(margins)
        return lambda vector: shares * (vector - self._sum(shares * vector))

    def minorant(self, multipliers: Array, margins: Array) -> tuple[Array, Array]:
        shares = self._shares(-multipliers)
        return -shares, entr(shares)


class Length(Grouped):
    """sqrt(sum_i m_i^2)"""

    never_negative = True

    def _whole(self, margins: Array) -> Array:
        return np.sqrt(self._sum(margins**2))

    def prox(self, margins: Array, step: Any) -> Array:
        return margins * (1 - step / np.maximum(self._whole(margins), step))

    def multipliers(self, margins: Array) -> Array:
        return -margins / self._whole(margins).clip(np.finfo(float).tiny)

    def minorant(self, multipliers: Array, margins: Array) -> tuple[Array, Array]:
        return multipliers / self._whole(multipliers).clip(1), np.zeros(len(margins))
