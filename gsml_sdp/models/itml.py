"""Davis, Kulis, Jain, Sra and Dhillon's information-theoretic metric learning, with slack."""

from dataclasses import dataclass

import cvxpy as cp
import numpy as np

from gsml_sdp import checks
from gsml_sdp.checks import Array
from gsml_sdp.comparisons import Data, Pairs
from gsml_sdp.models.base import Model
from gsml_sdp.models.formulation import Formulation, squared_distances
from gsml_sdp.models.prior import keep_checked_prior, prior_root, refuse_margins
from gsml_sdp.parts import LogDet
from gsml_solvers.problems.itml import BoundsProblem


@dataclass(frozen=True, eq=False)
class ITMLModel(Model):
    """Minimise sum_t w_t (r_t - log r_t - 1) + gamma Burg(W, prior).

    With `bounds` = (u, l) on the squared distance d, r = max(1, d / u) for a similar pair and
    min(1, d / l) for a dissimilar one. None takes the 5th and 95th percentiles of d under the
    prior. `prior` is positive definite, (D, D); None is I. metric-learn's gamma is 1 / gamma.

    Pairs of no weight, or of two equal points, are left out: no W changes their loss.
    """

    prior: Array | None = None
    bounds: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        keep_checked_prior(self, self.prior)
        if self.bounds is not None:
            if np.size(self.bounds) != 2:
                raise ValueError(f"bounds must be two squared distances, not {self.bounds!r}")
            bounds = (checks.positive_number("each of bounds", b) for b in np.ravel(self.bounds))
            object.__setattr__(self, "bounds", tuple(bounds))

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
        """`bounds`, or those that None stands for on these pairs."""
        if self.bounds is not None:
            return self.bounds
        upper, lower = np.percentile(self._at_prior(self._pairs(data)), (5, 95))
        return float(upper), float(lower)

    def _problem(self, data: Data) -> BoundsProblem:
        pairs, root = self._pairs(data), prior_root(self.prior, data.X.shape[1])
        u, signs = pairs.differences(), pairs.labels.astype(float)
        bounds = np.where(signs > 0, *self.bounds_on(pairs))
        return BoundsProblem(u[None], pairs.weights, self.gamma, root, signs, bounds)

    def _at_prior(self, pairs: Pairs) -> Array:
        whitened = pairs.differences() @ prior_root(self.prior, pairs.X.shape[1])
        return np.square(whitened).sum(axis=1)

    def _pairs(self, data: Data) -> Pairs:
        pairs = data.to_pairs()
        refuse_margins(self, pairs.margins)
        kept = (pairs.weights > 0) & pairs.differences().any(axis=1)
        if not kept.any():
            raise ValueError("ITMLModel needs a pair of two different points")
        return Pairs(pairs.X, pairs.indices[kept], pairs.labels[kept], weights=pairs.weights[kept])
