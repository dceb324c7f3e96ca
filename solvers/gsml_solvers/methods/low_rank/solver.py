"""The low-rank solver's settings, and when it asks for a certificate."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from gsml_solvers.core.certificate import Certifiable
from gsml_solvers.core.method import Budget, Method
from gsml_solvers.core.metric import Iterate
from gsml_solvers.core.problem import Problem
from gsml_solvers.methods.low_rank.control import relaxed
from gsml_solvers.methods.low_rank.generation import generate
from gsml_solvers.methods.low_rank.matrix_free import rounds as matrix_free
from gsml_solvers.methods.low_rank.rounds import rounds
from gsml_solvers.methods.needs import CLOSED_FORMS, no_barrier, unmet
from gsml_solvers.operators.impostors import ImpostorProblem
from gsml_solvers.problems.matrix_free import MatrixFreeProblem


@dataclass(frozen=True)
class LowRank(Method):
    """For many features. A step costs O(NDr + Tr) at rank r, and nothing T x D is stored."""

    name: ClassVar[str] = "low_rank"
    default_max_iter: ClassVar[int] = 50_000

    def refusal(self, problem: Certifiable) -> str | None:
        listed = problem.star if isinstance(problem, ImpostorProblem) else problem
        return unmet(listed, *CLOSED_FORMS, no_barrier)

    def memory(self, problem: Certifiable) -> float:
        return matrix_free.bytes_at_rank(problem) if isinstance(problem, MatrixFreeProblem) else 0.0

    def iterates(
        self, problem: Problem | ImpostorProblem, budget: Budget, start: Iterate | None
    ) -> Iterator[Iterate]:
        start = relaxed(problem.parts, start)
        if isinstance(problem, ImpostorProblem):
            yield from worth_certifying(generate(problem, budget, start), budget)
        elif isinstance(problem, MatrixFreeProblem):
            points = matrix_free.rounds(problem, budget, start)
            yield from map(problem.rescaled, worth_certifying(points, budget))
        else:
            points = rounds(problem, budget, start)
            yield from map(problem.rescaled, worth_certifying(points, budget))


def worth_certifying(points: Iterator[tuple[Iterate, float]], budget: Budget) -> Iterator[Iterate]:
    """A certificate costs as much as a round or more, so skip those that would tell little."""
    shown, skipped = 1.0, 0  # the gap at W = 0
    for point, gap in points:
        skipped += 1
        if gap < max(shown / 100, 1.5 * budget.tol) or skipped > 6 or budget.expired():
            shown, skipped = gap, 0
            yield point
    if skipped:
        yield point
