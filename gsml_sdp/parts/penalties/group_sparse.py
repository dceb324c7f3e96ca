"""The (2,1) norm, whose zero rows drop features."""

import cvxpy as cp
import numpy as np

from gsml_sdp.checks import Array
from gsml_sdp.parts.base import Penalty


class GroupSparse(Penalty):
    """The sum of the Euclidean norms of W's rows."""

    never_negative = True

    def expression(self, W: cp.Expression) -> cp.Expression:
        return cp.sum(cp.norm(W, 2, axis=1))

    def value(self, W: Array) -> float:
        return float(np.linalg.norm(W, axis=1).sum())

    def prox(self, V: Array, step: float) -> Array:
        return V * (1 - step / np.maximum(np.linalg.norm(V, axis=1, keepdims=True), step))
