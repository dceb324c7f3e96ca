"""The pairwise SVM: the framework on pairs, with L = W (the paper's section 2.2.4)."""

from dataclasses import dataclass

import cvxpy as cp

from gsml_sdp.comparisons import Data
from gsml_sdp.models.formulation import Formulation, Model, squared_distances


@dataclass(frozen=True, eq=False)
class PairwiseSVMModel(Model):
    """Minimise sum_t [1 - y_t (rho - u_t'W u_t)]+ + gamma ||W||_F^2 over W and a free rho.

    With `psd=False`, as printed, this is an SVM with the kernel (u_s'u_t)^2, and W need not
    define a distance.
    """

    psd: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.psd not in (True, False):
            raise TypeError(f"psd must be True or False, not {self.psd!r}")

    def formulate(self, data: Data) -> Formulation:
        pairs = data.to_pairs()
        u, y = pairs.differences(), pairs.labels
        T, D = u.shape

        W = cp.Variable((D, D), symmetric=True, name="W")
        rho = cp.Variable(name="rho")
        xi = cp.Variable(T, name="xi")
        # Similar: d <= rho - 1 + xi. Dissimilar: d >= rho + 1 - xi.
        shortfall = 1 - cp.multiply(y, rho - squared_distances(W, u))

        objective = cp.sum(xi) + self.gamma * cp.sum_squares(W)
        constraints = {"margin": shortfall <= xi, "slack": xi >= 0}
        if self.psd:
            constraints["psd"] = W >> 0
        return Formulation(objective, constraints, W, rho, slack=(xi, cp.pos(shortfall)))
