"""Operators that are made of listed comparisons: sums of their rows, and weights of directions."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gsml_solvers.arrays import Array, Indices, Rows
from gsml_solvers.core.metric import Composed, Factored, Metric
from gsml_solvers.core.operator import ByMatrix, Operator
from gsml_solvers.linalg.psd import EPSILON
from gsml_solvers.operators.listed import Listed


@dataclass(frozen=True, eq=False)
class Combined(ByMatrix):
    """`matrix` (R, T) times the T margins of `listed`."""

    listed: Listed

    @property
    def points(self) -> Array:  # type: ignore[override]
        return self.listed.points

    def margins(self, value: Metric) -> Array:
        return self.matrix @ self.listed.margins(value)

    def checked_margins(self, value: Metric) -> tuple[Array, Array]:
        margins, error = self.listed.checked_margins(value)
        return self.matrix @ margins, self._sizes @ (error + 2 * EPSILON * np.abs(margins))

    def scatter(self, weights: Array) -> Array:
        return self.listed.scatter(weights @ self.matrix)

    def term_sizes(self, weights: Array, negligible: float = 0.0) -> Array:
        return self.listed.term_sizes(np.abs(weights) @ self._sizes, negligible)

    def packed(self, *entries: Indices) -> Array:
        return self.matrix @ self.listed.packed(*entries)

    def squares(self, weights: Array) -> Array:
        return self.listed.squares(weights @ self._sizes**2)

    def on(self, points: Array) -> Self:
        return replace(self, listed=self.listed.on(points))

    def curved(self, curvatures: Array) -> tuple[Listed, Array]:
        return self.listed.curved(curvatures @ self._sizes**2)

    def forces(self, embedded: np.ndarray, weights: Array) -> np.ndarray:
        return self.listed.forces(embedded, weights @ self.matrix)

    def along_line(self, embedded: np.ndarray, moves: np.ndarray) -> tuple[Array, Array]:
        linear, square = self.listed.along_line(embedded, moves)
        return self.matrix @ linear, self.matrix @ square


@dataclass(frozen=True, eq=False)
class Directions(Operator):
    """From a vector w >= 0 to the margins of sum_b w_b bb', for the rows b of `basis` (B, D)."""

    listed: Listed
    basis: Array

    def __len__(self) -> int:
        return len(self.listed)

    def margins(self, value: Metric) -> Array:
        weights = value.array()
        margins = self.listed.margins(Composed(self.basis, weights).pieces)
        if weights.min() < 0:  # on a solver's way
            margins = margins - self.listed.margins(Composed(self.basis, -weights).pieces)
        return margins

    def checked_margins(self, value: Metric) -> tuple[Array, Array]:
        used = np.flatnonzero(weights := value.array())
        along = self.listed.mapped(self.basis[used].T)  # weighing the directions would round them
        margins, error = along.checked_margins(Factored(np.diag(np.sqrt(weights[used]))))
        return margins, 2 * error

    def scatter(self, weights: Array) -> Array:
        """b'Sb for each direction: how fast its weight lowers the losses' straight lines."""
        return np.einsum("bd,bd->b", self.basis @ self.listed.scatter(weights), self.basis)

    def term_sizes(self, weights: Array, negligible: float = 0.0) -> Array:
        return np.sqrt(self.basis.shape[1]) * self.basis**2 @ self.listed.term_sizes(weights)

    def packed(self, *entries: Indices) -> Array:
        return self.listed.along_each(self.basis[entries[0]])

    def squares(self, weights: Array) -> Array:
        spreads = np.einsum("bd,bd->b", self.basis @ self.listed.spread(weights), self.basis)
        return spreads**2 / (np.sum(weights) or 1.0)

    def subset(self, rows: Rows) -> Self:
        return replace(self, listed=self.listed.subset(rows))
