"""Mirror descent as a batch solver: reshuffled epochs under a falling step."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from gsml_solvers.core.certificate import Certifiable
from gsml_solvers.core.method import Budget, Method
from gsml_solvers.core.metric import Iterate
from gsml_solvers.core.penalty import Form
from gsml_solvers.core.problem import Problem, Threshold
from gsml_solvers.linalg.psd import symmetric_part
from gsml_solvers.methods.first_order.cycles import (
    Incumbent,
    check_step_size,
    cycles,
    report_interval,
)
from gsml_solvers.methods.mirror_descent.divergences import divergence_code
from gsml_solvers.methods.mirror_descent.learner import Learner, update_flops
from gsml_solvers.methods.mirror_descent.pooled import pooled_iterates
from gsml_solvers.methods.mirror_descent.scalar_losses import LOSS_CODES
from gsml_solvers.methods.needs import no_limits, some_comparisons, unmet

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
        needs = () if self.divergence == "frobenius" else (_without_a_prox,)
        return unmet(problem, _definite, _compiled_loss, no_limits, some_comparisons, *needs)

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
        if problem.comparisons.pooled:
            yield from pooled_iterates(problem, learner, self.step_size, budget)
        else:
            yield from self._epochs(problem, learner, budget)

    def _learner(self, problem: Problem) -> Learner:
        comparisons, count = problem.comparisons, max(len(problem.comparisons), 1)
        linear, quadratic = (weight / count for weight in _weights(problem))
        unit = 1.0
        if self.step_size is None:
            unit = _UNIT_SHARE * float(np.trace(comparisons.spread())) / count or 1.0
        # Below -1 every dissimilar pair is satisfied, so a free threshold gains nothing there.
        lowest = -1.0 if problem.threshold is Threshold.FREE else 1.0
        code = divergence_code(self.divergence)
        return Learner(
            problem.dimension, code, problem.loss.each.name, linear, quadratic, unit, lowest
        )

    def _epochs(self, problem: Problem, learner: Learner, budget: Budget) -> Iterator[Iterate]:
        count = len(problem.comparisons)
        random, work = np.random.default_rng(self.random_state), learner.workspace()
        best = Incumbent(problem, budget, _point(problem, learner))
        # Until it is measured: every sample has a multiplier of one and a typical length.
        noise = count * learner.state["unit"] ** learner.divergence / _UNIT_SHARE**2
        noise *= float(np.mean(np.square(problem.loss.weights)))
        slope = np.diag(problem.cost).max(initial=0.0) + sum(w for w, _ in problem.other_terms)
        shortest = _SHORTEST_CYCLE if self.step_size is None else budget.max_iter
        for cycle in cycles(budget.max_iter, shortest):
            epochs, interval = len(cycle), report_interval(cycle, 1)
            for done, epoch in enumerate(cycle, start=1):
                if self.step_size is None:
                    left = 1 - (done - 1 + np.arange(count) / count) / epochs
                    natural = learner.natural_step(noise, slope, problem.form.square)
                    rates = natural * _FIRST_RATE[self.divergence] / math.sqrt(epochs) * left**2
                else:
                    rates = np.full(count, self.step_size / math.sqrt(done))
                step, order = float(rates.mean()), random.permutation(count)
                multipliers, learner.state["noise"] = np.zeros(count), 0.0
                for rows in learner.chunks(count):
                    batch = problem.subset(order[rows])
                    multipliers[order[rows]] = learner.learn(
                        batch.comparisons,
                        rates[rows],
                        work,
                        False,
                        batch.loss.weights,
                        batch.loss.offsets,
                    )[1]
                    if budget.expired():
                        best.offer(_point(problem, learner))
                        yield best.iterate(epoch)
                        return
                _finish_epoch(problem, learner, step)
                noise += (learner.state["noise"] - noise) / min(epoch + 1, _NOISE_MEMORY)
                best.record(point := _point(problem, learner), step * multipliers, step, 1 / epochs)
                if done == epochs or done % interval == 0:
                    best.offer(point)
                    yield best.iterate(epoch + 1, 5 * epochs if done == epochs else 0)


def _point(problem: Problem, learner: Learner) -> Iterate:
    threshold = 0.0 if problem.threshold is Threshold.ABSENT else learner.threshold
    return Iterate(problem.cone.member(learner.metric()), threshold=threshold)


def _weights(problem: Problem) -> tuple[float, float]:
    """The coefficients of tr M and of |M|^2, which act on the eigenvalues at every sample."""
    return problem.form.gram.ridge, problem.form.square


def _finish_epoch(problem: Problem, learner: Learner, step: float) -> None:
    """What does not act on the eigenvalues alone takes one full step an epoch."""
    form, cone = problem.form, problem.cone
    if form.spectral and cone.factored and not (form.barrier or problem.other_terms):
        return
    image = learner.image() - step * (problem.cost - form.gram.ridge * np.eye(problem.dimension))
    # The rest is there only under the Frobenius divergence, whose image is M itself.
    for weight, term in problem.other_terms:
        image = symmetric_part(term.prox(image, step * weight))
    if form.barrier:
        image = Form(barrier=form.barrier).prox(image, step)
    learner.set_image(image if cone.factored else cone.project(image))


def _compiled_loss(problem: Problem) -> str | None:
    if problem.loss.each.name in LOSS_CODES:
        return None
    return "its loss is not one of the built-in ones, for which this solver's loop is compiled"


def _definite(problem: Problem) -> str | None:
    return None if problem.cone.definite else "its W need not be PSD, and this solver keeps it so"


def _without_a_prox(problem: Problem) -> str | None:
    if problem.cone.factored and not (problem.other_terms or problem.form.barrier):
        return None
    return "its penalty or cone has a step only under the divergence 'frobenius'"
