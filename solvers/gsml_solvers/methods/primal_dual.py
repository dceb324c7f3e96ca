"""Chambolle and Pock's primal-dual method, under the poster's three divergences."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np

from gsml_solvers.arrays import Array
from gsml_solvers.core.loss import Losses
from gsml_solvers.core.method import Budget, Method
from gsml_solvers.core.metric import Iterate
from gsml_solvers.core.penalty import AsLoss, Penalty
from gsml_solvers.core.problem import Problem
from gsml_solvers.methods.first_order.divergences import FROBENIUS, divergence_code
from gsml_solvers.methods.first_order.geometry import Geometry, Point, projected
from gsml_solvers.methods.first_order.incumbent import Incumbent
from gsml_solvers.methods.first_order.settings import affordable_passes, spectral_cone
from gsml_solvers.methods.needs import one_loss, separable, some_comparisons, unmet

_SHORTEST_CYCLE, _LONGEST_CYCLE = 10, 2000
_CYCLE_SHARE = 0.15  # of the steps so far
_BALANCES = (0.1, 30.0)  # below these V runs away before the multipliers can answer
_COLLAPSE = 1e-2  # of the length that is stable wherever the cycle's gains still hold
_FIRST_REPAIR, _REPAIR_GROWTH = 100, 3  # repairing the multipliers costs many steps
_THRESHOLD_GAIN = 0.1  # mu moves all the margins at once, so it gets a small share of each
_LEAST_GAIN = 0.01  # of the typical one


@dataclass(frozen=True)
class PrimalDual(Method):
    r"""Chambolle and Pock's primal-dual method, in whitened coordinates.

    Each comparison keeps a multiplier :math:`a_t`. An iteration takes a mirror step in W, then
    moves the multipliers by the prox of the losses' conjugate :math:`\ell^*`:

    .. math::

        W^+ = \arg\min_U\ B_\psi(U, W) + \tau \gamma R(U) - \tau \sum_t a_t \langle A_t, U \rangle

        -a_t^+ = \operatorname{prox}_{\sigma_t \ell^*}(\sigma_t \langle A_t, 2W^+ - W \rangle - a_t)

    The multipliers settle at a kink, where a subgradient would jump, so the steps need not shrink.

    Parameters
    ----------
    divergence : {"frobenius", "von_neumann", "burg"}, default="frobenius"
        The Bregman divergence :math:`B_\psi`.

    References
    ----------
    Chambolle and Pock, "On the ergodic convergence rates of a first-order primal-dual algorithm".
    The rules for the step's length and balance are from Applegate et al., "Practical Large-Scale
    Linear Programming using Primal-Dual Hybrid Gradient".

    Examples
    --------
    >>> from gsml_sdp import PrimalDual, Triplets, solve
    >>> from gsml_sdp.models import GSMLModel
    >>> data = Triplets([[0, 0], [1, 1], [2, 0]], [[0, 1, 2]])
    >>> result = solve(GSMLModel(gamma=1), data, PrimalDual())
    >>> result.solver, result.converged, round(result.objective, 3)
    ('primal_dual', True, 0.309)
    """

    divergence: str = "frobenius"

    name: ClassVar[str] = "primal_dual"
    default_max_iter: ClassVar[int] = 2000

    def __post_init__(self) -> None:
        divergence_code(self.divergence)

    def refusal(self, problem: Problem) -> str | None:
        curved = self.divergence != "frobenius"
        return unmet(problem, one_loss, separable, some_comparisons, *[spectral_cone] * curved)

    def max_iter_for(self, problem: Problem) -> int:
        return affordable_passes(problem, self.default_max_iter)

    def iterates(
        self, problem: Problem, budget: Budget, start: Iterate | None
    ) -> Iterator[Iterate]:
        """Ever longer cycles, each in a geometry fitted to where the last one ended."""
        point = start or replace(problem.origin(), multipliers=None)
        best, duals = Incumbent(problem, budget, point), point.multipliers
        stable = 1 / math.sqrt(problem.count + len(problem.other_terms) + 1)
        done, due, length, balance = 0, _FIRST_REPAIR, stable, 1.0
        while done < budget.max_iter:
            geometry = Geometry(problem, divergence_code(self.divergence), point, point.multipliers)
            cycle, length = _Cycle(geometry, duals, balance), max(length, stable)
            steps = int(np.clip(_CYCLE_SHARE * done, _SHORTEST_CYCLE, _LONGEST_CYCLE))
            for _ in range(min(steps, budget.max_iter - done)):
                done, longest = done + 1, cycle.step(length)
                length = min((1 - (done + 1) ** -0.3) * longest, (1 + (done + 1) ** -0.6) * length)
                if (collapsed := length < _COLLAPSE * stable) or budget.expired():
                    break
            point, mean, duals, lag = cycle.latest(), cycle.mean(), cycle.state.duals, cycle.lag()
            best.offer(point)
            best.offer(mean)
            spare_passes = 0
            if done >= min(due, budget.max_iter):
                spare_passes, due = done // 20, done * _REPAIR_GROWTH
            guesses = [end.multipliers for end in (point, mean) if end.multipliers is not None]
            yield best.report(replace(point, iteration=done, passes=done), guesses, spare_passes)
            if collapsed:  # V ran away, so go back, with longer steps for the multipliers
                point, lag = replace(best.point, multipliers=point.multipliers), math.inf
            balance = float(np.clip(balance * math.sqrt(np.clip(lag, 0.1, 10)), *_BALANCES))


class _State(NamedTuple):
    point: Point
    rows: Array  # the margins, and then W's entries once for each of the geometry's `terms`
    duals: Array  # a multiplier for each row


class _Cycle:
    """Steps in one geometry, with a diagonal preconditioner on the multipliers.

    A row's gain is how fast it moves when V steps along the row's own gradient. For a `length`,
    V's step is length / ratio, and a multiplier's is length * ratio / gain. The `ratio` is
    `balance` times the size of the dual variables over that of V.
    """

    def __init__(self, geometry: Geometry, duals: Array | None, balance: float) -> None:
        problem, first, power = geometry.problem, geometry.first, geometry.divergence
        self.geometry, weights, distances = geometry, geometry.weights, geometry.lengths
        if power != FROBENIUS:
            distances = (
                geometry.comparisons.distances(first.metric.factor) + geometry.shift * distances
            )
        gains = np.sum(geometry.lengths**power * distances ** (2 - power), axis=0)
        typical = weights @ gains / (weights.sum() or 1.0) or 1.0
        self.threshold_gain = _THRESHOLD_GAIN * typical * problem.has_threshold
        # Powers of two, since a user's loss takes its prox with one step at a time.
        shares = (gains + self.threshold_gain) / typical + _LEAST_GAIN
        self.gains = typical * 2 ** np.round(np.log2(shares))
        self.losses, dual_size = [(problem.loss, slice(problem.count))], self.gains @ weights**2
        for weight, term in geometry.terms:
            gains = _entry_gains(geometry, term)
            rows = slice(len(self.gains), len(self.gains) + gains.size)
            self.losses.append((Losses(AsLoss(term, gains.shape), weight), rows))
            self.gains = np.append(self.gains, gains)
            dual_size += weight**2 * gains.max()
        self.ratio = balance * math.sqrt((dual_size or 1.0) / geometry.size)

        # A warm start has the multipliers of the comparisons alone.
        duals = np.zeros(0) if duals is None else duals
        duals = np.pad(duals, (0, len(self.gains) - len(duals)))
        self.first = self.state = _State(first, self._rows(first), duals)
        self._sums = np.zeros(2 + first.matrix.size + problem.count)

    def step(self, length: float) -> float:
        """The longest step that would have been stable. This one is taken only if no longer."""
        geometry, old = self.geometry, self.state
        if (point := geometry.step(old.point, *self._slopes(old), length / self.ratio)) is None:
            return length / 2
        # The dual step extrapolates by one more move, which damps the swing between the two sides.
        rows, steps = self._rows(point), self.gains / (length * self.ratio)
        probe = 2 * rows - old.rows - steps * old.duals
        nearest = np.concatenate([loss.prox(probe[own], steps[own]) for loss, own in self.losses])
        new = _State(point, rows, (nearest - probe) / steps)

        coupling = (new.duals - old.duals) @ (rows - old.rows)
        move = point.matrix - old.point.matrix
        curvature = 0.0 if geometry.implicit else np.sum(move * geometry.square_slope(move))
        (primal, dual), interaction = self._apart(old, new), 2 * abs(coupling) + curvature
        longest = (self.ratio * primal + dual / self.ratio) / interaction if interaction else np.inf
        if not longest > 0:  # something has overflowed
            return length / 2
        if length <= longest:
            self.state, multipliers = new, new.duals[: geometry.problem.count]
            self._sums += length * np.concatenate(
                [[1, point.threshold], point.matrix.ravel(), multipliers]
            )
        return float(longest)

    def lag(self) -> float:
        """How much further the multipliers have moved than V, each in units of its own step."""
        primal, dual = self._apart(self.first, self.state)
        return math.sqrt(dual / primal) / self.ratio if primal > 0 and dual > 0 else 1.0

    def latest(self) -> Iterate:
        multipliers, *duals = (self.state.duals[own] for _, own in self.losses)
        of_penalties = tuple(duals[: len(self.geometry.problem.other_terms)])
        point = self.geometry.iterate(self.state.point)
        return replace(point, multipliers=multipliers, duals=of_penalties)

    def mean(self) -> Iterate:
        """Of the steps, by their lengths. On a slow problem its gap is several times smaller."""
        if not self._sums[0]:
            return self.latest()
        means, basis = self._sums / self._sums[0], self.geometry.basis
        V, multipliers = np.split(means[2:], [basis.size])
        metric = projected(self.geometry.problem, V.reshape(basis.shape), basis)
        return Iterate(metric.mapped(basis.T), multipliers, float(means[1]))

    def _rows(self, point: Point) -> Array:
        entries = (self.geometry.outer(point.matrix).ravel() for _ in self.geometry.terms)
        return np.concatenate([point.margins(self.geometry.comparisons), *entries])

    def _slopes(self, state: _State) -> tuple[Array, float]:
        """The Lagrangian's gradient in V, and how fast mu should rise."""
        comparisons, V = self.geometry.comparisons, state.point.matrix
        multipliers, others = state.duals[: len(comparisons)], state.duals[len(comparisons) :]
        slope = self.geometry.penalty_slope(V, -others.reshape(-1, *V.shape))
        rise = 0.0 if comparisons.signs is None else multipliers @ comparisons.signs
        return slope - comparisons.scatter(multipliers), self.threshold_gain * rise

    def _apart(self, old: _State, new: _State) -> tuple[float, float]:
        """Squared distances: the divergence both ways in (V, mu), and Euclid's in the duals."""
        here, there = old.point, new.point
        primal = abs(np.vdot(there.image - here.image, there.matrix - here.matrix))
        if self.threshold_gain:
            primal += (there.threshold - here.threshold) ** 2 / self.threshold_gain
        return float(primal), float(self.gains @ (new.duals - old.duals) ** 2)


def _entry_gains(geometry: Geometry, term: Penalty) -> Array:
    """Those of W's entries: all equal, or if the term `takes_steps`, each in its own units."""
    basis, power, identity = geometry.basis, geometry.divergence, np.eye(len(geometry.basis))
    units = np.sum(basis**2, axis=1) if term.takes_steps else np.ones(len(basis))
    basis = basis / np.sqrt(units)[:, None]
    roomy = geometry.first.matrix + max(geometry.shift, geometry.unit) * identity
    plain, measured = (np.linalg.norm(basis @ M @ basis.T, 2) for M in (identity, roomy))
    return plain**power * measured ** (2 - power) * np.outer(units, units)
