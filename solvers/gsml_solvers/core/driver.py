"""The one loop around every solver. It owns the limits, the best bounds and the history."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from gsml_solvers.core.certificate import Certificate, certify
from gsml_solvers.core.method import Budget
from gsml_solvers.core.metric import Iterate
from gsml_solvers.core.problem import Certifiable
from gsml_solvers.core.result import Record, Status


@dataclass
class Run:
    """The best primal point and the best multipliers so far, often from different iterations."""

    best: Certificate
    started: float
    status: Status = Status.STALLED
    history: list[Record] = field(default_factory=list)

    def absorb(self, new: Certificate) -> Record:
        primal = new if new.objective < self.best.objective else self.best
        dual = new if new.lower_bound > self.best.lower_bound else self.best
        point = replace(
            primal.iterate, multipliers=dual.iterate.multipliers, support=dual.iterate.support
        )
        best = self.best = Certificate(point, primal.objective, dual.lower_bound)
        seconds = time.perf_counter() - self.started
        record = Record(new.iterate.iteration, seconds, best.objective, best.lower_bound, best.gap)
        self.history.append(record)
        return record


def drive(
    problem: Certifiable,
    iterates: Iterator[Iterate],
    budget: Budget,
    started: float,
    report: Callable[[Record], None] | None = None,
    start: Iterate | None = None,
) -> Run:
    """Certify each iterate until the gap closes, a limit is reached or the solver gives up."""
    # Overflow in a solver shows as a non-finite iterate, which the certificate disregards.
    with np.errstate(all="ignore"):
        run = Run(_first_certificate(problem, start), started)
        record = run.absorb(run.best)
        try:
            while (status := _verdict(record, budget)) is None:
                iterate = next(iterates, None)
                if iterate is None:
                    status = Status.TIME_LIMIT if budget.expired() else Status.STALLED
                    break
                record = run.absorb(certify(problem, iterate))
                if report:
                    report(record)
        except np.linalg.LinAlgError:
            status = Status.STALLED
        except KeyboardInterrupt:
            status = Status.INTERRUPTED
    run.status = status
    return run


def _first_certificate(problem: Certifiable, start: Iterate | None) -> Certificate:
    """That of the warm start, unless the origin is as good: then W = 0 may be the answer."""
    origin = problem.feasible(problem.origin())
    if start is not None:
        warm = certify(problem, replace(start, iteration=0))
        if warm.objective < problem.objective(origin):
            return warm
    return certify(problem, origin)


def _verdict(record: Record, budget: Budget) -> Status | None:
    if record.gap <= budget.tol:
        return Status.CONVERGED
    if record.iteration >= budget.max_iter:
        return Status.MAX_ITER
    return Status.TIME_LIMIT if budget.expired() else None
