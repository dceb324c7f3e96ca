"""A term of a problem: a loss, or a constraint, of a sum of operators."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import Any, Self

import numpy as np

from gsml_solvers.arrays import Array, Rows
from gsml_solvers.core.loss import Constraint, Losses
from gsml_solvers.core.metric import Metric
from gsml_solvers.core.operator import Identity, Operator
from gsml_solvers.core.penalty import AsLoss, Penalty
from gsml_solvers.core.sublevel import Sublevel
from gsml_solvers.linalg.psd import EPSILON

Values = Sequence[Metric]  # one for each block

# A constraint that leaves no room, as an equality, counts as met within this share of its bound,
# or within a few roundings of its terms; those may not exceed the second share of the bound.
_MET, _MOST_ROUNDINGS, _ROUGHLY_MET = 1e-11, 64, 1e-9


@dataclass(frozen=True, eq=False)
class Term:
    """`loss` of the rows sum_b maps[b](block b). `rounding` bounds the error in its offsets."""

    maps: Mapping[int, Operator]
    loss: Losses
    rounding: Any = field(default=0.0, kw_only=True)

    listed = True  # if not, it has a `total`, and can be `restricted` to listed rows

    def __len__(self) -> int:
        return len(next(iter(self.maps.values())))

    @cached_property
    def is_constraint(self) -> bool:
        return isinstance(self.loss.each, Constraint)

    @property
    def copied_block(self) -> int | None:
        """The block whose own entries the rows are, if there is one."""
        (block, operator), *others = self.maps.items()
        return block if isinstance(operator, Identity) and not others else None

    def subset(self, rows: Rows) -> Self:
        maps = {block: operator.subset(rows) for block, operator in self.maps.items()}
        rounding = self.rounding[rows] if np.ndim(self.rounding) else self.rounding
        return replace(self, maps=maps, loss=self.loss.subset(rows), rounding=rounding)

    def margins(self, values: Values) -> Array:
        return reduce(np.add, (operator.margins(values[b]) for b, operator in self.maps.items()))

    def checked_margins(self, values: Values) -> tuple[Array, Array]:
        """The margins, and a bound on the rounding in each once its offset is added."""
        pairs = [operator.checked_margins(values[b]) for b, operator in self.maps.items()]
        margins, error = (reduce(np.add, parts) for parts in zip(*pairs, strict=True))
        if np.any(self.loss.offsets) or len(pairs) > 1:
            error = error + EPSILON * np.abs(margins + self.loss.offsets) + self.rounding
        return margins, error

    def total(self, values: Values) -> float:
        return 0.0 if self.is_constraint else float(self.loss.value(self.margins(values)).sum())

    def checked_total(self, values: Values) -> float:
        """`total`, with all rounding counted against it."""
        if self.is_constraint:
            return 0.0
        loss, (margins, error) = self.loss, self.checked_margins(values)
        if loss.each.has_dual:  # it only falls
            return float(loss.value(margins - error).sum())
        if not loss.each.separable:
            error = error * np.sign(loss.multipliers(margins))
        losses = np.maximum(loss.value(margins - error), loss.value(margins + error))
        return float(losses.sum() + 2 * EPSILON * np.abs(losses).sum())

    def tight_at_zero(self, b: int) -> Iterator[Array]:
        """Of linear constraints: the A of each <A, W> >= 0 among them. An equality is two."""
        equal = np.broadcast_to(self.loss.each.equal, len(self))
        for row in np.flatnonzero(np.broadcast_to(self.loss.offsets, len(self)) == 0):
            A = self.maps[b].scatter(1.0 * (np.arange(len(self)) == row))
            yield from (A, -A) if equal[row] else (A,)

    def excess(self, values: Values) -> tuple[Array, Array]:
        """Of a constraint: its excess with rounding counted against it, and how much may pass."""
        constraint, offsets = self.loss.each, self.loss.offsets
        margins, error = self.checked_margins(values)
        excess = np.maximum(*(constraint.excess(margins + offsets + e) for e in (error, -error)))
        if not constraint.separable:
            return excess, np.full(len(excess), _MET * abs(getattr(constraint, "bound", 0.0)))
        size = np.abs(offsets)
        rounding = np.minimum(_MOST_ROUNDINGS * error, np.where(size, _ROUGHLY_MET * size, np.inf))
        return excess.ravel(), np.broadcast_to(_MET * size + rounding, excess.shape).ravel()


@dataclass(frozen=True, eq=False)
class PenaltyTerm(Term):
    """A penalty of one block, or a limit on it. Its value is taken from the block as it is held:
    by `Problem.penalties`, or by `excess`."""

    penalty: Penalty
    block: int

    @classmethod
    def of(cls, penalty: Penalty, block: int, shape: tuple[int, ...], weight: float = 1.0) -> Self:
        return cls({block: Identity(shape)}, Losses(AsLoss(penalty, shape), weight), penalty, block)

    def at_most(self, bound: float) -> Self:
        """The constraint that the penalty, unweighted, is at most `bound`."""
        return replace(self, loss=Losses(Sublevel(Losses(self.loss.each), bound)))

    def excess(self, values: Values) -> tuple[Array, Array]:
        value, bound = self.penalty.at(values[self.block]), self.loss.each.bound
        return np.array([value - bound]), np.array([_MET * abs(bound)])
