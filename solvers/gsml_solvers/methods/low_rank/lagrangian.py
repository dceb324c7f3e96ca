"""The smooth function that one round of the low-rank solver minimises."""

from collections.abc import Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from gsml_solvers.arrays import Array, Indices, places_of
from gsml_solvers.compiled import FAST_MATH, jit
from gsml_solvers.linalg.line_search import line_search
from gsml_solvers.methods.low_rank.parametrisation import Parametrisation, Weighted
from gsml_solvers.methods.low_rank.smoothing import Smoothing

_FEWEST_SCREENED = 4000  # below this many comparisons, screening costs more than it saves
_REACH_IN_STEPS = 10.0


class Lagrangian:
    """Gives gradients, and slopes along a line; its value is never needed.

    The blocks' unknowns travel as one vector. What the multipliers of the last round contribute is
    fixed in each block, and only departures from them are swept. Those are few and small, so sweeps
    are short, and single-precision points cost no accuracy in the end. Along a line the margins
    are quadratic in the step, so a line search needs no matrix product.
    """

    def __init__(self, blocks: Sequence[Parametrisation], smoothings: Sequence[Smoothing]) -> None:
        """This begins a round. If any rank has risen, the round is `growing`."""
        growth = [block.begin() for block in blocks]
        self.blocks, self.places = blocks, places_of(map(len, growth))
        self.sweeps = [Sweep(blocks, smoothing) for smoothing in smoothings]
        self.growing = any(direction.any() for direction in growth)
        if self.growing:
            self._grow(self.joined(growth))

    def multipliers(self) -> list[Array]:
        return [sweep.multipliers() for sweep in self.sweeps]

    def of_block(self, b: int, numbers: Sequence[Array]) -> Weighted:
        """Of one array for each term, those of the terms that read block b."""
        pairs = zip(self.sweeps, numbers, strict=True)
        return [(sweep.maps[b], each) for sweep, each in pairs if b in sweep.maps]

    def joined(self, vectors: list[np.ndarray]) -> np.ndarray:
        return np.concatenate(vectors, dtype=self.blocks[0].dtype) if vectors[1:] else vectors[0]

    def gradient(self) -> np.ndarray:
        departures = [sweep.departures for sweep in self.sweeps]
        return self.joined(
            [block.gradient(self.of_block(b, departures)) for b, block in enumerate(self.blocks)]
        )

    def is_above(self, gradient: np.ndarray, tolerance: float) -> bool:
        pairs = zip(self.blocks, self.places, strict=True)
        return tolerance == np.inf or all(b.is_above(gradient[at], tolerance) for b, at in pairs)

    def move(self, direction: np.ndarray, slope: float) -> float:
        """Go to near the minimum along `direction`, whose slope is `slope`; return the step."""
        self._aim(direction)
        while True:
            # Slopes are measured from the known one, since single precision would blur their sum.
            start = slope + sum([sweep.aim() for sweep in self.sweeps])
            step = line_search(partial(self._slope, start), slope)
            if all([sweep.held(step) for sweep in self.sweeps]):  # noqa: C419  (each must run)
                break
        if step:
            self._advance(step)
        return step

    def _grow(self, direction: np.ndarray) -> None:
        """Give the factors' new rows their length.

        The slope is zero where they are, so the search is in W, which moves by the step squared.
        """
        self._aim(direction)
        for sweep in self.sweeps:
            sweep.aim()
        sizes = (np.abs(sweep.square).mean() for sweep in self.sweeps if sweep.square.any())
        unit = float(next(sizes, direction @ direction))

        def slope_at(weight: float) -> float:
            return self._slope(0.0, (weight / unit) ** 0.5) / weight**0.5

        first = slope_at(1e-12)
        weight = (line_search(slope_at, first) if first < 0 else 0.0) or 1e-4
        slope_at(weight)  # the sweeps advance to the last step tried
        self._advance((weight / unit) ** 0.5)

    def _aim(self, direction: np.ndarray) -> None:
        for block, place in zip(self.blocks, self.places, strict=True):
            block.aim(direction[place])

    def _slope(self, start: float, step: float) -> float:
        bends = sum([block.bend(step) for block in self.blocks])
        return start + bends - sum([sweep.gain(step) for sweep in self.sweeps])

    def _advance(self, step: float) -> None:
        for block in self.blocks:
            block.advance(step)
        for sweep in self.sweeps:
            sweep.advance()


class Sweep:
    """A term's margins along the line.

    Of a large hinge, only the `rows` are kept whose multipliers can change while no margin moves
    by more than `reach`: from `first`, in units of the comparison's own distances.
    """

    def __init__(self, blocks: Sequence[Parametrisation], smoothing: Smoothing) -> None:
        self.blocks, self.whole, term = blocks, smoothing, smoothing.term
        large = term.loss.kinks is not None and len(term) > _FEWEST_SCREENED
        self.screens = large and not any(op.matrix_free for op in term.maps.values())
        self._widen()

    def _widen(self) -> None:
        """Keep every row, measured afresh."""
        self.smoothing, self.maps = self.whole, self.whole.term.maps
        measures = [self.blocks[b].measure(operator) for b, operator in self.maps.items()]
        self.first = reduce(np.add, (margins for margins, _ in measures))
        self.per_unit: Any = 1 / sum((size for _, size in measures), 1.0) if self.screens else None
        self.rows: Indices | slice = slice(None)
        self.margins, self.reach = self.first, np.inf
        self.departures = self.smoothing.multipliers(self.margins) - self.smoothing.centre

    def _narrow(self, reach: float) -> None:
        kept = np.flatnonzero(self.smoothing.clearances(self.margins) * self.per_unit <= reach)
        if len(kept):
            self.rows = kept if isinstance(self.rows, slice) else self.rows[kept]
            self.smoothing = self.smoothing.subset(kept)
            self.margins, self.departures = self.margins[kept], self.departures[kept]
            self.maps, self.per_unit = self.smoothing.term.maps, self.per_unit[kept]
        self.first, self.reach = self.margins, min(reach, self.reach)

    def multipliers(self) -> Array:
        multipliers = self.whole.centre.copy()
        multipliers[self.rows] = self.smoothing.multipliers(self.margins)
        return multipliers

    def curvatures(self) -> Array:
        """The second derivative at each of the rows kept."""
        return self.smoothing.curvatures(self.margins, self.departures + self.smoothing.centre)

    def aim(self) -> float:
        """Find the margins along the blocks' line, and return `gain` at its start."""
        lines = [self.blocks[b].line(operator) for b, operator in self.maps.items()]
        self.linear, self.square = (reduce(np.add, each) for each in zip(*lines, strict=True))
        return float(self.departures @ self.linear)

    def gain(self, step: float) -> float:
        """The share of minus the slope that is due to the departures, at this step."""
        *self.trial, gain = self.smoothing.along(self.margins, self.linear, self.square, step)
        return gain

    def held(self, step: float) -> bool:
        """Whether the last step tried reached no row that was left out. If not, more are kept."""
        if self.reach == np.inf or (step and self._moved(self.trial[0], self.first) <= self.reach):
            return True
        wider = _REACH_IN_STEPS * self._moved(self.trial[0], self.margins) if step else np.inf
        reach = max(wider, self.reach / 4)
        self._widen()
        if reach < 1:
            self._narrow(reach)
        return False

    def advance(self) -> None:
        """To the last step tried, after the blocks have."""
        reach = (
            _REACH_IN_STEPS * self._moved(self.trial[0], self.margins) if self.screens else np.inf
        )
        self.margins, self.departures = self.trial
        if reach < min(self.reach / 6, 0.5):
            if self._moved(self.margins, self.first) + reach > self.reach:
                self._widen()
            self._narrow(reach)

    def _moved(self, after: Array, before: Array) -> float:
        return _largest_move(after, before, self.per_unit)


@jit(fastmath=FAST_MATH)
def _largest_move(after: Array, before: Array, per_unit: Array) -> float:
    largest = 0.0
    for t in range(len(after)):
        largest = max(largest, abs(after[t] - before[t]) * per_unit[t])
    return largest
