"""A PSD matrix that has both exact zeros and a low rank."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.sparse.linalg import LinearOperator, lsqr

from gsml_solvers.arrays import Array, Mask
from gsml_solvers.core.metric import Explicit, Metric

_MOST_STEPS, _MOST_PRODUCTS = 8, 100
_LIFT = 1e-11  # the share by which the diagonal grows, so that Cholesky can confirm the cone


@dataclass(frozen=True, eq=False)
class SparseLowRank(Explicit):
    """Its entries are the product of `rows`, up to the lift and the last digits of its zeros."""

    rows: Array

    @property
    def _exact_factor(self) -> Array:  # type: ignore[override]
        return self.rows

    def scaled(self, multiple: float) -> SparseLowRank:
        return SparseLowRank(self.entries * multiple, self.rows * np.sqrt(multiple))


def with_zeros_of(W: Array, near: Metric) -> Metric:
    """W at the rank of `near`, by Gauss-Newton steps on its factor; or as it is, if they fail."""
    factor, sizes = near.principal().factor, np.sqrt(np.diag(W))
    # A direction no larger than what the zeros have changed is no part of the optimum.
    factor = factor[np.sum(factor**2, axis=1) > np.linalg.norm(W - near.matrix(), 2)]
    factor, zeros = factor / np.where(sizes > 0, sizes, np.inf), W == 0
    for _ in range(_MOST_STEPS if 0 < len(factor) < np.count_nonzero(sizes) else 0):
        product = factor.T @ factor
        if np.linalg.norm(product * zeros) < _LIFT / 4:
            entries = (product * ~zeros + _LIFT * np.eye(len(W))) * np.outer(sizes, sizes)
            return SparseLowRank(entries, factor * sizes)
        factor = factor - _least_change(factor, zeros, product * zeros)
    return Explicit(W)


def _least_change(factor: Array, zeros: Mask, wanted: Array) -> Array:
    """The least E for which F'E + E'F is `wanted` at the zeros."""

    def times(change: Array) -> Array:
        cross = factor.T @ change.reshape(factor.shape)
        return ((cross + cross.T) * zeros).ravel()

    def adjoint(entries: Array) -> Array:
        return (2 * factor @ entries.reshape(zeros.shape)).ravel()

    jacobian = LinearOperator((zeros.size, factor.size), times, adjoint, dtype=float)
    return lsqr(jacobian, wanted.ravel(), atol=1e-4, iter_lim=_MOST_PRODUCTS)[0].reshape(
        factor.shape
    )
