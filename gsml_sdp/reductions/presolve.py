"""A change of coordinates in which L is the identity and no dimension is wasted."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gsml_sdp.reductions.singular import whiten_regulariser
from gsml_solvers.arrays import Array, Mask
from gsml_solvers.core.metric import Iterate, Metric
from gsml_solvers.core.problem import Certifiable, Problem
from gsml_solvers.operators.impostors import ImpostorProblem
from gsml_solvers.regularisers import Entrywise, Trace
from gsml_solvers.special import XingProblem


@dataclass(frozen=True, eq=False)
class Reduction:
    """`problem` has the optimum of `original`, with points x @ basis and the comparisons `kept`.

    The others are satisfied at no cost by the directions `free`. None means no change.
    """

    original: Certifiable
    problem: Certifiable
    basis: Array | None = None  # (D, d)
    cobasis: Array | None = None  # (d, D), with x = x @ basis @ cobasis on the differences
    kept: Mask | None = None
    free: Array | None = None  # (f, D)

    def forward(self, iterate: Iterate) -> Iterate:
        """A guess for the original problem, as one for the reduced."""
        if self.kept is not None and iterate.multipliers is not None:
            iterate = replace(iterate, multipliers=iterate.multipliers[self.kept])
        if self.cobasis is None:
            return iterate
        return replace(iterate, metric=iterate.metric.mapped(self.cobasis.T))

    def back(self, iterate: Iterate) -> Iterate:
        """An answer to the reduced problem, as one to the original."""
        if self.basis is not None:
            iterate = replace(iterate, metric=iterate.metric.mapped(self.basis.T))
        if self.kept is not None and iterate.multipliers is not None:
            multipliers = np.zeros(len(self.kept))
            multipliers[self.kept] = iterate.multipliers
            iterate = replace(iterate, multipliers=multipliers)
        if self.free is not None:
            iterate = replace(iterate, metric=self._with_free_directions(iterate.metric))
        return replace(iterate, metric=iterate.metric.principal())

    def reweighted(self, gamma: float) -> Reduction | None:
        """The same reduction at another gamma; None where gamma has shaped the reduction."""
        problems: list[Certifiable] = []
        for problem in (self.original, self.problem):
            if not isinstance(problem, Problem | ImpostorProblem) or isinstance(
                problem, XingProblem
            ):
                return None
            regulariser: Any = replace(problem.regulariser, gamma=gamma)
            if isinstance(regulariser, Trace) and regulariser.anchor is not None:
                return None
            problems.append(replace(problem, regulariser=regulariser))
        return replace(self, original=problems[0], problem=problems[1])

    def _with_free_directions(self, metric: Metric) -> Metric:
        assert isinstance(self.original, Problem)
        assert self.kept is not None
        assert self.free is not None
        dropped = self.original.comparisons.subset(~self.kept)
        # Aim at a margin of two, so that rounding leaves no loss behind.
        multiple = np.max((2 - dropped.margins(metric)) / dropped.margins(Metric(self.free)))
        if multiple <= 0:
            return metric
        return Metric(np.vstack([metric.factor, np.sqrt(multiple) * self.free]))


def presolve(original: Certifiable) -> Reduction:
    if isinstance(original, ImpostorProblem):
        star = presolve(original.star())
        assert isinstance(star.problem, Problem)
        return Reduction(original, original.like(star.problem), star.basis, star.cobasis)
    if not isinstance(original, Problem) or isinstance(original.regulariser, Entrywise):
        return Reduction(original, original)
    regulariser, comparisons = original.regulariser, original.comparisons
    if not isinstance(regulariser, Trace) or regulariser.L is None:
        span = _span(comparisons.points)
        if span is None:
            return Reduction(original, original)
        return Reduction(
            original, replace(original, comparisons=comparisons.mapped(span)), span, span.T
        )

    split = whiten_regulariser(original, regulariser.L)
    problem, basis, cobasis = split.problem, split.basis, split.cobasis
    if not split.unpenalised and (span := _span(problem.comparisons.points)) is not None:
        problem = replace(problem, comparisons=problem.comparisons.mapped(span))
        basis, cobasis = basis @ span, span.T @ cobasis
    if isinstance(problem, XingProblem):
        # Below the top eigenvalue of the scatter, which makes the hinge an exact penalty.
        gamma = float(problem.margins(problem.origin()).sum()) / (2 * problem.dimension)
        problem = replace(problem, regulariser=Trace(gamma))
    return Reduction(original, problem, basis, cobasis, split.kept, split.free)


def _span(points: Array) -> Array | None:
    """Orthonormal columns that span the points, if fewer than D do so for a plain reason.

    No rank is estimated, so a feature on a tiny scale is never mistaken for rounding.
    """
    count, dimension = points.shape
    varying = np.flatnonzero(np.ptp(points, axis=0))
    if not len(varying) or (len(varying) == dimension and dimension <= count):
        return None
    basis = np.zeros((dimension, min(count, len(varying))))
    if len(varying) <= count:
        basis[varying, np.arange(len(varying))] = 1
    else:
        # Householder QR keeps small features accurate if the large ones come first.
        varying = varying[np.argsort(-np.ptp(points[:, varying], axis=0), kind="stable")]
        basis[varying] = np.linalg.qr(points[:, varying].T)[0]
    return basis
