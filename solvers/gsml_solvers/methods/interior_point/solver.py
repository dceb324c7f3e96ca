"""Mehrotra's predictor-corrector iteration, with Gondzio's extra centring steps."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count
from typing import ClassVar

import numpy as np

from gsml_solvers.arrays import Array
from gsml_solvers.core.method import Budget, Method
from gsml_solvers.core.metric import Iterate, Metric
from gsml_solvers.core.problem import Certifiable, Problem, Threshold
from gsml_solvers.linalg.psd import symmetric_part, whiten
from gsml_solvers.methods.interior_point.differences import Differences
from gsml_solvers.methods.interior_point.linear_system import factorisation_flops
from gsml_solvers.methods.interior_point.newton import Newton, Program
from gsml_solvers.methods.interior_point.state import Direction, State
from gsml_solvers.methods.scope import outside_psd_form
from gsml_solvers.regularisers import Frobenius, Trace

_STEP_SHARE = 0.98  # of the way to the boundary
_FINEST_RETRIED = 1e-8  # short of a finer tolerance, a stall is no surprise
_FIRST_PRODUCT = 3.0  # primal times dual at the start; a hinge loss is of order one


@dataclass(frozen=True)
class InteriorPoint(Method):
    """Exact, and indifferent to the scales of the features; for up to about 60 of them."""

    name: ClassVar[str] = "interior_point"
    default_max_iter: ClassVar[int] = 200

    def refusal(self, problem: Certifiable) -> str | None:
        return outside_psd_form(problem)

    def memory(self, problem: Problem) -> float:
        """Peak bytes, roughly."""
        count, dimension = len(problem.comparisons), problem.dimension
        entries = dimension * (dimension + 1) / 2
        by_entries, by_multipliers = factorisation_flops(count, dimension)
        system = 4 * min(entries, count) ** 2
        if by_entries > by_multipliers and isinstance(problem.regulariser, Frobenius):
            system += count * entries
        return 8.0 * (system + len(problem.comparisons.triplets) * (6 * dimension + 40))

    def iterates(
        self, problem: Problem, budget: Budget, start: Iterate | None
    ) -> Iterator[Iterate]:
        """A warm start is of no use here: an optimum lies on the boundary."""
        shown = np.inf
        for iterate, remaining in central_path(problem):
            # An iteration that made little progress is not worth a certificate.
            if remaining < shown / 3 or iterate.iteration >= budget.max_iter or budget.expired():
                shown = remaining
                yield iterate
        yield problem.rescaled(iterate)
        if not isinstance(problem.regulariser, Trace) or budget.tol < _FINEST_RETRIED:
            return
        # Rounding may have left the multipliers just infeasible, which costs the whole bound that
        # share. Those for a smaller gamma have room to spare, and cost only the penalty's share.
        for spare in (1e-5, 1e-3):
            lighter = replace(problem.regulariser, gamma=problem.regulariser.gamma * (1 - spare))
            spent = iterate.iteration
            for step, _ in central_path(replace(problem, regulariser=lighter)):
                iterate = replace(step, iteration=spent + step.iteration)
                if iterate.iteration >= budget.max_iter:
                    return  # the solve has stalled; more iterations are not the remedy
                yield iterate


def central_path(
    problem: Problem, held_scatter: Array | float = 0.0, held_signs: float = 0.0
) -> Iterator[tuple[Iterate, float]]:
    """Yield iterates, each with its complementarity, until rounding stops the progress.

    Comparisons left out of `problem`, with multipliers held fixed, enter through their
    sum a_t A_t and sum a_t y_t.
    """
    regulariser, dimension = problem.regulariser, problem.dimension
    cost = np.zeros((dimension, dimension))
    if isinstance(regulariser, Trace):
        cost = regulariser.weight(dimension)
    program = Program(
        Differences.of(problem.comparisons),
        problem.comparisons.signs,
        problem.loss,
        problem.threshold,
        cost - held_scatter,
        2 * regulariser.gamma if isinstance(regulariser, Frobenius) else 0.0,
        -held_signs,
    )
    size = len(program.differences)
    # A heavier barrier on the cone keeps the many scalar ones from flattening W too early.
    weight = max(1.0, 0.1 * size / dimension)
    state = _starting_state(program, cost + np.sqrt(program.curvature) * np.eye(dimension), weight)
    first = state.complementarity()
    for iteration in count():
        metric = Metric((state.basis * np.sqrt(state.spectrum)).T)
        remaining = state.complementarity()
        yield Iterate(metric, state.dual[:size], state.threshold, iteration), remaining
        if not remaining > 1e-30 * first:
            return
        try:
            state = _advance(program, state, weight)
        except np.linalg.LinAlgError:
            return


def _starting_state(program: Program, floor: Array, weight: float) -> State:
    """A centred point at which distances are of order one, whatever the units."""
    size = len(program.differences)
    spread = program.differences.spread() * (5 / size)
    # The second term keeps the sum definite where rounding in the first would hide `floor`.
    basis = whiten(spread + floor + 1e-12 * np.diag(np.diag(spread)))[0]
    if basis.shape[1] < len(basis):
        basis = np.linalg.inv(np.linalg.cholesky(spread + floor + np.eye(len(basis)))).T
    level = _FIRST_PRODUCT * weight
    bounded = program.threshold is Threshold.AT_LEAST_ONE
    dual = np.full(size * (1 + program.capped) + bounded, 0.5)
    primal = _FIRST_PRODUCT / dual
    threshold = 1 + primal[-1] if bounded else 0.0
    return State(basis * level**0.25, np.full(len(basis), np.sqrt(level)), primal, dual, threshold)


def _advance(program: Program, state: State, weight: float) -> State:
    newton = Newton(program, state)
    squares, products = np.diag(state.spectrum**2), state.primal * state.dual
    identity = np.eye(len(squares))

    predictor = newton.direction(-squares, -products)
    now = state.complementarity()
    reachable = state.complementarity_after(predictor, *_lengths(program, state, predictor, 1.0))
    level = now / (len(products) + weight * len(squares))
    target = level * min(1.0, max(reachable, 0) / now) ** 3

    matrix_change = weight * target * identity - squares - symmetric_part(predictor.W @ predictor.Z)
    scalar_change = target - products - predictor.primal * predictor.dual
    step = newton.direction(matrix_change, scalar_change)
    lengths = _lengths(program, state, step, _STEP_SHARE)
    # An extra solve pays off once the factorisation costs several of them.
    for _ in range(min(3, len(squares) // 12)):
        if min(lengths) > 0.9:
            break
        primal, dual = (min(1.0, 1.3 * length + 0.2) for length in lengths)
        trial = (state.primal + primal * step.primal) * (state.dual + dual * step.dual)
        scalar_change = scalar_change + _recentring(trial, target)
        centre = np.diag(state.spectrum)
        values, vectors = np.linalg.eigh(
            symmetric_part((centre + primal * step.W) @ (centre + dual * step.Z))
        )
        matrix_change = matrix_change + (vectors * _recentring(values, weight * target)) @ vectors.T
        centred = newton.direction(matrix_change, scalar_change)
        longer = _lengths(program, state, centred, _STEP_SHARE)
        if sum(longer) < 1.01 * sum(lengths):
            break
        step, lengths = centred, longer
    if not min(lengths) > 1e-7:
        raise np.linalg.LinAlgError("no step is possible")
    return state.moved(step, *lengths)


def _recentring(products: Array, target: float) -> Array:
    """The change that brings outlying products back to within a factor of ten of the target."""
    return np.maximum(products.clip(target / 10, target * 10) - products, -10 * target)


def _lengths(program: Program, state: State, step: Direction, share: float) -> tuple[float, float]:
    primal, dual = (min(1.0, share * longest) for longest in state.longest_steps(step))
    return (primal, dual) if program.linear else (min(primal, dual),) * 2
