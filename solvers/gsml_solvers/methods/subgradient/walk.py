"""One projected subgradient step, with the paper's two accelerations."""

import math

import numpy as np

from gsml_solvers.arrays import Array, Indices
from gsml_solvers.core.metric import Iterate
from gsml_solvers.core.penalty import off_the_barrier
from gsml_solvers.core.problem import Problem
from gsml_solvers.linalg.psd import symmetric_part
from gsml_solvers.methods.first_order.curvature import Curvature
from gsml_solvers.methods.first_order.cycles import projected
from gsml_solvers.operators.listed import Listed

_LARGEST_MULTIPLIER = 1e12  # the exponential loss overflows, and the root's slope is infinite at 0


class Walk:
    """A point (V, mu), with W = B V B' for the invertible `basis` B, and the subgradient there.

    The threshold steps as the variable mu / `threshold_unit` would.
    """

    def __init__(
        self,
        problem: Problem,
        start: Iterate,
        basis: Array,
        threshold_unit: float,
        incremental: bool,
    ) -> None:
        self.problem, self.basis, self.threshold_unit = problem, basis, threshold_unit
        self.comparisons = self.active = problem.comparisons.mapped(basis)
        self.pooled = self.comparisons.pooled
        self.incremental = incremental and problem.loss.kinks is not None
        self.floor = problem.lowest_threshold
        self.metric = start.metric.mapped(np.linalg.inv(basis).T.astype(float))
        self.matrix, self.threshold = self.metric.matrix(), max(start.threshold, self.floor)
        self.curvature, self.cost = Curvature(problem, basis), basis.T @ problem.cost @ basis
        self.loss = problem.loss
        # The active rows, their multipliers and their sum a_t A_t.
        self.rows: Indices = np.arange(len(self.comparisons))
        self.multipliers: Array = np.zeros(len(self.rows))
        self.scatter: Array = np.zeros_like(self.matrix)
        self.moves, self.travelled = np.zeros(len(self.rows)), 0.0
        self.checked_margins: Array | None = None

    def size(self) -> float:
        return math.hypot(np.linalg.norm(self.matrix), self.threshold / self.threshold_unit)

    def point(self) -> Iterate:
        return Iterate(self.metric.mapped(self.basis.T), threshold=self.threshold)

    def check_all(self) -> None:
        """Make active whatever would be violated if the margins moved twice as they just have."""
        margins, before = self._margins(self.comparisons), self.checked_margins
        self.checked_margins = margins
        if before is None or len(margins) < 2 or not self.problem.loss.each.has_dual:
            return
        drift = np.abs(margins - before)
        at_risk = self.problem.loss.multipliers(margins - 2 * (drift + drift.mean()))
        multipliers = self._scattered(self.multipliers)
        self.rows = np.flatnonzero(at_risk + multipliers)
        self.multipliers, self.moves = multipliers[self.rows], np.zeros(len(self.rows))
        active = self.active = self.comparisons.subset(self.rows)
        self.loss = self.problem.loss.subset(self.rows)
        if 0 < len(active) < len(active.points) // 4:  # most points need no projecting
            rows = active.triplets if active.far_anchors is None else active.ends().T
            self.active = Listed.of_triplets(active.points, rows, active.signs)

    def take_moves(self) -> tuple[Array, float]:
        """sum(alpha a) for every comparison, and sum(alpha), since the last call."""
        taken = self._scattered(self.moves), self.travelled
        self.moves[:], self.travelled = 0.0, 0.0
        return taken

    def step(self, length: float, normalised: bool) -> bool:
        """Step with alpha = `length`, over |G| if `normalised`. False if that would overflow."""
        self._update_scatter()
        descent, rise = self.scatter - self._penalty_slope(), 0.0
        if self.active.signs is not None:
            rise = self.threshold_unit * float(self.multipliers @ self.active.signs)
        if self.threshold <= self.floor:
            rise = max(rise, 0.0)
        norm = math.hypot(math.sqrt(np.vdot(descent, descent)), rise)
        alpha = length / norm if normalised and norm > 0 else length
        if not alpha * norm < math.inf:
            return False
        move = self.curvature.move(descent, alpha) if normalised else alpha * descent
        moved = self.matrix + move
        if barrier := self.problem.form.barrier:  # its slope has no bound, so it acts by its prox
            values, vectors = np.linalg.eigh(moved)
            moved = (vectors * off_the_barrier(values, alpha * barrier)) @ vectors.T
        self.metric = projected(self.problem, moved, self.basis)
        self.matrix = self.metric.matrix()
        self.threshold = max(self.threshold + alpha * self.threshold_unit * rise, self.floor)
        self.moves += alpha * self.multipliers
        self.travelled += alpha
        return True

    def _penalty_slope(self) -> Array:
        slope, basis = self.cost + self.curvature.slope(self.matrix), self.basis
        for weight, term in self.problem.other_terms:
            own = symmetric_part(term.slope(symmetric_part(basis @ self.matrix @ basis.T)))
            slope = slope + weight * basis.T @ own @ basis
        return slope

    def _update_scatter(self) -> None:
        multipliers = self.loss.multipliers(self._margins(self.active))
        multipliers = np.minimum(multipliers, _LARGEST_MULTIPLIER)
        change, self.multipliers = multipliers - self.multipliers, multipliers
        changed, points = change.nonzero()[0], self.active.points
        if self.incremental and not len(changed):
            return
        if self.incremental and not self.pooled and len(changed) < len(points):
            (near, far), change = self.active.subset(changed).differences(), change[changed]
            self.scatter += (far.T * change) @ far - (near.T * change) @ near
        else:  # with this many changes, summing anew is cheaper
            self.scatter = self.active.scatter(multipliers)

    def _margins(self, comparisons: Listed) -> Array:
        margins = comparisons.margins(self.metric)
        if comparisons.signs is not None:
            margins += self.threshold * comparisons.signs
        return margins

    def _scattered(self, active_values: Array) -> Array:
        values = np.zeros(len(self.comparisons))
        values[self.rows] = active_values
        return values
