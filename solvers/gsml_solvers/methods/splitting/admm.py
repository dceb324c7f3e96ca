"""ADMM in the form of Douglas and Rachford, with a stiffness that adapts to each image."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gsml_solvers.arrays import Array
from gsml_solvers.methods.splitting.anderson import Anderson
from gsml_solvers.methods.splitting.split import Split
from gsml_solvers.methods.splitting.system import solver

_RELAXATION = 1.6  # the customary value; the iteration converges below two
_FIRST_LEVEL = 0.1  # of the even stiffness: the loss is curved at about one comparison in ten
_FIRST_STINT, _STINT_GROWTH = 25, 1.3  # iterations between factorisations, which cost as many
_MOST_CHANGE = 10.0  # of a stiffness, from one stint to the next
_ROW_RANGE = 30.0  # how far one row's stiffness may lie from the others'
_ANCHORING = 1e-10  # a pull toward the last x, beside the rest, which keeps the system definite


@dataclass(frozen=True, eq=False)
class State:
    """`moved` is the prox of `stack`, so (stack - moved) * stiffness are exact subgradients."""

    x: Array
    stack: Array
    moved: Array
    stiffness: Array

    @property
    def slopes(self) -> Array:
        return (self.stack - self.moved) * self.stiffness

    def stiffened(self, stiffness: Array) -> "State":
        return State(self.x, self.moved + self.slopes / stiffness, self.moved, stiffness)


def even_stiffness(split: Split) -> Array:
    """Every row as if it had the typical length, and the copies as stiff as all rows together."""
    lengths = np.sum((split.rows / split.units) ** 2, axis=1)
    typical = float(np.median(lengths[lengths > 0])) if lengths.any() else 1.0
    rows = split.worth * typical / np.maximum(lengths, typical / 1e3)
    level = (split.worth.sum() or 1.0) * typical / len(split.units)
    return np.concatenate([rows, *(np.full(copy.scale.size, level) for copy in split.copies)])


def in_powers_of_two(split: Split, stiffness: Array) -> Array:
    """A user's loss takes one step at a time, so the rows share a few steps between them."""
    rows = np.exp2(np.round(np.log2(stiffness[: len(split.worth)] / split.worth))) * split.worth
    return np.append(rows, stiffness[len(rows) :])


def states(
    split: Split, x: Array, slopes: Array | None = None, level: float = _FIRST_LEVEL
) -> Iterator[State]:
    """The state after each iteration, without end. `slopes` is a guess at the first few."""
    even, stack = even_stiffness(split), split.forward(x)
    levels: Array = np.full(1 + len(split.copies), level)
    stiffness = in_powers_of_two(split, levels[0] * even)
    if slopes is not None:
        stack[: len(slopes)] += slopes / stiffness[: len(slopes)]
    state, stint = State(x, stack, split.prox(stack, stiffness), stiffness), float(_FIRST_STINT)
    while True:
        first = state
        for state in _stint(split, first, int(stint)):
            yield state
        stiffness = _adapted(split, even, levels, first, state)
        state, stint = state.stiffened(in_powers_of_two(split, stiffness)), stint * _STINT_GROWTH


def _stint(split: Split, state: State, length: int) -> Iterator[State]:
    x, stack, moved, stiffness = state.x, state.stack, state.moved, state.stiffness
    count = len(split.rows)
    base = sum(
        (stiffness[c.place.start] * split.copy_weights(c) for c in split.copies), split.curvature
    )
    anchoring = np.where(base > 0, 0.0, anchoring_of(split, stiffness))
    solve = solver(base + anchoring, split.rows, stiffness[:count])
    anderson = Anderson(np.sqrt(stiffness))
    for _ in range(length):
        x = solve(split.adjoint(stiffness * (2 * moved - stack)) - split.cost + anchoring * x)
        stack = anderson.next(stack, _RELAXATION * (split.forward(x) - moved))
        if not np.isfinite(stack).all():
            raise np.linalg.LinAlgError("the splitting solver overflowed")
        moved = split.prox(stack, stiffness)
        yield State(x, stack, moved, stiffness)


def anchoring_of(split: Split, stiffness: Array) -> Array:
    return _ANCHORING * (stiffness[: len(split.rows)].sum() or 1.0) * split.units**2


def _adapted(split: Split, even: Array, levels: Array, before: State, after: State) -> Array:
    """Each block's stiffness moves toward how far its slopes went, over how far its values did.

    `levels`, the blocks' multiples of `even`, is updated in place.
    """
    count, root = len(split.rows), np.sqrt(even)
    values, slopes = (after.moved - before.moved) * root, (after.slopes - before.slopes) / root
    places = [slice(0, count), *(copy.place for copy in split.copies)]
    stiffness = even.copy()
    for block, place in enumerate(places):
        rise, run = (float(np.linalg.norm(part[place])) for part in (slopes, values))
        if rise or run:
            change = (rise / max(run, 1e-300) / levels[block]) ** 0.5  # half way, in logarithms
            levels[block] *= np.clip(change, 1 / _MOST_CHANGE, _MOST_CHANGE)
        levels[block] = np.clip(levels[block], 1e-14, 1e8)
        stiffness[place] *= levels[block]
    # A row on a kink keeps its value while its slope moves, and is best stiff; any other, soft.
    ratios = (np.abs(slopes[:count]) / levels[0] + 1e-300) / (np.abs(values[:count]) + 1e-300)
    stiffness[:count] *= ratios.clip(1 / _ROW_RANGE, _ROW_RANGE)
    return stiffness
