"""The poster's rank-one update on a batch: reshuffled epochs under a falling step."""

import math
from collections.abc import Iterator

import numpy as np

from gsml_solvers.core.method import Budget
from gsml_solvers.core.metric import Iterate
from gsml_solvers.core.penalty import Form
from gsml_solvers.core.problem import Problem, Threshold
from gsml_solvers.linalg.psd import symmetric_part
from gsml_solvers.methods.first_order.cycles import Incumbent, cycles, report_interval
from gsml_solvers.methods.mirror_descent.divergences import divergence_code
from gsml_solvers.methods.mirror_descent.learner import Learner
from gsml_solvers.methods.mirror_descent.pooled import pooled_iterates

_SHORTEST_CYCLE = 30
# A cycle of K epochs starts at this many natural steps over sqrt K. The further a divergence is
# from the Euclidean, the longer its small eigenvalues take to die, and the larger its steps.
_FIRST_RATE = {"frobenius": 3.0, "von_neumann": 5.0, "burg": 30.0}
_UNIT_SHARE = 0.25  # of a comparison's mean u'u
_NOISE_MEMORY = 5  # epochs


def one_at_a_time(
    problem: Problem,
    divergence: str,
    step_size: float | None,
    seed: int,
    budget: Budget,
    start: Iterate | None,
) -> Iterator[Iterate]:
    learner = _learner(problem, divergence, step_size)
    if start is not None:
        learner.move_to(start)
    if problem.comparisons.pooled:
        yield from pooled_iterates(problem, learner, step_size, budget)
    else:
        yield from _epochs(problem, learner, budget, _FIRST_RATE[divergence], step_size, seed)


def _learner(problem: Problem, divergence: str, step_size: float | None) -> Learner:
    comparisons, count = problem.comparisons, max(len(problem.comparisons), 1)
    linear, quadratic = (weight / count for weight in _weights(problem))
    unit = 1.0
    if step_size is None:
        unit = _UNIT_SHARE * float(np.trace(comparisons.spread())) / count or 1.0
    # Below -1 every dissimilar pair is satisfied, so a free threshold gains nothing there.
    lowest = -1.0 if problem.threshold is Threshold.FREE else 1.0
    code = divergence_code(divergence)
    return Learner(problem.dimension, code, problem.loss.each.name, linear, quadratic, unit, lowest)


def _epochs(
    problem: Problem,
    learner: Learner,
    budget: Budget,
    rate: float,
    step_size: float | None,
    seed: int,
) -> Iterator[Iterate]:
    count = len(problem.comparisons)
    random, work = np.random.default_rng(seed), learner.workspace()
    best = Incumbent(problem, budget, _point(problem, learner))
    # Until it is measured: every sample has a multiplier of one and a typical length.
    noise = count * learner.state["unit"] ** learner.divergence / _UNIT_SHARE**2
    noise *= float(np.mean(np.square(problem.loss.weights)))
    slope = np.diag(problem.cost).max(initial=0.0) + sum(w for w, _ in problem.other_terms)
    shortest = _SHORTEST_CYCLE if step_size is None else budget.max_iter
    for cycle in cycles(budget.max_iter, shortest):
        epochs, interval = len(cycle), report_interval(cycle, 1)
        for done, epoch in enumerate(cycle, start=1):
            if step_size is None:
                left = 1 - (done - 1 + np.arange(count) / count) / epochs
                natural = learner.natural_step(noise, slope, problem.form.square)
                rates = natural * rate / math.sqrt(epochs) * left**2
            else:
                rates = np.full(count, step_size / math.sqrt(done))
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
                    best.offer(point := _point(problem, learner))
                    yield best.iterate(point, epoch)
                    return
            _finish_epoch(problem, learner, step)
            noise += (learner.state["noise"] - noise) / min(epoch + 1, _NOISE_MEMORY)
            best.record(point := _point(problem, learner), step * multipliers, step, 1 / epochs)
            if done == epochs or done % interval == 0:
                best.offer(point)
                yield best.iterate(point, epoch + 1, 5 * epochs if done == epochs else 0)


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
