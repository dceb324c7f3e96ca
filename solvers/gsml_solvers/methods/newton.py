"""Newton's method for a smooth loss under a log det penalty.

Each step is taken in the coordinates where W is I. There the barrier's Hessian is a multiple of
the identity, so conjugate gradients need few products, and no system of D^2 unknowns is formed.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import ClassVar

import numpy as np
from scipy.optimize import brentq

from gsml_solvers.arrays import Array
from gsml_solvers.core.method import Budget, Method
from gsml_solvers.core.metric import Factored, Iterate
from gsml_solvers.core.problem import Problem
from gsml_solvers.linalg.psd import symmetric_part
from gsml_solvers.methods.needs import closed_form_penalty, one_loss, psd_cone, unmet

# Under a weak barrier steps stick to the cone's boundary, so its weight starts at a share of the
# losses' for each feature. It falls whenever a step would change no direction by over `_CENTRED`.
_FIRST_SHARE, _CENTRED, _FALL = 0.1, 0.9, 3.0
_MOST_SHRINKING = 0.9  # of any direction in one step; nearer the boundary, later steps are short
_LONGEST = 4.0  # in Newton steps
_MOST_PRODUCTS = 500  # a step; fewer still give a direction of descent
_PATIENCE = 8  # steps that lower neither the objective nor the gradient


@dataclass(frozen=True)
class Newton(Method):
    name: ClassVar[str] = "newton"
    default_max_iter: ClassVar[int] = 1000

    def refusal(self, problem: Problem) -> str | None:
        return unmet(problem, one_loss, psd_cone, closed_form_penalty, _smooth_with_barrier)

    def memory(self, problem: Problem) -> float:
        return 8.0 * (
            4 * problem.comparisons.points.size + 20 * problem.count + 16 * problem.cost.size
        )

    def iterates(
        self, problem: Problem, budget: Budget, start: Iterate | None
    ) -> Iterator[Iterate]:
        warm = start is not None and problem.summed(start) < np.inf
        factor = (start if start and warm else problem.origin()).metric.principal().factor
        total = np.mean(problem.loss.weights) * problem.count
        stage = 1.0 if warm else max(1.0, _FIRST_SHARE * total / len(factor) / problem.form.barrier)
        records, idle = np.full(2, np.inf), 0
        for iteration in count(1):
            here = _Local(problem, stage, factor)
            factor, margins = here.moved(direction := here.direction(budget))
            decrement = -np.vdot(here.gradient, direction)
            yield Iterate(
                Factored(factor),
                problem.loss.multipliers(margins),
                iteration=iteration,
                worth_certifying=stage == 1 and decrement < 0.1 * abs(here.objective),
            )
            reached = np.array([here.objective, np.linalg.norm(here.gradient)])
            idle = 0 if (reached < records).any() else idle + 1
            records = np.minimum(records, reached)
            # A step is also short where it meets the bend of a loss, far from the centre.
            little_left = decrement < len(factor) * here.barrier
            if stage > 1 and little_left and np.linalg.norm(direction, 2) < _CENTRED:
                stage, records = max(stage / _FALL, 1.0), np.full(2, np.inf)
            elif idle > _PATIENCE:
                return


def _smooth_with_barrier(problem: Problem) -> str | None:
    form = problem.form
    if problem.loss.each.smooth and form.barrier and not (form.square or problem.has_threshold):
        return None
    return "it is not a smooth loss under a log det penalty, as ITML and LSML are"


class _Local:
    """The problem as a function of the M in W = F'(I + M)F, with its penalty `stage` times."""

    def __init__(self, problem: Problem, stage: float, factor: Array) -> None:
        self.loss, self.factor, self.barrier = problem.loss, factor, stage * problem.form.barrier
        self.points = problem.comparisons.points @ factor.T
        self.comparisons = problem.comparisons
        self.margins = self.comparisons.along_line(self.points, self.points)[1]
        self.cost = stage * factor @ problem.cost @ factor.T
        penalty = self.cost.trace() - self.barrier * (
            2 * np.linalg.slogdet(factor)[1] + len(factor)
        )
        self.objective = self.loss.value(self.margins).sum() + penalty
        scatter = self._scatter(self.loss.multipliers(self.margins))
        self.gradient = symmetric_part(self.cost - scatter) - self.barrier * np.eye(len(factor))

    def _scatter(self, weights: Array) -> Array:
        return self.points.T @ self.comparisons.forces(self.points, weights)

    def _changes(self, direction: Array) -> Array:
        return self.comparisons.along_line(self.points, self.points @ direction)[0] / 2

    def direction(self, budget: Budget) -> Array:
        """By conjugate gradients. Far from the optimum the model is poor, so roughly."""
        bend = self.loss.each.hessian_times(self.margins + self.loss.offsets)
        # Where W is too large, the barrier's own curvature would ask for a step far out of the
        # cone. A primal-dual method takes the dual's there, and so does this.
        values, vectors = np.linalg.eigh(self.gradient)
        damping = (vectors * values.clip(0)) @ vectors.T

        step, residual, search = np.zeros_like(damping), -self.gradient, -self.gradient
        square = np.vdot(residual, residual)
        enough = square * np.clip(np.sqrt(square) / self.barrier, 1e-6, 0.01)
        for _ in range(_MOST_PRODUCTS):
            if square <= enough or (step.any() and budget.expired()):
                break
            losses = self._scatter(self.loss.weights * bend(self._changes(search)))
            image = self.barrier * search + symmetric_part(damping @ search + losses)
            length = square / np.vdot(search, image)
            step, residual = step + length * search, residual - length * image
            before, square = square, np.vdot(residual, residual)
            search = residual + square / before * search
        return step

    def moved(self, direction: Array) -> tuple[Array, Array]:
        """The factor and the margins at the best point along `direction`."""
        values, vectors = np.linalg.eigh(direction)
        changes, rise = self._changes(direction), np.vdot(self.cost, direction)

        def slope(length: float) -> float:
            gain = self.loss.multipliers(self.margins + length * changes) @ changes
            return rise - gain - self.barrier * np.sum(values / (1 + length * values))

        length = _MOST_SHRINKING / max(-values[0], _MOST_SHRINKING / _LONGEST)
        if not slope(0.0) < 0:
            length = 0.0
        elif not slope(length) <= 0:
            length = brentq(
                lambda s: min(slope(s), 1e300), 0, length, xtol=1e-300, rtol=1e-2, disp=False
            )
        factor = (vectors * np.sqrt(1 + length * values)).T @ self.factor
        return factor, self.margins + length * changes
