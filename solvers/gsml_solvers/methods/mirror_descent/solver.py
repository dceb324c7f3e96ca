"""Mirror descent as a batch solver: reshuffled epochs under a falling step."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral
from typing import ClassVar

import numpy as np

from gsml_solvers.arrays import Array
from gsml_solvers.comparisons import PooledComparisons
from gsml_solvers.method import Budget
from gsml_solvers.methods.annealing import Incumbent, check_step_size, cycles
from gsml_solvers.methods.mirror_descent.divergences import divergence_code
from gsml_solvers.methods.mirror_descent.learner import Learner
from gsml_solvers.methods.mirror_descent.pooled import pooled_iterates
from gsml_solvers.methods.scope import outside_psd_form
from gsml_solvers.metric import Iterate
from gsml_solvers.problem import Certifiable, Problem, Threshold
from gsml_solvers.regularisers import Regulariser, Trace

_REPORTS = 16  # in a cycle
P: dict = {"first": 1.0, "last": 1e-3, "unit": 0.5, "short": 30, "power": 2, "ema": 0.2}


@dataclass(frozen=True)
class MirrorDescent:
    """COMID: the poster's steps (2) and (3), one comparison at a time. An iteration is an epoch.

    divergence    "frobenius", "von_neumann" or "burg"
    step_size     eta in the first epoch, falling as 1 / sqrt(epoch); None takes it from the data
    random_state  the seed of the order in which each epoch visits the comparisons
    """

    divergence: str = "frobenius"
    step_size: float | None = None
    random_state: int = 0

    name: ClassVar[str] = "comid"
    default_max_iter: ClassVar[int] = 1000

    def __post_init__(self) -> None:
        divergence_code(self.divergence)
        check_step_size(self.step_size)
        seed = self.random_state
        if isinstance(seed, bool) or not isinstance(seed, Integral) or seed < 0:
            raise ValueError(f"random_state must be a non-negative integer, not {seed!r}")

    def refusal(self, problem: Certifiable) -> str | None:
        return outside_psd_form(problem)

    def iterates(
        self, problem: Problem, budget: Budget, start: Iterate | None
    ) -> Iterator[Iterate]:
        learner = self._learner(problem)
        if start is not None:
            learner.move_to(start)
        if isinstance(problem.comparisons, PooledComparisons):
            yield from pooled_iterates(problem, learner, self.step_size, budget)
        else:
            yield from self._epochs(problem, learner, budget)

    def _learner(self, problem: Problem) -> Learner:
        comparisons, regulariser = problem.comparisons, problem.regulariser
        linear, quadratic = (weight / len(comparisons) for weight in _weights(regulariser))
        if _singular_cost(regulariser) is not None:
            linear = 0.0
        unit = 1.0
        if self.step_size is None:
            unit = P["unit"] * float(np.trace(comparisons.spread())) / len(comparisons) or 1.0
        # Below -1 every dissimilar pair is satisfied, so a free threshold gains nothing there.
        lowest = -1.0 if problem.threshold is Threshold.FREE else 1.0
        code = divergence_code(self.divergence)
        return Learner(problem.dimension, code, problem.loss.name, linear, quadratic, unit, lowest)

    def _epochs(self, problem: Problem, learner: Learner, budget: Budget) -> Iterator[Iterate]:
        comparisons, count = problem.comparisons, len(problem.comparisons)
        random, work = np.random.default_rng(self.random_state), learner.workspace()
        best = Incumbent(problem, _point(problem, learner))
        # Before any is measured, the noise of `count` typical gradients.
        noise = count * 4.0 * learner.state["unit"] ** learner.divergence
        positions = np.arange(count) / count
        for cycle in cycles(budget.max_iter, budget.max_iter if self.step_size else P["short"]):
            for done, epoch in enumerate(cycle):
                if self.step_size is None:
                    progress = (done + positions) / len(cycle)
                    if P["power"]:
                        rates = P["first"] * (1 - progress) ** P["power"] + P["last"] * 1e-3
                    else:
                        rates = P["first"] * (P["last"] / P["first"]) ** progress
                    rates *= learner.natural_step(noise, *_weights(problem.regulariser))
                else:
                    rates = np.full(count, self.step_size / math.sqrt(epoch + 1))
                order, moves = random.permutation(count), np.zeros(count)
                learner.state["noise"] = 0.0
                if (cost := _singular_cost(problem.regulariser)) is not None:
                    learner.set_image(learner.image() - rates.mean() * cost)
                for rows in learner.chunks(count):
                    if budget.expired():
                        best.offer(_point(problem, learner))
                        yield best.iterate(epoch)
                        return
                    batch = comparisons.subset(order[rows])
                    moves[order[rows]] = learner.learn(batch, rates[rows], work)[1]
                noise += P["ema"] * (learner.state["noise"] - noise)
                used = np.empty(count)
                used[order] = rates
                best.record(moves / used * rates.mean(), rates.mean(), 1 / len(cycle))
                left = len(cycle) - done - 1
                if left % max(len(cycle) // _REPORTS, 1) == 0:
                    best.offer(_point(problem, learner))
                    yield best.iterate(epoch + 1)


def _point(problem: Problem, learner: Learner) -> Iterate:
    threshold = 0.0 if problem.threshold is Threshold.ABSENT else learner.threshold
    return Iterate(learner.metric(), threshold=threshold)


def _weights(regulariser: Regulariser) -> tuple[float, float]:
    """The coefficients of tr M and of |M|^2."""
    return (regulariser.gamma, 0.0) if isinstance(regulariser, Trace) else (0.0, regulariser.gamma)


def _singular_cost(regulariser: Regulariser) -> Array | None:
    """gamma L, unless L = I. It does not act on eigenvalues, so it takes one full step an epoch."""
    if isinstance(regulariser, Trace) and regulariser.L is not None:
        return regulariser.weight(len(regulariser.L))
    return None
