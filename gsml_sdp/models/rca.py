"""Relevant component analysis with a trace term.

The paper says that RCA extends like Xing's model but gives no formula; this is our reading.
"""

from dataclasses import dataclass

import cvxpy as cp
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from gsml_sdp import checks
from gsml_sdp.checks import Array
from gsml_sdp.comparisons import AllImpostors, Data, Pairs
from gsml_sdp.models.formulation import Formulation, L_or_identity, Model, keep_checked_L


@dataclass(frozen=True, eq=False)
class RCAModel(Model):
    """Minimise tr(CW) + gamma tr(LW) subject to log det W >= 0; W always has full rank.

    C is the covariance within chunklets, the groups of points that similar pairs connect.
    gamma = 0 gives plain RCA.
    """

    L: Array | None = None

    def __post_init__(self) -> None:
        checks.positive_number("gamma", self.gamma, zero_allowed=True)
        keep_checked_L(self, self.L)

    def formulate(self, data: Data) -> Formulation:
        C = chunklet_covariance(data)
        L = L_or_identity(self.L, len(C))

        W = cp.Variable(C.shape, symmetric=True, name="W")
        objective = cp.trace(C @ W) + self.gamma * cp.trace(L @ W)
        return Formulation(objective, {"volume": cp.log_det(W) >= 0}, W)


def chunklet_covariance(data: Data) -> Array:
    """The mean of (x - m)(x - m)' over the points in chunklets, m being their chunklet's mean."""
    if isinstance(data, AllImpostors):
        links = data.targets
    else:
        pairs: Pairs = data.to_pairs()
        links = pairs.indices[pairs.labels > 0]
    N = len(data.X)
    graph = coo_array((np.ones(len(links)), tuple(links.T)), shape=(N, N))
    chunklet = connected_components(graph, directed=False)[1]
    sizes = np.bincount(chunklet)
    if sizes.max() < 2:
        raise ValueError("RCAModel needs a similar pair of two different points")
    membership = coo_array((1 / sizes[chunklet], (chunklet, np.arange(N))))
    X = data.X - data.X[0]  # makes constant columns exactly zero
    centred = (X - (membership @ X)[chunklet])[sizes[chunklet] > 1]
    return centred.T @ centred / len(centred)
