"""The estimator for the linear program."""

from dataclasses import KW_ONLY, dataclass

from gsml_sdp.estimators.base import Solved
from gsml_sdp.estimators.inputs import Labelled, Supervision
from gsml_sdp.estimators.triplet_learners import TripletLearner, sampled

_TRIPLETS = 1000


@dataclass(repr=False, eq=False)
class SML(TripletLearner):
    """Rosales and Fung's sparse metric, whose zero rows drop features.

    From classes it keeps at most 1,000 of the local triplets, drawn at random.
    The settings are those of `GSML`; gamma="auto" is 0.01 of `gamma_max`.
    """

    gamma: float | str = "auto"
    _: KW_ONLY
    n_landmarks: int | None = 30

    _model = "SMLModel"
    _share = 0.01

    def _learn(self, given: Supervision) -> Solved:
        triplets = self._triplets(given)
        if isinstance(given, Labelled):
            triplets = sampled(triplets, _TRIPLETS, self.random_state)
        return self._solve(self._model_for(triplets), triplets)
