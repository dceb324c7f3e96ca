"""Array type aliases, and a few small helpers."""

from collections.abc import Iterable
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]
Rows = Indices | Mask | slice  # a choice among the rows of an array


def one_if_equal(values: Array) -> Array | float:
    """One number in place of equal ones, which spares passes over them."""
    return float(values[0]) if values.min() == values.max() else values


def chunks(count: int, size: float) -> list[slice]:
    """Cover range(count) in order, with `size` rows at a time and at least one."""
    step = max(1, int(size))
    return [slice(start, start + step) for start in range(0, count, step)]


def places_of(lengths: Iterable[int]) -> list[slice]:
    """Where vectors of these lengths lie once they are joined."""
    return [slice(*ends) for ends in pairwise(accumulate(lengths, initial=0))]
