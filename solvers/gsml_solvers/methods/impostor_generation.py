"""Full LMNN by any method: solve on the impostors met so far, scan for more, and repeat."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from gsml_solvers.arrays import Indices
from gsml_solvers.core.method import Budget, Method
from gsml_solvers.core.metric import Factored, Iterate, Metric
from gsml_solvers.core.problem import Problem
from gsml_solvers.methods.combinators import ActiveSet, generate
from gsml_solvers.operators.impostors import Impostors

_WIDEN = 1.15  # impostors this much beyond the margin are listed too, as they may come in
_FIRST_IMPOSTORS = 8  # listed for each anchor at first; the allowance triples at each scan
_BYTES_PER_TRIPLET = 250


@dataclass(frozen=True)
class OnImpostors(Method):
    """`method` on a growing list of the triplets. It scans for more when that seems worth it."""

    method: Method

    def _sample(self, problem: Problem) -> Problem:
        term = cast(Impostors, problem.losses[0])
        places = np.arange(min(problem.count, _FIRST_IMPOSTORS * len(term.targets)))
        return problem.with_first(term.restricted(term.at_places(places)))

    def refusal(self, problem: Problem) -> str | None:
        return self.method.refusal(self._sample(problem))

    def memory(self, problem: Problem) -> float:
        return self.method.memory(self._sample(problem))

    def max_iter_for(self, problem: Problem) -> int:
        return max(self.method.default_max_iter, 5000)

    def iterates(
        self, problem: Problem, budget: Budget, start: Iterate | None
    ) -> Iterator[Iterate]:
        return generate(_Impostors(problem, self.method, start), budget)


class _Impostors(ActiveSet):
    def __init__(self, problem: Problem, method: Method, start: Iterate | None) -> None:
        self.problem, self.method, self.most = problem, method, _FIRST_IMPOSTORS
        self.term = cast(Impostors, problem.losses[0])
        # The share of the objective from triplets not yet listed, and the last gap certified.
        self.missing = self.shown = 1.0
        self.point = start if start and start.metric.rank else None
        metric, widen = (self.point.metric, _WIDEN) if self.point else (self._typical_metric(), 2.0)
        self.found = self.term.scan(metric, widen, self.most)[1]
        if not len(self.found):  # the classes lie far apart
            self.found = self.term.scan(self._typical_metric(), np.inf, 1)[1]
        self._merge()

    def _typical_metric(self) -> Metric:
        """The identity, scaled so that target pairs are a margin apart on average."""
        typical = self.term.target_distances(self.term.points).mean()
        return Factored(np.eye(self.problem.dimension) / np.sqrt(typical or 1.0))

    def _merge(self) -> None:
        """List the triplets that carry a multiplier, and those just found."""
        point, keys, carried = self.point, self.found[:0], np.zeros(0)
        if point and point.support is not None and point.multipliers is not None:
            carrying = point.multipliers > 0
            keys, carried = self.term.keys(point.support[carrying]), point.multipliers[carrying]
        merged = np.sort(np.concatenate([keys, self.found]))
        self.keys: Indices = merged[np.diff(merged, prepend=-1) > 0]
        multipliers = np.zeros(len(self.keys))
        multipliers[np.searchsorted(self.keys, keys)] = carried
        self.point = point and replace(point, multipliers=multipliers if len(keys) else None)

    def solve(self, budget: Budget) -> Iterator[Iterate]:
        support, room = self.term.triplets(self.keys), budget.memory / _BYTES_PER_TRIPLET
        listed = self.problem.with_first(self.term.restricted(support))
        self.outgrown, point = False, None
        if self.method.memory(listed) > budget.memory:
            return
        for point, gap in self.method.estimates(listed, budget, self.point):
            self.point = point = replace(point, support=support)
            hurried = point.iteration >= budget.max_iter or budget.expired()
            if gap > max(self.missing / 2, 0.8 * budget.tol) and not hurried:
                continue
            answer = listed.rescaled(point) if separates(listed, point) else point
            loss, self.found = self.term.scan(answer.metric, _WIDEN, self.most, room / 2)
            unlisted = loss - listed.losses[0].total(listed.values(answer))
            missing = unlisted / (abs(listed.summed(answer) + unlisted) or 1.0)
            self.outgrown = missing > max(0.3 * gap, 1e-12)
            self.missing = missing if self.outgrown else 0.3 * gap
            # A certificate costs another scan, so those that would tell little are skipped.
            if gap + missing < max(self.shown / 100, 1.5 * budget.tol) or hurried:
                self.shown = gap + missing
                yield answer
            elif self.outgrown:
                yield replace(answer, worth_certifying=False)
            if self.outgrown:
                return
        if point:  # the method gave up; this is how far it got
            yield listed.rescaled(point)

    def grow(self, point: Iterate, budget: Budget) -> bool:
        count, room = len(self.term.points), budget.memory / _BYTES_PER_TRIPLET
        exhausted = self.most >= count and np.isin(self.found, self.keys).all()
        self.most = min(3 * self.most, count)
        self._merge()
        return self.outgrown and not exhausted and len(self.keys) <= room


def separates(problem: Problem, point: Iterate) -> bool:
    """Whether no comparison is violated. Then stretching W a little removes a hinge loss that may
    dwarf the regulariser."""
    if problem.loss.kinks is None or point.multipliers is None:
        return False
    return bool(np.all(point.multipliers < 0.1 * problem.loss.cap))
