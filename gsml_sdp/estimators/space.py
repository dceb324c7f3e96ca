"""The coordinates in which an estimator learns: scaled features, then a kernel's, if any."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from gsml_sdp import checks
from gsml_sdp.checks import Array, Points
from gsml_sdp.estimators.columns import blocks, extremes, moments
from gsml_sdp.kernels import KernelMap
from gsml_solvers.threads import one_at_a_time

# A change of units moves a scaled feature in its last digits, and an iterative solver would
# magnify that to the size of its tolerance. On this grid it sees the very same numbers.
_GRID = 2.0**-26
_ROUNDING = 16 * np.finfo(float).eps


@dataclass(frozen=True, eq=False)
class Space:
    """x -> kernel_map((x - offset) * weights). A constant column has the weight zero."""

    offset: Array
    weights: Array
    scaled: bool
    kernel_map: KernelMap | None = None
    sparse: bool = False  # if so `training_points` leaves the offset, which changes no distance

    @classmethod
    def fit(
        cls, X: Array, settings: Any, *, keep_constant: bool = False, shares: Array | None = None
    ) -> Space:
        """Measure X, as the estimator `settings` asks. In a stream a constant may yet vary.

        `shares` weigh the rows.
        """
        space = cls(np.zeros(X.shape[1]), np.ones(X.shape[1]), scaled=False, sparse=issparse(X))
        if settings.center and settings.kernel is None:
            space = replace(space, offset=moments(X, shares=shares)[0])
        if settings.scale is not None:
            checks.one_of("scale (unless None)", settings.scale, ("zscore", "minmax"))
            low, high = extremes(X)
            size = np.maximum(high, -low)
            units = np.where(size > 0, size, 1.0)  # in which squares cannot overflow
            offset, spread = low / units, high / units - low / units
            varies = spread > _ROUNDING
            if settings.scale == "zscore":
                offset, spread = moments(X, units, shares)
            weights = np.full(len(size), float(keep_constant))
            weights[varies] = 1 / (spread * size)[varies]
            space = cls(offset * size, weights, scaled=True, sparse=space.sparse)
        if settings.kernel is None:
            if settings.kernel_params:
                raise ValueError("kernel_params is given, but kernel is None")
            return space
        if settings.kernel in ("chi2", "additive_chi2") and settings.scale == "zscore":
            raise ValueError(
                f"the {settings.kernel} kernel takes no negative values, which z-scores have; "
                "turn the scaling off"
            )
        with one_at_a_time:
            kernel_map = KernelMap.fit(
                space.training_points(X),
                settings.kernel,
                settings.kernel_params,
                n_landmarks=settings.n_landmarks,
                random_state=settings.random_state,
            )
        return replace(space, kernel_map=kernel_map)

    def training_points(self, X: Points) -> Points:
        """X in these coordinates, as a solver gets it."""
        if self.sparse:
            points = csr_array(X, copy=True)
            points.data = self._on_grid(points.data * self.weights[points.indices])
            return points
        X = checks.dense(X, "a metric that was fitted on dense points needs dense queries")
        points = np.empty(X.shape)
        for rows in blocks(X):
            points[rows] = self._on_grid((X[rows] - self.offset) * self.weights)
        return checks.handed_over(points) if self.kernel_map is None else self._mapped(points)

    def _on_grid(self, values: Array) -> Array:
        return np.round(values / _GRID) * _GRID if self.scaled else values

    def folded(self, components: Array) -> Array:
        """Components on these coordinates, as components on `features`."""
        return components * self.weights if self.kernel_map is None else components

    def units(self, dimension: int) -> Array:
        """What multiplies each of `features` to give a coordinate; 1 for a constant column."""
        if self.kernel_map is not None:
            return np.ones(dimension)
        return np.where(self.weights > 0, self.weights, 1.0)

    def scaled_metric(self, name: str, W: Any, dimension: int) -> Array:
        """A user's PSD matrix on `features`, as the same distance on these coordinates."""
        W, units = checks.psd_matrix(name, W), self.units(dimension)
        checks.matching_size(name, len(W), dimension)
        return W / np.outer(units, units)

    def features(self, X: Array) -> Array:
        """What `components_` acts on: X itself, or its coordinates in the kernel's space."""
        if self.kernel_map is None:
            return X
        return self._mapped(
            (checks.dense(X, "a kernel needs dense points") - self.offset) * self.weights
        )

    def _mapped(self, points: Array) -> Array:
        if self.kernel_map is None:
            return points
        with one_at_a_time:
            return self.kernel_map.transform(points)


@dataclass(frozen=True, eq=False)
class Distance:
    """The learned distance between two points, as a function that can be pickled."""

    space: Space
    components: Array

    def __call__(self, u: Any, v: Any, squared: bool = False) -> float:
        points = np.array(
            [np.ravel(p.toarray() if issparse(p) else p) for p in (u, v)], dtype=float
        )
        if points.shape[1] != len(self.space.weights):
            raise ValueError(f"the points must have {len(self.space.weights)} features each")
        first, second = self.space.features(points)
        image = self.components @ (first - second)
        return float(image @ image if squared else np.sqrt(image @ image))
