"""The smooth part of the graphical lasso."""

import cvxpy as cp

from gsml_sdp.checks import Array
from gsml_sdp.parts.base import Penalty
from gsml_solvers.core.penalty import Form
from gsml_solvers.linalg.psd import symmetric_part


class Gaussian(Penalty):
    """tr(CW) - log det W, for a symmetric C that need not be definite."""

    def __init__(self, C: Array) -> None:
        self.C = C

    def expression(self, W: cp.Expression) -> cp.Expression:
        return cp.trace(self.C @ W) - cp.log_det(W)

    def value(self, W: Array) -> float:
        return self.form(len(W)).value(W)

    def prox(self, V: Array, step: float) -> Array:
        return self.form(len(V)).prox(symmetric_part(V), step)

    def form(self, dimension: int) -> Form:
        return Form(linear=self.C, barrier=1.0)
