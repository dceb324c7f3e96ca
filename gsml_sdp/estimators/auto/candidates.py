"""The candidates. Each is GSML above some floor or none, at some share of its `gamma_max`."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from gsml_sdp.checks import Array
from gsml_sdp.comparisons import Relative
from gsml_sdp.estimators.auto.floors import Floors
from gsml_sdp.estimators.columns import total_variance
from gsml_sdp.estimators.inputs import Labelled, Supervision, with_points
from gsml_sdp.estimators.mining import SHARE, Miner
from gsml_sdp.estimators.solves import Solved, Solves, by_spread

_PAST_GAMMA_MAX = 2.0  # where the floor itself is the optimum


class Candidate(NamedTuple):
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
        solved = f"gsml {self.share:g}" + (f" above {self.floor}" if self.floor else "")
        return str(self.floor) if self.is_closed_form else solved


PLAIN = Candidate("plain")
CANDIDATES = (
    PLAIN,
    Candidate("whitened"),
    Candidate("discriminant"),
    Candidate("discriminant", 0.1, "discriminant"),
    Candidate("discriminant", 0.01, "discriminant"),
    Candidate(None, 0.02, "rounds"),
    Candidate(None, SHARE, "rounds"),
    Candidate(None, 0.0005, "rounds"),
    Candidate("plain", 0.001, "rounds"),
)


@dataclass
class Fitter:
    """Fits candidates to one set of points, sharing their floors, triplets and starting points.

    The starting points save about a fifth of `AutoMetric`'s time.
    """

    given: Supervision
    miner: Miner
    solves: Solves
    n_components: int | None = None
    _found: dict[str, Relative] = field(default_factory=dict, init=False)
    _latest: dict[str | None, Solved] = field(default_factory=dict, init=False)  # by floor

    def candidates(self) -> list[Candidate]:
        classes = isinstance(self.given, Labelled)
        return [c for c in CANDIDATES if classes or c.floor in (None, "plain")]

    def solved(self, candidate: Candidate, rough: bool = False) -> Solved:
        from gsml_sdp.models import GSMLModel, MetricModel

        triplets = self._triplets(candidate.triplets)
        floor = getattr(self._floors, candidate.floor) if candidate.floor else None
        model = GSMLModel() if floor is None else MetricModel(floor=floor.T @ floor)
        model = self.solves.with_gamma(model, triplets, candidate.share)
        # From the floor itself, a solve past gamma_max has nothing to do but certify it.
        latest = self._latest.get(candidate.floor)
        start = latest.result if latest else getattr(model, "floor", None)
        solved = self.solves.solve(model, triplets, rough=rough, warm_start=start)
        self._latest.setdefault(candidate.floor, solved)
        return solved

    def plain_unprojected(self) -> Solved:
        """The problem of `PLAIN`, posed so that it needs no D x D matrix."""
        from gsml_sdp.models import MetricModel

        triplets = self.miner.triplets(self.given)
        model = MetricModel(floor=1 / total_variance(self.given.X))
        return self.solves.solve(self.solves.with_gamma(model, triplets, PLAIN.share), triplets)

    def rough_factor(self, candidate: Candidate) -> Array:
        """Good enough to score, and cut to `n_components` as the final metric will be."""
        if candidate.is_closed_form:
            factor = getattr(self._floors, str(candidate.floor))
        else:
            factor = self.solved(candidate, rough=True).result.components
        if candidate.floor and self.n_components:
            factor = by_spread(factor, self.given)
        return factor[: self.n_components]

    @cached_property
    def _floors(self) -> Floors:
        return Floors(self.given)

    def _triplets(self, under: str) -> Any:
        given = self.given
        if under == "rounds" and under not in self._found:
            self._latest[None] = self.miner.rounds(given, self.solves)
            self._found[under] = self._latest[None].data
        if under not in self._found:
            moved = with_points(given, given.X @ getattr(self._floors, under).T)
            self._found[under] = with_points(self.miner.triplets(moved), given.X)
        return self._found[under]
