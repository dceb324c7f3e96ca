"""The low-rank solver's settings, and when it asks for a certificate."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from gsml_solvers.core.method import Budget, Method
from gsml_solvers.core.metric import Iterate
from gsml_solvers.core.problem import Problem
from gsml_solvers.methods.impostor_generation import OnImpostors
from gsml_solvers.methods.low_rank.start import relaxed
from gsml_solvers.methods.low_rank.whitened import whitened_rounds
from gsml_solvers.methods.low_rank.wide import bytes_at_rank

# Given the problem, the budget, a point and about its gap: whether another method should go on.
HandOver = Callable[[Problem, Budget, Iterate, float], bool]


@dataclass(frozen=True)
class LowRank(Method):
    """Burer and Monteiro's factorisation under an augmented Lagrangian, for any problem.

    A step costs O(NDr + Tr) at rank r, and nothing T x D is stored.
    """

    until: HandOver | None = None
    name: ClassVar[str] = "low_rank"
    default_max_iter: ClassVar[int] = 50_000
    matrix_free: ClassVar[bool] = True

    def refusal(self, problem: Problem) -> str | None:
        return None

    def memory(self, problem: Problem) -> float:
        if problem.matrix_free:
            return bytes_at_rank(problem)
        # L-BFGS holds three arrays for each pair. A barrier keeps W at full rank.
        ranks = (
            b.shape[0] if f.barrier or not b.cone.factored else 32
            for b, f in zip(problem.blocks, problem.forms, strict=True)
        )
        unknowns = sum(
            b.shape[0] * (1 if b.is_vector else r)
            for b, r in zip(problem.blocks, ranks, strict=True)
        )
        return 8.0 * (
            80 * unknowns + 15 * np.sum([len(t) for t in problem.terms if t.listed], dtype=float)
        )

    def estimates(
        self, problem: Problem, budget: Budget, start: Iterate | None
    ) -> Iterator[tuple[Iterate, float]]:
        return whitened_rounds(problem, budget, start)

    def iterates(
        self, problem: Problem, budget: Budget, start: Iterate | None
    ) -> Iterator[Iterate]:
        start = relaxed(problem, start)
        if not problem.losses[0].listed:
            yield from OnImpostors(self).iterates(problem, budget, start)
            return
        shown, skipped = 1.0, 0  # the gap at W = 0
        for point, gap in whitened_rounds(problem, budget, start):
            skipped += 1
            if self.until and self.until(problem, budget, point, gap):
                break
            # A certificate costs as much as a round or more, so skip those that would tell little.
            if gap < max(shown / 100, 1.5 * budget.tol) or skipped > 6 or budget.expired():
                shown, skipped = gap, 0
                yield problem.rescaled(point)
        if skipped:
            yield problem.rescaled(point)
