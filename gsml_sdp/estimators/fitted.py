"""What can be asked of a learned metric, under metric-learn's names."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.metrics import roc_auc_score
from sklearn.utils.validation import check_is_fitted

from gsml_sdp.checks import Array, Indices
from gsml_sdp.comparisons.pairs import pair_labels
from gsml_sdp.errors import warn
from gsml_sdp.estimators.categories import has_categories
from gsml_sdp.estimators.inputs import (
    Labelled,
    labels_of_pairs,
    read_points,
    read_tuples,
    read_weights,
)
from gsml_sdp.estimators.labels import SIGNS, is_marked, read_classes
from gsml_sdp.estimators.neighbours import AVERAGED, VOTERS, mean_of, r_squared, vote_shares
from gsml_sdp.estimators.rows import Rows
from gsml_sdp.estimators.space import Distance, Space
from gsml_sdp.estimators.thresholds import best_threshold
from gsml_sdp.io.coding import Coding
from gsml_solvers.core.metric import check_room_for_matrix
from gsml_solvers.threads import one_at_a_time


class FittedMetric(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """The methods of a fitted estimator.

    Pairs are an array (n, 2, d), a `Pairs`, or with a preprocessor indices (n, 2). So too triplets
    and quadruplets.
    """

    n_components: int | None
    center: bool
    target = "classes"  # a setting of the estimators that can also take "continuous"
    threshold_: float
    _examples: Labelled | None  # training points, in the solver's coordinates
    _rows: Rows | None = None  # in their place, those that a model file keeps
    _row_ids: Any = None  # the index of the DataFrame that was fitted
    _coding: Coding | None = None  # the columns' categories and training medians
    _pair_labels: NDArray[Any] = SIGNS  # the user's own, for dissimilar and similar
    _index_widths: ClassVar[tuple[int, ...]] = (2, 3)  # of the integer arrays that are indices

    def transform(self, X: ArrayLike) -> NDArray[Any]:
        """Points between which the Euclidean distance is the learned one; float32 if X is."""
        check_is_fitted(self)
        embedded = self._embed(read_points(self, X))
        return embedded.astype(np.float32) if _is_float32(X) else embedded

    @property
    def encoded_names_(self) -> NDArray[Any]:
        """The names of the features that `components_` acts on, such as "age" and "coat=red"."""
        if self._coding is not None and has_categories(self) and self.__sklearn_is_fitted__():
            return np.array(self._coding.feature_names, dtype=object)
        return self.feature_names_in_

    def get_mahalanobis_matrix(self) -> Array:
        """M with d(x, z)^2 = (x - z)' M (x - z); with a kernel, on the kernel's coordinates."""
        check_is_fitted(self)
        check_room_for_matrix(self.components_.shape[1], "use components_, the C with M = C'C")
        return self.components_.T @ self.components_

    def get_metric(self) -> Distance:
        """A function `metric(u, v, squared=False)` that later fits leave alone."""
        check_is_fitted(self)
        return Distance(self._space, self.components_.copy())

    def pair_distance(self, pairs: Any) -> Array:
        """The learned distance within each pair, shape (n,)."""
        distances = self._distances(pairs)
        if distances is None or distances.shape[1] != 1:
            raise ValueError("pairs must have shape (n, 2, d), or (n, 2) with a preprocessor")
        return distances[:, 0]

    def pair_score(self, pairs: Any) -> Array:
        """Minus the distance: higher is more similar."""
        return -self.pair_distance(pairs)

    def decision_function(self, X: Any) -> Array:
        """Of pairs, minus the distance; of other tuples, the far distance less the near one.

        Of points, each class's share of the 3-NN vote; for two classes, the second's lead.
        """
        distances = self._distances(X)
        if distances is None:
            shares = self._votes(read_points(self, X))
            return shares[:, 1] - shares[:, 0] if shares.shape[1] == 2 else shares
        return _decisions(distances)

    def predict(self, X: Any) -> NDArray[Any]:
        """Whether a pair is within `threshold_`, in the labels that `fit` was given.

        +1 for a triplet or quadruplet in the right order, else -1. For points, the class that
        their three nearest training points vote for, or for a continuous target the ten's mean.
        """
        distances = self._distances(X)
        if distances is None and self._continuous:
            return self._means(read_points(self, X))
        if distances is None:
            winners = self._votes(read_points(self, X)).argmax(axis=1)
            return self.classes_[winners]
        if distances.shape[1] == 1:
            return self._pair_labels[(distances[:, 0] <= self.threshold_).astype(int)]
        return np.where(_decisions(distances) > 0, 1, -1)

    def score(
        self, X: Any, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """Of pairs, ROC AUC; of other tuples, the share in the right order; of points, accuracy.

        Of points with a continuous target, R^2.
        """
        distances = self._distances(X, labelled=y is not None)
        if distances is None and self._continuous:
            means = self.predict(X)
            values, known = read_classes(y, len(means), self.unlabelled)
            weights = read_weights(1.0 if sample_weight is None else sample_weight, len(means))
            return r_squared(values, means[known], weights[known])
        rows = self._votes(read_points(self, X)) if distances is None else distances
        weights = read_weights(1.0 if sample_weight is None else sample_weight, len(rows))
        if distances is None:
            if y is None or np.size(y) != len(rows):
                raise ValueError(f"to score {len(rows)} points, y must hold a class for each")
            return self._accuracy(self.classes_[rows.argmax(axis=1)], np.ravel(y), weights)
        if distances.shape[1] == 1:
            labels = pair_labels(labels_of_pairs(X, y), len(distances))
            with one_at_a_time:
                return float(roc_auc_score(labels, _decisions(distances), sample_weight=weights))
        return float(np.average(_decisions(distances) > 0, weights=weights))

    def get_support(self, indices: bool = False) -> NDArray[Any]:
        """Which features the distance depends on: a mask, or with `indices` their numbers."""
        check_is_fitted(self)
        if self._space.kernel_map is not None:
            raise ValueError("a kernel mixes all the features, so none is selected")
        used = np.asarray(self.components_.any(axis=0))
        return np.flatnonzero(used) if indices else used

    def set_threshold(self, threshold: float) -> Self:
        """Let `predict` call a pair similar up to this distance."""
        check_is_fitted(self)
        try:
            value = float(threshold)
        except (TypeError, ValueError):
            value = np.nan
        if np.isnan(value):
            raise ValueError(f"threshold must be a real number, not {threshold!r}")
        self.threshold_ = value
        return self

    def calibrate_threshold(
        self,
        pairs_valid: Any,
        y_valid: ArrayLike | None = None,
        strategy: str = "accuracy",
        min_rate: float | None = None,
        beta: float = 1.0,
    ) -> Self:
        """Set the threshold that does best on these pairs.

        "accuracy" and "f_beta" maximise those scores. "max_tpr" maximises the true positive rate
        with a true negative rate of at least `min_rate`, and "max_tnr" is the converse.
        """
        distances = self.pair_distance(pairs_valid)
        labels = pair_labels(labels_of_pairs(pairs_valid, y_valid), len(distances))
        return self.set_threshold(best_threshold(distances, labels, strategy, min_rate, beta))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "components_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    @property
    def _continuous(self) -> bool:
        return self.target == "continuous"

    def _adopt(self, space: Space, components: Array, width: int | None = None) -> None:
        """Take a metric on `space`, strongest direction first, cut or padded to `n_components`."""
        width = width or self.n_components or max(len(components), 1)
        self._space = space
        self.rank_ = min(len(components), width)
        self.scaled_components_ = np.zeros((width, components.shape[1]))
        self.scaled_components_[: self.rank_] = components[:width]
        self.components_ = space.folded(self.scaled_components_)

    def _remember(self, examples: Labelled | None) -> None:
        self._examples, self._rows = examples, None
        self.__dict__.pop("classes_", None)
        if examples is not None and not examples.continuous:
            self.classes_, self._codes = _numbered(examples.y)

    def _hold(self, rows: Rows) -> None:
        """Answer from these rows, which are under the metric already."""
        self._examples, self._rows = None, rows
        if rows.labels is not None and not self._continuous:
            self.classes_, self._codes = _numbered(rows.labels)

    def _embed(self, points: Array) -> Array:
        if self.center and self._space.kernel_map is None:
            return self._placed(points)
        return self._space.features(points) @ self.components_.T

    def _distances(self, X: Any, labelled: bool = False) -> Array | None:
        """Within each pair, or each near side and far side; None if X holds points."""
        check_is_fitted(self)
        tuples = read_tuples(self, X, labelled=labelled)
        if tuples is None:
            return None
        members = self._embed(tuples[0])[tuples[1]]
        if members.shape[1] == 4:
            return np.linalg.norm(members[:, 1::2] - members[:, ::2], axis=2)
        return np.linalg.norm(members[:, 1:] - members[:, :1], axis=2)

    def _placed(self, points: Array) -> Array:
        """Points under the metric, about the origin of `_training_rows`."""
        if self._space.kernel_map is not None:
            return self._embed(points)
        if issparse(points):
            return points @ self.components_.T - self.components_ @ self._space.offset
        return (points - self._space.offset) @ self.components_.T

    def _training_rows(self) -> Rows:
        if self._rows is not None:
            return self._rows
        if (examples := self._examples) is None:
            raise ValueError(
                "this estimator holds no labelled points, as it was fitted on tuples or saved "
                "without keep_rows=True; pass pairs (n, 2, d) or triplets (n, 3, d)"
            )
        points = examples.X @ self.scaled_components_.T
        if self._space.sparse:  # the solver's points have kept their offset
            points = points - self.components_ @ self._space.offset
        origins, index = examples.origins, self._row_ids
        if origins is None:
            return Rows(points, examples.y, examples.weights)
        ids = {} if index is None else {str(index.name or "id"): index.to_numpy()[origins]}
        return Rows(points, examples.y, examples.weights, origins + 1, ids)

    def _nearest(self, points: Array, count: int) -> tuple[Rows, Indices]:
        rows = self._training_rows()
        if rows.labels is None:
            raise ValueError("this model learned from comparisons, so its rows have no labels")
        return rows, rows.nearest(self._placed(points), count)[1]

    def _votes(self, points: Array) -> Array:
        if self._continuous:
            raise ValueError("a continuous target has no classes to vote for; use predict")
        rows, nearest = self._nearest(points, VOTERS)
        return vote_shares(nearest, self._codes, rows.weights)

    def _means(self, points: Array) -> Array:
        rows, nearest = self._nearest(points, AVERAGED)
        return mean_of(nearest, np.asarray(rows.labels), rows.weights)

    def _accuracy(self, predicted: NDArray[Any], y: NDArray[Any], weights: Array) -> float:
        import pandas as pd

        known = ~(pd.isna(y) | is_marked(y, self.unlabelled)) & (weights > 0)
        if not known.any():
            raise ValueError("there is no labelled point to score")
        if pd.Series(y[known]).isin(self.classes_).mean() < 0.5:
            warn(
                "most of these points are of classes that fit never saw; scikit-learn does not "
                "stratify the folds of a transformer, so pass cv=StratifiedKFold()",
                stacklevel=3,
            )
        right = predicted[known].astype(object) == y[known].astype(object)
        return float(np.average(right, weights=weights[known]))


def _is_float32(X: Any) -> bool:
    kinds = X.dtypes if hasattr(X, "columns") else [getattr(X, "dtype", None)]
    return all(kind == np.float32 for kind in kinds)


def _decisions(distances: Array) -> Array:
    return -distances[:, 0] if distances.shape[1] == 1 else distances[:, 1] - distances[:, 0]


def _numbered(y: NDArray[Any]) -> tuple[NDArray[Any], Indices]:
    try:
        return np.unique(y, return_inverse=True)
    except TypeError:
        raise ValueError("y mixes labels of different types, such as numbers and text") from None
