"""The GSML paper's (13)-(14), with a margin: a ranking SVM on x_j - x_k."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
from numpy.typing import ArrayLike

from gsml_sdp import checks
from gsml_sdp.checks import Array
from gsml_sdp.comparisons import Data, Triplets
from gsml_sdp.models.formulation import Formulation, Model


@dataclass(frozen=True, eq=False)
class LinearDRankingModel(Model):
    """Minimise sum_t [1 + v'x_ij - v'x_ik]+ + gamma v'v. The result's one component is v.

    With a `kernel` (a name that scikit-learn knows, or a function of two points) and its
    `kernel_params`, v lies in the kernel's space, whose coordinates `features` gives.
    """

    kernel: str | Callable[..., float] | None = None
    kernel_params: dict[str, Any] | None = None

    def features(self, data: Data, X: ArrayLike | None = None) -> Array:
        """The points X, by default those of `data`, in the coordinates of v."""
        X = data.X if X is None else checks.points(X)
        if self.kernel is None:
            return X
        from gsml_sdp.kernels import KernelMap  # scikit-learn is slow to import

        return KernelMap.fit(data.X, self.kernel, self.kernel_params).transform(X)

    def formulate(self, data: Data) -> Formulation:
        """The program; its `W` is the vector v."""
        x_ij, x_ik = Triplets(self.features(data), self._triplets(data).indices).differences()
        T, D = x_ij.shape

        v = cp.Variable(D, name="v")
        xi = cp.Variable(T, name="xi")
        shortfall = 1 + (x_ij - x_ik) @ v

        objective = cp.sum(xi) + self.gamma * cp.sum_squares(v)  # (13)
        constraints = {
            "margin": shortfall <= xi,  # (14)
            "slack": xi >= 0,
        }
        return Formulation(objective, constraints, v, slack=(xi, cp.pos(shortfall)))
