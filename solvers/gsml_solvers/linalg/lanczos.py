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

from collections.abc import Callable, Iterator

import numpy as np

from gsml_solvers.arrays import Array
from gsml_solvers.compiled import jit
from gsml_solvers.linalg.psd import EPSILON

RISK = 1e-14  # that any of one run's ceilings is wrong
_STARTS = 8  # all must be unlucky, so each needs few steps; the sweeps take eight at once
_STEPS_PER_CHECK = 10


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
        a, b = np.array(diagonals).T.copy(), np.array(links).T.copy()
        scale = float(np.abs(a).max() + 2 * b.max())
        if not np.isfinite(scale):
            return
        error = rounding + 8 * EPSILON * scale  # the recurrence rounds too
        runs = list(zip(a, b, strict=True))
        yield (
            max(_least_excluded(*run, scale, error, np.inf) for run in runs),
            max(_least_excluded(*run, scale, error, unlikely) for run in runs),
        )


@jit()
def _orthogonalise(
    following: Array, current: Array, previous: Array, link: Array
) -> tuple[Array, Array]:
    """One step of the three-term recurrence for each column, in place."""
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


@jit()
def _least_excluded(a: Array, b: Array, scale: float, error: float, overlap: float) -> float:
    """The least t from which an eigenvector's overlap with the start is below `overlap`."""
    low, high = -scale, 2 * scale
    while not _overlap_at(high, a, b, error) < overlap and high < np.inf:
        high *= 4
    for _ in range(60):
        middle = (low + high) / 2
        low, high = (low, middle) if _overlap_at(middle, a, b, error) < overlap else (middle, high)
    return high + 8 * EPSILON * scale


@jit()
def _overlap_at(t: float, a: Array, b: Array, error: float) -> float:
    """The right side of the inequality; inf unless tI - T is positive definite."""
    pivots = t - a
    for j in range(len(a) - 1, -1, -1):
        if j < len(a) - 1:
            pivots[j] -= b[j] ** 2 / pivots[j + 1]
        if not pivots[j] > 0:
            return np.inf
    carried, total = 1.0, 0.0
    for j in range(len(a)):
        total += carried / pivots[j]
        carried *= b[j] / pivots[j]
    return carried + error * total
