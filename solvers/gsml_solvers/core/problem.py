"""The one numerical form that the solvers work on."""

from __future__ import annotations

from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Protocol

import numpy as np

from gsml_solvers.arrays import Array
from gsml_solvers.core.metric import Iterate, Metric
from gsml_solvers.losses import Hinge, Loss
from gsml_solvers.operators.listed import Listed
from gsml_solvers.regularisers import Entrywise, Regulariser, Trace


class Certifiable(Protocol):
    """What the driver needs of a problem. Its lower bound is in `certificate`."""

    def origin(self) -> Iterate:
        """A point that needs no solver."""

    def feasible(self, iterate: Iterate) -> Iterate:
        """A feasible point near the iterate."""

    def objective(self, iterate: Iterate) -> float:
        """The objective at a feasible point."""


class Threshold(Enum):
    """The constraint on mu, the distance that divides similar pairs from dissimilar ones."""

    ABSENT = auto()
    FREE = auto()
    AT_LEAST_ONE = auto()


@dataclass(frozen=True, eq=False)
class Problem:
    """Minimise sum_t loss(<A_t, W> + y_t mu) + regulariser(W) over W in its cone, and mu."""

    comparisons: Listed
    loss: Loss
    regulariser: Regulariser
    threshold: Threshold = Threshold.ABSENT

    @property
    def dimension(self) -> int:
        return self.comparisons.dimension

    def margins(self, iterate: Iterate) -> Array:
        margins = self.comparisons.margins(iterate.metric)
        signs = self.comparisons.signs
        return margins if signs is None else margins + signs * iterate.threshold

    def penalty(self, metric: Metric) -> float:
        return self.regulariser.gamma * self.regulariser.norm(metric)

    def objective(self, iterate: Iterate) -> float:
        return float(self.loss.value(self.margins(iterate)).sum()) + self.penalty(iterate.metric)

    def origin(self) -> Iterate:
        """W = 0, with multipliers that prove it optimal if gamma is large enough."""
        zero = Iterate(Metric.zero(self.dimension))
        signs = self.comparisons.signs
        if signs is None:
            return replace(zero, multipliers=self.loss.multipliers(np.zeros(len(self.comparisons))))
        threshold, multipliers = self._best_threshold_at_zero(signs)
        return replace(zero, threshold=threshold, multipliers=multipliers)

    def _best_threshold_at_zero(self, signs: Array) -> tuple[float, Array]:
        """Bisect on the slope in mu, which at W = 0 depends on the two class sizes alone."""
        sides = np.array([1.0, -1.0])
        counts = np.array([np.sum(signs > 0), np.sum(signs < 0)])
        low, high = (1.0 if self.threshold is Threshold.AT_LEAST_ONE else -64.0), 64.0
        for _ in range(60):
            middle = (low + high) / 2
            falling = (counts * sides) @ self.loss.multipliers(sides * middle) > 0
            low, high = (middle, high) if falling else (low, middle)
        # At a kink, take the larger multiplier of each side; the certificate balances the two.
        margins = np.where(signs > 0, low, -high) - 1e-12
        return low, self.loss.multipliers(margins)

    def feasible(self, iterate: Iterate) -> Iterate:
        if self.threshold is Threshold.AT_LEAST_ONE and iterate.threshold < 1:
            iterate = replace(iterate, threshold=1.0)
        if isinstance(self.regulariser, Entrywise):
            iterate = replace(iterate, metric=_diagonally_dominant(iterate.metric.matrix()))
        return iterate

    def rescaled(self, iterate: Iterate) -> Iterate:
        """The best multiple of (W, mu), where an exact line search is known; else the iterate."""
        if not (isinstance(self.loss, Hinge) and isinstance(self.regulariser, Trace)):
            return iterate
        multiple = best_multiple(self.margins(iterate), self.penalty(iterate.metric))
        if self.threshold is Threshold.AT_LEAST_ONE:
            multiple = max(multiple, 1 / max(iterate.threshold, 1.0))
        metric = iterate.metric.scaled(multiple)
        return replace(iterate, metric=metric, threshold=iterate.threshold * multiple)


def best_multiple(margins: Array, penalty: float) -> float:
    """The s >= 0 that minimises sum_t [1 - s m_t]+ + s penalty: zero, or a kink 1 / m_t."""
    ascending = np.sort(margins)
    # Just past the kink of m_t, only smaller margins are violated, and the slope is this.
    slopes = penalty - np.concatenate([[0.0], np.cumsum(ascending)])
    if slopes[-1] >= 0:
        return 0.0
    kink = np.flatnonzero(slopes >= 0)[-1]
    # Step past the kink by rounding's width, so that the triplet on it costs nothing.
    return float((1 + 1e-14) / ascending[kink])


def _diagonally_dominant(matrix: Array) -> Metric:
    diagonal = np.diag(matrix)
    repaired = matrix.copy()
    np.fill_diagonal(repaired, np.maximum(diagonal, np.abs(matrix - np.diag(diagonal)).sum(axis=1)))
    return replace(Metric.projected(repaired), entries=repaired)
