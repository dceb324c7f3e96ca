"""Parts from outside the package, of which only `expression`, `value` and `prox` are believed.

A user's class may inherit from a built-in part, or have an attribute that the solvers would take
for a capability. Neither may reach them.
"""

from typing import Any

import cvxpy as cp
import numpy as np

from gsml_sdp.checks import Array
from gsml_sdp.parts.base import Loss, Penalty, Sum, terms_of


class Foreign:
    def __init__(self, part: Any) -> None:
        self.part = part

    def expression(self, variable: cp.Expression) -> cp.Expression:
        return self.part.expression(variable)

    def value(self, point: Array) -> Any:
        try:
            return self.part.value(point.copy())
        except np.linalg.LinAlgError:  # as a Cholesky factorisation does outside the domain
            return np.inf

    def prox(self, point: Array, step: float) -> Array:
        return np.asarray(self.part.prox(point.copy(), step), dtype=float)

    def __repr__(self) -> str:
        return repr(self.part)


class ForeignLoss(Foreign, Loss):
    def minorant(self, multipliers: Array, margins: Array) -> tuple[Array, Array]:
        """Lowered wherever an inexact prox has left the line above the loss nearby."""
        multipliers, levels = super().minorant(multipliers, margins)
        for there in (margins, margins - 1, margins + 1):
            levels = np.fmin(levels, self.value(there) + multipliers * there)
        return multipliers, levels


class ForeignPenalty(Foreign, Penalty):
    def minorant(self, V: Array, step: float) -> tuple[Array, float, Array]:
        """Lowered wherever an inexact prox has left the plane above the penalty along the ray."""
        slope, constant, error = super().minorant(V, step)
        touching = V - step * slope
        for W in (0 * touching, touching / 2, 2 * touching):
            constant = np.fmin(constant, self.value(W) - np.vdot(slope, W))
        return slope, float(constant), error


def _built_in(part: Any) -> bool:
    return type(part).__module__.startswith("gsml_sdp.")


def believed_loss(loss: Loss) -> Loss:
    return loss if _built_in(loss) else ForeignLoss(loss)


def believed_penalty(penalty: Penalty) -> Penalty:
    if type(penalty) is Sum:
        return Sum(tuple((weight, believed_penalty(term)) for weight, term in terms_of(penalty)))
    return penalty if _built_in(penalty) else ForeignPenalty(penalty)
