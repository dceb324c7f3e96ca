"""Coordinates in which L is the identity, or a diagonal of ones and zeros."""

from dataclasses import replace

import numpy as np

from gsml_solvers.arrays import Array
from gsml_solvers.core.gram import Entries, Gram
from gsml_solvers.core.penalty import Form
from gsml_solvers.core.problem import Problem
from gsml_solvers.linalg.accurate import ROUNDING, SUSPECT, accurate_product, column_sizes
from gsml_solvers.operators.listed import Listed
from gsml_solvers.presolve.reduction import Coordinates, Reduced


def whiten_penalty(problem: Problem) -> Reduced:
    """Directions that L does not penalise come last; those in which no points differ are dropped."""
    form, comparisons = problem.form, problem.comparisons
    trace_alone = not (form.curved or problem.other_terms or problem.limits) and form.linear is None
    if not (trace_alone and problem.cone.factored and form.gram.terms):
        return None
    gram = form.gram * (1 / problem.gamma)
    root = gram.root(problem.dimension)
    units = np.linalg.norm(root, axis=0)
    paid, null = _split(root, np.diag(1 / np.where(units > 0, units, 1.0)), SUSPECT)
    if null.size:
        null = _apart(gram, paid, null)
        null, idle = varying(comparisons, null, sides=(0, 1))
        faint, null = _split(root, null / np.maximum(units @ np.abs(null), 1e-300), 2 * ROUNDING)
        paid = np.hstack([paid, faint])
    else:
        idle = null

    # The factor has rounding of its own. What is left to whiten is well-conditioned.
    values, vectors = np.linalg.eigh(gram.within(paid))
    sound = values > 1e-2
    polish = vectors[:, sound] / np.sqrt(values[sound])
    null = np.hstack([null, paid @ vectors[:, ~sound]])
    basis = np.hstack([paid @ polish, null])
    sizes = np.maximum(units, column_sizes(comparisons.points))
    whole = np.hstack([basis, idle]) * (sizes := np.where(sizes > 0, sizes, 1.0))[:, None]
    lengths = np.linalg.norm(whole, axis=0)
    cobasis = (np.linalg.pinv(whole / lengths, 0) * sizes / lengths[:, None])[: basis.shape[1]]
    points = accurate_product(comparisons.points, paid) @ polish
    penalty = Form.trace()
    if null.size:
        points = np.hstack([points, accurate_product(comparisons.points, null)])
        diagonal = np.repeat([1.0, 0.0], [polish.shape[1], null.shape[1]])
        penalty = Form(Gram.of(Entries(np.diag(diagonal))))
    elif not basis.size:
        basis, points = np.zeros((len(basis), 1)), np.zeros((len(points), 1))
        cobasis = basis.T
    whitened = replace(problem, comparisons=replace(comparisons, points=points), penalty=penalty)
    return whitened, Coordinates(basis, cobasis)


def _split(root: Array, basis: Array, least: float) -> tuple[Array, Array]:
    """The directions in `basis` that `root` stretches by more than `least`, whitened; the rest."""
    image = accurate_product(root, basis)
    # Zero columns are set aside, so that their null vectors are exact.
    active = image.any(axis=0)
    _, lengths, directions = np.linalg.svd(image[:, active])
    seen, turned = int(np.sum(lengths > least)), basis[:, active] @ directions.T
    return turned[:, :seen] / lengths[:seen], np.hstack([turned[:, seen:], basis[:, ~active]])


def _apart(gram: Gram, paid: Array, null: Array) -> Array:
    """`null` less the traces of `paid` that rounding left in it."""
    count = paid.shape[1]
    return null - paid @ gram.within(np.hstack([paid, null]))[:count, count:]


def varying(
    comparisons: Listed, basis: Array, sides: tuple[int, ...], rounding: float = ROUNDING
) -> tuple[Array, Array]:
    """Split `basis` into the directions along which these sides (0 near, 1 far) differ by more
    than rounding, and the rest. Each comes scaled so that its terms sum to one."""
    if not basis.size:
        return basis, basis
    ends, count = comparisons.ends(), len(comparisons.points)
    keys = np.unique([ends[2 * side] * count + ends[2 * side + 1] for side in sides])
    first, second = np.divmod(keys, count)
    magnitude = column_sizes(comparisons.points) @ np.abs(basis)
    basis = basis / np.where(magnitude > 0, magnitude, 1.0)
    embedded = accurate_product(comparisons.points, basis)
    triangle = np.linalg.qr(embedded[first] - embedded[second], mode="r")
    _, lengths, directions = np.linalg.svd(triangle)
    seen = int(np.sum(lengths > rounding * max(np.sqrt(len(keys)), lengths.max(initial=0.0))))
    if seen in (0, len(directions)):
        directions = np.eye(len(directions))
    return basis @ directions[:seen].T, basis @ directions[seen:].T
