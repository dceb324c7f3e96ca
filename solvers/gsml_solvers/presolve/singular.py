"""The directions that a singular L does not penalise, once whitening has put them last.

Along some, only far points differ, so they satisfy their comparisons for free. The others stay in
the problem; zero multipliers are then not strictly feasible, and the certificate needs some that
are.
"""

from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from gsml_solvers.arrays import Array
from gsml_solvers.core.loss import Losses
from gsml_solvers.core.metric import Factored, Iterate
from gsml_solvers.core.penalty import Form
from gsml_solvers.core.problem import Problem
from gsml_solvers.linalg.accurate import accurate_embedding
from gsml_solvers.linalg.psd import is_positive_definite, whiten
from gsml_solvers.methods.interior_point import central_path
from gsml_solvers.presolve.reduction import Reduced, Selection, Step
from gsml_solvers.presolve.rotation import is_plain
from gsml_solvers.presolve.whitening import at_unit_cost, varying

# The whitened coordinates carry the rounding of the change that made them.
_NO_DIFFERENCE = 1e-12
_CLEARLY_POSITIVE = 1e-9  # a margin, beside the largest and beside the mean distance


@dataclass(frozen=True, eq=False)
class FreeDirections(Selection):
    """The other comparisons, those of `dropped`, are met by adding enough of `free`, at no cost."""

    dropped: Problem
    free: Factored

    def back(self, iterate: Iterate) -> Iterate:
        # Aim well past the kink, so that rounding leaves no loss behind.
        kinks = self.dropped.loss.kinks
        short = kinks + np.maximum(np.abs(kinks), 1) - self.dropped.margins(iterate)
        multiple = np.max(short / self.dropped.comparisons.margins(self.free))
        metric = iterate.metric.plus(self.free.scaled(multiple)) if multiple > 0 else iterate.metric
        return super().back(replace(iterate, metric=metric))


def unpenalised(problem: Problem) -> Array | None:
    """Their basis, if the problem has been whitened and has any."""
    form = problem.form
    whitened = form.gram.terms and form.linear is None and not (form.curved or form.constant)
    if not (whitened and problem.is_single_metric and is_plain(problem) and problem.cone.factored):
        return None
    free = np.diag(problem.cost) == 0
    return np.eye(len(free))[:, free] if free.any() else None


def may_run_off(problem: Problem) -> bool:
    """Whether W can grow without end along these directions, and the objective not rise."""
    return problem.anchor is None and unpenalised(problem) is not None


def use_free_directions(problem: Problem) -> Reduced:
    null = unpenalised(problem)
    # Only a hinge without a threshold is met by a finite amount of such a direction.
    if null is None or problem.loss.kinks is None or problem.has_threshold:
        return None
    comparisons, paid = problem.comparisons, np.eye(len(null))[:, ~null.any(axis=1)]
    null, costless = varying(comparisons, null, sides=(0,), rounding=_NO_DIFFERENCE)
    gains = comparisons.margins(Factored(costless.T))
    kept, free = gains <= (10 * _NO_DIFFERENCE) ** 2 * gains.max(initial=1.0), costless.T
    if null.size and kept.any():
        separating = _anchor_or_separator(problem.subset(kept), null)[1]
        if separating is not None:
            free, kept[:] = _enough(problem, separating, costless.T), False
    if kept.all() and not costless.size:
        return None
    basis = np.hstack([paid, null]) if kept.any() else paid
    cobasis = np.linalg.inv(np.hstack([paid, null, costless]))
    points = accurate_embedding(comparisons.points, basis)
    rest, coordinates = at_unit_cost(problem.subset(kept), points, basis, cobasis, paid.shape[1])
    steps: list[Step] = [coordinates]
    if not kept.all():
        steps.insert(0, FreeDirections(kept, problem.subset(~kept), Factored(free)))
    # With those comparisons gone, more directions may be free, or seen by no comparison at all.
    further = use_free_directions(rest) or (rest,)
    steps += further[1:]
    return further[0], *steps


def anchor_multipliers(problem: Problem) -> Reduced:
    """Find multipliers that are strictly feasible along the penalised directions too."""
    null = unpenalised(problem)
    if null is None or not problem.loss.each.has_dual or not len(problem.comparisons):
        return None
    if (anchor := _anchor_or_separator(problem, null)[0]) is not None:
        scatter = problem.comparisons.scatter(anchor)
        for share in 0.5 ** np.arange(200):
            if is_positive_definite(problem.cost - share * scatter):
                return (replace(problem, anchor=share / 2 * anchor),)
    return None


def _anchor_or_separator(problem: Problem, null: Array) -> tuple[Array | None, Factored | None]:
    """On `null`: multipliers with sum a_t A_t negative definite, or a W with every margin positive.

    At most one exists. With a reward on tr W in place of the penalty, the dual constraint asks for
    the first, by a margin of that reward; if the second exists, W runs off along it.
    """
    # Whitening would blow up a direction in which they differ by rounding alone.
    seen = varying(problem.comparisons, null, sides=(0, 1), rounding=_NO_DIFFERENCE)[0]
    if not seen.size:
        return None, None
    on_null = problem.comparisons.mapped(seen)
    whitening = whiten(on_null.spread())[0]
    if not whitening.size:
        return None, None
    whitened, identity = on_null.mapped(whitening), np.eye(whitening.shape[1])
    loss, lowest = Losses(problem.loss.each), problem.lowest_threshold
    for reward in (1e-2, 1e-4, 1e-6, 1e-9):
        rewarded = Problem.of(whitened, loss, 1.0, Form.trace(-reward), problem.cone, lowest)
        with np.errstate(all="ignore"):
            for iterate, _ in islice(central_path(rewarded), 40):
                assert iterate.multipliers is not None
                multipliers = iterate.multipliers.clip(0, 1)
                if is_positive_definite(-whitened.scatter(multipliers) - reward / 2 * identity):
                    return multipliers * min(1.0, np.min(problem.loss.weights)), None
                margins = rewarded.margins(iterate)
                distance = np.sum(iterate.metric.factor**2) / len(margins)  # as they are whitened
                if margins.min() > _CLEARLY_POSITIVE * max(margins.max(), distance):
                    factor = iterate.metric.factor @ (seen @ whitening).T
                    return None, Factored(factor / np.sqrt(margins.min()))
    return None, None


def _enough(problem: Problem, separating: Factored, costless: Array) -> Array:
    """Add to `separating` enough of the costless directions to make every margin positive."""
    margins = problem.comparisons.margins(separating)
    gains, short = problem.comparisons.margins(Factored(costless)), margins < 0.25
    multiple = np.max((1 - margins[short]) / gains[short], initial=0.0)
    return np.vstack([separating.factor, np.sqrt(multiple) * costless])
