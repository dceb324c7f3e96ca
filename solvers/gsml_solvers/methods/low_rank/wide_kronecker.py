"""An inverse Hessian in Kronecker form, as in `kronecker`, from diagonals and a few directions.

On a change E of the factor the Hessian acts roughly as 2 Z E + c C E M. Z is taken to be a
multiple of I. C, the spread of the comparisons on the kink, is its top eigenvectors and a diagonal.
"""

from collections.abc import Callable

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


class Spread:
    """C = sum_p w_p u_p u_p' over the edges' differences u_p, for weights that sum to one.

    It is held as orthonormal `directions` (D, k), their `values`, and the `diagonal` of the rest.
    """

    def __init__(self, products: Products, edges: Edges, weights: Array, start: np.ndarray) -> None:
        """`start` (D, k) is a guess of the directions."""
        weights = weights / weights.sum()
        whole = products.squared_differences(edges.first, edges.second, weights)
        for _ in range(2):
            start = products.pull_back(edges.forces(products.embed(start), weights))
            start = start @ orthonormalising(start)
        self.values, rotation = principal_axes(products.embed(start), edges, weights)
        self.directions = start @ rotation
        self.diagonal = np.maximum(whole - self.directions**2 @ self.values, 0.1 * whole)

    def preconditioner(
        self, embedded: Array, curvature: float, weight: float
    ) -> Callable[[np.ndarray], np.ndarray]:
        """`embedded` is the diagonal of M = F'CF; `curvature` sums the second derivatives."""
        U, dtype = self.directions, self.directions.dtype
        bends = (4 * COUPLING * curvature * embedded).astype(dtype)  # this spread is of one side
        rest = 1 / (2 * weight + np.outer(self.diagonal.astype(dtype), bends))
        top = 1 / (2 * weight + np.outer(self.values.astype(dtype), bends))

        def solve(gradient: np.ndarray) -> np.ndarray:
            along = U.T @ gradient.reshape(rest.shape)
            across = (gradient.reshape(rest.shape) - U @ along) * rest
            return (across + U @ (top * along - U.T @ across)).ravel()

        return solve
