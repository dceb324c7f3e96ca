"""Relevant component analysis with a trace term.

The paper says that RCA extends like Xing's model but gives no formula; this is our reading.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import cvxpy as cp
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from gsml_sdp import checks
from gsml_sdp.checks import Array
from gsml_sdp.comparisons import AllImpostors, Data, Pairs
from gsml_sdp.models.base import Model, setting
from gsml_sdp.models.formulation import Formulation
from gsml_sdp.models.instance import Instance, Room
from gsml_sdp.models.metric import MetricModel
from gsml_sdp.parts import LogDet, Trace
from gsml_solvers.core.gram import Gram, Rows
from gsml_solvers.core.penalty import Form
from gsml_solvers.core.term import PenaltyTerm
from gsml_solvers.linalg.accurate import SUSPECT, without_offsets


@dataclass(frozen=True, eq=False)
class RCAModel(Model):
    r"""Relevant component analysis, with a trace term.

    .. math::

        \min_W \; \operatorname{tr}(CW) + \gamma \operatorname{tr}(LW)
        \quad \text{subject to} \quad \log\det W \ge 0

    C is the covariance within chunklets, which are the groups of points that similar pairs connect.
    W always has full rank. If :math:`C + \gamma L` is singular there is no optimum, and the model
    is refused.

    Parameters
    ----------
    gamma : float, default 1.0
        The weight of the trace term. Zero gives plain RCA.
    L : array_like of shape (D, D), optional
        Any positive semidefinite matrix. The default is the identity.

    Examples
    --------
    >>> from gsml_sdp import Pairs, solve
    >>> from gsml_sdp.models import RCAModel
    >>> pairs = Pairs([[0, 0], [4, 0], [5, 5], [5, 6]], [[0, 1], [2, 3]], [1, 1])
    >>> solve(RCAModel(gamma=0.0), pairs).W.diagonal().round(4).tolist()
    [0.25, 4.0]
    """

    gamma: float = setting(1.0, checks.positive_number, zero_allowed=True)
    L: Array | None = setting(None, checks.psd_matrix)

    _needs_matrices = True

    def formulate(self, data: Data) -> Formulation:
        C = chunklet_covariance(data)
        L = checks.or_identity("L", self.L, len(C))

        W = cp.Variable(C.shape, symmetric=True, name="W")
        objective = cp.trace(C @ W) + self.gamma * cp.trace(L @ W)
        return Formulation(objective, {"volume": cp.log_det(W) >= 0}, W)

    def parts(self, data: Data) -> tuple[MetricModel, Data]:
        """State a `MetricModel` whose optimum is a multiple of this model's, and its comparisons.

        The constraint moves into a `LogDet` penalty, which changes only the scale of W.

        Parameters
        ----------
        data : Pairs, Triplets or Quadruplets
            The comparisons.

        Returns
        -------
        tuple
            The composed model, and the comparisons to give it.
        """
        prior = np.linalg.inv(self._cost(data).matrix(data.X.shape[1]))
        return MetricModel(loss=None, penalty=LogDet((prior + prior.T) / 2)), data

    def _instance(self, data: Data, room: Room) -> Instance:
        cost, dimension = self._cost(data), data.X.shape[1]
        root = cost.root(dimension)
        units = np.linalg.norm(root, axis=0)
        full = len(root) == dimension and units.all()
        if not full or np.linalg.svd(root / units, compute_uv=False)[-1] < SUSPECT:
            raise ValueError(
                "RCAModel has no optimum: the chunklet covariance plus gamma L is singular, up to "
                "rounding, so W can grow at no cost; use a larger gamma, with a positive definite L"
            )
        free = MetricModel(loss=None, penalty=Trace(cost))._assembled(data, room).problem
        volume = PenaltyTerm.of(Form(barrier=1.0), 0, (dimension, dimension)).at_most(0.0)
        return Instance(free.with_losses(*free.losses, volume))

    def _cost(self, data: Data) -> Gram:
        return Gram.of(_deviations(data)) + Trace(self.L).form(data.X.shape[1]).gram * self.gamma


def chunklet_covariance(data: Data) -> Array:
    """The mean of (x - m)(x - m)' over the points in chunklets, m being their chunklet's mean."""
    return _deviations(data).within(None)


def _deviations(data: Data) -> Rows:
    """The rows x - m, over the root of their number."""
    if isinstance(data, AllImpostors):
        links = data.targets
    else:
        pairs: Pairs = data.to_pairs()
        if (pairs.margins != 1).any() or not np.isin(pairs.weights, (0, pairs.weights.max())).all():
            raise ValueError(
                "RCAModel takes no margins or unequal weights: a pair only links points"
            )
        links = pairs.indices[(pairs.labels > 0) & (pairs.weights > 0)]
    N = len(data.X)
    graph = coo_array((np.ones(len(links)), tuple(links.T)), shape=(N, N))
    chunklet = connected_components(graph, directed=False)[1]
    _, firsts, sizes = np.unique(chunklet, return_index=True, return_counts=True)
    if sizes.max() < 2:
        raise ValueError("RCAModel needs a similar pair of two different points")
    membership = coo_array((1 / sizes[chunklet], (chunklet, np.arange(N))))

    def combine(points: Array) -> Iterator[Array]:
        points = points - points[firsts[chunklet]]  # exactly zero where a chunklet is constant
        centred = (points - (membership @ points)[chunklet])[sizes[chunklet] > 1]
        yield centred / np.sqrt(len(centred))

    return Rows(without_offsets(data.X), combine)
