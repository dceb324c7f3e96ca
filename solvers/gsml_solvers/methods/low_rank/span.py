"""The end of a round in few dimensions. On hundreds of features it saves a third of the time.

An error of the gradient within the factor's span shows in the dual bound at first order, and an
error across it only at second order. So the last digits are found in that span, with the
directions next in line, where a step needs no product with all the features.
"""

from dataclasses import replace

import numpy as np

from gsml_solvers.arrays import Array
from gsml_solvers.core.metric import Factored
from gsml_solvers.methods.low_rank.factor import Factor
from gsml_solvers.methods.low_rank.lagrangian import Lagrangian
from gsml_solvers.methods.low_rank.minimiser import Minimiser
from gsml_solvers.threads import product

# A round's steps on all the features. The more there are, the dearer the work between rounds.
_WIDE_STEPS, _FEATURES_PER_STEP = 25, 16
_FEWEST_ENTRIES = 500_000  # of the points; below this a product is not the main cost


def _width(rank: int) -> int:
    return rank + max(8, rank // 4)


class SpanMinimiser(Minimiser):
    """Ends a round in the span, where that pays."""

    def minimise(self, at: Lagrangian, tolerance: float, most: int) -> tuple[int, bool]:
        problem, wide = self.problem, at.blocks[0]
        if not (isinstance(wide, Factor) and tolerance < np.inf and self._pays(len(wide.factor))):
            return super().minimise(at, tolerance, most)
        rough = max(tolerance, 0.3 * np.sqrt(tolerance + wide.discount) - wide.discount)
        allowed = min(most, max(_WIDE_STEPS, problem.dimension // _FEATURES_PER_STEP))
        steps, settled = super().minimise(at, rough, allowed)
        if steps == most or self.budget.expired():
            return steps, False

        basis = _basis(wide)
        comparisons = problem.comparisons.on(product(problem.comparisons.points, basis))
        problem = problem.having(comparisons, problem.form * (1 / problem.gamma))
        first, *others = (sweep.whole for sweep in at.sweeps)
        narrow = Factor(problem, 0, problem.losses, Factored(wide.factor @ basis))
        narrow.discount, narrow.rank_adapts = wide.discount, False
        narrow.running[0].multipliers = first.centre
        narrow.running[0].scatter = basis.T @ wide.running[0].scatter @ basis
        narrow.survey([(comparisons, first.centre)], objective=1.0, noise=0.0)
        within = Lagrangian(
            [narrow, *at.blocks[1:]], [replace(first, term=problem.losses[0]), *others]
        )
        more, done = Minimiser(problem, self.budget).minimise(within, tolerance, most - steps)
        wide.factor, at.sweeps = narrow.factor @ basis.T, within.sweeps
        return steps + more, settled and done

    def _pays(self, rank: int) -> bool:
        problem = self.problem
        plain = problem.is_single_metric and len(problem.terms) == 1 and problem.form.spectral
        large = plain and problem.comparisons.points.size >= _FEWEST_ENTRIES
        return large and 2.5 * _width(rank) < problem.dimension


def _basis(wide: Factor) -> Array:
    """Orthonormal columns, for the factor's rows and the slack's lowest directions beside them."""
    rank = len(wide.factor)
    span, lowest = np.linalg.qr(wide.factor.T)[0], wide.slack.vectors[:, : _width(rank)]
    outside = np.linalg.svd(lowest - span @ (span.T @ lowest), full_matrices=False)[0]
    return np.linalg.qr(np.hstack([span, outside[:, : _width(rank) - rank]]))[0]
