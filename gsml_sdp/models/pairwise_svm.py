"""The pairwise SVM: the framework on pairs, with L = W (the paper's section 2.2.4)."""

from dataclasses import dataclass

import cvxpy as cp

from gsml_sdp import checks
from gsml_sdp.comparisons import Data
from gsml_sdp.models.base import Model, setting
from gsml_sdp.models.formulation import Formulation
from gsml_sdp.models.metric import MetricModel
from gsml_sdp.parts import Frobenius
from gsml_sdp.programs.expressions import squared_distances


@dataclass(frozen=True, eq=False)
class PairwiseSVMModel(Model, gamma_weighs_penalty=True):
    r"""The pairwise support vector machine, which learns W and a free threshold.

    .. math::

        \min_{W, \rho} \; \sum_t [1 - y_t (\rho - d_W(u_t))]_+ + \gamma \lVert W \rVert_F^2

    The result's ``threshold`` is :math:`\rho`. A triplet or quadruplet is read as two pairs.

    Parameters
    ----------
    gamma : float, default 1.0
        The weight of the penalty. An SVM's C is ``1 / (2 * gamma)``.
    psd : bool, default True
        Whether W must be positive semidefinite. With False, as the GSML paper prints it, this is an
        SVM with the kernel :math:`(u_s^\top u_t)^2`, and W need not define a distance.

    Examples
    --------
    >>> from gsml_sdp import Pairs, solve
    >>> from gsml_sdp.models import PairwiseSVMModel
    >>> pairs = Pairs([[0.0], [1.0], [3.0]], [[0, 1], [0, 2]], [1, -1])
    >>> result = solve(PairwiseSVMModel(), pairs)
    >>> result.W.round(3).tolist(), round(result.threshold, 3)
    ([[0.25]], 1.25)
    """

    psd: bool = setting(True, checks.boolean)

    def formulate(self, data: Data) -> Formulation:
        pairs = data.to_pairs()
        u, y = pairs.differences(), pairs.labels
        T, D = u.shape

        W = cp.Variable((D, D), symmetric=True, name="W")
        rho = cp.Variable(name="rho")
        xi = cp.Variable(T, name="xi")
        # Similar: d <= rho - 1 + xi. Dissimilar: d >= rho + 1 - xi.
        shortfall = pairs.margins - cp.multiply(y, rho - squared_distances(W, u))

        objective = pairs.weights @ xi + self.gamma * cp.sum_squares(W)
        constraints = {"margin": shortfall <= xi, "slack": xi >= 0}
        if self.psd:
            constraints["psd"] = W >> 0
        return Formulation(
            objective,
            constraints,
            W,
            rho,
            slack=(xi, cp.pos(shortfall)),
            priced=constraints["margin"],
        )

    def parts(self, data: Data) -> tuple[MetricModel, Data]:
        cone = "psd" if self.psd else "symmetric"
        model = MetricModel(self.gamma, penalty=Frobenius(), cone=cone, free_threshold=True)
        return model, data.to_pairs()
