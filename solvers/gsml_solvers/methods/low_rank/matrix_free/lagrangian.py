"""The smooth function of (F, mu) that one round minimises."""

import numpy as np

from gsml_solvers.linalg.line_search import line_search
from gsml_solvers.methods.low_rank.smoothing import Smoothing, Wall
from gsml_solvers.operators.sparse import Products
from gsml_solvers.problems.matrix_free import MatrixFreeProblem


class Lagrangian:
    """Variables travel as one vector: F of shape (D, r), with W = FF', and then mu."""

    def __init__(
        self,
        problem: MatrixFreeProblem,
        products: Products,
        smoothing: Smoothing,
        wall: Wall,
        factor: np.ndarray,
        threshold: float,
    ) -> None:
        self.problem, self.products, self.smoothing, self.wall = problem, products, smoothing, wall
        self.weight, self.signs = float(problem.form.gram.ridge), problem.comparisons.signs
        self.threshold = threshold
        self.place(factor)

    def place(self, factor: np.ndarray) -> None:
        """Go to this factor, which is changed in place from then on."""
        self.factor, self.embedded = factor, self.products.embed(factor)
        margins = self.problem.edges.margins(self.embedded)
        self.margins = self.problem.with_threshold(margins, self.threshold)
        self.multipliers = self.smoothing.multipliers(self.margins)

    def gradient(self) -> np.ndarray:
        edges, gradient = self.problem.edges, np.empty(self.factor.size + 1, self.factor.dtype)
        forces = edges.forces(self.embedded, 2 * edges.weights(self.multipliers))
        in_factor = gradient[:-1].reshape(self.factor.shape)
        np.multiply(self.factor, 2 * self.weight, out=in_factor)
        in_factor -= self.products.pull_back(forces)
        gradient[-1] = -self.wall.multiplier(self.threshold)
        if self.signs is not None:
            gradient[-1] -= self.multipliers @ self.signs
        return gradient

    def move(self, direction: np.ndarray, slope: float) -> float:
        """Go to near the minimum along `direction`, whose slope is `slope`; return the step."""
        change, rise = direction[:-1].reshape(self.factor.shape), float(direction[-1])
        moves = self.products.embed(change)
        linear, square = self.problem.edges.along_line(self.embedded, moves)
        if self.signs is not None:
            linear += rise * self.signs
        bend = 2 * (self.weight * float(np.vdot(change, change)) - self.smoothing.centre @ square)
        margins, departures = self.margins, self.multipliers - self.smoothing.centre
        # Slopes are measured from the known one, since single precision would blur their sum.
        start = slope + departures @ linear + self.wall.multiplier(self.threshold) * rise

        def slope_at(step: float) -> float:
            nonlocal margins, departures
            margins, departures, swept = self.smoothing.along(self.margins, linear, square, step)
            push = self.wall.multiplier(self.threshold + step * rise)
            return float(start + step * bend - swept - push * rise)

        if step := float(line_search(slope_at, slope)):
            self.factor += step * change
            self.embedded += step * moves
            self.threshold += step * rise
            self.margins, self.multipliers = margins, self.smoothing.multipliers(margins)
        return step
