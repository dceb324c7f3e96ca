"""`LearnedMetric`: all that a fit leaves behind, in one frozen record."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, eye_array, issparse

from gsml_sdp import checks
from gsml_sdp.checks import Array, Indices, Points
from gsml_sdp.estimators import stored
from gsml_sdp.estimators.rows import AVERAGED, VOTERS, Rows
from gsml_sdp.estimators.space import Space
from gsml_sdp.io.coding import Coding


@dataclass(frozen=True, eq=False)
class LearnedMetric:
    """A distance, and the rows among which it finds neighbours.

    Its methods take the matrix that `coding` makes of a table, and need no solver.

    Attributes
    ----------
    space : Space
        The scaling and the kernel.
    factor : array (rank, K)
        The solved metric on the space's coordinates, in the order in which `width` cuts it. For
        the plain distance on very many features it is a sparse multiple of the identity.
    width : int
        The columns that `transform` gives.
    threshold : float
        The distance up to which a pair counts as similar.
    coding : Coding or None
        The categories and training medians of the table's columns.
    rows : Rows or None
        The training rows, as `place` gives them.
    pair_labels : array (2,)
        The user's own labels for a dissimilar and a similar pair.
    """

    space: Space
    factor: Points
    width: int
    threshold: float = 0.0
    coding: Coding | None = None
    rows: Rows | None = None
    pair_labels: NDArray[Any] = field(default_factory=lambda: np.array([-1, 1]))

    @property
    def rank(self) -> int:
        return min(self.factor.shape[0], self.width)

    @cached_property
    def scaled_components(self) -> Points:
        """`factor`, cut or padded to `width` rows."""
        if issparse(self.factor):
            return self.factor
        return np.pad(self.factor[: self.width], ((0, self.width - self.rank), (0, 0)))

    @cached_property
    def components(self) -> Points:
        """The same map on the unscaled features, or on the kernel's coordinates."""
        folded = self.scaled_components * (1.0 if self.space.kernel_map else self.space.weights)
        return csr_array(folded) if issparse(folded) else folded

    def transform(self, points: Points) -> Points:
        """Coordinates in which the Euclidean distance is the learned one."""
        return self._mapped(points, self.space.centred)

    def place(self, points: Points) -> Points:
        """As `transform`, but about the origin of `rows`, where an offset costs no digits."""
        return self._mapped(points, self.space.centred or not issparse(self.factor))

    def _mapped(self, points: Points, centred: bool) -> Points:
        if self.space.kernel_map or not centred:
            return self.space.features(points) @ self.components.T
        if issparse(points):
            return points @ self.components.T - self.components @ self.space.offset
        return (points - self.space.offset) @ self.components.T

    def with_rows(self, points: Points, *known: Any, **named: Any) -> LearnedMetric:
        """A copy that holds these training points. The other arguments are those of `Rows`."""
        return replace(self, rows=Rows(self.place(points), *known, **named))

    def kneighbors(self, points: Points, k: int) -> tuple[Array, Indices]:
        """The distances and places of each point's `k` nearest `rows`."""
        return self.held_rows().nearest(self.place(points), k)

    def vote(self, points: Points, k: int | None = None) -> Array:
        """The share of each of `rows.classes` among the `k` nearest rows, three by default."""
        if self.held_rows().continuous:
            raise ValueError("a continuous target has no classes to vote for; use predict")
        return self.held_rows().vote(self.place(points), k or VOTERS)

    def predict(self, points: Points, k: int | None = None) -> NDArray[Any]:
        """The class that wins the vote, or the mean target of `k` rows, ten by default."""
        if (rows := self.held_rows()).continuous:
            return rows.mean(self.place(points), k or AVERAGED)
        return rows.classes[self.vote(points, k).argmax(axis=1)]

    def held_rows(self) -> Rows:
        if self.rows is None:
            raise ValueError(
                "this model holds no training rows, so it can only transform points and compare "
                "tuples; to predict, fit it on labelled points and save it with keep_rows=True, "
                "or with gsml fit --keep-rows"
            )
        return self.rows

    def to_dict(self) -> dict[str, Any]:
        """Its keys of a model file; see docs/model-format.md."""
        kernel, plain = self.space.kernel_map, issparse(self.factor)
        return {
            "coding": self.coding and self.coding.to_dict(),
            "scaling": {"offset": self.space.offset, "weights": self.space.weights},
            "kernel": kernel and stored.describe_kernel(kernel),
            "components": self.factor.diagonal()[0] if plain else self.factor,
            "n_outputs": self.width,
            "threshold": self.threshold,
            "rows": self.rows and stored.describe_rows(self.rows),
        } | ({} if self.pair_labels[0] == -1 else {"pair_labels": self.pair_labels})

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> LearnedMetric:
        """From the contents of a model file, which may be damaged."""
        settings, scaling = saved["settings"], saved["scaling"]
        count = len(scaling["weights"])
        kernel = None if saved["kernel"] is None else stored.read_kernel(saved["kernel"], count)
        space = Space(
            stored.numbers(scaling, "offset", count),
            stored.numbers(scaling, "weights", count),
            kernel,
            checks.boolean("center", settings.get("center", False)),
        )
        dimension = len(space.units)
        width = checks.positive_integer("n_outputs", saved["n_outputs"])
        if isinstance(saved["components"], float) and width == dimension:
            factor = stored.numbers(saved, "components") * eye_array(dimension, format="csr")
        elif width > max(dimension, settings.get("n_landmarks") or 0) or width * dimension > 1e8:
            raise ValueError(f"{width} outputs are too many for {dimension} features")
        else:
            factor = stored.matrix(saved, "components", dimension)
        if (labels := saved.get("pair_labels") or [-1, 1]) not in ([0, 1], [-1, 1]):
            raise ValueError("pair_labels must be [0, 1] or [false, true]")
        coding, rows = saved.get("coding"), saved.get("rows")
        continuous = settings.get("target") == "continuous"
        return cls(
            space,
            factor,
            width,
            checks.real_number("threshold", saved["threshold"]),
            None if coding is None else Coding.from_dict(coding),
            None if rows is None else stored.read_rows(rows, width, continuous),
            np.array(labels),
        )
