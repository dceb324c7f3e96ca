"""Eigenvalue work on symmetric matrices."""

import numpy as np
from scipy.linalg import blas, eigh, lapack, qr

from gsml_solvers.arrays import Array

EPSILON, SINGLE_EPSILON = float(np.finfo(float).eps), float(np.finfo(np.float32).eps)
_DEPENDENT = 1e-4  # the least eigenvalue of the correlations below which a rotation gains digits


def symmetric_part(matrix: Array) -> Array:
    return (matrix + matrix.T) / 2


def unit_diagonal(matrix: Array) -> tuple[Array, Array]:
    """Return (C, s) with matrix = diag(s) C diag(s): what is left once units are taken out."""
    scale = np.sqrt(np.abs(np.diag(matrix)))
    scale[scale == 0] = 1.0
    return matrix / np.outer(scale, scale), scale


def magnitudes(entries: Array) -> Array:
    """The size of the terms behind each entry. In a matrix F'F, they may have cancelled."""
    sizes = np.abs(entries)
    if sizes.ndim == 1:
        return sizes
    units = np.sqrt(np.diag(sizes))
    return np.maximum(sizes, np.outer(units, units))


def dominating_diagonal(sizes: Array) -> Array:
    """A vector d such that diag(d) lies above each symmetric matrix with entries of these sizes.

    It is Gershgorin's, in the units of each feature.
    """
    units = np.sqrt(np.where(np.diag(sizes) > 0, np.diag(sizes), sizes.max(axis=0)))
    return units * (sizes @ (1 / np.where(units > 0, units, 1.0)))


def eigh_in_own_precision(matrix: Array) -> tuple[Array, Array]:
    """NumPy's `eigh` would work in double precision."""
    # SciPy 1.13's divide and conquer fails on a single entry.
    return eigh(matrix, driver="evd" if len(matrix) > 1 else "ev", check_finite=False)


def rough_eigh(matrix: Array, noise: float) -> tuple[Array, Array]:
    """`eigh`, in single precision if that pays and errs by less than `noise`."""
    if len(matrix) < 64 or not 0 < SINGLE_EPSILON * (size := np.linalg.norm(matrix)) < noise:
        return np.linalg.eigh(matrix)
    values, vectors = eigh_in_own_precision((matrix / size).astype(np.float32))
    return size * values.astype(float), vectors.astype(float)


def positive_factor(matrix: Array) -> Array:
    """F of shape (r, D) such that F'F is the projection of `matrix` on the PSD cone."""
    values, vectors = np.linalg.eigh(matrix)
    positive = values > 0
    return (vectors[:, positive] * np.sqrt(values[positive])).T[::-1].copy()


def exact_factor(matrix: Array) -> Array | None:
    """F with F'F = `matrix` in the units of each feature; None unless PSD up to rounding.

    A zero row of the matrix gives an exactly zero column.
    """
    active = np.flatnonzero(matrix.any(axis=0))
    block = matrix[np.ix_(active, active)]
    if not (np.diag(block) > 0).all():
        return None
    if np.count_nonzero(block) == len(block):
        return np.sqrt(matrix[active])
    correlation, scale = unit_diagonal(block)
    values, vectors = np.linalg.eigh(correlation)
    rounding = 16 * len(block) * EPSILON * abs(values[-1])
    if values[0] < -rounding:
        return None
    kept = values > rounding
    factor = np.zeros((kept.sum(), len(matrix)))
    factor[:, active] = (vectors[:, kept] * np.sqrt(values[kept])).T * scale
    return factor


def triangular_root(rows: Array) -> Array:
    """An upper triangular R with R'R = rows' rows, by QR, which does not square anything."""
    return np.asarray(np.linalg.qr(rows, mode="r"))


def regularised_cholesky(matrix: Array, diagonal: Array, shifts: tuple[float, ...]) -> Array:
    """The upper factor of `matrix` with this diagonal, raised by the first of the shares `shifts`
    that undoes what rounding has made indefinite. The diagonal is written into `matrix`."""
    for shift in shifts:
        np.fill_diagonal(matrix, diagonal * (1 + shift))
        factor, failure = lapack.dpotrf(matrix.T, clean=False)
        if not failure:
            return factor
    raise np.linalg.LinAlgError("the system is not positive definite")


def back_substitute(factor: Array, right: Array) -> Array:
    """The x with U'Ux = `right`, for an upper `factor` U. BLAS refuses an empty one."""
    return blas.dtrsv(factor, blas.dtrsv(factor, right, trans=1)) if len(right) else right


def log_determinant(matrix: Array) -> float:
    """Of a symmetric matrix; -inf unless it is positive definite."""
    factor, failure = lapack.dpotrf(matrix, lower=True, clean=False)
    value = -np.inf if failure else 2 * float(np.log(factor.diagonal()).sum())
    return value if np.isfinite(value) else -np.inf


def is_positive_definite(matrix: Array) -> bool:
    """Decided by Cholesky, whose accuracy does not depend on the scales of the features."""
    factor, failure = lapack.dpotrf(matrix, lower=True, clean=False)
    return failure == 0 and bool(np.isfinite(factor.trace()))


def top_eigenvalue(matrix: Array, base: Array | None = None) -> float:
    """The largest x'Sx / x'Bx, for S = `matrix` and B = `base` (None is the identity)."""
    if base is None:
        return float(np.linalg.eigvalsh(matrix)[-1])
    if np.count_nonzero(base) == len(base):
        root = np.sqrt(np.diag(base))
        return top_eigenvalue(matrix / np.outer(root, root))
    return float(eigh(matrix, base, eigvals_only=True, check_finite=False)[-1])


def eigenvalue_ceiling(matrix: Array, base: Array) -> float:
    """A positive c for which c B - S has been checked to be positive definite; inf if none.

    An eigensolver errs in proportion to the largest entry, which on ill-scaled data can dwarf
    the answer. So its estimate is raised until Cholesky agrees.
    """
    if not (np.isfinite(matrix).all() and is_positive_definite(base)):
        return np.inf
    estimate = top_eigenvalue(matrix, base)
    if estimate <= 0:
        estimate = max(EPSILON * np.abs(matrix).max() / np.abs(base).max(), np.finfo(float).tiny)
    for margin in EPSILON * 16.0 ** np.arange(1, 26):
        ceiling = estimate * (1 + margin)
        if is_positive_definite(ceiling * base - matrix):
            return float(ceiling)
    return np.inf


def whiten(matrix: Array) -> tuple[Array, Array]:
    """Split a PSD matrix M into bases (R, N), as columns, with R'MR = I and MN = 0."""
    # Zero rows are set aside, so that their null vectors are exact.
    active = np.flatnonzero(np.diag(matrix) > 0)
    correlation, scale = unit_diagonal(matrix[np.ix_(active, active)])
    values, vectors = np.zeros(len(matrix)), np.eye(len(matrix))
    values[active], block = np.linalg.eigh(correlation)
    vectors[np.ix_(active, active)] = block / scale[:, None]
    seen = values > 16 * len(matrix) * EPSILON * values.max()
    return vectors[:, seen] / np.sqrt(values[seen]), vectors[:, ~seen]


def principal_axes(points: Array) -> Array | None:
    """An orthogonal basis, longest direction first; None if the columns are independent."""
    points = points - points.mean(axis=0)
    correlation, sizes = unit_diagonal(points.T @ points)
    if np.linalg.eigvalsh(correlation)[0] > _DEPENDENT:
        return None
    order = np.argsort(-sizes * points.any(axis=0), kind="stable")
    basis = np.empty_like(correlation)
    basis[order] = qr(triangular_root(points[:, order]).T, pivoting=True)[0]
    return basis
