"""Rotations of the features, for the problems whose parts they leave alone."""

from dataclasses import replace

import numpy as np
from scipy.linalg import qr

from gsml_solvers.arrays import Array
from gsml_solvers.core.problem import Problem
from gsml_solvers.linalg.accurate import accurate_embedding
from gsml_solvers.linalg.psd import EPSILON, triangular_root, unit_diagonal
from gsml_solvers.presolve.reduction import Coordinates, Reduced

_NARROW = 200  # features, up to which whitening is cheap in the user's own coordinates
_HARMLESS = 1e-9  # rounding in the scatter, as a share of gamma
_DEPENDENT = 1e-4  # the least eigenvalue of the correlations below which a rotation gains digits


def _rotates(problem: Problem) -> bool:
    plain = not problem.other_terms and problem.limits is None
    return plain and problem.cone.rotates and problem.form.spectral


def _rotated(problem: Problem, basis: Array) -> Reduced:
    # The form stands in for the penalty, which may hold arrays of the old size.
    penalty, comparisons = problem.form * (1 / problem.gamma), problem.comparisons.mapped(basis)
    return replace(problem, comparisons=comparisons, penalty=penalty), Coordinates(basis, basis.T)


def to_span(problem: Problem) -> Reduced:
    """Drop the directions outside the span of the points, if there are any for a plain reason.

    No rank is estimated, so a feature on a tiny scale is never mistaken for rounding.
    """
    if not (_rotates(problem) and _zero_is_best(problem)):
        return None
    basis = _span_of(problem.comparisons.points)
    return None if basis is None else _rotated(problem, basis)


def to_span_with_penalty(problem: Problem) -> Reduced:
    """The same for an L that is made of points too, before whitening forms its D x D factor."""
    if (points := _spanning_points(problem)) is None or not problem.form.gram.terms:
        return None
    # Each distinct point is rotated once, so that its copies stay equal.
    distinct = list({row.tobytes(): row for part in points for row in part + 0.0}.values())
    if 2 * len(distinct) > problem.dimension or (basis := _span_of(np.array(distinct))) is None:
        return None
    images = accurate_embedding(np.array(distinct), basis)
    places = {row.tobytes(): place for place, row in enumerate(distinct)}

    def moved(part: Array) -> Array:
        return images[[places[row.tobytes()] for row in part + 0.0]]

    form = problem.form * (1 / problem.gamma)
    terms = tuple((weight, term.moved(moved)) for weight, term in form.gram.terms)
    penalty = replace(form, gram=replace(form.gram, terms=terms))
    comparisons = replace(problem.comparisons, points=moved(points[0]))
    return replace(problem, comparisons=comparisons, penalty=penalty), Coordinates(basis, basis.T)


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
    form, plain = problem.form, not problem.other_terms and problem.limits is None
    if not (plain and problem.cone.rotates and form.linear is None and _zero_is_best(problem)):
        return None
    points = [problem.comparisons.points, *(term.spanning for _, term in form.gram.terms)]
    known = [part for part in points if part is not None]
    return known if len(known) == len(points) and problem.dimension > _NARROW else None


def _span_of(points: Array) -> Array | None:
    (count, dimension), widths = points.shape, np.ptp(points, axis=0)
    varying = np.flatnonzero(widths)
    if not len(varying) or len(varying) == dimension <= count:
        return None
    basis = np.zeros((dimension, min(count, len(varying))))
    if len(varying) <= count:
        basis[varying, np.arange(len(varying))] = 1
    else:
        # Householder QR keeps small features accurate if the large ones come first.
        varying = varying[np.argsort(-widths[varying], kind="stable")]
        basis[varying] = np.linalg.qr(points[:, varying].T)[0]
    return basis


def to_principal_axes(problem: Problem) -> Reduced:
    """Rounding errs in proportion to each feature. So a small direction that lies across large
    features is lost, unless it is made a feature of its own."""
    points = problem.comparisons.points
    variances = np.einsum("nd,nd->d", points, points) / len(points)
    total = np.sum(np.broadcast_to(problem.loss.weights, len(problem.comparisons)))
    if not _rotates(problem) or EPSILON * total * variances.sum() < _HARMLESS * problem.gamma:
        return None
    axes = principal_axes(points)
    return None if axes is None else _rotated(problem, axes)


def principal_axes(points: Array) -> Array | None:
    """An orthogonal basis, longest direction first; None if the columns are independent."""
    points = points - points.mean(axis=0)
    correlation, sizes = unit_diagonal(points.T @ points)
    if np.linalg.eigvalsh(correlation)[0] > _DEPENDENT:
        return None
    order, basis = (
        np.argsort(-sizes * points.any(axis=0), kind="stable"),
        np.empty_like(correlation),
    )
    basis[order] = qr(triangular_root(points[:, order]).T, pivoting=True)[0]
    return basis
