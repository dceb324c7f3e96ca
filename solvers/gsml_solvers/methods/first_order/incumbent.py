"""What a first-order method reports: its best point, and multipliers that bound the optimum."""

import math
from dataclasses import replace

import numpy as np
from scipy.optimize import Bounds, minimize

from gsml_solvers.arrays import Array
from gsml_solvers.core.duality import lower_bound
from gsml_solvers.core.method import Budget
from gsml_solvers.core.metric import Factored, Iterate
from gsml_solvers.core.problem import Problem
from gsml_solvers.linalg.psd import positive_factor, whiten
from gsml_solvers.methods.needs import CLOSED_FORMS, unmet
from gsml_solvers.methods.splitting.completion import completed

_MOST_REPAIR_PASSES, _MOST_REPAIRED = 40, 20_000


class Incumbent:
    """The best of the points that a method has offered."""

    def __init__(self, problem: Problem, budget: Budget, start: Iterate) -> None:
        self.problem, self.budget = problem, budget
        self.point, self._objective = start, math.inf
        self.offer(start)

    def offer(self, point: Iterate) -> None:
        if not point.is_finite():
            return
        point = self.problem.polished(point)
        # The objective that the steps descend, which for Xing's model is not the one certified.
        if (objective := self.problem.summed(point)) < self._objective:
            self.point, self._objective = point, objective

    def report(self, latest: Iterate, guesses: list[Array], spare_passes: int) -> Iterate:
        """The best point, with whichever guess at the multipliers gives the best lower bound.

        About `spare_passes` over the comparisons may go into repairing each guess. That serves the
        certificate alone, so it is off the method's clock, and no step depends on it.
        """
        with self.budget.stopwatch.running(False):
            problem, guesses = self.problem, list(guesses)
            constrained = problem.loss.each.degree is None and not (
                problem.form.curved or unmet(problem, *CLOSED_FORMS)
            )
            if constrained and (passes := min(spare_passes, _MOST_REPAIR_PASSES)):
                guesses += [self._repaired(a, passes) for a in guesses if not self.budget.expired()]
            guesses.append(problem.loss.multipliers(problem.margins(self.point)))
            point = replace(latest, metric=self.point.metric, threshold=self.point.threshold)
            candidates = [replace(point, multipliers=guess) for guess in guesses]
            if spare_passes:
                candidates = [completed(problem, guess, self.budget) for guess in candidates]
            bounds = [lower_bound(problem, candidate) for candidate in candidates]
            return replace(candidates[np.nan_to_num(bounds, nan=-np.inf).argmax()], latest=latest)

    def _repaired(self, multipliers: Array, evaluations: int) -> Array:
        """Lower |[sum a_t A_t - gamma L]+|^2 + (sum a y)^2 by L-BFGS, toward dual feasibility.

        The certificate can only scale all the multipliers down, which loses the share by which
        they break the constraint. Where gamma is small beside the terms of the sum, noise makes
        that share large. But the multipliers strictly inside their range can absorb the noise.
        On raw data that narrows the gap by up to a thousand times.
        """
        comparisons, cap, cost = self.problem.comparisons, self.problem.loss.cap, self.problem.cost
        multipliers = multipliers.clip(0, cap)
        room = np.minimum(multipliers, cap - multipliers)
        rows = np.argsort(-room)[:_MOST_REPAIRED]
        rows = rows[room[rows] > 1e-6 * room.max()]
        basis = whiten(comparisons.spread(room) + cost)[0]
        excess = basis.T @ (comparisons.scatter(multipliers) - cost) @ basis
        first = np.linalg.norm(np.linalg.eigvalsh(excess).clip(0))
        if not (len(rows) and first > 0):
            return multipliers
        loose, scale = comparisons.subset(rows).mapped(basis), first * np.sqrt(room[rows])
        imbalance = 0.0 if comparisons.signs is None else multipliers @ comparisons.signs
        if self.point.threshold <= 1:  # on this bound, dissimilar pairs may outweigh the others
            imbalance = max(imbalance, 0.0)
        balance_weight = np.sqrt(len(cost)) / room.sum()

        def violation(shift: Array) -> tuple[float, Array]:
            change = scale * shift
            factor = positive_factor(excess + loose.scatter(change))
            square, slope = np.sum((factor @ factor.T) ** 2), loose.margins(Factored(factor))
            if loose.signs is not None:
                surplus = balance_weight * (imbalance + change @ loose.signs)
                square += surplus**2
                slope += surplus * balance_weight * loose.signs
            return square / (2 * first**2), slope * scale / first**2

        def stop_if_expired(_: Array) -> None:
            if self.budget.expired():
                raise StopIteration

        shift = minimize(
            violation,
            np.zeros(len(rows)),
            method="L-BFGS-B",
            jac=True,
            bounds=Bounds(-multipliers[rows] / scale, (cap - multipliers)[rows] / scale),
            callback=stop_if_expired,
            options={"maxfun": evaluations, "ftol": 0.0, "gtol": 0.0},
        ).x
        multipliers[rows] += scale * shift
        return multipliers
