"""Xing's model: the least tr(LW) at which the dissimilar pairs lie apart."""

from dataclasses import replace

import numpy as np

from gsml_solvers.core.certificate import at_unit_size
from gsml_solvers.core.duality import rounding
from gsml_solvers.core.metric import Factored, Iterate, Metric
from gsml_solvers.core.problem import Problem, scaled

_NARROW = 200  # features


class XingProblem(Problem):
    """Minimise tr(LW) subject to sum_t d_t >= 1 if pooled, else to sum_t sqrt(d_t) >= 1.

    Both sides are homogeneous in W. So solvers see an ordinary `Problem` with the constraint as
    its loss (a hinge on the pooled distances, or a negative root), whose minimiser is a multiple
    of the answer. gamma only sets that multiple.
    """

    literal = False
    obvious_bound = 0.0

    def origin(self) -> Iterate:
        """The identity; on few points, only its part in their span."""
        points = self.comparisons.points
        wide = self.dimension > max(2 * len(points), _NARROW)
        factor = np.linalg.qr(points.T)[0].T if wide else np.eye(self.dimension)
        return Iterate(Factored(factor), np.ones(len(self.comparisons)))

    def feasible(self, iterate: Iterate) -> Iterate:
        metric = at_unit_size(Factored(self.cone.member(iterate.metric).factor), self._reach)
        if metric is None:
            identity = self.origin().metric
            metric = at_unit_size(identity, self._reach) or identity
        return replace(iterate, metric=metric)

    def _reach(self, metric: Metric) -> float:
        """The left side of the constraint, from below."""
        distances = np.subtract(*self.comparisons.checked_margins(metric)).clip(0)
        return float(distances.sum() if self.comparisons.pooled else np.sqrt(distances).sum() ** 2)

    def objective(self, iterate: Iterate) -> float:
        return self.penalty.at(iterate.metric)

    def upper_bound(self, iterate: Iterate) -> float:
        reach = self._reach(iterate.metric)
        return self.objective(iterate) / min(1.0, reach) if reach else np.inf

    def lower_bound(self, iterate: Iterate) -> float:
        """By Cauchy-Schwarz, 1 <= (sum sqrt d)^2 <= sum(1/w) sum(w d) <= sum(1/w) lmax tr(LW)."""
        weights = np.ones(1) if self.comparisons.pooled else iterate.multipliers
        if weights is None or not (np.isfinite(weights).all() and weights.min() > 0):
            weights = self.loss.multipliers(self.margins(iterate))
        scatter = self.comparisons.scatter(weights)
        scatter += np.diag(rounding(replace(self, gamma=0.0), weights))
        return float(1 / (np.sum(1 / weights) * self.cone.ceiling(scatter, self.cost / self.gamma)))

    def closed_form(self) -> Metric | None:
        if not self.comparisons.pooled:
            return None
        # The presolve has whitened the cost, so the eigenproblem is an ordinary one.
        return Factored(np.linalg.eigh(self.comparisons.scatter(np.ones(1)))[1][None, :, -1])

    def rescaled(self, iterate: Iterate) -> Iterate:
        if self.comparisons.pooled:
            return super().rescaled(iterate)
        reach, penalty = np.sqrt(self.margins(iterate)).sum(), self.regulariser(iterate.metric)
        return scaled(iterate, (reach / (2 * penalty)) ** 2) if penalty > 0 else iterate

    def nudged(self, iterate: Iterate) -> Iterate:
        """All multiples are the same answer, so none takes the solver's credit."""
        return self.rescaled(iterate)
