"""Where the remaining gap lies, and what stiffness suits it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gsml_solvers.arrays import Array
from gsml_solvers.core.metric import Iterate
from gsml_solvers.core.problem import Problem
from gsml_solvers.methods.low_rank.slack import Slack

FIRST_STIFFNESS = 0.3  # a band a few margins wide
STIFFER = 3.0  # a round's change; more leaves the last round's minimiser a poor start
_SEPARATED = 0.1  # with no multiplier above this share of its cap, no comparison is violated
_NARROWEST = 30.0  # a band under 1/30 of a margin for a typical multiplier is too hard to minimise
_PATIENCE = 40  # rounds without progress before giving up
_SHARES_KNOWN = 0.3  # a gap from which the penalty is within a small factor of its final value
_SHARE_OF_TOL, _MOST_DISCOUNT = 0.4, 0.03  # spent on aiming low; the most of gamma given up
_BAND_PER_UNKNOWN = 6  # comparisons that a warm start's band should hold


class Stiffness(float):
    """What this solver keeps in an iterate's `state`: one over the width of the hinge's band."""


def stiffness_of(point: Iterate) -> float:
    return float(point.state) if isinstance(point.state, Stiffness) else FIRST_STIFFNESS


@dataclass(frozen=True)
class GapEstimate:
    """The relative gap in its three parts, each of which has its own remedy."""

    mismatch: float  # the multipliers are not the loss's slopes: more rounds, or stiffer ones
    infeasibility: float  # the dual slack is not PSD: more rank, or more steps
    overlap: float  # the dual slack is not orthogonal to W: more steps
    objective: float = 1.0  # the size of what they are shares of

    @classmethod
    def at(cls, problem: Problem, point: Iterate, slack: Slack) -> GapEstimate:
        factor = point.metric.factor
        overlap = abs(float(np.vdot(factor @ (slack.gradient - slack.scatter), factor)))
        return cls.of(problem, point, slack.infeasibility, overlap)

    @classmethod
    def of(
        cls, problem: Problem, point: Iterate, infeasibility: float, overlap: float
    ) -> GapEstimate:
        """`overlap` is |<Z, W>|."""
        assert point.multipliers is not None
        margins = problem.margins(point)
        loss, penalty = problem.loss.value(margins).sum(), problem.regulariser(point.metric)
        mismatch = loss + point.multipliers @ margins - problem.loss.dual(point.multipliers).sum()
        objective = abs(loss + penalty)
        if classes_separate(problem, point):
            stretched = problem.objective(problem.rescaled(point))
            mismatch, objective = abs(mismatch - (objective - stretched)), stretched
        objective = abs(objective)
        return cls(
            mismatch / (objective or 1.0), infeasibility, overlap / (objective or 1.0), objective
        )

    @property
    def total(self) -> float:
        return self.mismatch + max(self.infeasibility, self.overlap)


class Progress:
    """Tells when the gap has stopped falling."""

    def __init__(self) -> None:
        self.best, self.rounds_since = np.inf, 0

    def stalled(self, gap: float) -> bool:
        self.rounds_since += 1
        if gap < 0.9 * self.best:
            self.best, self.rounds_since = gap, 0
        return self.rounds_since > _PATIENCE


@dataclass(frozen=True, eq=False)
class Aim:
    """The problem that the rounds minimise: the true one, with gamma less by the share `discount`.

    Scaling multipliers back until they are feasible costs that share of the whole bound. Those of
    a smaller gamma have room to spare, which costs that share of the penalty alone.
    """

    problem: Any
    discount: float = 0.0

    def revised(self, point: Iterate, gap: GapEstimate, tol: float) -> Aim | None:
        """Lower, once the penalty is known to be a small share; higher again if it then grows."""
        problem = self.problem
        if problem.form.curved or not (penalty := problem.regulariser(point.metric)) > 0:
            return None
        discount = min(_SHARE_OF_TOL * tol * gap.objective / penalty, _MOST_DISCOUNT)
        first = not self.discount and gap.total < _SHARES_KNOWN and penalty < gap.objective / 2
        if not (first or self.discount > 1.3 * discount):
            return None
        aimed = problem.at_gamma(problem.gamma * (1 - discount) / (1 - self.discount))
        return aimed and Aim(aimed, discount)

    def judged(self, gap: GapEstimate) -> GapEstimate:
        """The gap of the true problem, from that of this one."""
        return replace(gap, infeasibility=max(0.0, gap.infeasibility - self.discount))


def classes_separate(problem: Problem, point: Iterate) -> bool:
    """If so, stretching W a little removes a hinge loss that may dwarf the regulariser."""
    assert point.multipliers is not None
    return problem.loss.kinks is not None and bool(
        np.all(point.multipliers < _SEPARATED * problem.loss.cap)
    )


def adapted(
    stiffness: float,
    multipliers: Array,
    gap: GapEstimate,
    lagging: bool,
    settled: bool,
    growing: bool,
) -> float:
    """A stiffer band closes the mismatch sooner, but makes each round harder.

    `multipliers` are per unit of weight.
    """
    active = multipliers[multipliers > 0]
    if not len(active):
        return stiffness / 10
    if not settled and stiffness > _NARROWEST * active.mean():
        # Where the classes separate the multipliers are tiny, and the stiffness must be in scale.
        return max(stiffness / 100, _NARROWEST * active.mean())
    # Stiffen for a smaller share of the gap the easier the last round was.
    if lagging and gap.mismatch > gap.infeasibility * (
        3.0 if not settled else 1.0 if growing else 0.2
    ):
        return STIFFER * stiffness
    if not settled and not growing and gap.mismatch < 0.3 * gap.infeasibility:
        return stiffness / STIFFER
    return stiffness


def relaxed(problem: Problem, start: Iterate | None) -> Iterate | None:
    """A warm start from another solve, whose final stiffness is too great to begin with."""
    if start is None or not isinstance(start.state, Stiffness) or start.multipliers is None:
        return start
    # Widen the band until it would hold several comparisons for each unknown.
    kinks = int(np.sum((start.multipliers > 0) & (start.multipliers < problem.loss.weights)))
    widening = np.clip(_BAND_PER_UNKNOWN * start.metric.factor.size / max(kinks, 1), 1, _NARROWEST)
    softest = min(start.state, FIRST_STIFFNESS)
    return replace(start, state=Stiffness(max(start.state / float(widening), softest)))
