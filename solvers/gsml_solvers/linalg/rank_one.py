"""The rank-one eigen update of Kunapuli and Shavlik, "Mirror Descent for Metric Learning"."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import norm

from gsml_solvers.arrays import Array
from gsml_solvers.linalg.rank_one_kernel import update_in_place, workspace

# Loose enough for eigenvectors that were computed in single precision.
_ORTHONORMAL_TOLERANCE = 1e-5


def rank_one_update(
    eigenvalues: ArrayLike, eigenvectors: ArrayLike, alpha: float, u: ArrayLike
) -> tuple[Array, Array]:
    """Return the eigendecomposition of `V diag(eigenvalues) V' + alpha u u'`.

    It costs `O(n r^2)`, in one matrix product, where a new decomposition costs `O(n^3)`. Repeated
    eigenvalues, and eigenvectors orthogonal to u, are deflated and cost less. As with
    `numpy.linalg.eigh`, errors are rounding errors relative to the norms of the two terms.

    Parameters
    ----------
    eigenvalues : array of shape (r,)
        In any order, with `0 <= r <= n`. The other `n - r` eigenvalues are zero.
    eigenvectors : array of shape (n, r)
        V, with orthonormal columns.
    alpha : float
        Of either sign.
    u : array of shape (n,)

    Returns
    -------
    eigenvalues : array of shape (s,)
        Ascending. `s = r + 1` if the update leaves V's span by more than rounding error, and
        `s = r` otherwise. An eigenvalue that becomes zero is kept.
    eigenvectors : array of shape (n, s)
        Orthonormal columns. The inputs are not modified.

    Raises
    ------
    ValueError
        If an input is not real and finite, the shapes disagree, or V is not orthonormal (which is
        checked along one direction, since forming `V'V` would cost as much as the update).
    OverflowError
        If the result is too large for double precision.

    Examples
    --------
    >>> from gsml_sdp import rank_one_update
    >>> values, vectors = rank_one_update([2.0], [[1.0], [0.0], [0.0]], 3.0, [0.0, 1.0, 0.0])
    >>> values, vectors.shape
    (array([2., 3.]), (3, 2))
    """
    old_values = _real_array("eigenvalues", eigenvalues, ndim=1)
    old_vectors = _real_array("eigenvectors", eigenvectors, ndim=2)
    alpha = float(_real_array("alpha", alpha, ndim=0))
    u = _real_array("u", u, ndim=1)
    n, count = len(u), len(old_values)
    if old_vectors.shape != (n, count):
        raise ValueError(
            f"eigenvectors must have shape {(n, count)}, a row for each entry of u and a column "
            f"for each eigenvalue; got {old_vectors.shape}"
        )
    if count > n or not _looks_orthonormal(old_vectors):
        raise ValueError("the columns of eigenvectors must be orthonormal")

    capacity = min(count + 1, n)
    values, vectors = np.empty(capacity), np.empty((capacity, n))
    ascending = (old_values[:-1] <= old_values[1:]).all()
    order = slice(None, None, -1) if ascending else np.argsort(-old_values)  # a view is quicker
    values[:count], vectors[:count] = old_values[order], old_vectors.T[order]
    length = float(norm(u, check_finite=False)) or 1.0  # SciPy's squares nothing that overflows
    weight, work = alpha * length * length, workspace(n, capacity)
    count = update_in_place(values, vectors, count, 0.0, weight, u / length, work)
    if not np.isfinite(values[:count]).all():
        raise OverflowError("an updated eigenvalue is not finite")
    return values[:count][::-1].copy(), vectors[:count][::-1].copy().T


def _real_array(name: str, value: ArrayLike, ndim: int) -> Array:
    array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{name} must be real; got dtype {array.dtype}")
    if array.ndim != ndim:
        kind = ("a scalar", "a vector", "a matrix")[ndim]
        raise ValueError(f"{name} must be {kind}; got shape {array.shape}")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} must be finite; got NaN or infinity")
    return array.astype(np.float64, copy=False)


def _looks_orthonormal(vectors: Array) -> bool:
    """Check `V'V p = p` for one irregular p, in `O(n r)`."""
    probe = 2.0 + np.cos(np.arange(vectors.shape[1]))
    with np.errstate(over="ignore", invalid="ignore"):
        error = (vectors @ probe) @ vectors - probe
    return bool((np.abs(error) <= _ORTHONORMAL_TOLERANCE * probe).all())
