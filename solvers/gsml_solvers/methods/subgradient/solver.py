"""Projected subgradient descent: section 2.3 of Huang, Ying and Campbell, "GSML"."""

import math
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, replace
from itertools import count
from typing import ClassVar

import numpy as np

from gsml_solvers.arrays import Array
from gsml_solvers.core.certificate import Certifiable
from gsml_solvers.core.method import Budget, Method
from gsml_solvers.core.metric import Iterate
from gsml_solvers.core.problem import Problem
from gsml_solvers.methods.first_order.cycles import (
    Incumbent,
    affordable_steps,
    check_flags,
    check_step_size,
    cycles,
    report_interval,
)
from gsml_solvers.methods.first_order.printed import literal, recorded
from gsml_solvers.methods.first_order.whitening import whitening
from gsml_solvers.methods.needs import no_limits, some_comparisons, unmet
from gsml_solvers.methods.subgradient.printed import printed_steps
from gsml_solvers.methods.subgradient.walk import Walk

STEP_RULES = ("geometric", "sqrt", "constant")

_CHECK_EVERY = 20  # steps between two checks of all the comparisons
_SHORTEST_CYCLE = 100
_FEWEST_STEPS, _STEPS_A_FEATURE = 10_000, 700  # by default; more unknowns need more steps
_SETTLED = 1000  # steps after which the multipliers are good enough to ease the hinges by
_BOLDER = 3.0  # how much longer the steps are from then on
# An eased hinge has these multiples of its own multiplier and of a typical one as its slope.
_HEADROOM, _SPARE = 2.0, 0.25
_GEOMETRIC_FALL = 3e-4  # from a cycle's first step to its last
_LONGEST_STEP = 0.3  # as a share of the size of W


class _Unset(str):
    """The default rule, which can be told from the same rule asked for by name."""


_UNSET = _Unset("geometric")


@dataclass(frozen=True)
class Subgradient(Method):
    """W <- [W - alpha G]+, for a subgradient G of the paper's (15). An iteration is one step.

    step         how alpha falls: "geometric", "sqrt" (as 1 / sqrt t) or "constant"; left out,
                 it is "geometric", or with `as_printed` the paper's "constant"
    step_size    the first alpha; None whitens the data and sizes each step against W
    incremental  update G by the comparisons whose multiplier changed, instead of summing anew
    active_set   between full checks, look only at comparisons that are violated or nearly so
    as_printed   that update and nothing else, at the given `step_size`; W is its last iterate
    """

    step: str = _UNSET
    step_size: float | None = None
    incremental: bool = True
    active_set: bool = True
    _: KW_ONLY
    as_printed: bool = False

    name: ClassVar[str] = "subgradient"
    default_max_iter: ClassVar[int] = 20_000

    def __post_init__(self) -> None:
        if self._rule not in STEP_RULES:
            raise ValueError(f"step must be one of {', '.join(STEP_RULES)}, not {self.step!r}")
        check_flags(self, "incremental", "active_set", "as_printed")
        check_step_size(self.step_size, required=self.as_printed)

    @property
    def verbatim(self) -> bool:
        return self.as_printed

    @property
    def _rule(self) -> str:
        return "constant" if self.as_printed and isinstance(self.step, _Unset) else self.step

    def refusal(self, problem: Certifiable) -> str | None:
        return unmet(
            problem,
            no_limits,
            some_comparisons,
            *((literal, _bounded_slope) if self.as_printed else ()),
        )

    def max_iter_for(self, problem: Certifiable) -> int:
        assert problem.parts is not None
        steps = max(_FEWEST_STEPS, _STEPS_A_FEATURE * problem.dimension)
        return affordable_steps(problem.parts, min(steps, self.default_max_iter))

    def iterates(
        self, problem: Certifiable, budget: Budget, start: Iterate | None
    ) -> Iterator[Iterate]:
        parts, first = problem.parts, self.step_size
        assert parts is not None
        if self.as_printed and first:
            alphas = (first * self._fall(step, budget.max_iter) for step in count(1))
            return recorded(parts, printed_steps(parts, alphas, start), budget)
        return self._cycles(parts, budget, start)

    def _cycles(self, problem: Problem, budget: Budget, start: Iterate | None) -> Iterator[Iterate]:
        start = start or problem.origin()
        automatic, dimension = self.step_size is None, problem.dimension
        best = Incumbent(problem, budget, start, line_search=automatic)
        best.offer(problem.origin())
        weights = np.full(len(problem.comparisons), problem.loss.weights)
        for cycle in cycles(budget.max_iter, _SHORTEST_CYCLE if automatic else budget.max_iter):
            settled = cycle.start >= _SETTLED
            if automatic:
                basis = whitening(problem, weights)
                eased = _eased(problem, weights) if settled else problem
                walk = Walk(eased, best.point, basis, math.sqrt(dimension), self.incremental)
            else:
                walk = Walk(problem, start, np.eye(dimension), 1.0, self.incremental)
            steps, interval = len(cycle), report_interval(cycle, 3 * _CHECK_EVERY)
            radius = max(walk.size(), 1 / math.sqrt(dimension))
            radius *= _BOLDER if settled else 1.0
            first_length = self.step_size or radius * self._first_share(steps)
            for begun in range(0, steps, _CHECK_EVERY):
                if self.active_set:
                    walk.check_all()
                for done in range(begun + 1, min(begun + _CHECK_EVERY, steps) + 1):
                    finite = walk.step(first_length * self._fall(done, steps), automatic)
                    if stopped := not finite or budget.expired():
                        break
                best.record(point := walk.point(), *walk.take_moves(), (done - begun) / steps)
                best.offer(point)
                if stopped or done == steps or done % interval == 0:
                    passes = steps // 20 if done == steps else 0
                    latest = best.iterate(point, cycle.start + done, passes)
                    yield latest
                if stopped:
                    return
            assert latest.multipliers is not None
            if 0 < (sizes := np.abs(latest.multipliers)).sum() < math.inf:
                weights = sizes + 0.01 * sizes.mean()

    def _first_share(self, steps: int) -> float:
        """A cycle's first step over the size of W, so that all of them could cross W many times."""
        shares = {"geometric": 5 / steps**0.5, "sqrt": 5 / steps**0.5, "constant": 10 / steps}
        return min(shares[self._rule], _LONGEST_STEP)

    def _fall(self, step: int, steps: int) -> float:
        if self._rule == "geometric":
            return _GEOMETRIC_FALL ** ((step - 1) / max(steps, _SHORTEST_CYCLE))
        return 1 / math.sqrt(step) if self._rule == "sqrt" else 1.0


def _eased(problem: Problem, multipliers: Array) -> Problem:
    """Hinges no steeper than they need be to hold their comparisons.

    A hinge steeper than its optimal multiplier has the same minimiser, and only adds noise to G.
    """
    if problem.loss.kinks is None or not multipliers.any():
        return problem
    typical = multipliers @ multipliers / multipliers.sum()
    weights = np.minimum(problem.loss.weights, _HEADROOM * multipliers + _SPARE * typical)
    return replace(problem, loss=replace(problem.loss, weights=weights))


def _bounded_slope(problem: Problem) -> str | None:
    if not problem.form.barrier:
        return None
    return "its penalty has no slope at a singular W, where the printed projection lands"
