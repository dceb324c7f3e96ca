"""The general model: any loss, penalty and cone, with a floor and linear limits."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike

from gsml_sdp import checks
from gsml_sdp.checks import Array
from gsml_sdp.comparisons import Data, Pairs
from gsml_sdp.models.assembly import assemble
from gsml_sdp.models.base import Model, setting
from gsml_sdp.models.formulation import Formulation
from gsml_sdp.models.instance import Instance, Room
from gsml_sdp.parts import Loss, Penalty, Trace
from gsml_sdp.parts.cones import CONES
from gsml_sdp.parts.foreign import believed
from gsml_sdp.parts.losses import LOSSES
from gsml_sdp.programs.expressions import squared_distances


def _checked_loss(name: str, loss: Any) -> str | Loss | None:
    if not isinstance(loss, str | Loss | None):
        raise TypeError(f"{name} must be a name or an instance of Loss, not {loss!r}")
    return checks.one_of(name, loss, LOSSES) if isinstance(loss, str) else loss


def _checked_penalty(name: str, penalty: Any) -> Penalty:
    if not isinstance(penalty, Penalty):
        raise TypeError(f"{name} must be an instance such as Trace(), not {penalty!r}")
    return penalty


def _checked_floor(name: str, floor: Any) -> Array | float | None:
    if isinstance(floor, Real):
        return checks.positive_number(name, floor, zero_allowed=True) or None
    return checks.psd_matrix(name, floor)


def _checked_limits(name: str, limits: Any) -> tuple[tuple[Array, float], ...]:
    return () if limits is None else tuple(map(_checked_limit, limits))


def _checked_limit(limit: Any) -> tuple[Array, float]:
    """Only the symmetric part of C counts, as W is symmetric."""
    if not isinstance(limit, tuple | list) or len(limit) != 2:
        raise TypeError("limits must be a list of pairs (C, c), each asking that tr(CW) <= c")
    C = checks.square_matrix("a limit's C", limit[0])
    return (C + C.T) / 2, float(checks.one_each("a limit's c", limit[1], 1)[0])


@dataclass(frozen=True, eq=False)
class MetricModel(Model, gamma_weighs_penalty=True, takes_sparse=True):
    r"""A model composed of a loss, a penalty and a cone.

    .. math::

        \min_W \; \sum_t w_t \, \ell(m_t + 1 - b_t) + \gamma \, R(W - W_0)
        \quad \text{subject to} \quad W - W_0 \in K, \;\; \operatorname{tr}(C_j W) \le c_j

    Comparison t has the weight :math:`w_t`, and should hold by the margin :math:`b_t`; both are one
    by default. For a triplet or quadruplet, :math:`m_t = d_W(\text{far}) - d_W(\text{near})`. For a
    pair, :math:`m_t = y_t (\mu - d_W(u_t))`, and the threshold :math:`\mu \ge 1` is learned too.

    Parameters
    ----------
    gamma : float, default 1.0
        The weight of the penalty.
    loss : str, Loss or None, default "hinge"
        The loss :math:`\ell`: "hinge", "squared_hinge", "exponential", "logistic", an instance of
        `Loss`, or None for no loss.
    penalty : Penalty, default Trace()
        The penalty R, which may be a weighted sum such as ``Trace() + 0.1 * L1()``.
    cone : {"psd", "diagonal", "diagonally_dominant", "symmetric"}, default "psd"
        The cone K.
    floor : float or array_like of shape (D, D), optional
        The positive semidefinite matrix :math:`W_0`. A number stands for that multiple of the
        identity. The default is zero.
    limits : list of (array_like of shape (D, D), float), optional
        The linear constraints :math:`(C_j, c_j)`. Two of opposite sign make an equality.
    free_threshold : bool, default False
        Whether :math:`\mu` may take any value.

    Examples
    --------
    >>> from gsml_sdp import Triplets, solve
    >>> from gsml_sdp.models import MetricModel
    >>> from gsml_sdp.parts import Frobenius
    >>> model = MetricModel(1.0, "squared_hinge", Frobenius(), limits=[([[1.0]], 0.1)])
    >>> solve(model, Triplets([[0.0], [1.0], [3.0]], [[0, 1, 2]])).W.round(4).tolist()
    [[0.1]]
    """

    loss: str | Loss | None = setting("hinge", _checked_loss)
    penalty: Penalty = setting(Trace(), _checked_penalty)
    cone: str = setting("psd", checks.one_of, choices=CONES)
    floor: Array | float | None = setting(None, _checked_floor)
    limits: Sequence[tuple[ArrayLike, float]] = setting((), _checked_limits)
    free_threshold: bool = setting(False, checks.boolean)

    def formulate(self, data: Data) -> Formulation:
        data = data if isinstance(data, Pairs) else self._triplets(data)
        T, D = len(data), self._dimension(data)

        W = cp.Variable((D, D), symmetric=True, name="W")
        delta = W if self.floor is None else W - self._floor(D)
        regulariser = self.gamma * self.penalty.expression(delta)
        constraints = CONES[self.cone].constraints(delta)
        for j, (C, c) in enumerate(self.limits):
            constraints[f"limit_{j}"] = cp.trace(C @ W) <= c
        if (loss := self._loss) is None:
            return Formulation(regulariser, constraints, W)

        mu = None
        if isinstance(data, Pairs):
            mu = cp.Variable(name="mu")
            lead = cp.multiply(data.labels, mu - squared_distances(W, data.differences()))
            if not self.free_threshold:
                constraints["threshold"] = mu >= 1
        else:
            near, far = data.differences()
            lead = squared_distances(W, far) - squared_distances(W, near)
        m, margin = cp.Variable(T, name="m"), lead + 1 - data.margins
        only_falls = loss.has_dual
        constraints["margin"] = met = m <= margin if only_falls else m - margin == 0

        objective = data.weights @ loss.expression(m) + regulariser
        return Formulation(objective, constraints, W, mu, slack=(m, margin), priced=met)

    def parts(self, data: Data) -> tuple[MetricModel, Data]:
        return self, data

    @property
    def _loss(self) -> Loss | None:
        return LOSSES[self.loss] if isinstance(self.loss, str) else believed(self.loss)

    @property
    def _penalty(self) -> Penalty:
        return believed(self.penalty)

    def _floor(self, dimension: int) -> Array:
        if isinstance(self.floor, np.ndarray):
            return self.floor
        return (self.floor or 0.0) * np.eye(dimension)

    def _dimension(self, data: Data) -> int:
        dimension = data.X.shape[1]
        if isinstance(self.floor, np.ndarray):
            checks.matching_size("floor", len(self.floor), dimension)
        for C, _ in self.limits:
            checks.matching_size("a limit's C", len(np.asarray(C)), dimension)
        return dimension

    def _assembled(self, data: Data, room: Room) -> Instance:
        return assemble(self, data, room)
