"""The one loop around every solver. It owns the limits, the best bounds and the history."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gsml_solvers.core.certificate import Certificate, Judge
from gsml_solvers.core.duality import proves_infeasible
from gsml_solvers.core.feasibility import feasible
from gsml_solvers.core.history import Record, Status, relative_gap
from gsml_solvers.core.method import Budget, Method
from gsml_solvers.core.metric import Iterate, explicit
from gsml_solvers.core.problem import Problem

_FAR, _FURTHER = 1e6, 1e12  # lengths, in steps, at which a ray is tested
# A gap this small that so many certificates have not shrunk is the allowance for rounding.
_ALL_ROUNDING, _PATIENCE = 1e-10, 25


class Run:
    """The best primal point and the best multipliers so far, often from different iterations.

    If the method is `verbatim`, the primal point is instead the last one that had an objective.
    """

    def __init__(
        self, judge: Judge, method: Method, budget: Budget, start: Iterate | None = None
    ) -> None:
        self.judge, self.method, self.budget, self.verbatim = judge, method, budget, method.verbatim
        self.iterates = method.iterates(judge.problem, budget, start)
        self.status, self.history, self._least = Status.STALLED, list[Record](), np.inf
        budget.stopwatch.switch(running=False)
        with np.errstate(all="ignore"):
            if first := self._next() if self.verbatim else None:
                self.best = judge.certify(first)
            else:  # a solver that may never look at the start gets no credit for it
                self.best = _first_certificate(judge, None if method.ignores_start else start)
        if method.own_points_only:
            self.best = replace(self.best, objective=np.inf)
        self._absorb(self.best, passes=0.0)

    def advance(
        self, tol: float, report: Callable[[Record], None] | None = None, most: float = np.inf
    ) -> None:
        """Certify each iterate until the gap closes, a limit is reached or the solver gives up;
        or until there have been `most` more."""
        last = len(self.history) + most
        # Overflow in a solver shows as a non-finite iterate, which the certificate disregards.
        with np.errstate(all="ignore"):
            try:
                while (status := self._verdict(tol)) is None and len(self.history) < last:
                    iterate = self._next()
                    if iterate is None:
                        status = self._out_of_time() or Status.STALLED
                        break
                    self._absorb(self.judge.certify(iterate), iterate.passes, iterate.latest)
                    if report:
                        report(self.history[-1])
            except np.linalg.LinAlgError:
                status = self._out_of_time() or Status.STALLED
            except (KeyboardInterrupt, SystemError) as error:
                # A second Ctrl-C leaves a compiled loop as a SystemError.
                if isinstance(error, SystemError) and not self.budget.interruption.requested:
                    raise
                status, self.budget.interruption.requested = Status.INTERRUPTED, True
        self.status = status or self.status

    def _next(self) -> Iterate | None:
        """The next iterate that is worth a certificate, or the last before the run must end."""
        iterate = None
        with self.budget.stopwatch.running():
            for iterate in self.iterates:
                last = iterate.iteration >= self.budget.max_iter or self.budget.expired()
                if iterate.worth_certifying or last:
                    break
        return iterate

    def _absorb(self, new: Certificate, passes: float, latest: Iterate | None = None) -> None:
        primal = new if self._replaces_best(new) else self.best
        dual = new if new.lower_bound > self.best.lower_bound else self.best
        if dual.lower_bound == -np.inf and primal is not self.best:
            _check_bounded(self.judge.problem, self.best.iterate, new.iterate)
        if primal.objective == np.inf:
            _check_feasible(self.judge.problem, new.iterate)
        guess = dual.iterate
        point = replace(
            primal.iterate, multipliers=guess.multipliers, support=guess.support, duals=guess.duals
        )
        self.best = Certificate(point, primal.objective, dual.lower_bound)
        own = new.objective if latest is None else self.judge.upper(latest)[1]
        self._least = min(self._least, primal.objective)
        bounds = self._least, dual.lower_bound, relative_gap(self._least, dual.lower_bound)
        seconds, checking = self.budget.stopwatch.read()
        self.history.append(Record(new.iterate.iteration, seconds, *bounds, own, passes, checking))

    def _replaces_best(self, new: Certificate) -> bool:
        if self.verbatim or self.best.objective == np.inf:
            return new.objective < np.inf
        lower = new.objective < self.best.objective
        return lower and self.judge.prefers(new.iterate, self.best.iterate)

    def _verdict(self, tol: float) -> Status | None:
        if self.best.gap <= tol:
            return Status.CONVERGED
        if self.history[-1].iteration >= self.budget.max_iter:
            return Status.MAX_ITER
        earlier = self.history[-_PATIENCE].gap if len(self.history) > _PATIENCE else np.inf
        if 0.9 * earlier < self.history[-1].gap < _ALL_ROUNDING:
            return Status.STALLED
        return self._out_of_time()

    def _out_of_time(self) -> Status | None:
        if self.budget.interruption.requested:
            return Status.INTERRUPTED
        return Status.TIME_LIMIT if self.budget.expired() else None


def _first_certificate(judge: Judge, start: Iterate | None) -> Certificate:
    """That of the warm start, unless the origin is as good: then W = 0 may be the answer."""
    origin = judge.first_point()
    if start is not None:
        warm = judge.certify(replace(start, iteration=0))
        if warm.objective < judge.objective(origin):
            return warm
    return judge.certify(origin)


def _check_feasible(problem: Problem, iterate: Iterate) -> None:
    if problem.constraints and iterate.is_finite() and proves_infeasible(problem, iterate):
        point = f"{problem.cone.name} W" if problem.is_single_metric else "point"
        raise ValueError(f"the model is infeasible: no {point} meets all of its constraints")


def _check_bounded(problem: Problem, before: Iterate, after: Iterate) -> None:
    """Go far along the last step, and along W. If a convex objective still falls in proportion
    there, it has no end."""
    if problem.matrix_free:
        return
    start, end = ([value.array() for value in problem.values(point)] for point in (before, after))

    def objective_along(steps: list, length: float) -> float:
        values = [explicit(W + length * step) for W, step in zip(end, steps, strict=True)]
        point = problem.at_values(values)
        return problem.upper_bound(feasible(problem, point)) if point.is_finite() else np.inf

    for steps in ([new - old for new, old in zip(end, start, strict=True)], end):
        here, far = objective_along(steps, 0.0), objective_along(steps, _FAR)
        if far < here - abs(here) and (
            objective_along(steps, _FURTHER) - here < 0.5 * _FURTHER / _FAR * (far - here)
        ):
            raise ValueError(
                "the model is unbounded: its objective falls without end as W grows; "
                "use a penalty that grows in every direction of the cone, or a limit"
            )
