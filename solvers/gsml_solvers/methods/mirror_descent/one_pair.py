"""The poster's rank-one update on a batch: reshuffled epochs under a falling step."""

import math
from collections.abc import Iterator

import numpy as np

from gsml_solvers.arrays import Array
from gsml_solvers.core.method import Budget
from gsml_solvers.core.metric import Iterate
from gsml_solvers.core.penalty import Form
from gsml_solvers.core.problem import Problem
from gsml_solvers.linalg.psd import symmetric_part
from gsml_solvers.methods.first_order.descent import Leg
from gsml_solvers.methods.first_order.divergences import BURG, FROBENIUS, VON_NEUMANN
from gsml_solvers.methods.mirror_descent.learner import Learner

# A cycle of K epochs starts at this many natural steps over sqrt K. The further a divergence is
# from the Euclidean, the longer its small eigenvalues take to die, and the larger its steps.
_FIRST_RATE = {FROBENIUS: 3.0, VON_NEUMANN: 5.0, BURG: 30.0}
_UNIT_SHARE = 0.25  # of a comparison's mean u'u
_NOISE_MEMORY = 5  # epochs


class OnePair:
    """One learner, which each cycle takes on from where the last one left it.

    The steps are sized from the last few epochs alone. A stream's rule, which remembers them all,
    leaves errors about half as large again.
    """

    def __init__(
        self,
        problem: Problem,
        divergence: int,
        step_size: float | None,
        random: np.random.Generator,
        budget: Budget,
        start: Iterate | None,
    ) -> None:
        self.problem, self.step_size, self.random, self.budget = problem, step_size, random, budget
        count, form, unit = max(problem.count, 1), problem.form, 1.0
        if step_size is None:
            unit = _UNIT_SHARE * float(np.trace(problem.comparisons.spread())) / count or 1.0
        # Below -1 every dissimilar pair is satisfied, so a free threshold gains nothing there.
        lowest = -1.0 if problem.lowest_threshold == -np.inf else 1.0
        each = problem.loss.each.name, form.gram.ridge / count, form.square / count
        self.learner = Learner(problem.dimension, divergence, *each, unit, lowest)
        if start is not None:
            self.learner.move_to(start)
        # Until it is measured: every sample has a multiplier of one and a typical length.
        weight = float(np.mean(np.square(problem.loss.weights)))
        self.noise, self.epochs = weight * count * unit**divergence / _UNIT_SHARE**2, 0

    def cycle(self, _best: Iterate, _multipliers: Array | None, epochs: int) -> Iterator[Leg]:
        problem, learner, count = self.problem, self.learner, self.problem.count
        slope = np.diag(problem.cost).max(initial=0.0) + sum(w for w, _ in problem.other_terms)
        rate = _FIRST_RATE[learner.divergence] / math.sqrt(epochs)
        for done in range(epochs):
            if self.step_size is None:
                left = 1 - (done + np.arange(count) / count) / epochs
                rates = (
                    learner.natural_step(self.noise, slope, problem.form.square) * rate * left**2
                )
            else:
                rates = np.full(count, self.step_size / math.sqrt(done + 1))
            step, order = float(rates.mean()), self.random.permutation(count)
            multipliers, learner.state["noise"] = np.zeros(count), 0.0
            for rows in learner.chunks(count):
                batch = problem.subset(order[rows])
                each = batch.loss.weights, batch.loss.offsets
                _, used = learner.learn(batch.comparisons, rates[rows], False, *each)
                multipliers[order[rows]] = used
                if self.budget.expired():
                    yield Leg(self._point(), 0, min(rows.stop / count, 1.0), np.zeros(count), 0.0)
                    return
            self._step_on_the_rest(step)
            self.epochs += 1
            self.noise += (learner.state["noise"] - self.noise) / min(self.epochs, _NOISE_MEMORY)
            yield Leg(self._point(), 1, 1.0, step * multipliers, step)

    def _point(self) -> Iterate:
        threshold = self.learner.threshold * self.problem.has_threshold
        return Iterate(self.problem.cone.member(self.learner.metric()), threshold=threshold)

    def _step_on_the_rest(self, step: float) -> None:
        """What does not act on the eigenvalues alone takes one full step an epoch."""
        problem, form, cone = self.problem, self.problem.form, self.problem.cone
        if form.spectral and cone.factored and not (form.barrier or problem.other_terms):
            return
        cost = problem.cost - form.gram.ridge * np.eye(problem.dimension)
        image = self.learner.image() - step * cost
        # The rest is there only under the Frobenius divergence, whose image is M itself.
        for weight, term in [*problem.other_terms, (1.0, Form(barrier=form.barrier))]:
            image = symmetric_part(term.prox(image, step * weight))
        self.learner.set_image(image if cone.factored else cone.project(image))
