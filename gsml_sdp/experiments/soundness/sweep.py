"""Solve the problem of each seed, and judge the result."""

import re
import traceback
from dataclasses import dataclass, replace
from pathlib import Path

import cvxpy as cp

from gsml_sdp import ConvergenceWarning, ZeroMetricWarning, solve
from gsml_sdp.errors import quietly
from gsml_sdp.experiments.soundness.cases import TOL, Case, draw, listed
from gsml_sdp.experiments.soundness.judges import Finding, judge

# The documented refusals. Any other error is a crash.
_DEGENERATE = re.compile("has no optimum|is degenerate")
_OTHER_SOLVER = re.compile("Solvers that can")


@dataclass(frozen=True)
class Outcome:
    """`certified` is None unless `auto` ran to the end without CVXPY.

    For D-ranking it speaks of the relaxation, since the rank-one gap need not close.
    """

    seed: int
    family: str
    model: str
    description: str
    false: tuple[Finding, ...] = ()
    crash: Finding | None = None
    refused: bool = False
    by_cvxpy: bool = False
    certified: bool | None = None

    @property
    def failures(self) -> tuple[Finding, ...]:
        return self.false if self.crash is None else (*self.false, self.crash)


def examine(seed: int) -> Outcome:
    case = draw(seed)
    outcome = Outcome(seed, case.family, case.name, str(case))
    try:
        with quietly(ConvergenceWarning, ZeroMetricWarning):
            return _solved(case, outcome)
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        where = f"{Path(place.filename).name}:{place.lineno}"
        return replace(outcome, crash=Finding(type(error).__name__, f"{error} ({where})"))


def _solved(case: Case, outcome: Outcome) -> Outcome:
    try:
        result = solve(case.model, case.data, **case.options)
    except ValueError as error:
        if _DEGENERATE.search(str(error)):
            if not case.entry.is_degenerate(case.model, listed(case.data)):
                return replace(outcome, false=(Finding("refusal is untrue", str(error)),))
        elif case.solver == "auto" or not _OTHER_SOLVER.search(str(error)):
            raise
        return replace(outcome, refused=True)
    degenerate = case.entry.is_degenerate(case.twin, case.twin_data)
    twin = None if degenerate else solve(case.twin, case.twin_data, tol=TOL)
    by_cvxpy = result.solver.upper() in cp.settings.SOLVERS
    counted = case.solver == "auto" and case.max_iter is None and not by_cvxpy
    return replace(
        outcome,
        false=tuple(judge(case, result, twin)),
        by_cvxpy=by_cvxpy,
        certified=(result.relaxation or result).converged if counted else None,
    )
