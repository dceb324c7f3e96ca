"""Linear limits tr(CW) <= c, and how a point is made to meet them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.linalg import null_space
from scipy.optimize import linprog

from gsml_solvers.arrays import Array
from gsml_solvers.core.cone import Cone
from gsml_solvers.core.metric import Explicit, Metric
from gsml_solvers.linalg.psd import EPSILON, exact_factor, symmetric_part

# Limits that leave no room, as an equality's two do, count as met to this share of their terms.
_MET = 1e-11
_NO_ROOM = 1e-8  # beside the right sides; the linear programs are no more accurate
_MOST_COLUMNS, _MOST_CORRECTIONS = 500, 10  # each takes a few, where it succeeds at all


@dataclass(frozen=True, eq=False)
class Limits:
    """<matrices[j], W> <= bounds[j]. `inside` meets them strictly, if any in the cone can."""

    matrices: Array  # (J, D, D)
    bounds: Array
    inside: Metric | None

    @classmethod
    def within(cls, cone: Cone, matrices: Array, bounds: Array, full_rank: bool = False) -> Limits:
        """Raises ValueError if no member of the cone meets them, or none of `full_rank`."""
        inside = _inner_point(cone, matrices, bounds)
        limits = cls(matrices, bounds, None if inside is None else cone.member(Explicit(inside)))
        if full_rank and len(limits._shut()):
            raise ValueError("the model is infeasible: its limits leave W no full rank for log det")
        return limits

    def excess(self, W: Array) -> Array:
        return np.tensordot(self.matrices, W) - self.bounds

    def met_by(self, metric: Metric) -> bool:
        W = metric.matrix()
        sizes = np.sqrt(np.abs(np.diag(W)))
        terms = np.tensordot(np.abs(self.matrices), np.maximum(np.abs(W), np.outer(sizes, sizes)))
        return bool((self.excess(W) <= _MET * terms).all())

    def met(self, metric: Metric, cone: Cone) -> Metric:
        """The first point on the way to `inside` that meets them."""
        if self.inside is None:
            return self._corrected(self._without_shut_directions(metric), cone)
        if (excess := self.excess(metric.matrix())).max() <= 0:
            return metric
        over = excess > 0
        shares = excess[over] / (excess - self.excess(self.inside.matrix()))[over]
        share = min(1.0, float(shares.max()) * (1 + 1e-12))
        return metric.scaled(1 - share).plus(self.inside.scaled(share))

    def _corrected(self, metric: Metric, cone: Cone) -> Metric:
        """With no inside to move toward, add WMW, which a small M keeps in the cone, to solve
        the broken limits as equations."""
        broken = np.zeros(len(self.bounds), dtype=bool)
        for _ in range(_MOST_CORRECTIONS):
            if self.met_by(metric):
                break
            excess = self.excess(W := metric.matrix())
            broken |= excess > 0
            moves = W @ self.matrices[broken] @ W
            if not cone.rotates:  # its zeros stay
                moves *= W != 0
            effects = np.tensordot(self.matrices[broken], moves, ([1, 2], [1, 2]))
            shares = np.linalg.lstsq(effects, -excess[broken])[0]
            metric = cone.member(Explicit(symmetric_part(W + np.tensordot(shares, moves, 1))))
        return metric

    def _shut(self) -> Array:
        roots = [exact_factor(C) for C in self.matrices[self.bounds == 0]]
        return np.vstack([self.matrices[0, :0], *(root for root in roots if root is not None)])

    def _without_shut_directions(self, metric: Metric) -> Metric:
        """A PSD C with c = 0 leaves a PSD W no part at all in the range of C."""
        shut = self._shut()
        if not (len(shut) and metric.definite):
            return metric
        kept = null_space(shut)
        kept[np.abs(kept) < _MET] = 0  # so that a feature that is shut out gets exact zeros
        return metric.mapped(kept @ kept.T)


def _inner_point(cone: Cone, matrices: Array, bounds: Array) -> Array | None:
    """Maximise the least room over sums of a few members, adding the one that the duals ask for."""
    if (bounds > 0).all():
        return np.zeros(matrices.shape[1:])
    # Work in the units that the limits themselves give each feature.
    sizes = np.abs(matrices).diagonal(axis1=1, axis2=2)
    sizes = (sizes / np.maximum(sizes.max(axis=1, keepdims=True), 1e-300)).max(axis=0)
    sizes = np.sqrt(np.where(sizes > 0, sizes, 1.0))
    scale = np.outer(sizes, sizes)
    norms = np.linalg.norm(matrices / scale, axis=(1, 2))
    norms[norms == 0] = 1.0
    scaled, sides = matrices / scale / norms[:, None, None], bounds / norms
    unit = -sides.min() or sides.max() or 1.0
    sides = sides / unit
    worth = np.where(sides, np.abs(sides).clip(1e-9, 1), 1.0)  # room is a share of each bound
    columns = [np.eye(len(scale)) * scale / np.linalg.norm(np.diag(scale))]
    for _ in range(_MOST_COLUMNS):
        loads = np.tensordot(scaled, np.array(columns), ([1, 2], [1, 2]))
        program = linprog(
            np.append(np.zeros(len(columns)), -1.0),
            np.column_stack([loads / worth[:, None], np.ones(len(sides))]),
            sides / worth,
            bounds=[(0, None)] * len(columns) + [(None, 1)],
            options={"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10},
        )
        if program.x is None:
            return None
        room, prices = program.x[-1], -program.ineqlin.marginals / worth
        wanted = cone.project_scaled(-np.tensordot(prices, scaled, 1), scale)
        # Any W that met the limits would be longer than the shortfall over this norm.
        shortfall, norm = -float(prices @ sides), float(np.linalg.norm(wanted))
        if shortfall > _NO_ROOM and norm <= _NO_ROOM * shortfall + 8 * EPSILON * prices.sum():
            raise ValueError(f"the model is infeasible: no {cone.name} W meets all of its limits")
        if room > 0.1 or norm <= _NO_ROOM**1.5:
            break
        columns.append(wanted / norm)
    shares = program.x[:-1].clip(0)
    inside = unit * np.tensordot(shares, np.array(columns[: len(shares)]), 1) / scale
    met = np.tensordot(matrices, inside) < bounds - _NO_ROOM * unit * norms * worth
    return inside if met.all() else None
