"""The estimator for the linear program, which grows as triplets times features squared."""

from dataclasses import KW_ONLY, dataclass

from gsml_sdp.estimators.base import Solved
from gsml_sdp.estimators.inputs import Labelled, Supervision
from gsml_sdp.estimators.triplet_learners import TripletLearner, sampled
from gsml_sdp.models import SMLModel

_TRIPLETS = 1000
# Entries of the program's dense block, up to which the simplex method is quick, and any method is.
_SIMPLEX_ENTRIES, _MOST_ENTRIES = 1e5, 2.5e6


@dataclass(repr=False, eq=False)
class SML(TripletLearner):
    """Rosales and Fung's sparse metric, whose zero rows drop features.

    From classes it keeps at most 1,000 of the local triplets, drawn at random, and so takes up to
    70 features. The settings are those of `GSML`; gamma="auto" is 0.01 of `gamma_max`.
    """

    gamma: float | str = "auto"
    _: KW_ONLY
    n_landmarks: int | None = 30

    _model = SMLModel
    _share = 0.01

    def _learn(self, given: Supervision) -> Solved:
        if isinstance(given, Labelled):
            most = min(_TRIPLETS, len(given.X) * self.n_neighbors * self.n_impostors)
            self._solver_for(most, given.X.shape[1])  # refuse before the search for neighbours
            triplets = sampled(self._triplets(given), most, self.random_state)
        else:
            triplets = self._triplets(given)
        solver = self._solver_for(len(triplets), given.X.shape[1])
        return self._solve(self._model_for(triplets), triplets, solver=solver)

    def _solver_for(self, count: int, dimension: int) -> object:
        if self.solver != "auto":
            return self.solver
        entries = max(count, 2 * dimension) * dimension**2 / 2
        if entries > _MOST_ENTRIES:
            raise ValueError(
                f"SML's linear program is too large with {dimension} features and {count} "
                "triplets; use GSML, or fewer features, or pass solver='clarabel' to try anyway"
            )
        return "highs" if entries <= _SIMPLEX_ENTRIES else "clarabel"
