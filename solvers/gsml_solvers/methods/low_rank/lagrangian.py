"""The smooth function of (F, mu) that one round of the low-rank solver minimises."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from gsml_solvers.arrays import Array, Indices
from gsml_solvers.compiled import FAST_MATH, jit
from gsml_solvers.core.problem import Problem
from gsml_solvers.linalg.line_search import line_search
from gsml_solvers.methods.low_rank.smoothing import Smoothing, Wall
from gsml_solvers.operators.listed import Listed, embed
from gsml_solvers.threads import product

_FEWEST_SCREENED = 4000  # below this many comparisons, screening costs more than it saves
_REACH_IN_STEPS = 10.0


@dataclass
class Screen:
    """The comparisons whose multipliers can change while no margin moves by more than `reach`.

    A move is measured from `first_margins`, in units of the comparison's own distances.
    """

    rows: Indices | slice
    comparisons: Listed
    smoothing: Smoothing
    first_margins: Array
    per_unit: Array
    reach: float

    def size_of(self, after: Array, before: Array) -> float:
        return _largest_move(after, before, self.per_unit)

    def narrowed(self, margins: Array, reach: float) -> Screen:
        """The screen around these margins of its comparisons, if any are within that reach."""
        kept = np.flatnonzero(self.smoothing.clearances(margins) * self.per_unit <= reach)
        if not len(kept):
            return replace(self, first_margins=margins, reach=min(reach, self.reach))
        rows = kept if isinstance(self.rows, slice) else self.rows[kept]
        comparisons, smoothing = self.comparisons.subset(kept), self.smoothing.subset(kept)
        return Screen(rows, comparisons, smoothing, margins[kept], self.per_unit[kept], reach)


@jit(fastmath=FAST_MATH)
def _largest_move(after: Array, before: Array, per_unit: Array) -> float:
    largest = 0.0
    for t in range(len(after)):
        largest = max(largest, abs(after[t] - before[t]) * per_unit[t])
    return largest


class Lagrangian:
    """Gives gradients, and slopes along a line; its value is never needed.

    Variables travel as one vector: the rows of F, then mu. What the multipliers of the last round
    contribute is the fixed matrix `slack`, and only departures from them are swept. Those are few
    and small, so sweeps are short, and single-precision `points` cost no accuracy in the end.
    Along a line the margins are quadratic in the step, so a line search needs no matrix product.
    """

    screen: Screen
    margins: Array  # of the screen's comparisons
    departures: Array  # of their multipliers from the centre

    def __init__(
        self,
        problem: Problem,
        points: np.ndarray,
        smoothing: Smoothing,
        wall: Wall,
        scatter: Array,
        factor: Array,
        threshold: float,
    ) -> None:
        """`scatter` is sum_t a_t A_t at the smoothing's centre."""
        self.problem, self.points, self.smoothing, self.wall = problem, points, smoothing, wall
        self.factor, self.threshold, self.scatter = factor, threshold, scatter
        signs = problem.comparisons.signs
        slack, self.quartic = problem.cost - scatter, problem.form.square
        self.threshold_cost = 0.0 if signs is None else -float(smoothing.centre @ signs)
        self.screens = problem.loss.kinks is not None and len(smoothing.centre) > _FEWEST_SCREENED
        self.embedded, self.pressed = embed(points, factor), product(factor, slack)
        self.slack = slack.astype(points.dtype, copy=False)  # for changes of the factor
        self._look_through(self._whole())

    def multipliers(self) -> Array:
        multipliers = self.smoothing.centre.copy()
        multipliers[self.screen.rows] = self.screen.smoothing.multipliers(self.margins)
        return multipliers

    def curvatures(self) -> Array:
        """The loss's second derivative at each of the screen's comparisons."""
        return self.screen.smoothing.curvatures(self.departures + self.screen.smoothing.centre)

    def kinks(self) -> tuple[Listed, Array]:
        """The comparisons at which the loss is curved, and by how much."""
        curvatures, comparisons = self.curvatures(), self.screen.comparisons
        if comparisons.pooled:
            return comparisons, curvatures
        rows = np.flatnonzero(curvatures)
        return comparisons.subset(rows), curvatures[rows]

    def gradient(self) -> Array:
        comparisons = self.screen.comparisons
        forces = comparisons.forces(self.embedded, self.departures)
        in_factor = self.pressed - product(self.points.T, forces).T[: len(self.factor)]
        if self.quartic:
            in_factor += 2 * self.quartic * (self.factor @ self.factor.T) @ self.factor
        in_threshold = self.threshold_cost - self.wall.multiplier(self.threshold)
        if comparisons.signs is not None:
            in_threshold -= float(self.departures @ comparisons.signs)
        return np.append(2 * in_factor, in_threshold)

    def move(self, direction: Array, slope: float) -> float:
        """Go to near the minimum along `direction`, whose slope is `slope`; return the step."""
        change, threshold_change = direction[:-1].reshape(self.factor.shape), float(direction[-1])
        moves = embed(self.points, change)
        pressed = product(change.astype(moves.dtype, copy=False), self.slack)
        cubic = self._unswept_slope(change, pressed, threshold_change)
        while True:
            screen = self.screen
            step, margins, departures = self._search(moves, threshold_change, cubic, slope)
            if screen.reach == np.inf or (
                step and screen.size_of(margins, screen.first_margins) <= screen.reach
            ):
                break
            # The step may have reached comparisons that were screened out: widen, and search again.
            wider = _REACH_IN_STEPS * screen.size_of(margins, self.margins) if step else np.inf
            whole, reach = self._whole(), max(wider, screen.reach / 4)
            self._look_through(whole.narrowed(whole.first_margins, reach) if reach < 1 else whole)
        if not step:
            return 0.0
        size = screen.size_of(margins, self.margins) if self.screens else np.inf
        self.factor = self.factor + step * change
        self.pressed += step * pressed
        self.embedded += moves * moves.dtype.type(step)
        self.threshold += step * threshold_change
        self.margins, self.departures = margins, departures
        if (reach := _REACH_IN_STEPS * size) < min(screen.reach / 6, 0.5):
            if screen.size_of(margins, screen.first_margins) + reach > screen.reach:
                screen = self._whole()
                margins = screen.first_margins
            self._look_through(screen.narrowed(margins, reach))
        return step

    def _search(
        self, moves: np.ndarray, threshold_change: float, cubic: Array, slope: float
    ) -> tuple[float, Array, Array]:
        comparisons, smoothing = self.screen.comparisons, self.screen.smoothing
        linear, square = comparisons.along_line(self.embedded, moves)
        if comparisons.signs is not None:
            linear += threshold_change * comparisons.signs
        margins, departures, (c0, c1, c2, c3) = self.margins, self.departures, cubic.tolist()

        def slope_at(step: float) -> float:
            nonlocal margins, departures
            margins, departures, swept = smoothing.along(self.margins, linear, square, step)
            push = self.wall.multiplier(self.threshold + step * threshold_change)
            unswept = c0 + step * (c1 + step * (c2 + step * c3))
            return float(unswept - swept - push * threshold_change)

        return line_search(slope_at, slope), margins, departures

    def _unswept_slope(self, change: Array, pressed: Array, threshold_change: float) -> Array:
        """The slope of the regulariser and the fixed terms: a cubic in the step, constant first."""
        cubic = np.array([2 * np.vdot(pressed, self.factor), 2 * np.vdot(pressed, change), 0, 0])
        cubic[0] += self.threshold_cost * threshold_change
        if self.quartic:
            cross = self.factor @ change.T
            A, B, C = self.factor @ self.factor.T, cross + cross.T, change @ change.T
            terms = A * B, B * B + 2 * A * C, 3 * B * C, 2 * C * C
            cubic += 2 * self.quartic * np.sum(terms, axis=(1, 2))
        return cubic

    def _whole(self) -> Screen:
        """The screen that keeps every comparison, measured afresh."""
        comparisons = self.problem.comparisons
        near, far = comparisons.distances(self.factor)
        margins = self.problem.with_threshold(far - near, self.threshold)
        per_unit = 1 / (near + far + (1 + abs(self.threshold)))
        return Screen(slice(None), comparisons, self.smoothing, margins, per_unit, np.inf)

    def _look_through(self, screen: Screen) -> None:
        self.screen, self.margins = screen, screen.first_margins
        self.departures = screen.smoothing.multipliers(self.margins) - screen.smoothing.centre
