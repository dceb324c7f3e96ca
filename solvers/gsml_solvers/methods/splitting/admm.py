"""ADMM in the form of Douglas and Rachford, with penalty parameters that adapt to each image."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gsml_solvers.arrays import Array
from gsml_solvers.methods.splitting.anderson import Anderson
from gsml_solvers.methods.splitting.split import Split

_RELAXATION = 1.6  # the customary value; the iteration converges below two
_FIRST_LEVEL = 0.1  # of the even parameters: the loss is curved at about one comparison in ten
_FIRST_STINT, _STINT_GROWTH = 25, 1.3  # iterations between factorisations, which cost as many
_MOST_CHANGE = 10.0  # of a parameter, from one stint to the next
_ROW_RANGE = 30.0  # how far one row's parameter may lie from the others'
_PROXIMAL = 1e-10  # the weight of the distance from the last x, which keeps the system definite


@dataclass(frozen=True, eq=False)
class State:
    """`moved` is the prox of `stack` at the penalty parameters `rho`, so `slopes` are exact."""

    x: Array
    stack: Array
    moved: Array
    rho: Array

    @classmethod
    def at(cls, split: Split, x: Array, stack: Array, rho: Array) -> State:
        return cls(x, stack, split.prox(stack, rho), rho)

    @property
    def slopes(self) -> Array:
        return (self.stack - self.moved) * self.rho


def states(split: Split, x: Array, slopes: Array) -> Iterator[State]:
    """The state after each iteration, without end. `slopes` is a guess at the first."""
    # Where the classes separate the multipliers are tiny, and the parameters must be in scale.
    loss, largest = split.problem.loss, np.abs(slopes[split.images[0].place]).max(initial=0.0)
    share = min(1.0, largest / np.max(loss.weights, initial=0.0)) or 1.0
    levels = np.full(len(split.images), share * _FIRST_LEVEL / loss.scale)
    size, cost = (float(np.linalg.norm(v)) for v in (x * split.units, split.cost / split.units))
    if size and cost and not len(split.images[0].term):  # slopes and values of one size
        levels[:] = cost / size * len(x)
    rho = split.allowed(levels[0] * split.even)
    state, stint = State.at(split, x, split.forward(x) + slopes / rho, rho), float(_FIRST_STINT)
    while True:
        first = state
        for state in _stint(split, first, int(stint)):
            yield state
        rho, stint = split.allowed(_adapted(split, levels, first, state)), stint * _STINT_GROWTH
        state = State(state.x, state.moved + state.slopes / rho, state.moved, rho)


def _stint(split: Split, state: State, length: int) -> Iterator[State]:
    x, stack, moved, rho = state.x, state.stack, state.moved, state.rho
    base = split.diagonal(rho)
    proximal = np.where(base > 0, 0.0, proximal_weights(split, rho))
    solve, anderson = split.solver(base + proximal, rho), Anderson(np.sqrt(rho))
    for _ in range(length):
        x = solve(split.adjoint(rho * (2 * moved - stack)) - split.cost + proximal * x)
        stack = anderson.next(stack, _RELAXATION * (split.forward(x) - moved))
        if not np.isfinite(stack).all():
            raise np.linalg.LinAlgError("the splitting solver overflowed")
        moved = split.prox(stack, rho)
        yield State(x, stack, moved, rho)


def proximal_weights(split: Split, rho: Array) -> Array:
    return _PROXIMAL * (sum(rho[i.place].sum() for i in split.dense) or 1.0) * split.units**2


def _adapted(split: Split, levels: Array, before: State, after: State) -> Array:
    """Each image's parameter moves toward how far its slopes went, over how far its values did.

    `levels`, the images' multiples of the even parameters, is updated in place.
    """
    rho, root = split.even.copy(), np.sqrt(split.even)
    values, slopes = (after.moved - before.moved) * root, (after.slopes - before.slopes) / root
    for k, image in enumerate(split.images):
        rise, run = np.abs(slopes[image.place]), np.abs(values[image.place])
        if rise.any() or run.any():  # half way, in logarithms
            change = (rise @ rise / max(run @ run, 1e-300)) ** 0.25 / levels[k] ** 0.5
            levels[k] *= np.clip(change, 1 / _MOST_CHANGE, _MOST_CHANGE)
        levels[k] = np.clip(levels[k], 1e-14, 1e14)
        rho[image.place] *= levels[k]
        if image.term.loss.each.separable:
            # A row on a kink keeps its value while its slope moves, and wants a large parameter.
            ratios = (rise / levels[k] + 1e-300) / (run + 1e-300)
            rho[image.place] *= ratios.clip(1 / _ROW_RANGE, _ROW_RANGE)
    return rho
