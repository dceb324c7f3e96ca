"""The GSML paper's (13)-(14), with a margin: a ranking SVM on x_j - x_k."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike

from gsml_sdp import checks
from gsml_sdp.checks import Array
from gsml_sdp.comparisons import Data, Quadruplets
from gsml_sdp.models.assembly import listed, losses_of
from gsml_sdp.models.base import Model
from gsml_sdp.models.formulation import Formulation
from gsml_sdp.models.instance import Instance, Room
from gsml_sdp.models.metric import MetricModel
from gsml_sdp.parts import Frobenius
from gsml_sdp.parts.losses import LOSSES
from gsml_solvers.core.cone import Box
from gsml_solvers.core.metric import Factored, Iterate, Metric
from gsml_solvers.core.operator import Entrywise
from gsml_solvers.core.penalty import Form, Penalty
from gsml_solvers.core.problem import Block, Problem
from gsml_solvers.core.term import Term
from gsml_solvers.linalg.accurate import ROUNDING, accurate_product
from gsml_solvers.operators.listed import Listed


@dataclass(frozen=True, eq=False)
class LinearDRankingModel(Model, gamma_weighs_penalty=True):
    r"""The GSML paper's (13)-(14), with a margin: a ranking SVM that learns a score.

    .. math::

        \min_v \; \sum_t [1 + v^\top x_{ij} - v^\top x_{ik}]_+ + \gamma \, v^\top v

    The result's one component is v.

    Parameters
    ----------
    gamma : float, default 1.0
        The weight of the penalty. An SVM's C is ``1 / (2 * gamma)``.
    kernel : str or callable, optional
        A name that scikit-learn knows, or a function of two points. Then v lies in the kernel's
        space, in the coordinates that `features` gives.
    kernel_params : dict, optional
        The kernel's arguments.

    Examples
    --------
    >>> from gsml_sdp import Triplets, solve
    >>> from gsml_sdp.models import LinearDRankingModel
    >>> data = Triplets([[0.0], [1.0], [3.0]], [[0, 1, 2]])
    >>> solve(LinearDRankingModel(), data).components.round(2).tolist()
    [[-0.5]]
    """

    kernel: str | Callable[..., float] | None = None
    kernel_params: dict[str, Any] | None = None

    def features(self, data: Data, X: ArrayLike | None = None) -> Array:
        """Map points to the coordinates of v. Without a kernel they stay as they are.

        Parameters
        ----------
        data : Triplets or Quadruplets
            The comparisons that the model is solved on.
        X : array_like of shape (n, D), optional
            The points to map. The default is the points of `data`.

        Returns
        -------
        ndarray
            One row for each point.

        Examples
        --------
        >>> from gsml_sdp import Triplets
        >>> from gsml_sdp.models import LinearDRankingModel
        >>> data = Triplets([[0.0], [1.0], [3.0]], [[0, 1, 2]])
        >>> LinearDRankingModel(kernel="linear").features(data, [[2.0]]).round(2).tolist()
        [[0.67]]
        """
        X = data.X if X is None else checks.points(X)
        if self.kernel is None:
            return X
        from gsml_sdp.kernels import KernelMap  # scikit-learn is slow to import

        if self.kernel == "linear" and not self.kernel_params:
            return _linear_features(data.X, X)
        return KernelMap.fit(data.X, self.kernel, self.kernel_params).transform(X)

    def formulate(self, data: Data) -> Formulation:
        """Write the model in CVXPY. The formulation's ``W`` is the vector v.

        Parameters
        ----------
        data : Triplets or Quadruplets
            The comparisons.

        Returns
        -------
        Formulation
            The program.
        """
        triplets = self._triplets(data)._on(self.features(data))
        x_ij, x_ik = triplets.differences()
        T, D = x_ij.shape

        v = cp.Variable(D, name="v")
        xi = cp.Variable(T, name="xi")
        shortfall = triplets.margins + (x_ij - x_ik) @ v

        objective = triplets.weights @ xi + self.gamma * cp.sum_squares(v)  # (13)
        constraints = {
            "margin": shortfall <= xi,  # (14)
            "slack": xi >= 0,
        }
        return Formulation(
            objective, constraints, v, slack=(xi, cp.pos(shortfall)), priced=constraints["margin"]
        )

    def parts(self, data: Data) -> tuple[MetricModel, Data]:
        r"""State the problem as a `MetricModel` on quadruplets that have one more feature, e.

        The matrix :math:`W = (ve^\top + ev^\top) / \sqrt 2` has the norm of v, and the quadruplet
        that sets :math:`u - e` against :math:`u + e` has the margin :math:`2 \sqrt 2 \, u^\top v`.

        Parameters
        ----------
        data : Triplets or Quadruplets
            The comparisons.

        Returns
        -------
        tuple
            The composed model, and the comparisons to give it.
        """
        triplets = self._triplets(data)._on(self.features(data))
        x_ij, x_ik = triplets.differences()
        u, rows = np.pad((x_ik - x_ij) / np.sqrt(8), ((1, 0), (0, 1))), np.arange(1, len(x_ij) + 1)
        e = np.eye(u.shape[1])[-1]
        points = np.vstack([u, e, -e])
        indices = np.column_stack(
            [rows, np.full_like(rows, len(u)), rows, np.full_like(rows, len(u) + 1)]
        )
        model = MetricModel(self.gamma, penalty=Frobenius(), cone="symmetric")
        return model, Quadruplets(points, indices, **triplets._repeated(1))

    def _instance(self, data: Data, room: Room) -> Instance:
        """Solved for v itself, which has far fewer entries than that W."""
        triplets = self._triplets(data)._on(self.features(data))
        (T, D), comparisons = (len(triplets), triplets.X.shape[1]), listed(triplets)
        room.check(f"{T:,} differences of {D:,} features", 40.0 * T * D)
        a, b, c, d = (comparisons.points[end] for end in comparisons.ends())
        rows: Entrywise = Entrywise((b - d) + (c - a), (D,))
        norm: Penalty = Form(square=1.0)
        if self.kernel not in (None, "linear"):
            from gsml_sdp.kernels import gram_error

            error = gram_error(data.X, triplets.X, self.kernel, self.kernel_params or {})
            rows = _KernelRows(rows.matrix, rows.shape, comparisons, error)
            norm = _KernelNorm(square=1.0, rows=rows)
        loss = Term({0: rows}, losses_of(LOSSES["hinge"], triplets))
        return _Direction(Problem((Block((D,), Box(), norm),), (loss,), self.gamma))


class _Direction(Instance):
    """The variable is v, and a result holds it as its one component."""

    def as_variable(self, W: Any) -> Any:
        """A result's `W` is vv', which has lost the sign of v. The better sign is taken."""
        if self.features == 1 or np.shape(W) != (self.features,) * 2 or not np.isfinite(W).all():
            return W
        v = self.variable(Factored.projected(np.asarray(W, dtype=float)).principal())
        return min((v, -v), key=lambda v: self.problem.objective(Iterate(self.inward(v))))

    def outward(self, metric: Metric) -> Metric:
        return Factored(metric.array()[None])

    def variable(self, metric: Metric) -> Array:
        return metric.factor[:1] if len(metric.factor) else np.zeros(self.shape)


@dataclass(frozen=True, eq=False)
class _KernelRows(Entrywise):
    """On a kernel's principal coordinates, whose Gram matrix is known only to `error` in norm."""

    listed: Listed
    error: float

    def dual_length(self, value: Metric) -> float:
        """That of the weights on the points that make up v."""
        strengths = len(self.listed.points) * self.listed.points.var(axis=0)
        return float(np.linalg.norm(value.array() / np.sqrt(np.maximum(strengths, self.error))))

    def checked_margins(self, value: Metric) -> tuple[Array, Array]:
        margins, error = super().checked_margins(value)
        return margins, error + self.error * self.dual_length(value)

    def unseen(self, weights: Array) -> float:
        count, ends = len(self.listed.points), self.listed.ends()
        loads = np.array([-1, 1, 1, -1]) @ [np.bincount(end, weights, count) for end in ends]
        return float(self.error * loads @ loads)


@dataclass(frozen=True, eq=False)
class _KernelNorm(Form):
    """v'v, with the error of the Gram matrix counted against it."""

    rows: Any = None

    def at(self, metric: Metric) -> float:
        return super().at(metric) + self.rows.error * self.rows.dual_length(metric) ** 2


def _linear_features(reference: Array, X: Array) -> Array:
    """The linear kernel's principal coordinates, without the Gram matrix that would drown them."""
    centred = (shifted := reference - reference[0]) - shifted.mean(axis=0)
    left, lengths, axes = np.linalg.svd(centred, full_matrices=False)
    axes *= np.sign(left[np.abs(left).argmax(axis=0), range(len(axes))])[:, None]  # as kernel PCA
    axes = axes[: max(1, np.sum(lengths > ROUNDING * lengths[0]))]
    return accurate_product(X - reference[0], axes.T) - shifted.mean(axis=0) @ axes.T
