"""A PSD matrix L that is never formed before the coordinates suit it.

Forming R'R squares the condition number of R, so tr(LW) loses all its digits where a column is a
combination of the others up to 1e-8. The points behind R are changed to good coordinates first.

L is a sum of `Rows`, `Entries` and `Inverse`s. For a basis B, each of them gives:

    within(B)    B'LB, accurately; None stands for the identity
    along(B)     the trace of that, from above
    root()       at most D rows R with R'R = L, up to rounding in R
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import solve_triangular

from gsml_solvers.arrays import Array, Indices
from gsml_solvers.core.metric import Factored
from gsml_solvers.linalg.accurate import (
    MOST_CANCELLED,
    accurate_embedding,
    accurate_product,
    column_sizes,
    without_offsets,
)
from gsml_solvers.linalg.psd import EPSILON, symmetric_part, triangular_root

_BLOCK_ROWS = 4096  # differences held at once


@dataclass(frozen=True, eq=False)
class Rows:
    """L = R'R, where `combine` makes R, block by block, from differences of `points`."""

    points: Array
    combine: Callable[[Array], Iterator[Array]]

    @classmethod
    def of_differences(cls, X: Array, pairs: Indices, weights: Array | None = None) -> Rows:
        def combine(points: Array) -> Iterator[Array]:
            for start in range(0, len(pairs), _BLOCK_ROWS):
                block = slice(start, start + _BLOCK_ROWS)
                rows = points[pairs[block, 0]] - points[pairs[block, 1]]
                yield rows if weights is None else rows * np.sqrt(weights[block])[:, None]

        return cls(without_offsets(X), combine)

    @property
    def dimension(self) -> int:
        return self.points.shape[1]

    def within(self, basis: Array | None) -> Array:
        points = self.points if basis is None else accurate_embedding(self.points, basis)
        zero = np.zeros((points.shape[1],) * 2)
        return sum((rows.T @ rows for rows in self.combine(points)), zero)

    def along(self, basis: Array) -> float:
        embedded = accurate_embedding(self.points, basis)
        error, total = 2 * EPSILON * column_sizes(embedded), 0.0
        for rows in self.combine(embedded):
            total += np.vdot(rows, rows) + 2 * np.sum(np.abs(rows) @ error)
        return float(total)

    def root(self) -> Array:
        root: Array = np.zeros((0, self.dimension))
        for rows in self.combine(self.points):
            root = triangular_root(np.vstack([root, rows]))
        return root


@dataclass(frozen=True, eq=False)
class Entries:
    """An L that was given as a matrix. Its eigenvalues of rounding's size count as zero."""

    L: Array

    @property
    def dimension(self) -> int:
        return len(self.L)

    def within(self, basis: Array | None) -> Array:
        if basis is None:
            return self.L
        # The second product may cancel as much as the first, so the first's rounding is kept.
        image = accurate_product(self.L, basis)
        lost = accurate_product(np.hstack([self.L, -np.eye(len(basis))]), np.vstack([basis, image]))
        within = accurate_product(basis.T, image) + basis.T @ lost
        # Each column is accurate beside its own size, so of two mirrored entries one is the better.
        sizes = column_sizes(within)
        within = symmetric_part(np.where(sizes <= sizes[:, None], within, within.T))
        return within - np.diag(self._error(basis))

    def along(self, basis: Array) -> float:
        terms = basis * (self.L @ basis)
        sizes = np.sqrt(np.abs(np.diag(self.L))) @ np.abs(basis)
        if sizes @ sizes <= MOST_CANCELLED * terms.sum():
            return float(terms.sum())
        return float((np.diag(self.within(basis)) + 2 * self._error(basis)).clip(0).sum())

    def _error(self, basis: Array) -> Array:
        """What even those products may lose, by which `within` is lowered."""
        return 2.0**-96 * (np.sqrt(np.abs(np.diag(self.L))) @ np.abs(basis)) ** 2

    def root(self) -> Array:
        return Factored.projected(self.L).factor


class Inverse:
    """L = P^-1 for a positive definite P, which is never inverted.

    A rounded inverse T of P's Cholesky factor leaves TPT' near I, and that product is taken in
    higher precision. So L = T'(TPT')^-1 T holds to the last digits, however ill-conditioned P is.
    """

    def __init__(self, P: Array) -> None:
        self.dimension, identity = len(P), np.eye(len(P))
        self._rough = solve_triangular(np.linalg.cholesky(P), identity, lower=True)
        rest = np.linalg.cholesky(Entries(P).within(self._rough.T))
        self._polish = solve_triangular(rest, identity, lower=True)
        self.log_determinant = 2 * float(np.log(np.diag(self._rough) / np.diag(rest)).sum())

    def image(self, basis: Array) -> Array:
        """RB, for an R with R'R = L."""
        return self._polish @ accurate_product(self._rough, basis)

    def relative(self, W: Array) -> Array:
        """RWR', whose eigenvalues are those of LW."""
        return self._polish @ Entries(W).within(self._rough.T) @ self._polish.T

    def within(self, basis: Array | None) -> Array:
        image = self.root() if basis is None else self.image(basis)
        return image.T @ image

    def along(self, basis: Array) -> float:
        return float(np.sum(self.image(basis) ** 2))

    def root(self) -> Array:
        return self._polish @ self._rough


Summand = Rows | Entries | Inverse


@dataclass(frozen=True, eq=False)
class Gram:
    """L = ridge I + the weighted sum of its `terms`."""

    terms: tuple[tuple[float, Summand], ...] = ()
    ridge: float = 0.0

    @classmethod
    def of(cls, term: Summand) -> Gram:
        return cls(((1.0, term),))

    def __add__(self, other: Gram) -> Gram:
        return Gram(self.terms + other.terms, self.ridge + other.ridge)

    def __mul__(self, weight: float) -> Gram:
        terms = tuple((weight * own, term) for own, term in self.terms if weight)
        return replace(self, terms=terms, ridge=weight * self.ridge)

    def matrix(self, dimension: int) -> Array:
        return self.ridge * np.eye(dimension) + self._of_terms

    @cached_property
    def _of_terms(self) -> Array | int:
        return sum(weight * term.within(None) for weight, term in self.terms)

    def within(self, basis: Array) -> Array:
        """B'LB."""
        ridge = self.ridge * basis.T @ basis
        return sum((weight * term.within(basis) for weight, term in self.terms), ridge)

    def inner(self, factor: Array) -> float:
        """tr(L F'F), as a sum of squared distances."""
        ridge = self.ridge * float(np.vdot(factor, factor))
        return ridge + sum(weight * term.along(factor.T) for weight, term in self.terms)

    def root(self, dimension: int) -> Array:
        """An upper triangular R, of at most D rows, with R'R = L."""
        roots = [np.sqrt(weight) * term.root() for weight, term in self.terms]
        ridge = np.sqrt(self.ridge) * np.eye(dimension if self.ridge else 0, dimension)
        return triangular_root(np.vstack([*roots, ridge]))
