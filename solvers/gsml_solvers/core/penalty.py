"""Convex functions of a whole block, and the family of them that has closed forms."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gsml_solvers.arrays import Array
from gsml_solvers.core.gram import Gram
from gsml_solvers.core.loss import LONG_STEPS, SLOPE_STEP, Loss
from gsml_solvers.core.metric import Factored, Metric, explicit
from gsml_solvers.linalg.accurate import accurate_log_determinant
from gsml_solvers.linalg.psd import EPSILON, log_determinant, magnitudes, symmetric_part

_MOST_SWEEPS = 10_000
_NEAR_THE_LEAST = 1e-4  # a feature: below this, the three terms of Burg's divergence cancel


class Penalty(ABC):
    """A convex function R of a matrix or a vector W. `value` and `prox` are all it must have."""

    never_negative = False  # on the PSD cone
    norm = False  # whether R is a seminorm
    entrywise = False  # whether R is sum |W_mn|
    zeroes_entries = False  # whether single entries of an optimum tend to be zero
    takes_steps = False  # whether `prox` also takes a step s_m s_n for each entry (m, n)

    @abstractmethod
    def value(self, W: Array) -> float:
        """Compute the penalty.

        Parameters
        ----------
        W : ndarray of shape (D, D)
            The matrix, which need not be symmetric.

        Returns
        -------
        float
            The penalty, which is infinite outside its domain.
        """

    @abstractmethod
    def prox(self, V: Array, step: float) -> Array:
        r"""Compute the proximal point of the penalty R at V.

        .. math:: \arg\min_W \; \text{step} \cdot R(W) + \tfrac12 \lVert W - V \rVert_F^2

        Parameters
        ----------
        V : ndarray of shape (D, D)
            The matrix to stay near.
        step : float
            A positive number.

        Returns
        -------
        ndarray of shape (D, D)
            The minimiser W, over all square matrices. The model's cone plays no part.
        """

    def terms(self) -> list[tuple[float, Penalty]]:
        """The penalties of which this one is the weighted sum."""
        return [(1.0, self)]

    def form(self, dimension: int) -> Form | None:
        """The same function as a `Form`, if it is one."""
        return None

    def at(self, metric: Metric) -> float:
        """`value`, from the factor where that is cheaper or more accurate."""
        return float(self.value(metric.array()))

    def within_domain(self, W: Array) -> Array:
        """W, which a prox has returned; moved if rounding may have left it outside the domain."""
        return W

    def slope(self, W: Array) -> Array:
        """A subgradient at a point very near W."""
        step = SLOPE_STEP * _length(W)
        return (W - self.prox(W, step)) / step

    def minorant(self, slope: Array, near: Array) -> tuple[Array, float]:
        """A G near `slope` and a k, with R(W) >= k + <G, W> for all W. It may touch at `near`."""
        if self.norm:  # by Moreau's identity, this is the projection on the dual ball
            return slope - self.prox(slope, 1.0), 0.0
        for step in np.multiply(LONG_STEPS, _length(near) / _length(slope)):
            probe = near + step * slope
            near = self.prox(probe, step)
        found, value = (probe - near) / step, self.value(self.within_domain(near))
        if not np.isfinite(value):
            return found, -np.inf
        sizes = abs(value) + np.vdot(np.abs(probe), np.abs(found) + np.abs(near) / step)
        return found, float(value - np.vdot(found, near) - 2 * EPSILON * sizes)

    def least(self, slope: Array, near: Array) -> float:
        """The least R(W) - <slope, W>; -inf unless ever longer proxes from `near` settle."""
        for step in _length(near) / _length(slope) * np.geomspace(1e2, 1e14, 7):
            before, near = near, self.prox(near + step * slope, step)
            if np.abs(near - before).max() <= 4 * EPSILON * step * _length(slope):
                terms = slope * near
                return float(self.value(near) - terms.sum() - 4 * EPSILON * np.abs(terms).sum())
        return -np.inf


def _length(array: Array) -> float:
    return float(np.abs(array).max() or 1.0)


@dataclass(frozen=True, eq=False)
class AsLoss(Loss):
    """A penalty as a loss of one group of rows: its argument's entries, row by row."""

    penalty: Penalty
    shape: tuple[int, ...]

    separable = False

    @property
    def never_negative(self) -> bool:  # type: ignore[override]
        return self.penalty.never_negative

    def value(self, margins: Array) -> Array:
        return np.full(len(margins), self.penalty.value(margins.reshape(self.shape)) / len(margins))

    def prox(self, margins: Array, step: Any) -> Array:
        if np.ndim(step):
            step = step.reshape(self.shape) if self.penalty.takes_steps else float(step[0])
        return self.penalty.prox(margins.reshape(self.shape), step).ravel()

    def multipliers(self, margins: Array) -> Array:
        return -self.penalty.slope(margins.reshape(self.shape)).ravel()

    def minorant(self, multipliers: Array, margins: Array) -> tuple[Array, Array]:
        shaped = (vector.reshape(self.shape) for vector in (-multipliers, margins))
        slope, constant = self.penalty.minorant(*shaped)
        return -slope.ravel(), np.full(len(margins), constant / len(margins))

    def step_sizes(self, wanted: Array) -> Array:
        return wanted if self.penalty.takes_steps else super().step_sizes(wanted)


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


@dataclass(frozen=True, eq=False)
class Form(Penalty):
    """tr(LW) + <linear, W> + square |W|^2 - barrier log det W + constant, with L = `gram`.

    The solvers differentiate these, and the lower bound has formulas for them. That of a vector
    has no `gram` and no `barrier`.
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

    def cost(self, shape: tuple[int, ...]) -> Array:
        """The C of its linear part <C, W>."""
        cost = self.gram.matrix(shape[0]) if len(shape) == 2 else np.zeros(shape)
        return cost if self.linear is None else cost + self.linear

    def cost_sizes(self, shape: tuple[int, ...]) -> Array:
        """The size of the terms behind each entry of `cost`."""
        sizes = np.zeros(shape) if self.linear is None else magnitudes(self.linear)
        return sizes + magnitudes(self.gram.matrix(shape[0])) if len(shape) == 2 else sizes

    def value(self, W: Array, rounding: float = 0.0) -> float:
        """From above, if each term of its sums may be wrong by the share `rounding`."""
        value = np.vdot(self.cost(W.shape), W) + self.square * np.vdot(W, W) + self.constant
        if rounding and not self.spectral:
            value += rounding * np.vdot(self.cost_sizes(W.shape), np.abs(W))
        if self.barrier:
            lowered = symmetric_part(W) - rounding * np.diag(np.diag(W))
            value -= self.barrier * log_determinant(lowered)
        return float(value)

    def at(self, metric: Metric) -> float:
        """With the rounding in sums that may cancel counted against it."""
        if not isinstance(metric, Factored):
            return self.value(metric.array(), 2 * EPSILON)
        factor = metric.factor
        value = self.gram.inner(factor) + self.constant
        if self.linear is not None:
            sizes = np.vdot(np.abs(factor) @ magnitudes(self.linear), np.abs(factor))
            value += float(np.vdot(factor @ self.linear, factor) + 2 * EPSILON * sizes)
        if self.square:
            value += self.square * float(np.sum((factor @ factor.T) ** 2))
        return value - self.barrier * accurate_log_determinant(factor) if self.barrier else value

    def prox(self, V: Array, step: float) -> Array:
        shrink = 1 + 2 * step * self.square
        V = (V - step * self.cost(V.shape)) / shrink
        if not self.barrier:
            return V
        values, vectors = np.linalg.eigh(symmetric_part(V))
        return (vectors * off_the_barrier(values, step * self.barrier / shrink)) @ vectors.T


class ClosedForm(Penalty):
    """A penalty that is a `Form` at each dimension, and takes its numerics from that."""

    @abstractmethod
    def form(self, dimension: int) -> Form: ...

    def value(self, W: Array) -> float:
        return self.form(len(W)).value(W)

    def at(self, metric: Metric) -> float:
        return self.form(metric.dimension).at(metric)

    def prox(self, V: Array, step: float) -> Array:
        return self.form(len(V)).prox(V, step)


class Burg(ClosedForm):
    """tr W - log det W - D: Burg's divergence from the identity, to which a prior is reduced."""

    never_negative = True

    def form(self, dimension: int) -> Form:
        return Form(Gram(ridge=1.0), barrier=1.0, constant=-dimension)

    def value(self, W: Array) -> float:
        return self.at(explicit(W))

    def relative(self, metric: Metric) -> Metric:
        """W in the coordinates where the prior is I."""
        return metric

    def at(self, metric: Metric) -> float:
        given, metric, size = metric, self.relative(metric), metric.dimension
        value = Burg.form(self, size).at(metric)
        if not value < _NEAR_THE_LEAST * size:
            return value + 8 * EPSILON * (value + size)
        excess = np.linalg.eigvalsh(metric.matrix()) - 1
        value = float(np.sum(excess - np.log1p(excess) + 8 * EPSILON * np.abs(excess)))
        # The prior's own factor, rounded, counts as the prior.
        return value if metric is given or value > (1e5 * EPSILON) ** 2 else 0.0


def off_the_barrier(values: Array, weight: float) -> Array:
    """For each value v, the x that minimises (x - v)^2 / 2 - weight log x, without cancellation."""
    larger = (np.abs(values) + np.sqrt(values**2 + 4 * weight)) / 2
    return np.where(values > 0, larger, weight / larger)
