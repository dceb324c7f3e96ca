"""Random comparisons and settings for the models, and the same settings in other coordinates.

Matrices are made of small integers and powers of two, so that floats can hold them after a change
of coordinates.
"""

from collections.abc import Callable, Sequence
from decimal import Inexact
from typing import Any

import numpy as np
from numpy.random import Generator

from gsml_sdp import Pairs, Quadruplets, Triplets
from gsml_sdp.checks import Array
from gsml_sdp.experiments.soundness.exact import floats
from gsml_sdp.experiments.soundness.families import Points
from gsml_sdp.experiments.soundness.objectives import LOSSES
from gsml_sdp.validation.proof.rational import exact, gram, inverse

Settings = dict[str, Any]

TUPLES = (Triplets, Triplets, Triplets, Quadruplets)
_POWERS = {"log det": 0, "frobenius": 2}  # of the unit in a term's weight, where it is not one
_NORMS = ("frobenius", "group sparse", "l1", "length")


def comparisons(
    rng: Generator,
    points: Points,
    kinds: Sequence[type] = TUPLES,
    takes: Sequence[str] = ("weights", "margins"),
) -> Any:
    """Comparisons of one of these `kinds`, with such weights and margins as the model `takes`.

    Most have the defaults. Else some weights are zero or far apart, and margins vary or are tiny.
    """
    kind = kinds[int(rng.integers(len(kinds)))]
    rows = Triplets.random(points.X, points.classes, int(rng.integers(8, 31)), rng).indices
    arguments = [
        rows if kind is Triplets else np.hstack([rows[:, :2], rng.permutation(rows[:, ::2])])
    ]
    if kind is Pairs:
        similar = np.append(rng.random(len(rows) - 2) < rng.uniform(0.25, 0.75), [True, False])
        arguments = [np.where(similar[:, None], rows[:, :2], rows[:, ::2]), 2 * similar - 1]
    uneven = np.append(rng.choice([0, 0.5, 1, 3], len(rows) - 2), [1, 1])
    choices = {
        "weights": [1.0] * 14 + [uneven] * 5 + [10 ** rng.uniform(-6, 6, len(rows))],
        "margins": [1.0] * 15 + [rng.uniform(0.2, 3, len(rows))] * 4 + [2e-7],
    }
    return kind(points.X, *arguments, **{name: choices[name][rng.integers(20)] for name in takes})


def all_impostors(rng: Generator, points: Points) -> Any:
    return Triplets.all_impostors(points.X, points.classes, int(rng.integers(1, 3)))


def only_gamma(rng: Generator, data: Any, power: int = 1, **fixed: Any) -> Settings:
    """gamma has the unit of a squared distance to this power."""
    return {"gamma": 10 ** rng.uniform(-2, 1.3) * _unit(rng, data) ** power, **fixed}


def with_L(rng: Generator, data: Any, **fixed: Any) -> Settings:
    kind = rng.choice(["definite", "singular", "ill-conditioned"])
    return only_gamma(rng, data, L=_matrix(rng, data.X.shape[1], kind), **fixed)


def with_L_or_zero(rng: Generator, data: Any, **fixed: Any) -> Settings:
    return with_L(rng, data, **fixed) if rng.random() < 0.6 else {"gamma": 0.0, **fixed}


def with_prior(rng: Generator, data: Any) -> Settings:
    kind = "definite" if rng.random() < 0.8 else "ill-conditioned"
    return only_gamma(rng, data, 0, prior=_matrix(rng, data.X.shape[1], kind) / _unit(rng, data))


def itml(rng: Generator, data: Any) -> Settings:
    return {**with_prior(rng, data), "bounds": (rng.uniform(1, 20), rng.uniform(10, 100))}


def sdml(rng: Generator, data: Any) -> Settings:
    """The balance is too small for the dissimilar pairs to outweigh the prior."""
    prior, u = with_prior(rng, data)["prior"], data.differences()
    total = data.weights @ ((u @ prior) * u).sum(axis=1)
    return only_gamma(rng, data, prior=prior, balance=rng.uniform(0.1, 0.9) / total)


def scml(rng: Generator, data: Any) -> Settings:
    mixtures = rng.integers(-2, 3, (rng.integers(1, 20), data.X.shape[1]))
    return only_gamma(rng, data, basis=np.vstack([np.eye(data.X.shape[1]), mixtures]))


def lmnn(rng: Generator, data: Any, ridge: bool = False) -> Settings:
    return only_gamma(rng, data, 0, ridge=ridge * 10 ** rng.uniform(-8, 0) * _unit(rng, data))


def kernel(rng: Generator, data: Any) -> Settings:
    width = 10 ** rng.uniform(-0.5, 1) * float(data.X.var(axis=0).sum())
    gaussian = only_gamma(rng, data, 0, kernel="rbf", kernel_params={"gamma": 1 / width})
    return gaussian if rng.random() < 0.5 else only_gamma(rng, data, kernel="linear")


def with_loss(rng: Generator, data: Any) -> Settings:
    return only_gamma(rng, data, loss=str(rng.choice(list(LOSSES)[:4])))


def matrix_free(rng: Generator, data: Any) -> Settings:
    return {**with_loss(rng, data), "floor": float(rng.choice([0, 0, 0.01]) / _unit(rng, data))}


def composed(rng: Generator, data: Any, cone: str, invariant: bool = False) -> Settings:
    """Any loss and sum of penalties, often with a floor or limits. It always has an optimum.

    An `invariant` model has only parts that `carried` can take through any change of coordinates.
    """
    unit, dimension = _unit(rng, data), data.X.shape[1]
    names = ["log det", *["trace"] * (cone != "symmetric"), *_NORMS * (not invariant)]
    names = [*rng.permutation(names)[: rng.integers(1, 3)]]
    names += ["off-diagonal"] * (not invariant and rng.random() < 0.1)
    settings: Settings = {
        "gamma": 10 ** (rng.uniform(-2, 1.3) if rng.random() < 0.9 else rng.uniform(3, 9)),
        "loss": str(rng.choice(["hinge", *LOSSES])),
        "terms": {str(n): rng.choice([0.1, 1]) * unit ** _POWERS.get(n, 1) for n in names},
        "cone": cone,
        "free_threshold": isinstance(data, Pairs) and rng.random() < 0.5,
    }
    if invariant or rng.random() < 0.3:
        settings |= {"L": with_L(rng, data)["L"], "prior": with_prior(rng, data)["prior"]}
    if rng.random() < 0.3:
        is_number = not invariant and rng.random() < 0.5
        settings["floor"] = (1 if is_number else _matrix(rng, dimension, "singular")) / (16 * unit)
    if rng.random() < 0.35:
        # Times I, a floor that is a number becomes its matrix.
        settings["limits"] = _limits(rng, np.eye(dimension).dot(settings.get("floor", 0)), unit)
    return settings


def carried(settings: Settings, change: Array) -> Settings:
    """The same model for the points X @ change. Raises `Inexact` if floats cannot hold it."""
    if len(change) != len(change.T) and settings.keys() & {"prior", "floor", "basis"}:
        raise Inexact("these need the change's inverse")
    A = exact(change)
    B = A.T @ inverse(gram(A.T))
    moves: dict[str, Callable[[Any], Any]] = {
        "L": lambda L: floats(A.T @ exact(L) @ A),
        "limits": lambda limits: [(moves["L"](C), c) for C, c in limits],
        "prior": lambda P: floats(B @ exact(P) @ B.T),
        "floor": lambda floor: moves["prior"](floor) if np.ndim(floor) else floor,
        "basis": lambda basis: floats(exact(basis) @ B.T),
    }
    return settings | {name: moves[name](settings[name]) for name in moves if name in settings}


def _limits(rng: Generator, floor: Array, unit: float) -> list[tuple[Array, float]]:
    """Limits, at times ill-scaled, that a point inside every cone meets. Two may be an equality."""
    dimension, spread = len(floor), rng.choice([1, 1, 20])
    inside = floor + np.diag(2.0 ** rng.integers(-spread, 2, dimension)) / unit
    limits = []
    for _ in range(rng.integers(1, 4)):
        B = rng.integers(-2, 3, (dimension, dimension)).astype(float)
        single = np.diag(rng.permutation(np.eye(dimension)[0]))
        C = (B + B.T, B @ B.T, single, -single)[rng.integers(4)] * 2.0 ** rng.integers(
            -spread, spread
        )
        limits.append((C, np.vdot(C, inside) + rng.uniform(0.1, 1) * np.vdot(abs(C), abs(inside))))
    if rng.random() < 0.3:
        limits[-1:] = [(sign * C, sign * np.vdot(C, inside)) for sign in (1, -1)]
    return limits


def _matrix(rng: Generator, dimension: int, kind: str) -> Array:
    """An exactly PSD matrix: definite, short of rank by one or two, or of condition 2^8 to 2^44."""
    rank = dimension if kind == "definite" else max(1, dimension - int(rng.integers(1, 3)))
    B = rng.permutation(
        np.hstack([np.eye(rank), rng.integers(-1, 2, (rank, dimension - rank))]), axis=1
    )
    more = {
        "definite": rng.integers(-2, 3, (2, dimension)),
        "singular": np.zeros((1, dimension)),
        "ill-conditioned": 2.0 ** -rng.integers(4, 21) * np.eye(dimension),
    }[kind]
    return np.asarray(B.T @ B + more.T @ more)


def _unit(rng: Generator, data: Any) -> float:
    """A power of two near some column's variance, so that gamma matters at any scale."""
    variances = data.X.var(axis=0)
    return float(2 ** np.log2(rng.choice(variances[variances > 0])).round())
