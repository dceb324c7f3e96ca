"""The rounds in coordinates where each block's linear cost is the trace.

They measure a dual slack against the identity, and the lower bound measures it against the cost.
The presolve makes the two agree for one metric; this does so for each of several blocks,
which saves a quarter of the steps.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from gsml_solvers.arrays import Array
from gsml_solvers.core.method import Budget
from gsml_solvers.core.metric import Iterate
from gsml_solvers.core.penalty import Form
from gsml_solvers.core.problem import Problem
from gsml_solvers.linalg.psd import whiten
from gsml_solvers.methods.low_rank.rounds import rounds


def whitened_rounds(
    problem: Problem, budget: Budget, start: Iterate | None
) -> Iterator[tuple[Iterate, float]]:
    """As `rounds`, and in the problem's own coordinates."""
    bases = {b: whiten(problem.costs[b])[0] for b in range(len(problem.blocks)) if _may(problem, b)}
    bases = {b: basis for b, basis in bases.items() if basis.shape[0] == basis.shape[1]}
    start = start and _mapped(problem, start, {b: problem.costs[b] @ B for b, B in bases.items()})
    for point, gap in rounds(_on(problem, bases) if bases else problem, budget, start):
        yield _mapped(problem, point, {b: basis.T for b, basis in bases.items()}), gap


def _may(problem: Problem, b: int) -> bool:
    form, reading = problem.forms[b], [t.maps[b] for t in problem.terms if b in t.maps]
    trace = form.gram.terms and not form.curved and form.linear is None
    on_points = all(operator.points is not None for operator in reading)
    return bool(trace) and on_points and problem.blocks[b].cone.factored


def _on(problem: Problem, bases: dict[int, Array]) -> Problem:
    points: dict[tuple[int, int], Array] = {}  # operators that share points go on sharing them

    def moved(b: int, operator: Any) -> Any:
        if (key := (b, id(operator.points))) not in points:
            points[key] = operator.points @ bases[b]
        return operator.on(points[key])

    losses = (
        replace(term, maps={b: moved(b, op) if b in bases else op for b, op in term.maps.items()})
        for term in problem.losses
    )
    blocks = (
        replace(block, penalty=Form.trace(1 / problem.gamma)) if b in bases else block
        for b, block in enumerate(problem.blocks)
    )
    constant = problem.constant + sum(problem.forms[b].constant for b in bases)
    return replace(problem, blocks=tuple(blocks), losses=tuple(losses), constant=constant)


def _mapped(problem: Problem, point: Iterate, matrices: dict[int, Array]) -> Iterate:
    values = enumerate(problem.values(point))
    return problem.at_values(
        [v.mapped(matrices[b]) if b in matrices else v for b, v in values], point
    )
