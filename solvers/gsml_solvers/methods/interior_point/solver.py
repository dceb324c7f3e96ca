"""The interior-point method: its start, its path, and when it asks for a certificate."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count
from typing import ClassVar

import numpy as np

from gsml_solvers.arrays import Array
from gsml_solvers.core.method import Budget, Method
from gsml_solvers.core.metric import Factored, Iterate
from gsml_solvers.core.planes import slack_error
from gsml_solvers.core.problem import Problem
from gsml_solvers.linalg.psd import whiten
from gsml_solvers.methods.interior_point.linear_system import factorisation_flops
from gsml_solvers.methods.interior_point.mehrotra import mehrotra_step
from gsml_solvers.methods.interior_point.newton import Newton, Program
from gsml_solvers.methods.interior_point.small import is_small, small_step
from gsml_solvers.methods.interior_point.state import State
from gsml_solvers.methods.needs import CLOSED_FORMS, unmet

_FINEST_RETRIED = 1e-8  # short of a finer tolerance, a stall is no surprise
_ROOM = ((1e-7, 4.0), (1e-5, 1e2), (1e-3, 1e4))  # shares of the cost, and multiples of rounding
_FIRST_PRODUCT = 3.0  # primal times dual at the start; a hinge loss is of order one


@dataclass(frozen=True)
class InteriorPoint(Method):
    """Exact, and indifferent to the scales of the features; for up to about 60 of them."""

    name: ClassVar[str] = "interior_point"
    default_max_iter: ClassVar[int] = 200

    def refusal(self, problem: Problem) -> str | None:
        return unmet(problem, *CLOSED_FORMS)

    def memory(self, problem: Problem) -> float:
        """Peak bytes, roughly."""
        count, dimension = len(problem.comparisons), problem.dimension
        entries = dimension * (dimension + 1) / 2
        by_entries, by_multipliers = factorisation_flops(count, dimension)
        system = 4 * min(entries, count) ** 2
        if by_entries > by_multipliers and problem.form.square:
            system += count * entries
        return 8.0 * (system + len(problem.comparisons.triplets) * (6 * dimension + 40))

    def iterates(
        self, problem: Problem, budget: Budget, start: Iterate | None
    ) -> Iterator[Iterate]:
        """A warm start is of no use here: an optimum lies on the boundary."""
        shown, near = 0.0, 0.0
        for iterate, remaining in central_path(problem):
            shown = shown or remaining  # the start proves no more than W = 0 does
            # A certificate costs most of an iteration, so few are asked for until the end is near.
            due = remaining < shown / (2 if remaining < near else 300)
            if due or iterate.iteration >= budget.max_iter or budget.expired():
                yield iterate
                shown, near = remaining, 1.5 * budget.tol * abs(problem.summed(iterate))
        yield problem.rescaled(iterate)
        if budget.tol < _FINEST_RETRIED or iterate.multipliers is None:
            return
        # Rounding may have left the multipliers just infeasible, which costs the whole bound that
        # share. Those for a smaller cost have room to spare, and cost only the penalty's share.
        error = np.diag(slack_error(problem, 0, [iterate.multipliers]))
        for share, times in _ROOM:
            spent = iterate.iteration
            for step, _ in central_path(
                problem, (not problem.form.curved) * share * problem.cost + times * error
            ):
                iterate = replace(step, iteration=spent + step.iteration)
                if iterate.iteration >= budget.max_iter:
                    return  # the solve has stalled; more iterations are not the remedy
                yield iterate


def central_path(
    problem: Problem, held_scatter: Array | float = 0.0, held_signs: Array | float = 0.0
) -> Iterator[tuple[Iterate, float]]:
    """Yield iterates, each with its complementarity, until rounding stops the progress.

    Comparisons left out of `problem`, with multipliers held fixed, enter through their
    sum a_t A_t and sum a_t y_t.
    """
    form, cost, dimension, size = problem.form, problem.cost, problem.dimension, problem.count
    near, far = (np.ascontiguousarray(side.T) for side in problem.comparisons.differences())
    program = Program(
        near,
        far,
        size,
        problem.comparisons.signs,
        problem.loss,
        problem.lowest_threshold,
        cost - held_scatter,
        2 * form.square,
        form.barrier,
        -float(np.sum(held_signs)),
        None if form.linear is None or not form.square else -form.linear / (2 * form.square),
    )
    # A heavier barrier on the cone keeps the many scalar ones from flattening W too early.
    weight = max(1.0, 0.1 * size / dimension)
    floor = form.gram.matrix(dimension) + np.sqrt(program.curvature) * np.eye(dimension)
    state = _starting_state(program, floor, weight)
    first, small = state.complementarity(program.barrier), is_small(problem, size)
    for iteration in count():
        metric = Factored((state.basis * np.sqrt(state.spectrum)).T)
        remaining = state.complementarity(program.barrier)
        yield Iterate(metric, state.dual[:size], state.threshold, iteration), remaining
        if not remaining > 1e-30 * first:
            return
        try:
            quick = small_step(program, state, weight) if small else None
            step, lengths = quick or mehrotra_step(Newton(program, state), state, weight)
            if not min(lengths) > 1e-7:
                return
            state = state.moved(step, *lengths)
        except np.linalg.LinAlgError:
            return


def _starting_state(program: Program, floor: Array, weight: float) -> State:
    """A centred point at which distances are of order one, whatever the units."""
    size, near, far = program.count, program.near, program.far
    spread = (near @ near.T + far @ far.T) * (5 / max(size, 1))
    worth = float(np.mean(program.loss.weights)) if size else 1.0
    floor = floor / worth
    # The second term keeps the sum definite where rounding in the first would hide `floor`.
    basis = whiten(spread + floor + 1e-12 * np.diag(np.diag(spread)))[0]
    if basis.shape[1] < len(basis):
        basis = np.linalg.inv(np.linalg.cholesky(spread + floor + np.eye(len(basis)))).T
    bounded = program.lowest_threshold > -np.inf
    halves = np.tile(np.full(size, program.loss.weights / 2), 1 + program.capped)
    dual = np.append(halves, [worth / 2] * bounded)
    reach = _reach(program, basis)
    primal = _FIRST_PRODUCT * worth * reach / dual
    threshold = program.lowest_threshold + primal[-1] if bounded else 0.0
    level = _FIRST_PRODUCT * weight * reach + program.barrier / worth
    spectrum = np.full(len(basis), np.sqrt(level * worth))
    return State(basis * (level / worth) ** 0.25, spectrum, primal, dual, threshold)


def _reach(program: Program, basis: Array) -> float:
    """How many margins of one the start must span, for large margins, a floor or a prior."""
    reach = float(np.abs(program.loss.offsets).mean()) if program.count else 0.0
    if program.centre is not None:
        reach += np.abs(np.linalg.solve(basis, np.linalg.solve(basis, program.centre).T)).max()
    return max(1.0, reach)
