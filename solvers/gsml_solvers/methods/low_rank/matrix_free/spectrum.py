"""The top of the spectrum of S / weight, which says what rank W should have.

At the optimum it is one on the factor's span, and no more elsewhere.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gsml_solvers.arrays import Array, Mask
from gsml_solvers.linalg.line_search import line_search
from gsml_solvers.linalg.lobpcg import orthonormalising, top_directions
from gsml_solvers.methods.low_rank.matrix_free.lagrangian import Lagrangian
from gsml_solvers.operators.sparse import Products
from gsml_solvers.problems.matrix_free import MatrixFreeProblem

_SEARCH_STEPS = 5  # a round's; the next round goes on from its vectors
_NEGATIVE_SHARE = 0.1  # of the spread, as a guess of how far below zero S reaches


@dataclass(frozen=True, eq=False)
class Spectrum:
    top: float  # from below
    values: Array  # outside the factor's span, largest first
    vectors: np.ndarray
    own: Array  # F'SF / weight

    @classmethod
    def at(
        cls,
        problem: MatrixFreeProblem,
        products: Products,
        multipliers: Array,
        factor: np.ndarray,
        guesses: np.ndarray,
        variances: Array,
    ) -> Spectrum:
        """`variances` (D,) are those of the compared differences, for a preconditioner."""
        multipliers = multipliers / problem.form.gram.ridge
        times = problem.scatter_times(multipliers, products)
        change, own = orthonormalising(factor), factor.T @ times(factor)
        span, load = factor @ change, _NEGATIVE_SHARE * multipliers.sum()
        softness = (1 / (1 + load * variances)).astype(factor.dtype)[:, None]
        values, vectors, images = top_directions(
            times, softness.__mul__, guesses, span, _SEARCH_STEPS
        )
        cross = span.T @ images
        joint = np.block([[change.T @ own @ change, cross], [cross.T, np.diag(values)]])
        return cls(
            float(np.linalg.eigvalsh(joint).max(initial=0.0)), values, vectors, own.astype(float)
        )

    @property
    def infeasibility(self) -> float:
        return max(0.0, self.top - 1)

    def wanted(self) -> Mask:
        """Which of the vectors W should clearly grow along."""
        return self.values - 1 > 0.1 * self.infeasibility

    def pruned(self, factor: np.ndarray) -> np.ndarray:
        """The factor with orthogonal columns, less those that have withered and are pressed on."""
        weights, rotation = np.linalg.eigh((factor.T @ factor).astype(float))
        support, largest = np.sum(rotation * (self.own @ rotation), axis=0), weights.max(initial=0)
        withered = (weights < 1e-4 * largest) & (support < 0.99 * weights)
        kept = ~withered & (weights > 10 * np.finfo(factor.dtype).eps * largest)
        return factor @ rotation[:, kept].astype(factor.dtype)

    def growth(self, at: Lagrangian, wanted: Mask) -> np.ndarray:
        """The `wanted` vectors, at the length that helps most."""
        columns = self.vectors[:, wanted]
        embedded = at.products.embed(columns)
        # Each gets the weight of its own Newton step: its slope over its variance squared.
        lengths = np.sqrt(self.values[wanted] - 1) / embedded.var(axis=0, dtype=float)
        lengths /= np.max(lengths * embedded.std(axis=0, dtype=float))
        gains = at.problem.edges.margins(embedded * lengths.astype(columns.dtype))
        typical = np.abs(gains).mean() or 1.0
        cost, gains = at.weight * (lengths @ lengths) / typical, gains / typical

        def slope_at(weight: float) -> float:
            return float(cost - at.smoothing.multipliers(at.margins + weight * gains) @ gains)

        weight = line_search(slope_at, first) if (first := slope_at(0.0)) < 0 else 0.0
        return columns * (lengths * np.sqrt((weight or 1e-4) / typical)).astype(columns.dtype)
