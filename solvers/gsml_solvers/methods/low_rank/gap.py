"""Where the remaining gap lies, and which remedy that calls for."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gsml_solvers.arrays import Array
from gsml_solvers.core.metric import Iterate
from gsml_solvers.core.problem import Problem
from gsml_solvers.methods.impostor_generation import separates
from gsml_solvers.methods.low_rank.parametrisation import Parametrisation
from gsml_solvers.methods.low_rank.smoothing import Smoothing

GROWTH = 3.0  # a round's change of sigma; more leaves the last round's minimiser a poor start
_NOISE = 0.01  # the share of the gap that rounding in the dual slack may make up
_SHARES_KNOWN = 0.3  # a gap from which the penalty is within a small factor of its final value
_SHARE_OF_TOL, _MOST_DISCOUNT = 0.4, 0.03  # spent on aiming low; the most of a cost given up


@dataclass(frozen=True)
class GapEstimate:
    """The relative gap in its three parts, each of which has its own remedy."""

    mismatches: Array  # a term's multipliers are not its slopes: more rounds, or a larger sigma
    infeasibility: float = 1.0  # the dual slack is not PSD: more rank, or more steps
    overlap: float = 1.0  # the dual slack is not orthogonal to W: more steps

    @property
    def mismatch(self) -> float:
        return float(self.mismatches.sum())

    @property
    def total(self) -> float:
        return self.mismatch + max(self.infeasibility, self.overlap)

    def changes(self, earlier: GapEstimate, tol: float, settled: bool, growing: bool) -> Array:
        """What to multiply each term's sigma by. A larger one closes a mismatch sooner, but makes
        each round harder. A round has `settled` if its minimisation ran to the end."""
        # Many terms may share the mismatch, so the worst of them answers for the sum.
        blame = self.mismatch * self.mismatches / (self.mismatches.max() or 1.0)
        # The easier the last round was, the smaller the share of the gap that is reason to grow.
        share = 3.0 if not settled else 1.0 if growing else 0.2
        enough = max(share * max(self.infeasibility, self.overlap), 0.2 * self.mismatch, 0.3 * tol)
        lagging = (blame > enough) & (self.mismatches > 0.3 * earlier.mismatches)
        too_hard = (blame < 0.3 * self.infeasibility) & (not (settled or growing))
        return np.where(lagging, GROWTH, np.where(too_hard, 1 / GROWTH, 1.0))


def measured(
    problem: Problem, smoothings: Sequence[Smoothing], point: Iterate, multipliers: Sequence[Array]
) -> tuple[Array, float]:
    """Each term's mismatch as a share of the objective's size, and that size."""
    values, each = problem.values(point), zip(smoothings, multipliers, strict=True)
    mismatches = np.array([s.mismatch(s.term.margins(values), a) for s, a in each])
    objective = problem.summed(point)
    if separates(problem, point):
        stretched = problem.summed(problem.rescaled(point))
        mismatches[0], objective = mismatches[0] - (objective - stretched), stretched
    return np.abs(mismatches) / size_of(objective), size_of(objective)


def size_of(objective: float) -> float:
    return abs(objective) if 0 < abs(objective) < np.inf else 1.0


def surveyed(
    blocks: Sequence[Parametrisation], smoothings: Sequence[Smoothing], objective: float, gap: float
) -> tuple[float, float]:
    """Have each block find its slack at the centres. Returns the infeasibility and the overlap."""
    infeasibility = overlap = 0.0
    for b, block in enumerate(blocks):
        centres = [(s.term.maps[b], s.centre) for s in smoothings if b in s.term.maps]
        shortfall, product = block.survey(centres, objective, _NOISE * min(1.0, gap))
        infeasibility = max(infeasibility, shortfall - block.discount)
        overlap += product / objective
    return infeasibility, overlap


def revise_discount(
    problem: Problem, blocks: Sequence[Parametrisation], gap: float, objective: float, tol: float
) -> bool:
    """Aim at a slightly lower cost, once its share is known; higher again if that then grows.

    Scaling multipliers back until they are feasible costs that share of the whole bound, and some
    cannot be scaled at all. Those for a lower cost have room to spare, which costs that share of
    the penalty alone.
    """
    if not (penalty := sum(block.discounted() for block in blocks)) > 0:
        return False
    discount = min(_SHARE_OF_TOL * tol * objective / penalty, _MOST_DISCOUNT)
    now = max(block.discount for block in blocks)
    pays = penalty < objective / 2 or not all(term.loss.each.has_dual for term in problem.losses)
    if not ((pays and not now and gap < _SHARES_KNOWN) or now > 1.3 * discount):
        return False
    for block in blocks:
        block.discount = discount * (block.discounted() > 0)
    return True
