"""The unified framework: Huang, Ying and Campbell's (2)-(5), with the margin of their (15)."""

from dataclasses import dataclass

import cvxpy as cp

from gsml_sdp import checks
from gsml_sdp.checks import Array
from gsml_sdp.comparisons import Data
from gsml_sdp.models.base import Model, setting
from gsml_sdp.models.formulation import Formulation
from gsml_sdp.models.metric import MetricModel
from gsml_sdp.parts import Trace
from gsml_sdp.programs.expressions import squared_distances


@dataclass(frozen=True, eq=False)
class GSMLModel(Model, gamma_weighs_penalty=True, takes_sparse=True):
    r"""The GSML paper's framework, (2)-(5), with the margin of (15).

    .. math::

        \min_{W \succeq 0} \; \sum_t [1 + d_W(x_{ij}) - d_W(x_{ik})]_+
        + \gamma \operatorname{tr}(LW)

    It takes triplets or quadruplets.

    Parameters
    ----------
    gamma : float, default 1.0
        The weight of the penalty. From `gamma_max` on, W = 0 is optimal.
    L : array_like of shape (D, D), optional
        Any positive semidefinite matrix. The default is the identity, which gives the sparse model
        (7) and favours a low rank.

    Examples
    --------
    >>> from gsml_sdp import Triplets, solve
    >>> from gsml_sdp.models import GSMLModel
    >>> data = Triplets([[0.0], [1.0], [3.0]], [[0, 1, 2]])
    >>> solve(GSMLModel(gamma=1.0), data).W.round(4).tolist()
    [[0.125]]
    """

    L: Array | None = setting(None, checks.psd_matrix)

    def formulate(self, data: Data) -> Formulation:
        triplets = self._triplets(data)
        x_ij, x_ik = triplets.differences()
        T, D = x_ij.shape
        L = checks.or_identity("L", self.L, D)

        W = cp.Variable((D, D), symmetric=True, name="W")
        xi = cp.Variable(T, name="xi")
        shortfall = triplets.margins + squared_distances(W, x_ij) - squared_distances(W, x_ik)

        objective = triplets.weights @ xi + self.gamma * cp.trace(L @ W)  # (2)
        constraints = {
            "margin": shortfall <= xi,  # (3)
            "slack": xi >= 0,  # (4)
            "psd": W >> 0,  # (5)
        }
        return Formulation(
            objective, constraints, W, slack=(xi, cp.pos(shortfall)), priced=constraints["margin"]
        )

    def parts(self, data: Data) -> tuple[MetricModel, Data]:
        return MetricModel(self.gamma, penalty=Trace(self.L)), self._relative(data)
