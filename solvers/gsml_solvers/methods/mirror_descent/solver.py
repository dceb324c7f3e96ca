"""Mirror descent as a batch solver: reshuffled epochs under a falling step."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from gsml_solvers.arrays import Array
from gsml_solvers.core.method import Budget, Method
from gsml_solvers.core.metric import Iterate
from gsml_solvers.core.problem import Certifiable, Problem, Threshold
from gsml_solvers.methods.first_order.cycles import (
    Incumbent,
    check_step_size,
    cycles,
    report_interval,
)
from gsml_solvers.methods.mirror_descent.divergences import divergence_code
from gsml_solvers.methods.mirror_descent.learner import Learner, update_flops
from gsml_solvers.methods.mirror_descent.pooled import pooled_iterates
from gsml_solvers.methods.scope import outside_psd_form
from gsml_solvers.operators.listed import Pooled
from gsml_solvers.regularisers import Regulariser, Trace

_SHORTEST_CYCLE = 30
# A cycle of K epochs starts at this many natural steps over sqrt K. The further a divergence is
# from the Euclidean, the longer its small eigenvalues take to die, and the larger its steps.
_FIRST_RATE = {"frobenius": 3.0, "von_neumann": 5.0, "burg": 30.0}
_UNIT_SHARE = 0.25  # of a comparison's mean u'u
_NOISE_MEMORY = 5  # epochs
_DEFAULT_WORK = 4e11  # flops


@dataclass(frozen=True)
class MirrorDescent(Method):
    """COMID: the poster's steps (2) and (3), one comparison at a time. An iteration is an epoch.

    divergence    "frobenius", "von_neumann" or "burg"
    step_size     eta in the first epoch, falling as 1 / sqrt(epoch); None takes it from the data
    random_state  the seed of the order in which each epoch visits the comparisons
    """

    divergence: str = "frobenius"
    step_size: float | None = None
    random_state: int = 0

    name: ClassVar[str] = "comid"
    default_max_iter: ClassVar[int] = 1500

    def __post_init__(self) -> None:
        divergence_code(self.divergence)
        check_step_size(self.step_size)
        seed = self.random_state
        if isinstance(seed, bool) or not isinstance(seed, int | np.integer) or seed < 0:
            raise ValueError(f"random_state must be a non-negative integer, not {seed!r}")

    def refusal(self, problem: Certifiable) -> str | None:
        return outside_psd_form(problem)

    def max_iter_for(self, problem: Problem) -> int:
        """`default_max_iter`, or fewer where epochs are dear."""
        flops = max(len(problem.comparisons), 1) * update_flops(problem.dimension)
        return int(np.clip(_DEFAULT_WORK / flops, 2, self.default_max_iter))

    def iterates(
        self, problem: Problem, budget: Budget, start: Iterate | None
    ) -> Iterator[Iterate]:
        learner = self._learner(problem)
        if start is not None:
            learner.move_to(start)
        if isinstance(problem.comparisons, Pooled):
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
            unit = _UNIT_SHARE * float(np.trace(comparisons.spread())) / len(comparisons) or 1.0
        # Below -1 every dissimilar pair is satisfied, so a free threshold gains nothing there.
        lowest = -1.0 if problem.threshold is Threshold.FREE else 1.0
        code = divergence_code(self.divergence)
        return Learner(problem.dimension, code, problem.loss.name, linear, quadratic, unit, lowest)

    def _epochs(self, problem: Problem, learner: Learner, budget: Budget) -> Iterator[Iterate]:
        count, cost = len(problem.comparisons), _singular_cost(problem.regulariser)
        random, work = np.random.default_rng(self.random_state), learner.workspace()
        best = Incumbent(problem, budget, _point(problem, learner))
        # Until it is measured: every sample has a multiplier of one and a typical length.
        noise = count * learner.state["unit"] ** learner.divergence / _UNIT_SHARE**2
        shortest = _SHORTEST_CYCLE if self.step_size is None else budget.max_iter
        for cycle in cycles(budget.max_iter, shortest):
            epochs, interval = len(cycle), report_interval(cycle, 1)
            for done, epoch in enumerate(cycle, start=1):
                if self.step_size is None:
                    left = 1 - (done - 1 + np.arange(count) / count) / epochs
                    natural = learner.natural_step(noise, *_weights(problem.regulariser))
                    rates = natural * _FIRST_RATE[self.divergence] / math.sqrt(epochs) * left**2
                else:
                    rates = np.full(count, self.step_size / math.sqrt(done))
                step, order = float(rates.mean()), random.permutation(count)
                if cost is not None:
                    learner.set_image(learner.image() - step * cost)
                multipliers, learner.state["noise"] = np.zeros(count), 0.0
                for rows in learner.chunks(count):
                    batch = problem.comparisons.subset(order[rows])
                    multipliers[order[rows]] = learner.learn(batch, rates[rows], work)[1]
                    if budget.expired():
                        best.offer(_point(problem, learner))
                        yield best.iterate(epoch)
                        return
                noise += (learner.state["noise"] - noise) / min(epoch + 1, _NOISE_MEMORY)
                best.record(point := _point(problem, learner), step * multipliers, step, 1 / epochs)
                if done == epochs or done % interval == 0:
                    best.offer(point)
                    yield best.iterate(epoch + 1, 5 * epochs if done == epochs else 0)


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
