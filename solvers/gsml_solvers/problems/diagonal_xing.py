"""Xing's model with one weight for each feature."""

from dataclasses import replace

import numpy as np

from gsml_solvers.core.metric import Factored, Iterate, Metric
from gsml_solvers.problems.xing import XingProblem


class DiagonalXingProblem(XingProblem):
    def origin(self) -> Iterate:
        """Each feature at the same cost, whatever its unit."""
        return replace(super().origin(), metric=Factored(np.diag(np.diag(self.cost) ** -0.5)))

    def closed_form(self) -> Metric | None:
        """The squared form is a linear program with one constraint: the best feature wins."""
        if not self.comparisons.pooled:
            return None
        worth = np.diag(self.comparisons.scatter(np.ones(1))) / np.diag(self.cost)
        return Factored(np.eye(1, self.dimension, int(worth.argmax())))
