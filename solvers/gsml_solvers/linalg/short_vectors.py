"""For compiled loops on short vectors, where BLAS and array expressions take long to start."""

from gsml_solvers.arrays import Array
from gsml_solvers.compiled import FAST_MATH, jit


@jit(fastmath=FAST_MATH)
def dot(x: Array, y: Array) -> float:
    total = 0.0
    for i in range(len(x)):
        total += x[i] * y[i]
    return total


@jit(fastmath=False)
def write_multiple(multiple: float, source: Array, target: Array) -> None:
    for i in range(len(source)):
        target[i] = multiple * source[i]
