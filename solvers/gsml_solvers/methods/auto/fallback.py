"""One solver, and another in case the first stalls."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any, ClassVar

from gsml_solvers.core.certificate import Certifiable
from gsml_solvers.core.method import Budget, Method
from gsml_solvers.core.metric import Iterate

_PATIENCE = 60  # iterations of an interior-point solve; a sound one takes under thirty


@dataclass(frozen=True)
class Fallback(Method):
    first: Method
    second: Method

    name: ClassVar[str] = "auto"

    def refusal(self, problem: Certifiable) -> str | None:
        return self.first.refusal(problem)

    def max_iter_for(self, problem: Any) -> int:
        return self.second.max_iter_for(problem)

    def memory(self, problem: Any) -> float:
        return self.first.memory(problem)

    def iterates(self, problem: Any, budget: Budget, start: Iterate | None) -> Iterator[Iterate]:
        spent, able = (
            0,
            not self.second.refusal(problem) and self.second.memory(problem) <= budget.memory,
        )
        points = self.first.iterates(problem, budget, start)
        for point in takewhile(lambda point: point.iteration <= _PATIENCE or not able, points):
            spent = point.iteration
            yield point
        if able:
            for point in self.second.iterates(
                problem, replace(budget, max_iter=budget.max_iter - spent), start
            ):
                yield replace(point, iteration=spent + point.iteration)
