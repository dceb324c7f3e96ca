"""Rosales and Fung's sparse metric learning, a linear program (the paper's section 2.2.1).

The paper states the model in terms of the factor A; this form in W is our reading.
"""

from dataclasses import dataclass

import cvxpy as cp

from gsml_sdp.comparisons import Data
from gsml_sdp.models.formulation import Formulation, Model, squared_distances


@dataclass(frozen=True, eq=False)
class SMLModel(Model):
    """Minimise sum_t [1 + x_ij'W x_ij - x_ik'W x_ik]+ + gamma sum_mn |W_mn|.

    W is diagonally dominant, a linear condition that implies PSD. Its zero rows drop features.
    """

    def formulate(self, data: Data) -> Formulation:
        x_ij, x_ik = self._triplets(data).differences()
        T, D = x_ij.shape

        W = cp.Variable((D, D), symmetric=True, name="W")
        xi = cp.Variable(T, name="xi")
        shortfall = 1 + squared_distances(W, x_ij) - squared_distances(W, x_ik)
        row_norms = cp.sum(cp.abs(W), axis=1)

        objective = cp.sum(xi) + self.gamma * cp.sum(row_norms)
        constraints = {
            "margin": shortfall <= xi,
            "slack": xi >= 0,
            "dominance": row_norms <= 2 * W[range(D), range(D)],  # W_mm >= sum of the others
        }
        return Formulation(objective, constraints, W, slack=(xi, cp.pos(shortfall)))
