"""Methods made of methods: one and then another, and one around a growing part of a problem."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import ClassVar

import numpy as np

from gsml_solvers.core.method import Budget, Method
from gsml_solvers.core.metric import Iterate
from gsml_solvers.core.problem import Problem


def _counted_from(spent: int, points: Iterator[Iterate]) -> Iterator[Iterate]:
    return (replace(point, iteration=spent + point.iteration) for point in points)


@dataclass(frozen=True)
class Then(Method):
    """Each method goes on from where the last one gave up. Those that cannot are passed over.

    Each is also made to give up after `patience` iterations.
    """

    methods: tuple[Method, ...]
    patience: float = np.inf
    name: ClassVar[str] = "auto"

    def refusal(self, problem: Problem) -> str | None:
        return self.methods[0].refusal(problem)

    def memory(self, problem: Problem) -> float:
        return self.methods[0].memory(problem)

    def max_iter_for(self, problem: Problem) -> int:
        return max(m.max_iter_for(problem) for m in self.methods if not m.refusal(problem))

    def iterates(
        self, problem: Problem, budget: Budget, start: Iterate | None
    ) -> Iterator[Iterate]:
        spent = 0
        for method in self.methods:
            if budget.expired() or not method.takes(problem, budget.memory):
                continue
            point, points = None, method.iterates(problem, budget.after(spent), start)
            points = takewhile(lambda step: step.iteration <= self.patience, points)
            with suppress(np.linalg.LinAlgError):
                for point in _counted_from(spent, points):
                    yield point
            if point:
                spent, worst = point.iteration, abs(problem.summed(problem.origin()))
                # A point that has run astray is no place to go on from.
                start = point if point.is_finite() and problem.summed(point) <= 2 * worst else None


class ActiveSet(ABC):
    """The few rows or columns of a problem that are thought to matter at its optimum."""

    @abstractmethod
    def solve(self, budget: Budget) -> Iterator[Iterate]:
        """Work on those alone while that helps, and yield points of the whole problem."""

    @abstractmethod
    def grow(self, point: Iterate, budget: Budget) -> bool:
        """Add what the last point shows to be missing. False if there is no use in going on."""


def generate(active: ActiveSet, budget: Budget) -> Iterator[Iterate]:
    """Row or column generation: solve on the active set, add to it, and repeat."""
    spent = 0
    while spent < budget.max_iter:
        point = None
        for point in _counted_from(spent, active.solve(budget.after(spent))):
            yield point
        if point is None or not active.grow(point, budget):
            return
        spent = point.iteration
