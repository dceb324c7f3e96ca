"""The eigenpairs of `diag(poles) + sign z z'`, from the secular equation.

The eigenvalues are the roots of `f(x) = sign + sum_i z_i^2 / (poles_i - x)`, one beside each
pole. A root is held as an offset from its nearest pole, its *origin*, so that its distance to
every pole is known to full relative accuracy. The iteration is the "middle way" of Li, "Solving
Secular Equations Stably and Efficiently". The eigenvectors are those of Gu and Eisenstat, "A
Stable and Efficient Algorithm for the Rank-One Modification of the Symmetric Eigenproblem".

The problem must be deflated and of unit scale: the poles strictly descend, and no gap and no
`z_i` is below rounding error.

LAPACK's `dlaed9` does the same job, but takes twice as long on 16 poles, and four times on 200.
"""

import math

import numpy as np

from gsml_solvers.arrays import Array
from gsml_solvers.compiled import jit
from gsml_solvers.linalg.psd import EPSILON
from gsml_solvers.linalg.short_vectors import dot

# What is held for each root: its origin, the direction (+1 or -1) and distance from there, a
# bracket on that distance, and one over the width of its interval (0 for the outermost root).
_FIELDS = ("origin", "side", "distance", "low", "high", "inverse_gap", "settled")
ROOT = np.dtype((np.record, [(name, float) for name in _FIELDS]))

# The model's error is quadratic in the step, so a relative step this small is the last.
_LAST_STEP = math.sqrt(EPSILON)
_MOST_STEPS = 200

_exact = jit(error_model="numpy", fastmath=False)
# Sums vectorise only if they may be reordered. The further flag "nsz" would stop `_evaluate`'s.
_reordered = jit(error_model="numpy", fastmath={"reassoc", "contract"})


@_exact
def solve_secular(poles: Array, z: Array, sign: float, roots: np.ndarray, vectors: Array) -> None:
    """Overwrite `poles` (k,) with the eigenvalues, descending, and fill the rows of `vectors`
    (k, k) with the eigenvectors. `z` (k,) is destroyed, and `roots` (k,) is scratch of type `ROOT`.
    """
    _start_roots(poles, z, sign, roots)
    _refine_roots(poles, z, sign, roots)
    _match_z_to_roots(poles, z, roots, vectors[0])
    _fill_eigenvectors(poles, z, roots, vectors)
    for j, root in enumerate(roots):
        poles[j] = root.origin + root.side * root.distance


@_exact
def _start_roots(poles: Array, z: Array, sign: float, roots: np.ndarray) -> None:
    """Choose each root's origin by f's sign at mid-interval, and guess from its two poles."""
    for j, root in enumerate(roots):
        root.low, root.settled = 0.0, False
        neighbour = j - int(sign)
        if not 0 <= neighbour < len(poles):
            root.origin, root.side, root.inverse_gap = poles[j], sign, 0.0
            root.distance, root.high = dot(z, z), 2.0 * dot(z, z)
            continue
        gap = abs(poles[neighbour] - poles[j])
        middle = sign + _evaluate(poles, z, poles[j], 0.5 * sign * gap)[0]
        origin, other = (j, neighbour) if sign * middle >= 0.0 else (neighbour, j)
        root.origin, root.side = poles[origin], sign if origin == j else -sign
        root.inverse_gap, root.high = 1.0 / gap, 0.5 * gap
        near, far = z[origin] ** 2, z[other] ** 2 * root.inverse_gap
        constant = abs(middle) + 2.0 * (near * root.inverse_gap - far)
        root.distance = min(_model_root(constant, near, far, root.inverse_gap), root.high)


@_exact
def _refine_roots(poles: Array, z: Array, sign: float, roots: np.ndarray) -> None:
    """Step the roots in turn until all settle. Independent steps overlap in the processor, so on
    a few poles this takes half the time of finding one root after another."""
    rounding = EPSILON * (2.0 + math.sqrt(len(poles)))
    for _ in range(_MOST_STEPS):
        all_settled = True
        for root in roots:
            if root.settled:
                continue
            distance, inverse_gap = root.distance, root.inverse_gap
            total, size, below, above = _evaluate(poles, z, root.origin, root.side * distance)
            value = root.side * (sign + total)  # increases with the distance
            if abs(value) <= rounding * (1.0 + size):
                root.settled = True
                continue
            root.low, root.high = (distance, root.high) if value < 0.0 else (root.low, distance)

            # Match f and its slope, lumping the poles on each side into the closest one there.
            near_slope, far_slope = (below, above) if root.side > 0.0 else (above, below)
            remaining = 1.0 - distance * inverse_gap
            far = far_slope * remaining / inverse_gap if inverse_gap > 0.0 else 0.0
            near = near_slope * distance
            step = _model_root(value + near - far, near * distance, far * remaining, inverse_gap)
            root.settled = settled = abs(step - distance) <= _LAST_STEP * distance
            trusted = settled | (root.low < step < root.high)
            root.distance = step if trusted else 0.5 * (root.low + root.high)
            all_settled &= settled
        if all_settled:
            return
    raise ArithmeticError("the secular equation did not converge")


@_exact
def _model_root(constant: float, near: float, far: float, inverse_gap: float) -> float:
    """Solve `constant - near / t + far / (1 - t inverse_gap) = 0` for t between its poles."""
    scaled = near * inverse_gap
    linear = constant + far + scaled
    radical = math.sqrt((constant + far - scaled) ** 2 + 4.0 * scaled * far)
    numerator = 2.0 * near if linear > 0.0 else linear - radical
    denominator = linear + radical if linear > 0.0 else 2.0 * constant * inverse_gap
    return numerator / denominator


@_reordered
def _evaluate(poles: Array, z: Array, origin: float, offset: float) -> tuple[float, ...]:
    """f's sum, the sum of its terms' sizes, and the slopes due to poles below and above."""
    total = size = slope_below = slope_above = 0.0
    for i in range(len(poles)):
        separation = _separation(poles[i], origin, offset)
        ratio = z[i] / separation
        term, slope = z[i] * ratio, ratio * ratio
        total += term
        size += abs(term)
        slope_below += slope if separation < 0.0 else 0.0
        slope_above += 0.0 if separation < 0.0 else slope
    return total, size, slope_below, slope_above


@_exact
def _match_z_to_roots(poles: Array, z: Array, roots: np.ndarray, squares: Array) -> None:
    """Replace z by the nearby vector whose exact roots are the computed ones (Loewner's formula).

    With the original z, as in the poster, eigenvectors of close eigenvalues are not orthogonal.
    """
    squares[:] = 1.0
    for j, root in enumerate(roots):
        pole, origin, offset = poles[j], root.origin, root.side * root.distance
        for i in range(len(poles)):
            gap = poles[i] - pole
            squares[i] *= _separation(poles[i], origin, offset) / (gap if gap != 0.0 else 1.0)
    for i in range(len(poles)):
        z[i] = math.copysign(math.sqrt(abs(squares[i])), z[i])


@_reordered
def _fill_eigenvectors(poles: Array, z: Array, roots: np.ndarray, vectors: Array) -> None:
    """Set row j to `z / (poles - root_j)`, normalised."""
    for j, root in enumerate(roots):
        origin, offset, square = root.origin, root.side * root.distance, 0.0
        for i in range(len(poles)):
            vectors[j, i] = entry = z[i] / _separation(poles[i], origin, offset)
            square += entry * entry
        for i in range(len(poles)):
            vectors[j, i] *= 1.0 / math.sqrt(square)


@_exact
def _separation(pole: float, origin: float, offset: float) -> float:
    """`pole - root`. This order is what keeps it accurate: never inline it by hand."""
    return (pole - origin) - offset
