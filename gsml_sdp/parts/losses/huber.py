"""The square of a residual, and Huber's loss, which goes on straight."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gsml_sdp.checks import Array
from gsml_solvers.core.loss import Loss


@dataclass(frozen=True)
class Huber(Loss):
    """m^2 while |m| <= `width`, and 2 width |m| - width^2 beyond. By default it is the square."""

    width: float = np.inf

    never_negative = smooth = True

    def _clipped(self, margins: Array) -> Array:
        return margins.clip(-self.width, self.width)

    def value(self, margins: Array) -> Array:
        inner = self._clipped(margins)
        return inner * (2 * margins - inner)

    def prox(self, margins: Array, step: Any) -> Array:
        inner = margins / (1 + 2 * step)
        return np.where(
            np.abs(inner) <= self.width, inner, margins - 2 * step * self._clipped(inner)
        )

    def multipliers(self, margins: Array) -> Array:
        return -2 * self._clipped(margins)

    def curvatures(self, margins: Array) -> Array:
        return np.where(np.abs(margins) <= self.width, 2.0, 0.0)

    def minorant(self, multipliers: Array, margins: Array) -> tuple[Array, Array]:
        half = self._clipped(multipliers / 2)
        return 2 * half, -(half**2)
