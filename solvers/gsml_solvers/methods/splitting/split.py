"""A problem as a quadratic in a vector x, plus functions of linear images of x, each with a prox.

The images are stacked in one vector: first the scalar `rows` (the margins, the limits, mu), then a
square copy of W for the cone and for each term of the penalty that has no closed form.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from gsml_solvers.arrays import Array
from gsml_solvers.core.metric import Duals, Explicit, Factored, Iterate
from gsml_solvers.core.penalty import Form
from gsml_solvers.core.problem import Problem
from gsml_solvers.linalg.psd import symmetric_part
from gsml_solvers.problems.ranking import RankingProblem

_DENSE_ENTRIES = 200_000  # up to here the rows stay in the cache, and a product beats the sweeps
# Near the root of the machine's precision, where rounding and curvature err equally.
DIFFERENCE = 3e-8


@dataclass(frozen=True, eq=False)
class Copy:
    """W times `scale`, entry by entry, at `place` in the stack."""

    place: slice
    scale: Array
    prox: Callable[[Array, float], Array]


class Split(ABC):
    """Minimise cost'x + sum(curvature x^2) / 2 + the sum of f(image of x).

    `units` holds the size of the data behind each entry of x, and `worth` each row's weight.
    """

    rows: Array  # (R, n)
    cost: Array
    curvature: Array
    units: Array
    worth: Array
    copies: tuple[Copy, ...] = ()

    def forward(self, x: Array) -> Array:
        return self.rows @ x

    def adjoint(self, stack: Array) -> Array:
        return stack @ self.rows

    def copy_weights(self, copy: Copy) -> Array:
        """The diagonal of B'B, for the B that makes this copy."""
        raise NotImplementedError

    def copy_jacobian(self, copy: Copy, stack: Array, step: float) -> Array:
        """B'JB, for the derivative J of the copy's prox."""
        raise NotImplementedError

    @abstractmethod
    def prox_rows(self, values: Array, stiffness: Array) -> Array: ...

    def prox(self, stack: Array, stiffness: Array) -> Array:
        """Each image's prox, at the step one over its stiffness."""
        count, moved = len(self.rows), np.empty(len(stack))
        moved[:count] = self.prox_rows(stack[:count], stiffness[:count])
        for copy in self.copies:
            V = stack[copy.place].reshape(copy.scale.shape).copy()
            moved[copy.place] = np.ravel(copy.prox(V, 1 / stiffness[copy.place.start]))
        return moved

    @abstractmethod
    def vector(self, iterate: Iterate) -> Array: ...

    @abstractmethod
    def iterate(self, x: Array, stack: Array, moved: Array, stiffness: Array) -> Iterate:
        """The guess at which `moved` is the prox of `stack`."""


class VectorSplit(Split):
    def __init__(self, problem: RankingProblem) -> None:
        self.rows, self.cost = problem.differences, np.zeros(problem.dimension)
        self.curvature = np.full(problem.dimension, 2 * problem.gamma)
        self.units = np.sqrt(np.mean(self.rows**2, axis=0) + self.curvature / len(self.rows))
        self.loss, self.worth = problem.loss, np.full(len(self.rows), problem.loss.weights)
        self.worth[self.worth == 0] = self.worth.max()

    def prox_rows(self, values: Array, stiffness: Array) -> Array:
        return self.loss.prox(values, 1 / stiffness)

    def vector(self, iterate: Iterate) -> Array:
        return iterate.metric.factor[0]

    def iterate(self, x: Array, stack: Array, moved: Array, stiffness: Array) -> Iterate:
        return Iterate(Factored(x[None].copy()), (moved - stack) * stiffness)


class MatrixSplit(Split):
    """x holds the entries of W that the cone leaves free, times sqrt 2 off the diagonal, then mu.

    With no cone to give the dual room, the terms of the penalty weigh a share of `tol` less.
    """

    def __init__(self, problem: Problem, tol: float) -> None:
        lighter = 0.0 if problem.cone.definite else min(tol / 10, 1e-4)
        self.problem, comparisons, form = problem, problem.comparisons, problem.form
        dimension, self.count = problem.dimension, len(comparisons)
        self.entries = first, second = problem.cone.entries(dimension)
        self.packing, extra = np.where(first == second, 1.0, np.sqrt(2)), int(problem.has_threshold)
        self.places = first * dimension + second, second * dimension + first

        limits = problem.limits
        self.bounds = np.zeros(0) if limits is None else limits.bounds
        bounded = int(problem.lowest_threshold > -np.inf)
        self.rows = np.zeros((self.count + len(self.bounds) + bounded, len(first) + extra))
        self.rows[: self.count, : len(first)] = comparisons.packed(first, second) * self.packing
        if comparisons.signs is not None:
            self.rows[: self.count, -1] = comparisons.signs
        if limits is not None:
            limit_rows = slice(self.count, self.count + len(self.bounds))
            self.rows[limit_rows, : len(first)] = limits.matrices[:, first, second] * self.packing
        if bounded:  # -mu <= -1, like one more limit
            self.rows[-1, -1], self.bounds = -1.0, np.append(self.bounds, -1.0)
        weights = np.full(self.count, problem.loss.weights)
        typical = weights.mean() if self.count else 1.0
        self.worth = np.append(weights, np.full(len(self.bounds), typical))
        self.swept = self.count * len(first) > max(_DENSE_ENTRIES, 4 * self.count * dimension)

        self.cost = np.append(self._packed(problem.cost), [0.0] * extra)
        self.curvature = np.append(np.full(len(first), 2 * form.square), [0.0] * extra)
        # A feature too faint to matter in the margins takes its unit from the penalty instead.
        pressure = np.abs(np.diag(problem.cost)) + np.sqrt(form.square * self.worth.sum())
        pressure += sum(weight for weight, _ in problem.other_terms)
        sizes = np.diag(comparisons.spread(weights)) + pressure
        sizes = np.where(sizes > 0, sizes, sizes.max() or 1.0) / (weights.sum() or 1.0)
        stretch = np.sqrt(np.outer(sizes, sizes))
        self.units = np.append(stretch[first, second], [1.0] * extra)

        # A norm's slopes have no unit while W has the data's, so its copy takes half of theirs.
        even = float(np.exp(np.log(sizes).mean()))
        between = np.sqrt(even * stretch)
        self.terms = [
            _ScaledProx(term.prox, weight * (1 - lighter), between if term.takes_steps else even)
            for weight, term in problem.other_terms
        ]
        parts: list[tuple[Array, Callable[[Array, float], Array]]] = [
            (np.broadcast_to(term.scale, stretch.shape), term) for term in self.terms
        ]
        if form.barrier:
            parts.append((stretch, Form(barrier=form.barrier).prox))
        self.has_cone = problem.cone.definite and not (form.barrier and problem.cone.factored)
        if self.has_cone:
            parts.append((stretch, lambda V, step: problem.cone.project_scaled(V, stretch)))
        starts = len(self.rows) + dimension**2 * np.arange(len(parts))
        self.copies = tuple(
            Copy(slice(start, start + dimension**2), *part)
            for start, part in zip(starts, parts, strict=True)
        )

    def _packed(self, matrix: Array) -> Array:
        flat = matrix.ravel()
        return (flat[self.places[0]] + flat[self.places[1]]) * (self.packing / 2)

    def _matrix(self, x: Array) -> Array:
        dimension = self.problem.dimension
        flat = np.zeros(dimension**2)
        flat[self.places[0]] = flat[self.places[1]] = x[: len(self.packing)] / self.packing
        return flat.reshape(dimension, dimension)

    def forward(self, x: Array) -> Array:
        W = self._matrix(x)
        if self.swept:
            margins = self.problem.margins(Iterate(Explicit(W), threshold=x[-1]))
            rows = [margins, self.rows[self.count :] @ x]
        else:
            rows = [self.rows @ x]
        return np.concatenate([*rows, *((W * copy.scale).ravel() for copy in self.copies)])

    def adjoint(self, stack: Array) -> Array:
        comparisons, total = self.problem.comparisons, np.zeros((self.problem.dimension,) * 2)
        for copy in self.copies:
            total += stack[copy.place].reshape(total.shape) * copy.scale
        first = self.count if self.swept else 0
        x = stack[first : len(self.rows)] @ self.rows[first:]
        if self.swept:
            total += comparisons.points.T @ comparisons.forces(comparisons.points, stack[:first])
            if comparisons.signs is not None:
                x[-1] += stack[:first] @ comparisons.signs
        x[: len(self.packing)] += self._packed(total)
        return x

    def copy_weights(self, copy: Copy) -> Array:
        return np.append(copy.scale[self.entries] ** 2, [0.0] * self.problem.has_threshold)

    def copy_jacobian(self, copy: Copy, stack: Array, step: float) -> Array:
        """By forward differences, as a part need not know its derivative."""
        V, count = stack[copy.place].reshape(copy.scale.shape), len(self.packing)
        base, length = copy.prox(V.copy(), step), DIFFERENCE * (np.abs(V).max() or 1.0)
        jacobian = np.zeros((len(self.cost),) * 2)
        for entry, (row, column) in enumerate(zip(*self.entries, strict=True)):
            nearby = V.copy()
            nearby[[row, column], [column, row]] += length / self.packing[entry]
            jacobian[entry, :count] = self._packed(copy.prox(nearby, step) - base) / length
        scale = np.sqrt(self.copy_weights(copy))
        return symmetric_part(jacobian) * np.outer(scale, scale)

    def prox_rows(self, values: Array, stiffness: Array) -> Array:
        count = self.count
        margins = self.problem.loss.prox(values[:count], 1 / stiffness[:count])
        return np.append(margins, np.minimum(values[count:], self.bounds))

    def vector(self, iterate: Iterate) -> Array:
        packed = self._packed(iterate.metric.matrix())
        return np.append(packed, [iterate.threshold] * self.problem.has_threshold)

    def iterate(self, x: Array, stack: Array, moved: Array, stiffness: Array) -> Iterate:
        problem, slopes = self.problem, (stack - moved) * stiffness

        def square(vector: Array, copy: Copy) -> Array:
            return vector[copy.place].reshape(copy.scale.shape)

        probes = tuple(
            term.probe(square(moved, copy), square(slopes, copy))
            for copy, term in zip(self.copies, self.terms, strict=False)
        )
        W, slack = self._matrix(x), None
        if len(self.copies) > len(probes):
            W = symmetric_part(square(moved, self.copies[-1]) / self.copies[-1].scale)
        if self.has_cone:
            slack = -square(slopes, self.copies[-1]) * self.copies[-1].scale
        prices = slopes[self.count :][: len(problem.limits.bounds)] if problem.limits else None
        threshold = float(x[-1]) if problem.has_threshold else 0.0
        duals = Duals(probes, prices, slack)
        return Iterate(Explicit(W), -slopes[: self.count], threshold, duals=duals)


@dataclass(frozen=True, eq=False)
class _ScaledProx:
    """The prox of V -> weight R(V / scale)."""

    prox: Callable[[Array, Any], Array]
    weight: float
    scale: Any  # a number, or one for each entry

    def __call__(self, V: Array, step: float) -> Array:
        return self.scale * np.asarray(
            self.prox(V / self.scale, step * self.weight / self.scale**2)
        )

    def probe(self, moved: Array, slopes: Array) -> tuple[Array, float]:
        """The (V, step) at which the unscaled prox gives this point and these slopes."""
        W, slope = moved / self.scale, slopes * self.scale / self.weight
        step = float((np.abs(W).max() or 1.0) / (np.abs(slope).max() or 1.0))
        return W + step * slope, step
