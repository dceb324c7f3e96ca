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
import os
_COUPLING = float(os.environ.get("CP", 0.6))
_DIRECTIONS = int(os.environ.get("DI", 64))
_ZS = float(os.environ.get("ZS", 1))
_SAMPLED_EDGES = 20_000


@dataclass(frozen=True, eq=False)
class Spread:
    """C = sum_p w_p u_p u_p' over the edges' differences u_p, for weights that sum to one."""

    directions: np.ndarray  # (D, k), orthonormal
    values: Array
    diagonal: Array  # of what those directions leave

    @classmethod
    def fit(cls, products: Products, edges: Edges, weights: Array, start: np.ndarray) -> Spread:
        weights = weights / weights.sum()
        step = 1 + len(weights) // _SAMPLED_EDGES
        diagonal = products.squared_differences(edges.first, edges.second, weights)
        for _ in range(2):
            start = products.pull_back(edges.forces(products.embed(start), weights))
            start = start @ orthonormalising(start)
        embedded = products.embed(start)
        values, rotation = np.linalg.eigh((embedded.T @ edges.forces(embedded, weights)).astype(float))
        directions, values = start @ rotation.astype(start.dtype), values.clip(0)
        rest = np.maximum(diagonal - directions**2 @ values, 0.1 * diagonal)
        return cls(directions, values, rest)


class Preconditioner:
    def __init__(self, spread: Spread, embedded: Array, curvature: float, weight: float) -> None:
        """`embedded` is the diagonal of M = F'CF; `curvature` sums the loss's second derivatives."""
        self.directions, dtype = spread.directions, spread.directions.dtype
        stiff = (_COUPLING * curvature * embedded).astype(dtype)
        self.rest = 1 / (2 * _ZS * weight + np.outer(spread.diagonal.astype(dtype), stiff))
        self.top = 1 / (2 * _ZS * weight + np.outer(spread.values.astype(dtype), stiff))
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
