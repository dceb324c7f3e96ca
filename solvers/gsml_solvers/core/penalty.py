"""What the numerics ask of a penalty, and the family of penalties that has closed forms."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, field

import numpy as np

from gsml_solvers.arrays import Array
from gsml_solvers.core.gram import Gram
from gsml_solvers.core.metric import Factored, Metric
from gsml_solvers.linalg.psd import EPSILON, log_determinant, symmetric_part

_SLOPE_STEP = 1e-6  # as a share of the size of W
_MOST_SWEEPS = 10_000


class Penalty(ABC):
    """A convex function R of W. `value` and `prox` are all it must have."""

    never_negative = False  # on the PSD cone
    entrywise = False  # whether R is sum |W_mn|
    zeroes_entries = False  # whether single entries of an optimum tend to be zero
    takes_steps = False  # whether `prox` also takes a matrix of steps, one for each entry

    @abstractmethod
    def value(self, W: Array) -> float:
        """R(W) for a square W; inf outside its domain."""

    @abstractmethod
    def prox(self, V: Array, step: float) -> Array:
        """The square W that minimises step * value(W) + |W - V|^2 / 2."""

    def terms(self) -> list[tuple[float, Penalty]]:
        """The penalties of which this one is the weighted sum."""
        return [(1.0, self)]

    def form(self, dimension: int) -> Form | None:
        """The same function as a `Form`, if it is one."""
        return None

    def at(self, metric: Metric) -> float:
        """`value`, from the factor where that is cheaper or more accurate."""
        return float(self.value(metric.matrix()))

    def minorant(self, V: Array, step: float) -> tuple[Array, float, Array]:
        """G and k with R(W) >= k + <G, W> for every W, from the prox at any V; and how far
        rounding may have moved each entry of G."""
        touching = np.asarray(self.prox(V.copy(), step), dtype=float)
        slope, value = (V - touching) / step, float(self.value(touching))
        error = 2 * EPSILON * (np.abs(V) / step + np.abs(slope))
        doubt = np.vdot(error, np.abs(touching)) + 2 * EPSILON * abs(value)
        return slope, float(value - np.vdot(slope, touching) - doubt), error

    def slope(self, W: Array) -> Array:
        """A subgradient at a point very near W."""
        return self.minorant(*probe_at(W))[0]

    def least(self, slope: Array, near: Array) -> float:
        """The least R(W) - <slope, W>; -inf unless ever longer proxes from `near` settle."""
        size = np.abs(slope).max() or 1.0
        for step in (np.abs(near).max() or 1.0) / size * np.geomspace(1e2, 1e14, 7):
            before, near = near, np.asarray(self.prox(near + step * slope, step), dtype=float)
            if np.abs(near - before).max() <= 4 * EPSILON * step * size:
                terms = slope * near
                return float(self.value(near) - terms.sum() - 4 * EPSILON * np.abs(terms).sum())
        return -np.inf


@dataclass(frozen=True, eq=False)
class Sum(Penalty):
    """A weighted sum. The solvers take each term's prox on its own."""

    weighted: tuple[tuple[float, Penalty], ...]

    def terms(self) -> list[tuple[float, Penalty]]:
        return list(self.weighted)

    def value(self, W: Array) -> float:
        return sum(weight * term.value(W) for weight, term in self.weighted)

    def prox(self, V: Array, step: float) -> Array:
        """By Dykstra's method, which visits the terms in turn."""
        W, slopes = V, np.zeros((len(self.weighted), *V.shape))
        for _ in range(_MOST_SWEEPS):
            before = slopes.copy()
            for slope, (weight, term) in zip(slopes, self.weighted, strict=True):
                probe = W + slope
                W = term.prox(probe.copy(), step * weight)
                slope[:] = probe - W
            if np.abs(slopes - before).max() <= 1e-13 * np.abs(V).max():
                break
        return W


def probe_at(W: Array) -> tuple[Array, float]:
    return W, _SLOPE_STEP * float(np.abs(W).max() or 1.0)


@dataclass(frozen=True, eq=False)
class Form(Penalty):
    """tr(LW) + <linear, W> + square |W|^2 - barrier log det W + constant, with L = `gram`.

    The fast solvers take these, and the certificate has formulas for them.
    """

    gram: Gram = field(default_factory=Gram)
    linear: Array | None = None
    square: float = 0.0
    barrier: float = 0.0
    constant: float = 0.0

    @classmethod
    def trace(cls, weight: float = 1.0) -> Form:
        return cls(Gram(ridge=weight))

    def __add__(self, other: Form) -> Form:
        linear = [part for part in (self.linear, other.linear) if part is not None]
        return Form(
            self.gram + other.gram,
            np.sum(linear, axis=0) if linear else None,
            self.square + other.square,
            self.barrier + other.barrier,
            self.constant + other.constant,
        )

    def __mul__(self, weight: float) -> Form:
        linear = None if self.linear is None else weight * self.linear
        rest = (weight * part for part in (self.square, self.barrier, self.constant))
        return Form(self.gram * weight, linear, *rest)

    @property
    def never_negative(self) -> bool:  # type: ignore[override]
        return self.linear is None and not self.barrier and self.gram.ridge >= 0 <= self.constant

    @property
    def curved(self) -> bool:
        return bool(self.square or self.barrier)

    @property
    def spectral(self) -> bool:
        """Whether it is a function of W's eigenvalues alone."""
        return not self.gram.terms and self.linear is None

    def form(self, dimension: int) -> Form:
        return self

    def cost(self, dimension: int) -> Array:
        """The C of its linear part <C, W>."""
        cost = self.gram.matrix(dimension)
        return cost if self.linear is None else cost + self.linear

    def value(self, W: Array) -> float:
        value = np.vdot(self.cost(len(W)), W) + self.square * np.vdot(W, W) + self.constant
        if self.barrier:
            value -= self.barrier * log_determinant(symmetric_part(W))
        return float(value)

    def at(self, metric: Metric) -> float:
        if self.barrier or not isinstance(metric, Factored):
            return self.value(metric.matrix())
        factor = metric.factor
        value = self.gram.inner(factor) + self.constant
        if self.linear is not None:
            value += float(np.vdot(factor @ self.linear, factor))
        if self.square:
            value += self.square * float(np.sum((factor @ factor.T) ** 2))
        return value

    def prox(self, V: Array, step: float) -> Array:
        shrink = 1 + 2 * step * self.square
        V = (V - step * self.cost(len(V))) / shrink
        if not self.barrier:
            return V
        values, vectors = np.linalg.eigh(symmetric_part(V))
        return (vectors * off_the_barrier(values, step * self.barrier / shrink)) @ vectors.T


def off_the_barrier(values: Array, weight: float) -> Array:
    """For each value v, the x that minimises (x - v)^2 / 2 - weight log x, without cancellation."""
    larger = (np.abs(values) + np.sqrt(values**2 + 4 * weight)) / 2
    return np.where(values > 0, larger, weight / larger)
