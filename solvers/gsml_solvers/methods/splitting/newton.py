"""The method of multipliers, each round minimised by a semismooth Newton method.

ADMM's last digits can take without end. Here they cost a few factorisations, since the penalty
parameters may grow large once each round is solved in full. On ill-scaled data that closes gaps
that ADMM alone leaves open.
"""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import issparse

from gsml_solvers.arrays import Array
from gsml_solvers.core.method import Budget
from gsml_solvers.linalg.line_search import line_search
from gsml_solvers.linalg.psd import symmetric_part
from gsml_solvers.methods.splitting.admm import State, proximal_weights
from gsml_solvers.methods.splitting.split import Image, Split

_ROUNDS, _STEPS = 40, 30  # a round takes under ten steps unless its parameters are too large
_GROWTH = 4.0  # a power of two, which keeps the rows' steps few
_MOST_GROWTH = 2.0**20  # beyond this a finite difference steps over the kinks
_SETTLED = 1e-3  # Newton's decrement, beside how far the multipliers are about to move
# Near the root of the machine's precision, where rounding and curvature err equally.
_DIFFERENCE = 3e-8


def states(split: Split, state: State, budget: Budget) -> Iterator[tuple[State, bool]]:
    """The state after each Newton step, and whether it ends a round."""
    first, multiple, slopes = state.rho, 1.0, state.slopes
    proximal = proximal_weights(split, first)
    for _ in range(_ROUNDS):
        rho, centre = multiple * first, state.x
        state = State.at(split, centre, split.forward(centre) + slopes / rho, rho)
        for steps in range(1, _STEPS + 1):
            state, decrement = _step(split, state, centre, proximal / multiple, budget)
            change = state.slopes - slopes
            settled = decrement <= _SETTLED**2 * float(change @ (change / rho))
            yield state, settled or steps == _STEPS
            if settled:
                slopes, multiple = state.slopes, min(multiple * _GROWTH, _MOST_GROWTH)
                break
        else:
            multiple /= _GROWTH


def _step(
    split: Split, state: State, centre: Array, proximal: Array, budget: Budget
) -> tuple[State, float]:
    """The next state, and twice the decrease that the model promised: zero if none is possible."""
    curvature = split.curvature + proximal
    smooth = split.cost + split.curvature * state.x + proximal * (state.x - centre)
    gradient = smooth + split.adjoint(state.slopes)
    direction = -split.solver(*_hessian(split, state, proximal, budget))(gradient)
    slope, image, trial = float(gradient @ direction), split.forward(direction), state

    def slope_at(length: float) -> float:
        nonlocal trial
        stack = state.stack + length * image
        if not np.isfinite(stack).all():
            return np.inf
        trial = State.at(split, state.x + length * direction, stack, state.rho)
        return float((smooth + length * curvature * direction) @ direction + trial.slopes @ image)

    return (trial, -slope) if slope < 0 and line_search(slope_at, slope) else (state, 0.0)


def _hessian(split: Split, state: State, proximal: Array, budget: Budget) -> tuple[Array, Array]:
    """Each image adds rho times I less the derivative of its prox. That is taken by forward
    differences, as a part need not know it."""
    weights, coupled = np.zeros(len(state.rho)), []
    for image in split.images:
        values, moved, rho = (part[image.place] for part in (state.stack, state.moved, state.rho))
        if image.term.loss.each.separable:
            length = _DIFFERENCE * (np.abs(values - moved) + np.abs(values) / 10) + 1e-300
            follows = (image.term.loss.prox(values + length, 1 / rho) - moved) / length
            weights[image.place] = rho * np.where(follows < 1 - 1e-6, 1 - follows.clip(0), 0.0)
        else:
            coupled.append(_coupled_hessian(image, values, moved, rho, budget))
    base = split.diagonal(weights) + proximal
    return sum(coupled, np.diag(base)) if coupled else base, weights


def _coupled_hessian(
    image: Image, values: Array, moved: Array, rho: Array, budget: Budget
) -> Array:
    """Of a term whose rows act on each other, by one prox for each unknown."""
    columns = image.columns.toarray() if issparse(image.columns) else image.columns
    changes, root = np.zeros(columns.shape), np.sqrt(rho)
    size = np.abs(values * root).max() or 1.0
    for entry, column in enumerate(columns):
        if (reach := np.abs(column * root).max()) and not budget.expired():
            length = _DIFFERENCE * size / reach
            follows = (image.term.loss.prox(values + length * column, 1 / rho) - moved) / length
            changes[entry] = rho * (column * (1 + 10 * _DIFFERENCE) - follows)
    return symmetric_part(changes @ image.rows)
