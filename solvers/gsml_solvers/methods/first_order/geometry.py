"""Where a first-order method steps: whitened coordinates, and a Bregman divergence in them."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import wrightomega

from gsml_solvers.arrays import Array
from gsml_solvers.core.cone import Cone
from gsml_solvers.core.metric import Explicit, Factored, Iterate, Metric
from gsml_solvers.core.penalty import Form, Penalty, off_the_barrier
from gsml_solvers.core.problem import Problem
from gsml_solvers.linalg.psd import EPSILON, positive_factor, symmetric_part, whiten
from gsml_solvers.methods.first_order.divergences import BURG, FROBENIUS, VON_NEUMANN
from gsml_solvers.operators.listed import Listed

# The divergence is that of V + sI, with s this share of V's norm. Without it no eigenvalue could
# reach zero, and under Burg's a useless one would fall only as 1 / t.
_SHIFTS = {FROBENIUS: 0.0, VON_NEUMANN: 1e-6, BURG: 1e-2}
_IDLE_WEIGHT = 0.01  # of the mean multiplier, so that an idle comparison can come back


class Point(NamedTuple):
    """A matrix V with its mirror image psi'(V), and the threshold mu."""

    metric: Metric
    matrix: Array
    image: Array
    threshold: float

    def margins(self, comparisons: Listed) -> Array:
        margins, signs = comparisons.margins(self.metric), comparisons.signs
        return margins if signs is None else margins + self.threshold * signs


class Geometry:
    """The problem in V, with W = B V B'. `first` is `start` in these coordinates.

    B whitens the comparisons, as `multipliers` weigh them; without `whitened` it is the identity.
    `step` takes the prox of the cone, of the linear penalty and, where there is a formula, of the
    barrier and of |W|^2. The rest of the penalty, `terms`, is left to the method.
    """

    def __init__(
        self,
        problem: Problem,
        divergence: int,
        start: Iterate,
        multipliers: Array | None,
        whitened: bool = True,
    ) -> None:
        self.problem, self.divergence, self.whitened = problem, divergence, whitened
        identity = np.eye(problem.dimension)
        if multipliers is None or not 0 < np.abs(multipliers).sum() < math.inf:
            multipliers = np.full(problem.count, problem.loss.weights)
        total = np.abs(multipliers).sum() or 1.0
        weights = self.weights = np.abs(multipliers) + _IDLE_WEIGHT * total / max(problem.count, 1)
        basis = self.basis = _whitening(problem, weights) if whitened else identity
        self.comparisons = problem.comparisons.mapped(basis)
        self.cost, self._squares = basis.T @ problem.cost @ basis, basis.T @ basis

        self.terms: list[tuple[float, Penalty]] = list(problem.other_terms)
        self.barrier = problem.form.barrier
        # A barrier keeps even a merely symmetric W positive definite.
        self._spectral = is_spectral(problem.cone) or bool(self.barrier and problem.cone.rotates)
        if self.barrier and not self._spectral:
            self.terms.append((self.barrier, Form(barrier=1.0)))
            self.barrier = 0.0
        self.unconstrained = not (problem.cone.definite or self.barrier)
        self.implicit = whitened and self.unconstrained and bool(problem.form.square)
        if self.implicit:
            values, self._axes = np.linalg.eigh(self._squares)
            self._curvatures = 2 * problem.form.square * np.outer(values, values)

        self.lengths = np.array(self.comparisons.distances(identity))  # |x_ij|^2 and |x_ik|^2
        # At V = unit I a typical distance is one.
        self.unit = 1 / (weights @ self.lengths.sum(axis=0) / total or 1.0)
        V = start.metric.mapped(np.linalg.inv(basis).T.astype(float)).matrix()
        if not V.any() and (whitened or divergence != FROBENIUS):
            V = self.unit * identity
        values, vectors = np.linalg.eigh(V)
        norm = max(np.abs(values).max(), self.unit)
        self.shift = 0.0 if self.barrier else _SHIFTS[divergence] * norm
        threshold = max(start.threshold, problem.lowest_threshold)
        if divergence == FROBENIUS:
            self.first = Point(projected(problem, V, basis), V, V, threshold)
        else:
            values = np.maximum(values, EPSILON * norm)
            self.first = self._point(values, vectors, threshold)
        # |V|^2 in the divergence's local norm at V.
        self.size = max(np.sum(np.abs(values + self.shift) ** divergence), self.unit**divergence)

    def outer(self, V: Array) -> Array:
        """W."""
        return self.basis @ V @ self.basis.T

    def iterate(self, point: Point) -> Iterate:
        return Iterate(point.metric.mapped(self.basis.T), threshold=point.threshold)

    def square_slope(self, V: Array) -> Array | float:
        """The gradient of the penalty's |W|^2."""
        square = self.problem.form.square
        return 2 * square * self._squares @ V @ self._squares if square else 0.0

    def penalty_slope(self, V: Array, slopes: Array | None = None) -> Array:
        """Without the barrier. Those of the `terms` are `slopes` in W, or else are taken at V."""
        slope = self.cost + self.square_slope(V)
        if not self.terms:
            return slope
        if slopes is None:
            W = symmetric_part(self.outer(V))
            slopes = np.array([weight * term.slope(W) for weight, term in self.terms])
        return slope + self.basis.T @ symmetric_part(slopes.sum(axis=0)) @ self.basis

    def step(self, point: Point, gradient: Array, rise: float, eta: float) -> Point | None:
        """The U in the cone that minimises B(U, V) + eta <gradient, U> - eta barrier log det U.

        The threshold goes up by eta `rise`. None if there is no such U, or it overflows.
        """
        if self.implicit:  # the slope of |W|^2 is taken where the step ends, which is its prox
            turned = self._axes.T @ gradient @ self._axes / (1 + eta * self._curvatures)
            gradient = self._axes @ turned @ self._axes.T
        image, cone, barrier = point.image - eta * gradient, self.problem.cone, eta * self.barrier
        if not np.isfinite(image).all():
            return None
        threshold = max(float(point.threshold + eta * rise), self.problem.lowest_threshold)
        if not self._spectral:  # so the divergence is Frobenius
            metric = projected(self.problem, image, self.basis)
            return Point(metric, U := metric.matrix(), U, threshold)
        images, vectors = (
            np.linalg.eigh(image) if cone.rotates else (np.diag(image), np.eye(len(image)))
        )
        if self.divergence == FROBENIUS:
            values = off_the_barrier(images, barrier) if barrier else images
        elif self.divergence == VON_NEUMANN:
            values = barrier / wrightomega(np.log(barrier) - images) if barrier else np.exp(images)
            values = np.maximum(values, np.finfo(float).tiny)
        else:
            values = np.where(images < 0, -(1 + barrier) / images, np.inf)
        if not np.isfinite(values).all():
            return None
        return self._point(np.maximum(values - self.shift, 0), vectors, threshold)

    def _point(self, values: Array, vectors: Array, threshold: float) -> Point:
        factor = (vectors * np.sqrt(values)).T[values != 0]
        matrix, shifted = factor.T @ factor, values + self.shift
        if self.divergence == FROBENIUS:
            return Point(Factored(factor), matrix, matrix, threshold)
        images = np.log(shifted) if self.divergence == VON_NEUMANN else -1 / shifted
        return Point(Factored(factor), matrix, (vectors * images) @ vectors.T, threshold)


def is_spectral(cone: Cone) -> bool:
    """Whether the cone's nearest member, under any divergence, is a function of a spectrum."""
    return cone.factored or cone.count(2) == 2


def projected(problem: Problem, matrix: Array, basis: Array | None = None) -> Metric:
    """The nearest V with BVB' in the problem's cone, for the `basis` of a `Geometry`, or I."""
    if problem.cone.factored:
        return Factored(positive_factor(matrix))
    scales = np.ones(len(matrix)) if basis is None else np.diag(basis)
    return Explicit(
        problem.cone.project_scaled(symmetric_part(matrix), 1 / np.outer(scales, scales))
    )


def _whitening(problem: Problem, weights: Array) -> Array:
    """A basis in which the terms of the gradient, so weighted, are of one size along every
    direction, as far as the cone allows a change of coordinates."""
    comparisons, form, cone = problem.comparisons, problem.form, problem.cone
    weights = np.broadcast_to(weights, len(comparisons.triplets))
    spread, total = comparisons.spread(weights), weights.sum() or 1.0
    others = sum(weight for weight, _ in problem.other_terms) + math.sqrt(form.square * total)
    # The last term keeps the sum definite where rounding in the first would hide the others.
    sizes = spread + form.gram.matrix(len(spread)) + np.diag(others + 1e-10 * np.diag(spread))
    if cone.rotates:
        return np.hstack(whiten(sizes / total))
    return np.diag(np.sqrt(total / np.where(np.diag(sizes) != 0, np.diag(sizes), total)))
