"""The two models whose optimum is one eigendecomposition away."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from gsml_solvers.core.certificate import Certifiable
from gsml_solvers.core.method import Budget, Method
from gsml_solvers.core.metric import Iterate


@dataclass(frozen=True)
class ClosedForm(Method):
    name: ClassVar[str] = "closed_form"
    default_max_iter: ClassVar[int] = 1

    def refusal(self, problem: Certifiable) -> str | None:
        return "it has no closed form" if problem.closed_form() is None else None

    def iterates(
        self, problem: Certifiable, budget: Budget, start: Iterate | None
    ) -> Iterator[Iterate]:
        if (optimum := problem.closed_form()) is not None:
            yield Iterate(optimum, iteration=1)
