"""Mehrotra's predictor-corrector step, with Gondzio's extra centring."""

from typing import Protocol

import numpy as np

from gsml_solvers.arrays import Array
from gsml_solvers.linalg.psd import symmetric_part
from gsml_solvers.methods.interior_point.state import STEP_SHARE, Direction, State


class Linearised(Protocol):
    """The optimality conditions at one state: factored once, solved for several targets."""

    barrier: float  # the weight of a log det in the objective
    linear: bool  # whether primal and dual variables may take steps of different lengths

    def direction(self, matrix_change: Array, scalar_change: Array) -> Direction:
        """The step that changes WZ (symmetrised) and primal * dual by these, to first order."""


def mehrotra_step(
    newton: Linearised, state: State, weight: float = 1.0
) -> tuple[Direction, tuple[float, float]]:
    """A direction, and its primal and dual lengths. The cone's barrier counts `weight` times."""
    # A log det in the objective is a barrier that stays, so only the excess over it must vanish.
    barrier = newton.barrier
    squares, products = np.diag(state.spectrum**2 - barrier), state.primal * state.dual
    identity = np.eye(len(squares))

    predictor = newton.direction(-squares, -products)
    now = state.complementarity(barrier)
    reach = _lengths(newton, state, predictor, 1.0)
    reachable = state.complementarity_after(predictor, *reach, barrier)
    level = now / (len(products) + weight * len(squares))
    target = level * min(1.0, max(reachable, 0) / now) ** 3

    # A predictor that cannot be taken overstates the curvature, and the barrier then pays for it.
    trust = min(reach) ** 2 if barrier else 1.0
    crossed = trust * symmetric_part(predictor.W @ predictor.Z)
    matrix_change = weight * target * identity - squares - crossed
    scalar_change = target - products - trust * predictor.primal * predictor.dual
    step = newton.direction(matrix_change, scalar_change)
    lengths = _lengths(newton, state, step, STEP_SHARE)
    # An extra solve pays off once the factorisation costs several of them.
    for _ in range(min(3, len(squares) // 12)):
        if min(lengths) > 0.9:
            break
        primal, dual = (min(1.0, 1.3 * length + 0.2) for length in lengths)
        trial = (state.primal + primal * step.primal) * (state.dual + dual * step.dual)
        scalar_change = scalar_change + _recentring(trial, target)
        centre = state.centre
        values, vectors = np.linalg.eigh(
            symmetric_part((centre + primal * step.W) @ (centre + dual * step.Z))
        )
        matrix_change = (
            matrix_change + (vectors * _recentring(values, weight * target + barrier)) @ vectors.T
        )
        centred = newton.direction(matrix_change, scalar_change)
        longer = _lengths(newton, state, centred, STEP_SHARE)
        if sum(longer) < 1.01 * sum(lengths):
            break
        step, lengths = centred, longer
    return step, lengths


def _recentring(products: Array, target: float) -> Array:
    """The change that brings outlying products back to within a factor of ten of the target."""
    return np.maximum(products.clip(target / 10, target * 10) - products, -10 * target)


def _lengths(
    newton: Linearised, state: State, step: Direction, share: float
) -> tuple[float, float]:
    primal, dual = (min(1.0, share * longest) for longest in state.longest_steps(step))
    return (primal, dual) if newton.linear else (min(primal, dual),) * 2
