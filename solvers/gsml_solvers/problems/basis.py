"""SCML: a linear program in the weights of fixed directions."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.optimize import nnls

from gsml_solvers.arrays import Array, Indices
from gsml_solvers.core.certificate import Certifiable
from gsml_solvers.core.loss import Losses
from gsml_solvers.core.metric import Factored, Iterate, Metric
from gsml_solvers.linalg.psd import EPSILON
from gsml_solvers.operators.listed import Listed

_COMPOSED = 1e-6  # the share of a W that may lie outside the basis's cone, as rounding


@dataclass(frozen=True, eq=False)
class Composed(Metric):
    """W = sum_b w_b bb', for the rows b of `basis` (B, D) and `weights` (B,) that are >= 0."""

    basis: Array
    weights: Array

    @cached_property
    def pieces(self) -> Factored:
        used = self.weights > 0
        return Factored(self.basis[used] * np.sqrt(self.weights[used])[:, None])

    @cached_property
    def factor(self) -> Array:  # type: ignore[override]
        factor = self.pieces.principal().factor
        units = np.linalg.norm(factor, axis=0)
        rank = np.linalg.matrix_rank(factor[:, units > 0] / units[units > 0]) if units.any() else 0
        return factor[:rank]

    @property
    def dimension(self) -> int:
        return self.basis.shape[1]

    def matrix(self) -> Array:
        return self.pieces.matrix()

    def is_finite(self) -> bool:
        return bool(np.isfinite(self.weights).all())

    def scaled(self, multiple: float) -> Composed:
        return Composed(self.basis, self.weights * multiple)

    def mapped(self, matrix: Array) -> Composed:
        return Composed(self.basis @ matrix, self.weights)


@dataclass(frozen=True, eq=False)
class BasisProblem(Certifiable):
    """Minimise sum_t hinge_t(<A_t, W>) + gamma sum_b w_b. The variable is the row of weights."""

    comparisons: Listed
    basis: Array
    loss: Losses
    gamma: float

    unlike_the_rest = "its variable is a weight for each direction of a basis, not a matrix"
    obvious_bound = 0.0

    @property
    def dimension(self) -> int:
        return self.basis.shape[1]

    @property
    def shape(self) -> tuple[int, int]:
        return 1, len(self.basis)

    @property
    def count(self) -> int:
        return len(self.comparisons)

    def at_gamma(self, gamma: float) -> BasisProblem:
        return replace(self, gamma=gamma)

    def critical_gamma(self) -> float:
        return max(0.0, float(self.loads(self._at_zero).max()))

    @property
    def _at_zero(self) -> Array:
        return self.loss.multipliers(np.zeros(self.count))

    def loads(self, multipliers: Array) -> Array:
        """b'Sb for each direction: how fast its weight lowers the losses' straight lines."""
        return np.einsum("bd,bd->b", self.basis @ self.comparisons.scatter(multipliers), self.basis)

    def columns(self, chosen: Indices) -> Array:
        """<A_t, bb'> for these directions, (T, K)."""
        along = self.comparisons.points @ self.basis[chosen].T
        i, j, h, k = self.comparisons.ends()
        return (along[h] - along[k]) ** 2 - (along[i] - along[j]) ** 2

    def as_variable(self, W: Any) -> Any:
        if np.shape(W) != (self.dimension,) * 2 or not np.isfinite(W).all():
            return W
        weights = self._nearest(W := np.asarray(W, dtype=float))
        if np.linalg.norm(self.held(weights).matrix() - W) > _COMPOSED * np.linalg.norm(W):
            raise ValueError("W is not a weighted sum of bb' over the basis; pass the weights")
        return weights

    def _nearest(self, W: Array) -> Array:
        rows, columns = np.triu_indices(self.dimension)
        products = self.basis[:, rows] * self.basis[:, columns]
        return nnls(products.T, W[rows, columns], maxiter=30 * len(products))[0]

    def held(self, W: Array) -> Composed:
        return Composed(self.basis, np.ravel(W).clip(0))

    def variable(self, metric: Metric) -> Array:
        if isinstance(metric, Composed) and np.array_equal(metric.basis, self.basis):
            return metric.weights[None]
        return self._nearest(metric.matrix())[None]

    def origin(self) -> Iterate:
        return Iterate(self.held(np.zeros(self.shape)), self._at_zero)

    def feasible(self, iterate: Iterate) -> Iterate:
        return replace(iterate, metric=self.held(self.variable(iterate.metric)))

    def objective(self, iterate: Iterate) -> float:
        metric = self.held(self.variable(iterate.metric))
        margins, doubt = self.comparisons.checked_margins(metric.pieces)
        return float(self.loss.value(margins - doubt).sum() + self.gamma * metric.weights.sum())

    def lower_bound(self, iterate: Iterate) -> float:
        """Multipliers, shrunk until no direction's load is over gamma, are feasible in the dual."""
        if iterate.multipliers is None or not np.isfinite(iterate.multipliers).all():
            return 0.0
        multipliers = iterate.multipliers.clip(0, self.loss.cap)
        doubt = 2 * EPSILON * np.sqrt(self.dimension) * self.comparisons.term_sizes(multipliers)
        heaviest = (self.loads(multipliers) + self.basis**2 @ doubt).max()
        levels = multipliers * self.loss.kinks * self.gamma / max(self.gamma, heaviest)
        return float(levels.sum() - 4 * EPSILON * np.abs(levels).sum())
