"""Three problems whose objective is not a sum of losses of <A_t, W>."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from gsml_solvers.arrays import Array
from gsml_solvers.core.metric import Iterate, Metric
from gsml_solvers.core.problem import Problem
from gsml_solvers.linalg.psd import whiten
from gsml_solvers.losses import NegativeRoot


class XingProblem(Problem):
    """Minimise tr(LW) subject to sum_t d_t >= 1, or to sum_t sqrt(d_t) >= 1.

    Both sides are homogeneous in W. So solvers see an ordinary `Problem` with the constraint as
    its loss (a hinge on the pooled distances, or a negative root), whose minimiser is a multiple
    of the answer. gamma only sets that multiple.
    """

    def origin(self) -> Iterate:
        return Iterate(Metric(np.eye(self.dimension)), np.ones(len(self.comparisons)))

    def feasible(self, iterate: Iterate) -> Iterate:
        distances = self.margins(iterate)
        root = isinstance(self.loss, NegativeRoot)
        reach = np.sqrt(distances).sum() ** 2 if root else distances.sum()
        if not reach > 0:
            return self.feasible(replace(iterate, metric=self.origin().metric))
        return replace(iterate, metric=iterate.metric.scaled(1 / reach))

    def objective(self, iterate: Iterate) -> float:
        return self.regulariser.norm(iterate.metric)

    def rescaled(self, iterate: Iterate) -> Iterate:
        """The best multiple of W for the objective that solvers see."""
        if not isinstance(self.loss, NegativeRoot):
            return super().rescaled(iterate)
        reach, penalty = np.sqrt(self.margins(iterate)).sum(), self.penalty(iterate.metric)
        if not penalty > 0:
            return iterate
        return replace(iterate, metric=iterate.metric.scaled((reach / (2 * penalty)) ** 2))


@dataclass(frozen=True, eq=False)
class VolumeProblem:
    """Minimise tr(PW) subject to log det W >= 0, for P = `cost` positive definite."""

    cost: Array

    def origin(self) -> Iterate:
        return Iterate(Metric(np.eye(len(self.cost))))

    def minimiser(self) -> Iterate:
        return self.feasible(Iterate(Metric(whiten(self.cost)[0].T)))

    def feasible(self, iterate: Iterate) -> Iterate:
        factor, dimension = iterate.metric.factor, len(self.cost)
        log_volume = 2 * np.linalg.slogdet(factor)[1] if len(factor) == dimension else -np.inf
        if not np.isfinite(log_volume):
            return self.origin()
        return replace(iterate, metric=iterate.metric.scaled(np.exp(-log_volume / dimension)))

    def objective(self, iterate: Iterate) -> float:
        return float(np.vdot(iterate.metric.factor @ self.cost, iterate.metric.factor))


@dataclass(frozen=True, eq=False)
class RankingProblem:
    """Minimise sum_t [1 - v'z_t]+ + gamma v'v. v is the one row of the metric's factor."""

    differences: Array  # the z_t, (T, D)
    gamma: float

    def origin(self) -> Iterate:
        count, dimension = self.differences.shape
        return Iterate(Metric(np.zeros((1, dimension))), np.ones(count))

    def feasible(self, iterate: Iterate) -> Iterate:
        return iterate

    def objective(self, iterate: Iterate) -> float:
        v = iterate.metric.factor.sum(axis=0)
        return float(np.maximum(1 - self.differences @ v, 0).sum() + self.gamma * v @ v)
