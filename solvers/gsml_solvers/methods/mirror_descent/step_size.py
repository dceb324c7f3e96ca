"""Step sizes from the data. `state` is a record of `kernel.STATE`."""

import math
from typing import Any

from gsml_solvers.methods.mirror_descent.divergences import FROBENIUS, compiled, to_mirror

_OPENING = 32  # the samples that settle the scale at which a stream starts
_MISFIT = math.log(5.0)


@compiled
def natural_step(state: Any, norm: float, noise: float, linear: float, quadratic: float) -> float:
    """The step at which `noise` and this regulariser together move M by its own size."""
    size = max(norm, state.threshold / state.unit)
    slope = linear + 2.0 * quadratic * size
    radius = size ** (state.divergence / 2.0)
    speed = math.sqrt(noise + (slope * size / radius) ** 2)
    return radius / speed if speed > 0.0 else 0.0


@compiled
def anytime_step(state: Any, norm: float, noise: float) -> float:
    """The natural step of one sample, over the root of the number of samples so far."""
    if state.measured == 0.0:
        return 0.0
    state.noise = _recent_mean(state, state.noise, noise)
    return natural_step(state, norm, state.noise, state.linear, 0.0) / math.sqrt(state.measured)


@compiled
def _recent_mean(state: Any, mean: float, newest: float) -> float:
    """Update a mean with weights near t^2, which forgets a bad start."""
    share = 3.0 / (state.measured + 2.0)
    return (1.0 - share) * mean + share * newest


@compiled
def learn_unit(state: Any, length: float) -> None:
    """Take a sample's u'u into the mean, and into the scale of the starting M.

    An M of the wrong scale is slow to recover. So the stream starts again whenever the geometric
    mean of its opening samples has moved far from the one that it started with.
    """
    if length == 0.0:
        return
    if state.opened < _OPENING:
        state.opened += 1
        state.log_length += (math.log(length) - state.log_length) / state.opened
        if state.opened == 1 or abs(state.log_length - state.log_start) > _MISFIT:
            state.count, state.measured, state.log_start = 0, 0.0, state.log_length
            if state.divergence != FROBENIUS:
                state.rest = to_mirror(state.divergence, math.exp(-state.log_start))
    state.measured += 1.0
    state.unit = _recent_mean(state, state.unit, length)
