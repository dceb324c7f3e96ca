"""Liu, Guo, Zhang, Jojic and Wang's metric learning by minimising squared residuals."""

from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np

from gsml_sdp.checks import Array
from gsml_sdp.comparisons import Data, Relative
from gsml_sdp.models.base import Model, setting
from gsml_sdp.models.formulation import Formulation
from gsml_sdp.models.instance import Instance, Room
from gsml_sdp.parts import LogDet
from gsml_sdp.parts.cones import CONES
from gsml_sdp.parts.losses.squared_residual import SquaredResidual
from gsml_sdp.parts.penalties.log_det import checked_prior
from gsml_sdp.programs.expressions import squared_distances
from gsml_solvers.core.loss import Losses
from gsml_solvers.core.metric import Iterate
from gsml_solvers.core.problem import Problem
from gsml_solvers.operators.listed import Listed


@dataclass(frozen=True, eq=False)
class LSMLModel(Model, gamma_weighs_penalty=True):
    r"""Metric learning by minimising squared residuals (Liu et al.).

    .. math::

        \min_{W \succ 0} \; \sum_t w_t \left[\sqrt{d_W(x_{ab})} - \sqrt{d_W(x_{cd})}\right]_+^2
        + \gamma \left(\operatorname{tr}(P^{-1}W) - \log\det(P^{-1}W) - D\right)

    It takes quadruplets (a, b, c, d) or triplets, and leaves out those whose weight :math:`w_t` is
    zero.

    Parameters
    ----------
    gamma : float, default 1.0
        The weight of the prior. metric-learn's objective is this one at :math:`\gamma = \sum w_t`,
        divided by that sum.
    prior : array_like of shape (D, D), optional
        The positive definite matrix P. The default is the identity.

    Examples
    --------
    >>> from gsml_sdp import Triplets, solve
    >>> from gsml_sdp.models import LSMLModel
    >>> data = Triplets([[0.0], [2.0], [1.0]], [[0, 1, 2]])
    >>> solve(LSMLModel(), data).W.round(2).tolist()
    [[0.5]]
    """

    prior: Array | None = setting(None, checked_prior)

    _needs_matrices = True

    def formulate(self, data: Data) -> Formulation:
        kept = self._kept(data)
        (x_ab, x_cd), weights = kept.differences(), kept.weights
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

    def _instance(self, data: Data, room: Room) -> Instance:
        kept = self._kept(data)
        sides = np.vstack([kept.indices[:, kept._near], kept.indices[:, kept._far]])
        distances = Listed.of_triplets(kept.X, sides[:, [0, 0, 1]])
        has_far_side = (kept.X[sides[len(kept) :, 0]] != kept.X[sides[len(kept) :, 1]]).any(axis=1)
        loss = Losses(SquaredResidual(has_far_side), np.tile(kept.weights, 2))
        return _FarSides(Problem.of(distances, loss, self.gamma, LogDet(self.prior), CONES["psd"]))

    def _kept(self, data: Data) -> Relative:
        comparisons = self._triplets(data)
        self._refuse_margins(comparisons)
        kept, weights = comparisons.weights > 0, comparisons.weights
        return type(comparisons)(comparisons.X, comparisons.indices[kept], weights=weights[kept])


class _FarSides(Instance):
    """A comparison has two rows. Users see the far one's multiplier, which sets the other's."""

    @property
    def count(self) -> int:
        return self.problem.count // 2

    def with_multipliers(self, iterate: Iterate, given: Any) -> Iterate:
        return super().with_multipliers(iterate, None if given is None else np.tile(given, 2))

    def shown_multipliers(self, iterate: Iterate) -> Any:
        return None if iterate.multipliers is None else iterate.multipliers[self.count :]
