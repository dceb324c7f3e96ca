"""Mirror descent on Xing's squared form, whose one comparison is not of rank one."""

from collections.abc import Iterator

import numpy as np
from scipy.optimize import brentq

from gsml_solvers.arrays import Array
from gsml_solvers.core.method import Budget
from gsml_solvers.core.metric import Iterate
from gsml_solvers.core.problem import Problem
from gsml_solvers.methods.mirror_descent.divergences import from_mirror
from gsml_solvers.methods.mirror_descent.learner import Learner

# With one sample there is no noise to average away, so the step can grow, as far as rounding lets.
_GROWTH, _STEPS = 2.0, 40


def pooled_iterates(
    problem: Problem, learner: Learner, step_size: float | None, budget: Budget
) -> Iterator[Iterate]:
    """Implicit steps on [1 - <S, M>]+ + gamma tr M."""
    scatter = problem.comparisons.scatter(np.ones(1))
    pull = problem.gamma * np.eye(problem.dimension)
    first = learner.natural_step(0.0, problem.gamma)
    for done in range(budget.max_iter if step_size else min(budget.max_iter, _STEPS)):
        step = step_size / np.sqrt(done + 1) if step_size else first * _GROWTH**done
        terms = learner.divergence, learner.image() - step * pull, step, scatter
        multiplier = float(_shortfall(1.0, *terms) >= 0)
        if not multiplier and _shortfall(0.0, *terms) > 0:
            multiplier = brentq(_shortfall, 0.0, 1.0, terms, xtol=1e-16, disp=False)
        learner.set_image(learner.image() + step * (multiplier * scatter - pull))
        yield Iterate(learner.metric(), np.array([multiplier]), iteration=done + 1)


def _shortfall(
    multiplier: float, divergence: int, image: Array, step: float, scatter: Array
) -> float:
    """A bounded function with the sign of 1 - <S, M>, for the M that this multiplier leads to."""
    images, vectors = np.linalg.eigh(image + step * multiplier * scatter)
    values = np.array([max(from_mirror(divergence, value), 0.0) for value in images])
    if not np.isfinite(values).all():
        return -1.0
    return float(2 / (1 + np.abs(np.sum(vectors * (scatter @ vectors), axis=0)) @ values) - 1)
