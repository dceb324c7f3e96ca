"""The matrix W, held as a factor, and the primal-dual point that solvers exchange."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from gsml_solvers.arrays import Array, Indices
from gsml_solvers.linalg.psd import EPSILON, positive_factor, symmetric_part, unit_diagonal


@dataclass(frozen=True, eq=False)
class Metric:
    """W = F'F with F = `factor`, of shape (r, D), so W is PSD by construction.

    Two models need more. Without the PSD constraint W = F'F - G'G, with G = `negative`.
    Where the zeros of W matter, `entries` holds W exactly.
    """

    factor: Array
    negative: Array | None = None
    entries: Array | None = None

    @classmethod
    def zero(cls, dimension: int) -> Metric:
        return cls(np.zeros((0, dimension)))

    @classmethod
    def projected(cls, matrix: Array) -> Metric:
        """`matrix` itself if it is PSD up to rounding, else the nearest PSD matrix."""
        matrix = symmetric_part(matrix)
        correlation, scale = unit_diagonal(matrix)
        values, vectors = np.linalg.eigh(correlation)
        rounding = 16 * len(matrix) * EPSILON * abs(values[-1])
        if values[0] < -rounding:
            return cls(positive_factor(matrix))
        kept = values > rounding
        return cls((vectors[:, kept] * np.sqrt(values[kept])).T * scale)

    @classmethod
    def indefinite(cls, matrix: Array) -> Metric:
        matrix = symmetric_part(matrix)
        negative = positive_factor(-matrix)
        return cls(positive_factor(matrix), negative if len(negative) else None)

    @property
    def dimension(self) -> int:
        return self.factor.shape[1]

    @property
    def rank(self) -> int:
        return len(self.factor) + (0 if self.negative is None else len(self.negative))

    def matrix(self) -> Array:
        if self.entries is not None:
            return self.entries.copy()
        positive = self.factor.T @ self.factor
        return positive if self.negative is None else positive - self.negative.T @ self.negative

    def is_finite(self) -> bool:
        return bool(np.isfinite(self.factor).all())

    def scaled(self, multiple: float) -> Metric:
        """The metric `multiple` * W."""
        root = np.sqrt(multiple)
        return Metric(
            self.factor * root,
            None if self.negative is None else self.negative * root,
            None if self.entries is None else self.entries * multiple,
        )

    def mapped(self, matrix: Array) -> Metric:
        """The metric M'WM."""
        negative = None if self.negative is None else self.negative @ matrix
        return Metric(self.factor @ matrix, negative)

    def principal(self) -> Metric:
        """The same W with orthogonal rows, longest first: F = sqrt(eigenvalues) eigenvectors'."""
        if len(self.factor) < 2:
            return self
        rotation = np.linalg.svd(self.factor, full_matrices=False)[0]
        # Rotating the rows keeps small columns accurate; rebuilding F from the SVD would not.
        factor = rotation.T @ self.factor
        largest = factor[np.arange(len(factor)), np.abs(factor).argmax(axis=1)]
        return replace(self, factor=factor * np.where(largest < 0, -1.0, 1.0)[:, None])


@dataclass(frozen=True, eq=False)
class Iterate:
    """A solver's current guess. Nothing in it is trusted until it has been certified.

    `multipliers` has one entry a comparison. Where the comparisons are too many to list, it has
    one for each row of `support` (anchor, near, far), and the others are zero.
    `stiffness` is the low-rank solver's penalty parameter, kept for a warm start.
    """

    metric: Metric
    multipliers: Array | None = None
    threshold: float = 0.0
    iteration: int = 0
    support: Indices | None = None
    stiffness: float | None = None
