"""The splitting solver's settings, and when it asks for a certificate."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import ClassVar

import numpy as np

from gsml_solvers.core.method import Budget, Method
from gsml_solvers.core.metric import Iterate
from gsml_solvers.core.problem import Problem
from gsml_solvers.methods.needs import listed
from gsml_solvers.methods.splitting import admm, newton
from gsml_solvers.methods.splitting.split import Split

_CHECK_EVERY = 20  # iterations; a certificate costs about three
# Newton's method takes some fifty steps, each a prox of every copy for every unknown. ADMM gets a
# fair share of that work first.
_FEWEST_ITERATIONS, _ITERATIONS_PER_UNKNOWN = 200, 10


def system_size(problem: Problem) -> tuple[int, int]:
    """The number of dense rows, and of unknowns."""
    rows = sum(len(term) for term in problem.losses if term.copied_block is None)
    return rows, sum(block.cone.count(block.shape[0]) for block in problem.blocks)


@dataclass(frozen=True)
class Splitting(Method):
    """Takes any problem whose rows fit in memory. An iteration is one of ADMM, or a Newton step."""

    name: ClassVar[str] = "admm"
    default_max_iter: ClassVar[int] = 200_000

    def refusal(self, problem: Problem) -> str | None:
        return listed(problem)

    def memory(self, problem: Problem) -> float:
        """A few copies of the rows, the larger kind of system, and Anderson's memory."""
        rows, unknowns = system_size(problem)
        stack = sum(map(len, problem.terms)) + sum(
            np.prod(b.shape, dtype=float) for b in problem.blocks
        )
        return 8.0 * (4 * rows * unknowns + 3 * min(unknowns, 2 * rows) ** 2 + 50 * stack)

    def iterates(
        self, problem: Problem, budget: Budget, start: Iterate | None
    ) -> Iterator[Iterate]:
        split = Split(problem, budget.tol)
        start, slopes = start or replace(problem.origin(), multipliers=None), 0 * split.even
        for image, known in zip(split.images, problem.all_multipliers(start), strict=False):
            slopes[image.place] = 0.0 if known is None else -known
        x = split.packed([value.array() for value in problem.values(start)])
        states = _in_turns(split, admm.states(split, x, slopes), budget)
        for iteration, (state, due) in enumerate(states, start=1):
            if due or iteration >= budget.max_iter or budget.expired():
                point = split.iterate(state.x, state.moved, state.slopes)
                yield problem.polished(replace(point, iteration=iteration))


def _in_turns(
    split: Split, first: Iterator[admm.State], budget: Budget
) -> Iterator[tuple[admm.State, bool]]:
    """Ever longer stints of ADMM, with Newton's method after each; and when to certify."""
    unknowns, coupled = len(split.cost), not all(i.term.loss.each.separable for i in split.images)
    stint = _FEWEST_ITERATIONS + _ITERATIONS_PER_UNKNOWN * unknowns * coupled
    for _ in range(3):
        for done, state in enumerate(islice(first, stint), start=1):
            yield state, done % _CHECK_EVERY == 0
        if not coupled or 8 * 8 * unknowns**2 <= budget.memory:
            with suppress(np.linalg.LinAlgError):  # ADMM goes on
                yield from newton.states(split, state, budget)
        stint *= 5
