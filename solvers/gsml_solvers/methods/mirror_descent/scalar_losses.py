"""The built-in losses for one margin m, compiled and chosen by a code."""

import math

from gsml_solvers.methods.mirror_descent.divergences import compiled

HINGE, SQUARED_HINGE, EXPONENTIAL, LOGISTIC, NEGATIVE_ROOT = range(5)
LOSS_CODES = {
    "hinge": HINGE,
    "squared_hinge": SQUARED_HINGE,
    "exponential": EXPONENTIAL,
    "logistic": LOGISTIC,
    "negative_root": NEGATIVE_ROOT,
}


@compiled
def loss_and_multiplier(loss: int, margin: float) -> tuple[float, float]:
    """The loss, and minus its slope."""
    shortfall = max(1.0 - margin, 0.0)
    if loss == HINGE:
        return shortfall, 1.0 if margin < 1.0 else 0.0
    if loss == SQUARED_HINGE:
        return shortfall * shortfall / 2.0, shortfall
    if loss == EXPONENTIAL:
        value = math.exp(-margin)
        return value, value
    if loss == LOGISTIC:
        tail = math.exp(-abs(margin))
        return max(-margin, 0.0) + math.log1p(tail), (tail if margin > 0.0 else 1.0) / (1.0 + tail)
    root = math.sqrt(max(margin, 0.0))
    return -root, 0.5 / root


@compiled
def largest_multiplier(loss: int, margin: float, gain: float) -> float:
    """The safeguard against overshooting, if a multiplier of one raises the margin by `gain`.

    For the hinge this makes the step implicit: it stops on the kink.
    """
    if loss in (HINGE, SQUARED_HINGE):
        return (1.0 - margin) / gain
    if loss == NEGATIVE_ROOT:
        return (4.0 * gain) ** (-1.0 / 3.0)  # the implicit step from a margin of zero
    return (1.0 + max(-margin, 0.0)) / gain
