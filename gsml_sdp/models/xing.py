"""Xing, Ng, Jordan and Russell's model with a trace term (the paper's section 2.2.5)."""

from dataclasses import dataclass, replace

import cvxpy as cp
import numpy as np

from gsml_sdp import checks
from gsml_sdp.checks import Array
from gsml_sdp.comparisons import Data, Pairs, Triplets
from gsml_sdp.models.base import Model, setting
from gsml_sdp.models.formulation import Formulation
from gsml_sdp.models.instance import Instance, Room
from gsml_sdp.models.metric import MetricModel
from gsml_sdp.parts import Trace
from gsml_sdp.parts.cones import CONES
from gsml_sdp.parts.losses.negative_root import NegativeRoot
from gsml_sdp.programs.expressions import squared_distances
from gsml_solvers.arrays import one_if_equal
from gsml_solvers.core.gram import Gram, Rows
from gsml_solvers.core.loss import Linear, Losses
from gsml_solvers.core.problem import Problem
from gsml_solvers.core.sublevel import Sublevel
from gsml_solvers.operators.listed import Listed, Pooled


@dataclass(frozen=True, eq=False)
class XingModel(Model):
    r"""Xing, Ng, Jordan and Russell's model, with a trace term.

    .. math::

        \min_{W \succeq 0} \; \sum_{\text{similar}} d_W(u_t) + \gamma \operatorname{tr}(LW)
        \quad \text{subject to} \quad \sum_{\text{dissimilar}} d_W(u_t)^p \ge 1

    The pairs' weights multiply the terms of both sums.

    Parameters
    ----------
    gamma : float, default 1.0
        The weight of the trace term. Zero gives the model without it.
    L : array_like of shape (D, D), optional
        Any positive semidefinite matrix. The default is the identity.
    form : {"squared", "root"}, default "squared"
        "squared" is the GSML paper's form, with p = 1, which always has an optimum of rank one.
        "root" is the original, with p = 1/2.
    diagonal : bool, default False
        Whether to learn only one weight for each feature.

    Examples
    --------
    >>> from gsml_sdp import Pairs, solve
    >>> from gsml_sdp.models import XingModel
    >>> pairs = Pairs([[0.0], [1.0], [3.0]], [[0, 1], [0, 2]], [1, -1])
    >>> solve(XingModel(), pairs).W.round(4).tolist()
    [[0.1111]]
    """

    gamma: float = setting(1.0, checks.positive_number, zero_allowed=True)
    L: Array | None = setting(None, checks.psd_matrix)
    form: str = setting("squared", checks.one_of, choices=("squared", "root"))
    diagonal: bool = setting(False, checks.boolean)

    def formulate(self, data: Data) -> Formulation:
        pairs = self._pairs(data)
        # A weight is a longer difference.
        powers = np.where((pairs.labels < 0) & (self.form == "root"), 1.0, 0.5)
        u, D = pairs.differences() * (pairs.weights**powers)[:, None], pairs.X.shape[1]
        similar, dissimilar = u[pairs.labels > 0], u[pairs.labels < 0]
        L = checks.or_identity("L", self.L, D)

        W = cp.Variable((D, D), symmetric=True, name="W")
        objective = cp.trace(similar.T @ similar @ W) + self.gamma * cp.trace(L @ W)
        cone = CONES[self._cone].constraints(W)
        if self.form == "squared":
            apart = cp.trace(dissimilar.T @ dissimilar @ W) >= 1
            return Formulation(objective, {"apart": apart} | cone, W)

        # Written for n^2 times the distances, which are of order one, as conic solvers need.
        n = len(dissimilar)
        d = cp.Variable(n, name="d")
        distances = n**2 * squared_distances(W, dissimilar)
        constraints = {"margin": d <= distances, "apart": cp.sum(cp.sqrt(d)) >= n} | cone
        return Formulation(
            objective, constraints, W, slack=(d, cp.pos(distances)), priced=constraints["margin"]
        )

    def parts(self, data: Data) -> tuple[MetricModel, Data]:
        """State the problem as a `MetricModel`, and the comparisons to give it.

        The squared form has a linear constraint and no loss. In the root form the constraint moves
        into the loss, which changes only the scale of the optimal W.

        Parameters
        ----------
        data : Pairs, Triplets or Quadruplets
            The comparisons.

        Returns
        -------
        tuple
            The composed model, and the comparisons to give it.
        """
        pairs = self._pairs(data)
        penalty, apart = Trace(self._cost(pairs)), self._apart(pairs)
        if self.form == "root":
            return MetricModel(loss=NegativeRoot(), penalty=penalty, cone=self._cone), apart
        far = apart.differences()[1]
        limits = [(-(far.T * apart.weights) @ far, -1.0)]
        return MetricModel(loss=None, penalty=penalty, cone=self._cone, limits=limits), apart

    def _instance(self, data: Data, room: Room) -> Instance:
        pairs = self._pairs(data)
        parted = self._apart(pairs)
        comparisons = Listed.of_triplets(pairs.X, parted.indices)
        weights = one_if_equal(parted.weights)
        apart = Losses(Sublevel(Losses(NegativeRoot(), weights), -1.0))
        if self.form == "squared":
            comparisons = Pooled(comparisons.points, comparisons.triplets, shares=weights)
            apart = Losses(Linear(), offsets=-1.0)
        made = Problem.of(comparisons, apart, 1.0, Trace(self._cost(pairs)), CONES[self._cone])
        if self.diagonal and not (costs := np.diag(made.cost)).all():
            raise ValueError(
                f"no similar pair differs in feature {costs.argmin()}, so its weight is free; "
                "a diagonal XingModel then needs a positive gamma, and a positive diagonal in L"
            )
        return Instance(made)

    @property
    def _cone(self) -> str:
        return "diagonal" if self.diagonal else "psd"

    def _conditioned(self, data: Data, size: float, objective: float) -> Formulation:
        """W and the optimum shrink as pairs are added, to below the solvers' absolute tolerances.

        Other units bring both to order one, and change W only by a factor, which is refitted.
        Without this, SCS can stop with a gap of 0.3 on a few hundred pairs.
        """
        pairs = data.to_pairs()
        program = replace(self, gamma=self.gamma * size**2).formulate(pairs._on(pairs.X * size))
        return replace(program, objective=program.objective / objective)

    def _cost(self, pairs: Pairs) -> Gram:
        near = pairs.labels > 0
        similar = Rows.of_differences(pairs.X, pairs.indices[near], pairs.weights[near])
        return Gram.of(similar) + Trace(self.L).form(pairs.X.shape[1]).gram * self.gamma

    @staticmethod
    def _apart(pairs: Pairs) -> Triplets:
        """Each dissimilar pair, as a triplet whose near side is empty."""
        far = pairs.labels < 0
        return Triplets(pairs.X, pairs.indices[far][:, [0, 0, 1]], weights=pairs.weights[far])

    def _pairs(self, data: Data) -> Pairs:
        """Without those of no weight, and the dissimilar pairs that no W can part."""
        pairs = data.to_pairs()
        self._refuse_margins(pairs)
        copies = np.unique(pairs.X + 0.0, axis=0, return_inverse=True)[1].ravel()
        first, second = copies[pairs.indices.T]
        kept = ((pairs.labels > 0) | (first != second)) & (pairs.weights > 0)
        if not (pairs.labels[kept] < 0).any():
            raise ValueError("XingModel needs a dissimilar pair of two different points")
        return Pairs(pairs.X, pairs.indices[kept], pairs.labels[kept], weights=pairs.weights[kept])
