"""What is false in a result, by exact arithmetic at its point and by its twin."""

import math
from collections.abc import Iterator
from fractions import Fraction

from gsml_sdp import Result
from gsml_sdp.experiments.soundness.cases import Case
from gsml_sdp.experiments.soundness.exact import to_decimal
from gsml_sdp.experiments.soundness.objectives import ROUNDING, Value
from gsml_sdp.validation.proof.rational import fraction

# Where the optimum is zero, no factor in floating point need reach it.
ROUNDED_TO_ZERO = Fraction(1, 10**18)


def judge(case: Case, result: Result, twin: Result | None = None) -> Iterator[str]:
    """Every false claim of `result`, and of `twin`, the result of the case's twin if it has one."""
    for claim in filter(None, (result, result.relaxation)):
        yield from _against_own_point(claim, case.problem.value(claim))
    if twin is None:
        return
    # For D-ranking the relaxations are compared, since their intervals are the narrower.
    result, twin = result.relaxation or result, twin.relaxation or twin
    yield from (f"twin's {finding}" for finding in _against_own_point(twin, case.twin.value(twin)))
    below, above = case.ratio * twin.lower_bound, case.ratio * twin.objective
    yield from _ordered("objective is under the twin's interval", below, result.objective)
    yield from _ordered("lower bound is over the twin's interval", result.lower_bound, above)


def _against_own_point(result: Result, value: Value) -> Iterator[str]:
    objective, lower_bound = result.objective, result.lower_bound
    if math.isnan(objective) or math.isnan(lower_bound):
        yield f"bound is NaN: {lower_bound} to {objective}"
    # An infinite objective says that no feasible point was found.
    if value.violation > ROUNDING and objective < math.inf:
        yield f"point is infeasible: by a share of {to_decimal(value.violation):.3g}"
    yield from _ordered("objective is under the exact value", fraction(value.objective), objective)
    # Outside the constraints, however slightly, the exact value may be under the optimum.
    reached = objective if value.violation else fraction(value.objective)
    yield from _ordered("lower bound is over the point's value", lower_bound, reached)
    closed = (
        objective - lower_bound <= result.tol * max(abs(objective), abs(lower_bound)) < math.inf
    )
    if (result.status == "converged" or result.converged) and not closed:
        yield f"convergence leaves a gap: {lower_bound:.12g} to {objective:.12g}"


def _ordered(kind: str, low: Fraction | float, high: Fraction | float) -> Iterator[str]:
    """A finding, unless low <= high up to rounding."""
    allowed = high * fraction(1 + ROUNDING if high > 0 else 1 - ROUNDING)
    if low > (allowed or ROUNDED_TO_ZERO):
        shown = (to_decimal(x) if isinstance(x, Fraction) else x for x in (low, high))
        yield "{}: {:.12g} > {:.12g}".format(kind, *shown)
