"""Solves for code that builds on their results: Ctrl-C stops the caller too.

`solve` answers Ctrl-C with its best point, which a loop around it would take for a finished one.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from gsml_sdp.solving.compare import compare
from gsml_sdp.solving.path import solve_path
from gsml_sdp.solving.solve import solve
from gsml_solvers.core.interrupts import uninterrupted

Arguments = ParamSpec("Arguments")
Outcome = TypeVar("Outcome")


def stop_if_interrupted(outcome: Any) -> None:
    """Of a result, a path or a comparison. An outside solver may have caught the signal itself."""
    if any(result.status == "interrupted" for result in getattr(outcome, "results", [outcome])):
        raise KeyboardInterrupt


def _or_stop(function: Callable[Arguments, Outcome]) -> Callable[Arguments, Outcome]:
    @wraps(function, assigned=("__doc__",))
    def stopping(*arguments: Arguments.args, **options: Arguments.kwargs) -> Outcome:
        with uninterrupted():  # a Ctrl-C in the last step does not show in the status
            outcome = function(*arguments, **options)
        stop_if_interrupted(outcome)
        return outcome

    return stopping


solve_or_stop = _or_stop(solve)
path_or_stop = _or_stop(solve_path)
compare_or_stop = _or_stop(compare)
