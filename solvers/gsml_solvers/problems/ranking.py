"""Linear D-ranking: a support vector machine without intercept."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gsml_solvers.arrays import Array
from gsml_solvers.core.certificate import Certifiable
from gsml_solvers.core.loss import Losses
from gsml_solvers.core.metric import Factored, Iterate, Metric
from gsml_solvers.linalg.psd import EPSILON
from gsml_solvers.operators.listed import Listed


@dataclass(frozen=True, eq=False)
class RankingProblem(Certifiable):
    """Minimise sum_t loss_t(v'z_t) + gamma v'v. v is the one row of the metric's factor.

    If the points are a kernel's principal coordinates, their Gram matrix is known only to
    `kernel_error` in norm, and both bounds allow for that.
    """

    comparisons: Listed
    differences: Array  # the z_t = x_ik - x_ij, (T, D)
    loss: Losses
    gamma: float
    kernel_error: float = 0.0

    unlike_the_rest = "its variable is a vector, not a PSD matrix"
    obvious_bound = 0.0

    @property
    def dimension(self) -> int:
        return self.differences.shape[1]

    @property
    def shape(self) -> tuple[int, int]:
        return 1, self.dimension

    @property
    def count(self) -> int:
        return len(self.differences)

    def as_variable(self, W: Any) -> Any:
        """A result's `W` is vv', which has lost the sign of v. The better sign is taken."""
        if self.dimension == 1 or np.shape(W) != (self.dimension,) * 2 or not np.isfinite(W).all():
            return W
        v = self.variable(Factored.projected(np.asarray(W, dtype=float)).principal())
        return min((v, -v), key=lambda v: self.objective(Iterate(Factored(v))))

    def held(self, W: Array) -> Metric:
        return Factored(np.reshape(W, self.shape))

    def variable(self, metric: Metric) -> Array:
        return metric.factor[:1] if len(metric.factor) else np.zeros(self.shape)

    def origin(self) -> Iterate:
        multipliers = self.loss.multipliers(np.zeros(len(self.differences)))
        return Iterate(Factored(np.zeros(self.shape)), multipliers)

    def feasible(self, iterate: Iterate) -> Iterate:
        return replace(iterate, metric=Factored(self.variable(iterate.metric)))

    def objective(self, iterate: Iterate) -> float:
        v = iterate.metric.factor[0]
        doubt, norm = 2 * EPSILON * (np.abs(self.differences) @ np.abs(v)), v @ v
        if self.kernel_error:
            strengths = len(self.comparisons.points) * self.comparisons.points.var(axis=0)
            weights = np.linalg.norm(v / np.sqrt(np.maximum(strengths, self.kernel_error)))
            doubt, norm = doubt + self.kernel_error * weights, norm + self.kernel_error * weights**2
        return float(self.loss.value(self.differences @ v - doubt).sum() + self.gamma * norm)

    def lower_bound(self, iterate: Iterate) -> float:
        if iterate.multipliers is None or not np.isfinite(iterate.multipliers).all():
            return 0.0
        multipliers = iterate.multipliers.clip(0, self.loss.cap)
        pull = np.abs(multipliers @ self.differences)
        pull += 2 * EPSILON * (multipliers @ np.abs(self.differences))
        count, ends = len(self.comparisons.points), self.comparisons.ends()
        loads = np.array([-1, 1, 1, -1]) @ [np.bincount(end, multipliers, count) for end in ends]
        square = pull @ pull + self.kernel_error * loads @ loads
        return float(self.loss.dual(multipliers).sum() - square / (4 * self.gamma))
