"""Pairs of points, marked similar or dissimilar."""

import numpy as np
from numpy.typing import ArrayLike

from gsml_sdp.checks import Array, Indices
from gsml_sdp.comparisons.base import Listing


class Pairs(Listing):
    """Points `X` (N, D), `indices` (T, 2) into its rows, and `labels` (T,).

    A label is +1 for a similar pair and -1 for a dissimilar one. 1 and 0, or True and False, are
    read the same way. `weights` and `margins`, each (T,), are optional.
    """

    width = 2

    def __init__(
        self,
        X: ArrayLike,
        indices: ArrayLike,
        labels: ArrayLike,
        *,
        weights: ArrayLike | None = None,
        margins: ArrayLike | None = None,
    ) -> None:
        super().__init__(X, indices, weights=weights, margins=margins)
        self.labels: Indices = pair_labels(labels, len(self.indices))

    def __repr__(self) -> str:
        similar = int(np.sum(self.labels > 0))
        return (
            f"Pairs({similar} similar and {len(self) - similar} dissimilar, "
            f"on {self.X.shape[0]} points with {self.X.shape[1]} features)"
        )

    def differences(self) -> Array:
        """The vectors x_i - x_j, of shape (T, D)."""
        return self._differences(0, 1)

    def to_pairs(self) -> "Pairs":
        """These same pairs, so that any kind of data can be asked for its pairs."""
        return self


def pair_labels(labels: ArrayLike, count: int) -> Indices:
    """Labels as +1 and -1."""
    array = np.asarray(labels)
    if array.shape != (count,):
        raise ValueError(f"labels must have one entry a pair, shape ({count},), not {array.shape}")
    values = set(array.tolist())
    if not (values <= {1, -1} or values <= {1, 0}):
        raise ValueError(
            "pair labels must be +1 (similar) and -1 (dissimilar), or 1 and 0, or True and False; "
            f"found {', '.join(sorted(map(repr, values))[:5])}"
        )
    signs = np.where(array == 1, 1, -1)
    signs.flags.writeable = False
    return signs
