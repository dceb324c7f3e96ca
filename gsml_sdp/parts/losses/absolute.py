"""The absolute value of a residual."""

from typing import Any

import numpy as np

from gsml_sdp.checks import Array
from gsml_solvers.core.loss import Loss


class Absolute(Loss):
    """|m|"""

    never_negative, cap = True, 1.0

    def value(self, margins: Array) -> Array:
        return np.abs(margins)

    def prox(self, margins: Array, step: Any) -> Array:
        return margins - margins.clip(-step, step)

    def multipliers(self, margins: Array) -> Array:
        return -np.sign(margins)

    def minorant(self, multipliers: Array, margins: Array) -> tuple[Array, Array]:
        return multipliers.clip(-1, 1), np.zeros(len(margins))
