"""The penalties on W. Each goes with the cone that W must lie in."""

from dataclasses import dataclass

import numpy as np

from gsml_solvers.arrays import Array
from gsml_solvers.core.metric import Metric
from gsml_solvers.linalg.psd import EPSILON


@dataclass(frozen=True, eq=False)
class Trace:
    """gamma tr(LW) over PSD W; L = None is the identity.

    If L is singular, zero multipliers are not strictly feasible, and the certificate needs some
    that are: `anchor`.
    """

    gamma: float
    L: Array | None = None
    anchor: Array | None = None

    def norm(self, metric: Metric) -> float:
        factor = metric.factor
        if self.L is None:
            return float(np.vdot(factor, factor))
        norm = float(np.vdot(factor @ self.L, factor))
        # Along the null space of L, all that is left of the sum is its rounding.
        rounding = 4 * EPSILON * np.sum((np.abs(factor) @ np.sqrt(np.abs(np.diag(self.L)))) ** 2)
        return norm if norm > rounding else 0.0

    def weight(self, dimension: int) -> Array:
        """gamma L, the gradient."""
        return self.gamma * (np.eye(dimension) if self.L is None else self.L)


@dataclass(frozen=True)
class Frobenius:
    """gamma ||W||_F^2, over PSD or over all symmetric W."""

    gamma: float
    psd: bool = True

    def norm(self, metric: Metric) -> float:
        if metric.negative is not None:
            return float(np.sum(metric.matrix() ** 2))
        return float(np.sum((metric.factor @ metric.factor.T) ** 2))


@dataclass(frozen=True)
class Entrywise:
    """gamma sum |W_mn| over diagonally dominant W."""

    gamma: float

    def norm(self, metric: Metric) -> float:
        return float(np.abs(metric.matrix()).sum())

    @staticmethod
    def dual_norm(scatter: Array) -> float:
        """The largest <S, W> at norm one. The extreme W are e_i e_i' and (e_i +- e_j)^2."""
        diagonal = np.diag(scatter)
        return float(np.max(diagonal[:, None] + diagonal + 2 * np.abs(scatter)) / 4)


Regulariser = Trace | Frobenius | Entrywise
