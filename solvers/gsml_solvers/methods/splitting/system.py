"""Equations (H + A' diag(w) A) x = b, solved in the unknowns or in the rows of A."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import blas

from gsml_solvers.arrays import Array
from gsml_solvers.linalg.psd import nudged_cholesky

_NUDGES = (0.0, 1e-14, 1e-12, 1e-10, 1e-8, 1e-6, 1e-3)  # shares of the diagonal
_STIFFEST = 1e9  # Woodbury's identity cancels, and loses this factor by which A outweighs H


def solver(base: Array, rows: Array, weights: Array) -> Callable[[Array], Array]:
    """`base` is H, or its diagonal if that is all of it."""
    used = np.flatnonzero(weights > 0)
    weighted = rows[used]
    weighted *= np.sqrt(weights[used])[:, None]
    if base.ndim == 1 and not len(used):
        return lambda right: right / base
    if base.ndim == 1 and 2 * len(used) < len(base):
        softness = base**-0.5
        soft = weighted * softness
        gram = soft @ soft.T
        if gram.diagonal().max() < _STIFFEST:
            inner = _cholesky_solver(gram + np.eye(len(used)))
            return lambda right: softness * ((b := softness * right) - inner(soft @ b) @ soft)
    return _cholesky_solver(weighted.T @ weighted + (np.diag(base) if base.ndim == 1 else base))


def _cholesky_solver(matrix: Array) -> Callable[[Array], Array]:
    factor = nudged_cholesky(matrix, np.abs(matrix.diagonal()), _NUDGES)
    return lambda right: blas.dtrsv(factor, blas.dtrsv(factor, right, trans=1))
