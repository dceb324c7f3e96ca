"""What is false in a result, by exact arithmetic at its point and by its twin."""

import math
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

from gsml_sdp import Result
from gsml_sdp.experiments.soundness.cases import Case, listed
from gsml_sdp.experiments.soundness.objectives import Value

ROUNDING = Fraction(1, 10**9)  # the share by which a bound or a constraint may be missed
# Where the optimum is zero, no factor in floating point need reach it.
ROUNDED_TO_ZERO = Fraction(1, 10**18)


class Finding(NamedTuple):
    kind: str
    detail: str


def judge(case: Case, result: Result, twin: Result | None) -> list[Finding]:
    """Every false claim of `result`, and of `twin`, the result of the case's twin if it has one."""
    data, findings = listed(case.data), list[Finding]()
    for claim in filter(None, (result, result.relaxation)):
        findings += _against_own_point(claim, case.entry.value(case.model, data, claim))
    if twin is None:
        return findings
    # For D-ranking the relaxations are compared, since their intervals are the narrower.
    result, twin = result.relaxation or result, twin.relaxation or twin
    value = case.entry.value(case.twin, case.twin_data, twin)
    findings += [Finding(f"twin's {kind}", text) for kind, text in _against_own_point(twin, value)]
    return findings + list(_against_twin(result, twin, value, case.ratio))


def _against_own_point(result: Result, value: Value) -> Iterator[Finding]:
    objective, lower_bound = result.objective, result.lower_bound
    if math.isnan(objective) or math.isnan(lower_bound):
        yield Finding("bound is NaN", f"{lower_bound} to {objective}")
    if value.violation > ROUNDING:
        yield Finding("point is infeasible", f"by a share of {float(value.violation):.3g}")
    if objective != 0 or value.objective > ROUNDED_TO_ZERO:
        yield from _ordered("objective is under the exact value", value.objective, objective)
    if value.violation <= ROUNDING:
        yield from _ordered("lower bound is over the exact value", lower_bound, value.objective)
    closed = objective - lower_bound <= result.tol * max(abs(objective), abs(lower_bound))
    if (result.status == "converged" or result.converged) and not closed:
        yield Finding("convergence leaves a gap", f"{lower_bound:.12g} to {objective:.12g}")


def _against_twin(result: Result, twin: Result, value: Value, ratio: float) -> Iterator[Finding]:
    below, above = ratio * twin.lower_bound, ratio * twin.objective
    yield from _ordered("objective is under the twin's interval", below, result.objective)
    yield from _ordered("lower bound is over the twin's interval", result.lower_bound, above)
    if value.violation <= ROUNDING:
        reached = Fraction(ratio) * value.objective
        yield from _ordered("lower bound is over the twin's point", result.lower_bound, reached)


def _ordered(kind: str, low: Fraction | float, high: Fraction | float) -> Iterator[Finding]:
    """A finding, unless low <= high up to rounding."""
    if low > high and (math.isinf(high) or low > Fraction(high) + ROUNDING * abs(Fraction(high))):
        yield Finding(kind, f"{float(low):.12g} > {float(high):.12g}")
