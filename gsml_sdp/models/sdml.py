"""Qi, Tang, Zha, Chua and Zhang's sparse metric, by an L1-penalised log-determinant."""

from dataclasses import dataclass

import cvxpy as cp
import numpy as np

from gsml_sdp import checks
from gsml_sdp.checks import Array
from gsml_sdp.comparisons import Data
from gsml_sdp.models.base import Model, setting
from gsml_sdp.models.formulation import Formulation
from gsml_sdp.models.metric import MetricModel
from gsml_sdp.parts import L1, LogDet
from gsml_sdp.parts.penalties.gaussian import Gaussian
from gsml_sdp.parts.penalties.log_det import checked_prior
from gsml_solvers.core.gram import Gram, Rows
from gsml_solvers.linalg.psd import is_positive_definite

_SHARE = 0.9  # of the balance at which the pairs cancel the prior: a stretch of W by at most ten
_MOST_PROJECTIONS = 300


@dataclass(frozen=True, eq=False)
class SDMLModel(Model):
    r"""Sparse determinant metric learning (Qi et al.), which is a graphical lasso.

    .. math::

        \min_{W \succ 0} \; \operatorname{tr}(CW) - \log\det W + \gamma \sum_{m \ne n} |W_{mn}|,
        \qquad C = P^{-1} + \eta \sum_t w_t y_t u_t u_t^\top

    Parameters
    ----------
    gamma : float, default 1.0
        The weight of the penalty on the entries off the diagonal. It may be zero.
    balance : float, optional
        The weight :math:`\eta` of the pairs. Too large a value leaves no optimum, and is refused.
        The default is :math:`0.9 / |\lambda|`, where :math:`\lambda` is the lowest eigenvalue of P
        times the sum over the pairs, or the highest if none is negative.
    prior : array_like of shape (D, D), optional
        The positive definite matrix P. The default is the identity.

    Examples
    --------
    >>> from gsml_sdp import Pairs, solve
    >>> from gsml_sdp.models import SDMLModel
    >>> pairs = Pairs([[0.0], [1.0], [3.0]], [[0, 1], [0, 2]], [1, -1])
    >>> solve(SDMLModel(balance=0.1), pairs).W.round(1).tolist()
    [[5.0]]
    """

    gamma: float = setting(1.0, checks.positive_number, zero_allowed=True)
    balance: float | None = setting(None, checks.positive_number, zero_allowed=True)
    prior: Array | None = setting(None, checked_prior)

    _needs_matrices = True

    def formulate(self, data: Data) -> Formulation:
        C = self._likelihood(data).C

        W = cp.Variable(C.shape, symmetric=True, name="W")
        off_diagonal = cp.sum(cp.abs(W - cp.diag(cp.diag(W))))
        return Formulation(cp.trace(C @ W) - cp.log_det(W) + self.gamma * off_diagonal, {}, W)

    def parts(self, data: Data) -> tuple[MetricModel, Data]:
        if _falls_without_end((likelihood := self._likelihood(data)).C, self.gamma):
            raise ValueError(
                f"SDML is unbounded at a balance of {self.balance:g}: the dissimilar pairs "
                "outweigh the prior, so W can grow without end. A balance of "
                f"{self._safe_balance(data):.2g} works, as does any smaller one"
            )
        return MetricModel(loss=None, penalty=likelihood + self.gamma * L1(diagonal=False)), data

    def balance_on(self, data: Data) -> float:
        """Give the balance that the model uses on these pairs.

        Parameters
        ----------
        data : Pairs, Triplets or Quadruplets
            The comparisons.

        Returns
        -------
        float
            `balance` if it was given, and otherwise its default.

        Examples
        --------
        >>> from gsml_sdp import Pairs
        >>> from gsml_sdp.models import SDMLModel
        >>> SDMLModel().balance_on(Pairs([[0.0], [1.0], [3.0]], [[0, 1], [0, 2]], [1, -1]))
        0.1125
        """
        return self._safe_balance(data) if self.balance is None else self.balance

    def _safe_balance(self, data: Data) -> float:
        pairs = data.to_pairs()
        root = np.linalg.cholesky(checks.or_identity("prior", self.prior, data.X.shape[1]))
        u = pairs.differences() @ root
        values = np.linalg.eigvalsh((u.T * (pairs.weights * pairs.labels)) @ u)
        negative = values[0] < -1e-8 * values[-1]  # and not by rounding alone
        return _SHARE / float(-values[0] if negative else values[-1] or 1.0)

    def _likelihood(self, data: Data) -> Gaussian:
        pairs, balance = data.to_pairs(), self.balance_on(data)
        self._refuse_margins(pairs)
        similar, dissimilar = (
            Rows.of_differences(pairs.X, pairs.indices[side], balance * pairs.weights[side])
            for side in (pairs.labels > 0, pairs.labels < 0)
        )
        inverse = LogDet(self.prior).form(pairs.X.shape[1]).gram
        return Gaussian(inverse + Gram.of(similar), dissimilar.within(None))


def _falls_without_end(C: Array, gamma: float) -> bool:
    """True only with proof: a PSD W, not zero, at which tr(CW) plus the penalty is not positive.

    There is an optimum just if moving C's off-diagonal entries by up to gamma can make it definite.
    Alternating projections find such a matrix or such a W; at the very edge they leave it open.
    """
    if np.diag(C).min() <= 0:
        return True
    reach, moved = gamma * (1 - np.eye(len(C))), C
    for _ in range(_MOST_PROJECTIONS):
        if is_positive_definite(moved):
            return False
        values, vectors = np.linalg.eigh(moved)
        W = (vectors * (1e-6 * np.diag(C).min() - values).clip(0)) @ vectors.T
        if W.any() and np.vdot(C, W) + np.vdot(reach, np.abs(W)) <= 0:
            return True
        moved = C + (moved + W - C).clip(-reach, reach)
    return False
