"""The distance that best divides similar pairs from dissimilar ones."""

from typing import Any

import numpy as np

from gsml_sdp import checks
from gsml_sdp.checks import Array, Indices


def checked_calibration(params: Any) -> dict[str, Any]:
    """`fit`'s `calibration_params`, tried on two pairs so that a mistake costs no solve."""
    params = {} if params is None else params
    if not isinstance(params, dict) or set(params) - {"strategy", "min_rate", "beta"}:
        raise ValueError(
            f"calibration_params must be a dict of strategy, min_rate and beta, not {params!r}"
        )
    best_threshold(np.array([1.0, 2.0]), np.array([1, -1]), np.ones(2), **params)
    return dict(params)


def best_threshold(
    distances: Array,
    labels: Indices,
    weights: Array,
    strategy: str = "accuracy",
    min_rate: float | None = None,
    beta: float = 1.0,
) -> float:
    """The best cut, halfway between two of `distances`; pairs up to it count as similar.

    Where it is best to accept no pair, it lies below them all, and may be negative.
    """
    checks.one_of("strategy", strategy, ("accuracy", "f_beta", "max_tpr", "max_tnr"))
    counted = weights > 0
    distances, labels, weights = distances[counted], labels[counted], weights[counted]
    values, places = np.unique(distances, return_inverse=True)
    below = values[0] / 2 if values[0] > 0 else -1.0
    halfway = (values[:-1] + values[1:]) / 2
    cuts = np.concatenate(
        [[below], np.where(halfway < values[1:], halfway, values[:-1]), values[-1:]]
    )
    hits, false_alarms = (
        np.append(0, np.bincount(places, weights * (labels == sign)).cumsum()) for sign in (1, -1)
    )
    similar, dissimilar = hits[-1], false_alarms[-1]
    if strategy == "accuracy":
        return float(cuts[np.argmax(hits - false_alarms)])
    if not (similar and dissimilar):
        raise ValueError(f"strategy {strategy!r} needs both similar and dissimilar pairs")
    if strategy == "f_beta":
        weight = checks.positive_number("beta", beta, zero_allowed=True) ** 2
        merit = hits[1:] / (weight * similar + hits[1:] + false_alarms[1:])
        return float(cuts[1 + np.argmax(merit)])
    if min_rate is None or checks.positive_number("min_rate", min_rate, zero_allowed=True) > 1:
        raise ValueError(f"strategy {strategy!r} needs a min_rate from 0 to 1, not {min_rate}")
    tpr, tnr = hits / similar, (dissimilar - false_alarms) / dissimilar
    wanted, bounded = (tpr, tnr) if strategy == "max_tpr" else (tnr, tpr)
    return float(cuts[np.lexsort((bounded, wanted, bounded >= min_rate))[-1]])
