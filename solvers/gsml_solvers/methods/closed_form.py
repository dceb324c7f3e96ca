"""The two models whose optimum is one eigendecomposition away."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from gsml_solvers.core.method import Budget, Method
from gsml_solvers.core.metric import Iterate, Metric
from gsml_solvers.core.problem import Certifiable
from gsml_solvers.operators.listed import Pooled
from gsml_solvers.special import VolumeProblem, XingProblem


@dataclass(frozen=True)
class ClosedForm(Method):
    name: ClassVar[str] = "closed_form"
    default_max_iter: ClassVar[int] = 1

    def refusal(self, problem: Certifiable) -> str | None:
        match problem:
            case VolumeProblem() | XingProblem(comparisons=Pooled()):
                return None
        return "it has no closed form"

    def iterates(
        self, problem: VolumeProblem | XingProblem, budget: Budget, start: Iterate | None
    ) -> Iterator[Iterate]:
        if isinstance(problem, VolumeProblem):
            yield Iterate(problem.minimiser().metric, iteration=1)
        else:
            # The reduction has whitened the cost, so the eigenproblem is an ordinary one.
            top = np.linalg.eigh(problem.comparisons.scatter(np.ones(1)))[1][:, -1]
            yield Iterate(Metric(top[None]), iteration=1)
