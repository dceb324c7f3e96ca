"""One round's minimisation, with whichever preconditioner the kinks call for."""

from collections.abc import Callable
from itertools import islice
from typing import cast

import numpy as np

from gsml_solvers.arrays import Array
from gsml_solvers.core.method import Budget
from gsml_solvers.core.problem import Problem
from gsml_solvers.methods.low_rank.factor import Factor
from gsml_solvers.methods.low_rank.lagrangian import Lagrangian
from gsml_solvers.methods.low_rank.lbfgs import descend
from gsml_solvers.methods.low_rank.woodbury import woodbury, woodbury_flops
from gsml_solvers.operators.listed import Listed

_STEPS_PER_WOODBURY = 25  # by then other comparisons lie on the kink
_ROUNDS_PER_BASIS = 2  # a new one for each round would cost a fifth more time
_SHRINKAGE = 0.2  # of the gradient, that a round asks for


def step_flops(points: int, comparisons: int, dimension: int, rank: int) -> float:
    """The cost of an L-BFGS step. The constant is the interpreter's share."""
    return 5e6 + rank * (dimension * (3 * points + 6 * dimension + 800) + 10 * comparisons)


class Minimiser:
    """Carries what one round has learned about preconditioning over to the next."""

    def __init__(self, problem: Problem, budget: Budget) -> None:
        self.problem, self.budget, self.basis_age = problem, budget, 0
        self.kronecker_steps = 10  # how many the last such round took

    def minimise(self, at: Lagrangian, tolerance: float, most: int) -> tuple[int, bool]:
        """Descend until each slack is above -`tolerance` on its factor's span.

        Returns the steps taken, and whether that was reached.
        """
        steps, shrunk, most = 0, 1.0, min(most, at.blocks[0].most_steps)
        self.basis_age += _ROUNDS_PER_BASIS if at.growing else 1
        while steps < most:
            curvatures = [sweep.curvatures() for sweep in at.sweeps]
            exact = self._woodbury(at, curvatures)
            precondition = exact or self._by_blocks(at, curvatures)
            stint = min(most - steps, _STEPS_PER_WOODBURY if exact else most)
            taken, settled, shrinkage = 0, False, 1.0
            for gradient, shrinkage in islice(descend(at, precondition), stint):
                taken += 1
                settled = shrunk * shrinkage <= _SHRINKAGE and at.is_above(gradient, tolerance)
                if settled or self.budget.expired():
                    break
            steps, shrunk = steps + taken, shrunk * shrinkage
            if not exact:
                self.kronecker_steps = max(taken, 10)
            if settled or taken < stint:
                return steps, settled
        return steps, False

    def _by_blocks(self, at: Lagrangian, curvatures: list[Array]) -> Callable[[Array], Array]:
        fresh = self.basis_age >= _ROUNDS_PER_BASIS
        self.basis_age *= not fresh
        each = [
            block.preconditioner(at.of_block(b, curvatures), fresh)
            for b, block in enumerate(at.blocks)
        ]
        return lambda g: at.joined([p(g[place]) for p, place in zip(each, at.places, strict=True)])

    def _woodbury(self, at: Lagrangian, curvatures: list[Array]) -> Callable[[Array], Array] | None:
        """If it pays. With more kinks than unknowns their terms blend, and Kronecker's is close."""
        block, kinks = at.blocks[0], int(np.count_nonzero(curvatures[0]))
        if not (isinstance(block, Factor) and self.problem.is_single_metric):
            return None
        comparisons = cast(Listed, at.sweeps[0].maps[0])
        rank, dimension = block.factor.shape
        step = step_flops(len(comparisons.points), len(comparisons), dimension, rank)
        cheap = woodbury_flops(kinks, dimension, rank) < 0.7 * self.kronecker_steps * step
        affordable = 8 * kinks * (4 * kinks + 6 * dimension) < self.budget.memory / 16
        if not (0 < kinks < 1.5 * rank * dimension and cheap and affordable) or comparisons.pooled:
            return None
        square = block.entry_curvature(at.of_block(0, curvatures))
        if square > block.form.square and self.problem.other_terms:
            return None
        wall = sum(float(each.sum()) for _, each in at.of_block(1, curvatures)[1:])
        return woodbury(block.factor, block.slack, *comparisons.curved(curvatures[0]), square, wall)
