"""Compiled passes over comparisons. They read points by index, so nothing T x D is ever stored.

A row (i, j, k) sets z_i - z_j against z_h - z_k. `far_anchors` holds h for quadruplets; where it
is None, h = i, and Numba compiles a loop of its own.
"""

import numpy as np

from gsml_solvers.compiled import FAST_MATH, jit


@jit(fastmath=FAST_MATH)
def sweep_distances(
    points: np.ndarray,
    triplets: np.ndarray,
    far_anchors: np.ndarray | None,
    near_out: np.ndarray,
    far_out: np.ndarray,
) -> None:
    """|z_i - z_j|^2 and |z_h - z_k|^2 for each comparison."""
    for t in range(len(triplets)):
        i, j, k = triplets[t, 0], triplets[t, 1], triplets[t, 2]
        h = i if far_anchors is None else far_anchors[t]
        near_sum = far_sum = points.dtype.type(0)
        for column in range(points.shape[1]):
            near = points[i, column] - points[j, column]
            far = points[h, column] - points[k, column]
            near_sum += near * near
            far_sum += far * far
        near_out[t], far_out[t] = near_sum, far_sum


@jit(fastmath=FAST_MATH)
def sweep_forces(
    points: np.ndarray, triplets: np.ndarray, far_anchors: np.ndarray | None, weights: np.ndarray
) -> np.ndarray:
    """Half the gradient of sum_t w_t margin_t in the points: a graph Laplacian times them."""
    forces = np.zeros_like(points)
    near = np.empty(points.shape[1], points.dtype)
    far = np.empty_like(near)
    for t in range(len(triplets)):
        weight = points.dtype.type(weights[t])
        if weight == 0:
            continue
        i, j, k = triplets[t, 0], triplets[t, 1], triplets[t, 2]
        h = i if far_anchors is None else far_anchors[t]
        # Separate loops, because rows that might coincide would keep one from vectorising.
        for column in range(len(near)):
            near[column] = weight * (points[i, column] - points[j, column])
            far[column] = weight * (points[h, column] - points[k, column])
        if far_anchors is None:
            for column in range(len(near)):
                forces[i, column] += far[column] - near[column]
        else:
            for column in range(len(near)):
                forces[i, column] -= near[column]
                forces[h, column] += far[column]
        for column in range(len(near)):
            forces[j, column] += near[column]
        for column in range(len(near)):
            forces[k, column] -= far[column]
    return forces


@jit(fastmath=FAST_MATH)
def sweep_line(
    points: np.ndarray,
    moves: np.ndarray,
    triplets: np.ndarray,
    far_anchors: np.ndarray | None,
    linear: np.ndarray,
    square: np.ndarray,
) -> None:
    """At points + s moves, margin t changes by s linear[t] + s^2 square[t]."""
    for t in range(len(triplets)):
        i, j, k = triplets[t, 0], triplets[t, 1], triplets[t, 2]
        h = i if far_anchors is None else far_anchors[t]
        first = second = points.dtype.type(0)
        for column in range(points.shape[1]):
            near, far = points[i, column] - points[j, column], points[h, column] - points[k, column]
            near_move = moves[i, column] - moves[j, column]
            far_move = moves[h, column] - moves[k, column]
            first += far * far_move - near * near_move
            second += far_move * far_move - near_move * near_move
        linear[t], square[t] = 2 * first, second
