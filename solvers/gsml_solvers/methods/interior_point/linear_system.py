"""The Newton equations once slacks are eliminated, for packed matrices:

    H * X - sum_t a_t A_t = F        (H acts entrywise)
    <A_t, X> + d_t a_t    = g_t

In units of 1 / sqrt(H) and 1 / sqrt(d) they are X - Ga = F and G'X + a = g. They are solved for X,
with D(D+1)/2 unknowns, or for a, with T, whichever is cheaper.
"""

from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
from scipy.linalg import lapack

from gsml_solvers.arrays import Array, chunks
from gsml_solvers.linalg.psd import back_substitute, regularised_cholesky
from gsml_solvers.methods.interior_point.packing import Packed, Triangle
from gsml_solvers.threads import in_parallel

_BLOCK_ENTRIES = 1 << 20  # of G, held at once
STIFF = 1e11  # a comparison that outweighs the identity by more would drown it in the sum
UNREFINED = 1e-4  # a residual this small beside the solution is left


def factorisation_flops(count: int, dimension: int) -> tuple[float, float]:
    """The cost of a system in the entries of X, and of one in the multipliers."""
    entries = dimension * (dimension + 1) / 2
    by_entries = count * entries * (entries + 40) + entries**3 / 3
    return by_entries, count**3 / 3 + count**2 * (4 * dimension + 300)


class LinearSystem:
    """`near` and `far` are (D, T). With one d for all of them, their A_t are summed into one."""

    def __init__(self, near: Array, far: Array, hessian: Any, diagonal: Array) -> None:
        self.softness, self.weights = 1 / np.sqrt(hessian), 1 / np.sqrt(diagonal)
        count, scale = len(diagonal), Triangle(len(near)).scale * self.softness
        packed, pooled = Packed(near, far, scale, self.weights), count < near.shape[1]
        self.G: Any = (packed @ np.ones(near.shape[1]))[:, None] if pooled else packed
        by_entries, by_multipliers = factorisation_flops(count, len(near))
        self.in_entries = by_entries <= by_multipliers and not pooled
        if self.in_entries:
            self.cholesky = _factor_in_entries(packed, by_entries)
        elif pooled or np.ndim(hessian):
            columns: Any = self.G if pooled else packed.columns()
            self.cholesky = shifted_cholesky(columns.T @ columns, 1.0)
        else:
            self.cholesky = shifted_cholesky(packed.gram(), 1.0)

    def margins(self, X: Array) -> Array:
        return (X / self.softness) @ self.G / self.weights

    def scatter(self, a: Array) -> Array:
        return self.G @ (a / self.weights) / self.softness

    def solve(self, F: Array, g: Array) -> tuple[Array, Array, Array]:
        """Return X, a and sum_t a_t A_t. One pass solves, and the others mend its rounding."""
        solve = self._solve_in_entries if self.in_entries else self._solve_in_multipliers
        X, a, scatter = solve(F * self.softness, g * self.weights)
        return X * self.softness, a * self.weights, scatter / self.softness

    def _solve_in_entries(self, F: Array, g: Array) -> tuple[Array, Array, Array]:
        X, a, scatter = np.zeros(len(F)), g, self.G @ g
        for _ in range(4):
            residual = F + scatter - X
            if residual.dot(residual) < UNREFINED**2 * X.dot(X):
                break
            change = back_substitute(self.cholesky, residual)
            X, a = X + change, a - change @ self.G
            scatter = self.G @ a
        return X, a, scatter

    def _solve_in_multipliers(self, F: Array, g: Array) -> tuple[Array, Array, Array]:
        X, a, scatter = F, np.zeros(len(g)), np.zeros(len(F))
        for _ in range(2):
            change = back_substitute(self.cholesky, g - X @ self.G - a)
            gain = self.G @ change
            X, a, scatter = X + gain, a + change, scatter + gain
        return X, a, scatter


def _factor_in_entries(G: Packed, flops: float) -> Array:
    """Factor I + GG'.

    Near the optimum the few comparisons on the hinge's kink dwarf the rest. Those join the
    factor through QR, which does not square their size.
    """
    stiff, width = G.lengths() > STIFF**0.5, max(256, _BLOCK_ENTRIES // len(G.scale))
    soft, places = replace(G, weights=G.weights * ~stiff), np.flatnonzero(stiff)

    def accumulate(part: slice) -> Array:
        starts = range(part.start, part.stop, width)
        blocks = (soft.columns(slice(start, min(start + width, part.stop))) for start in starts)
        return reduce(np.add, (block @ block.T for block in blocks))

    factor = shifted_cholesky(reduce(np.add, in_parallel(accumulate, len(stiff), flops)), 1.0)
    for chosen in chunks(len(places), width):
        block = G.columns(places[chosen])
        factor = lapack.dtpqrt(0, min(16, len(block)), factor, block.T, overwrite_a=True)[0]
    return factor


def shifted_cholesky(matrix: Array, added: Array | float) -> Array:
    """The upper factor of matrix + diag(added), raised if rounding has made it indefinite."""
    return regularised_cholesky(matrix, matrix.diagonal() + added, (0.0, 1e-14, 1e-12, 1e-10, 1e-7))
