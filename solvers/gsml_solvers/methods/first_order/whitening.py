"""The coordinates in which a first-order step suits every direction."""

import math

import numpy as np

from gsml_solvers.arrays import Array
from gsml_solvers.core.problem import Problem
from gsml_solvers.linalg.psd import whiten

_IMPLICIT = 1e-5  # how little |W|^2 counts where `Curvature` takes its step exactly


def whitening(problem: Problem, weights: Array) -> Array:
    """A basis in which the terms of G, so weighted, are of one size along every direction, as far
    as the cone allows a change of coordinates."""
    comparisons, form, cone = problem.comparisons, problem.form, problem.cone
    weights = np.broadcast_to(weights, len(comparisons.triplets))
    spread, total = comparisons.spread(weights), weights.sum() or 1.0
    bend = math.sqrt(form.square * total) * (1.0 if cone.definite else _IMPLICIT)
    others = sum(weight for weight, _ in problem.other_terms) + bend
    # The last term keeps the sum definite where rounding in the first would hide the others.
    sizes = spread + form.gram.matrix(len(spread)) + np.diag(others + 1e-10 * np.diag(spread))
    if not cone.rotates:
        sizes = np.diag(np.diag(sizes))
        return np.diag(np.sqrt(total / np.where(sizes.any(axis=0), np.diag(sizes), total)))
    return np.hstack(whiten(sizes / total))
