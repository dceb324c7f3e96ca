"""Smooth losses of squared distances, plus Burg's divergence from a prior."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import solve_triangular

from gsml_solvers.arrays import Array
from gsml_solvers.core.certificate import Certifiable
from gsml_solvers.core.metric import Factored, Iterate
from gsml_solvers.linalg.accurate import accurate_product
from gsml_solvers.linalg.psd import EPSILON, log_determinant

# At a prior that meets every comparison the objective is zero, but for the square of rounding.
_ZERO = (1e4 * EPSILON) ** 2


@dataclass(frozen=True, eq=False)
class BurgProblem(Certifiable):
    """Minimise sum_t loss_t(d_t) + gamma Burg(W, P), where d_t holds u'Wu for each side u of t.

    `differences` is (sides, T, D), `weights` (T,) are in the losses, and P = `root` root' with
    `root` lower triangular. Arrays of distances and of slopes are (sides, T).
    """

    differences: Array
    weights: Array
    gamma: float
    root: Array

    unlike_the_rest = "its loss is not one function of each comparison's margin"
    obvious_bound = 0.0
    semidefinite = True

    @abstractmethod
    def losses(self, distances: Array) -> Array:
        """(T,)."""

    @abstractmethod
    def multipliers(self, distances: Array) -> Array:
        """Those whose `minorant` touches the losses here, (T,)."""

    @abstractmethod
    def minorant(self, multipliers: Array) -> tuple[Array, Array]:
        """Slopes c and levels h with loss_t(d) >= h_t + c_t'd for all d, from any multipliers."""

    @abstractmethod
    def bends(self, distances: Array) -> Array:
        """Vectors v_t such that the Hessian of loss_t is v_t v_t'."""

    @property
    def dimension(self) -> int:
        return len(self.root)

    @property
    def count(self) -> int:
        return len(self.weights)

    def at_gamma(self, gamma: float) -> "BurgProblem":
        return replace(self, gamma=gamma)

    @cached_property
    def whitened(self) -> Array:
        """The differences in the coordinates where the prior is I."""
        rows = accurate_product(self.differences.reshape(-1, self.dimension), self.root)
        return rows.reshape(self.differences.shape)

    def relative(self, factor: Array) -> Array:
        """A factor of W in those coordinates."""
        return solve_triangular(self.root, factor.T, lower=True, check_finite=False).T

    def distances(self, factor: Array) -> Array:
        embedded = self.differences @ factor.T
        return np.einsum("std,std->st", embedded, embedded)

    def origin(self) -> Iterate:
        return Iterate(Factored(self.root.T))

    def feasible(self, iterate: Iterate) -> Iterate:
        metric = iterate.metric
        if len(metric.factor) > self.dimension:
            metric = metric.principal()
        if len(metric.factor) != self.dimension or not self._burg(metric.factor) < np.inf:
            metric = self.origin().metric
        return replace(iterate, metric=Factored(metric.factor))

    def _burg(self, factor: Array) -> float:
        lengths = np.linalg.svd(self.relative(factor), compute_uv=False)
        if not lengths[-1] > EPSILON * lengths[0]:
            return np.inf
        return float(past_the_tangent(lengths**2).sum())

    def objective(self, iterate: Iterate) -> float:
        factor = iterate.metric.factor
        total = float(self.losses(self.distances(factor)).sum()) + self.gamma * self._burg(factor)
        return 0.0 if total <= _ZERO * self.gamma else total

    def lower_bound(self, iterate: Iterate) -> float:
        """The least <C, W> + gamma Burg(W, I) is gamma log det(I + C / gamma); C is sum c uu'."""
        multipliers = iterate.multipliers
        if multipliers is None or not np.isfinite(multipliers).all():
            multipliers = self.multipliers(self.distances(iterate.metric.factor))
        slopes, levels = self.minorant(multipliers)
        rows, shares = self.whitened[slopes != 0], slopes[slopes != 0] / self.gamma
        doubt = 4 * EPSILON * self.dimension * (1 + np.abs(shares) @ rows**2)
        volume = self.gamma * log_determinant((rows.T * shares) @ rows + np.diag(1 - doubt))
        return float(levels.sum() + volume - 4 * EPSILON * (np.abs(levels).sum() + abs(volume)))


def past_the_tangent(ratios: Array) -> Array:
    """r - 1 - log r."""
    with np.errstate(divide="ignore"):
        return ratios - 1 - np.log(ratios)
