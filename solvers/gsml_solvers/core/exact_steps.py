"""The two searches along a line that can be done exactly: in the scale of W, and in mu."""

import numpy as np

from gsml_solvers.arrays import Array
from gsml_solvers.core.loss import Losses

_FAR_PAST_THE_BEND = 64.0  # a margin at which every loss is as good as straight


def best_kink(loss: Losses, margins: Array, slope: float) -> float:
    """The s >= 0 that minimises sum_t w_t [k_t - s m_t]+ + s slope: zero, or a kink k_t / m_t."""
    gains = loss.weights * margins
    slope -= gains[np.where(loss.kinks == 0, margins < 0, loss.kinks > 0)].sum()
    if slope >= 0:
        return 0.0
    crossing = margins * loss.kinks > 0
    kinks = (loss.kinks[crossing] if np.ndim(loss.kinks) else loss.kinks) / margins[crossing]
    if loss.plain:  # sorting values is several times quicker than finding their order
        kinks.sort()
        rises = loss.kinks / kinks
    else:
        order = np.argsort(kinks)
        kinks, rises = kinks[order], np.abs(gains[crossing])[order]
    if not len(kinks):
        return 1.0
    turn = min(int(np.searchsorted(np.cumsum(rises), -slope)), len(kinks) - 1)
    # Step past the kink by rounding's width, so that the comparison on it costs nothing.
    return float((1 + 1e-14) * kinks[turn])


def best_threshold(
    loss: Losses, margins: Array, signs: Array, lowest: float
) -> tuple[float, Array]:
    """The mu >= `lowest` that minimises the loss of m_t + y_t mu, and the multipliers there."""
    sides, counts, values = signs, signs, margins
    if loss.plain and not margins.any():  # only the sizes of the two classes count
        sides, values = np.array([1.0, -1.0]), np.zeros(2)
        counts = np.array([np.count_nonzero(signs > 0), -np.count_nonzero(signs < 0)])
    high = _FAR_PAST_THE_BEND + np.abs(margins + loss.offsets).max(initial=0.0)
    low = max(lowest, -high)
    for _ in range(60):
        middle = (low + high) / 2
        falling = counts @ loss.multipliers(values + sides * middle) > 0
        low, high = (middle, high) if falling else (low, middle)
    # At a kink, take the larger multiplier of each side; the certificate balances the two.
    return low, loss.multipliers(margins + np.where(signs > 0, low, -high) - 1e-12)
