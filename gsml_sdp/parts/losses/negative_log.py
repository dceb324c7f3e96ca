"""The logarithmic barrier of a margin."""

from typing import Any

import numpy as np

from gsml_sdp.checks import Array
from gsml_solvers.core.loss import LossWithDual
from gsml_solvers.core.penalty import off_the_barrier

_TINY = np.finfo(float).tiny


class NegativeLog(LossWithDual):
    """-log m"""

    smooth = positive = True

    def value(self, margins: Array) -> Array:
        return np.where(margins > 0, -np.log(margins.clip(_TINY)), np.inf)

    def prox(self, margins: Array, step: Any) -> Array:
        return off_the_barrier(margins, step)

    def multipliers(self, margins: Array) -> Array:
        return 1 / margins.clip(np.sqrt(_TINY))

    def dual(self, multipliers: Array) -> Array:
        return 1 - self.value(multipliers)

    def dual_derivatives(self, multipliers: Array, room: Array) -> tuple[Array, Array]:
        return 1 / multipliers, 1 / multipliers**2
