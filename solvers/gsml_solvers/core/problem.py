"""The one numerical form that the solvers work on: comparisons, a loss, a penalty and a cone."""

from __future__ import annotations

from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from gsml_solvers.arrays import Array, Indices, Mask
from gsml_solvers.core import duality
from gsml_solvers.core.certificate import Certifiable
from gsml_solvers.core.cone import Cone
from gsml_solvers.core.limits import Limits
from gsml_solvers.core.loss import Losses
from gsml_solvers.core.metric import Explicit, Factored, Iterate, Metric
from gsml_solvers.core.penalty import Form, Penalty
from gsml_solvers.linalg.psd import is_positive_definite, symmetric_part

if TYPE_CHECKING:
    from gsml_solvers.operators.listed import Listed

_NUDGE = 1e-4  # the most by which `nudged` rescales; the loosest accuracy asked of a conic solver
_FAR_PAST_THE_BEND = 64.0  # a margin at which every loss is as good as straight


class Threshold(Enum):
    """The constraint on mu, the distance that divides similar pairs from dissimilar ones."""

    ABSENT = auto()
    FREE = auto()
    AT_LEAST_ONE = auto()


@dataclass(frozen=True, eq=False)
class Problem(Certifiable):
    """Minimise sum_t loss_t(<A_t, W> + y_t mu) + gamma penalty(W), over the cone and the limits.

    Where zero multipliers are not strictly feasible, as under a singular L, `anchor` has some.
    """

    comparisons: Listed
    loss: Losses
    gamma: float
    penalty: Penalty
    cone: Cone
    threshold: Threshold = Threshold.ABSENT
    limits: Limits | None = None
    anchor: Array | None = None
    floor: Metric | None = None  # already in the losses' offsets and the limits' bounds

    # Whether the objective is the sum above. If not, only the direction of its minimiser counts.
    literal = True

    @property
    def dimension(self) -> int:
        return self.comparisons.dimension

    @property
    def has_threshold(self) -> bool:  # type: ignore[override]
        return self.threshold is not Threshold.ABSENT

    @property
    def semidefinite(self) -> bool:  # type: ignore[override]
        return self.cone.factored or bool(self.form.barrier)

    @property
    def count(self) -> int:
        return len(self.comparisons)

    @property
    def lowest_threshold(self) -> float:
        return 1.0 if self.threshold is Threshold.AT_LEAST_ONE else -np.inf

    @cached_property
    def _terms(self) -> list[tuple[float, Penalty, Form | None]]:
        terms = self.penalty.terms()
        return [(self.gamma * weight, term, term.form(self.dimension)) for weight, term in terms]

    @cached_property
    def form(self) -> Form:
        """The sum of the terms of gamma * penalty that have closed forms."""
        return sum((form * weight for weight, _, form in self._terms if form), Form())

    @cached_property
    def other_terms(self) -> list[tuple[float, Penalty]]:
        """The rest, known by `value` and `prox`, each with its weight times gamma."""
        return [(weight, term) for weight, term, form in self._terms if form is None]

    @cached_property
    def cost(self) -> Array:
        """The C of the form's linear part <C, W>. It is shared: do not write to it."""
        return self.form.cost(self.dimension)

    @property
    def obvious_bound(self) -> float:  # type: ignore[override]
        # A term that is linear in W is negative somewhere outside the PSD cone.
        bounded = self.cone.definite or not any(f and not f.curved for _, _, f in self._terms)
        parts = self.loss.each, *(term for _, term, _ in self._terms)
        return 0.0 if bounded and all(part.never_negative for part in parts) else -np.inf

    @property
    def parts(self) -> Problem:
        return self

    def at_gamma(self, gamma: float) -> Problem | None:
        return replace(self, gamma=gamma) if self.literal and self.anchor is None else None

    def subset(self, rows: Indices | Mask | slice) -> Self:
        comparisons, loss = self.comparisons.subset(rows), self.loss.subset(rows)
        return replace(self, comparisons=comparisons, loss=loss, anchor=None)

    def margins(self, iterate: Iterate) -> Array:
        return self.with_threshold(self.comparisons.margins(iterate.metric), iterate.threshold)

    def with_threshold(self, margins: Array, threshold: float) -> Array:
        signs = self.comparisons.signs
        return margins if signs is None else margins + signs * threshold

    def regulariser(self, metric: Metric) -> float:
        """gamma * penalty(W)."""
        return sum(weight * term.at(metric) for weight, term, _ in self._terms)

    def summed(self, iterate: Iterate) -> float:
        """The losses plus the regulariser: what the solvers descend."""
        losses = float(self.loss.value(self.margins(iterate)).sum())
        return losses + self.regulariser(iterate.metric)

    def objective(self, iterate: Iterate) -> float:
        return self.summed(iterate) if self._within_limits(iterate) else np.inf

    def upper_bound(self, iterate: Iterate) -> float:
        margins, doubt = self.comparisons.checked_margins(iterate.metric)
        margins = self.with_threshold(margins, iterate.threshold)
        losses = self.loss.value(margins - doubt)
        if not self.loss.each.has_dual:  # it may rise as well as fall
            losses = np.maximum(losses, self.loss.value(margins + doubt))
        total = float(losses.sum()) + self.regulariser(iterate.metric)
        return total if self._within_limits(iterate) else np.inf

    def _within_limits(self, iterate: Iterate) -> bool:
        return self.limits is None or self.limits.met_by(iterate.metric)

    def lower_bound(self, iterate: Iterate) -> float:
        return duality.lower_bound(self, iterate)

    def held(self, W: Array) -> Metric:
        return self.cone.member(Explicit(symmetric_part(W)))

    def feasible(self, iterate: Iterate) -> Iterate:
        metric = self.cone.member(iterate.metric)
        if self.limits is not None:
            metric = self.cone.member(self.limits.met(metric, self.cone))
        threshold = max(iterate.threshold, self.lowest_threshold)
        if metric is iterate.metric and threshold == iterate.threshold:
            return iterate
        return replace(iterate, metric=metric, threshold=threshold)

    def origin(self) -> Iterate:
        """W = 0, with multipliers that prove it optimal if gamma is large enough.

        Where the penalty is infinite at zero, it is the prior of a barrier, or I.
        """
        metric, margins = Factored.zero(self.dimension), np.zeros(len(self.comparisons))
        if self.form.barrier or (self.other_terms and not self.regulariser(metric) < np.inf):
            metric = Factored(np.eye(self.dimension))
            if self.form.barrier and is_positive_definite(self.cost):
                metric = Factored(np.linalg.inv(np.linalg.cholesky(self.cost / self.form.barrier)))
            margins = self.comparisons.margins(metric)
        threshold, multipliers = self.best_threshold(margins)
        return Iterate(metric, multipliers, threshold)

    def best_threshold(self, margins: Array) -> tuple[float, Array]:
        """The best mu beside these <A_t, W>, by bisection, and the multipliers there."""
        signs, loss = self.comparisons.signs, self.loss
        if signs is None:
            return 0.0, loss.multipliers(margins)
        sides, counts, values = signs, signs, margins
        if loss.plain and not margins.any():  # only the sizes of the two classes count
            sides, values = np.array([1.0, -1.0]), np.zeros(2)
            counts = np.array([np.count_nonzero(signs > 0), -np.count_nonzero(signs < 0)])
        high = _FAR_PAST_THE_BEND + np.abs(margins + loss.offsets).max(initial=0.0)
        low = max(self.lowest_threshold, -high)
        for _ in range(60):
            middle = (low + high) / 2
            falling = counts @ loss.multipliers(values + sides * middle) > 0
            low, high = (middle, high) if falling else (low, middle)
        # At a kink, take the larger multiplier of each side; the certificate balances the two.
        return low, loss.multipliers(margins + np.where(signs > 0, low, -high) - 1e-12)

    def rescaled(self, iterate: Iterate) -> Iterate:
        """The best multiple of (W, mu), where an exact line search is known; else the iterate."""
        return scaled(iterate, self._best_multiple(iterate))

    def nudged(self, iterate: Iterate) -> Iterate:
        multiple = self._best_multiple(iterate)
        return scaled(iterate, multiple) if abs(multiple - 1) <= _NUDGE else iterate

    def _best_multiple(self, iterate: Iterate) -> float:
        linear = not self.form.curved and all(term.entrywise for _, term in self.other_terms)
        if self.loss.kinks is None or not linear or self.limits is not None:
            return 1.0
        slope = self.regulariser(iterate.metric) - self.form.constant
        multiple = _best_multiple(self.loss, self.margins(iterate), slope)
        if self.threshold is Threshold.AT_LEAST_ONE:
            return max(multiple, 1 / max(iterate.threshold, 1.0))
        return multiple


def scaled(iterate: Iterate, multiple: float) -> Iterate:
    if multiple == 1:
        return iterate
    metric = iterate.metric.scaled(multiple)
    return replace(iterate, metric=metric, threshold=iterate.threshold * multiple)


def _best_multiple(loss: Losses, margins: Array, slope: float) -> float:
    """The s >= 0 that minimises sum_t w_t [k_t - s m_t]+ + s slope: zero, or a kink k_t / m_t."""
    pulls = loss.weights * margins
    slope -= pulls[np.where(loss.kinks == 0, margins < 0, loss.kinks > 0)].sum()
    if slope >= 0:
        return 0.0
    crossing = margins * loss.kinks > 0
    kinks = (loss.kinks[crossing] if np.ndim(loss.kinks) else loss.kinks) / margins[crossing]
    if loss.plain:  # sorting values is several times quicker than finding their order
        kinks.sort()
        rises = loss.kinks / kinks
    else:
        order = np.argsort(kinks)
        kinks, rises = kinks[order], np.abs(pulls[crossing])[order]
    if not len(kinks):
        return 1.0
    turn = min(int(np.searchsorted(np.cumsum(rises), -slope)), len(kinks) - 1)
    # Step past the kink by rounding's width, so that the comparison on it costs nothing.
    return float((1 + 1e-14) * kinks[turn])
