"""From the relaxation's W to a good vector v, for the rank-one model."""

from collections.abc import Iterator

import numpy as np
from scipy.optimize import minimize

from gsml_solvers.arrays import Array, chunks
from gsml_solvers.core.method import Budget
from gsml_solvers.core.metric import Factored, Iterate, Metric
from gsml_solvers.core.problem import Problem
from gsml_solvers.linalg.psd import whiten

# Penalty parameters. Low ones smooth the objective, and high ones keep to the first valley.
_ROAMING, _LOCAL = np.geomspace(3, 3000, 36), np.geomspace(30, 3000, 15)
_BLOCK_ENTRIES = 1 << 18
_SAME_VALLEY = np.cos(np.radians(3))


def best_rank_one(problem: Problem, relaxed: Metric, budget: Budget) -> Metric:
    """Try the eigenvectors of W and random vectors in its range, and polish the best few.

    Few triplets make the objective rugged, and also cheap, so they are given more tries.
    """
    draws = np.clip(200_000 // problem.count, 200, 4000)
    starts = np.clip(2000 // problem.count, 3, 8)
    spread = problem.comparisons.spread() + problem.gamma * np.eye(problem.dimension)
    directions = _directions(relaxed.principal().factor, spread, draws)
    ranked = directions[np.argsort(_line_minima(problem, directions, budget), kind="stable")]
    basis = whiten(spread)[0]
    runs = [(ranked[0], _LOCAL), *((v, _ROAMING) for v in _distinct(ranked, spread, starts))]
    tried = (
        problem.rescaled(Iterate(Factored(v[None])))
        for start, sigmas in runs
        for v in _descent(problem, start, sigmas, basis, budget)
    )
    best = min(tried, key=problem.objective).metric
    return Factored.zero(problem.dimension) if best.is_zero() else best


def _directions(factor: Array, spread: Array, draws: int) -> Array:
    """The eigenvectors, draws from N(0, W), and as many that give W's weak directions equal say."""
    normal = np.random.default_rng(0).standard_normal((2, draws, len(factor)))
    return np.vstack([factor, normal[0] @ factor, normal[1] @ _unit_rows(factor, spread)])


def _unit_rows(rows: Array, spread: Array) -> Array:
    squares = np.sum(rows @ spread * rows, axis=1, keepdims=True)
    return rows / np.sqrt(np.where(squares > 0, squares, 1.0))


def _line_minima(problem: Problem, directions: Array, budget: Budget) -> Array:
    """The least objective along each direction, or along the first few if time runs out.

    `Problem.rescaled` finds the same, but one call for each would take most of a small solve.
    """
    count, gamma = problem.count, problem.gamma
    weights, kinks = (np.full(count, part) for part in (problem.loss.weights, problem.loss.kinks))
    minima, at_zero = [], weights @ kinks.clip(0)
    for rows in chunks(len(directions), _BLOCK_ENTRIES / count):
        margins = problem.comparisons.along_each(directions[rows]).T.copy()
        # Along s vv' the objective is piecewise linear, and bends where a margin meets its kink.
        bends = np.divide(
            kinks, margins, out=np.full_like(margins, np.inf), where=kinks * margins > 0
        )
        violated = np.where(kinks == 0, margins < 0, kinks > 0)
        first = gamma * np.sum(directions[rows] ** 2, axis=1) - (violated * margins) @ weights
        order = np.argsort(bends, axis=1)
        bends, rises = (np.take_along_axis(x, order, 1) for x in (bends, np.abs(margins) * weights))
        bends[bends == np.inf] = np.nan
        values = at_zero + bends * (first[:, None] + rises.cumsum(1)) - (rises * bends).cumsum(1)
        minima.append(np.fmin.reduce(values, axis=1, initial=at_zero))
        if budget.expired():
            break
    return np.concatenate(minima)


def _distinct(ranked: Array, spread: Array, count: int) -> list[Array]:
    """The first `count` directions that are not near copies of an earlier one."""
    units, chosen = _unit_rows(ranked, spread), list[Array]()
    while len(units) and len(chosen) < count:
        chosen.append(units[0])
        units = units[1:][np.abs(units[1:] @ (spread @ units[0])) < _SAME_VALLEY]
    return chosen


def _descent(
    problem: Problem, start: Array, sigmas: Array, basis: Array, budget: Budget
) -> Iterator[Array]:
    """The vectors that the augmented Lagrangian method passes on its way to a local minimum.

    It steps in the columns of `basis`, which whiten the data.
    """
    comparisons, loss, gamma = problem.comparisons, problem.loss, problem.gamma

    def lagrangian(step: Array) -> tuple[float, Array, Array]:
        """Its value and gradient at v + basis @ step, and the multipliers there."""
        u = v + basis @ step
        scores = comparisons.points @ u[:, None]
        shortfall = loss.kinks - comparisons.along_line(scores, scores)[1]
        a = (multipliers + sigma * loss.weights * shortfall).clip(0, loss.cap)
        change = a - multipliers
        value = a @ shortfall - change @ (change / loss.weights) / (2 * sigma) + gamma * u @ u
        gradient = 2 * (gamma * u - comparisons.forces(scores, a)[:, 0] @ comparisons.points)
        return value, gradient @ basis, a

    v = problem.rescaled(Iterate(Factored(start[None]))).metric.factor[0]
    multipliers, still = np.zeros(problem.count), np.zeros(basis.shape[1])
    for sigma in sigmas:  # noqa: B007  (`lagrangian` reads it)
        yield v
        if budget.expired():
            return
        step = minimize(
            lambda step: lagrangian(step)[:2],
            still,
            jac=True,
            method="L-BFGS-B",
            options={"maxiter": 25},
        ).x
        v, multipliers = v + basis @ step, lagrangian(step)[2]
