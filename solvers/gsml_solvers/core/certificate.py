"""Bounds on the optimum from any primal-dual guess. No solver is trusted.

The upper bound is the objective at the guess, made feasible. The lower bound is weak duality:
for multipliers a in the domain of the loss's dual term h, and S = sum_t a_t A_t,

    sum_t loss(m_t) + R(W)  >=  sum_t h(a_t) - mu sum_t a_t y_t + (R(W) - <S, W>),

and a is first moved to where the right side is bounded below over all feasible W and mu.
"""

from dataclasses import dataclass
from functools import singledispatch

import numpy as np

from gsml_solvers.arrays import Array
from gsml_solvers.core.metric import Iterate
from gsml_solvers.core.problem import Certifiable, Problem, Threshold
from gsml_solvers.linalg.psd import eigenvalue_ceiling, is_positive_definite, unit_diagonal
from gsml_solvers.losses import NegativeRoot
from gsml_solvers.operators.impostors import ImpostorProblem
from gsml_solvers.regularisers import Entrywise, Frobenius, Trace
from gsml_solvers.special import RankingProblem, VolumeProblem, XingProblem


@dataclass(frozen=True, eq=False)
class Certificate:
    """lower_bound <= optimum <= objective, the objective being that of the feasible `iterate`."""

    iterate: Iterate
    objective: float
    lower_bound: float

    @property
    def gap(self) -> float:
        return relative_gap(self.objective, self.lower_bound)


def relative_gap(objective: float, lower_bound: float) -> float:
    if objective <= lower_bound:
        return 0.0
    return (objective - lower_bound) / abs(objective) if 0 < abs(objective) < np.inf else np.inf


def certify(problem: Certifiable, iterate: Iterate) -> Certificate:
    """Bound the optimum from both sides. A useless guess gives useless bounds, never wrong ones."""
    objective = np.inf
    if iterate.metric.is_finite() and np.isfinite(iterate.threshold):
        iterate = problem.feasible(iterate)
        objective = problem.objective(iterate)
    bound = lower_bound(problem, iterate)
    # No objective is negative, so zero is always a lower bound.
    return Certificate(
        iterate, objective if objective >= 0 else np.inf, bound if 0 < bound < np.inf else 0.0
    )


@singledispatch
def lower_bound(problem: object, iterate: Iterate) -> float:
    raise TypeError(f"no lower bound is known for {type(problem).__name__}")


@lower_bound.register
def _margin_bound(problem: Problem, iterate: Iterate) -> float:
    multipliers = balanced_multipliers(problem, iterate)
    scatter = problem.comparisons.scatter(multipliers)
    if not np.isfinite(scatter).all():
        return 0.0
    conjugate = 0.0
    match problem.regulariser:
        case Trace() as trace:
            multipliers = _within_trace_cone(problem, trace, multipliers, scatter)
        case Entrywise(gamma):
            multipliers = multipliers * gamma / max(gamma, Entrywise.dual_norm(scatter))
        case Frobenius(gamma, psd):
            values = np.linalg.eigvalsh(scatter)
            conjugate = np.sum((np.maximum(values, 0) if psd else values) ** 2) / (4 * gamma)
    signs = problem.comparisons.signs
    imbalance = 0.0 if signs is None else multipliers @ signs
    return float(problem.loss.dual(multipliers).sum() - imbalance - conjugate)


def balanced_multipliers(problem: Problem, iterate: Iterate) -> Array:
    """Multipliers in the loss's domain, with sum a y = 0 for a free mu and <= 0 for mu >= 1."""
    multipliers = _clipped(iterate, len(problem.comparisons), problem.loss.cap)
    signs = problem.comparisons.signs
    if signs is None:
        return multipliers
    similar, dissimilar = multipliers[signs > 0].sum(), multipliers[signs < 0].sum()
    if similar > dissimilar:
        multipliers[signs > 0] *= dissimilar / similar
    elif dissimilar > similar and problem.threshold is Threshold.FREE:
        multipliers[signs < 0] *= similar / dissimilar
    return multipliers


def _clipped(iterate: Iterate, count: int, cap: float) -> Array:
    if iterate.multipliers is None or not np.isfinite(iterate.multipliers).all():
        return np.zeros(count)
    return iterate.multipliers.clip(0, cap)


def _within_trace_cone(problem: Problem, trace: Trace, multipliers: Array, scatter: Array) -> Array:
    """Pull the multipliers toward a strictly feasible point until gamma L - S is PSD."""
    slack = trace.weight(problem.dimension)
    if is_positive_definite(slack - scatter):
        return multipliers
    if trace.L is None:
        return multipliers * trace.gamma / max(trace.gamma, eigenvalue_ceiling(scatter))
    anchor = np.zeros_like(multipliers) if trace.anchor is None else trace.anchor
    anchor_scatter = problem.comparisons.scatter(anchor)
    if not is_positive_definite(slack - anchor_scatter):
        return np.zeros_like(multipliers)
    ceiling = eigenvalue_ceiling(scatter - anchor_scatter, slack - anchor_scatter)
    return anchor + (multipliers - anchor) / max(1.0, ceiling)


@lower_bound.register
def _impostor_bound(problem: ImpostorProblem, iterate: Iterate) -> float:
    """Triplets outside the support get the multiplier zero. With no support, all get the same."""
    if iterate.support is None:
        trace = problem.regulariser
        ceiling = eigenvalue_ceiling(problem.total_scatter(), trace.L)
        return problem.count * trace.gamma / max(trace.gamma, ceiling)
    if not problem.contains(iterate.support):
        return 0.0
    return _margin_bound(problem.restricted(iterate.support), iterate)


@lower_bound.register
def _xing_bound(problem: XingProblem, iterate: Iterate) -> float:
    """By Cauchy-Schwarz, 1 <= (sum sqrt d)^2 <= sum(1 / w) sum(w d) <= sum(1 / w) lmax tr(LW)."""
    assert isinstance(problem.regulariser, Trace)
    weights = np.ones(1)
    if isinstance(problem.loss, NegativeRoot):
        weights = _clipped(iterate, len(problem.comparisons), np.inf)
        if not weights.all():
            weights = problem.loss.multipliers(problem.margins(iterate))
    ceiling = eigenvalue_ceiling(problem.comparisons.scatter(weights), problem.regulariser.L)
    return float(1 / (np.sum(1 / weights) * ceiling))


@lower_bound.register
def _volume_bound(problem: VolumeProblem, iterate: Iterate) -> float:
    """The eigenvalues of PW have an arithmetic mean no less than their geometric mean."""
    correlation, scale = unit_diagonal(problem.cost)
    log_volume = np.linalg.slogdet(correlation)[1] + 2 * np.log(scale).sum()
    return float(len(scale) * np.exp(log_volume / len(scale)))


@lower_bound.register
def _ranking_bound(problem: RankingProblem, iterate: Iterate) -> float:
    """The dual of a support vector machine without intercept."""
    multipliers = _clipped(iterate, len(problem.differences), 1.0)
    pull = multipliers @ problem.differences
    return float(multipliers.sum() - pull @ pull / (4 * problem.gamma))
