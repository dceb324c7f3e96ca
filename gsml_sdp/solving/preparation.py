"""From a model and its data to the reduced problem; and users' matrices into and out of it."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from gsml_sdp import checks
from gsml_sdp.checks import Array
from gsml_sdp.comparisons import Data
from gsml_sdp.models import Model
from gsml_sdp.solving.given import check_problem
from gsml_sdp.solving.unproven import OwnProgram
from gsml_solvers.core.certificate import Certifiable
from gsml_solvers.core.metric import Factored, Iterate, Metric
from gsml_solvers.core.result import Result
from gsml_solvers.presolve import Reduction, presolve


def prepare(model: Model, data: Data) -> Reduction:
    check_problem(model, data)
    # The certificate belongs to the parts, and would say nothing true of another program.
    return presolve(model._problem(data) if model._is_its_parts() else OwnProgram(model, data))


def checked_variable(problem: Certifiable, W: ArrayLike, name: str) -> Array:
    matrix = checks.finite_matrix(name, np.atleast_2d(W))
    if matrix.shape != problem.shape:
        raise ValueError(f"{name} must have shape {problem.shape}, not {matrix.shape}")
    return matrix


def inward(problem: Certifiable, W: Array) -> Metric:
    """A user's W as the problem's variable, which lies in the cone and leaves out the floor."""
    return problem.held(W if problem.floor is None else W - problem.floor.matrix())


def outward(problem: Certifiable, metric: Metric) -> Metric:
    return metric if problem.floor is None else metric.plus(problem.floor).principal()


def repair_size(problem: Certifiable, W: Array, metric: Metric) -> float:
    """How far the feasible `metric` is from the W that it was made of, as a share of W's norm."""
    repaired = problem.variable(outward(problem, metric))
    return float(np.linalg.norm(repaired - W) / (max(map(np.linalg.norm, (W, repaired))) or 1.0))


def point_of(problem: Certifiable, guess: Result | ArrayLike, name: str) -> Iterate:
    """A matrix, or a result with as much of its dual guess as fits this problem."""
    if not isinstance(guess, Result):
        return Iterate(inward(problem, checked_variable(problem, guess, name)))
    earlier = guess._iterate
    if earlier.metric.dimension != problem.dimension:
        raise ValueError(
            f"{name} has {earlier.metric.dimension} features, but the data have {problem.dimension}"
        )
    metric = earlier.metric
    # A factor keeps digits that its product would lose.
    if problem.shape[0] == 1 or problem.floor is not None or not isinstance(metric, Factored):
        metric = inward(problem, problem.variable(metric))
    return replace(problem.with_own_multipliers(earlier), metric=metric)
