"""Newton's method for smooth losses under Burg's divergence.

Each step is taken in the coordinates where W is I. There the divergence's Hessian is gamma times
the identity, so conjugate gradients need few products, and no system of D^2 unknowns is formed.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import ClassVar

import numpy as np
from scipy.optimize import brentq
from scipy.sparse.linalg import LinearOperator, cg

from gsml_solvers.arrays import Array
from gsml_solvers.core.certificate import Certifiable
from gsml_solvers.core.method import Budget, Method
from gsml_solvers.core.metric import Factored, Iterate
from gsml_solvers.linalg.psd import symmetric_part
from gsml_solvers.problems.burg import BurgProblem

# Under a weak barrier steps stick to the cone's boundary, so gamma starts at a share of the weight
# for each feature. It falls whenever a step would change no direction by more than `_CENTRED`.
_FIRST_SHARE, _CENTRED, _FALL = 0.1, 0.9, 3.0
_MOST_SHRINKING = 0.9  # of any direction in one step; nearer the boundary, later steps are short
_LONGEST = 4.0  # in Newton steps
_MOST_PRODUCTS = 500  # a step; fewer still give a direction of descent
_PATIENCE = 8  # steps that lower neither the objective nor the gradient


@dataclass(frozen=True)
class Newton(Method):
    name: ClassVar[str] = "newton"
    default_max_iter: ClassVar[int] = 1000

    def refusal(self, problem: Certifiable) -> str | None:
        if isinstance(problem, BurgProblem):
            return None
        return "it is not ITML or LSML, the smooth models that this solver is written for"

    def memory(self, problem: BurgProblem) -> float:
        return 8.0 * (5 * problem.differences.size + 16 * problem.dimension**2)

    def iterates(
        self, problem: BurgProblem, budget: Budget, start: Iterate | None
    ) -> Iterator[Iterate]:
        factor = problem.relative(problem.feasible(start or problem.origin()).metric.factor)
        first = 0.0 if start else _FIRST_SHARE * problem.weights.sum() / problem.dimension
        stage = problem.at_gamma(first) if first > problem.gamma else problem
        records, idle = np.full(2, np.inf), 0
        for iteration in count(1):
            here = _Local(stage, factor)
            factor, distances = here.moved(direction := here.direction())
            metric = Factored(factor @ problem.root.T)
            yield Iterate(metric, problem.multipliers(distances), iteration=iteration)
            reached = np.array([here.objective, np.linalg.norm(here.gradient)])
            idle = 0 if (reached < records).any() else idle + 1
            records = np.minimum(records, reached)
            if stage.gamma > problem.gamma and np.linalg.norm(direction, 2) < _CENTRED:
                stage = problem.at_gamma(max(stage.gamma / _FALL, problem.gamma))
                records = np.full(2, np.inf)
            elif idle > _PATIENCE:
                return


class _Local:
    """The problem as a function of the M in W = F'(I + M)F, where the prior is I."""

    def __init__(self, problem: BurgProblem, factor: Array) -> None:
        self.problem, self.factor = problem, factor
        self.rows = problem.whitened @ factor.T
        self.distances = np.einsum("std,std->st", self.rows, self.rows)
        self.cost, slopes = factor @ factor.T, self._slopes(self.distances)
        burg = self.cost.trace() - 2 * np.linalg.slogdet(factor)[1] - len(factor)
        self.objective = problem.losses(self.distances).sum() + problem.gamma * burg
        self.gradient = _scatter(self.rows[slopes != 0], slopes[slopes != 0])
        self.gradient += problem.gamma * (self.cost - np.eye(len(factor)))

    def _slopes(self, distances: Array) -> Array:
        return self.problem.minorant(self.problem.multipliers(distances))[0]

    def direction(self) -> Array:
        gamma, shape = self.problem.gamma, self.gradient.shape
        bends = self.problem.bends(self.distances)
        bent = bends.any(axis=0)
        bends, rows = bends[:, bent], self.rows[:, bent].reshape(-1, shape[0])

        # Where W is too large, the barrier's own curvature would ask for a step far out of the
        # cone. A primal-dual method takes the dual's there, and so does this.
        values, vectors = np.linalg.eigh(self.gradient)
        damping = (vectors * values.clip(0)) @ vectors.T

        def hessian(vector: Array) -> Array:
            changes = np.einsum("kd,kd->k", rows @ vector.reshape(shape), rows)
            along = (bends * changes.reshape(bends.shape)).sum(axis=0)
            damped = symmetric_part(damping @ vector.reshape(shape))
            return gamma * vector + (damped + _scatter(rows, (bends * along).ravel())).ravel()

        operator = LinearOperator((self.gradient.size,) * 2, hessian, dtype=float)
        # Far from the optimum the model is poor, and a rough solve does as well.
        size = np.linalg.norm(self.gradient)
        accuracy = size * np.clip(np.sqrt(size / gamma), 1e-3, 0.1)
        step = cg(operator, -self.gradient.ravel(), atol=accuracy, maxiter=_MOST_PRODUCTS)[0]
        return symmetric_part(step.reshape(shape))

    def moved(self, direction: Array) -> tuple[Array, Array]:
        """The factor and the distances at the best point along `direction`."""
        values, vectors = np.linalg.eigh(direction)
        changes = np.einsum("std,std->st", self.rows @ direction, self.rows)
        rise = np.vdot(self.cost, direction)

        def slope(length: float) -> float:
            losses = np.vdot(self._slopes(self.distances + length * changes), changes)
            return losses + self.problem.gamma * (rise - np.sum(values / (1 + length * values)))

        length = _MOST_SHRINKING / max(-values[0], _MOST_SHRINKING / _LONGEST)
        if not slope(0.0) < 0:
            length = 0.0
        elif slope(length) > 0:
            length = brentq(slope, 0.0, length, xtol=1e-300, rtol=1e-2, disp=False)
        factor = (vectors * np.sqrt(1 + length * values)).T @ self.factor
        return factor, self.distances + length * changes


def _scatter(rows: Array, weights: Array) -> Array:
    return (rows.T * weights) @ rows
