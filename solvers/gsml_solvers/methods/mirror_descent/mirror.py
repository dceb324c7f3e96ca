"""The poster's step (2) for a gradient of any rank, by one eigendecomposition."""

from typing import NamedTuple

import numpy as np
from scipy.special import wrightomega

from gsml_solvers.arrays import Array
from gsml_solvers.core.cone import Cone
from gsml_solvers.core.metric import Factored, Metric
from gsml_solvers.core.penalty import off_the_barrier
from gsml_solvers.methods.mirror_descent.divergences import FROBENIUS, VON_NEUMANN


class Mirrored(NamedTuple):
    """A matrix M, and its mirror image psi'(M)."""

    metric: Metric
    matrix: Array
    image: Array


def by_eigenvalues(cone: Cone) -> bool:
    """Whether the cone's nearest member, under any divergence, is a function of a spectrum."""
    return cone.factored or np.array_equal(*cone.entries(2))


def mirrored(divergence: int, values: Array, vectors: Array, shift: float = 0.0) -> Mirrored:
    """The M with these eigenvalues. Its image is that of M + shift I."""
    factor = (vectors * np.sqrt(values)).T[values != 0]
    matrix = factor.T @ factor
    if divergence == FROBENIUS:
        return Mirrored(Factored(factor), matrix, matrix)
    images = np.log(values + shift) if divergence == VON_NEUMANN else -1 / (values + shift)
    return Mirrored(Factored(factor), matrix, (vectors * images) @ vectors.T)


def nearest(
    divergence: int, cone: Cone, image: Array, barrier: float = 0.0, shift: float = 0.0
) -> Mirrored | None:
    """The M in the cone that minimises psi(M + shift I) - <image, M> - barrier log det M, if any.

    The cone is one `by_eigenvalues`. There is a barrier or a shift, not both.
    """
    if cone.factored:
        images, vectors = np.linalg.eigh(image)
    else:
        images, vectors = np.diag(image), np.eye(len(image))
    if divergence == FROBENIUS:
        values = off_the_barrier(images, barrier) if barrier else np.maximum(images, 0)
    elif divergence == VON_NEUMANN:
        values = barrier / wrightomega(np.log(barrier) - images) if barrier else np.exp(images)
        values = np.maximum(values, np.finfo(float).tiny)
    elif images.max() < 0:
        values = -(1 + barrier) / images
    else:
        return None
    if not np.isfinite(values).all():
        return None
    return mirrored(divergence, np.maximum(values - shift, 0), vectors, shift)
