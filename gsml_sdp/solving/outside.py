"""A user's own solver: a generator function, which is shown the problem and is not trusted."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import count
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from gsml_sdp import checks
from gsml_sdp.checks import Array
from gsml_sdp.errors import warn
from gsml_sdp.models.instance import Instance
from gsml_solvers.core.feasibility import feasible
from gsml_solvers.core.loss import Linear
from gsml_solvers.core.method import Budget, Method
from gsml_solvers.core.metric import Explicit, Iterate, Metric
from gsml_solvers.core.problem import Problem
from gsml_solvers.linalg.psd import symmetric_part
from gsml_solvers.methods.needs import separable, unmet
from gsml_solvers.methods.splitting.completion import completed

SILENT_REPAIR = 1e-6  # as a share of W: a solver's last digits
_COMPLETION_GROWTH = 2  # completing the duals costs many steps, so it is done ever more rarely
_EARLY_GROWTH = 1.25  # of the passes between certificates: ten points a decade on a plot

Rows = ArrayLike | slice | None


class ProblemView:
    """What a solver function is given, all in the user's own coordinates.

    Attributes
    ----------
    dimension, count : int
        The numbers D of features and T of comparisons.
    gamma : float
        The weight of the penalty.
    loss
        Has ``value(m)``, ``multipliers(m)`` and ``prox(m, step)``, each with the weights in it.
        ``loss.subset(rows)`` is the loss of a mini-batch.
    penalty : Penalty
        The model's own, which applies to ``W - floor``.
    floor : ndarray of shape (D, D)
        Zero if the model has none.
    signs : ndarray of shape (T,) or None
        For pairs, the labels by which the threshold enters the margins.
    start : ndarray of shape (D, D) or None
        The warm start, if one was given.
    """

    def __init__(self, instance: Instance, start: Iterate | None) -> None:
        self._instance, problem = instance, instance.problem
        self._problem, self.dimension, self.gamma = problem, problem.dimension, problem.gamma
        self.loss, self.penalty = replace(problem.loss, offsets=0.0), problem.penalty
        self.floor = instance.outward(Explicit(np.zeros(instance.shape))).matrix()
        self.signs = None if problem.comparisons.signs is None else problem.comparisons.signs.copy()
        self.count, self.start = problem.count, start and instance.outward(start.metric).matrix()
        self._read, self._batched = Counter[str](), False
        self.scatter(self.margins(np.eye(self.dimension), 1.0))  # compiles, off the solver's clock
        self._read.clear()

    def margins(self, W: ArrayLike, threshold: float | None = None, rows: Rows = None) -> Array:
        """The arguments of the loss, for all comparisons or for `rows` at their cost alone.

        For pairs, the threshold is by default the best one for W, which `rows` cannot find.
        """
        problem = self._reading("margins", rows)
        if rows is None:
            return problem.margins(self._point(W, threshold)) + problem.loss.offsets
        if threshold is None and problem.has_threshold:
            raise ValueError("a mini-batch of pairs needs the threshold: margins(W, mu, rows=rows)")
        V = np.reshape(W, self.floor.shape) - self.floor
        near, far = (np.sum(u @ V * u, axis=1) for u in problem.comparisons.differences())
        by_threshold = problem.comparisons.signs * threshold if problem.has_threshold else 0.0
        return far - near + by_threshold + problem.loss.offsets

    def scatter(self, multipliers: ArrayLike, rows: Rows = None) -> Array:
        """The gradient in W of ``multipliers @ margins(W, rows=rows)``, of shape (D, D)."""
        problem = self._reading("scatter", rows)
        each = np.broadcast_to(np.asarray(multipliers, dtype=float), problem.count)
        if rows is None:
            return problem.comparisons.scatter(each.copy())
        near, far = problem.comparisons.differences()
        return far.T * each @ far - near.T * each @ near

    def project(self, W: ArrayLike) -> Array:
        """The nearest matrix that is the floor plus a member of the cone. Limits play no part."""
        return self.floor + self._problem.cone.project(self._point(W, 0.0).metric.matrix())

    def objective(self, W: ArrayLike, threshold: float | None = None) -> float:
        """The losses plus gamma times the penalty."""
        return self._reading("margins").summed(self._point(W, threshold))

    def _point(self, W: ArrayLike, threshold: float | None) -> Iterate:
        metric = Explicit(symmetric_part(np.reshape(W, self.floor.shape) - self.floor))
        return Iterate(metric, threshold=_threshold(self._problem, metric, threshold))

    def _reading(self, use: str, rows: Rows = None) -> Problem:
        """The problem on these rows, which count towards the passes."""
        problem = self._problem
        if rows is not None:
            problem = problem.subset(rows if isinstance(rows, slice) else np.atleast_1d(rows))
            self._batched = True
        self._read[use] += problem.count
        return problem

    @property
    def _passes(self) -> float:
        """A gradient reads its rows for the margins and for the scatter, and counts once."""
        return max(self._read.values(), default=np.nan) / max(self.count, 1)


@dataclass(frozen=True, eq=False)
class OutsideSolver(Method):
    """`function(problem)` yields W, (W, multipliers) or (W, multipliers, threshold) each step."""

    function: Callable[[ProblemView], Iterable[Any]]
    instance: Any

    default_max_iter: ClassVar[int] = 1000
    ignores_start: ClassVar[bool] = True
    own_points_only: ClassVar[bool] = True
    presolved: ClassVar[bool] = False

    @property
    def name(self) -> str:  # type: ignore[override]
        return name_of(self.function)

    def refusal(self, problem: Problem) -> str | None:
        unlike = "its constraint is homogeneous; model.parts(data) states it as a sum of losses"
        limits = all(isinstance(term.loss.each, Linear) for term in problem.losses[1:])
        return unmet(problem, separable) or (
            unlike if problem.losses[0].is_constraint or not limits else None
        )

    def iterates(self, problem: Any, budget: Budget, start: Iterate | None) -> Iterator[Iterate]:
        points = self._points(problem, budget, start)
        # The clock runs only within the user's function, and not while we prepare its points.
        return iter(budget.stopwatch.running(False)(lambda: next(points, None)), None)

    def _points(self, problem: Any, budget: Budget, start: Iterate | None) -> Iterator[Iterate]:
        view, failure = ProblemView(self.instance, start), list[Iterate]()
        warned, due, point = False, 1, None
        for guess in _worth_certifying(self._guesses(view, budget, failure), view, budget):
            W, step = guess.metric.array(), guess.iteration
            point = _filled_in(problem, self.instance.inward(W), guess)
            if not warned and (size := self.instance.repair_size(W, point.metric)) > SILENT_REPAIR:
                warned = True
                warn(
                    f"the solver {self.name} gave a W outside the {problem.cone.name} cone or the "
                    f"limits at step {step}; it is judged after a repair of {size:.1e} of its norm"
                )
            if step >= min(due, budget.max_iter):
                point, due = completed(problem, point, budget), step * _COMPLETION_GROWTH
            yield point
        if point is not None:
            yield completed(problem, point, budget)
        yield from failure

    def _guesses(
        self, view: ProblemView, budget: Budget, failure: list[Iterate]
    ) -> Iterator[Iterate]:
        """What the function yields, with None for the parts that it leaves out. A step that is not
        finite is the last, and goes into `failure`."""
        steps = self._steps(view)
        for step in count(1):
            try:
                with budget.stopwatch.running():
                    given = next(steps)
            except StopIteration:
                return
            except Exception as error:
                raise RuntimeError(
                    f"the solver {self.name} failed at step {step}: {error!r}"
                ) from error
            try:
                W, multipliers, threshold = _unpacked(self.instance, given)
            except (TypeError, ValueError) as error:
                raise ValueError(
                    f"the solver {self.name} is at fault at step {step}: {error}"
                ) from None
            parts = np.linalg.norm(W), multipliers, threshold  # a norm that overflows is infinite
            if not all(np.isfinite(part).all() for part in parts if part is not None):
                warn(f"the solver {self.name} gave NaN or infinity at step {step}, and was stopped")
                failure.append(Iterate(Explicit(W * np.nan), iteration=step, passes=view._passes))
                return
            yield Iterate(Explicit(W), multipliers, threshold, step, passes=view._passes)

    def _steps(self, view: ProblemView) -> Iterator[Any]:
        """A function that returns its answer has taken one step."""
        steps = self.function(view)
        yield from [steps] if isinstance(steps, np.ndarray | tuple) else steps


def _worth_certifying(
    guesses: Iterator[Iterate], view: ProblemView, budget: Budget
) -> Iterator[Iterate]:
    """A certificate costs a pass, so mini-batches get one a pass: more at first, and a last."""
    due, waiting = 0.0, list[Iterate]()
    for guess in guesses:
        waiting, last = [guess], guess.iteration >= budget.max_iter or budget.expired()
        if last or not view._batched or guess.passes >= due:
            due = min(guess.passes + 1, guess.passes * _EARLY_GROWTH)
            yield waiting.pop()
    yield from waiting


def name_of(function: Any) -> str:
    function = getattr(function, "func", function)  # of a `partial`
    return getattr(function, "__name__", type(function).__name__)


def _unpacked(instance: Instance, given: Any) -> tuple[Array, Array | None, Any]:
    """Copies, since a solver may write to its arrays again."""
    parts = given if isinstance(given, tuple) else (given,)
    if len(parts) > 3:
        raise ValueError("it must yield W, with at most the multipliers and the threshold")
    W, multipliers, threshold = [*parts, None, None, None][:3]
    W = np.array(W, dtype=float, ndmin=2)
    instance.checked(np.zeros(W.shape), "W")
    if multipliers is not None:
        checks.one_each("the multipliers", np.zeros(np.shape(multipliers)), instance.count)
        multipliers = np.full(instance.count, multipliers, dtype=float)
    return W, multipliers, None if threshold is None else float(threshold)


def _threshold(problem: Problem, metric: Metric, given: float | None) -> float:
    if given is None and problem.has_threshold:
        return problem.best_threshold(metric)[0]
    return given or 0.0


def _filled_in(problem: Problem, metric: Metric, guess: Iterate) -> Iterate:
    """A feasible point. What is not given is taken from W: the best threshold, and the slopes."""
    point = feasible(problem, replace(guess, metric=metric, threshold=0.0))
    threshold = _threshold(problem, point.metric, guess.threshold)
    point = feasible(problem, replace(point, threshold=threshold))
    if guess.multipliers is None:
        return replace(point, multipliers=problem.loss.multipliers(problem.margins(point)))
    if problem.loss.each.has_dual and guess.multipliers.max(initial=0.0) <= 0:
        return replace(point, multipliers=-guess.multipliers)  # the slopes of a loss that falls
    return point
