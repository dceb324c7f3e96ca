"""Liu, Guo, Zhang, Jojic and Wang's metric learning by minimising squared residuals."""

from dataclasses import dataclass

import cvxpy as cp
import numpy as np

from gsml_sdp.checks import Array
from gsml_sdp.comparisons import Data
from gsml_sdp.models.base import Model
from gsml_sdp.models.formulation import Formulation, squared_distances
from gsml_sdp.models.prior import keep_checked_prior, prior_root, refuse_margins
from gsml_sdp.parts import LogDet
from gsml_solvers.problems.lsml import ResidualProblem


@dataclass(frozen=True, eq=False)
class LSMLModel(Model):
    """Minimise sum_t w_t [sqrt d(a, b) - sqrt d(c, d)]+^2 + gamma Burg(W, prior).

    It takes quadruplets or triplets, and leaves out those of no weight. `prior` is positive
    definite, (D, D); None is I. metric-learn's objective has gamma = sum w, and is divided by that.
    """

    prior: Array | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        keep_checked_prior(self, self.prior)

    def formulate(self, data: Data) -> Formulation:
        (x_ab, x_cd), weights = self._sides(data)
        T, D = x_ab.shape

        W = cp.Variable((D, D), symmetric=True, name="W")
        p, q = squared_distances(W, x_ab), squared_distances(W, x_cd)
        # The loss is the least (sqrt p - sqrt s)^2 over s <= q, with m standing for sqrt(p s).
        slack = cp.Variable((2, T), name="s_and_m")
        # Where q is zero so is m, but a solver's tolerance on s would leave it at the root of that.
        s, m = slack[0], cp.multiply(x_cd.any(axis=1), slack[1])

        objective = weights @ (p + s - 2 * m) + self.gamma * LogDet(self.prior).expression(W)
        constraints = {
            "order": s <= q,
            "mean": cp.norm(cp.vstack([2 * m, p - s]), axis=0) <= p + s,  # m^2 <= p s
        }
        best = cp.vstack([least := cp.minimum(p, q), cp.sqrt(cp.multiply(p, least))])
        return Formulation(
            objective, constraints, W, slack=(slack, best), priced=constraints["order"]
        )

    def _problem(self, data: Data) -> ResidualProblem:
        root = prior_root(self.prior, data.X.shape[1])
        return ResidualProblem(*self._sides(data), self.gamma, root)

    def _sides(self, data: Data) -> tuple[Array, Array]:
        """The near and far differences, (2, T, D), and their weights."""
        comparisons = self._triplets(data)
        refuse_margins(self, comparisons.margins)
        kept = comparisons.weights > 0
        sides = np.array([side[kept] for side in comparisons.differences()])
        return sides, comparisons.weights[kept]
