"""The ways in which a value of the variable is held, and the point that solvers exchange."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gsml_solvers.arrays import Array, Indices
from gsml_solvers.linalg.psd import (
    EPSILON,
    exact_factor,
    positive_factor,
    symmetric_part,
    triangular_root,
)

_MOST_BYTES = 4e9  # of a D x D matrix made on request


def check_room_for_matrix(dimension: int, instead: str) -> None:
    if 8.0 * dimension**2 > _MOST_BYTES:
        raise ValueError(
            f"a matrix of {dimension:,} x {dimension:,} would take {8e-9 * dimension**2:,.1f} GB, "
            f"so it is not formed; {instead}"
        )


class Metric:
    """A symmetric W. `factor`, of shape (r, D), is the F with F'F = W, if W is `definite`.

    All is worked out from that factor, unless a subclass holds W in a better way.
    """

    factor: Array

    @property
    def definite(self) -> bool:
        """Whether W is positive semidefinite, up to rounding."""
        return True

    @property
    def dimension(self) -> int:
        return self.factor.shape[1]

    @property
    def rank(self) -> int:
        return len(self.factor)

    @property
    def blocks(self) -> tuple[Metric, ...]:
        return (self,)

    def matrix(self) -> Array:
        check_room_for_matrix(self.dimension, "use the components C, for which W = C'C")
        return self.factor.T @ self.factor

    def array(self) -> Array:
        """Its entries, in the shape of its block. They may be shared: do not write to them."""
        return self.matrix()

    def is_zero(self) -> bool:
        return not self.factor.any()

    def is_finite(self) -> bool:
        return bool(np.isfinite(self.factor).all())

    def scaled(self, multiple: float) -> Metric:
        """`multiple` times W."""
        return Factored(self.factor * np.sqrt(multiple))

    def mapped(self, matrix: Array) -> Metric:
        """M'WM."""
        return Factored(self.factor @ matrix)

    def plus(self, other: Metric) -> Metric:
        if isinstance(self, Factored) and isinstance(other, Factored):
            return Factored(np.vstack([self.factor, other.factor]))
        return Explicit(self.matrix() + other.matrix())

    def principal(self) -> Metric:
        """The same W, with a factor whose rows are orthogonal, longest first."""
        return self


@dataclass(frozen=True, eq=False)
class Factored(Metric):
    """W = F'F, which is PSD by construction and keeps the digits of its small directions."""

    factor: Array

    @classmethod
    def zero(cls, dimension: int) -> Factored:
        return cls(np.zeros((0, dimension)))

    @classmethod
    def projected(cls, matrix: Array) -> Factored:
        """`matrix` itself if it is PSD up to rounding, else the nearest PSD matrix."""
        factor = exact_factor(matrix := symmetric_part(matrix))
        return cls(positive_factor(matrix) if factor is None else factor)

    def principal(self) -> Factored:
        if len(self.factor) < 2:
            return self
        rows, columns = self.factor.shape
        square = triangular_root(self.factor.T).T if columns > 8 * rows else self.factor
        rotation = np.linalg.svd(square, full_matrices=False)[0]
        # Rotating the rows keeps small columns accurate; rebuilding F from the SVD would not.
        factor = rotation.T @ self.factor
        largest = factor[np.arange(len(factor)), np.abs(factor).argmax(axis=1)]
        return Principal(factor * np.where(largest < 0, -1.0, 1.0)[:, None])


class Principal(Factored):
    """One whose rows are known to be orthogonal already."""

    def principal(self) -> Principal:
        return self


@dataclass(frozen=True, eq=False)
class Shifted(Metric):
    """W = shift I + `above`, for a positive shift: of full rank, and yet small."""

    shift: float
    above: Metric

    @cached_property
    def factor(self) -> Array:  # type: ignore[override]
        check_room_for_matrix(self.dimension, "use components_above_floor")
        _, lengths, directions = np.linalg.svd(self.above.factor)
        squares = np.pad(lengths**2, (0, self.dimension - len(lengths))) + self.shift
        return directions * np.sqrt(squares)[:, None]

    @property
    def dimension(self) -> int:
        return self.above.dimension

    @property
    def rank(self) -> int:
        return self.dimension

    def matrix(self) -> Array:
        check_room_for_matrix(self.dimension, "use components_above_floor")
        matrix = self.above.matrix()
        matrix[np.diag_indices(self.dimension)] += self.shift
        return matrix


@dataclass(frozen=True, eq=False)
class Explicit(Metric):
    """W by its symmetric `entries`: where its zeros matter, or it need not be PSD."""

    entries: Array

    @cached_property
    def _exact_factor(self) -> Array | None:
        return exact_factor(self.matrix())

    @cached_property
    def factor(self) -> Array:  # type: ignore[override]
        if self._exact_factor is None:
            return positive_factor(self.entries)
        return Factored(self._exact_factor).principal().factor

    @property
    def definite(self) -> bool:
        return self._exact_factor is not None

    @property
    def dimension(self) -> int:
        return len(self.entries)

    @property
    def rank(self) -> int:
        if self._exact_factor is not None:
            return len(self._exact_factor)
        sizes = np.abs(np.linalg.eigvalsh(self.entries))
        return int(np.sum(sizes > len(sizes) * EPSILON * sizes.max()))

    def matrix(self) -> Array:
        return self.entries.copy()

    def array(self) -> Array:
        return self.entries

    def is_zero(self) -> bool:
        return not self.entries.any()

    def is_finite(self) -> bool:
        return bool(np.isfinite(self.entries).all())

    def scaled(self, multiple: float) -> Explicit:
        return replace(self, entries=self.entries * multiple)

    def mapped(self, matrix: Array) -> Explicit:
        return Explicit(symmetric_part(matrix.T @ self.entries @ matrix))


class Vector(Explicit):
    """A block whose `entries` are a vector. As a matrix, it is the diagonal."""

    def matrix(self) -> Array:
        check_room_for_matrix(self.dimension, "use the vector itself")
        return np.diag(self.entries)


def explicit(entries: Array) -> Explicit:
    """A block with these entries; of a matrix, the symmetric part."""
    return Vector(entries) if entries.ndim == 1 else Explicit(symmetric_part(entries))


@dataclass(frozen=True, eq=False)
class Blocks(Metric):
    """A variable of several blocks, on its way through a solver. A result shows only one."""

    parts: tuple[Metric, ...]

    @property
    def blocks(self) -> tuple[Metric, ...]:
        return self.parts

    def is_zero(self) -> bool:
        return all(part.is_zero() for part in self.parts)

    def is_finite(self) -> bool:
        return all(part.is_finite() for part in self.parts)

    def scaled(self, multiple: float) -> Blocks:
        return Blocks(tuple(part.scaled(multiple) for part in self.parts))

    def principal(self) -> Blocks:
        return Blocks(tuple(part.principal() for part in self.parts))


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

    def matrix(self) -> Array:
        return self.pieces.matrix()


@dataclass(frozen=True, eq=False)
class Iterate:
    """A solver's current guess. Nothing in it is trusted until it has been certified.

    `multipliers` has one entry a comparison. Where the comparisons are too many to list, it has
    one for each row of `support` (anchor, near, far), and the others are zero.
    `duals` has the multipliers of the problem's other terms, in their order, if they are known.
    `state` is whatever the solver wants back in a warm start; nothing else reads it.
    `latest` is where the solver's steps have got to, if this guess is an average or an earlier one.
    A guess that is not `worth_certifying` is certified only if the run ends with it.
    `passes` is the number of comparisons read since the start, over the number of them all.
    """

    metric: Metric
    multipliers: Array | None = None
    threshold: float = 0.0
    iteration: int = 0
    support: Indices | None = None
    duals: tuple[Array, ...] = ()
    state: object = None
    latest: Iterate | None = None
    passes: float = np.nan
    worth_certifying: bool = True

    def is_finite(self) -> bool:
        return self.metric.is_finite() and bool(np.isfinite(self.threshold))

    def scaled(self, multiple: float) -> Iterate:
        if multiple == 1:
            return self
        metric = self.metric.scaled(multiple)
        return replace(self, metric=metric, threshold=self.threshold * multiple)
