"""The top eigenvalue of a symmetric S from above, by products with S alone.

Lanczos gives S V = V T + b v e_k' + rounding, with unit columns and T tridiagonal. Multiply by the
top eigenvector u, of eigenvalue t. If t lies above T's spectrum, then with y = (tI - T)^-1 e_1

    |u'v_1| <= b y_k + rounding * sum(y).

The right side falls as t rises, and a random start is unlikely to make the left side small. So
wherever the right side is small, t is an upper bound. No orthogonality is assumed, and the
statement holds for every k at once. See van Dorsselaer, Hochstenbach and van der Vorst,
"Computing probabilistic bounds for extreme eigenvalues of symmetric matrices with the Lanczos
method"; the term for rounding is added here.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator

import numpy as np
from scipy.linalg import eigvalsh_tridiagonal, lapack

from gsml_solvers.arrays import Array
from gsml_solvers.compiled import jit
from gsml_solvers.linalg.psd import EPSILON

RISK = 1e-14  # that any of one run's ceilings is wrong
_STARTS = 8  # all must be unlucky, so each needs few steps; the sweeps take eight at once
_STEPS_PER_CHECK = 10
# The candidates for a ceiling lie this far above the estimate, in units of the rounding error.
_EXCESSES = np.append(np.geomspace(1, 1e18, 1 << 14), np.inf)


def ceilings(
    times: Callable[[Array], Array], size: int, rounding: float, rng: np.random.Generator
) -> Iterator[tuple[float, float]]:
    """Ever closer pairs: an estimate of the top eigenvalue from below, and a bound from above.

    `times` multiplies an array (size, k) by S, and errs by at most `rounding` on a unit column.
    """
    # A coordinate of a random unit vector has a density of at most sqrt(size / 2 pi).
    unlikely = RISK ** (1 / _STARTS) * np.sqrt(np.pi / (2 * size))
    current = rng.standard_normal((size, _STARTS))
    current /= np.linalg.norm(current, axis=0)
    previous, link = np.zeros_like(current), np.zeros(_STARTS)
    diagonals, links = [], []
    while True:
        for _ in range(_STEPS_PER_CHECK):
            following = times(current)
            diagonal, link = _orthogonalise(following, current, previous, link)
            previous, current = current, following
            diagonals.append(diagonal)
            links.append(link)
        a, b = np.transpose(diagonals), np.transpose(links)
        scale = float(np.abs(a).max() + 2 * b.max())
        if not np.isfinite(scale):
            return
        error = rounding + 8 * EPSILON * scale  # the recurrence rounds too
        estimate, ceiling = _estimate_and_ceiling(a, b, error, unlikely)
        yield estimate, ceiling + 8 * EPSILON * scale


def _estimate_and_ceiling(a: Array, b: Array, error: float, unlikely: float) -> tuple[float, float]:
    """T's top eigenvalue, and about the least t that puts the right side below `unlikely`.

    `a` and `b` have a row for each run. Their matrices T are handled as the blocks of one.
    """
    step = np.tile(np.arange(a.shape[1]), len(a))
    diagonal, beside = a.ravel(), (b.ravel() * (step < step[-1]))[:-1]

    def is_ceiling(t: float) -> bool:
        *_, y, indefinite = lapack.dptsv(t - diagonal, -beside, (step == 0).astype(float))
        y = y.reshape(a.shape)
        return not indefinite and (b[:, -1] * y[:, -1] + error * y.sum(axis=1) < unlikely).all()

    (top,) = eigvalsh_tridiagonal(diagonal, beside, "i", (a.size - 1, a.size - 1))
    candidates = top + error * _EXCESSES
    return top, candidates[bisect_left(candidates, True, hi=len(candidates) - 1, key=is_ceiling)]


@jit()
def _orthogonalise(
    following: Array, current: Array, previous: Array, link: Array
) -> tuple[Array, Array]:
    """One step of the three-term recurrence for each column, in place.

    NumPy would take three times as long.
    """
    diagonal, squares = np.zeros(_STARTS), np.zeros(_STARTS)
    for row in range(len(following)):
        for run in range(_STARTS):
            following[row, run] -= link[run] * previous[row, run]
            diagonal[run] += following[row, run] * current[row, run]
    for row in range(len(following)):
        for run in range(_STARTS):
            following[row, run] -= diagonal[run] * current[row, run]
            squares[run] += following[row, run] ** 2
    # Columns a little shorter than one leave the inequality true.
    lengths = np.maximum(np.sqrt(squares) * (1 + len(following) * EPSILON), 1e-150)
    inverse = 1 / lengths
    for row in range(len(following)):
        for run in range(_STARTS):
            following[row, run] *= inverse[run]
    return diagonal, lengths
