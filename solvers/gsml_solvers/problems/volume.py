"""RCA: the least tr(PW) at unit volume."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import solve_triangular

from gsml_solvers.arrays import Array
from gsml_solvers.core.certificate import Certifiable, at_unit_size
from gsml_solvers.core.gram import Gram
from gsml_solvers.core.metric import Factored, Iterate, Metric
from gsml_solvers.linalg.accurate import accurate_product
from gsml_solvers.linalg.psd import EPSILON, log_determinant


@dataclass(frozen=True, eq=False)
class VolumeProblem(Certifiable):
    """Minimise tr(PW) subject to log det W >= 0, for P = `cost` positive definite.

    `root` is a triangular factor of P up to rounding. Determinants are taken after a change by it,
    whose own is exact, so that only well-conditioned matrices are factored.
    """

    cost: Gram
    root: Array

    unlike_the_rest = "its constraint is a log-determinant, not a sum over comparisons"
    obvious_bound = 0.0
    semidefinite = True

    @property
    def dimension(self) -> int:
        return len(self.root)

    @cached_property
    def _whitened(self) -> tuple[Array, Array]:
        """A triangular B, and B'PB, which is nearly I."""
        basis = solve_triangular(self.root, np.eye(self.dimension))
        return basis, self.cost.within(basis)

    def origin(self) -> Iterate:
        return Iterate(Factored(np.eye(self.dimension)))

    def closed_form(self) -> Metric:
        basis, cost = self._whitened
        return Factored(np.linalg.solve(np.linalg.cholesky(cost), basis.T))

    def _size(self, metric: Metric) -> float:
        """det(W)^(1/D), from below."""
        if len(factor := metric.factor) != self.dimension:
            return 0.0
        changed = accurate_product(self.root, factor.T)
        volumes = []
        for matrix, change in ((factor, 0.0), (changed, np.log(np.abs(np.diag(self.root))).sum())):
            units = np.linalg.norm(matrix, axis=0)
            if units.all():
                values = np.linalg.svd(matrix / units, compute_uv=False)
                values -= 4 * EPSILON * values[0]
                if values[-1] > 0:
                    volumes.append(np.log(values).sum() + np.log(units).sum() - change)
        return float(np.exp(2 * max(volumes, default=-np.inf) / self.dimension))

    def feasible(self, iterate: Iterate) -> Iterate:
        metric = at_unit_size(Factored(iterate.metric.factor), self._size)
        return replace(iterate, metric=metric) if metric else self.origin()

    def objective(self, iterate: Iterate) -> float:
        return self.cost.inner(iterate.metric.factor)

    def upper_bound(self, iterate: Iterate) -> float:
        size = self._size(iterate.metric)
        return self.objective(iterate) / min(1.0, size) if size else np.inf

    def lower_bound(self, iterate: Iterate) -> float:
        """The eigenvalues of PW have an arithmetic mean no less than their geometric mean."""
        basis, cost = self._whitened
        log_volume = log_determinant(cost) - 2 * np.log(np.abs(np.diag(basis))).sum()
        return float(self.dimension * np.exp(log_volume / self.dimension))
