"""A block that is held entry by entry: a vector, or a matrix whose set is not all of the PSD ones.

Its set is then one more term, like any constraint.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from gsml_solvers.arrays import Array
from gsml_solvers.core.metric import Metric, explicit
from gsml_solvers.core.problem import Problem
from gsml_solvers.methods.low_rank.parametrisation import Parametrisation, Weighted

_COUPLING = 0.3  # as in `kronecker`, for a change of W itself


class Entries(Parametrisation):
    def __init__(self, problem: Problem, b: int, value: Metric) -> None:
        self.cost, self.curvature = problem.costs[b], 2 * problem.forms[b].square
        self.entries, self.spanned = value.array(), np.zeros(self.cost.shape)
        places = problem.blocks[b].cone.entries(len(self.cost))
        self.spanned[places] = self.spanned[places[::-1]] = 1

    def value(self) -> Metric:
        return explicit(self.entries)

    def survey(self, centres: Weighted, objective: float, noise: float) -> tuple[float, float]:
        self.fixed = self.cost - _scatter(centres)
        slack = self.curvature * self.entries + self.fixed
        overlap = float(np.abs(slack * self.entries).sum())
        return min(1.0, overlap / objective), overlap

    def begin(self) -> Array:
        return np.zeros(self.entries.size)

    def gradient(self, departures: Weighted) -> Array:
        gradient = self.curvature * self.entries + self.fixed - _scatter(departures)
        return (gradient * self.spanned).ravel()

    def preconditioner(self, curvatures: Weighted, fresh: bool) -> Callable[[Array], Array]:
        """The Hessian's diagonal; for a full matrix, along the axes of the points' spread."""
        # Each operator bends at least as if one of its rows did.
        curvatures = [
            (op, each + (each.max(initial=0) or 1.0) / max(len(each), 1)) for op, each in curvatures
        ]
        full = self.entries.ndim == 2 and self.spanned.all()
        curved = [op.curved(each) for op, each in curvatures if full and op.points is not None]
        others = (
            op.squares(each) for op, each in curvatures if not (full and op.points is not None)
        )
        diagonal = sum(others, np.full(self.entries.shape, self.curvature))
        if not (total := sum(each.sum() for _, each in curved)):
            return (1 / np.where(diagonal > 0, diagonal, diagonal.max() or 1.0).ravel()).__mul__
        spreads, axes = np.linalg.eigh(sum(op.spread(each) for op, each in curved))
        spreads = spreads.clip(1e-8 * spreads.max())
        hessian = _COUPLING * np.outer(spreads, spreads) / total + diagonal.mean()
        return lambda g: (axes @ (axes.T @ g.reshape(axes.shape) @ axes / hessian) @ axes.T).ravel()

    def aim(self, change: Array) -> None:
        self.change = explicit(change.reshape(self.entries.shape).astype(float))
        self.rate = self.curvature * float(change @ change)

    def line(self, operator: Any) -> tuple[Array, Array]:
        linear = operator.margins(self.change)
        return linear, np.zeros(len(linear))

    def bend(self, step: float) -> float:
        return step * self.rate

    def advance(self, step: float) -> None:
        self.entries = self.entries + step * self.change.entries


def _scatter(weighted: Weighted) -> Any:
    return sum([operator.scatter(weights) for operator, weights in weighted])
