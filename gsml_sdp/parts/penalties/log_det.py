"""Burg's divergence from a prior, which keeps W at full rank."""

from functools import cached_property

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike

from gsml_sdp import checks
from gsml_sdp.checks import Array
from gsml_sdp.parts.base import Penalty
from gsml_solvers.core.gram import Gram, Inverse
from gsml_solvers.core.metric import Explicit, Factored, Metric
from gsml_solvers.core.penalty import Burg, Form
from gsml_solvers.linalg.psd import EPSILON, symmetric_part, unit_diagonal


class LogDet(Burg, Penalty, trusted=True):
    r"""Burg's divergence from a prior, which keeps W near that prior and at full rank.

    .. math:: R(W) = \operatorname{tr}(P^{-1}W) - \log\det(P^{-1}W) - D

    Parameters
    ----------
    prior : array_like of shape (D, D), optional
        The positive definite matrix P. The default is the identity. One that is singular up to
        rounding is refused.

    Examples
    --------
    >>> import numpy as np
    >>> from gsml_sdp.parts import LogDet
    >>> round(LogDet().value(np.diag([2.0, 0.5])), 6)
    0.5
    """

    def __init__(self, prior: ArrayLike | None = None) -> None:
        self.prior = None if prior is None else checked_prior("prior", prior)

    @cached_property
    def _precision(self) -> Inverse | None:
        """The prior's inverse. It is not set in `__init__`, which an old pickle has not run."""
        return None if self.prior is None else Inverse(self.prior)

    def expression(self, W: cp.Expression) -> cp.Expression:
        D = W.shape[0]
        P = checks.or_identity("prior", self.prior, D)
        return cp.trace(np.linalg.inv(P) @ W) - cp.log_det(W) + np.linalg.slogdet(P)[1] - D

    def relative(self, metric: Metric) -> Metric:
        if self._precision is None:
            return metric
        if isinstance(metric, Factored):
            return Factored(self._precision.image(metric.factor.T).T)
        return Explicit(symmetric_part(self._precision.relative(metric.matrix())))

    def form(self, dimension: int) -> Form:
        if self._precision is None:
            return super().form(dimension)
        checks.matching_size("prior", self._precision.dimension, dimension)
        constant = -self._precision.log_determinant - dimension
        return Form(Gram.of(self._precision), barrier=1.0, constant=constant)


def checked_prior(name: str, prior: ArrayLike) -> Array:
    """Its condition number is taken in the units of each feature, which do no harm."""
    prior = checks.psd_matrix(name, prior)
    least, *_, largest = np.linalg.eigvalsh(unit_diagonal(prior)[0]).repeat(2)
    if not least > 4 * len(prior) * EPSILON * largest:
        raise ValueError(
            f"the {name} must be positive definite, but is singular up to rounding: its condition "
            f"number is over {1 / (4 * len(prior) * EPSILON):.0e}"
        )
    return prior
