"""The outcome of a check, and the rule that reaches it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from gsml_sdp.models import Model

ModelAtGamma = Callable[[float], Model]

TOLERANCE = 1e-5


@dataclass(frozen=True)
class Check:
    """A claim that one value stands in some relation to another, and whether it held.

    Attributes
    ----------
    name : str
        Which claim it is.
    left, right : float
        The values of its two sides.
    relation : {"=", "<=", "<"}
        How the left side should stand to the right.
    passed : bool or None
        None if these data are no evidence either way.
    sentence : str
        What the two sides are or, if nothing was decided, why not.

    Examples
    --------
    >>> from gsml_sdp.theory import check_counterexample
    >>> check = check_counterexample()
    >>> round(check.left, 3), check.relation, round(check.right, 3), check.verdict
    (0.167, '<', 2.0, 'passed')
    """

    name: str
    left: float
    relation: Literal["=", "<=", "<"]
    right: float
    passed: bool | None
    sentence: str

    @property
    def difference(self) -> float:
        """left - right."""
        return self.left - self.right

    @property
    def verdict(self) -> str:
        """One of "passed", "FAILED" and "no evidence"."""
        return {True: "passed", False: "FAILED", None: "no evidence"}[self.passed]


class Side(NamedTuple):
    """A computed value, and the interval in which the true one lies."""

    value: float
    lower: float
    upper: float

    @classmethod
    def exact(cls, value: float) -> "Side":
        return cls(value, value, value)


def judge(
    name: str,
    left: Side,
    relation: Literal["=", "<="],
    right: Side,
    sentence: str,
    *,
    vacuous: bool = False,
) -> Check:
    """Fail only on intervals that contradict the claim, so that a weak solve raises no alarm.

    `vacuous` says that W = 0 is optimal, where all models of a kind have the same objective.
    """
    refuted = exceeds(left.lower, right.upper)
    if relation == "=":
        refuted = refuted or exceeds(right.lower, left.upper)
        shown = close(left.value, right.value)
    else:
        shown = left.upper <= right.lower * (1 + TOLERANCE)

    passed: bool | None = None
    if refuted:
        passed = False
    elif vacuous:
        sentence = "W = 0 is optimal at this gamma, so the sides agree trivially; lower gamma."
    elif shown:
        passed = True
    else:
        sentence = (
            "A solver fell short of the accuracy needed to decide; "
            "scale the features, or try a gamma nearer to 1."
        )
    return Check(name, float(left.value), relation, float(right.value), passed, sentence)


def exceeds(first: float, second: float) -> bool:
    return bool(first > second + TOLERANCE * abs(second))


def close(first: float, second: float) -> bool:
    return bool(abs(first - second) <= TOLERANCE * min(abs(first), abs(second)))
