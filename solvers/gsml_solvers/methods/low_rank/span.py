"""The end of a round in few dimensions. On hundreds of features it saves a third of the time.

An error of the gradient within the factor's span shows in the dual bound at first order, and an
error across it only at second order. So the last digits are found in that span, with the
directions next in line, where a step needs no product with all the features.
"""

from dataclasses import replace
from typing import cast

import numpy as np

from gsml_solvers.arrays import Array
from gsml_solvers.core.metric import Factored
from gsml_solvers.core.problem import Problem
from gsml_solvers.methods.low_rank.factor import Factor
from gsml_solvers.methods.low_rank.lagrangian import Lagrangian
from gsml_solvers.methods.low_rank.minimiser import Minimiser
from gsml_solvers.threads import product

# A round's steps on all the features. The more there are, the dearer the work between rounds.
_WIDE_STEPS, _FEATURES_PER_STEP = 25, 16
_FEWEST_ENTRIES = 500_000  # of the points; below this a product is not the main cost


def _width(rank: int) -> int:
    return rank + max(8, rank // 4)


def span_pays(problem: Problem, at: Lagrangian, tolerance: float) -> bool:
    plain = problem.is_single_metric and len(problem.terms) == 1 and problem.form.spectral
    if not (plain and isinstance(wide := at.blocks[0], Factor) and tolerance < np.inf):
        return False
    large = problem.comparisons.points.size >= _FEWEST_ENTRIES
    return large and 2.5 * _width(len(wide.factor)) < problem.dimension


def ending_in_span(
    minimiser: Minimiser, at: Lagrangian, tolerance: float, most: int, grew: bool
) -> tuple[int, bool]:
    """As `Minimiser.minimise`."""
    problem, wide = minimiser.problem, cast(Factor, at.blocks[0])
    rough = max(tolerance, 0.3 * np.sqrt(tolerance + wide.discount) - wide.discount)
    allowed = min(most, max(_WIDE_STEPS, problem.dimension // _FEATURES_PER_STEP))
    steps, settled = minimiser.minimise(at, rough, allowed, grew)
    if steps == most or minimiser.budget.expired():
        return steps, False

    basis = _basis(wide)
    comparisons = problem.comparisons.on(product(problem.comparisons.points, basis))
    problem = problem.having(comparisons, problem.form * (1 / problem.gamma))
    first, *others = (sweep.whole for sweep in at.sweeps)
    narrow = Factor(problem, 0, problem.losses, Factored(wide.factor @ basis))
    narrow.discount = wide.discount
    narrow.survey([(comparisons, first.centre)], 1.0, 0.0)
    within = Lagrangian([narrow, *at.blocks[1:]], [replace(first, term=problem.losses[0]), *others])
    more, done = Minimiser(problem, minimiser.budget).minimise(
        within, tolerance, most - steps, True
    )
    wide.factor, at.sweeps = narrow.factor @ basis.T, within.sweeps
    return steps + more, settled and done


def _basis(wide: Factor) -> Array:
    """Orthonormal columns, for the factor's rows and the slack's lowest directions beside them."""
    rank = len(wide.factor)
    span, lowest = np.linalg.qr(wide.factor.T)[0], wide.slack.vectors[:, : _width(rank)]
    outside = np.linalg.svd(lowest - span @ (span.T @ lowest), full_matrices=False)[0]
    return np.linalg.qr(np.hstack([span, outside[:, : _width(rank) - rank]]))[0]
