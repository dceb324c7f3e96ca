"""The positive semidefinite matrices: every Mahalanobis distance."""

import cvxpy as cp
import numpy as np

from gsml_sdp.checks import Array, Indices
from gsml_sdp.parts.base import Cone
from gsml_solvers.core.metric import Explicit, Factored, Metric
from gsml_solvers.linalg.psd import (
    EPSILON,
    eigenvalue_ceiling,
    is_positive_definite,
    magnitudes,
    positive_factor,
)


class PSD(Cone):
    name = "psd"
    factored = rotates = True

    def constraints(self, W: cp.Expression) -> dict[str, cp.Constraint]:
        return {"psd": W >> 0}

    def project(self, matrix: Array) -> Array:
        factor = positive_factor(matrix)
        return factor.T @ factor

    def member(self, metric: Metric) -> Metric:
        if isinstance(metric, Factored):
            return metric
        W = metric.matrix()
        # No factor can carry an entry that is rounding beside the diagonal, yet L1 may price it.
        if (noise := (W != 0) & (np.abs(W) < 16 * EPSILON * magnitudes(W))).any():
            W[noise] = 0
            metric = Explicit(W)
        active = np.flatnonzero(W.any(axis=0))
        block = W[np.ix_(active, active)]
        # Entries are kept where they have zeros to lose, and are PSD by more than rounding.
        if not block.all() and is_positive_definite(block - 1e-13 * np.diag(np.diag(block))):
            return metric
        return Factored.projected(W)

    def in_dual(self, matrix: Array) -> bool:
        return not matrix.any() or is_positive_definite(matrix[_used(matrix)])

    def ceiling(self, matrix: Array, base: Array) -> float:
        used = _used(np.hstack([matrix, base]))
        return eigenvalue_ceiling(matrix[used], base[used]) if base.any() else np.inf

    def reach(self, matrix: Array, error: Array) -> float:
        """The norm of a P that Cholesky confirms to lie above S, as the projection is the least."""
        # An eigensolver keeps small features accurate if the large ones come first.
        order = np.argsort(-np.abs(np.diag(matrix)))
        matrix = (matrix + np.diag(error))[np.ix_(order, order)]
        nearest = self.project(matrix)
        lift = error[order] + EPSILON * (np.diag(nearest) + np.abs(np.diag(matrix))) + 1e-300
        for multiple in 8.0 ** np.arange(30):
            above = nearest + np.diag(multiple * lift)
            if is_positive_definite(above - matrix):
                return float(np.vdot(above, above))
        return np.inf


def _used(rows: Array) -> tuple[Indices, ...]:
    """The features that have any entry. A constant one has none, and plays no part."""
    return np.ix_(*[rows.any(axis=1)] * 2)
