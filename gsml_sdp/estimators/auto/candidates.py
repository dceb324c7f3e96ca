"""The candidates. Each is GSML above some floor or none, at some share of its `gamma_max`."""

from dataclasses import dataclass, replace

from gsml_sdp.checks import Array
from gsml_sdp.comparisons import Relative
from gsml_sdp.errors import ConvergenceWarning, quietly
from gsml_sdp.estimators.auto.floors import Floors
from gsml_sdp.estimators.base import Solved, by_spread
from gsml_sdp.estimators.inputs import Labelled, Supervision, with_points
from gsml_sdp.estimators.triplet_learners import ROUGH_TOL, RoundsLearner, share_of_gamma_max

_PAST_GAMMA_MAX = 2.0  # where the floor itself is the optimum


@dataclass(frozen=True)
class Candidate:
    """`floor` names one of `Floors`. `triplets` says under which metric they are found: a floor,
    or "rounds" for GSML's own. Candidates with the same triplets are fitted together."""

    floor: str | None
    share: float = _PAST_GAMMA_MAX
    triplets: str = "plain"

    @property
    def is_closed_form(self) -> bool:
        return self.share == _PAST_GAMMA_MAX

    @property
    def name(self) -> str:
        if self.is_closed_form:
            return str(self.floor)
        return f"gsml {self.share:g}" + (f" above {self.floor}" if self.floor else "")


PLAIN = Candidate("plain")
CANDIDATES = (
    PLAIN,
    Candidate("whitened"),
    Candidate("discriminant"),
    Candidate("discriminant", 0.1, "discriminant"),
    Candidate("discriminant", 0.01, "discriminant"),
    Candidate(None, 0.02, "rounds"),
    Candidate(None, 0.003, "rounds"),
    Candidate(None, 0.0005, "rounds"),
    Candidate("plain", 0.001, "rounds"),
)


def candidates_for(given: Supervision) -> list[Candidate]:
    return [c for c in CANDIDATES if isinstance(given, Labelled) or c.floor in (None, "plain")]


class Fitter:
    """Fits candidates to one set of points, sharing their floors, triplets and starting points."""

    def __init__(self, learner: RoundsLearner, given: Supervision) -> None:
        self._learner, self._given, self._floors = learner, given, Floors(given)
        self._found: dict[str, Relative] = {}
        self._latest: dict[str | None, Solved] = {}  # by floor

    def solved(self, candidate: Candidate, tol: float) -> Solved:
        from gsml_sdp.models import GSMLModel, MetricModel

        triplets = self._triplets(candidate.triplets)
        floor = None if candidate.floor is None else self._floor(candidate.floor)
        model = GSMLModel() if floor is None else MetricModel(floor=floor.T @ floor)
        model = replace(model, gamma=share_of_gamma_max(model, triplets, candidate.share))
        latest = self._latest.get(candidate.floor)
        # From the floor itself, a solve past gamma_max has nothing to do but certify it.
        start = getattr(model, "floor", None) if latest is None else latest.result
        solved = self._learner._solve(model, triplets, tol=tol, warm_start=start)
        self._latest.setdefault(candidate.floor, solved)
        return solved

    def rough_components(self, candidate: Candidate) -> Array:
        """Good enough to score, and cut to `n_components` as the final metric will be."""
        if candidate.is_closed_form:
            components = self._floor(str(candidate.floor))
        else:
            with quietly(ConvergenceWarning):  # a score is true whether or not the solve converged
                tol = max(self._learner.tol, ROUGH_TOL)
                components = self.solved(candidate, tol).result.components
        if candidate.floor is not None and self._learner.n_components is not None:
            components = by_spread(components, self._given)
        return components[: self._learner.n_components]

    def _floor(self, name: str) -> Array:
        return getattr(self._floors, name)

    def _triplets(self, under: str) -> Relative:
        given = self._given
        if not isinstance(given, Labelled):
            return self._learner._triplets(given)
        if under not in self._found:
            if under == "rounds":
                self._latest[None] = rough = self._learner._rough_rounds(given)
                self._found[under] = rough.data  # type: ignore[assignment]
            else:
                moved = with_points(given, given.X @ self._floor(under).T)
                self._found[under] = with_points(self._learner._triplets(moved), given.X)
        return self._found[under]
