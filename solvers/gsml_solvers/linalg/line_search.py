"""A line search on slopes alone, which stay accurate long after differences of values do not."""

from collections.abc import Callable

import numpy as np


def line_search(slope_at: Callable[[float], float], first_slope: float) -> float:
    """A step at which the slope has nearly vanished, and the last one tried; zero on failure."""
    low, low_slope, high, high_slope, step = 0.0, first_slope, np.inf, np.inf, 1.0
    for tries in range(70):
        slope = slope_at(step)
        if abs(slope) <= -0.1 * first_slope:
            return step
        if slope < 0:
            low, low_slope = step, slope
        else:
            high, high_slope = step, slope if np.isfinite(slope) else np.inf
        if high == np.inf:
            step *= min(4.0, first_slope / (first_slope - slope)) if slope > first_slope else 4.0
        elif low and tries > 3 and tries % 2:  # interpolation crawls toward a sharp kink
            step = (low + high) / 2
        else:
            step = low + (high - low) * min(0.9, max(0.1, low_slope / (low_slope - high_slope)))
    return 0.0
