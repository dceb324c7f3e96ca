"""From the relaxation's W to a good vector v, for the rank-one model."""

import numpy as np
from scipy.optimize import minimize

from gsml_solvers.arrays import Array
from gsml_solvers.comparisons import Comparisons
from gsml_solvers.linalg.psd import whiten
from gsml_solvers.method import Budget
from gsml_solvers.metric import Iterate, Metric
from gsml_solvers.problem import Problem

_DRAWS, _POLISHED, _ROUNDS = 200, 3, 40


def best_rank_one(problem: Problem, relaxed: Metric, budget: Budget) -> Metric:
    """Try the eigenvectors of W and draws from N(0, W), and polish the best few."""
    factor = relaxed.principal().factor
    draws = np.random.default_rng(0).standard_normal((_DRAWS, len(factor))) @ factor
    scored = [_scored(problem, factor[0])]
    scored += [_scored(problem, v) for v in (*factor[1:], *draws) if not budget.expired()]
    scored.sort(key=lambda candidate: candidate[0])
    polished = [_polished(problem, *start, budget) for start in scored[:_POLISHED]]
    v = min(polished, key=lambda candidate: candidate[0])[1]
    return Metric(v[None]) if v.any() else Metric.zero(len(v))


def _scored(problem: Problem, direction: Array) -> tuple[float, Array]:
    """The best vector along a direction, after its objective."""
    best = problem.rescaled(Iterate(Metric(direction[None])))
    return problem.objective(best), best.metric.factor[0]


def _polished(problem: Problem, objective: float, v: Array, budget: Budget) -> tuple[float, Array]:
    """The convex-concave procedure: replace the concave -(v'x_ik)^2 by its tangent, and solve.

    Each round solves an augmented Lagrangian of that convex problem, and passes its multipliers on.
    """
    comparisons, gamma = problem.comparisons, problem.regulariser.gamma
    best, multipliers = (objective, v), np.zeros(len(comparisons))
    basis = whiten(comparisons.spread() + gamma * np.eye(len(v)))[0]
    for stiffness in np.geomspace(3, 3000, _ROUNDS):
        if budget.expired():
            break
        majorant = _Majorant(comparisons, gamma, v, basis, multipliers, stiffness)
        step = minimize(
            majorant, np.zeros(basis.shape[1]), jac=True, method="L-BFGS-B", options={"maxiter": 25}
        ).x
        majorant(step)
        v, multipliers = v + basis @ step, majorant.next_multipliers
        best = min(best, _scored(problem, v), key=lambda candidate: candidate[0])
    return best


class _Majorant:
    """The smoothed convex bound at `centre`, and its gradient, at centre + basis @ step."""

    def __init__(
        self,
        comparisons: Comparisons,
        gamma: float,
        centre: Array,
        basis: Array,
        multipliers: Array,
        stiffness: float,
    ) -> None:
        self.points, self.gamma, self.centre, self.basis = comparisons.points, gamma, centre, basis
        self.i, self.j, self.k = np.ascontiguousarray(comparisons.triplets.T)
        self.multipliers = self.next_multipliers = multipliers
        self.stiffness = stiffness
        scores = self.points @ centre
        self.tangent = scores[self.i] - scores[self.k]

    def __call__(self, step: Array) -> tuple[float, Array]:
        v = self.centre + self.basis @ step
        scores = self.points @ v
        near, far = scores[self.i] - scores[self.j], scores[self.i] - scores[self.k]
        shortfall = 1 + near**2 - self.tangent * (2 * far - self.tangent)
        a = self.next_multipliers = (self.multipliers + self.stiffness * shortfall).clip(0, 1)
        change = a - self.multipliers
        value = a @ shortfall - change @ change / (2 * self.stiffness) + self.gamma * v @ v
        pull, push, count = 2 * a * near, 2 * a * self.tangent, len(scores)
        slopes = (
            np.bincount(self.i, pull - push, count)
            - np.bincount(self.j, pull, count)
            + np.bincount(self.k, push, count)
        )
        return value, (slopes @ self.points + 2 * self.gamma * v) @ self.basis
