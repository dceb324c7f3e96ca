"""The penalty's term |W|^2, which a change of coordinates makes stiff along some directions."""

import numpy as np

from gsml_solvers.arrays import Array
from gsml_solvers.core.problem import Problem


class Curvature:
    """square |BVB'|^2 as a function of V. With no cone to project on, its step is `implicit`."""

    def __init__(self, problem: Problem, basis: Array) -> None:
        self.square, self.squares = problem.form.square, basis.T @ basis
        self.implicit = bool(self.square) and not problem.cone.definite
        if self.implicit:
            values, self._vectors = np.linalg.eigh(self.squares)
            self._stiffness = 2 * self.square * np.outer(values, values)

    def slope(self, V: Array) -> Array | float:
        return 2 * self.square * self.squares @ V @ self.squares if self.square else 0.0

    def move(self, descent: Array, step: float) -> Array:
        """step * descent; if `implicit`, with this term's slope taken where the move ends."""
        if not self.implicit:
            return step * descent
        turned = self._vectors.T @ descent @ self._vectors
        return self._vectors @ (step * turned / (1 + step * self._stiffness)) @ self._vectors.T
