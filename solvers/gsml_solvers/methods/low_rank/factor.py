"""A PSD block as W = F'F, after Burer and Monteiro, with its slack as a D x D matrix."""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
from numpy.linalg import norm
from scipy.linalg import lapack, orth

from gsml_solvers.arrays import Array
from gsml_solvers.core.metric import Explicit, Factored, Metric
from gsml_solvers.core.problem import Problem
from gsml_solvers.core.term import Term
from gsml_solvers.linalg.psd import (
    is_positive_definite,
    rough_eigh,
    symmetric_part,
)
from gsml_solvers.methods.low_rank.kronecker import FeatureBasis
from gsml_solvers.methods.low_rank.parametrisation import Parametrisation, Weighted
from gsml_solvers.methods.low_rank.precision import RunningScatter, working_precision
from gsml_solvers.methods.low_rank.slack import Slack
from gsml_solvers.operators.listed import embed
from gsml_solvers.threads import product


class Factor(Parametrisation):
    """Operators that are made of points act on their embeddings, and the others on W itself."""

    basis: FeatureBasis | None = None

    def __init__(self, problem: Problem, b: int, terms: Sequence[Term], value: Metric) -> None:
        self.form, self.cone, self.cost = problem.forms[b], problem.blocks[b].cone, problem.costs[b]
        self.factor, self.operators = value.factor, [t.maps[b] for t in terms if b in t.maps]
        self.constrains = [term.is_constraint for term in terms if b in term.maps]
        exact = {id(op.points): op.points for op in self.operators if op.points is not None}
        self.points = {key: working_precision(points) for key, points in exact.items()}
        self.running = [RunningScatter(op, self.points.get(id(op.points))) for op in self.operators]
        self.rank_adapts = not self.form.barrier

        # The slope of the penalties at I: the slack with all losses at rest, which sets its unit.
        identity = np.eye(value.dimension)
        resting = self.cost if self.form.linear is None else self.form.gram.matrix(len(identity))
        for k in problem.penalty_terms(b):
            resting = resting - problem.terms[k].loss.multipliers(identity.ravel()).reshape(
                identity.shape
            )
        self.reference = self.resting = symmetric_part(resting)

    def value(self) -> Factored:
        return Factored(self.factor)

    def discounted(self) -> float:
        if self.form.curved or self.cone.cap < np.inf:
            return 0.0
        return float(np.vdot(self.factor @ self.reference, self.factor))

    def survey(self, centres: Weighted, objective: float, noise: float) -> tuple[float, float]:
        self.factor = factor = self.value().principal().factor
        unit = max(float(np.diag(self.resting).max()), 0.0)
        trace = float(np.vdot(factor, factor))
        pairs = zip(self.running, centres, strict=True)
        scatters = [running.moved_to(centre, noise * unit) for running, (_, centre) in pairs]
        Z = self.fixed = self.cost - self.discount * self.reference - sum(scatters)
        if self.form.square:
            Z = Z + 2 * self.form.square * factor.T @ factor
        if barrier := self.form.barrier:
            # Z should be `barrier` times the inverse of W, which stands in for it.
            squares = np.sum(factor**2, axis=1)  # of orthogonal rows
            self.inverse = factor.T / squares
            self.slack = Slack(Z, barrier / squares, factor.T / np.sqrt(squares), 0.0)
            ratios = np.linalg.eigvalsh(factor @ Z @ factor.T / barrier).clip(1e-9)
            return min(1.0, barrier * np.sum(ratios - 1 - np.log(ratios)) / objective), 0.0
        # A constraint that holds W back weighs as a penalty does.
        held = sum(np.vdot(factor @ S, factor) for S in compress(scatters, self.constrains))
        unit -= held / trace if held < 0 else 0.0
        if self.form.square:
            unit = float(norm(Z + sum(scatters)) or norm(Z))
        elif not self.resting.any():
            unit = max(unit, 0.1 * objective / trace) if trace else float(norm(Z))
            self.reference = unit * self._seen
        self.slack = Slack(Z, *rough_eigh(Z, noise * unit), unit or 1.0)
        return -self.slack.values[0] / self.slack.unit, abs(float(np.vdot(factor @ Z, factor)))

    @cached_property
    def _seen(self) -> Array:
        """The projection on the directions that any term reads. In others, a discount would pay
        W to grow without end."""
        rng = np.random.default_rng(0)
        scatters = (operator.scatter(rng.random(len(operator))) for operator in self.operators)
        basis = orth(sum(scatters, 0 * self.resting), 1e-10)
        return basis @ basis.T

    def begin(self) -> Array:
        kept, wanted = self.factor, self.factor[:0]
        if self.rank_adapts:
            kept = self.slack.pruned(kept)
            wanted = self.slack.wanted(kept)
        if len(wanted) and self.points:
            # Each row gets the weight of its own Newton step: its slope over its variance squared.
            axes = wanted.T / norm(wanted, axis=1)
            variances = sum(np.var(X @ axes.astype(X.dtype), axis=0) for X in self.points.values())
            variances = np.maximum(variances, 1e-12 * np.max(variances) or 1.0)
            wanted = wanted * (variances.min() / variances)[:, None]
        self.factor = np.vstack([kept, 0 * wanted])
        self.embedded = {key: embed(points, self.factor) for key, points in self.points.items()}
        self.pressed = product(self.factor, self.fixed)
        precision = np.result_type(np.float32, *self.points.values()) if self.points else float
        self.fixed = self.fixed.astype(precision, copy=False)  # for changes of the factor
        return np.append(0 * kept, wanted)

    def measure(self, operator: Any) -> tuple[Array, Any]:
        if not hasattr(operator, "distances"):
            return super().measure(operator)
        near, far = operator.distances(self.factor)
        return far - near, near + far

    def gradient(self, departures: Weighted) -> Array:
        factor, gradient = self.factor, self.pressed
        for operator, weights in departures:
            if (key := id(operator.points)) in self.points:
                forces = operator.forces(self.embedded[key], weights)
                gradient = gradient - product(self.points[key].T, forces).T[: len(factor)]
            elif weights.any():
                gradient = gradient - product(factor, operator.scatter(weights))
        if self.form.square:
            gradient = gradient + 2 * self.form.square * (factor @ factor.T) @ factor
        if self.form.barrier:
            self.inverse = np.linalg.inv(factor)
            gradient = gradient - self.form.barrier * self.inverse.T
        return 2 * gradient.ravel()

    def entry_curvature(self, curvatures: Weighted) -> float:
        """The weight of |W|^2 that bends as much as the form and the terms without points do."""
        # A few rows bend along a few directions only, which L-BFGS soon learns.
        many = [(op, each) for op, each in curvatures if len(op) >= self.factor.shape[1]]
        squares = (op.squares(each).mean() for op, each in many if op.points is None)
        return self.form.square + sum(squares) / 2

    def preconditioner(self, curvatures: Weighted, fresh: bool) -> Callable[[Array], Array]:
        curved = [op.curved(each) for op, each in curvatures if op.points is not None]
        total = sum(float(each.sum()) for _, each in curved)
        if fresh or self.basis is None:
            # The points' working precision is enough here.
            spreads = (
                op.on(self.points[id(op.points)]).spread(each / total)
                for op, each in curved
                if total
            )
            self.basis = FeatureBasis(sum(spreads, 0 * self.fixed), self.slack)
        return self.basis.preconditioner(self.factor, total, self.entry_curvature(curvatures))

    def aim(self, change: Array) -> None:
        self.change = change = change.reshape(self.factor.shape)
        self.moves = {key: embed(points, change) for key, points in self.points.items()}
        self.pressing = product(change.astype(self.fixed.dtype, copy=False), self.fixed)
        self.cubic = [2 * float(np.vdot(self.pressing, change)), 0.0, 0.0]
        if square := self.form.square:
            cross = self.factor @ change.T
            A, B, C = self.factor @ self.factor.T, cross + cross.T, change @ change.T
            terms = 2 * square * np.sum([B * B + 2 * A * C, 3 * B * C, 2 * C * C], axis=(1, 2))
            self.cubic = (terms + self.cubic).tolist()
        if self.form.barrier:
            self.relative = product(change, self.inverse)

    def line(self, operator: Any) -> tuple[Array, Array]:
        if (key := id(operator.points)) in self.points:
            return operator.along_line(self.embedded[key], self.moves[key])
        cross, square = product(self.factor.T, self.change), self.change.T @ self.change
        return operator.margins(Explicit(cross + cross.T)), operator.margins(Explicit(square))

    def bend(self, step: float) -> float:
        first, second, third = self.cubic
        bend = step * (first + step * (second + step * third))
        if not self.form.barrier:
            return bend
        # With R the change relative to F, log det F rises at the rate tr (I + sR)^-1 R.
        R = self.relative
        lu, pivots, solved, failure = lapack.dgesv(np.eye(len(R)) + step * R, R)
        flips = np.count_nonzero(lu.diagonal() < 0) + np.count_nonzero(pivots != np.arange(len(R)))
        bend += 2 * self.form.barrier * (R.trace() - solved.trace())
        return np.inf if failure or flips % 2 else bend

    def advance(self, step: float) -> None:
        self.factor = self.factor + step * self.change
        self.pressed += step * self.pressing
        for key, moves in self.moves.items():
            self.embedded[key] += moves * moves.dtype.type(step)

    def is_above(self, gradient: Array, tolerance: float) -> bool:
        factor = self.factor
        if self.form.barrier or not len(factor):
            return True
        within = gradient.reshape(factor.shape) @ factor.T  # the gradient is 2 F Z
        within = within + within.T
        room = 4 * (tolerance + self.discount) * self.slack.unit
        within.flat[:: len(factor) + 1] += room * (factor * factor).sum(axis=1)
        return is_positive_definite(within)
