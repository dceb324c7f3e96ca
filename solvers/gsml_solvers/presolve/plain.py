"""The reductions that change no coordinate."""

from dataclasses import replace

import numpy as np

from gsml_solvers.core.problem import Problem
from gsml_solvers.presolve.reduction import Reduced, Selection


def drop_weightless(problem: Problem) -> Reduced:
    if np.all(problem.loss.weights):
        return None
    kept = np.broadcast_to(problem.loss.weights > 0, len(problem.comparisons))
    return problem.subset(np.flatnonzero(kept)), Selection(kept)


def centre(problem: Problem) -> Reduced:
    """Products with the points then cancel less. This rounds, so it follows the other changes."""
    points = problem.comparisons.points
    comparisons = replace(problem.comparisons, points=points - points.mean(axis=0))
    return (replace(problem, comparisons=comparisons),)


def scale_homogeneous(problem: Problem) -> Reduced:
    """Put gamma below the top eigenvalue of the scatter, which makes a hinge an exact penalty."""
    if problem.literal:
        return None
    total = float(problem.margins(problem.origin()).sum())
    return (replace(problem, gamma=total / (2 * problem.dimension)),)
