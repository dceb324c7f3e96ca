"""The smooth part of the graphical lasso."""

import cvxpy as cp

from gsml_sdp.checks import Array
from gsml_sdp.parts.base import Penalty
from gsml_solvers.core.gram import Gram
from gsml_solvers.core.penalty import ClosedForm, Form


class Gaussian(ClosedForm, Penalty, trusted=True):
    """tr(CW) - log det W, for C = `positive` - `negative`, which need not be definite.

    The two are kept apart, so that the rounding in their difference is known.
    """

    def __init__(self, positive: Gram, negative: Array) -> None:
        self._form = Form(positive, -negative, barrier=1.0)
        self.C = self._form.cost(negative.shape)

    def expression(self, W: cp.Expression) -> cp.Expression:
        return cp.trace(self.C @ W) - cp.log_det(W)

    def form(self, dimension: int) -> Form:
        return self._form
