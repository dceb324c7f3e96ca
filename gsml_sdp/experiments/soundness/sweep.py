"""Solve the problem of a case, and judge the result."""

import re
import time
import traceback
import warnings
from dataclasses import dataclass
from pathlib import Path

from gsml_sdp import solve
from gsml_sdp.experiments.soundness.cases import Case
from gsml_sdp.experiments.soundness.judges import judge

# The documented refusals. Any other error is a crash.
_NO_OPTIMUM = re.compile("has no optimum|is degenerate|infeasible|unbounded")
_BEYOND_FLOATS = re.compile("overflows at the floor|prior.*(singular|condition|definite)")
_OTHER_SOLVER = re.compile("Solvers that can|unknown solver")


@dataclass
class Outcome:
    """What became of a case. `seconds` is CPU time, with that of the twin and the judges.

    `certified` is None unless "auto" ran to the end. For D-ranking it speaks of the relaxation,
    since the rank-one gap need not close.
    """

    seed: int
    family: str
    model: str
    solver: str = "auto"
    false: tuple[str, ...] = ()
    crash: str = ""
    refused: bool = False
    certified: bool | None = None
    seconds: float = 0.0


def examine(case: Case) -> Outcome:
    """An overflow or a NaN that reaches the user as a warning counts as a crash."""
    outcome, started = Outcome(case.seed, case.family, case.model), time.process_time()
    with warnings.catch_warnings(action="ignore"):
        warnings.simplefilter("error", RuntimeWarning)
        try:
            _solve_and_judge(case, outcome)
        except Exception as error:
            _classify(error, case, outcome)
    outcome.seconds = time.process_time() - started
    return outcome


def _solve_and_judge(case: Case, outcome: Outcome) -> None:
    for outcome.solver in case.solvers:
        try:
            result = case.run(outcome.solver)
            break
        except ValueError as error:
            if outcome.solver == case.solvers[-1] or not _OTHER_SOLVER.search(str(error)):
                raise
    converged, twin = (result.relaxation or result).converged, case.twin
    outcome.certified = converged if outcome.solver == "auto" and not case.max_iter else None
    # A twin that is only a mirror image adds little to a closed gap, so most of those are spared.
    spared = converged and not twin.entry.invariant and case.seed % 4
    skip = spared or twin.entry.is_degenerate(twin.data, **twin.settings)
    outcome.false = tuple(
        judge(case, result, None if skip else solve(twin.model, twin.data, max_iter=150))
    )


def _classify(error: Exception, case: Case, outcome: Outcome) -> None:
    refusal, problem = str(error) if isinstance(error, ValueError) else "", case.problem
    if _NO_OPTIMUM.search(refusal):
        outcome.refused = problem.entry.is_degenerate(problem.data, **problem.settings)
        outcome.false = () if outcome.refused else (f"refusal is untrue: {refusal}",)
    elif _BEYOND_FLOATS.search(refusal) or (
        _OTHER_SOLVER.search(refusal) and outcome.solver != "auto"
    ):
        outcome.refused = True
    else:
        place = traceback.extract_tb(error.__traceback__)[-1]
        outcome.crash = (
            f"{type(error).__name__}: {error} ({Path(place.filename).name}:{place.lineno})"
        )
