"""A model on its data: the `Problem` that solvers work on, and how users see its variable."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import coo_array, issparse

from gsml_sdp import checks
from gsml_sdp.checks import Array
from gsml_sdp.models.formulation import Formulation
from gsml_sdp.result import Result
from gsml_solvers.core.metric import Factored, Iterate, Metric, Shifted, explicit
from gsml_solvers.core.problem import Problem
from gsml_solvers.linalg.psd import EPSILON, unit_diagonal


@dataclass(frozen=True)
class Room:
    """What the making of a problem may take. `matrix_free` says that its solver can do without
    D x D matrices, if the problem can."""

    memory_limit: float = checks.DEFAULT_MEMORY_LIMIT  # GB
    matrix_free: bool = False
    deadline: float = np.inf  # on the clock of time.perf_counter

    def check(self, work: str, size: float, advice: str = "") -> None:
        """Refuse `work` before it takes `size` bytes, if they do not fit."""
        checks.fits(work, size, self.memory_limit, advice)


@dataclass(frozen=True, eq=False)
class Instance:
    """The user's W is `floor` plus the problem's variable. A subclass may hold W in another way."""

    problem: Problem
    floor: Metric | None = None

    is_program = False  # read from CVXPY, so that gamma is no parameter of the user's

    @property
    def features(self) -> int:
        """The side of a result's W."""
        return self.problem.dimension

    @property
    def shape(self) -> tuple[int, ...]:
        """That of the variable, as users pass it: a vector is one row."""
        block = self.problem.blocks[0]
        return (1, *block.shape) if block.is_vector else block.shape

    def as_variable(self, W: Any) -> Any:
        """What a user passed as W, in the `shape` of the variable if it can be read so."""
        return W

    def checked(self, W: ArrayLike, name: str) -> Array:
        matrix = checks.finite_matrix(name, np.atleast_2d(W))
        if matrix.shape != self.shape:
            raise ValueError(f"{name} must have shape {self.shape}, not {matrix.shape}")
        return matrix

    def inward(self, W: Array) -> Metric:
        """An array of that shape as the problem's variable, within its cone."""
        above = W if self.floor is None else W - self.floor.matrix()
        return self.problem.cone.member(explicit(above.reshape(self.problem.blocks[0].shape)))

    def outward(self, metric: Metric) -> Metric:
        """The problem's variable as the metric of a result."""
        if isinstance(self.floor, Shifted) and self.problem.cone.factored:
            return Shifted(self.floor.shift, metric.principal())
        return metric if self.floor is None else metric.plus(self.floor).principal()

    def variable(self, metric: Metric) -> Array:
        """A result's metric as an array of that shape."""
        return metric.matrix()

    def rounding_outward(self, metric: Metric) -> float:
        """How much the penalty may rise through the rounding of `outward`."""
        if self.floor is None:
            return 0.0
        floor, penalty = self.floor, self.problem.regulariser
        sizes = (
            np.full(self.features, floor.shift)
            if isinstance(floor, Shifted)
            else np.diag(floor.matrix())
        )
        errors = np.sqrt(8 * EPSILON * sizes)
        # One row will do for a plain trace. Another penalty could cancel its signs.
        wide = isinstance(floor, Shifted) and self.problem.comparisons.matrix_free
        moved = metric.plus(Factored(errors[None] if wide else np.diag(errors)))
        rise = float(np.nan_to_num(abs(penalty(moved) - penalty(metric)), posinf=0.0))
        if barrier := self.problem.form.barrier:  # whose slope is the inverse of the variable
            V, units = unit_diagonal(metric.matrix())
            inverse_trace = np.sum(1 / np.linalg.eigvalsh(V).clip(1e-300))
            share = 8 * EPSILON * (1 + np.max(sizes / units**2)) * inverse_trace
            rise += barrier * share / (1 - share) if share < 1 else np.inf
        return rise

    def keeps(self, metric: Metric) -> Metric | None:
        """The problem's variable, where the way that a result's metric is held shows it.

        A factor keeps digits that its product would lose.
        """
        if isinstance(metric, Shifted) and isinstance(self.floor, Shifted):
            return metric.above if metric.shift == self.floor.shift else None
        matrix = self.floor is None and not self.problem.blocks[0].is_vector
        return metric if matrix and isinstance(metric, Factored) else None

    def point_of(self, guess: Result | ArrayLike, name: str) -> Iterate:
        """A matrix, or a result with as much of its dual guess as fits this problem."""
        if not isinstance(guess, Result):
            return Iterate(self.inward(self.checked(guess, name)))
        earlier, first = guess._iterate, self.problem.losses[0]
        if (features := earlier.metric.dimension) != self.features:
            raise ValueError(f"{name} has {features} features, but the data have {self.features}")
        point = replace(
            earlier, metric=self.keeps(earlier.metric) or self.inward(self.variable(earlier.metric))
        )
        if earlier.support is None:
            fits = first.listed and np.shape(earlier.multipliers) == (len(first),)  # type: ignore[arg-type]
        else:
            fits = not first.listed and first.contains(earlier.support)  # type: ignore[attr-defined]
        if fits:
            return point
        given = guess.multipliers if np.shape(guess.multipliers) == (self.count,) else None  # type: ignore[arg-type]
        return self.with_multipliers(point, given)

    def repair_size(self, W: Array, metric: Metric) -> float:
        """How far the feasible `metric` is from the W it was made of, as a share of its norm."""
        repaired = self.variable(self.outward(metric))
        return float(
            np.linalg.norm(repaired - W) / (max(map(np.linalg.norm, (W, repaired))) or 1.0)
        )

    @property
    def count(self) -> int:
        """The number of multipliers that users see."""
        return self.problem.count

    def with_multipliers(self, iterate: Iterate, given: Any) -> Iterate:
        """The iterate with `count` multipliers from outside, dense or sparse, or with None."""
        first: Any = self.problem.losses[0]
        if given is None or first.listed:
            return replace(
                iterate, multipliers=given.toarray() if issparse(given) else given, support=None
            )
        sparse = coo_array(given)
        support = first.at_places(sparse.coords[-1].astype(np.intp))
        return replace(iterate, multipliers=sparse.data.astype(float), support=support)

    def shown_multipliers(self, iterate: Iterate) -> Any:
        """The inverse of `with_multipliers`."""
        if iterate.support is None:
            return iterate.multipliers if self.count else None
        places = self.problem.losses[0].places(iterate.support)  # type: ignore[attr-defined]
        return coo_array((iterate.multipliers, (places,)), shape=(self.count,))

    def concluded(self, result: Result) -> Result:
        """The last word on a result, before a user gets it."""
        return result

    def solution_of(self, formulation: Formulation) -> Iterate:
        """The point at which one of CVXPY's solvers has left the model's program."""
        threshold = 0.0 if formulation.threshold is None else float(formulation.threshold.value)
        point = Iterate(self.inward(formulation.W.value), threshold=threshold)
        prices = None if formulation.priced is None else formulation.priced.dual_value
        return self.with_multipliers(point, None if prices is None else np.ravel(prices))
