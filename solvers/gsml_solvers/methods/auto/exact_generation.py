"""Full LMNN by the interior-point method, on a growing list of impostors.

This is for the problems on which the low-rank solver stalls, such as those of an ill-conditioned L.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gsml_solvers.core.certificate import certify
from gsml_solvers.core.method import Budget
from gsml_solvers.core.metric import Iterate
from gsml_solvers.methods.interior_point import InteriorPoint
from gsml_solvers.operators.impostors import ImpostorProblem

_WIDEN = 1.5  # a solve is dear, so impostors well beyond the margin are listed too
_BYTES_PER_ENTRY = 50  # of the interior point's T x D arrays


def generate_exactly(problem: ImpostorProblem, budget: Budget, rough: Iterate) -> Iterator[Iterate]:
    """Solve on the support of `rough`, list the impostors that this missed, and repeat."""
    assert rough.support is not None
    keys, spent = np.sort(problem.keys(rough.support)), rough.iteration
    room = budget.memory / (_BYTES_PER_ENTRY * problem.dimension)
    most = 1 + len(keys) // len(problem.targets)
    while True:
        support = problem.triplets(keys)
        listed = problem.restricted(support)
        if InteriorPoint().memory(listed) > budget.memory:
            return
        point, least = rough, np.inf
        for step in InteriorPoint().iterates(listed, budget, None):
            latest = replace(step, support=support, iteration=spent + step.iteration)
            bounds = certify(listed, latest)
            if bounds.objective < least:
                point, least = latest, bounds.objective
            # The full certificate costs a scan, so it waits until the listed one is near.
            if bounds.gap < 1e-3 or latest.iteration >= budget.max_iter or budget.expired():
                yield latest
            if bounds.gap < 0.1 * budget.tol:
                break
        point = replace(point, iteration=latest.iteration)
        yield point
        spent, known = point.iteration, len(keys)
        while len(keys) == known:
            most = min(3 * most, len(problem.points))
            keys = np.union1d(keys, problem.scan(point.metric, _WIDEN, most, room)[1])
            if len(keys) == known and most == len(problem.points):
                return
