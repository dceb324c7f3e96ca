"""What every list of comparisons has: points, rows of indices, and a weight and margin a row."""

from collections.abc import Sized
from copy import copy
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse

from gsml_sdp import checks
from gsml_sdp.checks import Array, Indices, Points


class Comparisons(Sized):
    """Comparisons among the points `X`, listed or not."""

    X: Points

    def __repr__(self) -> str:
        size = f"{len(self)} on {self.X.shape[0]} points with {self.X.shape[1]} features"
        return f"{type(self).__name__}({size})"

    def _on(self, X: ArrayLike) -> Self:
        """The same comparisons, of the same points in other coordinates."""
        moved = copy(self)
        moved.X = checks.points(X)
        return moved


class Listing(Comparisons):
    """`weights` multiply each comparison's loss, and `margins` say by how much it should hold.

    Both are (T,), and one by default.
    """

    width: ClassVar[int]
    _weights: Array | None = None
    _margins: Array | None = None

    def __init__(
        self,
        X: ArrayLike,
        indices: ArrayLike,
        *,
        weights: ArrayLike | None = None,
        margins: ArrayLike | None = None,
    ) -> None:
        self.X = checks.points(X)
        self.indices: Indices = checks.row_indices(indices, self.width, self.X.shape[0])
        if weights is not None:
            self._weights = checks.weights(weights, len(self))
        if margins is not None:
            self._margins = checks.one_each("margins", margins, len(self))

    def __len__(self) -> int:
        return len(self.indices)

    @property
    def weights(self) -> Array:
        """The (T,) factors on the comparisons' losses; one by default."""
        return np.broadcast_to(1.0, len(self)) if self._weights is None else self._weights

    @property
    def margins(self) -> Array:
        """The (T,) amounts by which the comparisons should hold; one by default."""
        return np.broadcast_to(1.0, len(self)) if self._margins is None else self._margins

    def _repeated(self, times: int) -> dict[str, Any]:
        """The weights and margins that were given, for a list that is so many times as long."""
        given = {"weights": self._weights, "margins": self._margins}
        return {
            name: np.tile(values, times) for name, values in given.items() if values is not None
        }

    def _differences(self, first: int, second: int) -> Array:
        """Between the points in two columns of `indices`, as a dense array."""
        rows = self.X[self.indices[:, first]] - self.X[self.indices[:, second]]
        return rows.toarray() if issparse(rows) else rows
