"""Parts from outside the package, of which only `expression`, `value` and `prox` are believed.

A user's class may inherit from a built-in part, or have an attribute that the solvers would take
for a capability. Neither may reach them.
"""

from typing import Any

import cvxpy as cp
import numpy as np

from gsml_sdp.checks import Array
from gsml_sdp.parts.base import Loss, Penalty, Sum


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

    def within_domain(self, point: Array, most: float = 1e-12) -> Array:
        """A point that rounding has left just outside an indicator's set, moved into it by at most
        that share of its way to the projection of zero."""
        for share in (0.0, *np.geomspace(1e-15, most, 12)):
            moved = point + share * (self.prox(0 * point, 1.0) - point) if share else point
            if np.sum(self.value(moved)) < np.inf:
                return moved
        return point

    def __repr__(self) -> str:
        return repr(self.part)


class ForeignLoss(Foreign, Loss, trusted=True):
    """Its `prox` takes one step at a time, so the rows share a few steps between them."""

    def prox(self, margins: Array, step: Any) -> Array:
        if not np.ndim(step):
            return super().prox(margins, float(step))
        moved = margins.copy()
        for each in np.unique(step[step > 0]):
            moved[step == each] = super().prox(margins[step == each], float(each))
        return moved

    def step_sizes(self, wanted: Array) -> Array:
        return np.exp2(np.round(np.log2(wanted)))

    def minorant(self, multipliers: Array, margins: Array) -> tuple[Array, Array]:
        """Lowered wherever an inexact prox has left the line above the loss nearby."""
        multipliers, levels = super().minorant(multipliers, margins)
        for there in (margins, margins - 1, margins + 1):
            levels = np.fmin(levels, self.value(there) + multipliers * there)
        return multipliers, levels


class ForeignPenalty(Foreign, Penalty, trusted=True):
    def minorant(self, slope: Array, near: Array) -> tuple[Array, float]:
        """Lowered wherever an inexact prox has left the plane above the penalty along the ray."""
        slope, constant = super().minorant(slope, near)
        for W in (0 * near, near / 2, near, 2 * near):
            constant = np.fmin(constant, self.value(W) - np.vdot(slope, W))
        return slope, float(constant)


def believed(part: Any) -> Any:
    """A loss or a penalty as the solvers get it. None stays None."""
    if type(part) is Sum:
        return Sum(tuple((weight, believed(term)) for weight, term in part.weighted))
    if part is None or type(part)._trusted:
        return part
    return ForeignLoss(part) if isinstance(part, Loss) else ForeignPenalty(part)
