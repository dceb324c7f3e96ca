"""`sample_weight` and `class_weight`: from the rows of `fit` to the comparisons."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.class_weight import compute_sample_weight

from gsml_sdp import checks
from gsml_sdp.checks import Array
from gsml_sdp.comparisons import Pairs, Triplets
from gsml_sdp.estimators.base import MetricLearner, crowded_by_copies
from gsml_sdp.estimators.columns import stacked
from gsml_sdp.estimators.inputs import Labelled, Supervision, rows_of
from gsml_solvers.threads import one_at_a_time


@dataclass(repr=False, eq=False)
class WeightedLearner(MetricLearner):
    """class_weight  None, "balanced" or a dict: a weight for each class, or each label of pairs"""

    _: KW_ONLY
    class_weight: Any = None

    def fit(
        self,
        X: Any,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        *,
        calibration_params: dict[str, Any] | None = None,
    ) -> Self:
        """As `MetricLearner.fit`, with a weight for each point or tuple.

        A tuple's weight multiplies its loss. A point's, over their mean, multiplies that of the
        comparisons that it anchors, and counts in the scaling and the vote.
        """
        return self._fit(X, y, sample_weight=sample_weight, calibration_params=calibration_params)

    def _weighed(self, given: Supervision, points: Array) -> tuple[Supervision, Array, Any]:
        if not isinstance(given, Labelled):
            if self.class_weight is None:
                return given, points, None
            if not isinstance(given, Pairs):
                raise ValueError("class_weight needs classes or pairs; use sample_weight instead")
            labels = self._pair_labels[(given.labels > 0).astype(int)]
            return rows_of(given, weights=given.weights * self._by_class(labels)), points, None

        unlabelled = (
            points[:0]
            if given.origins is None
            else points[np.delete(np.arange(points.shape[0]), given.origins)]
        )
        weights = self._by_class(given.y) * (1.0 if given.weights is None else given.weights)
        given = replace(given, weights=checks.weights(weights, len(weights)))
        given = given if weights.all() else given.rows(weights > 0)
        if not np.ptp(weights[weights > 0]) and not crowded_by_copies(given):
            given = replace(given, weights=None)
            return given, points if weights.all() else stacked(given.X, unlabelled), None
        given = _merged(given)
        assert given.weights is not None
        shares = np.append(given.weights, np.ones(unlabelled.shape[0]))
        return given, stacked(given.X, unlabelled), shares

    def _by_class(self, y: Any) -> Array:
        if self.class_weight is None:
            return np.ones(len(y))
        if self._continuous:
            raise ValueError("class_weight needs classes, but the target is continuous")
        with one_at_a_time:
            return compute_sample_weight(self.class_weight, y)

    def _thinned(self, given: Labelled) -> Labelled:
        return given  # `_weighed` has merged the copies


def _merged(given: Labelled) -> Labelled:
    """Each distinct row once, with the weight of its copies, in an order that the rows decide."""
    _, firsts, places = np.unique(given.keys(), axis=0, return_index=True, return_inverse=True)
    totals = np.bincount(places.ravel(), given.weights).astype(float)
    return replace(given.rows(firsts), weights=totals)


def anchored(given: Labelled, triplets: Triplets) -> Triplets:
    """Triplets of these points, each with its anchor's weight over the points' mean."""
    if given.weights is None or not np.ptp(given.weights):
        return triplets
    return rows_of(triplets, weights=given.weights[triplets.indices[:, 0]] / given.weights.mean())
