"""Projected subgradient descent: section 2.3 of Huang, Ying and Campbell, "GSML"."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from gsml_solvers.arrays import Array
from gsml_solvers.core.certificate import Certifiable
from gsml_solvers.core.method import Budget, Method
from gsml_solvers.core.metric import Iterate
from gsml_solvers.core.problem import Problem
from gsml_solvers.linalg.psd import whiten
from gsml_solvers.methods.first_order.cycles import (
    Incumbent,
    check_step_size,
    cycles,
    report_interval,
)
from gsml_solvers.methods.needs import no_limits, some_comparisons, unmet
from gsml_solvers.methods.subgradient.walk import Walk

STEP_RULES = ("geometric", "sqrt", "constant")

_CHECK_EVERY = 20  # steps between two checks of all the comparisons
_SHORTEST_CYCLE = 100
_GEOMETRIC_FALL = 3e-4  # from a cycle's first step to its last
_LONGEST_STEP = 0.3  # as a share of the size of W
_DEFAULT_WORK = 1e12  # flops


@dataclass(frozen=True)
class Subgradient(Method):
    """W <- [W - alpha G]+, for a subgradient G of the paper's (15). An iteration is one step.

    step         how alpha falls: "geometric", "sqrt" (as 1 / sqrt t) or "constant"
    step_size    the first alpha; None whitens the data and sizes each step against W
    incremental  update G by the comparisons whose multiplier changed, instead of summing anew
    active_set   between full checks, look only at comparisons that are violated or nearly so
    """

    step: str = "geometric"
    step_size: float | None = None
    incremental: bool = True
    active_set: bool = True

    name: ClassVar[str] = "subgradient"
    default_max_iter: ClassVar[int] = 10_000

    def __post_init__(self) -> None:
        if self.step not in STEP_RULES:
            raise ValueError(f"step must be one of {', '.join(STEP_RULES)}, not {self.step!r}")
        check_step_size(self.step_size)
        for name in ("incremental", "active_set"):
            if not isinstance(value := getattr(self, name), bool | np.bool_):
                raise ValueError(f"{name} must be True or False, not {value!r}")

    def refusal(self, problem: Certifiable) -> str | None:
        return unmet(problem, no_limits, some_comparisons)

    def max_iter_for(self, problem: Problem) -> int:
        """`default_max_iter`, or fewer where steps are dear."""
        points, dimension = problem.comparisons.points.shape
        count = len(problem.comparisons.triplets)
        flops = dimension * (10 * count + points * dimension + 10 * dimension**2)
        return int(np.clip(_DEFAULT_WORK / flops, 300, self.default_max_iter))

    def iterates(
        self, problem: Problem, budget: Budget, start: Iterate | None
    ) -> Iterator[Iterate]:
        start = start or problem.origin()
        automatic, dimension = self.step_size is None, problem.dimension
        best = Incumbent(problem, budget, start, line_search=automatic)
        best.offer(problem.origin())
        weights = np.full(len(problem.comparisons), problem.loss.weights)
        for cycle in cycles(budget.max_iter, _SHORTEST_CYCLE if automatic else budget.max_iter):
            if automatic:
                basis = _whitening(problem, weights)
                walk = Walk(problem, best.point, basis, math.sqrt(dimension), self.incremental)
            else:
                walk = Walk(problem, start, np.eye(dimension), 1.0, self.incremental)
            steps, interval = len(cycle), report_interval(cycle, 3 * _CHECK_EVERY)
            radius = max(walk.size(), 1 / math.sqrt(dimension))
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
                    latest = best.iterate(cycle.start + done, steps // 20 if done == steps else 0)
                    yield latest
                if stopped:
                    return
            assert latest.multipliers is not None
            if 0 < latest.multipliers.sum() < math.inf:
                weights = np.abs(latest.multipliers) + 0.01 * latest.multipliers.mean()

    def _first_share(self, steps: int) -> float:
        """A cycle's first step over the size of W, so that all of them could cross W many times."""
        shares = {"geometric": 5 / steps**0.5, "sqrt": 5 / steps**0.5, "constant": 10 / steps}
        return min(shares[self.step], _LONGEST_STEP)

    def _fall(self, step: int, steps: int) -> float:
        if self.step == "geometric":
            return _GEOMETRIC_FALL ** ((step - 1) / max(steps, _SHORTEST_CYCLE))
        return 1 / math.sqrt(step) if self.step == "sqrt" else 1.0


def _whitening(problem: Problem, weights: Array) -> Array:
    """A basis in which the terms of G, so weighted, are of one size along every direction, as far
    as the cone allows a change of coordinates."""
    comparisons, form, cone = problem.comparisons, problem.form, problem.cone
    weights = np.broadcast_to(weights, len(comparisons.triplets))
    spread, total = comparisons.spread(weights), weights.sum() or 1.0
    others = sum(weight for weight, _ in problem.other_terms) + math.sqrt(form.square * total)
    # The last term keeps the sum definite where rounding in the first would hide the others.
    sizes = spread + form.gram.matrix(len(spread)) + np.diag(others + 1e-10 * np.diag(spread))
    if not cone.rotates:
        sizes = np.diag(np.diag(sizes) if cone.stretches else np.full(len(sizes), np.trace(sizes)))
        return np.diag(np.sqrt(total / np.where(sizes.any(axis=0), np.diag(sizes), total)))
    return np.hstack(whiten(sizes / total))
