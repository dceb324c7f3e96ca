"""ITML, with metric-learn's parameters."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from gsml_sdp import checks
from gsml_sdp.estimators.base import Solved
from gsml_sdp.estimators.inputs import Supervision
from gsml_sdp.estimators.pair_learners import FromPairs
from gsml_sdp.estimators.priors import prior_on
from gsml_sdp.estimators.space import Space


@dataclass(repr=False, eq=False)
class ITML(FromPairs):
    """The metric nearest to a prior that keeps similar pairs close and dissimilar ones apart.

    gamma    the weight of the pairs against the prior; `model_.gamma` is its inverse
    prior    "identity", "covariance" or "random" on the scaled features, or a matrix in X's units
    bounds   (u, l): similar pairs should have squared distances under u, and dissimilar ones over
             l. None takes the pairs' 5th and 95th percentiles under the prior; see `bounds_`
    n_pairs  the most pairs to take from classes

    The other settings are those of `MetricLearner`.
    """

    gamma: float = 1.0
    _: KW_ONLY
    prior: Any = "identity"
    bounds: Any = None
    tol: float = 1e-4

    def fit(
        self,
        X: Any,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        *,
        bounds: ArrayLike | None = None,
        calibration_params: dict[str, Any] | None = None,
    ) -> Self:
        """As `WeightedLearner.fit`. `bounds` stands in for the constructor's."""
        self._bounds: Any = self.bounds if bounds is None else bounds
        return super().fit(X, y, sample_weight, calibration_params=calibration_params)

    def _learn(self, given: Supervision) -> Solved:
        from gsml_sdp.models import ITMLModel

        pairs = self._pairs(given)
        prior = prior_on(self._space, self.prior, pairs, self.random_state)
        model = ITMLModel(1 / checks.positive_number("gamma", self.gamma), prior, self._bounds)
        return self._solve(model, pairs)

    def _keep(self, solved: Solved, space: Space, given: Supervision) -> None:
        from gsml_sdp.models import ITMLModel

        super()._keep(solved, space, given)
        assert isinstance(solved.model, ITMLModel)
        self.gamma_, self.bounds_ = self.gamma, np.array(solved.model.bounds_on(solved.data))

    def _keeps_every_direction(self) -> bool:
        return True
