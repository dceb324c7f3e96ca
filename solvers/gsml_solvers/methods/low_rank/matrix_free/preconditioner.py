"""An inverse Hessian in Kronecker form, as in `kronecker`, from diagonals and a few directions.

On a change E of the factor the Hessian acts roughly as 2 Z E + c C E M. Z is taken to be a
multiple of I. C, the spread of the comparisons on the kink, is its top eigenvectors and a diagonal.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gsml_solvers.arrays import Array
from gsml_solvers.linalg.lobpcg import orthonormalising
from gsml_solvers.operators.edges import Edges
from gsml_solvers.operators.sparse import Products

DIRECTIONS = 64
_COUPLING = 2.4  # c; it is `kronecker`'s, for a spread that is per side and not per comparison


def principal_axes(
    products: Products, edges: Edges, weights: Array, columns: np.ndarray
) -> tuple[Array, np.ndarray]:
    """The eigenvalues of V'CV, and the columns V rotated so that it is diagonal."""
    embedded = products.embed(columns)
    within = embedded.T @ edges.forces(embedded, weights / weights.sum())
    values, rotation = np.linalg.eigh(within.astype(float))
    return values.clip(0), columns @ rotation.astype(columns.dtype)


@dataclass(frozen=True, eq=False)
class Spread:
    """C = sum_p w_p u_p u_p' over the edges' differences u_p, for weights that sum to one."""

    directions: np.ndarray  # (D, k), orthonormal
    values: Array
    diagonal: Array  # of what those directions leave

    @classmethod
    def fit(cls, products: Products, edges: Edges, weights: Array, start: np.ndarray) -> Spread:
        """`start` (D, k) is a guess of the directions."""
        weights = weights / weights.sum()
        diagonal = products.squared_differences(edges.first, edges.second, weights)
        for _ in range(2):
            start = products.pull_back(edges.forces(products.embed(start), weights))
            start = start @ orthonormalising(start)
        values, directions = principal_axes(products, edges, weights, start)
        rest = np.maximum(diagonal - directions**2 @ values, 0.1 * diagonal)
        return cls(directions, values, rest)


class Preconditioner:
    def __init__(self, spread: Spread, embedded: Array, curvature: float, weight: float) -> None:
        """`embedded` is the diagonal of M = F'CF; `curvature` sums the second derivatives."""
        self.directions, dtype = spread.directions, spread.directions.dtype
        stiff = (_COUPLING * curvature * embedded).astype(dtype)
        self.rest = 1 / (2 * weight + np.outer(spread.diagonal.astype(dtype), stiff))
        self.top = 1 / (2 * weight + np.outer(spread.values.astype(dtype), stiff))
        self.threshold_softness = 1 / (1 + curvature)

    def __call__(self, gradient: np.ndarray) -> np.ndarray:
        softened, U = np.empty_like(gradient), self.directions
        in_factor, out = (v[:-1].reshape(self.rest.shape) for v in (gradient, softened))
        along = U.T @ in_factor
        np.subtract(in_factor, U @ along, out=out)
        out *= self.rest
        out += U @ (self.top * along - U.T @ out)
        softened[-1] = gradient[-1] * self.threshold_softness
        return softened
