"""The sets that a block may be kept in: cones of matrices, bounded PSD matrices, and boxes."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from gsml_solvers.arrays import Array, Indices
from gsml_solvers.core.loss import Constraint
from gsml_solvers.core.metric import Factored, Metric, explicit
from gsml_solvers.linalg.psd import EPSILON, symmetric_part


class Cone(ABC):
    """A closed convex cone K of symmetric matrices. Its dual holds the Z with <Z, W> >= 0 on K."""

    name = ""
    definite = True  # every member is PSD
    factored = False  # the members are all the F'F
    rotates = False  # rotating the features leaves it alone
    pair_rays = False  # the members are the sums of (e_i +- e_j)^2 and e_i^2
    cap = np.inf  # no member has a larger eigenvalue

    @property
    def is_conic(self) -> bool:
        """Whether each multiple of a member is one."""
        return self.cap == np.inf

    @property
    def is_whole_space(self) -> bool:
        return not self.definite

    @abstractmethod
    def project(self, matrix: Array) -> Array:
        """The member nearest to a symmetric matrix."""

    def project_scaled(self, matrix: Array, scale: Array) -> Array:
        """Like `project`, for a matrix W times `scale`, whose entry (m, n) is s_m s_n.

        A cone that a change of each feature's unit does not leave alone must have its own.
        """
        return self.project(matrix)

    def member(self, metric: Metric) -> Metric:
        """The metric itself if it lies in the cone, else a member near it."""
        return explicit(self.project(explicit(metric.array()).entries))

    def in_dual(self, matrix: Array) -> bool:
        """True only of a member of the dual."""
        return False

    def ceiling(self, matrix: Array, base: Array) -> float:
        """The least c >= 0 with c B - S in the dual; inf unless B = `base` is strictly inside."""
        return np.inf

    def entries(self, dimension: int) -> tuple[Indices, ...]:
        """The rows and columns, in the upper triangle, at which a member may not be zero."""
        return np.triu_indices(dimension)

    def count(self, dimension: int) -> int:
        """The number of `entries`."""
        return dimension * (dimension + 1) // 2

    def reach(self, matrix: Array, error: Array) -> float:
        """|project(S)|^2 from above, where entry (m, n) of S is known to sqrt(error_m error_n)."""
        error = np.sqrt(np.outer(error, error))
        nearest = self.project(matrix)
        return float(np.sum(nearest**2 + 2 * np.abs(nearest) * error + error**2))

    def dual_norm(self, matrix: Array) -> float | None:
        """The largest <S, W> over members with sum |W_mn| = 1, if there is a formula for it."""
        return None


@dataclass(frozen=True, eq=False)
class Bounded(Cone):
    """0 <= W <= cap I. Any plane has a least value here, so its dual needs no repair."""

    cap: float

    name = "bounded psd"

    def project(self, matrix: Array) -> Array:
        values, vectors = np.linalg.eigh(matrix)
        return (vectors * values.clip(0, self.cap)) @ vectors.T

    def member(self, metric: Metric) -> Metric:
        held = metric if isinstance(metric, Factored) else Factored.projected(metric.matrix())
        factor = held.principal().factor
        squares, most = np.sum(factor**2, axis=1), self.cap * (1 - 4 * len(factor) * EPSILON)
        if (squares <= most).all():
            return held
        return Factored(factor * np.sqrt(most / np.maximum(squares, most))[:, None])


@dataclass(frozen=True, eq=False)
class Box(Cone):
    """The vectors between `lower` and `upper`, each a number or a vector, and perhaps infinite."""

    lower: Any = -np.inf
    upper: Any = np.inf

    name = "box"
    definite = False

    @property
    def is_conic(self) -> bool:
        return bool(np.isin(np.append(self.lower, self.upper), (-np.inf, 0, np.inf)).all())

    @property
    def is_whole_space(self) -> bool:
        return not np.isfinite(np.append(self.lower, self.upper)).any()

    def project(self, matrix: Array) -> Array:
        return matrix.clip(self.lower, self.upper)

    def entries(self, dimension: int) -> tuple[Indices, ...]:
        return (np.arange(dimension),)

    def count(self, dimension: int) -> int:
        return dimension


@dataclass(frozen=True, eq=False)
class Membership(Constraint):
    """A block's set as a constraint on its entries, for solvers that do not keep W inside it."""

    cone: Cone
    shape: tuple[int, ...]

    @property
    def separable(self) -> bool:  # type: ignore[override]
        return len(self.shape) == 1

    def excess(self, margins: Array) -> Array:
        return np.abs(margins - self.prox(margins, 1.0))

    def prox(self, margins: Array, step: Any) -> Array:
        V = margins.reshape(self.shape)
        V = V if self.separable else symmetric_part(V)
        if self.separable or not np.ndim(step) or self.cone.cap < np.inf:
            return self.cone.project(V).ravel()
        scale = step.reshape(self.shape) ** -0.5
        return (self.cone.project_scaled(V * scale, scale) / scale).ravel()

    def minorant(self, multipliers: Array, margins: Array) -> tuple[Array, Array]:
        """Of a cone: by Moreau's decomposition, the nearest member of its dual."""
        return multipliers + self.prox(-multipliers, 1.0), np.zeros(len(margins))

    def step_sizes(self, wanted: Array) -> Array:
        return super().step_sizes(wanted) if self.cone.cap < np.inf else wanted


def ray_loads(matrix: Array) -> Array:
    """r'Sr for the D^2 rays r = (e_i +- e_j) / 2: entry (i, j) is for + if i <= j, else for -."""
    diagonal = np.diag(matrix)
    return (diagonal[:, None] + diagonal + 2 * (np.triu(matrix) - np.tril(matrix, -1))) / 4
