"""Burg's divergence from a prior, which keeps W at full rank."""

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import solve_triangular

from gsml_sdp import checks
from gsml_sdp.checks import Array
from gsml_sdp.parts.base import Penalty
from gsml_solvers.core.gram import Entries, Gram
from gsml_solvers.core.metric import Metric
from gsml_solvers.core.penalty import Form
from gsml_solvers.linalg.psd import EPSILON, log_determinant, symmetric_part

_NEAR_THE_PRIOR = 1e-4  # below this the three terms cancel, so each eigenvalue's are taken together
_AT_THE_PRIOR = 1e-22  # what is left where W is the prior's own factor, rounded


class LogDet(Penalty):
    """tr(P^-1 W) - log det(P^-1 W) - D, for a positive definite P = `prior`. None is I."""

    never_negative = True

    def __init__(self, prior: ArrayLike | None = None) -> None:
        self.prior = None if prior is None else checks.psd_matrix("prior", prior)
        self._inverse, self._volume = Gram(ridge=1.0), 0.0
        if self.prior is not None:
            if log_determinant(self.prior) == -np.inf:
                raise ValueError("the prior of LogDet must be positive definite, but is singular")
            root = np.linalg.cholesky(self.prior)
            whitening = solve_triangular(root, np.eye(len(root)), lower=True)
            # The volume is that of the inverse as rounded, so that the least value stays zero.
            inverse = whitening.T @ whitening
            self._inverse, self._volume = Gram.of(Entries(inverse)), -log_determinant(inverse)

    def expression(self, W: cp.Expression) -> cp.Expression:
        D = W.shape[0]
        P = np.eye(D) if self.prior is None else self.prior
        checks.matching_size("prior", len(P), D)
        return cp.trace(np.linalg.inv(P) @ W) - cp.log_det(W) + np.linalg.slogdet(P)[1] - D

    def value(self, W: Array) -> float:
        return self.form(len(W)).value(W)

    def at(self, metric: Metric) -> float:
        value = self.value(metric.matrix())
        if not value < _NEAR_THE_PRIOR * metric.dimension:
            return value
        excess = np.linalg.eigvalsh(self._inverse.within(metric.factor.T)) - 1
        value = float(np.sum(excess - np.log1p(excess) + 8 * EPSILON * np.abs(excess)))
        return value if value > _AT_THE_PRIOR else 0.0

    def prox(self, V: Array, step: float) -> Array:
        return self.form(len(V)).prox(symmetric_part(V), step)

    def form(self, dimension: int) -> Form:
        if self.prior is not None:
            checks.matching_size("prior", len(self.prior), dimension)
        return Form(self._inverse, barrier=1.0, constant=self._volume - dimension)

    def __repr__(self) -> str:
        return "LogDet()" if self.prior is None else "LogDet(prior)"
