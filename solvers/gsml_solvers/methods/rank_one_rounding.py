"""From the relaxation's W to a good vector v, for the rank-one model."""

import numpy as np
from scipy.optimize import minimize

from gsml_solvers.arrays import Array, chunks
from gsml_solvers.core.method import Budget
from gsml_solvers.core.metric import Factored, Iterate, Metric
from gsml_solvers.core.problem import Problem
from gsml_solvers.linalg.psd import whiten

_ROUNDS = 40
_BLOCK_ENTRIES = 1 << 18
_SAME_VALLEY = np.cos(np.radians(3))


def best_rank_one(problem: Problem, relaxed: Metric, budget: Budget) -> Metric:
    """Try the eigenvectors of W and random vectors in its range, and polish the best few.

    Few triplets make the objective rugged, and also cheap, so they are given more tries.
    """
    count = len(problem.comparisons)
    draws, starts = np.clip(200_000 // count, 200, 4000), np.clip(2000 // count, 3, 8)
    spread = problem.comparisons.spread() + problem.gamma * np.eye(problem.dimension)
    directions = _directions(relaxed.principal().factor, spread, draws)
    ranked = directions[np.argsort(_line_minima(problem, directions, budget), kind="stable")]
    basis = whiten(spread)[0]
    polished = [_polished(problem, v, basis, budget) for v in _distinct(ranked, spread, starts)]
    v = min(polished, key=lambda candidate: candidate[0])[1]
    return Factored(v[None]) if v.any() else Factored.zero(len(v))


def _directions(factor: Array, spread: Array, draws: int) -> Array:
    """The eigenvectors, draws from N(0, W), and as many that give W's weak directions equal say."""
    normal = np.random.default_rng(0).standard_normal((2, draws, len(factor)))
    return np.vstack([factor, normal[0] @ factor, normal[1] @ _unit_rows(factor, spread)])


def _unit_rows(rows: Array, spread: Array) -> Array:
    squares = np.sum(rows @ spread * rows, axis=1, keepdims=True)
    return rows / np.sqrt(np.where(squares > 0, squares, 1.0))


def _line_minima(problem: Problem, directions: Array, budget: Budget) -> Array:
    """The least objective along each direction, or along the first few if time runs out."""
    comparisons, gamma = problem.comparisons, problem.gamma
    ends, count = comparisons.ends(), len(comparisons)
    weights, kinks = (np.full(count, part) for part in (problem.loss.weights, problem.loss.kinks))
    minima, at_zero = [], weights @ kinks.clip(0)
    for rows in chunks(len(directions), _BLOCK_ENTRIES / count):
        block = directions[rows]
        a, b, c, d = ((block @ comparisons.points.T).take(end, axis=1) for end in ends)
        margins = (c - d) ** 2 - (a - b) ** 2
        # Along s vv' the objective is piecewise linear, and bends where a margin meets its kink.
        bends = np.divide(
            kinks, margins, out=np.full_like(margins, np.inf), where=kinks * margins > 0
        )
        violated = np.where(kinks == 0, margins < 0, kinks > 0)
        first = gamma * np.sum(block**2, axis=1) - (violated * margins) @ weights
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


def _scored(problem: Problem, direction: Array) -> tuple[float, Array]:
    """The best vector along a direction, after its objective."""
    best = problem.rescaled(Iterate(Factored(direction[None])))
    return problem.objective(best), best.metric.factor[0]


def _polished(problem: Problem, start: Array, basis: Array, budget: Budget) -> tuple[float, Array]:
    """The convex-concave procedure: replace the concave -(v'x_ik)^2 by its tangent, and solve.

    Each round solves an augmented Lagrangian of that convex problem, and passes its multipliers on.
    Steps are taken in the columns of `basis`, which whiten the data.
    """
    best = _scored(problem, start)
    v, multipliers = best[1], np.zeros(len(problem.comparisons))
    for sigma in np.geomspace(3, 3000, _ROUNDS):
        if budget.expired():
            break
        v, multipliers = _convex_step(problem, v, basis, multipliers, sigma * problem.loss.weights)
        best = min(best, _scored(problem, v), key=lambda candidate: candidate[0])
    return best


def _convex_step(
    problem: Problem, centre: Array, basis: Array, multipliers: Array, sigma: Array
) -> tuple[Array, Array]:
    """The v that minimises the smoothed convex bound at `centre`, and the multipliers there."""
    points, loss, gamma = problem.comparisons.points, problem.loss, problem.gamma
    (i, j, h, k), at_centre = problem.comparisons.ends(), points @ centre
    tangent, count = at_centre[h] - at_centre[k], len(points)

    def bound(step: Array) -> tuple[float, Array, Array]:
        """Its value and gradient at centre + basis @ step, and the multipliers."""
        v = centre + basis @ step
        scores = points @ v
        near, far = scores[i] - scores[j], scores[h] - scores[k]
        shortfall = loss.kinks + near**2 - tangent * (2 * far - tangent)
        a = (multipliers + sigma * shortfall).clip(0, loss.cap)
        change = a - multipliers
        value = a @ shortfall - change @ (change / sigma) / 2 + gamma * v @ v
        inward, outward = 2 * a * near, 2 * a * tangent
        slopes = (
            np.bincount(i, inward, count)
            - np.bincount(h, outward, count)
            - np.bincount(j, inward, count)
            + np.bincount(k, outward, count)
        )
        return value, (slopes @ points + 2 * gamma * v) @ basis, a

    step = minimize(
        lambda step: bound(step)[:2],
        np.zeros(basis.shape[1]),
        jac=True,
        method="L-BFGS-B",
        options={"maxiter": 25},
    ).x
    return centre + basis @ step, bound(step)[2]
