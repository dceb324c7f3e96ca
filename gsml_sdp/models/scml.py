"""Shi, Bellet and Sha's sparse compositional metric learning: their global metric."""

import time
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
from numpy.linalg import norm
from scipy.optimize import nnls

from gsml_sdp import checks
from gsml_sdp.checks import Array
from gsml_sdp.comparisons import Data
from gsml_sdp.models.assembly import listed, losses_of
from gsml_sdp.models.base import Model, setting
from gsml_sdp.models.formulation import Formulation
from gsml_sdp.models.instance import Instance, Room
from gsml_sdp.models.metric import MetricModel
from gsml_sdp.parts.losses import LOSSES
from gsml_sdp.result import Result
from gsml_solvers.core.cone import Box
from gsml_solvers.core.metric import Composed, Explicit, Metric
from gsml_solvers.core.penalty import Form
from gsml_solvers.core.problem import Block, Problem
from gsml_solvers.core.term import Term
from gsml_solvers.linalg.psd import principal_axes
from gsml_solvers.operators.derived import Directions

_PER_FEATURE = 20  # directions in the default basis
_FEW_DIRECTIONS = 400
_COMPOSED = 1e-6  # the share of a W that may lie outside the basis's cone, as rounding


@dataclass(frozen=True, eq=False)
class SCMLModel(Model, gamma_weighs_penalty=True):
    r"""The global metric of sparse compositional metric learning (Shi, Bellet and Sha).

    .. math::

        \min_{w \ge 0} \; \sum_t [1 + d_W(x_{ij}) - d_W(x_{ik})]_+ + \gamma \sum_b w_b,
        \qquad W = \sum_b w_b \, bb^\top

    This is a linear program. Its certificate says nothing of metrics outside the basis.

    Parameters
    ----------
    gamma : float, default 1.0
        The weight of the penalty. metric-learn's ``beta`` is ``gamma / T``.
    basis : array_like of shape (B, D), optional
        The directions b, as rows. By default 20 D are drawn, with a fixed seed, each of which
        orders a few of the comparisons. If a solve's ``time_limit`` ends meanwhile, it raises
        `TimeoutError`.

    Examples
    --------
    >>> from gsml_sdp import Triplets, solve
    >>> from gsml_sdp.models import SCMLModel
    >>> data = Triplets([[0, 0], [1, 2], [3, 1]], [[0, 1, 2]])
    >>> solve(SCMLModel(basis=[[1, 0], [0, 1]]), data).W.diagonal().round(4).tolist()
    [0.125, 0.0]
    """

    basis: Array | None = setting(None, checks.finite_matrix)

    _needs_matrices = True

    def formulate(self, data: Data) -> Formulation:
        """Write the model in CVXPY. The formulation's ``W`` is the vector of weights w.

        Parameters
        ----------
        data : Triplets or Quadruplets
            The comparisons.

        Returns
        -------
        Formulation
            The program.
        """
        triplets, B = self._triplets(data), self.basis_on(data)
        x_ij, x_ik = triplets.differences()

        w = cp.Variable(len(B), name="w")
        xi = cp.Variable(len(triplets), name="xi")
        shortfall = triplets.margins + ((x_ij @ B.T) ** 2 - (x_ik @ B.T) ** 2) @ w

        objective = triplets.weights @ xi + self.gamma * cp.sum(w)
        constraints = {"margin": shortfall <= xi, "slack": xi >= 0, "nonnegative": w >= 0}
        return Formulation(
            objective, constraints, w, slack=(xi, cp.pos(shortfall)), priced=constraints["margin"]
        )

    def parts(self, data: Data) -> tuple[MetricModel, Data]:
        """State the problem as a diagonal `MetricModel` on the points' projections on the basis.

        Parameters
        ----------
        data : Triplets or Quadruplets
            The comparisons.

        Returns
        -------
        tuple
            The composed model, and the comparisons to give it.
        """
        projected = self._triplets(data)._on(data.X @ self.basis_on(data).T)
        return MetricModel(self.gamma, cone="diagonal"), projected

    def basis_on(self, data: Data) -> Array:
        """Give the basis that the model uses on these comparisons.

        Parameters
        ----------
        data : Triplets or Quadruplets
            The comparisons.

        Returns
        -------
        ndarray of shape (B, D)
            `basis` if it was given, and otherwise its default.

        Examples
        --------
        >>> from gsml_sdp import Triplets
        >>> from gsml_sdp.models import SCMLModel
        >>> SCMLModel().basis_on(Triplets([[0, 0], [1, 2], [3, 1]], [[0, 1, 2]])).shape
        (40, 2)
        """
        return self._basis(data, np.inf)

    def _basis(self, data: Data, deadline: float) -> Array:
        dimension = data.X.shape[1]
        if self.basis is None:
            count, rng = _PER_FEATURE * dimension, np.random.RandomState(0)
            return difference_basis(*self._triplets(data).differences(), count, rng, deadline)
        if self.basis.shape[1] != dimension:
            raise ValueError(
                f"basis has shape {self.basis.shape}, but the data have {dimension} features"
            )
        return self.basis

    def weights_of(self, data: Data, result: Result) -> Array:
        """Give the weight of each direction of the basis in a result.

        Parameters
        ----------
        data : Triplets or Quadruplets
            The comparisons that were solved on.
        result : Result
            A result of this model.

        Returns
        -------
        ndarray of shape (B,)
            The weights w. Those of unused directions are exactly zero.

        Examples
        --------
        >>> from gsml_sdp import Triplets, solve
        >>> from gsml_sdp.models import SCMLModel
        >>> data = Triplets([[0, 0], [1, 2], [3, 1]], [[0, 1, 2]])
        >>> model = SCMLModel(basis=[[1, 0], [0, 1]])
        >>> model.weights_of(data, solve(model, data)).round(4).tolist()
        [0.125, 0.0]
        """
        return _weights_on(self.basis_on(data), result._iterate.metric)

    def _instance(self, data: Data, room: Room) -> Instance:
        """Solved for w itself: that diagonal metric would have B x B entries."""
        triplets, D = self._triplets(data), data.X.shape[1]
        count = _PER_FEATURE * D if self.basis is None else len(self.basis)
        room.check(f"a basis of {count:,} directions", 24.0 * count * D, "pass a smaller basis")
        basis = self._basis(triplets, room.deadline)
        weights = Block((count,), Box(0.0), Form(linear=np.ones(count)))
        operator = Directions(points := listed(triplets), basis)
        if count <= _FEW_DIRECTIONS and principal_axes(points.points) is not None:
            # On nearly dependent columns, only the projections keep their digits.
            operator = Directions(points.mapped(basis.T), np.eye(count))
        loss = Term({0: operator}, losses_of(LOSSES["hinge"], triplets))
        return _OnBasis(Problem((weights,), (loss,), self.gamma), basis=basis)


@dataclass(frozen=True, eq=False, kw_only=True)
class _OnBasis(Instance):
    """The variable is the row of weights, and a result holds the W that they compose."""

    basis: Array

    @property
    def features(self) -> int:
        return self.basis.shape[1]

    def as_variable(self, W: Any) -> Any:
        if np.shape(W) != (self.features,) * 2 or not np.isfinite(W).all():
            return W
        weights = _weights_on(self.basis, Explicit(W := np.asarray(W, dtype=float)))
        if norm(Composed(self.basis, weights).matrix() - W) > _COMPOSED * norm(W):
            raise ValueError("W is not a weighted sum of bb' over the basis; pass the weights")
        return weights

    def outward(self, metric: Metric) -> Metric:
        return Composed(self.basis, metric.array())

    def variable(self, metric: Metric) -> Array:
        return _weights_on(self.basis, metric)[None]


def _weights_on(basis: Array, metric: Metric) -> Array:
    """Those that compose the metric, or the nearest W that the basis can."""
    if isinstance(metric, Composed) and np.array_equal(metric.basis, basis):
        return metric.weights
    rows, columns = np.triu_indices(basis.shape[1])
    products = basis[:, rows] * basis[:, columns]
    return nnls(products.T, metric.matrix()[rows, columns], maxiter=30 * len(products))[0]


def difference_basis(
    near: Array, far: Array, count: int, rng: np.random.RandomState, deadline: float = np.inf
) -> Array:
    """`count` unit rows: for random sets of D comparisons, the eigenvectors of their
    sum x_ik x_ik' - x_ij x_ij' along which the far sides are the longer."""
    found: list[Array] = []
    while len(found) < count:
        if found and time.perf_counter() > deadline + 1:
            raise TimeoutError(
                "time_limit ran out while SCMLModel drew its default basis; "
                "raise it, or pass a basis"
            )
        drawn = rng.randint(len(near), size=near.shape[1])
        values, vectors = np.linalg.eigh(far[drawn].T @ far[drawn] - near[drawn].T @ near[drawn])
        useful = max(1, np.count_nonzero(values > 1e-8 * np.abs(values).max()))
        found.extend(vectors.T[::-1][:useful])
    return np.array(found[:count])
