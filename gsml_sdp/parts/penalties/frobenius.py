"""The squared Frobenius norm, the penalty of a support vector machine."""

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike

from gsml_sdp import checks
from gsml_sdp.checks import Array
from gsml_sdp.parts.base import Penalty
from gsml_solvers.core.metric import Metric
from gsml_solvers.core.penalty import ClosedForm, Form


class Frobenius(ClosedForm, Penalty, trusted=True):
    r"""The squared Frobenius norm, which keeps W small or near a prior.

    .. math:: R(W) = \lVert W - P \rVert_F^2 = \sum_{m, n} (W_{mn} - P_{mn})^2

    Parameters
    ----------
    prior : array_like of shape (D, D), optional
        The symmetric matrix P. The default is zero.

    Examples
    --------
    >>> import numpy as np
    >>> from gsml_sdp.parts import Frobenius
    >>> Frobenius(prior=np.eye(2)).value(np.diag([3.0, 1.0]))
    4.0
    """

    never_negative = True

    def __init__(self, prior: ArrayLike | None = None) -> None:
        self.prior = None if prior is None else checks.symmetric_matrix("prior", prior)

    def _centre(self, dimension: int) -> Array | float:
        if self.prior is None:
            return 0.0
        checks.matching_size("prior", len(self.prior), dimension)
        return self.prior

    def expression(self, W: cp.Expression) -> cp.Expression:
        return cp.sum_squares(W - self._centre(W.shape[0]))

    def value(self, W: Array) -> float:
        return float(np.sum((W - self._centre(len(W))) ** 2))

    def at(self, metric: Metric) -> float:
        """Beside a prior, the form's three terms would cancel."""
        return super().at(metric) if self.prior is None else self.value(metric.array())

    def form(self, dimension: int) -> Form:
        if self.prior is None:
            return Form(square=1.0)
        centre = np.asarray(self._centre(dimension))
        return Form(linear=-2 * centre, square=1.0, constant=float(np.vdot(centre, centre)))
