"""Projected subgradient descent: section 2.3 of Huang, Ying and Campbell, "GSML"."""

import math
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from itertools import count
from typing import Any, ClassVar

import numpy as np

from gsml_solvers.arrays import Array
from gsml_solvers.core.method import Budget, Method
from gsml_solvers.core.metric import Factored, Iterate
from gsml_solvers.core.problem import Problem
from gsml_solvers.methods.first_order.descent import Leg, Walk, as_printed, averaged
from gsml_solvers.methods.first_order.divergences import FROBENIUS
from gsml_solvers.methods.first_order.geometry import Geometry
from gsml_solvers.methods.first_order.settings import (
    affordable_passes,
    check_flags,
    check_step_size,
)
from gsml_solvers.methods.needs import one_loss, separable, some_comparisons, unmet

STEP_RULES = ("geometric", "sqrt", "constant")

_CHECK_EVERY = 20  # steps between two checks of all the comparisons
_SHORTEST_CYCLE = 100
_FEWEST_STEPS, _STEPS_A_FEATURE = 10_000, 700  # by default; more unknowns need more steps
_FINAL_STEP = 3e-4  # of a cycle's first, under the geometric rule
_CROSSINGS = 10  # how many times the constant steps of a cycle could cross W


@dataclass(frozen=True)
class Subgradient(Method):
    r"""The projected subgradient method of Huang, Ying and Campbell, "GSML", section 2.3.

    An iteration is one step along a subgradient G of the whole objective, the paper's (15):

    .. math:: W \leftarrow [W - \alpha G]_+

    By default the steps are taken in whitened coordinates, and the answer is the best of the
    iterates and their averages.

    Parameters
    ----------
    step : {"geometric", "sqrt", "constant"}, optional
        How alpha falls; "sqrt" is as :math:`1 / \sqrt t`. The default is "geometric", or with
        `as_printed` the paper's "constant".
    step_size : float, optional
        The first alpha, in your coordinates. By default each step is sized against W.
    incremental : bool, default=True
        Update G by the hinge terms that changed, instead of summing it anew.
    active_set : bool, default=True
        Between full checks, look only at the comparisons that are violated or nearly so.
    as_printed : bool, default=False
        Run that update and nothing else, at the given `step_size`. W is the last iterate.

    Examples
    --------
    >>> from gsml_sdp import Subgradient, Triplets, solve
    >>> from gsml_sdp.models import GSMLModel
    >>> data = Triplets([[0, 0], [1, 1], [2, 0]], [[0, 1, 2]])
    >>> round(solve(GSMLModel(gamma=1), data, Subgradient(), tol=1e-3).objective, 2)
    0.31
    """

    step: str | None = None
    step_size: float | None = None
    incremental: bool = True
    active_set: bool = True
    _: KW_ONLY
    as_printed: bool = False

    name: ClassVar[str] = "subgradient"
    default_max_iter: ClassVar[int] = 20_000

    def __post_init__(self) -> None:
        if self.step not in (None, *STEP_RULES):
            raise ValueError(f"step must be one of {', '.join(STEP_RULES)}, not {self.step!r}")
        check_flags(self, "incremental", "active_set", "as_printed")
        check_step_size(self.step_size, required=self.as_printed)

    @property
    def verbatim(self) -> bool:
        return self.as_printed

    def refusal(self, problem: Problem) -> str | None:
        printed = (_bounded_slope,) if self.as_printed else ()
        return unmet(problem, one_loss, separable, some_comparisons, *printed)

    def max_iter_for(self, problem: Any) -> int:
        steps = np.clip(_STEPS_A_FEATURE * problem.dimension, _FEWEST_STEPS, self.default_max_iter)
        return affordable_passes(problem, steps)

    def iterates(self, problem: Any, budget: Budget, start: Iterate | None) -> Iterator[Iterate]:
        if self.as_printed:
            return as_printed(problem, self._printed(problem, budget, start), budget)
        shortest = budget.max_iter if self.step_size else _SHORTEST_CYCLE
        cycle = partial(self._cycle, problem, budget)
        return averaged(problem, budget, start, cycle, shortest)

    def _printed(
        self, problem: Problem, budget: Budget, start: Iterate | None
    ) -> Iterator[Iterate]:
        """From W = 0 and mu = 1. Yields the start, then each iterate."""
        start = start or Iterate(Factored.zero(problem.dimension))
        start = replace(start, threshold=start.threshold or float(problem.has_threshold))
        walk = Walk(Geometry(problem, FROBENIUS, start, None, whitened=False))
        comparisons = problem.comparisons
        for done in count():
            slopes = walk.multipliers(comparisons, problem.loss)
            yield replace(walk.iterate(), multipliers=slopes)
            alpha = self._length(walk, done, budget.max_iter)
            if not walk.step(alpha, comparisons.scatter(slopes), slopes, comparisons.signs):
                return

    def _cycle(
        self,
        problem: Problem,
        budget: Budget,
        start: Iterate,
        multipliers: Array | None,
        steps: int,
    ) -> Iterator[Leg]:
        walk = Walk(Geometry(problem, FROBENIUS, start, multipliers, whitened=not self.step_size))
        active = _ActiveSet(walk, self.incremental and problem.loss.kinks is not None)
        for begun in range(0, steps, _CHECK_EVERY):
            if self.active_set:
                active.check_all()
            moves, travelled = np.zeros(len(active.rows)), 0.0
            for done in range(begun, min(begun + _CHECK_EVERY, steps)):
                active.update()
                length, signs = self._length(walk, done, steps), active.comparisons.signs
                if not (alpha := walk.step(length, active.scatter, active.multipliers, signs)):
                    return
                moves, travelled = moves + alpha * active.multipliers, travelled + alpha
                if budget.expired():
                    break
            taken = done + 1 - begun
            passes = self.active_set + taken * len(active.rows) / max(problem.count, 1)
            yield Leg(walk.iterate(), taken, passes, active.for_all(moves), travelled)

    def _length(self, walk: Walk, done: int, steps: int) -> float:
        rule = self.step or ("constant" if self.as_printed else "geometric")
        if rule == "constant":
            return self.step_size or min(walk.first_length(steps), _CROSSINGS * walk.size / steps)
        first = self.step_size or walk.first_length(steps)
        if rule == "sqrt":
            return first / math.sqrt(done + 1)
        return first * _FINAL_STEP ** (done / max(steps, _SHORTEST_CYCLE))


class _ActiveSet:
    """The losses' subgradient at a walk's point, kept by the paper's two accelerations."""

    def __init__(self, walk: Walk, incremental: bool) -> None:
        self.walk, self.problem, self.incremental = walk, walk.geometry.problem, incremental
        self.rows, self.comparisons = np.arange(self.problem.count), walk.geometry.comparisons
        self.loss, self.multipliers = self.problem.loss, np.zeros(self.problem.count)
        self.scatter = np.zeros_like(walk.point.matrix)  # sum a_t A_t
        self._checked_margins: Array | None = None

    def update(self) -> None:
        active, multipliers = self.comparisons, self.walk.multipliers(self.comparisons, self.loss)
        change, self.multipliers = multipliers - self.multipliers, multipliers
        changed = change.nonzero()[0]
        # With as many changes as points, summing anew is cheaper.
        if not self.incremental or active.pooled or len(changed) >= len(active.points):
            self.scatter = active.scatter(multipliers)
        elif len(changed):  # `active.scatter(change)` would make a small step a fifth slower
            (near, far), change = active.subset(changed).differences(), change[changed]
            self.scatter += (far.T * change) @ far - (near.T * change) @ near

    def check_all(self) -> None:
        """Make active whatever would be violated if the margins moved twice as they just have."""
        walk, loss, before = self.walk, self.problem.loss, self._checked_margins
        comparisons = walk.geometry.comparisons
        margins = self._checked_margins = walk.point.margins(comparisons)
        if before is None or len(margins) < 2 or not loss.each.has_dual:
            return
        drift, multipliers = np.abs(margins - before), self.for_all(self.multipliers)
        rows = np.flatnonzero(loss.multipliers(margins - 2 * (drift + drift.mean())) + multipliers)
        self.rows, self.multipliers, self.loss = rows, multipliers[rows], loss.subset(rows)
        self.comparisons = comparisons.subset(rows)

    def for_all(self, values: Array) -> Array:
        """These values of the active comparisons, with zeros for the others."""
        return np.bincount(self.rows, values, self.problem.count).astype(float)


def _bounded_slope(problem: Problem) -> str | None:
    if not problem.form.barrier:
        return None
    return "its penalty has no slope at a singular W, where the printed projection lands"
