"""Section 2.3's loop, with its sign corrected and nothing added."""

from collections.abc import Iterable, Iterator

import numpy as np

from gsml_solvers.core.metric import Factored, Iterate
from gsml_solvers.core.problem import Problem
from gsml_solvers.linalg.psd import symmetric_part
from gsml_solvers.methods.first_order.cycles import projected


def printed_steps(
    problem: Problem, alphas: Iterable[float], start: Iterate | None
) -> Iterator[Iterate]:
    """W <- [W - alpha G]+, from W = 0 and mu = 1. Yields the start, then each iterate."""
    comparisons, signs = problem.comparisons, problem.comparisons.signs
    start = start or Iterate(Factored.zero(problem.dimension))
    metric, threshold = start.metric, start.threshold or float(problem.has_threshold)
    for alpha in alphas:
        threshold = max(threshold, problem.lowest_threshold)
        slopes = problem.loss.multipliers(problem.margins(Iterate(metric, threshold=threshold)))
        yield Iterate(metric, slopes, threshold)
        W = metric.matrix()
        G = problem.cost + 2 * problem.form.square * W - comparisons.scatter(slopes)
        for weight, term in problem.other_terms:
            G += weight * symmetric_part(term.slope(W))
        if not np.isfinite(moved := W - alpha * G).all():
            return
        metric = projected(problem, moved)
        threshold += 0.0 if signs is None else alpha * float(slopes @ signs)
