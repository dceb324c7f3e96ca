"""The compiled per-sample loop: lines 4 to 13 of the poster's algorithm."""

import math
from typing import Any

import numpy as np

from gsml_solvers.arrays import Array, Indices
from gsml_solvers.linalg.rank_one_kernel import update_in_place
from gsml_solvers.linalg.short_vectors import dot
from gsml_solvers.methods.first_order.divergences import (
    BURG,
    FROBENIUS,
    VON_NEUMANN,
    compiled,
    from_mirror,
    longest_move,
    moved_threshold,
    response,
    shrunk,
    to_mirror,
)

HINGE, SQUARED_HINGE, EXPONENTIAL, LOGISTIC, NEGATIVE_ROOT = range(5)
LOSS_CODES = {
    "hinge": HINGE,
    "squared_hinge": SQUARED_HINGE,
    "exponential": EXPONENTIAL,
    "logistic": LOGISTIC,
    "negative_root": NEGATIVE_ROOT,
}
STATE = np.dtype(
    [
        ("divergence", np.intp),
        ("loss", np.intp),
        ("linear", float),  # a sample's regulariser is linear tr M + quadratic |M|^2
        ("quadratic", float),
        ("count", np.intp),  # the explicit eigenpairs of psi'(M)
        ("rest", float),  # its eigenvalue along every other direction
        ("threshold", float),  # at least one; mu is this plus the offset
        ("offset", float),
        ("unit", float),  # a typical u'u; mu steps as an eigenvalue mu / unit of M would
        ("measured", float),  # the samples of a stream that `unit` was measured on
        ("noise", float),  # squared gradients in psi's local norm: an epoch's sum, a stream's mean
        ("opened", np.intp),  # a stream's opening samples, their mean log u'u, and the start's
        ("log_length", float),
        ("log_start", float),
    ],
    align=True,
)
_LOG_RANGE = 40.0  # an eigenvalue this far below the largest is lost in rounding anyway
_LOG_FLOOR = -600.0
_CONDITION = 1e14
_OPENING = 32  # the samples that settle the scale at which a stream starts
_MISFIT = math.log(5.0)


@compiled
def sweep(
    states: np.ndarray,
    images: Array,
    vectors: Array,
    points: Array,
    triplets: Indices,
    far_anchors: Indices,
    signs: Array,
    weights: Array,
    offsets: Array,
    rates: Array,
    adaptive: bool,
    work: tuple,
) -> tuple[Array, Array]:
    """Step on each triplet in turn. Returns the regularised losses met, and the multipliers used.

    `rates` are the step sizes; or, if `adaptive`, multiples of `_anytime_step`.
    """
    state = states[0]
    divergence, dimension = state.divergence, points.shape[1]
    losses, multipliers = np.empty(len(triplets)), np.zeros(len(triplets))
    near, far, values = np.empty(dimension), np.empty(dimension), np.empty(dimension)
    for t in range(len(triplets)):
        for c in range(dimension):
            near[c] = points[triplets[t, 0], c] - points[triplets[t, 1], c]
            far[c] = points[far_anchors[t], c] - points[triplets[t, 2], c]
        near_near, far_far, near_far = dot(near, near), dot(far, far), dot(near, far)
        if adaptive:
            _learn_unit(state, max(near_near, far_far))
        rest, trace, square = _spectrum(state, images, values)
        d_near, d_far, d_both = rest * near_near, rest * far_far, rest * near_far
        for i in range(state.count):
            along_near, along_far = dot(vectors[i], near), dot(vectors[i], far)
            d_near += (values[i] - rest) * along_near * along_near
            d_far += (values[i] - rest) * along_far * along_far
            d_both += (values[i] - rest) * along_near * along_far
        d_near, d_far = max(d_near, 0.0), max(d_far, 0.0)
        margin = d_far - d_near + signs[t] * (state.threshold + state.offset) + offsets[t]
        loss, multiplier = _loss_and_multiplier(state.loss, margin)
        multiplier *= weights[t]
        losses[t] = weights[t] * loss + state.linear * trace + state.quadratic * square

        unit, threshold = abs(signs[t]) * state.unit, abs(signs[t]) * state.threshold
        sides = response(divergence, near_near, d_near) + response(divergence, far_far, d_far)
        overlap = response(divergence, near_far, d_both)
        gain = max(sides - 2.0 * overlap, 1e-3 * sides) + response(divergence, unit, threshold)
        step = rates[t]
        if adaptive:
            step *= _anytime_step(state, math.sqrt(square), min(multiplier, 1.0) ** 2 * gain)

        if multiplier > 0.0 and gain > 0.0 and step > 0.0:
            move = step * min(multiplier, _largest_multiplier(state.loss, margin, step * gain))
            move = min(move, longest_move(divergence, far_far, d_far))
            if signs[t] > 0.0:
                move = min(move, longest_move(divergence, unit, threshold))
            multipliers[t] = move / step
            if not adaptive:
                state.noise += multipliers[t] ** 2 * gain
            if near_near > 0.0:
                state.count = update_in_place(
                    images, vectors, state.count, state.rest, -move, near, work
                )
            if far_far > 0.0:
                state.count = update_in_place(
                    images, vectors, state.count, state.rest, move, far, work
                )
            if signs[t] != 0.0:
                rise = signs[t] * move * state.unit**divergence
                state.threshold = moved_threshold(divergence, state.threshold, rise)
        shrink(state, images, step * state.linear, step * state.quadratic)
    return losses, multipliers


@compiled
def shrink(state: Any, images: Array, linear: float, quadratic: float) -> None:
    """Apply the regulariser to the descending `images`, and keep M inside the cone."""
    divergence, count = state.divergence, state.count
    for i in range(count):
        images[i] = shrunk(divergence, images[i], linear, quadratic)
    state.rest = shrunk(divergence, state.rest, linear, quadratic)
    if divergence == FROBENIUS:
        while state.count > 0 and images[state.count - 1] == 0.0:
            state.count -= 1
    elif divergence == VON_NEUMANN:
        floor = max((images[0] if count else state.rest) - _LOG_RANGE, _LOG_FLOOR)
        state.rest = max(state.rest, floor)
        for i in range(count):
            images[i] = max(images[i], floor)
    elif divergence == BURG:
        # Rounding errs in proportion to the largest eigenvalue of the inverse.
        for i in range(count):
            images[i] = min(images[i], images[count - 1] / _CONDITION)


@compiled
def _loss_and_multiplier(loss: int, margin: float) -> tuple[float, float]:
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
def _largest_multiplier(loss: int, margin: float, gain: float) -> float:
    """The safeguard against overshooting, if a multiplier of one raises the margin by `gain`.

    For the hinge this makes the step implicit: it stops on the kink.
    """
    if loss in (HINGE, SQUARED_HINGE):
        return (1.0 - margin) / gain
    if loss == NEGATIVE_ROOT:
        return (4.0 * gain) ** (-1.0 / 3.0)  # the implicit step from a margin of zero
    return (1.0 + max(-margin, 0.0)) / gain


@compiled
def natural_step(state: Any, norm: float, noise: float, linear: float, quadratic: float) -> float:
    """The step at which `noise` and this regulariser together move M by its own size."""
    size = max(norm, state.threshold / state.unit)
    slope = linear + 2.0 * quadratic * size
    radius = size ** (state.divergence / 2.0)
    speed = math.sqrt(noise + (slope * size / radius) ** 2)
    return radius / speed if speed > 0.0 else 0.0


@compiled
def _anytime_step(state: Any, norm: float, noise: float) -> float:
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
def _learn_unit(state: Any, length: float) -> None:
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


@compiled
def _spectrum(state: Any, images: Array, values: Array) -> tuple[float, float, float]:
    """Write M's explicit eigenvalues. Returns the other one, tr M and |M|^2."""
    others = len(images) - state.count
    rest = from_mirror(state.divergence, state.rest) if others else 0.0
    trace, square = others * rest, others * rest * rest
    for i in range(state.count):
        values[i] = from_mirror(state.divergence, images[i])
        trace += values[i]
        square += values[i] * values[i]
    return rest, trace, square
