"""Coordinates in a kernel's feature space, so that a linear metric there is nonlinear here."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.decomposition import KernelPCA
from sklearn.kernel_approximation import Nystroem
from sklearn.metrics.pairwise import KERNEL_PARAMS, kernel_metrics, pairwise_kernels

from gsml_sdp import checks
from gsml_sdp.checks import Array

Kernel = str | Callable[..., float]


@dataclass(frozen=True, eq=False)
class KernelMap:
    """x -> k(x, landmarks) @ projection - offset.

    Kernel PCA and the Nystroem method both come to this, and three arrays are easy to store.
    """

    kernel: Kernel
    params: dict[str, Any]
    landmarks: Array
    projection: Array
    offset: Array

    @classmethod
    def fit(
        cls,
        X: Array,
        kernel: Kernel,
        params: dict[str, Any] | None = None,
        *,
        n_landmarks: int | None = None,
        random_state: Any = 0,
    ) -> KernelMap:
        """Kernel PCA on all of X, or the Nystroem method if X has more than `n_landmarks` rows."""
        if not callable(kernel):
            checks.one_of("kernel", kernel, sorted(kernel_metrics()))
        params = dict(params or {})
        if not callable(kernel) and (unknown := set(params) - set(KERNEL_PARAMS[kernel])):
            raise ValueError(f"the {kernel} kernel has no parameter {min(unknown)!r}")
        for name, value in params.items():
            if not callable(kernel) and isinstance(value, str):
                raise ValueError(f"the {kernel} kernel's {name} must be a number, not {value!r}")
        if not np.ptp(X, axis=0).any():  # a stream may open with a single point
            return cls(kernel, params, np.array(X[:1]), np.zeros((1, 1)), np.zeros(1))
        if n_landmarks is not None and len(X) > n_landmarks:
            nystroem = Nystroem(
                kernel, kernel_params=params, n_components=n_landmarks, random_state=random_state
            ).fit(X)
            projection = nystroem.normalization_.T
            return cls(kernel, params, nystroem.components_, projection, np.zeros(n_landmarks))
        gram = pairwise_kernels(X, metric=kernel, **params)
        pca = KernelPCA(kernel="precomputed", eigen_solver="dense", remove_zero_eig=True).fit(gram)
        if not len(pca.eigenvalues_):
            raise ValueError("the kernel maps all points to the same place")
        projection = pca.eigenvectors_ / np.sqrt(pca.eigenvalues_)
        projection -= projection.mean(axis=0)  # centres the kernel row of each new point
        return cls(kernel, params, np.array(X), projection, gram.mean(axis=0) @ projection)

    def transform(self, X: Array) -> Array:
        if not len(X):
            return np.empty((0, len(self.offset)))
        gram = pairwise_kernels(X, self.landmarks, metric=self.kernel, **self.params)
        return gram @ self.projection - self.offset
