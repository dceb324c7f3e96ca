"""`compare`: one problem, many solvers, side by side."""

import math
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import MISSING, dataclass, fields, replace
from typing import Any

from gsml_sdp.comparisons import Data
from gsml_sdp.errors import ConvergenceWarning
from gsml_sdp.models import Model, SMLModel
from gsml_sdp.reductions import numerical_form, presolve
from gsml_sdp.solving.choice import Solver, able_solvers, choose
from gsml_sdp.solving.conic import Conic
from gsml_sdp.solving.solve import Options, solve
from gsml_sdp.text_table import text_table
from gsml_solvers.core.certificate import relative_gap
from gsml_solvers.core.result import Result, Status

_COLUMNS = {
    "solver": "{}",
    "objective": "{:.8g}",
    "lower_bound": "{:.8g}",
    "gap": "{:.1e}",
    "error": "{:.1e}",
    "rank": "{}",
    "seconds": "{:.3f}",
    "status": "{}",
}


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The `results` of several solvers on one problem. Print it, or index it by solver name."""

    results: tuple[Result, ...]

    def __iter__(self) -> Iterator[Result]:
        return iter(self.results)

    def __len__(self) -> int:
        return len(self.results)

    def __getitem__(self, key: str | int) -> Result:
        if isinstance(key, str):
            return {result.solver: result for result in reversed(self.results)}[key]
        return self.results[key]

    @property
    def objective(self) -> float:
        """The least objective that any solver reached."""
        return min(result.objective for result in self)

    @property
    def lower_bound(self) -> float:
        """The greatest lower bound that any solver proved."""
        return max(result.lower_bound for result in self)

    @property
    def agree(self) -> bool:
        """Whether one value lies between every solver's bounds, as the optimum must."""
        return self.lower_bound <= self.objective * (1 + 1e-9)

    @property
    def verdict(self) -> str:
        if not self.agree:
            return (
                "The solvers disagree: one proves the optimum is at least "
                f"{self.lower_bound:.10g}, another reaches {self.objective:.10g}. That is a bug; "
                "please report it."
            )
        gap = relative_gap(self.objective, self.lower_bound)
        verdict = (
            f"The solvers agree: every pair of bounds contains the optimum, "
            f"which is {self.objective:.8g} to within {gap:.1e}."
        )
        if any(result.status is Status.RELAXATION_GAP for result in self):
            verdict += " The rest is the gap between rank one and its relaxation."
        short = [
            r.solver for r in self if r.status not in (Status.CONVERGED, Status.RELAXATION_GAP)
        ]
        if short:
            verdict += f"\nShort of the tolerance {self.results[0].tol:g}: {', '.join(short)}."
        return verdict

    def rows(self) -> list[dict[str, Any]]:
        """One dictionary a solver. `error` is the relative excess over the least objective."""
        return [
            {name: getattr(result, name) for name in _COLUMNS if name != "error"}
            | {
                "error": relative_gap(result.objective, self.objective),
                "status": str(result.status),
            }
            for result in self
        ]

    def __repr__(self) -> str:
        return f"{text_table(self.rows(), _COLUMNS)}\n\n{self.verdict}"


def compare(
    model: Model,
    data: Data,
    solvers: Sequence[Solver] | None = None,
    *,
    tol: float = 1e-6,
    max_iter: int | None = None,
    time_limit: float | None = None,
    progress: bool = False,
    memory_limit: float = 4.0,
) -> Comparison:
    """Solve one problem with each of `solvers`, by default all that can take it.

    The other arguments are those of `solve`, and apply to each solver. One that stops short says
    so in its status and in the verdict, in place of a warning.
    """
    options = vars(Options(tol, max_iter, time_limit, progress, memory_limit))
    memory_limit = memory_limit or math.inf
    reduction = presolve(numerical_form(model, data))
    if solvers is None:
        solvers = able_solvers(model, data, reduction, memory_limit) or ["auto"]
        if not isinstance(model, SMLModel):  # HiGHS is there for the linear program
            solvers = [name for name in solvers if name != "highs"]
    elif isinstance(solvers, str) or not len(solvers):
        raise ValueError("solvers must be a list of one or more solvers")
    methods = [choose(solver, model, data, reduction, memory_limit) for solver in solvers]

    results = []
    for solver, method in zip(solvers, methods, strict=True):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            result = None
            if not isinstance(method, Conic):  # load its compiled loops off the clock
                result = solve(model, data, solver, max_iter=1, memory_limit=memory_limit)
            if result is None or result.status is not Status.INTERRUPTED:
                result = solve(model, data, solver, **options)
        if sum(other.name == method.name for other in methods) > 1:
            result = replace(result, solver=method.name + _own_settings(method))
        results.append(result)
        if result.status is Status.INTERRUPTED:
            break
    return Comparison(tuple(results))


def _own_settings(method: Any) -> str:
    """The settings that differ from their defaults, to tell two runs of one solver apart."""
    changed = [
        f"{field.name}={getattr(method, field.name)}"
        for field in fields(method)
        if field.default is not MISSING and field.default != getattr(method, field.name)
    ]
    return f"({', '.join(changed)})" if changed else ""
