"""The augmented Lagrangian's smooth stand-in for each term: its Moreau envelope."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from gsml_solvers.arrays import Array, Indices
from gsml_solvers.compiled import FAST_MATH, jit
from gsml_solvers.core.cone import Box
from gsml_solvers.core.term import Term, Values
from gsml_solvers.linalg.psd import EPSILON

_NARROWEST = 30.0  # a band under 1/30 of a margin for a typical multiplier is too hard to minimise
_ON_ITS_OWN_SCALE = 5.0  # times the sigma of a margin, for a term that is not a loss of margins


def needs_a_scale(term: Term) -> bool:
    """A loss of margins has a natural one. A constraint or a penalty has none."""
    return term.is_constraint or not term.loss.each.separable


@dataclass(frozen=True, eq=False)
class Smoothing:
    """A term under the penalty parameter `sigma`, which `scale` and each row's weight multiply.

    `centre` holds the last round's multipliers. So a hinge is rounded over a band of width
    1 / sigma that the centre positions. A smooth loss stands for itself.
    """

    term: Term
    sigma: float
    centre: Array
    scale: Any = 1.0

    # Between rounds

    def adapted(self, change: float, settled: bool) -> Smoothing:
        """With the next round's sigma: `change` times this one, if that is in scale."""
        sigma, loss = change * self.sigma, self.term.loss
        if needs_a_scale(self.term):
            return replace(self, sigma=sigma)
        # Where the classes separate the multipliers are tiny, and sigma must be in scale.
        if not self.centre.any():
            sigma = self.sigma / 10
        elif not settled:
            shares = np.abs(self.centre) / np.where(loss.weights > 0, loss.weights, 1.0)
            largest = _NARROWEST * shares[shares > 0].mean() / loss.scale
            sigma = max(self.sigma / 100, largest) if self.sigma > largest else sigma
        return replace(self, sigma=sigma)

    def rescaled(self, values: Values, objective: float, pace: float = 2.0) -> Smoothing:
        """With a scale that suits the term's size at `values`, and the objective's.

        That of a constraint changes by at most the factor `pace`, or it would chase a point that
        it squeezes to zero.
        """
        if not (needs_a_scale(self.term) and len(self.term)) or self.term.loss.each.smooth:
            return self
        scale = _ON_ITS_OWN_SCALE * self._scale(values, objective)
        if self.term.is_constraint:
            scale = np.clip(scale, self.scale / pace, self.scale * pace)
        return replace(self, scale=scale)

    def _scale(self, values: Values, objective: float) -> Any:
        """One for each row, if the rows are separate."""
        loss, margins = self.term.loss, self.term.margins(values)
        if loss.each.separable:
            sizes = np.abs(margins) + np.abs(loss.offsets)
            if not np.all(loss.offsets):  # then a row that is met has the size of its terms alone
                terms = self.term.checked_margins(values)[1] / (8 * EPSILON)
                sizes = sizes + np.where(loss.offsets, 0.0, terms + sizes.mean())
            return objective / len(sizes) / np.where(sizes > 0, sizes, sizes.max() or 1.0) ** 2
        size = float(np.linalg.norm(margins)) or 1.0
        if self.term.is_constraint:
            return objective / size**2
        slopes = np.linalg.norm(self.centre) or np.linalg.norm(loss.multipliers(margins))
        return max(float(slopes) / size, 1e-4 * objective / size**2) / np.mean(loss.weights)

    def mismatch(self, margins: Array, multipliers: Array) -> float:
        """How far the loss lies above the multipliers' plane. If that has no formula, what the
        margins' way to the prox may cost."""
        loss = self.term.loss
        if loss.each.has_dual:
            return float(
                (loss.value(margins) - loss.dual(multipliers)).sum() + multipliers @ margins
            )
        if loss.each.smooth:
            return 0.0
        change = np.abs(multipliers - self.centre)
        return float(change * self._widths @ (np.abs(multipliers) + change))

    # Within a round

    def multipliers(self, margins: Array) -> Array:
        """Minus the slope in each margin."""
        loss = self.term.loss
        if loss.each.smooth:
            return loss.multipliers(margins)
        if self._kinks is not None:
            return (self.centre + self._rho * (self._kinks - margins)).clip(0, loss.cap)
        probe = margins + self._shift
        return (loss.each.prox(probe, self._step) - probe) * self._rho

    @cached_property
    def _kinks(self) -> Any:
        """Those of a hinge. A lower bound, such as a threshold's, is a hinge with no cap."""
        box = getattr(self.term.loss.each, "cone", None)
        if isinstance(box, Box) and np.all(box.upper == np.inf):
            return box.lower
        return self.term.loss.kinks

    @cached_property
    def _uniform_hinge(self) -> list[float] | None:
        """Its rho, kink and cap, if they are the same for all rows."""
        numbers = self._rho, self._kinks, self.term.loss.cap
        uniform = self._kinks is not None and all(np.size(each) == 1 for each in numbers)
        return np.hstack(numbers).tolist() if uniform else None

    @cached_property
    def _step(self) -> float:
        """Only a constraint has a scale for each row, and its prox takes no account of the step."""
        return float(1 / (self.sigma * np.mean(self.scale)))

    @cached_property
    def _rho(self) -> Any:
        return self.sigma * self.scale * self.term.loss.weights

    @cached_property
    def _widths(self) -> Array:
        return 1 / np.where(self._rho > 0, self._rho, np.inf)

    @cached_property
    def _shift(self) -> Array:
        return self.term.loss.offsets - self.centre * self._widths

    def along(
        self, margins: Array, linear: Array, square: Array, step: float
    ) -> tuple[Array, Array, float]:
        """Margins at a step along a line, their multipliers' departures from the centre, and the
        share of minus the loss's slope that is due to those departures."""
        if hinge := self._uniform_hinge:
            return _hinge_along(margins, linear, square, step, self.centre, *hinge)
        margins = margins + step * (linear + step * square)
        departures = self.multipliers(margins) - self.centre
        return margins, departures, float(departures @ linear + 2 * step * (departures @ square))

    def curvatures(self, margins: Array, multipliers: Array) -> Array:
        """The second derivative in each margin; where rows act on each other, an estimate."""
        loss = self.term.loss
        if loss.each.smooth:
            return loss.curvatures(margins)
        if self._kinks is not None:
            edge = 1e-12 * loss.weights
            return np.where((multipliers > edge) & (multipliers < loss.cap - edge), self._rho, 0.0)
        probe = np.abs(margins + self._shift)
        moves = 1e-6 * (probe + (probe.mean() or 1.0)) if len(probe) else probe
        moves *= np.random.default_rng(0).choice([-1, 1], len(moves))
        curvatures = (multipliers - self.multipliers(margins + moves)) / moves
        return np.where(curvatures > 1e-6 * self._rho, np.minimum(curvatures, self._rho), 0.0)

    def clearances(self, margins: Array) -> Array:
        """How far each margin of the hinge can move while its multiplier stays at the centre."""
        return (margins - self.term.loss.kinks) * self._sides

    @cached_property
    def _sides(self) -> Array:
        return (self.centre == 0).astype(float) - (self.centre == self.term.loss.cap)

    def subset(self, rows: Indices) -> Smoothing:
        return replace(self, term=self.term.subset(rows), centre=self.centre[rows])


@jit(fastmath=FAST_MATH)
def _hinge_along(
    margins: Array,
    linear: Array,
    square: Array,
    step: float,
    centre: Array,
    rho: float,
    kink: float,
    cap: float,
) -> tuple[Array, Array, float]:
    moved, departures, gain = np.empty(len(margins)), np.empty(len(margins)), 0.0
    for t in range(len(margins)):
        moved[t] = margins[t] + step * (linear[t] + step * square[t])
        departures[t] = min(max(rho * (kink - moved[t]), -centre[t]), cap - centre[t])
        gain += departures[t] * (linear[t] + 2 * step * square[t])
    return moved, departures, gain
