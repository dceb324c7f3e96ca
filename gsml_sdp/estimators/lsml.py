"""LSML, with metric-learn's parameters."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

from numpy.typing import ArrayLike

from gsml_sdp import checks
from gsml_sdp.comparisons import Triplets
from gsml_sdp.estimators.base import Solved
from gsml_sdp.estimators.inputs import Labelled, Supervision
from gsml_sdp.estimators.priors import prior_on
from gsml_sdp.estimators.space import Space
from gsml_sdp.estimators.triplet_learners import triplets_from
from gsml_sdp.estimators.weights import WeightedLearner, anchored

_FROM_CLASSES = 0.01  # at 1 the metric barely leaves the prior


@dataclass(repr=False, eq=False)
class LSML(WeightedLearner):
    """The metric near a prior under which each near pair is least longer than its far pair.

    gamma       the weight of the prior against the mean loss. "auto" is 1, as in metric-learn,
                and from classes 0.01
    prior       as for `ITML`
    n_triplets  how many comparisons to draw from classes

    With a preprocessor it also takes quadruplets as indices (n, 4).
    The other settings are those of `MetricLearner`.
    """

    gamma: float | str = "auto"
    _: KW_ONLY
    prior: Any = "identity"
    n_triplets: int = 2000
    tol: float = 1e-4

    _index_widths = (2, 3, 4)

    def fit(
        self,
        X: Any,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        *,
        weights: ArrayLike | None = None,
        calibration_params: dict[str, Any] | None = None,
    ) -> Self:
        """As `WeightedLearner.fit`. `weights` is metric-learn's name for `sample_weight`."""
        if weights is not None and sample_weight is not None:
            raise ValueError("weights and sample_weight mean the same; give one of them")
        weights = sample_weight if weights is None else weights
        return super().fit(X, y, weights, calibration_params=calibration_params)

    def _learn(self, given: Supervision) -> Solved:
        from gsml_sdp.models import LSMLModel

        count = checks.positive_integer("n_triplets", self.n_triplets)
        gamma = self._gamma_for(given)
        if isinstance(given, Labelled):
            given = anchored(given, Triplets.random(given.X, given.y, count, self.random_state))
        data = triplets_from(given)
        prior = prior_on(self._space, self.prior, data, self.random_state)
        return self._solve(LSMLModel(gamma * float(data.weights.sum()), prior), data)

    def _gamma_for(self, given: Supervision) -> float:
        if self._fixed_gamma is None:
            return _FROM_CLASSES if isinstance(given, Labelled) else 1.0
        return checks.positive_number("gamma", self.gamma)

    def _keep(self, solved: Solved, space: Space, given: Supervision) -> None:
        super()._keep(solved, space, given)
        self.gamma_ = self._gamma_for(given)

    def _keeps_every_direction(self) -> bool:
        return True
