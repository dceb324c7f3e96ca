"""The dual slack Z = grad R(W) - sum_t a_t A_t, whose spectrum says what rank W should have.

At the optimum Z is PSD and ZW = 0. So W should grow along a negative eigenvector of Z, and lose
a direction on which Z is positive.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gsml_solvers.arrays import Array
from gsml_solvers.core.metric import Factored, Iterate
from gsml_solvers.core.problem import Problem
from gsml_solvers.linalg.line_search import line_search
from gsml_solvers.linalg.psd import rough_eigh
from gsml_solvers.methods.low_rank.smoothing import Smoothing


@dataclass(frozen=True, eq=False)
class Slack:
    scatter: Array
    gradient: Array  # of the regulariser
    values: Array  # of Z, ascending
    vectors: Array
    unit: float  # what counts as a large eigenvalue

    @classmethod
    def at(cls, problem: Problem, factor: Array, scatter: Array, noise: float = 0.0) -> Slack:
        """The eigenvalues may be off by `noise`."""
        square, gradient = problem.form.square, problem.cost
        if square:
            gradient = gradient + 2 * square * factor.T @ factor
        values, vectors = rough_eigh(gradient - scatter, noise)
        unit = float(np.diag(problem.cost).max()) or problem.gamma
        if square:
            unit = max(float(np.linalg.norm(gradient)), -values[0]) or problem.gamma
        return cls(scatter, gradient, values, vectors, unit)

    @property
    def infeasibility(self) -> float:
        """About the share of the lower bound that the certificate will have to give up."""
        return max(0.0, -self.values[0]) / self.unit

    def pruned(self, factor: Array) -> Array:
        """Of orthogonal rows, all but those that have withered and are pressed on."""
        weights = np.sum(factor**2, axis=1)
        pressure = (factor @ self.vectors) ** 2 @ self.values
        withered = (weights < 1e-5 * weights.max(initial=0)) & (
            pressure > 0.01 * self.unit * weights
        )
        return factor[~withered & (weights > 1e-28 * weights.max(initial=0))]

    def wanted(self, factor: Array) -> Array:
        """Unit rows outside the factor's span on which Z is clearly negative, worst first."""
        clearly = 0.1 * min(self.values[0], 0)
        directions = self.vectors[:, self.values < clearly]
        if len(factor) and directions.size:
            span = np.linalg.qr(factor.T)[0]
            outside, shares, _ = np.linalg.svd(
                directions - span @ (span.T @ directions), full_matrices=False
            )
            outside = outside[:, shares > 0.3]
            values, rotation = np.linalg.eigh(outside.T @ (self.gradient - self.scatter) @ outside)
            directions = outside @ rotation[:, values < clearly]
        return directions[:, : max(12, len(factor))].T


def grown(
    problem: Problem, smoothing: Smoothing, slack: Slack, point: Iterate, wanted: Array
) -> Array:
    """The factor with the `wanted` rows added, at the length that helps most."""
    comparisons = problem.comparisons
    # Each row gets the weight of its own Newton step: its slope over its variance squared.
    slopes = np.sum(wanted @ (slack.scatter - slack.gradient) * wanted, axis=1)
    rows = (
        wanted * (np.sqrt(slopes) / np.mean((comparisons.points @ wanted.T) ** 2, axis=0))[:, None]
    )
    gains = comparisons.margins(Factored(rows))
    typical = np.abs(gains).mean() or 1.0
    rows, gains, margins = rows / np.sqrt(typical), gains / typical, problem.margins(point)
    cost = float(np.vdot(rows @ slack.gradient, rows))
    bend = 2 * problem.form.square * float(np.sum((rows @ rows.T) ** 2))

    def slope_at(weight: float) -> float:
        return float(cost + weight * bend - smoothing.multipliers(margins + weight * gains) @ gains)

    first_slope = slope_at(0.0)
    weight = line_search(slope_at, first_slope) if first_slope < 0 else 0.0
    return np.vstack([point.metric.factor, np.sqrt(weight or 1e-4) * rows])
