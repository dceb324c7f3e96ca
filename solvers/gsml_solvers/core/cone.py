"""What the numerics ask of the cone that W must lie in."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from gsml_solvers.arrays import Array, Indices
from gsml_solvers.core.metric import Explicit, Metric
from gsml_solvers.linalg.psd import symmetric_part


class Cone(ABC):
    """A closed convex cone K of symmetric matrices. Its dual holds the Z with <Z, W> >= 0 on K."""

    name: ClassVar[str]
    definite: ClassVar[bool] = True  # every member is PSD
    factored: ClassVar[bool] = False  # the members are all the F'F
    rotates: ClassVar[bool] = False  # rotating the features leaves it alone
    pair_rays: ClassVar[bool] = False  # the members are the sums of (e_i +- e_j)^2 and e_i^2

    @abstractmethod
    def project(self, matrix: Array) -> Array:
        """The member nearest to a symmetric matrix."""

    @abstractmethod
    def ceiling(self, matrix: Array, base: Array) -> float:
        """The least c >= 0 with c B - S in the dual; inf unless B = `base` is strictly inside."""

    def project_scaled(self, matrix: Array, scale: Array) -> Array:
        """Like `project`, for W times `scale`, whose entry (m, n) is s_m s_n.

        A cone that a change of each feature's unit does not leave alone must have its own.
        """
        return self.project(matrix)

    def member(self, metric: Metric) -> Metric:
        """The metric itself if it lies in the cone, else a member near it."""
        return Explicit(self.project(symmetric_part(metric.matrix())))

    def in_dual(self, matrix: Array) -> bool:
        """True only of a member of the dual: a quick test that may spare `ceiling`."""
        return False

    def entries(self, dimension: int) -> tuple[Indices, Indices]:
        """The rows and columns, in the upper triangle, at which a member may not be zero."""
        return np.triu_indices(dimension)

    def reach(self, matrix: Array, doubt: Array) -> float:
        """|project(S)|^2 from above, where entry (m, n) of S is known to sqrt(doubt_m doubt_n)."""
        error = np.sqrt(np.outer(doubt, doubt))
        nearest = self.project(matrix)
        return float(np.sum(nearest**2 + 2 * np.abs(nearest) * error + error**2))

    def dual_norm(self, matrix: Array) -> float | None:
        """The largest <S, W> over members with sum |W_mn| = 1, if there is a formula for it."""
        return None


def ray_loads(matrix: Array) -> Array:
    """r'Sr for the D^2 rays r = (e_i +- e_j) / 2: entry (i, j) is for + if i <= j, else for -."""
    diagonal = np.diag(matrix)
    return (diagonal[:, None] + diagonal + 2 * (np.triu(matrix) - np.tril(matrix, -1))) / 4
