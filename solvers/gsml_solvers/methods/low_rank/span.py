"""The end of a round, in few dimensions.

An error of the gradient within the factor's span shows in the dual bound at first order, and an
error across it only at second order. So the last digits are found in that span, with the
directions next in line, where a step needs no product with all the features.
"""

from dataclasses import replace

import numpy as np

from gsml_solvers.arrays import Array
from gsml_solvers.core.metric import Factored, Iterate
from gsml_solvers.methods.low_rank.lagrangian import Lagrangian
from gsml_solvers.methods.low_rank.minimiser import Minimiser
from gsml_solvers.methods.low_rank.slack import Slack
from gsml_solvers.threads import product

# A round's steps on all the features. The more there are, the dearer the work between rounds.
_WIDE_STEPS, _FEATURES_PER_STEP = 25, 16
_FEWEST_ENTRIES = 500_000  # of the points; below this a product is not the main cost


def _width(rank: int) -> int:
    return rank + max(8, rank // 4)


def span_pays(lagrangian: Lagrangian) -> bool:
    rank, dimension = lagrangian.factor.shape
    large = lagrangian.points.size >= _FEWEST_ENTRIES and 2.5 * _width(rank) < dimension
    return large and lagrangian.problem.form.spectral and lagrangian.problem.literal


def minimise_ending_in_span(
    minimiser: Minimiser, wide: Lagrangian, slack: Slack, pull: float, most: int, grew: bool
) -> tuple[Iterate, bool]:
    """As `Minimiser.minimise`. The point's `iteration` counts the steps."""
    rough = max(pull, 0.3 * np.sqrt(pull * slack.unit))
    allowed = min(most, max(_WIDE_STEPS, wide.problem.dimension // _FEATURES_PER_STEP))
    steps, settled = minimiser.minimise(wide, slack, rough, allowed, grew)
    if steps == most or minimiser.budget.expired():
        return Iterate(Factored(wide.factor), wide.multipliers(), wide.threshold, steps), False
    narrow, slack, basis = _in_span(wide, slack)
    more, finished = Minimiser(minimiser.budget).minimise(narrow, slack, pull, most - steps, True)
    metric = Factored(narrow.factor @ basis.T)
    return Iterate(
        metric, narrow.multipliers(), narrow.threshold, steps + more
    ), settled and finished


def _in_span(wide: Lagrangian, slack: Slack) -> tuple[Lagrangian, Slack, Array]:
    """The same function and slack on the orthonormal columns of a basis, and that basis."""
    problem, factor = wide.problem, wide.factor
    span, lowest = np.linalg.qr(factor.T)[0], slack.vectors[:, : _width(len(factor))]
    outside = np.linalg.svd(lowest - span @ (span.T @ lowest), full_matrices=False)[0]
    basis = np.linalg.qr(np.hstack([span, outside[:, : lowest.shape[1] - len(factor)]]))[0]
    points, factor = product(problem.comparisons.points, basis), factor @ basis
    comparisons = replace(problem.comparisons, points=points)
    problem = replace(problem, comparisons=comparisons, penalty=problem.form * (1 / problem.gamma))
    points, scatter = points.astype(wide.points.dtype), basis.T @ wide.scatter @ basis
    narrow = Lagrangian(problem, points, wide.smoothing, wide.wall, scatter, factor, wide.threshold)
    return narrow, Slack.at(problem, factor, basis.T @ slack.scatter @ basis), basis
