"""What the methods that follow subgradients share: a step, and the loops around it."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gsml_solvers.arrays import Array
from gsml_solvers.core.loss import Losses
from gsml_solvers.core.method import Budget
from gsml_solvers.core.metric import Explicit, Iterate
from gsml_solvers.core.problem import Problem
from gsml_solvers.methods.first_order.divergences import BURG, FROBENIUS
from gsml_solvers.methods.first_order.geometry import Geometry, projected
from gsml_solvers.methods.first_order.incumbent import Incumbent
from gsml_solvers.operators.listed import Listed

# The first step of a cycle of n is this over sqrt n, as a share of the size of V. A cone's
# projection takes back most of a step, so without one it is shorter.
_FIRST_STEP, _FIRST_STEP_WITHOUT_A_CONE, _LONGEST_STEP = 10.0, 3.0, 0.5
_LARGEST_MULTIPLIER = 1e12  # the exponential loss overflows, and the root's slope is infinite at 0
_CYCLE_GROWTH = 3
_REPORTS, _SILENCES = 16, (5, 1000)  # reports in a cycle, and the iterations between two
_MEMORIES = np.array([0.02, 0.06, 0.2])  # how far back each average reaches, as a share of a cycle
_DIGITS = 3  # as printed, each of the first 999 iterates is recorded, then each tenth, and so on


class Walk:
    """A point (V, mu), which steps along subgradients.

    In a whitened geometry, eta is a step's `length` over the root mean square of about the last
    `memory` subgradients, in the divergence's local norm. In any other, eta is `length`.
    """

    def __init__(self, geometry: Geometry, memory: int = 1) -> None:
        self.geometry, self.point = geometry, geometry.first
        self._memory, self._steps, self._mean_square = memory, 0, 0.0
        dimension, power = geometry.problem.dimension, geometry.divergence
        self._shift = geometry.shift * np.eye(dimension)
        # mu moves all the margins at once, so it gets 1 / D of the effect that V has on one.
        gain = dimension ** (power - 1) * np.trace(self.point.matrix + self._shift) ** (2 - power)
        self._threshold_gain = gain if geometry.whitened else 1.0
        self.size = math.sqrt(geometry.size + self.point.threshold**2 / self._threshold_gain)

    def first_length(self, steps: int) -> float:
        """For a cycle of this many falling steps, which together could cross V many times."""
        reach = _FIRST_STEP_WITHOUT_A_CONE if self.geometry.unconstrained else _FIRST_STEP
        return self.size * min(reach / math.sqrt(steps), _LONGEST_STEP)

    def iterate(self) -> Iterate:
        return self.geometry.iterate(self.point)

    def multipliers(self, comparisons: Listed, loss: Losses) -> Array:
        """Minus the losses' slopes at this point."""
        multipliers = loss.multipliers(self.point.margins(comparisons))
        return multipliers.clip(max=_LARGEST_MULTIPLIER) if self.geometry.whitened else multipliers

    def step(self, length: float, scatter: Array, multipliers: Array, signs: Array | None) -> float:
        """Step against the losses' subgradient, -`scatter` in V and -sum a y in mu.

        Returns eta, or zero if the step has no solution and was not taken.
        """
        geometry, eta, lowest = self.geometry, length, self.geometry.problem.lowest_threshold
        gradient = geometry.penalty_slope(self.point.matrix) - scatter
        rise = 0.0 if signs is None else float(multipliers @ signs)
        if geometry.whitened:
            free_rise = rise if self.point.threshold > lowest else max(rise, 0.0)
            square = self._local_square(gradient) + self._threshold_gain * free_rise**2
            self._steps += 1
            share = 1 / min(self._steps, self._memory)
            self._mean_square = (1 - share) * self._mean_square + share * square
            eta /= math.sqrt(self._mean_square) or 1.0
        if (point := geometry.step(self.point, gradient, self._threshold_gain * rise, eta)) is None:
            return 0.0
        self.point = point
        return eta

    def _local_square(self, G: Array) -> float:
        """<G, the move that G makes>; for von Neumann's divergence an upper bound."""
        if self.geometry.divergence == FROBENIUS:
            return float(np.vdot(G, G))
        moved = (self.point.matrix + self._shift) @ G
        return abs(float(np.vdot(moved, moved.T if self.geometry.divergence == BURG else G)))


class Leg(NamedTuple):
    """A few steps of a cycle."""

    point: Iterate  # where they end
    iterations: int
    passes: float
    moves: Array  # sum(eta a), for each comparison
    travelled: float  # sum(eta)


# From a point and the last cycle's mean multipliers, take this many iterations.
Cycle = Callable[[Iterate, Array | None, int], Iterator[Leg]]


def averaged(
    problem: Problem, budget: Budget, start: Iterate | None, cycle: Cycle, shortest: int
) -> Iterator[Iterate]:
    """Run ever longer cycles, each given the best point so far, and average their steps.

    So a good point comes early even if `max_iter` is huge, and most of the work is in the last.

    Steps that go nowhere on average satisfy sum_t a_t A_t <= gamma L on average, so the averaged
    a_t are nearly dual feasible. A long memory averages more noise away and a short one has less
    bias, so several are kept. Each is smoothed twice, since a window with a sharp edge keeps the
    noise of its last step.
    """
    ends = [budget.max_iter]
    while ends[0] // _CYCLE_GROWTH >= shortest:
        ends.insert(0, ends[0] // _CYCLE_GROWTH)
    best, count = Incumbent(problem, budget, start or problem.origin()), problem.count
    # The columns are the multipliers, W, mu and 1, each weighted by the step.
    once, twice = np.zeros((2, len(_MEMORIES), count + problem.dimension**2 + 2))
    done, reported, passes, guesses = 0, 0, 0.0, list[Array]()
    for begun, end in pairwise([0, *ends]):
        silence = np.clip((end - begun) // _REPORTS, *_SILENCES)
        for leg in cycle(best.point, guesses[-1] if guesses else None, end - begun):
            done, passes = done + leg.iterations, passes + leg.passes
            kept = np.exp(-leg.iterations / (end - begun) / _MEMORIES)[:, None]
            position = np.append(leg.point.metric.matrix(), [leg.point.threshold, 1.0])
            once = kept * once + np.concatenate([leg.moves, leg.travelled * position])
            twice = kept * twice + once
            best.offer(leg.point)
            if done < min(end, reported + silence) and not budget.expired():
                continue
            means = [mean for mean in twice / twice[:, -1:] if np.isfinite(mean).all()]
            for mean in means:
                W = mean[count:-2].reshape(problem.dimension, -1)
                best.offer(Iterate(projected(problem, W), threshold=float(mean[-2])))
            reported, guesses = done, [mean[:count] for mean in means]
            spare_passes = math.ceil((end - begun) / 10) if done == end else 0
            yield best.report(
                replace(leg.point, iteration=done, passes=passes), guesses, spare_passes
            )
        if done < end:  # a step has overflowed
            return


def as_printed(problem: Problem, points: Iterator[Iterate], budget: Budget) -> Iterator[Iterate]:
    """Number the `points` from zero. They end only if a step fails, which a NaN then reports.

    The lower bound takes the mean of the multipliers since the last power of two.
    """
    total, count = np.zeros(problem.count), 0
    for number, point in enumerate(points):
        if number & (number - 1) == 0:
            total, count = np.zeros(problem.count), 0
        assert point.multipliers is not None
        total, count = total + point.multipliers, count + 1
        point = replace(point, multipliers=total / count, iteration=number, passes=number)
        due = number % 10 ** max(len(str(number)) - _DIGITS, 0) == 0
        if due := due or number >= budget.max_iter or budget.expired():
            yield point
    if not due:
        yield point
    yield Iterate(Explicit(np.full(problem.cost.shape, np.nan)), iteration=number + 1)
