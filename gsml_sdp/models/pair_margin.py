"""Kunapuli and Shavlik's problem (1), times the number of pairs."""

from dataclasses import dataclass

import cvxpy as cp

from gsml_sdp import checks
from gsml_sdp.comparisons import Data
from gsml_sdp.models.base import Model, setting
from gsml_sdp.models.formulation import Formulation
from gsml_sdp.models.metric import MetricModel
from gsml_sdp.parts.losses import LOSSES
from gsml_sdp.programs.expressions import squared_distances


@dataclass(frozen=True, eq=False)
class PairMarginModel(Model, gamma_weighs_penalty=True, takes_sparse=True):
    r"""Problem (1) of Kunapuli and Shavlik's "Mirror Descent for Metric Learning", times T.

    .. math::

        \min_{W \succeq 0, \, \mu \ge 1} \; \sum_t \ell(y_t (\mu - d_W(u_t)))
        + \gamma \operatorname{tr} W

    The result's ``threshold`` is :math:`\mu`. A triplet or quadruplet is read as two pairs.

    Parameters
    ----------
    gamma : float, default 1.0
        The weight of the penalty. Kunapuli and Shavlik's rho is ``gamma / T``.
    loss : {"hinge", "squared_hinge", "exponential", "logistic"}, default "hinge"
        The loss :math:`\ell(m)`, which is :math:`[1 - m]_+`, :math:`[1 - m]_+^2 / 2`,
        :math:`e^{-m}` or :math:`\log(1 + e^{-m})`.

    Examples
    --------
    >>> from gsml_sdp import Pairs, solve
    >>> from gsml_sdp.models import PairMarginModel
    >>> pairs = Pairs([[0.0], [1.0], [3.0]], [[0, 1], [0, 2]], [1, -1])
    >>> result = solve(PairMarginModel(), pairs)
    >>> result.W.round(3).tolist(), round(result.threshold, 3)
    ([[0.25]], 1.25)
    """

    loss: str = setting("hinge", checks.one_of, choices=LOSSES)

    def formulate(self, data: Data) -> Formulation:
        pairs = data.to_pairs()
        u, y = pairs.differences(), pairs.labels
        T, D = u.shape

        W = cp.Variable((D, D), symmetric=True, name="W")
        mu = cp.Variable(name="mu")
        m = cp.Variable(T, name="m")
        margin = cp.multiply(y, mu - squared_distances(W, u)) + 1 - pairs.margins
        losses = LOSSES[self.loss].expression(m)

        objective = pairs.weights @ losses + self.gamma * cp.trace(W)  # (1)
        constraints = {"margin": m <= margin, "threshold": mu >= 1, "psd": W >> 0}
        return Formulation(
            objective, constraints, W, mu, slack=(m, margin), priced=constraints["margin"]
        )

    def parts(self, data: Data) -> tuple[MetricModel, Data]:
        return MetricModel(self.gamma, self.loss), data.to_pairs()
