"""Davis, Kulis, Jain, Sra and Dhillon's information-theoretic metric learning, with slack."""

from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np

from gsml_sdp import checks
from gsml_sdp.checks import Array
from gsml_sdp.comparisons import Data, Pairs
from gsml_sdp.models.base import Model, setting
from gsml_sdp.models.formulation import Formulation
from gsml_sdp.models.instance import Instance, Room
from gsml_sdp.parts import LogDet
from gsml_sdp.parts.cones import CONES
from gsml_sdp.parts.losses.past_the_bound import PastTheBound
from gsml_sdp.parts.penalties.log_det import checked_prior
from gsml_sdp.programs.expressions import squared_distances
from gsml_solvers.core.loss import Losses
from gsml_solvers.core.problem import Problem
from gsml_solvers.linalg.accurate import accurate_product
from gsml_solvers.operators.listed import Listed, as_triplets


def _checked_bounds(name: str, bounds: Any) -> tuple[float, ...]:
    if np.size(bounds) != 2:
        raise ValueError(f"{name} must be two squared distances, not {bounds!r}")
    return tuple(checks.positive_number(f"each of {name}", bound) for bound in np.ravel(bounds))


@dataclass(frozen=True, eq=False)
class ITMLModel(Model, gamma_weighs_penalty=True):
    r"""Information-theoretic metric learning (Davis et al.), with slack.

    .. math::

        \min_{W \succ 0} \; \sum_t w_t (r_t - \log r_t - 1)
        + \gamma \left(\operatorname{tr}(P^{-1}W) - \log\det(P^{-1}W) - D\right)

    With d a pair's squared distance, :math:`r = \max(1, d / u)` if the pair is similar, and
    :math:`r = \min(1, d / l)` if it is not. Pairs whose weight :math:`w_t` is zero, or whose two
    points are equal, are left out, since no W changes their loss. A result has a multiplier for
    each remaining pair: the size of its weighted loss's slope in d.

    Parameters
    ----------
    gamma : float, default 1.0
        The weight of the prior. metric-learn's ``gamma`` is its reciprocal.
    prior : array_like of shape (D, D), optional
        The positive definite matrix P. The default is the identity.
    bounds : tuple of (float, float), optional
        The squared distances (u, l). By default they are the 5th and 95th percentiles of the pairs'
        squared distances under the prior.

    Examples
    --------
    >>> from gsml_sdp import Pairs, solve
    >>> from gsml_sdp.models import ITMLModel
    >>> pairs = Pairs([[0.0], [1.0], [3.0]], [[0, 1], [0, 2]], [1, -1])
    >>> solve(ITMLModel(bounds=(0.5, 2.0)), pairs).W.round(2).tolist()
    [[0.67]]
    """

    prior: Array | None = setting(None, checked_prior)
    bounds: tuple[float, float] | None = setting(None, _checked_bounds)

    _needs_matrices = True

    def formulate(self, data: Data) -> Formulation:
        pairs = self._pairs(data)
        u, y = pairs.differences(), pairs.labels
        T, D = u.shape

        bounds = np.where(y > 0, *self.bounds_on(pairs))
        # Each r is in units of its value at the prior, as conic solvers need numbers of order one.
        at_prior = self._at_prior(pairs) / bounds
        units = np.where(y * (at_prior - 1) > 0, at_prior, 1.0)

        W = cp.Variable((D, D), symmetric=True, name="W")
        r = cp.Variable(T, name="r")
        ratio = squared_distances(W, u) / (bounds * units)

        losses = cp.multiply(units, r) - cp.log(r) - np.log(units) - 1
        objective = pairs.weights @ losses + self.gamma * LogDet(self.prior).expression(W)
        best = cp.multiply(y, cp.maximum(cp.multiply(y, ratio), y / units))
        return Formulation(objective, {"bound": cp.multiply(y, ratio - r) <= 0}, W, slack=(r, best))

    def bounds_on(self, data: Data) -> tuple[float, float]:
        """Give the bounds that the model uses on these pairs.

        Parameters
        ----------
        data : Pairs, Triplets or Quadruplets
            The comparisons.

        Returns
        -------
        tuple of (float, float)
            `bounds` if they were given, and otherwise their default.

        Examples
        --------
        >>> from gsml_sdp import Pairs
        >>> from gsml_sdp.models import ITMLModel
        >>> ITMLModel().bounds_on(Pairs([[0.0], [1.0], [3.0]], [[0, 1], [0, 2]], [1, -1]))
        (1.4, 8.6)
        """
        if self.bounds is not None:
            return self.bounds
        upper, lower = np.percentile(self._at_prior(self._pairs(data)), (5, 95))
        return float(upper), float(lower)

    def _instance(self, data: Data, room: Room) -> Instance:
        pairs = self._pairs(data)
        signs = pairs.labels.astype(float)
        comparisons = Listed.of_triplets(pairs.X, as_triplets(pairs.indices, signs))
        bounds = np.where(signs > 0, *self.bounds_on(pairs))
        loss = Losses(PastTheBound(signs, bounds), pairs.weights)
        return Instance(Problem.of(comparisons, loss, self.gamma, LogDet(self.prior), CONES["psd"]))

    def _at_prior(self, pairs: Pairs) -> Array:
        u = pairs.differences()
        if self.prior is None:
            return np.square(u).sum(axis=1)
        checks.matching_size("prior", len(self.prior), u.shape[1])
        return np.sum(accurate_product(u, self.prior) * u, axis=1)

    def _pairs(self, data: Data) -> Pairs:
        pairs = data.to_pairs()
        self._refuse_margins(pairs)
        kept = (pairs.weights > 0) & pairs.differences().any(axis=1)
        if not kept.any():
            raise ValueError("ITMLModel needs a pair of two different points")
        return Pairs(pairs.X, pairs.indices[kept], pairs.labels[kept], weights=pairs.weights[kept])
