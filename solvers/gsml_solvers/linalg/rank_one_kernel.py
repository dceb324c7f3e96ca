"""The compiled, in-place rank-one eigen update, for use inside per-sample loops.

The matrix is held thin: `count` explicit eigenpairs, the eigenvectors as the leading rows of a
buffer, and one value `rest` shared by every direction orthogonal to them.
"""

import math

import numpy as np

from gsml_solvers.arrays import Array, Indices
from gsml_solvers.compiled import jit
from gsml_solvers.linalg.psd import EPSILON
from gsml_solvers.linalg.secular import ROOT, solve_secular
from gsml_solvers.linalg.short_vectors import dot, write_multiple

# Deflation may change the matrix by this much, relative to its norm.
_NEGLIGIBLE = 4.0 * EPSILON
_MOST_PROJECTIONS = 4

_compiled = jit(error_model="numpy", fastmath=False)


def workspace(n: int, capacity: int) -> tuple[np.ndarray, ...]:
    """Scratch for `update_in_place`. On 16 features, allocating it anew would add a quarter."""
    lines, basis, square = np.empty((4, n + 1)), np.empty((capacity, n)), np.empty(capacity**2)
    return lines, basis, square, np.empty(capacity, ROOT), np.empty(capacity, np.intp)


@_compiled
def update_in_place(
    values: Array, vectors: Array, count: int, rest: float, alpha: float, u: Array, work: tuple
) -> int:
    """Add `alpha u u'` to `V' diag(values) V + rest (I - V'V)`, where `V = vectors[:count]`.

    `values` (capacity,) and `vectors` (capacity, n) are C-contiguous, with room for
    `min(count + 1, n)` pairs. The values descend, V's rows are orthonormal, and u'u is finite.
    Returns the new count, one more if u leaves V's span. The values still descend, so lowering
    the count drops the smallest.
    """
    length = math.sqrt(dot(u, u))
    weight = alpha * length * length
    scale = max(abs(weight), abs(rest) if count < len(u) else 0.0)
    for value in values[:count]:
        scale = max(scale, abs(value))
    if not (math.isfinite(weight) and math.isfinite(scale)):
        raise OverflowError("alpha u u' or an eigenvalue is not finite")
    if weight == 0.0:
        return count
    strength = abs(weight) / scale

    lines, basis, square, roots, places = work
    direction, z = lines[0, : len(u)], lines[1, : count + 1]
    write_multiple(1.0 / length, u, direction)
    z[count] = _project(vectors[:count], direction, z[:count])
    if strength * z[count] > _NEGLIGIBLE:
        values[count] = rest
        write_multiple(1.0 / z[count], direction, vectors[count])
        count += 1
    _sort(values[:count], vectors, z)

    k = _deflate(values, vectors, z[:count], _NEGLIGIBLE / strength, _NEGLIGIBLE * scale, places)
    poles, couplings, rotation = lines[2, :k], lines[3, :k], square[: k * k].reshape(k, k)
    for row, i in enumerate(places[:k]):
        poles[row], couplings[row] = values[i] / scale, math.sqrt(strength) * z[i]
        write_multiple(1.0, vectors[i], basis[row])
    if k > 0:
        solve_secular(poles, couplings, math.copysign(1.0, weight), roots[:k], rotation)
    for row, i in enumerate(places[:k]):
        values[i] = scale * poles[row]
    if k == count:  # as usual, and then no row need be copied
        np.dot(rotation, basis[:k], vectors[:k])
    else:
        vectors[places[:k]] = rotation @ basis[:k]
    _sort(values[:count], vectors, z)
    return count


@_compiled
def _project(vectors: Array, direction: Array, z: Array) -> float:
    """Write `z = V direction`, leave in `direction` the part outside V, and return its length."""
    if len(vectors) == len(direction):
        np.dot(vectors, direction, z)
        return 0.0
    # Project at least twice, or each new row would amplify the old rows' loss of orthogonality.
    z[:], previous = 0.0, math.inf
    for _ in range(_MOST_PROJECTIONS):
        for i in range(len(vectors)):
            overlap = dot(vectors[i], direction)
            z[i] += overlap
            for c in range(len(direction)):
                direction[c] -= overlap * vectors[i, c]
        outside = math.sqrt(dot(direction, direction))
        if outside >= 0.5 * previous:
            return outside
        previous = outside
    return 0.0


@_compiled
def _deflate(
    values: Array, vectors: Array, z: Array, least_z: float, least_gap: float, places: Indices
) -> int:
    """Count the pairs that the update moves, those with a component in z, and write their `places`.

    The eigenvectors of a repeated eigenvalue are rotated so that only the first has one. This is
    step 2 of the poster's update, with its reflection taken as rotations of two at a time.
    """
    moving = 0
    for i in range(len(z)):
        if abs(z[i]) <= least_z:
            continue
        if moving == 0 or values[places[moving - 1]] - values[i] > least_gap:
            places[moving] = i
            moving += 1
        else:
            first = places[moving - 1]
            length = math.hypot(z[first], z[i])
            cosine, sine = z[first] / length, z[i] / length
            z[first] = length
            for c in range(vectors.shape[1]):
                x, y = vectors[first, c], vectors[i, c]
                vectors[first, c], vectors[i, c] = cosine * x + sine * y, cosine * y - sine * x
    return moving


@_compiled
def _sort(values: Array, vectors: Array, z: Array) -> None:
    """Into descending order, by insertion: an update leaves few pairs out of place."""
    for i in range(len(values)):
        while i > 0 and values[i - 1] < values[i]:
            values[i - 1], values[i] = values[i], values[i - 1]
            z[i - 1], z[i] = z[i], z[i - 1]
            for c in range(vectors.shape[1]):
                vectors[i - 1, c], vectors[i, c] = vectors[i, c], vectors[i - 1, c]
            i -= 1
