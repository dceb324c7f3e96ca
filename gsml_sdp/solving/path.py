"""The regularisation path: one model at many values of gamma."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from gsml_sdp import checks
from gsml_sdp.checks import Array, Indices
from gsml_sdp.comparisons import Data
from gsml_sdp.io import display
from gsml_sdp.models import Model
from gsml_sdp.result import Result, result_row
from gsml_sdp.solving.choice import Solver
from gsml_sdp.solving.gamma_max import NoGammaMax, critical_gamma
from gsml_sdp.solving.preparation import Prepared, Unproven, prepare
from gsml_sdp.solving.solve import Options, as_interrupted, solve_prepared, warn_if_short
from gsml_solvers.core.history import Status
from gsml_solvers.core.interrupts import noting_interrupts
from gsml_solvers.threads import solver_threads

_COLUMNS = {"gamma": "{:.4g}", "objective": "{:.8g}", "gap": "{:.1e}", "rank": "{}", "status": "{}"}


@dataclass(frozen=True, eq=False, repr=False)
class GammaPath(Sequence[Result]):
    """A sequence of certified results, one for each gamma. `solve_path` returns one.

    Attributes
    ----------
    gammas : ndarray
        The values of gamma.
    results : tuple of Result
        The result at each. Indexing the path, or looping over it, gives the same.

    Examples
    --------
    >>> from gsml_sdp import Triplets, solve_path
    >>> from gsml_sdp.models import GSMLModel
    >>> data = Triplets([[0.0], [1.0], [3.0]], [[0, 1, 2]])
    >>> solve_path(GSMLModel(), data, gammas=3, min_ratio=0.25).gammas.round(6).tolist()
    [8.0, 4.0, 2.0]
    """

    gammas: Array
    results: tuple[Result, ...]

    def __len__(self) -> int:
        return len(self.results)

    def __getitem__(self, index: Any) -> Any:
        return self.results[index]

    @property
    def objectives(self) -> Array:
        """The objective at each gamma."""
        return np.array([result.objective for result in self])

    @property
    def gaps(self) -> Array:
        """The certified gap at each gamma."""
        return np.array([result.gap for result in self])

    @property
    def ranks(self) -> Indices:
        """The rank of W at each gamma."""
        return np.array([result.rank for result in self])

    def _rows(self) -> list[dict[str, Any]]:
        return [{"gamma": g} | result_row(r) for g, r in zip(self.gammas, self, strict=True)]

    def __repr__(self) -> str:
        return display.text_table(self._rows(), _COLUMNS)

    def to_frame(self) -> Any:
        """List the results.

        Returns
        -------
        pandas.DataFrame
            One row for each gamma, with its bounds, rank, time and status.
        """
        return display.frame(self._rows())

    def _repr_html_(self) -> str:
        return display.html(self._rows(), _COLUMNS)


def solve_path(
    model: Model,
    data: Data,
    gammas: int | Sequence[float] | Array = 20,
    solver: Solver = "auto",
    *,
    min_ratio: float = 1e-3,
    tol: float = 1e-6,
    max_iter: int | None = None,
    time_limit: float | None = None,
    progress: bool = False,
    memory_limit: float = 4.0,
) -> GammaPath:
    """Solve a model at many values of gamma, starting each solve from the one before.

    Parameters
    ----------
    model : Model
        The model. Its own gamma plays no part.
    data : Triplets, Quadruplets or Pairs
        Its comparisons.
    gammas : int or array_like, default 20
        A count spaces the values evenly on a log scale, from `gamma_max` down. Given values are
        solved from the largest down, and returned in the order given.
    solver : str, settings or callable, default "auto"
        As for `solve`.
    min_ratio : float, default 1e-3
        With a count of gammas, the smallest of them as a share of `gamma_max`.
    tol, max_iter, time_limit, progress, memory_limit
        As for `solve`. They apply to each gamma.

    Returns
    -------
    GammaPath
        The results. After Ctrl-C it holds the gammas that were reached.

    Examples
    --------
    >>> from gsml_sdp import Triplets, solve_path
    >>> from gsml_sdp.models import GSMLModel
    >>> data = Triplets([[0.0], [1.0], [3.0]], [[0, 1, 2]])
    >>> path = solve_path(GSMLModel(), data, gammas=[16, 4, 1])
    >>> path.objectives.round(4).tolist(), path.ranks.tolist()
    ([1.0, 0.5, 0.125], [0, 1, 1])
    """
    options = Options(tol, max_iter, time_limit, progress, memory_limit)
    with noting_interrupts() as interruption, solver_threads():
        prepared = prepare(model, data, options.room(solver, time.perf_counter()))
        if isinstance(gammas, Integral):
            values = _grid(prepared, checks.positive_integer("gammas", gammas), min_ratio)
        else:
            values = np.array(gammas, dtype=float)
            if values.ndim != 1 or not len(values):
                raise ValueError("gammas must be a count, or a list of one or more values")
        instances = [model._at_gamma(float(gamma)) for gamma in values]

        results, start = {}, None
        for index in np.argsort(-values, kind="stable"):
            started, instance = time.perf_counter(), instances[index]
            reweighted = (
                prepared.reweighted(instance, data) if isinstance(prepared, Prepared) else None
            )
            if reweighted is None:
                start = None
            result, best = solve_prepared(
                reweighted or prepare(instance, data, options.room(solver, started)),
                solver,
                options,
                start,
                started,
                interruption,
            )
            results[index], start = result, best()
            warn_if_short(result)
            if result.status is Status.INTERRUPTED:
                break
    if interruption.requested:
        results[index] = as_interrupted(results[index])
    reached = sorted(results)
    return GammaPath(values[reached], tuple(results[index] for index in reached))


def _grid(prepared: Prepared | Unproven, count: int, min_ratio: float) -> Array:
    if not checks.positive_number("min_ratio", min_ratio) < 1:
        raise ValueError(f"min_ratio must be less than 1, not {min_ratio}")
    try:
        if not 0 < (limit := critical_gamma(prepared)) < np.inf:
            raise NoGammaMax(f"it is {limit:g}")
    except NoGammaMax as reason:
        raise ValueError(
            f"{prepared.name} has no finite, positive gamma_max on these data for the path "
            f"to start from ({reason}); pass the values of gamma"
        ) from None
    return limit * np.geomspace(1, min_ratio, count)
