"""Awkward points, each an exact change of coordinates of well-conditioned ones."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator

from gsml_sdp.checks import Array, Indices
from gsml_sdp.experiments.soundness.exact import Exact

BEYOND_PRECISION = "beyond precision"


@dataclass(frozen=True, eq=False)
class Points:
    """X = plain @ change + offset, without rounding. `change` (d, D) has full row rank."""

    plain: Array
    classes: Indices
    change: Array
    offset: Array | float = 0.0

    @cached_property
    def X(self) -> Array:
        X = (
            Exact.of(self.plain) @ Exact.of(self.change) + Exact.of(np.atleast_1d(self.offset))
        ).floats()
        assert X is not None, "the change of coordinates must be exact"
        return X

    @property
    def mirrored(self) -> Array:
        """X without its offset, and reflected: this keeps every distance and every L1 norm."""
        return (self.offset - self.X)[:, ::-1]


def plain(rng: Generator) -> Points:
    Z, classes = _classes(rng)
    return Points(Z, classes, np.eye(Z.shape[1]))


def nearly_dependent(rng: Generator, bits: tuple[int, int] = (4, 30)) -> Points:
    """One column becomes +-x1 +- x2 + x3 2^-k, with k in the range `bits`."""
    Z, classes = _classes(rng)
    change = np.eye(Z.shape[1])
    first, second, third = rng.permutation(len(change))[:3]
    change[[first, second], third] = rng.choice([-1, 1], 2)
    change[third, third] = 2.0 ** -rng.integers(*bits, endpoint=True)
    return Points(Z, classes, change)


def rounded_totals(rng: Generator) -> Points:
    """The last column is each row's total, rounded to float32; its plain form is the error."""
    Z, classes = _classes(rng)
    parts = Z[:, 1:] + rng.integers(2**40, size=Z[:, 1:].shape) / 2**40
    totals = parts.sum(axis=1)
    errors = totals.astype(np.float32) - totals
    change = np.eye(Z.shape[1])
    change[:, -1] = 1
    change[-1, -1] = 2.0**-24
    return Points(np.column_stack([parts, errors * 2**24]), classes, change)


def ill_scaled(rng: Generator) -> Points:
    """Each column has a unit of its own, from 2^-20 to 2^20 at the widest."""
    Z, classes = _classes(rng)
    spread = rng.integers(4, 21)
    return Points(Z, classes, np.diag(2.0 ** rng.integers(-spread, spread + 1, Z.shape[1])))


def offset(rng: Generator) -> Points:
    """Each column is moved by up to 2^k, with k from 10 to 48."""
    Z, classes = _classes(rng)
    reach = 2 ** int(rng.integers(10, 49))
    D = Z.shape[1]
    return Points(Z, classes, np.eye(D), rng.integers(-reach, reach, D).astype(float))


def duplicated(rng: Generator) -> Points:
    """Some rows repeat, also across classes, and up to two columns repeat or are zero."""
    Z, classes = _classes(rng)
    copies = rng.permutation(len(Z))[: 2 * rng.integers(1, len(Z) // 3)].reshape(2, -1)
    Z[copies[0]] = Z[copies[1]]
    identity = np.eye(Z.shape[1])
    extra = identity[:, rng.integers(len(identity), size=rng.integers(3))]
    extra = extra * rng.choice([1, 1, -2, 0], extra.shape[1])
    return Points(Z, classes, rng.permutation(np.hstack([identity, extra]), axis=1))


def wide(rng: Generator) -> Points:
    """More columns than points, which span from two dimensions to all that they can."""
    count = int(rng.integers(6, 9))
    rank = int(rng.integers(2, count))
    Z, classes = _classes(rng, count, rank)
    mixtures = rng.integers(-1, 2, (rank, count - rank + rng.integers(1, 4)))
    return Points(Z, classes, rng.permutation(np.hstack([np.eye(rank), mixtures]), axis=1))


def _classes(rng: Generator, count: int = 0, dimension: int = 0) -> tuple[Array, Indices]:
    """Two or three overlapping classes, on the integers from -7 to 7."""
    count, dimension = count or int(rng.integers(9, 17)), dimension or int(rng.integers(3, 6))
    classes = np.arange(count) % rng.integers(2, 4)
    centres = rng.normal(scale=rng.uniform(0.5, 3), size=(3, dimension))
    Z = centres[classes] + rng.normal(scale=2.5, size=(count, dimension))
    return Z.round().clip(-7, 7), classes


FAMILIES: dict[str, tuple[int, Callable[[Generator], Points]]] = {  # name: (weight, points)
    "plain": (2, plain),
    "nearly dependent": (6, nearly_dependent),
    "rounded totals": (2, rounded_totals),
    "ill-scaled": (4, ill_scaled),
    "offset": (3, offset),
    "duplicated": (3, duplicated),
    "wide": (3, wide),
    # From 2^-47 on, a direction is of rounding's own size, and is dropped as the docs say.
    BEYOND_PRECISION: (1, lambda rng: nearly_dependent(rng, (41, 45))),
}
