"""The method of multipliers, each round minimised by a semismooth Newton method.

ADMM's last digits can take without end. Here they cost a few factorisations, since the stiffness
may grow large once each round is solved in full.
"""

from collections.abc import Iterator

import numpy as np

from gsml_solvers.arrays import Array
from gsml_solvers.linalg.line_search import line_search
from gsml_solvers.methods.splitting.admm import State, anchoring_of
from gsml_solvers.methods.splitting.split import DIFFERENCE, Split
from gsml_solvers.methods.splitting.system import solver

_ROUNDS, _STEPS = 40, 30  # a round takes under ten steps unless it is too stiff
_STIFFER = 4.0  # a power of two, which keeps the rows' steps few
_STIFFEST = 2.0**20  # beyond this a finite difference steps over the kinks
_SETTLED = 1e-3  # Newton's decrement, beside how far the multipliers are about to move


def states(split: Split, state: State) -> Iterator[tuple[State, bool]]:
    """The state after each Newton step, and whether it ends a round."""
    first, multiple, slopes = state.stiffness, 1.0, state.slopes
    anchoring = anchoring_of(split, first)
    for _ in range(_ROUNDS):
        stiffness, centre, settled = multiple * first, state.x, False
        shift = slopes / stiffness
        state = _at(split, centre, split.forward(centre) + shift, stiffness)
        for steps in range(1, _STEPS + 1):
            state, decrement = _step(split, state, centre, anchoring / multiple)
            change = state.slopes - slopes
            settled = decrement <= _SETTLED**2 * float(change @ (change / stiffness))
            yield state, settled or steps == _STEPS
            if settled:
                break
        if settled:
            slopes, multiple = state.slopes, min(multiple * _STIFFER, _STIFFEST)
        else:
            multiple /= _STIFFER


def _at(split: Split, x: Array, stack: Array, stiffness: Array) -> State:
    return State(x, stack, split.prox(stack, stiffness), stiffness)


def _step(split: Split, state: State, centre: Array, anchoring: Array) -> tuple[State, float]:
    """The next state, and twice the decrease that the model promised: zero if none is possible."""
    curvature, stiffness = split.curvature + anchoring, state.stiffness
    smooth = split.cost + split.curvature * state.x + anchoring * (state.x - centre)
    gradient = smooth + split.adjoint(state.slopes)
    direction = -solver(*_hessian(split, state, curvature))(gradient)
    slope, image, trial = float(gradient @ direction), split.forward(direction), state

    def slope_at(length: float) -> float:
        nonlocal trial
        stack = state.stack + length * image
        if not np.isfinite(stack).all():
            return np.inf
        trial = _at(split, state.x + length * direction, stack, stiffness)
        return float((smooth + length * curvature * direction) @ direction + trial.slopes @ image)

    return (trial, -slope) if slope < 0 and line_search(slope_at, slope) else (state, 0.0)


def _hessian(split: Split, state: State, base: Array) -> tuple[Array, Array, Array]:
    """Each image adds its stiffness times I less the derivative of its prox."""
    count, stiffness = len(split.rows), state.stiffness
    values = state.stack[:count]
    length = (
        DIFFERENCE * np.abs(values - state.moved[:count])
        + DIFFERENCE / 10 * np.abs(values)
        + 1e-300
    )
    follows = (split.prox_rows(values + length, stiffness[:count]) - state.moved[:count]) / length
    bends = np.where(follows < 1 - 1e-6, 1 - follows.clip(0), 0.0)
    if split.copies:
        base = np.diag(base)
    for copy in split.copies:
        own, weights = stiffness[copy.place.start], split.copy_weights(copy)
        jacobian = split.copy_jacobian(copy, state.stack, 1 / own)
        base += own * (np.diag(weights * (1 + 10 * DIFFERENCE)) - jacobian)
    return base, split.rows, stiffness[:count] * bends
