"""Linear maps from one block of the variable to a vector of rows, and the two plainest of them."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.sparse import eye_array, issparse

from gsml_solvers.arrays import Array, Indices, Rows
from gsml_solvers.core.metric import Metric
from gsml_solvers.linalg.psd import EPSILON, dominating_diagonal, magnitudes, symmetric_part


class Operator(ABC):
    """Row t is <A_t, W>, for a symmetric matrix or a vector W. The rows are called margins."""

    points: Any = None  # those whose squared distances the rows are made of, if any
    matrix_free = False  # whether it has `ceilings` in place of `scatter`

    @abstractmethod
    def __len__(self) -> int:
        """The number of rows."""

    @abstractmethod
    def margins(self, value: Metric) -> Array:
        """The rows at this value of the block."""

    @abstractmethod
    def checked_margins(self, value: Metric) -> tuple[Array, Array]:
        """The margins in spite of ill-conditioning, and a bound on each one's rounding error."""

    @abstractmethod
    def scatter(self, weights: Array) -> Array:
        """The adjoint: sum_t w_t A_t, in the shape of the block."""

    @abstractmethod
    def term_sizes(self, weights: Array, negligible: float = 0.0) -> Array:
        """For each feature, the size of the terms that `scatter` sums on its diagonal.

        A quick overestimate may be returned if even that is `negligible`.
        """

    @abstractmethod
    def packed(self, *entries: Indices) -> Array:
        """These entries of each A_t, as (T, n). A matrix takes their rows and their columns."""

    @abstractmethod
    def squares(self, weights: Array) -> Array:
        """sum_t w_t A_t^2 entry by entry, or an estimate of it, to set units and step sizes."""

    def subset(self, rows: Rows) -> Self:
        raise NotImplementedError

    def unseen(self, weights: Array) -> float:
        """The squared norm of what the scatter may have outside the block's own coordinates."""
        return 0.0


def _symmetric(entries: Array) -> Array:
    return entries if entries.ndim == 1 else symmetric_part(entries)


def diagonal_sizes(sizes: Array) -> Array:
    return sizes if sizes.ndim == 1 else dominating_diagonal(symmetric_part(sizes))


@dataclass(frozen=True, eq=False)
class ByMatrix(Operator):
    """Its rows are a dense or CSR `matrix` times a vector that is linear in the block."""

    matrix: Any

    @cached_property
    def _sizes(self) -> Any:
        return abs(self.matrix)

    def __len__(self) -> int:
        return self.matrix.shape[0]

    def subset(self, rows: Rows) -> Self:
        return replace(self, matrix=self.matrix[rows])


@dataclass(frozen=True, eq=False)
class Entrywise(ByMatrix):
    """Any linear map: `matrix` times the block's entries, taken row by row."""

    shape: tuple[int, ...]

    def margins(self, value: Metric) -> Array:
        return self.matrix @ value.array().ravel()

    def checked_margins(self, value: Metric) -> tuple[Array, Array]:
        return self.margins(value), 2 * EPSILON * (self._sizes @ magnitudes(value.array()).ravel())

    def scatter(self, weights: Array) -> Array:
        return _symmetric((weights @ self.matrix).reshape(self.shape))

    def term_sizes(self, weights: Array, negligible: float = 0.0) -> Array:
        return diagonal_sizes((np.abs(weights) @ self._sizes).reshape(self.shape))

    def packed(self, *entries: Indices) -> Array:
        upper, lower = (np.ravel_multi_index(e, self.shape) for e in (entries, entries[::-1]))
        packed = (self.matrix[:, upper] + self.matrix[:, lower]) / 2
        return packed.toarray() if issparse(packed) else packed

    def squares(self, weights: Array) -> Array:
        return _symmetric((weights @ self._sizes**2).reshape(self.shape))


@dataclass(frozen=True, eq=False)
class Identity(Operator):
    """The block's own entries, row by row."""

    shape: tuple[int, ...]

    def __len__(self) -> int:
        return math.prod(self.shape)

    def margins(self, value: Metric) -> Array:
        return value.array().ravel()

    def checked_margins(self, value: Metric) -> tuple[Array, Array]:
        return self.margins(value), EPSILON * magnitudes(value.array()).ravel()

    def scatter(self, weights: Array) -> Array:
        return _symmetric(weights.reshape(self.shape))

    def term_sizes(self, weights: Array, negligible: float = 0.0) -> Array:
        """Twice the weights' own, as these come from a prox, which has rounded them."""
        return 2 * diagonal_sizes(np.abs(weights).reshape(self.shape))

    def packed(self, *entries: Indices) -> Array:
        return self.subset(slice(None)).packed(*entries)

    def squares(self, weights: Array) -> Array:
        return self.scatter(weights)

    def subset(self, rows: Rows) -> Any:
        return Entrywise(eye_array(len(self), format="csr")[rows], self.shape)
