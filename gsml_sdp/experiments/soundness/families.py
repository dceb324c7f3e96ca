"""Awkward points, each an exact change of coordinates of well-conditioned ones."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from sklearn.datasets import load_breast_cancer, load_wine

from gsml_sdp.checks import Array, Indices
from gsml_sdp.experiments.soundness.exact import floats
from gsml_sdp.validation.proof.rational import exact

_TABLES = cache(load_wine), cache(load_breast_cancer)


@dataclass(frozen=True, eq=False)
class Points:
    """X = plain @ change + offset, without rounding. `change` (d, D) has full row rank."""

    plain: Array
    classes: Indices
    change: NDArray[Any]
    offset: Array | float = 0.0

    @cached_property
    def X(self) -> Array:
        return floats(exact(self.plain) @ exact(self.change) + exact(self.offset))

    @property
    def mirrored(self) -> Array:
        """X without its offset, and reflected: this keeps every distance and every L1 norm."""
        return (self.offset - self.X)[:, ::-1]


def nearly_dependent(rng: Generator, bits: tuple[int, int] = (4, 30)) -> Points:
    """One column becomes +-x1 +- x2 + x3 2^-k, with k in the range `bits`."""
    Z, classes = _classes(rng)
    change = np.eye(Z.shape[1])
    first, second, third = rng.permutation(len(change))[:3]
    change[[first, second], third] = rng.choice([-1, 1], 2)
    change[third, third] = 2.0 ** -rng.integers(*bits, endpoint=True)
    return Points(Z, classes, change)


def one_dominant(rng: Generator) -> Points:
    """Three columns share one large term, so a prior that suits them is nearly singular."""
    points = nearly_dependent(rng, (8, 22))
    return Points(points.plain, points.classes, np.linalg.inv(points.change).T)


def measured(rng: Generator, z_scored: bool) -> Points:
    """A few rows and columns of the wine or the breast cancer data."""
    X, classes = _TABLES[rng.integers(2)](return_X_y=True)
    X = (X - X.mean(axis=0)) / X.std(axis=0) if z_scored else X
    rows = np.concatenate([rng.permutation(np.flatnonzero(classes == c))[:7] for c in (0, 1)])
    X = X[:, rng.permutation(X.shape[1])[: rng.integers(3, 6)]]
    units = 2 ** np.log2(X.std(axis=0) / 2).round()
    return Points(X[rows] / units, classes[rows], np.diag(units))


def rounded_totals(rng: Generator) -> Points:
    """The last column is each row's total, rounded to float32; its plain form is the error."""
    Z, classes = _classes(rng)
    parts = Z[:, 1:] + rng.integers(2**40, size=Z[:, 1:].shape) / 2**40
    errors = parts.sum(axis=1).astype(np.float32) - parts.sum(axis=1)
    change = np.eye(Z.shape[1])
    change[:-1, -1], change[-1, -1] = 1, 2.0**-24
    return Points(np.column_stack([parts, errors * 2**24]), classes, change)


def scaled(rng: Generator, spreads: tuple[int, int] = (4, 20)) -> Points:
    """Each column has a unit of its own, from 2^-k to 2^k, with k in the range `spreads`."""
    Z, classes = _classes(rng)
    spread = rng.integers(*spreads, endpoint=True)
    return Points(Z, classes, np.diag(2.0 ** rng.integers(-spread, spread + 1, Z.shape[1])))


def offset(rng: Generator) -> Points:
    """Each column is moved by up to 2^k, with k from 10 to 48."""
    Z, classes = _classes(rng)
    reach, D = 2 ** int(rng.integers(10, 49)), Z.shape[1]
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
    "plain": (2, partial(scaled, spreads=(0, 0))),
    "raw": (3, partial(measured, z_scored=False)),
    "z-scored": (3, partial(measured, z_scored=True)),
    "nearly dependent": (5, nearly_dependent),
    "one dominant": (3, one_dominant),
    "rounded totals": (2, rounded_totals),
    "ill-scaled": (3, scaled),
    "offset": (2, offset),
    "duplicated": (2, duplicated),
    "wide": (2, wide),
    # From 2^-47 on, a direction is of rounding's own size, and is dropped as the docs say.
    "beyond precision": (1, partial(nearly_dependent, bits=(41, 45))),
}
