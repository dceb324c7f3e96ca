"""The one form that every model takes: blocks with penalties, and terms that tie them together."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from gsml_solvers.arrays import Array, Rows
from gsml_solvers.core.cone import Box, Cone, Membership
from gsml_solvers.core.exact_steps import best_kink, best_threshold
from gsml_solvers.core.loss import Losses
from gsml_solvers.core.metric import Blocks, Factored, Iterate, Metric, Vector
from gsml_solvers.core.operator import Entrywise, Identity
from gsml_solvers.core.penalty import Form, Penalty
from gsml_solvers.core.term import PenaltyTerm, Term, Values
from gsml_solvers.linalg.psd import EPSILON, is_positive_definite

_LAST_DIGITS = 1e-4  # the most by which `polished` rescales: the loosest accuracy of a conic solver


@dataclass(frozen=True, eq=False)
class Block:
    """One block of the variable: a symmetric matrix (D, D) in a cone, or a vector (n,) in a box."""

    shape: tuple[int, ...]
    cone: Cone
    penalty: Penalty = field(default_factory=Form)

    @property
    def is_vector(self) -> bool:
        return len(self.shape) == 1

    def unit(self, multiple: float = 1.0) -> Metric:
        """That multiple of the identity, or of a vector of ones."""
        size = self.shape[0]
        if self.is_vector:
            return Vector(np.full(size, multiple))
        return Factored(np.sqrt(multiple) * np.eye(size)) if multiple else Factored.zero(size)


@dataclass(frozen=True, eq=False)
class Problem:
    """Minimise the sum of `losses`, gamma times each block's penalty, and `constant`.

    Constraints are among the losses. The first loss is that of the comparisons, whose multipliers
    users see. If `has_threshold`, the last block is the threshold of a model of pairs.
    Where zero multipliers are not strictly feasible, as under a singular L, `anchor` has some.
    """

    blocks: tuple[Block, ...]
    losses: tuple[Term, ...]
    gamma: float = 1.0
    has_threshold: bool = False
    constant: float = 0.0
    anchor: Array | None = None

    @classmethod
    def of(
        cls,
        comparisons: Any,
        loss: Losses,
        gamma: float,
        penalty: Penalty,
        cone: Cone,
        lowest_threshold: float = -np.inf,
    ) -> Problem:
        """One metric on `Listed` comparisons, with a threshold if they have signs."""
        blocks, maps = [Block((comparisons.dimension,) * 2, cone, penalty)], {0: comparisons}
        if paired := comparisons.signs is not None:
            blocks.append(Block((1,), Box(lowest_threshold)))
            maps[1] = Entrywise(comparisons.signs[:, None], (1,))
        return cls(tuple(blocks), (Term(maps, loss),), gamma, paired)

    # The variable

    def values(self, iterate: Iterate) -> Values:
        blocks = iterate.metric.blocks
        return (*blocks, Vector(np.array([iterate.threshold]))) if self.has_threshold else blocks

    def at_values(self, values: Values, iterate: Iterate | None = None) -> Iterate:
        """The iterate, or a new one, at these values."""
        threshold = float(values[-1].array()[0]) if self.has_threshold else 0.0
        parts = tuple(values[: len(values) - self.has_threshold])
        metric = parts[0] if len(parts) == 1 else Blocks(parts)
        return replace(iterate or Iterate(metric), metric=metric, threshold=threshold)

    def all_multipliers(self, iterate: Iterate) -> list[Array | None]:
        """For each of `terms`, the iterate's multipliers if it has any that fit."""
        given = [iterate.multipliers, *(iterate.duals or ()), *[None] * len(self.terms)]
        return [
            a if a is not None and a.shape == (len(term),) and np.isfinite(a).all() else None
            for term, a in zip(self.terms, given, strict=False)
        ]

    # The objective, sorted into closed forms and the terms that are known by their prox

    @cached_property
    def _penalties(self) -> list[list[tuple[float, Penalty, Form | None]]]:
        return [
            [(self.gamma * w, term, term.form(block.shape[0])) for w, term in block.penalty.terms()]
            for block in self.blocks
        ]

    @cached_property
    def forms(self) -> list[Form]:
        """For each block, the sum of the terms of gamma * penalty that have closed forms."""
        return [sum((f * w for w, _, f in terms if f), Form()) for terms in self._penalties]

    @cached_property
    def costs(self) -> list[Array]:
        """The C of each form's linear part <C, W>. They are shared: do not write to them."""
        return [form.cost(block.shape) for form, block in zip(self.forms, self.blocks, strict=True)]

    @cached_property
    def terms(self) -> tuple[Term, ...]:
        """All that has multipliers: the losses, then the penalties without a closed form, then
        any cone that asks more of a block than its barrier does."""
        terms = list(self.losses)
        for b, block in enumerate(self.blocks):
            known_by_prox = ((w, term) for w, term, form in self._penalties[b] if form is None)
            terms += [PenaltyTerm.of(term, b, block.shape, w) for w, term in known_by_prox]
            if self.forms[b].barrier and block.cone.pair_rays:
                terms.append(self.membership(b))
        return tuple(terms)

    def membership(self, b: int) -> Term:
        shape = self.blocks[b].shape
        return Term({b: Identity(shape)}, Losses(Membership(self.blocks[b].cone, shape)))

    def penalty_terms(self, b: int) -> list[int]:
        """The places in `terms` of the penalties of this block alone."""
        return [
            k
            for k, term in enumerate(self.terms)
            if isinstance(term, PenaltyTerm) and term.block == b and not term.is_constraint
        ]

    @cached_property
    def constraints(self) -> list[Term]:
        return [term for term in self.losses if term.is_constraint]

    @cached_property
    def obvious_bound(self) -> float:
        """A lower bound that needs no multipliers."""
        blocks = zip(self.blocks, self._penalties, strict=True)
        penalties = (_never_negative(block, t, f) for block, terms in blocks for _, t, f in terms)
        losses = (term.loss.each.never_negative for term in self.losses)
        return self.constant if all(penalties) and all(losses) else -np.inf

    def penalties(self, values: Values) -> float:
        """gamma times the penalties, of as many blocks as there are values."""
        blocks = zip(self._penalties, values, strict=False)
        return sum(weight * term.at(value) for terms, value in blocks for weight, term, _ in terms)

    def summed(self, iterate: Iterate) -> float:
        """The objective, whether or not the constraints are met: what the solvers descend."""
        values = self.values(iterate)
        return sum(t.total(values) for t in self.losses) + self.penalties(values) + self.constant

    def objective(self, iterate: Iterate) -> float:
        """At a point within the cones."""
        return self.summed(iterate) if self.meets_constraints(self.values(iterate)) else np.inf

    def upper_bound(self, iterate: Iterate) -> float:
        """`objective`, with all rounding counted against it."""
        values = self.values(iterate)
        parts = [*(term.checked_total(values) for term in self.losses), self.penalties(values)]
        total = sum(parts) + self.constant
        cancelled = sum(map(abs, parts)) + abs(self.constant) - abs(total)
        return total + 4 * EPSILON * cancelled if self.meets_constraints(values) else np.inf

    def meets_constraints(self, values: Values) -> bool:
        return all(np.less_equal(*term.excess(values)).all() for term in self.constraints)

    def origin(self) -> Iterate:
        """W = 0, with multipliers that prove it optimal if gamma is large enough.

        Where the objective is infinite or vertical at zero, it is the prior of a barrier, or I.
        """
        values, term = [self._origin_of(b) for b in range(len(self.blocks))], self.losses[0]
        if not term.listed:
            return self.at_values(values)
        if not (self.has_threshold and term.loss.each.separable and 0 in term.maps):
            return replace(
                self.at_values(values), multipliers=term.loss.multipliers(term.margins(values))
            )
        threshold, multipliers = self.best_threshold(values[0])
        return replace(self.at_values(values), multipliers=multipliers, threshold=threshold)

    def _origin_of(self, b: int) -> Metric:
        block, form = self.blocks[b], self.forms[b]
        if form.barrier and is_positive_definite(self.costs[b]):
            return Factored(np.linalg.inv(np.linalg.cholesky(self.costs[b] / form.barrier)))
        vertical = any(b in term.maps and term.loss.each.positive for term in self.losses)
        zero = block.unit(0.0)
        infinite = any(not f and not t.at(zero) < np.inf for _, t, f in self._penalties[b])
        if vertical and form.gram.terms and (units := np.diag(self.costs[b])).min() > 0:
            return Factored(np.diag(np.sqrt(self.gamma / units)))  # each feature at one cost
        return block.unit() if form.barrier or vertical or infinite else zero

    def listed(self, iterate: Iterate) -> Problem:
        """The problem on the rows of the iterate's support. Its optimum is no higher."""
        first: Any = self.losses[0]
        return self if first.listed else self.with_first(first.restricted(iterate.support))

    def with_losses(self, *losses: Term) -> Problem:
        return replace(self, losses=losses, anchor=None)

    def with_first(self, term: Term) -> Problem:
        """With this in place of the comparisons' term."""
        return self.with_losses(term, *self.losses[1:])

    def subset(self, rows: Rows) -> Problem:
        """With these of the comparisons alone."""
        return self.with_first(self.losses[0].subset(rows))

    def rescaled(self, iterate: Iterate) -> Iterate:
        """The best multiple of the iterate, where an exact line search is known; else itself."""
        return iterate.scaled(self._best_multiple(iterate))

    def polished(self, iterate: Iterate) -> Iterate:
        """A multiple of the iterate so near to it that it mends only a solver's last digits."""
        multiple = self._best_multiple(iterate)
        return iterate.scaled(multiple) if abs(multiple - 1) <= _LAST_DIGITS else iterate

    @cached_property
    def _scales_linearly(self) -> bool:
        """Whether there is one listed loss, and the rest is in proportion to the variable."""
        linear = (not f.curved if f else t.norm for terms in self._penalties for _, t, f in terms)
        conic = (b.cone.is_conic for b in self.blocks[: len(self.blocks) - self.has_threshold])
        return len(self.losses) == 1 and self.losses[0].listed and all(linear) and all(conic)

    def _best_multiple(self, iterate: Iterate) -> float:
        loss, values = self.loss, self.values(iterate)
        homogeneous = loss.each.degree is not None and not np.any(loss.offsets)
        if not (self._scales_linearly and (homogeneous or loss.kinks is not None)):
            return 1.0
        slope = self.penalties(values) - sum(form.constant for form in self.forms)
        if homogeneous:
            degree, gain = loss.each.degree, -self.losses[0].total(values)
            return (degree * gain / slope) ** (1 / (1 - degree)) if slope > 0 < gain else 1.0
        multiple = best_kink(loss, self.margins(iterate), slope)
        lowest = self.lowest_threshold
        return max(multiple, lowest / max(iterate.threshold, lowest)) if lowest > 0 else multiple

    # The first block and the first loss, which for most solvers are all that there is

    @cached_property
    def is_single_metric(self) -> bool:
        """Whether it is one matrix in a cone, and perhaps a threshold, on compared points."""
        block, operator = self.blocks[0], self.losses[0].maps.get(0)
        alone = len(self.blocks) == 1 + self.has_threshold and block.cone.cap == np.inf
        return alone and not block.is_vector and hasattr(operator, "triplets")

    @property
    def matrix_free(self) -> bool:
        """Whether the comparisons are on too many features for a D x D matrix."""
        return any(operator.matrix_free for operator in self.losses[0].maps.values())

    @property
    def comparisons(self) -> Any:
        return self.losses[0].maps[0]

    @property
    def loss(self) -> Losses:
        return self.losses[0].loss

    @property
    def count(self) -> int:
        return len(self.losses[0])

    @property
    def dimension(self) -> int:
        return self.blocks[0].shape[0]

    @property
    def cone(self) -> Cone:
        return self.blocks[0].cone

    @property
    def penalty(self) -> Penalty:
        return self.blocks[0].penalty

    @property
    def form(self) -> Form:
        return self.forms[0]

    @property
    def cost(self) -> Array:
        return self.costs[0]

    @property
    def other_terms(self) -> list[tuple[float, Penalty]]:
        """The penalties that are known by `value` and `prox`, each with its weight times gamma."""
        return [(weight, term) for weight, term, form in self._penalties[0] if form is None]

    @property
    def lowest_threshold(self) -> float:
        return self.blocks[-1].cone.lower if self.has_threshold else -np.inf  # type: ignore[attr-defined]

    def having(self, comparisons: Any = None, penalty: Penalty | None = None) -> Problem:
        """With the same comparisons in other coordinates, or with another penalty."""
        first, block = self.losses[0], self.blocks[0]
        if comparisons is not None:
            first = replace(first, maps={**first.maps, 0: comparisons})
            block = replace(block, shape=(comparisons.dimension,) * 2)
        block = replace(block, penalty=penalty or block.penalty)
        return replace(self, blocks=(block, *self.blocks[1:]), losses=(first, *self.losses[1:]))

    def margins(self, iterate: Iterate) -> Array:
        return self.losses[0].margins(self.values(iterate))

    def regulariser(self, metric: Metric) -> float:
        """gamma * penalty(W)."""
        return self.penalties(metric.blocks)

    def best_threshold(self, metric: Metric) -> tuple[float, Array]:
        """The best mu beside this W, and the multipliers there."""
        margins, signs = self.comparisons.margins(metric), self.comparisons.signs
        return best_threshold(self.loss, margins, signs, self.lowest_threshold)


def _never_negative(block: Block, term: Penalty, form: Form | None) -> bool:
    if form is None or not (form.gram.terms or form.gram.ridge or form.linear is not None):
        return term.never_negative
    if isinstance(block.cone, Box) and not term.never_negative:
        return min(form.cost(block.shape).min(), np.min(block.cone.lower), form.constant) >= 0
    # A term that is linear in W is negative somewhere outside the PSD cone.
    return term.never_negative and (form.curved or block.cone.definite)
