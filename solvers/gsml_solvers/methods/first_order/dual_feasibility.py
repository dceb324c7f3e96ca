"""Averaged multipliers, moved toward the dual constraint sum_t a_t A_t <= gamma L.

The certificate can only scale them all down, which loses the share by which they break it. Where
gamma is small beside the terms of the sum, noise makes that share large. But the multipliers
strictly inside their range can absorb the noise at almost no loss.
"""

import numpy as np
from scipy.optimize import Bounds, minimize

from gsml_solvers.arrays import Array
from gsml_solvers.core.method import Budget
from gsml_solvers.core.metric import Factored
from gsml_solvers.core.problem import Problem
from gsml_solvers.linalg.psd import positive_factor, whiten

_MOST_MOVED = 20_000


def repaired(
    problem: Problem, multipliers: Array, threshold: float, evaluations: int, budget: Budget
) -> Array:
    """Lower |[S - gamma L]+|^2 + (sum a y)^2 by L-BFGS. W plays no part and does not change."""
    comparisons, cap = problem.comparisons, problem.loss.cap
    multipliers = multipliers.clip(0, cap)
    room = np.minimum(multipliers, cap - multipliers)
    rows = np.argsort(-room)[:_MOST_MOVED]
    rows = rows[room[rows] > 1e-6 * room.max()]
    cost = problem.cost
    basis = whiten(comparisons.spread(room) + cost)[0]
    excess = basis.T @ (comparisons.scatter(multipliers) - cost) @ basis
    first = np.linalg.norm(np.linalg.eigvalsh(excess).clip(0))
    if not (len(rows) and first > 0):
        return multipliers
    loose, scale = comparisons.subset(rows).mapped(basis), first * np.sqrt(room[rows])
    imbalance = 0.0 if comparisons.signs is None else multipliers @ comparisons.signs
    if threshold <= 1:  # on this bound, the dissimilar pairs are meant to outweigh the others
        imbalance = max(imbalance, 0.0)
    balance_weight = np.sqrt(problem.dimension) / room.sum()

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
        if budget.expired():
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
