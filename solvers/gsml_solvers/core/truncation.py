"""The rank of an answer, decided by the objective and not by a threshold on eigenvalues."""

from dataclasses import replace

import numpy as np

from gsml_solvers.core.certificate import Certificate
from gsml_solvers.core.metric import Iterate, Metric
from gsml_solvers.core.problem import Certifiable, Problem
from gsml_solvers.operators.impostors import ImpostorProblem


def truncated(problem: Certifiable, best: Certificate, tol: float) -> Iterate:
    """Drop the smallest eigenvalues for as long as the objective stays within `tol`.

    That is within `tol` of the lower bound if the gap has closed, else of the objective.
    """
    metric = best.iterate.metric
    if not isinstance(problem, Problem | ImpostorProblem) or metric.negative is not None:
        return best.iterate
    reference = best.lower_bound if best.gap <= tol else best.objective
    # Slightly less than tol, so that rounding on the way back cannot reopen the gap.
    allowed = max(reference * (1 + 0.999 * tol), best.objective)
    metric = metric.principal()
    kept, too_few = best.iterate, -1
    enough = metric.rank if metric.entries is None else metric.dimension
    while enough > too_few + 1:
        size = (enough + too_few) // 2
        trial = problem.feasible(replace(best.iterate, metric=_leading(metric, size)))
        if trial.metric.rank <= size and problem.objective(trial) <= allowed:
            kept, enough = trial, size
        else:
            too_few = size
    return kept


def _leading(metric: Metric, size: int) -> Metric:
    """The strongest directions; or, where the zeros of W matter, the strongest features."""
    if metric.entries is None:
        return Metric(metric.factor[:size])
    kept = np.zeros(metric.dimension)
    kept[np.argsort(-np.diag(metric.entries))[:size]] = 1
    return Metric(metric.factor * kept, entries=metric.entries * np.outer(kept, kept))
