"""Preconditioned L-BFGS on a `Lagrangian`."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.linalg.blas import dtrsv

from gsml_solvers.arrays import Array
from gsml_solvers.methods.low_rank.lagrangian import Lagrangian


class Memory:
    """The latest steps s and gradient changes y, with the two-loop recursion in matrix form.

    Keeping each y preconditioned as well leaves one use of the preconditioner a step.
    """

    def __init__(self, like: np.ndarray, length: int) -> None:
        self.steps, self.changes, self.preconditioned = np.empty((3, length, len(like)), like.dtype)
        self.products = np.zeros((length, length))  # s_i'y_j, where i is no later than j
        self.count, self.scale = 0, 1.0

    def add(self, step: Array, change: Array, preconditioned: Array) -> None:
        curvature, square = step @ change, change @ preconditioned
        if curvature > 0 and square > 0:
            slot = self.count % len(self.steps)
            self.steps[slot] = step
            self.changes[slot] = change
            self.preconditioned[slot] = preconditioned
            self.count, self.scale = self.count + 1, float(curvature / square)
            self.products[: self.count, slot] = self.steps[: self.count] @ change

    def direction(self, gradient: Array, ascent: Array) -> Array:
        held = min(self.count, len(self.steps))
        if not held:
            return -ascent
        oldest_first = np.arange(self.count - held, self.count) % len(self.steps)
        triangle = self.products[oldest_first[:, None], oldest_first]
        shares, corrections = np.empty((2, held), gradient.dtype)
        shares[oldest_first] = dtrsv(triangle, (self.steps[:held] @ gradient)[oldest_first])
        direction = self.scale * (ascent - shares @ self.preconditioned[:held])
        excess = self.products.diagonal()[:held] * shares - self.changes[:held] @ direction
        corrections[oldest_first] = dtrsv(triangle, excess[oldest_first], trans=1)
        return -direction - corrections @ self.steps[:held]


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
