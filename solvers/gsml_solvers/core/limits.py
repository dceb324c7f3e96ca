"""Linear limits tr(CW) <= c, and how a point is made to meet them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.linalg import null_space
from scipy.optimize import linprog

from gsml_solvers.arrays import Array
from gsml_solvers.core.cone import Cone
from gsml_solvers.core.metric import Explicit, Metric
from gsml_solvers.linalg.psd import exact_factor

# Limits that leave no room, as an equality's two do, count as met to this share of their terms.
_MET = 1e-11
_NO_ROOM = 1e-8  # beside the right sides; the linear programs are no more accurate
_MOST_COLUMNS = 500


@dataclass(frozen=True, eq=False)
class Limits:
    """<matrices[j], W> <= bounds[j]. `inside` meets them strictly, if any in the cone can."""

    matrices: Array  # (J, D, D)
    bounds: Array
    inside: Metric | None

    @classmethod
    def within(cls, cone: Cone, matrices: Array, bounds: Array) -> Limits:
        """Raises ValueError if no member of the cone meets them."""
        inside = _inner_point(cone, matrices, bounds)
        return cls(matrices, bounds, None if inside is None else cone.member(Explicit(inside)))

    def excess(self, W: Array) -> Array:
        return np.tensordot(self.matrices, W) - self.bounds

    def met_by(self, metric: Metric) -> bool:
        W = metric.matrix()
        terms = np.tensordot(np.abs(self.matrices), np.abs(W))
        return bool((self.excess(W) <= _MET * terms).all())

    def met(self, metric: Metric) -> Metric:
        """The first point on the way to `inside` that meets them."""
        if self.inside is None:
            return self._without_shut_directions(metric)
        if (excess := self.excess(metric.matrix())).max() <= 0:
            return metric
        over = excess > 0
        shares = excess[over] / (excess - self.excess(self.inside.matrix()))[over]
        share = min(1.0, float(shares.max()) * (1 + 1e-12))
        return metric.scaled(1 - share).plus(self.inside.scaled(share))

    def _without_shut_directions(self, metric: Metric) -> Metric:
        """A PSD C with c = 0 leaves a PSD W no part at all in the range of C."""
        roots = [exact_factor(C) for C in self.matrices[self.bounds == 0]]
        shut = np.vstack([np.zeros((0, metric.dimension)), *(r for r in roots if r is not None)])
        if not (len(shut) and metric.definite):
            return metric
        kept = null_space(shut)
        kept[np.abs(kept) < _MET] = 0  # so that a feature that is shut out gets exact zeros
        return metric.mapped(kept @ kept.T)


def _inner_point(cone: Cone, matrices: Array, bounds: Array) -> Array | None:
    """Maximise the least room over sums of a few members, adding the one that the duals ask for."""
    norms = np.linalg.norm(matrices, axis=(1, 2))
    norms[norms == 0] = 1.0
    matrices, bounds = matrices / norms[:, None, None], bounds / norms
    if (bounds > 0).all():
        return np.zeros(matrices.shape[1:])
    unit = -bounds.min() or bounds.max() or 1.0
    columns = [np.eye(matrices.shape[1]) / np.sqrt(matrices.shape[1])]
    for _ in range(_MOST_COLUMNS):
        loads = np.tensordot(matrices, np.array(columns), ([1, 2], [1, 2]))
        program = linprog(
            np.append(np.zeros(len(columns)), -1.0),
            np.column_stack([loads, np.ones(len(bounds))]),
            bounds / unit,
            bounds=[(0, None)] * len(columns) + [(None, 1)],
        )
        room = program.x[-1]
        wanted = cone.project(np.tensordot(program.ineqlin.marginals, matrices, 1))
        if room > 0.1 or np.linalg.norm(wanted) < _NO_ROOM:
            break
        columns.append(wanted / np.linalg.norm(wanted))
    else:
        room = max(room, 0.0)  # undecided, which is no proof
    if room < -_NO_ROOM:
        raise ValueError(f"the model is infeasible: no {cone.name} W meets all of its limits")
    shares = program.x[:-1].clip(0)
    inside = unit * np.tensordot(shares, np.array(columns[: len(shares)]), 1)
    return inside if (np.tensordot(matrices, inside) < bounds - _NO_ROOM * unit).all() else None
