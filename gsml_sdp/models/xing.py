"""Xing, Ng, Jordan and Russell's model with a trace term (the paper's section 2.2.5)."""

from dataclasses import dataclass

import cvxpy as cp

from gsml_sdp import checks
from gsml_sdp.checks import Array
from gsml_sdp.comparisons import Data
from gsml_sdp.models.formulation import (
    Formulation,
    L_or_identity,
    Model,
    keep_checked_L,
    squared_distances,
)


@dataclass(frozen=True, eq=False)
class XingModel(Model):
    """Minimise sum_similar u'Wu + gamma tr(LW) over PSD W that keep dissimilar pairs apart.

    `form="squared"`, the GSML paper's, asks for sum_dissimilar u'Wu >= 1 and always has an
    optimum of rank one. `form="root"`, the original, asks for sum_dissimilar sqrt(u'Wu) >= 1.
    gamma = 0 gives the model without sparsity.
    """

    L: Array | None = None
    form: str = "squared"

    def __post_init__(self) -> None:
        checks.positive_number("gamma", self.gamma, zero_allowed=True)
        checks.one_of("form", self.form, ("squared", "root"))
        keep_checked_L(self, self.L)

    def formulate(self, data: Data) -> Formulation:
        pairs = data.to_pairs()
        u, D = pairs.differences(), pairs.X.shape[1]
        similar, dissimilar = u[pairs.labels > 0], u[pairs.labels < 0]
        if not dissimilar.any():
            raise ValueError("XingModel needs a dissimilar pair of two different points")
        L = L_or_identity(self.L, D)

        W = cp.Variable((D, D), symmetric=True, name="W")
        objective = cp.trace(similar.T @ similar @ W) + self.gamma * cp.trace(L @ W)
        if self.form == "squared":
            apart = cp.trace(dissimilar.T @ dissimilar @ W) >= 1
            return Formulation(objective, {"apart": apart, "psd": W >> 0}, W)

        # Written for n^2 times the distances, which are of order one, as conic solvers need.
        n = len(dissimilar)
        d = cp.Variable(n, name="d")
        distances = n**2 * squared_distances(W, dissimilar)
        constraints = {"margin": d <= distances, "apart": cp.sum(cp.sqrt(d)) >= n, "psd": W >> 0}
        return Formulation(objective, constraints, W, slack=(d, cp.pos(distances)))
