"""Fewer features for wide data: W need not leave the span of the points.

No rank is estimated, so a feature on a tiny scale is never mistaken for rounding.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.linalg import lu, solve_triangular

from gsml_solvers.arrays import Array
from gsml_solvers.core.problem import Problem
from gsml_solvers.linalg.accurate import accurate_embedding
from gsml_solvers.presolve.reduction import Coordinates, Reduced
from gsml_solvers.presolve.rotation import rotated, rotates

_NARROW = 200  # features, up to which whitening is cheap in the user's own coordinates


def to_span(problem: Problem) -> Reduced:
    """Drop the directions outside the span of the points, if there are any for a plain reason."""
    if not (rotates(problem) and _zero_is_best(problem)):
        return None
    points = problem.comparisons.points
    spanned = min(int((points != points[:1]).any(axis=0).sum()), len(points))
    return rotated(problem, _span_of(points)) if 0 < spanned < problem.dimension else None


def to_span_with_penalty(problem: Problem) -> Reduced:
    """The same for an L that is made of points too, before whitening forms its D x D factor."""
    if (points := _spanning_points(problem)) is None or not problem.form.gram.terms:
        return None
    # Each distinct point is moved once, so that its copies stay equal.
    distinct = list({row.tobytes(): row for part in points for row in part + 0.0}.values())
    if not 1 < len(distinct) <= problem.dimension / 2:
        return None
    form: Any = problem.form * (1 / problem.gamma)  # each of its terms has `points`
    has_no_units = problem.cone.factored and not (form.gram.ridge or form.curved)
    reduce = _by_choice if has_no_units else _by_rotation
    images, coordinates = reduce(np.array(distinct))
    places = {row.tobytes(): place for place, row in enumerate(distinct)}

    def moved(part: Array) -> Array:
        return images[[places[row.tobytes()] for row in part + 0.0]]

    terms = tuple(
        (weight, replace(term, points=moved(term.points))) for weight, term in form.gram.terms
    )
    penalty = replace(form, gram=replace(form.gram, terms=terms))
    return problem.having(problem.comparisons.on(moved(points[0])), penalty), coordinates


def working_dimension(problem: Problem) -> int:
    """The number of features that the two reductions above leave, roughly."""
    points = _spanning_points(problem)
    spanned = problem.dimension if points is None else max(map(len, points))
    worthwhile = (2 if problem.form.gram.terms else 1) * spanned <= problem.dimension
    return spanned if worthwhile else problem.dimension


def _zero_is_best(problem: Problem) -> bool:
    form = problem.form
    return not form.barrier and (problem.cone.definite or not form.gram.ridge)


def _spanning_points(problem: Problem) -> list[Array] | None:
    """Those of the comparisons and of L, if features are many and W is zero off their span."""
    form, plain = problem.form, len(problem.terms) == 1
    if not (plain and problem.cone.rotates and form.linear is None and _zero_is_best(problem)):
        return None
    points = [
        problem.comparisons.points,
        *(getattr(term, "points", None) for _, term in form.gram.terms),
    ]
    known = [part for part in points if part is not None]
    return known if len(known) == len(points) and problem.dimension > _NARROW else None


def _span_of(points: Array) -> Array:
    widths = np.ptp(points, axis=0)
    varying = np.flatnonzero(widths)
    basis = np.zeros((len(widths), min(len(points), len(varying))))
    if len(varying) <= len(points):
        basis[varying, np.arange(len(varying))] = 1
    else:
        # Householder QR keeps small features accurate if the large ones come first.
        varying = varying[np.argsort(-widths[varying], kind="stable")]
        basis[varying] = np.linalg.qr(points[:, varying].T)[0]
    return basis


def _by_rotation(points: Array) -> tuple[Array, Coordinates]:
    basis = _span_of(points)
    return accurate_embedding(points, basis), Coordinates(basis, basis.T)


def _by_choice(points: Array) -> tuple[Array, Coordinates]:
    """Keep some features, of which all the others are combinations.

    If the points are of low rank, a rotation leaves columns of pure rounding, and with no ridge to
    price them they pass for features. A choice rounds nothing.
    """
    varying = np.flatnonzero(np.ptp(points, axis=0))
    widths = np.ptp(points[:, varying], axis=0)[:, None]
    features = (points[1:, varying] - points[0, varying]).T / widths
    places, lower, _ = lu(features, p_indices=True)
    count = lower.shape[1]
    chosen = np.argsort(places)[:count]
    mixtures = solve_triangular(lower[:count], lower[places].T, lower=True, trans="T")
    # For the sake of new points, the way back spreads W over all the features again.
    span = np.linalg.qr(features)[0]
    basis, cobasis = np.zeros((points.shape[1], count)), np.zeros((count, points.shape[1]))
    basis[varying] = span @ (span[chosen] * widths[chosen]).T / widths
    cobasis[:, varying] = mixtures * widths.T / widths[chosen]
    return points[:, varying[chosen]], Coordinates(basis, cobasis)
