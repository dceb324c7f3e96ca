"""Preconditioned L-BFGS on a `Lagrangian`."""

from collections.abc import Callable, Iterator

import numpy as np

from gsml_solvers.arrays import Array
from gsml_solvers.compiled import FAST_MATH, jit
from gsml_solvers.methods.low_rank.lagrangian import Lagrangian


class Memory:
    """The latest steps s and gradient changes y, in a ring.

    Keeping each y preconditioned as well leaves one use of the preconditioner a step.
    """

    def __init__(self, like: np.ndarray, length: int) -> None:
        self.pairs, self.curvatures = np.empty((length, 3, len(like)), like.dtype), np.empty(length)
        self.count, self.scale = 0, 1.0

    def add(self, step: Array, change: Array, preconditioned: Array) -> None:
        curvature, square = step.dot(change), change.dot(preconditioned)
        if curvature > 0 and square > 0:
            slot = self.count % len(self.pairs)
            self.pairs[slot], self.curvatures[slot] = (step, change, preconditioned), curvature
            self.count, self.scale = self.count + 1, float(curvature / square)

    def direction(self, gradient: Array, ascent: Array) -> Array:
        """`ascent` is the preconditioned gradient."""
        return -_two_loops(self.pairs, self.curvatures, self.count, self.scale, gradient, ascent)


@jit(fastmath=FAST_MATH)
def _two_loops(
    pairs: Array, curvatures: Array, count: int, scale: float, gradient: Array, ascent: Array
) -> Array:
    """Nocedal's recursion for the inverse Hessian times the gradient."""
    slots = [k % len(pairs) for k in range(max(0, count - len(pairs)), count)]
    gradient, ascent, shares = gradient.copy(), ascent.copy(), np.empty(len(pairs))
    for slot in slots[::-1]:
        shares[slot] = np.dot(pairs[slot, 0], gradient) / curvatures[slot]
        _add(gradient, -shares[slot], pairs[slot, 1])
        _add(ascent, -shares[slot], pairs[slot, 2])
    ascent *= scale
    for slot in slots:
        _add(
            ascent, shares[slot] - np.dot(pairs[slot, 1], ascent) / curvatures[slot], pairs[slot, 0]
        )
    return ascent


@jit(fastmath=FAST_MATH)
def _add(total: Array, multiple: float, vector: Array) -> None:
    multiple = total.dtype.type(multiple)
    for i in range(len(total)):
        total[i] += multiple * vector[i]


def descend(
    lagrangian: Lagrangian, precondition: Callable[[Array], Array]
) -> Iterator[tuple[Array, float]]:
    """Step while it helps. After each step, yield the gradient and its size beside the first."""
    gradient = lagrangian.gradient()
    ascent = precondition(gradient)
    first, memory = gradient @ ascent, Memory(gradient, lagrangian.blocks[0].pairs_kept)
    while True:
        direction = memory.direction(gradient, ascent)
        slope = float(gradient @ direction)
        length = lagrangian.move(direction, slope) if slope < 0 else 0.0
        if not length:
            return
        new_gradient = lagrangian.gradient()
        new_ascent = precondition(new_gradient)
        memory.add(length * direction, new_gradient - gradient, new_ascent - ascent)
        gradient, ascent = new_gradient, new_ascent
        yield gradient, float(np.sqrt(abs(gradient @ ascent / first)))
