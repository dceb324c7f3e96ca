"""The hinge loss."""

from typing import Any

import cvxpy as cp
import numpy as np

from gsml_sdp.checks import Array
from gsml_sdp.parts.base import Loss
from gsml_solvers.core.loss import LossWithDual


class Hinge(LossWithDual, Loss):
    """[1 - m]+"""

    name = "hinge"
    never_negative, kink, cap = True, 1.0, 1.0

    def expression(self, margins: cp.Expression) -> cp.Expression:
        return cp.pos(1 - margins)

    def value(self, margins: Array) -> Array:
        return np.maximum(1 - margins, 0)

    def prox(self, margins: Array, step: Any) -> Array:
        return np.maximum(margins, np.minimum(margins + step, 1))

    def multipliers(self, margins: Array) -> Array:
        return (margins < 1).astype(float)

    def dual(self, multipliers: Array) -> Array:
        return multipliers

    def dual_derivatives(self, multipliers: Array, room: Array) -> tuple[Array, Array]:
        return np.ones(len(multipliers)), np.zeros(len(multipliers))
