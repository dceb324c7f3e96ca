"""One round's minimisation, with whichever preconditioner the kinks call for."""

from collections.abc import Callable
from dataclasses import replace
from itertools import islice

import numpy as np

from gsml_solvers.arrays import Array
from gsml_solvers.core.method import Budget
from gsml_solvers.linalg.psd import is_positive_definite
from gsml_solvers.methods.low_rank.kronecker import FeatureBasis, Kronecker
from gsml_solvers.methods.low_rank.lagrangian import Lagrangian
from gsml_solvers.methods.low_rank.lbfgs import descend
from gsml_solvers.methods.low_rank.slack import Slack
from gsml_solvers.methods.low_rank.woodbury import Woodbury, woodbury_flops

_STEPS_PER_ROUND = 100
_STEPS_PER_WOODBURY = 25  # by then other comparisons lie on the kink
_ROUNDS_PER_BASIS = 2
SHRINKAGE = 0.2  # of the gradient, that a round asks for


def step_flops(points: int, comparisons: int, dimension: int, rank: int) -> float:
    """The cost of an L-BFGS step. The constant is the interpreter's share."""
    return 5e6 + rank * (dimension * (3 * points + 6 * dimension + 800) + 10 * comparisons)


class Minimiser:
    """Carries what one round has learned about preconditioning over to the next."""

    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self.basis: FeatureBasis | None = None
        self.basis_age = 0
        self.kronecker_steps = 10  # how many the last such round took

    def minimise(
        self, lagrangian: Lagrangian, slack: Slack, pull: float, most: int, grew: bool
    ) -> tuple[int, bool]:
        """Descend until Z is above -`pull` on the factor's span. Return the steps, and success."""
        steps, shrunk, most = 0, 1.0, min(most, _STEPS_PER_ROUND)
        self.basis_age += _ROUNDS_PER_BASIS if grew else 1
        while steps < most:
            exact = self._woodbury_pays(lagrangian)
            precondition = (
                Woodbury(lagrangian, slack) if exact else self._kronecker(lagrangian, slack)
            )
            stint = min(most - steps, _STEPS_PER_WOODBURY if exact else most)
            taken, settled, shrinkage = 0, False, 1.0
            for gradient, shrinkage in islice(descend(lagrangian, precondition), stint):
                taken += 1
                settled = shrunk * shrinkage <= SHRINKAGE and _is_above(lagrangian, gradient, pull)
                if settled or self.budget.expired():
                    break
            steps, shrunk = steps + taken, shrunk * shrinkage
            if not exact:
                self.kronecker_steps = max(taken, 10)
            if settled or taken < stint:
                return steps, settled
        return steps, False

    def _woodbury_pays(self, lagrangian: Lagrangian) -> bool:
        comparisons, (rank, dimension) = lagrangian.problem.comparisons, lagrangian.factor.shape
        kinks = int(np.count_nonzero(lagrangian.curvatures()))
        # With more kinks than unknowns their terms blend, and the Kronecker form is close.
        if not 0 < kinks < 1.5 * rank * dimension or comparisons.pooled:
            return False
        step = step_flops(len(comparisons.points), len(lagrangian.margins), dimension, rank)
        affordable = 8 * kinks * (4 * kinks + 6 * dimension) < self.budget.memory / 16
        return (
            affordable
            and woodbury_flops(kinks, dimension, rank) < 0.7 * self.kronecker_steps * step
        )

    def _kronecker(self, lagrangian: Lagrangian, slack: Slack) -> Callable[[Array], Array]:
        if self.basis is None or self.basis_age >= _ROUNDS_PER_BASIS:
            kinks, curvatures = lagrangian.kinks()
            kinks = replace(kinks, points=lagrangian.points)  # their precision is enough here
            self.basis = FeatureBasis.fit(kinks, slack, curvatures)
            self.basis_age = 0
        curvature = float(lagrangian.curvatures().sum())
        return Kronecker(self.basis, lagrangian.factor, curvature, lagrangian.quartic)


def _is_above(lagrangian: Lagrangian, gradient: Array, pull: float) -> bool:
    """Whether Z is above -`pull` along the factor's rows, from the gradient 2 F Z."""
    factor = lagrangian.factor
    if pull == np.inf or not len(factor):
        return True
    within = gradient[:-1].reshape(factor.shape) @ factor.T
    within = within + within.T
    within.flat[:: len(factor) + 1] += 4 * pull * (factor * factor).sum(axis=1)
    return is_positive_definite(within)
