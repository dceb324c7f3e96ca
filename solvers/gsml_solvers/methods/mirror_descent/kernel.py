"""The compiled per-sample loop: lines 4 to 13 of the poster's algorithm."""

import math
from typing import Any

import numpy as np

from gsml_solvers.arrays import Array, Indices
from gsml_solvers.compiled import FAST_MATH, jit
from gsml_solvers.linalg.rank_one import Workspace, update_in_place
from gsml_solvers.methods.mirror_descent.divergences import (
    BURG,
    FROBENIUS,
    VON_NEUMANN,
    compiled,
    from_mirror,
    longest_move,
    moved_threshold,
    response,
    shrunk,
)
from gsml_solvers.methods.mirror_descent.scalar_losses import (
    largest_multiplier,
    loss_and_multiplier,
)
from gsml_solvers.methods.mirror_descent.step_size import anytime_step, learn_unit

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
    work: Workspace,
) -> tuple[Array, Array]:
    """Step on each triplet in turn. Returns the regularised losses met, and the multipliers used.

    `rates` are the step sizes; or, if `adaptive`, multiples of `anytime_step`.
    """
    state = states[0]
    divergence, dimension = state.divergence, points.shape[1]
    losses, multipliers = np.empty(len(triplets)), np.zeros(len(triplets))
    near, far, values = np.empty(dimension), np.empty(dimension), np.empty(dimension)
    for t in range(len(triplets)):
        near_near, far_far, near_far = _differences(points, triplets[t], far_anchors[t], near, far)
        if adaptive:
            learn_unit(state, max(near_near, far_far))
        rest, trace, square = _spectrum(state, images, values)
        d_near, d_far, d_both = _excess(values, rest, vectors, state.count, near, far)
        d_near, d_far = max(d_near + rest * near_near, 0.0), max(d_far + rest * far_far, 0.0)
        margin = d_far - d_near + signs[t] * (state.threshold + state.offset) + offsets[t]
        loss, multiplier = loss_and_multiplier(state.loss, margin)
        multiplier *= weights[t]
        losses[t] = weights[t] * loss + state.linear * trace + state.quadratic * square

        unit, threshold = abs(signs[t]) * state.unit, abs(signs[t]) * state.threshold
        sides = response(divergence, near_near, d_near) + response(divergence, far_far, d_far)
        overlap = response(divergence, near_far, d_both + rest * near_far)
        gain = max(sides - 2.0 * overlap, 1e-3 * sides) + response(divergence, unit, threshold)
        step = rates[t]
        if adaptive:
            step *= anytime_step(state, math.sqrt(square), min(multiplier, 1.0) ** 2 * gain)

        if multiplier > 0.0 and gain > 0.0 and step > 0.0:
            move = step * min(multiplier, largest_multiplier(state.loss, margin, step * gain))
            move = min(move, longest_move(divergence, far_far, d_far))
            if signs[t] > 0.0:
                move = min(move, longest_move(divergence, unit, threshold))
            multipliers[t] = move / step
            if not adaptive:
                state.noise += multipliers[t] ** 2 * gain
            for weight, u, length in ((-move, near, near_near), (move, far, far_far)):
                if length > 0.0 and weight != 0.0:
                    state.count = update_in_place(
                        images, vectors, state.count, state.rest, weight, u, work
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


@jit(fastmath=FAST_MATH)
def _differences(
    points: Array, triplet: Indices, far_anchor: int, near: Array, far: Array
) -> tuple[float, float, float]:
    """Write u = x_ij and v = x_ik. Returns u'u, v'v and u'v."""
    near_near = far_far = near_far = 0.0
    for c in range(len(near)):
        near[c] = points[triplet[0], c] - points[triplet[1], c]
        far[c] = points[far_anchor, c] - points[triplet[2], c]
        near_near += near[c] * near[c]
        far_far += far[c] * far[c]
        near_far += near[c] * far[c]
    return near_near, far_far, near_far


@jit(fastmath=FAST_MATH)
def _excess(
    values: Array, rest: float, vectors: Array, count: int, near: Array, far: Array
) -> tuple[float, float, float]:
    """u'Eu, v'Ev and u'Ev for E = M - rest I."""
    near_near = far_far = near_far = 0.0
    for i in range(count):
        along_near = along_far = 0.0
        for c in range(len(near)):
            along_near += vectors[i, c] * near[c]
            along_far += vectors[i, c] * far[c]
        near_near += (values[i] - rest) * along_near * along_near
        far_far += (values[i] - rest) * along_far * along_far
        near_far += (values[i] - rest) * along_near * along_far
    return near_near, far_far, near_far
