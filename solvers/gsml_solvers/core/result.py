"""What a solve returns."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from importlib import import_module
from typing import Any, NamedTuple

from gsml_solvers.arrays import Array
from gsml_solvers.core.metric import Iterate, Shifted


def relative_gap(objective: float, lower_bound: float) -> float:
    """The distance between the bounds, over the larger of their sizes."""
    if objective <= lower_bound:
        return 0.0
    size = max(abs(objective), abs(lower_bound))
    return (objective - lower_bound) / size if size < math.inf else math.inf


class Status(StrEnum):
    """Why a solve ended."""

    CONVERGED = "converged"
    MAX_ITER = "max_iter"
    TIME_LIMIT = "time_limit"
    INTERRUPTED = "interrupted"
    STALLED = "stalled"  # the solver ended, or could go no further, with the gap still open
    UNPROVEN = "unproven"  # a guess does not close the gap, or the model has no certificate
    RELAXATION_GAP = "relaxation_gap"  # the relaxation is solved; the rank-one answer lies above


class _Bounds(NamedTuple):
    iteration: int
    seconds: float
    objective: float
    lower_bound: float
    gap: float


class Record(_Bounds):
    """The best bounds known after an iteration, and the objective of that iterate itself.

    The last is inf where a step has failed, and NaN where it was not kept, as in a model file.
    It is an attribute only, since programs unpack a record as five values.
    """

    iterate_objective = math.nan

    def having(self, iterate_objective: float) -> Record:
        self.iterate_objective = iterate_objective
        return self


@dataclass(frozen=True, eq=False)
class Result:
    """A learned metric with proof of its quality: lower_bound <= optimum <= objective.

    `objective` is recomputed at the returned W. `history` holds the best bounds over time, and
    for D-ranking `relaxation` holds the result of the convex problem that bounds it.
    `failure_probability` is the most that the chance of a wrong `lower_bound` can be: zero, unless
    there were too many features for a D x D matrix.
    """

    objective: float
    lower_bound: float
    status: Status
    tol: float
    solver: str
    iterations: int
    seconds: float
    history: tuple[Record, ...]
    _iterate: Iterate
    _has_threshold: bool = False
    relaxation: Result | None = field(default=None, kw_only=True)
    failure_probability: float = field(default=0.0, kw_only=True)
    _unlisted: Any = field(default=None, kw_only=True)

    @property
    def gap(self) -> float:
        """(objective - lower_bound) / max(|objective|, |lower_bound|)."""
        return relative_gap(self.objective, self.lower_bound)

    @property
    def converged(self) -> bool:
        """Whether gap <= tol."""
        return bool(self.gap <= self.tol)

    @cached_property
    def W(self) -> Array:
        """The (D, D) matrix of the squared distance (x - z)' W (x - z), made on request."""
        return self._iterate.metric.matrix()

    @property
    def components(self) -> Array:
        """The (rank, D) map with W = components' components, strongest direction first."""
        if not self._iterate.metric.definite:
            raise ValueError(
                'this W has negative eigenvalues, so no components; use psd=True or cone="psd"'
            )
        return self._iterate.metric.factor

    @property
    def components_above_floor(self) -> Array:
        """The C with W = floor I + C'C, for a model whose floor is a number."""
        if not isinstance(metric := self._iterate.metric, Shifted):
            raise ValueError(
                "this needs a model with a positive number as its floor, on the PSD cone"
            )
        return metric.above.factor

    @property
    def rank(self) -> int:
        return self._iterate.metric.rank

    @property
    def threshold(self) -> float | None:
        """The squared distance that divides similar from dissimilar, if the model has one."""
        return float(self._iterate.threshold) if self._has_threshold else None

    @property
    def multipliers(self) -> Array | None:
        """The dual guess behind `lower_bound`, one a comparison.

        For `Triplets.all_impostors` it is a SciPy sparse array, in the order of `to_triplets()`.
        """
        return self._iterate.multipliers if self._iterate.support is None else self._unlisted

    def __repr__(self) -> str:
        return (
            f"Result({self.status}, objective={self.objective:.8g}, "
            f"lower_bound={self.lower_bound:.8g}, gap={self.gap:.1e}, rank={self.rank}, "
            f"solver={self.solver!r})"
        )

    def to_frame(self) -> Any:
        """The history, as a pandas DataFrame."""
        return import_module("gsml_sdp.display").frame(self.history)

    def _repr_html_(self) -> str:
        return import_module("gsml_sdp.display").result_html(self)
