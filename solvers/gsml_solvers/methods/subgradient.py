"""Projected subgradient descent: section 2.3 of Huang, Ying and Campbell, "GSML"."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from gsml_solvers.arrays import Array, Indices
from gsml_solvers.comparisons import Comparisons, PooledComparisons
from gsml_solvers.linalg.psd import whiten
from gsml_solvers.losses import NegativeRoot
from gsml_solvers.method import Budget
from gsml_solvers.methods.annealing import Incumbent, check_step_size, cycles
from gsml_solvers.methods.scope import outside_psd_form
from gsml_solvers.metric import Iterate, Metric
from gsml_solvers.problem import Certifiable, Problem, Threshold
from gsml_solvers.regularisers import Frobenius, Trace

STEP_RULES = ("geometric", "sqrt", "constant")
_CHECK_EVERY = 20  # steps between two checks of all the comparisons
_REPORTS = 16  # in a cycle
P: dict = {
    "first": 0.1,
    "last": 1e-5,
    "tw": 1.0,
    "adapt": 1,
    "floor": 1.0,
    "mix": 0.01,
    "short": 100,
}


@dataclass(frozen=True)
class Subgradient:
    """W <- [W - alpha G]+, for a subgradient G of the paper's (15). An iteration is one step.

    step         how alpha falls: "geometric", "sqrt" (as 1 / sqrt t) or "constant"
    step_size    the first alpha; None whitens the data and sizes each step against W
    incremental  update G by the comparisons whose multiplier changed, instead of summing anew
    active_set   between full checks, look only at comparisons that are violated or nearly so
    """

    step: str = "geometric"
    step_size: float | None = None
    incremental: bool = True
    active_set: bool = True

    name: ClassVar[str] = "subgradient"
    default_max_iter: ClassVar[int] = 8000

    def __post_init__(self) -> None:
        if self.step not in STEP_RULES:
            raise ValueError(f"step must be one of {', '.join(STEP_RULES)}, not {self.step!r}")
        check_step_size(self.step_size)
        for name in ("incremental", "active_set"):
            if not isinstance(value := getattr(self, name), bool | np.bool_):
                raise ValueError(f"{name} must be True or False, not {value!r}")

    def refusal(self, problem: Certifiable) -> str | None:
        if isinstance(problem, Problem) and isinstance(problem.regulariser, Frobenius):
            return None
        return outside_psd_form(problem)

    def iterates(
        self, problem: Problem, budget: Budget, start: Iterate | None
    ) -> Iterator[Iterate]:
        best = Incumbent(problem, problem.feasible(start or problem.origin()))
        automatic = self.step_size is None
        weights = None
        for cycle in cycles(budget.max_iter, P["short"] if automatic else budget.max_iter):
            basis = _whitening(problem, weights) if automatic else np.eye(problem.dimension)
            walk = _Walk(problem, basis, best.point, self.incremental, P["tw"] if automatic else 1)
            radius = max(walk.size(), P["floor"] / problem.dimension**0.5)
            report_every = _CHECK_EVERY * max(len(cycle) // (_REPORTS * _CHECK_EVERY), 1)
            for first in range(0, len(cycle), _CHECK_EVERY):
                if self.active_set:
                    walk.check_all()
                for done in range(first + 1, min(first + _CHECK_EVERY, len(cycle)) + 1):
                    length = self._length(done, len(cycle)) * (self.step_size or radius)
                    stuck = not walk.step(length, normalised=automatic)
                    if stop := stuck or budget.expired():
                        break
                best.record(*walk.take_moves(), (done - first) / len(cycle))
                best.offer(walk.point())
                if stop or done == len(cycle) or done % report_every == 0:
                    yield (latest := best.iterate(cycle.start + done))
                if stop:
                    return
            weights = latest.multipliers if P["adapt"] else None

    def _length(self, step: int, steps: int) -> float:
        """The length of a cycle's `step`th step, as a share of `step_size` or of the size of W."""
        if self.step == "geometric":
            decay = (P["last"] / P["first"]) ** ((step - 1) / max(steps, 100))
        else:
            decay = step**-0.5 if self.step == "sqrt" else 1.0
        if self.step_size is not None:
            return decay
        return P["first"] * decay / (math.sqrt(steps) if self.step == "constant" else 1)


def _whitening(problem: Problem, weights: Array | None) -> Array:
    """Coordinates in which the terms of the gradient are of one size along every direction."""
    comparisons, regulariser = problem.comparisons, problem.regulariser
    count = len(comparisons.triplets)
    weights = np.ones(count) if weights is None else weights + P["mix"] * weights.mean() + 1e-12
    weights = np.broadcast_to(weights, count)
    spread, identity = comparisons.spread(weights), np.eye(problem.dimension)
    if isinstance(regulariser, Trace):
        pull = regulariser.weight(problem.dimension)
    else:
        pull = math.sqrt(regulariser.gamma * weights.sum()) * identity
    moments = (spread + pull + 1e-10 * np.diag(np.diag(spread))) / weights.sum()
    return np.hstack(whiten(moments))


class _Walk:
    """The current point V, with W = B V B' for the `basis` B, and the subgradient there."""

    def __init__(
        self, problem: Problem, basis: Array, start: Iterate, incremental: bool, tw: float
    ) -> None:
        self.problem, self.basis, self.incremental = problem, basis, incremental
        self.tw = tw
        self.comparisons = self.active = problem.comparisons.mapped(basis)
        self.rows: Indices = np.arange(len(self.comparisons))
        self.metric, self.threshold = (
            start.metric.mapped(np.linalg.inv(basis)[:, :].T),
            start.threshold,
        )
        self.matrix = self.metric.matrix()
        trace = problem.regulariser if isinstance(problem.regulariser, Trace) else None
        self.cost = basis.T @ (basis if trace is None else trace.weight(len(basis)) @ basis)
        # The multipliers of the active rows, and their sum a_t A_t.
        self.multipliers, self.scatter = np.zeros(len(self.rows)), np.zeros_like(self.matrix)
        self.moves, self.travelled = np.zeros(len(self.rows)), 0.0
        self.checked: Array | None = None

    def size(self) -> float:
        return math.hypot(np.linalg.norm(self.matrix), self.threshold / self.tw)

    def point(self) -> Iterate:
        return Iterate(self.metric.mapped(self.basis.T), threshold=self.threshold)

    def check_all(self) -> None:
        """Keep the comparisons that would be violated if the margins moved as they just have."""
        if isinstance(self.comparisons, PooledComparisons):
            return
        margins, before = self._margins(self.comparisons), self.checked
        self.checked = margins
        if before is None:
            return
        drift = np.abs(margins - before)
        multipliers = np.zeros(len(margins))
        multipliers[self.rows] = self.multipliers
        at_risk = self.problem.loss.multipliers(margins - 2 * (drift + drift.mean()))
        self.rows = np.flatnonzero(at_risk + multipliers)
        self.active = self.comparisons.subset(self.rows)
        self.multipliers, self.moves = multipliers[self.rows], np.zeros(len(self.rows))

    def take_moves(self) -> tuple[Array, float]:
        """sum(alpha a) for every comparison, and sum(alpha), since the last call."""
        moves, travelled = np.zeros(len(self.comparisons)), self.travelled
        moves[self.rows] = self.moves
        self.moves[:], self.travelled = 0.0, 0.0
        return moves, travelled

    def step(self, length: float, normalised: bool) -> bool:
        """Take one step, unless the subgradient is zero or the step overflows."""
        self._update_scatter()
        regulariser, signs = self.problem.regulariser, self.active.signs
        pull = self.cost
        if isinstance(regulariser, Frobenius):
            pull = 2 * regulariser.gamma * (self.cost @ self.matrix @ self.cost)
        descent = self.scatter - pull
        rise = 0.0 if signs is None else self.multipliers @ signs
        floor = 1.0 if self.problem.threshold is Threshold.AT_LEAST_ONE else -math.inf
        if self.threshold <= floor:
            rise = max(rise, 0.0)
        norm = np.sqrt(np.vdot(descent, descent) + (self.tw * rise) ** 2)
        alpha = length / norm if normalised else length
        if not 0 < alpha * norm < math.inf:
            return False
        moved = self.matrix + alpha * descent
        if isinstance(regulariser, Frobenius) and not regulariser.psd:
            self.metric = Metric.indefinite(moved)
        else:
            values, vectors = np.linalg.eigh(moved)
            zeros = values.searchsorted(0.0, side="right")
            self.metric = Metric((vectors[:, zeros:] * np.sqrt(values[zeros:])).T)
        self.matrix = self.metric.matrix()
        self.threshold = max(self.threshold + alpha * self.tw**2 * rise, floor)
        self.moves += alpha * self.multipliers
        self.travelled += alpha
        return True

    def _margins(self, comparisons: Comparisons) -> Array:
        margins = comparisons.margins(self.metric)
        if comparisons.signs is not None:
            margins += self.threshold * comparisons.signs
        return margins

    def _update_scatter(self) -> None:
        margins, loss = self._margins(self.active), self.problem.loss
        if isinstance(loss, NegativeRoot):
            margins = np.maximum(margins, 1e-12)
        multipliers = np.minimum(loss.multipliers(margins), 1e12)
        change = multipliers - self.multipliers
        self.multipliers = multipliers
        changed = change.nonzero()[0]
        if self.incremental and not len(changed):
            return
        # A smooth loss changes every multiplier, and summing anew is then cheaper.
        if (
            self.incremental
            and loss.name == "hinge"
            and len(change) > 1
            and 2 * len(changed) < len(self.active.points)
        ):
            anchor, near, far = self.active.points[self.active.triplets[changed].T]
            near, far, change = near - anchor, far - anchor, change[changed]
            self.scatter += (far.T * change) @ far - (near.T * change) @ near
        else:
            self.scatter = self.active.scatter(multipliers)
