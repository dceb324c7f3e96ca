"""Models drawn for given points, each with a twin: the same problem in other coordinates.

A model that any linear change of coordinates leaves alone has its twin on the plain points. One
that measures W in the user's units, as tr W does, has no better coordinates than its own: its twin
is on the mirrored points, which only lose their offset.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from gsml_sdp import models
from gsml_sdp.checks import Array
from gsml_sdp.experiments.soundness.exact import Exact, root
from gsml_sdp.experiments.soundness.families import Points

Factor = Callable[[Generator, int], Array]


class Twins(NamedTuple):
    """The optimum of `model` on the points is `ratio` times that of `twin` on `twin_X`."""

    model: models.Model
    twin: models.Model
    twin_X: Array
    ratio: float = 1.0


def in_own_units(
    kind: Callable[..., models.Model], rng: Generator, points: Points, power: int = 1, **rest: Any
) -> Twins:
    """`kind(gamma, **rest)`, where gamma has the unit of a squared distance to this power."""
    model = kind(_gamma(rng) * _unit(rng, points) ** power, **rest)
    return Twins(model, model, points.mirrored)


def with_L(
    kind: Callable[..., models.Model], rng: Generator, points: Points, factor: Factor, **rest: Any
) -> Twins:
    """L = B'B for B = `factor`, so L is exactly PSD.

    It is carried from the plain coordinates, if floats can hold the outcome, in two cases of three.
    """
    gamma, B = _gamma(rng), factor(rng, len(points.change))
    L = (Exact.of(B) @ Exact.of(points.change)).gram().floats()
    if L is not None and rng.random() < 2 / 3:
        twin = kind(gamma, L=_gram(B), **rest)
        return _on_plain(kind(gamma, L=L, **rest), twin, points)
    gamma, L = gamma * _unit(rng, points), _gram(factor(rng, points.X.shape[1]))
    return Twins(kind(gamma, L=L, **rest), kind(gamma, L=L[::-1, ::-1], **rest), points.mirrored)


def with_any_L(
    kind: Callable[..., models.Model], rng: Generator, points: Points, **rest: Any
) -> Twins:
    """For Xing and RCA: gamma = 0, L = I, or a user's L of any sort."""
    choice = rng.integers(6)
    if choice < 2:
        model = kind(0.0, **rest)
        return _on_plain(model, model, points)
    if choice == 2:
        return in_own_units(kind, rng, points, **rest)
    return with_L(kind, rng, points, (definite, singular, ill_conditioned)[choice - 3], **rest)


def lmnn(rng: Generator, points: Points) -> Twins:
    model = models.LMNNModel(_gamma(rng))
    if rng.random() < 0.8:
        return _on_plain(model, model, points)
    model = replace(model, ridge=10 ** rng.uniform(-8, 0) * _unit(rng, points))
    return Twins(model, model, points.mirrored)


def kernel_d_ranking(rng: Generator, points: Points) -> Twins:
    """A Gaussian kernel, or the linear one, whose twin is the model without a kernel."""
    if rng.random() < 0.5:
        twins = in_own_units(models.LinearDRankingModel, rng, points)
        return twins._replace(model=models.LinearDRankingModel(twins.twin.gamma, "linear"))
    width = 10 ** rng.uniform(-0.5, 1) * float(points.mirrored.var(axis=0).sum())
    model = models.LinearDRankingModel(_gamma(rng), "rbf", {"gamma": 1 / width})
    return Twins(model, model, points.mirrored)


def definite(rng: Generator, dimension: int) -> Array:
    return np.vstack([np.eye(dimension), rng.integers(-2, 3, (2, dimension))])


def singular(rng: Generator, dimension: int) -> Array:
    """Its rank falls short by one or two."""
    rank = max(1, dimension - int(rng.integers(1, 3)))
    B = np.hstack([np.eye(rank), rng.integers(-1, 2, (rank, dimension - rank))])
    return rng.permutation(B, axis=1)


def ill_conditioned(rng: Generator, dimension: int) -> Array:
    """A singular factor with a small multiple of I below: L has a condition of 2^8 to 2^44."""
    return np.vstack([singular(rng, dimension), 2.0 ** -rng.integers(4, 21) * np.eye(dimension)])


def _on_plain(model: models.Model, twin: models.Model, points: Points) -> Twins:
    if not isinstance(model, models.RCAModel):
        return Twins(model, twin, points.plain)
    # RCA fixes det W, which the change multiplies. Unless it is square, the infimum is zero.
    volume = Exact.of(points.change).gram().psd_determinant()
    assert volume is not None
    return Twins(model, twin, points.plain, float(root(volume, points.X.shape[1])))


def _gram(B: Array) -> Array:
    L = Exact.of(B).gram().floats()
    assert L is not None, "L must be exactly PSD"
    return L


def _gamma(rng: Generator) -> float:
    return 10 ** rng.uniform(-2, 1.3)


def _unit(rng: Generator, points: Points) -> float:
    """The variance of some column, so that gamma matters however the points are scaled."""
    variances = points.mirrored.var(axis=0)
    return float(rng.choice(variances[variances > 0]))
