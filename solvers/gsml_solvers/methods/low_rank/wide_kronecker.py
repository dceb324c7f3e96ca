"""An inverse Hessian in Kronecker form, as in `kronecker`, from diagonals and a few directions.

On a change E of the factor the Hessian acts roughly as 2 Z E + c C E M. Z is taken to be a
multiple of I. C, the spread of the comparisons on the kink, is its top eigenvectors and a diagonal.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gsml_solvers.arrays import Array
from gsml_solvers.linalg.lobpcg import orthonormalising
from gsml_solvers.methods.low_rank.kronecker import COUPLING
from gsml_solvers.operators.edges import Edges
from gsml_solvers.operators.matrix_free import Products

DIRECTIONS = 64


def principal_axes(embedded: np.ndarray, edges: Edges, weights: Array) -> tuple[Array, np.ndarray]:
    """The eigenvalues of V'CV and its eigenvectors, given the points embedded by the columns V."""
    within = embedded.T @ edges.forces(np.ascontiguousarray(embedded), weights / weights.sum())
    values, rotation = np.linalg.eigh(within.astype(float))
    return values.clip(0), rotation.astype(embedded.dtype)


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
        values, rotation = principal_axes(products.embed(start), edges, weights)
        directions = start @ rotation
        rest = np.maximum(diagonal - directions**2 @ values, 0.1 * diagonal)
        return cls(directions, values, rest)


def wide_kronecker(
    spread: Spread, embedded: Array, curvature: float, weight: float
) -> Callable[[np.ndarray], np.ndarray]:
    """`embedded` is the diagonal of M = F'CF; `curvature` sums the second derivatives."""
    U, dtype = spread.directions, spread.directions.dtype
    bends = (4 * COUPLING * curvature * embedded).astype(dtype)  # this spread is of one side
    rest = 1 / (2 * weight + np.outer(spread.diagonal.astype(dtype), bends))
    top = 1 / (2 * weight + np.outer(spread.values.astype(dtype), bends))

    def solve(gradient: np.ndarray) -> np.ndarray:
        along = U.T @ gradient.reshape(rest.shape)
        across = (gradient.reshape(rest.shape) - U @ along) * rest
        return (across + U @ (top * along - U.T @ across)).ravel()

    return solve
