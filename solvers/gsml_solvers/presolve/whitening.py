"""Coordinates in which L is the identity, or a diagonal of ones and zeros."""

import numpy as np

from gsml_solvers.arrays import Array, Mask
from gsml_solvers.core.gram import Entries, Gram
from gsml_solvers.core.penalty import Form
from gsml_solvers.core.problem import Problem
from gsml_solvers.linalg.accurate import (
    ROUNDING,
    SUSPECT,
    accurate_embedding,
    accurate_product,
    column_sizes,
)
from gsml_solvers.linalg.psd import principal_axes, triangular_root
from gsml_solvers.operators.listed import Listed
from gsml_solvers.presolve.reduction import Coordinates, Reduced
from gsml_solvers.presolve.rotation import is_plain

_SOUND = 1e-2  # of the unit cost that the factor promised
_AS_GOOD_AS_FREE = 1e-12  # the cost of a unit of distance, beside the cheapest that is paid


def whiten_penalty(problem: Problem) -> Reduced:
    """Directions that L does not penalise come last, or go if no points differ in them."""
    form, comparisons = problem.form, problem.comparisons
    trace_alone = is_plain(problem) and not form.curved and form.linear is None
    if not (trace_alone and problem.cone.factored and form.gram.terms):
        return None
    gram = form.gram * (1 / problem.gamma)
    root = gram.root(problem.dimension)
    units, sizes = np.linalg.norm(root, axis=0), column_sizes(comparisons.points)
    scales, used = np.diag(1 / np.where(units > 0, units, 1.0)), units + sizes > 0
    # Blank features are common, and need none of the care that the other null directions do.
    (paid, null), blank = _split(root, scales[:, used], SUSPECT), scales[:, ~used]
    if null.size or len(gram.terms) > 1:  # a given L's factor may show a cost that is not there
        values, vectors = np.linalg.eigh(gram.within(paid))
        sound = values > _SOUND
        paid, null = (
            paid @ vectors[:, sound] / np.sqrt(values[sound]),
            np.hstack([null, paid @ vectors[:, ~sound]]),
        )
    idle = null
    if null.size:
        paid, null = _with_faint(gram, comparisons, paid, _with_unit_terms(null, units))
        null = _apart(gram, paid, _orthonormal(null, sizes))
        null = _without_leaks(null, units, sizes > 0)
        null, idle = varying(comparisons, null, sides=(0, 1))
        faint, null = _split(root, _with_unit_terms(null, units), 2 * ROUNDING)
        paid, null = _decorrelated(comparisons, np.hstack([paid, faint]), null)

    paid = _along_the_points(comparisons, paid)
    rough = np.hstack([paid, null])
    change, count = _polish(gram.within(rough), paid.shape[1])
    basis, points = rough @ change, accurate_embedding(comparisons.points, rough) @ change
    cobasis = _inverse(np.hstack([basis, idle, blank]), np.where(used, np.maximum(units, sizes), 1))
    return at_unit_cost(problem, points, basis, cobasis, paid=count)


def at_unit_cost(
    problem: Problem, points: Array, basis: Array, cobasis: Array, paid: int
) -> tuple[Problem, Coordinates]:
    """The problem on these new `points`, of whose features L prices the first `paid`, at one."""
    if not basis.size:  # a problem needs a feature
        points, basis, paid = np.zeros((len(points), 1)), np.zeros((len(basis), 1)), 1
        cobasis = basis.T
    costs = 1.0 * (np.arange(basis.shape[1]) < paid)
    gram = Gram(ridge=1.0) if costs.all() else Gram.of(Entries(np.diag(costs)))
    penalty = Form(gram, constant=problem.form.constant / problem.gamma)
    coordinates = Coordinates(basis, cobasis[: len(costs)])
    return problem.having(problem.comparisons.on(points), penalty), coordinates


def _polish(within: Array, count: int) -> tuple[Array, int]:
    """Whiten what rounding has left of an L that should be I on `count` features, and else zero.

    Returns the change of basis, and how many of its first columns cost one.
    """
    values, vectors = np.linalg.eigh(within[:count, :count])
    sound = values > _SOUND
    polish = vectors[:, sound] / np.sqrt(values[sound])
    if sound.all():  # the one nearest to I, which mixes no large coordinate into a small one
        polish = polish @ vectors.T
    change, leak = np.eye(len(within)), polish @ polish.T @ within[:count, count:]
    change[:count] = np.hstack([polish, vectors[:, ~sound], -leak])
    return change, int(sound.sum())


def _inverse(basis: Array, sizes: Array) -> Array:
    """Taken with features of these sizes made equal, and with columns of unit length."""
    lengths = np.linalg.norm(basis * sizes[:, None], axis=0)
    return np.linalg.pinv(basis * sizes[:, None] / lengths, 0) * sizes / lengths[:, None]


def _split(root: Array, basis: Array, least: float) -> tuple[Array, Array]:
    """The directions in `basis` that `root` stretches by more than `least`, whitened; the rest."""
    image = accurate_product(root, basis)
    # Zero columns are set aside, so that their null vectors are exact.
    active = image.any(axis=0)
    _, lengths, directions = np.linalg.svd(image[:, active])
    seen, turned = int(np.sum(lengths > least)), basis[:, active] @ directions.T
    return turned[:, :seen] / lengths[:seen], np.hstack([turned[:, seen:], basis[:, ~active]])


def _along_the_points(comparisons: Listed, paid: Array) -> Array:
    """Whitening may mix small features into large ones, where the product's rounding would drown
    them. A rotation, which leaves L whitened, makes them coordinates of their own again."""
    axes = principal_axes(accurate_embedding(comparisons.points, paid)) if paid.size else None
    return paid if axes is None else paid @ axes


def _with_unit_terms(basis: Array, sizes: Array) -> Array:
    """Scaled so that on features of these sizes, the terms of each product sum to one."""
    magnitude = sizes @ np.abs(basis)
    return basis / np.where(magnitude > 0, magnitude, 1.0)


def _orthonormal(basis: Array, sizes: Array) -> Array:
    """In the units of the points, so that no direction hides in the difference of two columns."""
    mixed = np.count_nonzero(basis, axis=0) > 1  # the others are exact, and stay so
    units = np.where(sizes > 0, sizes, sizes.max() or 1.0)[:, None]
    _, lengths, turn = np.linalg.svd(basis[:, mixed] * units, full_matrices=False)
    turned = accurate_product(basis[:, mixed] * units, turn.T / lengths) / units
    return np.hstack([turned, basis[:, ~mixed]])


def _without_leaks(null: Array, units: Array, live: Mask) -> Array:
    """A direction within the constant columns, but for rounding, is put exactly within them.
    Scaled by the points, that rounding would be all of it."""
    terms = np.abs(null) * units[:, None]
    leaky = terms[live].sum(axis=0) < ROUNDING * terms[~live].sum(axis=0)
    return np.where(np.outer(live & (units > 0), leaky), 0.0, null)


def _with_faint(gram: Gram, comparisons: Listed, paid: Array, null: Array) -> tuple[Array, Array]:
    """Move to `paid` the eigenvalues of a given L that are lost in its factor, if they matter.

    One matters if the points vary so little along it that using it costs as the others do.
    """
    null = _apart(gram, paid, _apart(gram, paid, null))
    values, vectors = np.linalg.eigh(gram.within(null))
    null = null @ vectors
    widest = np.ptp(accurate_embedding(comparisons.points, paid), axis=0).max(initial=0.0)
    widths = np.ptp(accurate_embedding(comparisons.points, null), axis=0)
    faint = (values > SUSPECT**2) & (values * widest**2 >= _AS_GOOD_AS_FREE * widths**2)
    return np.hstack([paid, null[:, faint] / np.sqrt(values[faint])]), null[:, ~faint]


def _decorrelated(comparisons: Listed, paid: Array, null: Array) -> tuple[Array, Array]:
    """Any mixture of `null` is as free, so whiten it by the points and take it out of `paid`."""
    if not null.size:
        return paid, null
    points = accurate_embedding(comparisons.points, np.hstack([null, paid]))
    root, count = triangular_root(points - points.mean(axis=0)), null.shape[1]
    null = null @ np.linalg.inv(root[:count, :count])
    # Solvers that do not whiten need it about as wide as the others. A power of two rounds nothing.
    widths = np.abs(np.diag(root)[count:])
    null_width = np.ldexp(1.0, np.frexp(np.median(widths))[1]) if widths.size else 1.0
    return paid - null @ root[:count, count:], null_width * null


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
    basis = _with_unit_terms(basis, column_sizes(comparisons.points))
    embedded = accurate_embedding(comparisons.points, basis)
    triangle = np.linalg.qr(embedded[first] - embedded[second], mode="r")
    _, lengths, directions = np.linalg.svd(triangle)
    seen = int(np.sum(lengths > rounding * max(np.sqrt(len(keys)), lengths.max(initial=0.0))))
    if seen in (0, len(directions)):
        directions = np.eye(len(directions))
    return basis @ directions[:seen].T, basis @ directions[seen:].T
