"""The one base of all estimators: their settings, and scikit-learn's methods."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.utils import ClassifierTags, RegressorTags
from sklearn.utils.metaestimators import available_if

from gsml_sdp import checks
from gsml_sdp.checks import Array, Points
from gsml_sdp.comparisons import Pairs
from gsml_sdp.estimators import frames, labels, released
from gsml_sdp.estimators.columns import side_lengths
from gsml_sdp.estimators.fitting import Fit, fitted
from gsml_sdp.estimators.inputs import Reader, Supervision, read_weights, with_points
from gsml_sdp.estimators.learned_metric import LearnedMetric
from gsml_sdp.estimators.settings import RULES
from gsml_sdp.estimators.solves import Solved, by_spread, keeps_every_direction
from gsml_sdp.estimators.space import Distance
from gsml_sdp.estimators.thresholds import best_threshold
from gsml_sdp.kernels import Kernel
from gsml_solvers.threads import one_at_a_time


def _of_metric(name: str) -> property:
    return property(lambda self: getattr(self.metric_, name))


@dataclass(repr=False, eq=False, kw_only=True)
class MetricLearner(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """The settings and methods that all estimators share.

    Pairs are an array (n, 2, d), a `Pairs`, or with a preprocessor indices (n, 2). So too triplets
    and quadruplets.

    Parameters
    ----------
    n_components : int or None
        The columns that `transform` gives. None is the learned rank.
    kernel, kernel_params : str or callable or None, dict or None
        A name that scikit-learn knows, such as "rbf", or a function of two points. It acts on the
        scaled features.
    n_landmarks : int or None
        With more rows than this, the Nystroem method stands in for kernel PCA.
    scale : {"auto", "zscore", "minmax", None}
        "auto" leaves embeddings, pixels and word counts as they are, and z-scores other tables.
    center : "auto" or bool
        Whether `transform` first takes off the scaling's offset, such as the mean. "auto" does so
        if a column lies so far from zero that float32 would lose the distances.
    target : {"auto", "classes", "continuous"}
        What y holds. "auto" reads classes, and refuses what looks like measurements. Only `GSML`
        and `AutoMetric` take "continuous".
    unlabelled : object
        The value of y that marks a row without a class, such as -1. With None there is none.
        "auto" is None, but refuses a y that has -1 among three or more classes.
    class_weight : dict, "balanced" or None
        A weight for each class, or for each label of pairs.
    categorical : "auto", list or None
        The columns of a DataFrame that hold categories. "auto" stands for those of text.
    preprocessor : array, DataFrame, callable or None
        Points (N, d), or a function from keys to points, for input given as indices.
    solver, tol, max_iter
        As for `solve`.
    time_limit : float or None
        Seconds for the whole fit, checked between its steps.
    memory_limit : float
        GB. A fit that would need more is refused before it begins.
    verbose : bool
        Whether to name each stage, and on a terminal show a bar for each solve.
    random_state : int, RandomState or None
        The seed of landmarks, folds and sampled comparisons.

    Attributes
    ----------
    metric_ : LearnedMetric
        All that `transform` and `predict` use.
    components_, scaled_components_ : array (n_components, D)
        The learned map, on the features as given and as scaled.
    rank_, gamma_, n_iter_, scale_
        The map's rank, the gamma used, the last solve's iterations, and the scaling used.
    threshold_ : float
        The distance up to which a pair counts as similar.
    model_, data_, result_
        The problem, in the scaled coordinates, and its certified result.
    """

    n_components: int | None = None
    kernel: Kernel | None = None
    kernel_params: dict[str, Any] | None = None
    n_landmarks: int | None = 300
    scale: str | None = "auto"
    center: bool | str = "auto"
    target: str = "auto"
    unlabelled: Any = "auto"
    class_weight: Any = None
    categorical: Any = "auto"
    preprocessor: Any = None
    solver: Any = "auto"
    tol: float = 1e-3
    max_iter: int | None = None
    time_limit: float | None = None
    memory_limit: float = 4.0
    verbose: bool | int = False
    random_state: Any = 0

    _rules: ClassVar[dict[str, Any]] = RULES
    _targets: ClassVar[tuple[str, ...]] = ("auto", "classes")
    _index_widths: ClassVar[tuple[int, ...]] = (2, 3)  # of the arrays that are indices
    _merges_copies: ClassVar[bool] = True
    # The side of the matrices that it forms: "features", the points' "span", or None.
    _matrices: ClassVar[Any] = "span"

    components_ = _of_metric("components")
    scaled_components_ = _of_metric("scaled_components")
    rank_ = _of_metric("rank")
    threshold_ = _of_metric("threshold")
    _n_features_out = _of_metric("width")

    def fit(
        self,
        X: Any,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        *,
        calibration_params: dict[str, Any] | None = None,
    ) -> Self:
        """Learn from points and classes, from triplets or quadruplets, or from labelled pairs.

        Ctrl-C raises `KeyboardInterrupt`. If solving had begun, the estimator is then fitted with
        the best point so far, and `result_` gives its gap.

        Parameters
        ----------
        X : array, DataFrame, sparse matrix, or tuples
        y : array (n,), optional
            The points' classes or the pairs' labels. For other tuples, -1 reverses their order.
        sample_weight : array (n,), optional
            A tuple's weight multiplies its loss. A point's, over their mean, multiplies that of
            the comparisons that it anchors, and counts in the scaling and the vote.
        calibration_params : dict, optional
            The `strategy`, `min_rate` and `beta` of `calibrate_threshold`.

        Returns
        -------
        self
        """
        return fitted(self, X, y, calibration_params, sample_weight)

    def transform(self, X: ArrayLike) -> Points:
        """Map points to where the Euclidean distance is the learned one.

        Parameters
        ----------
        X : array (n, D), DataFrame or sparse matrix
            Points, with the columns that `fit` had.

        Returns
        -------
        array (n, n_components)
            float32 if X is.
        """
        points = Reader(self).points(X)
        kinds = X.dtypes if frames.is_frame(X) else [getattr(X, "dtype", None)]  # type: ignore[union-attr]
        single = all(kind == np.float32 for kind in kinds)
        return self.metric_.transform(points).astype(np.float32 if single else float, copy=False)

    def predict(self, X: Any) -> NDArray[Any]:
        """Give points a class, or say of tuples whether they are similar or in order.

        Parameters
        ----------
        X : points or tuples
            In any form that `fit` takes.

        Returns
        -------
        array (n,)
            For points, the class that their three nearest training rows vote for, or for a
            continuous target the mean of ten. For pairs, whether they are within `threshold_`, in
            the labels that `fit` was given. For other tuples, +1 if in order, else -1.
        """
        if (distances := self._distances(X)) is None:
            return self.metric_.predict(Reader(self).points(X))
        if len(distances) == 1:
            return self.metric_.pair_labels[(distances[0] <= self.threshold_).astype(int)]
        return np.where(distances[0] < distances[1], 1, -1)

    @available_if(lambda self: not self._continuous)
    def predict_proba(self, X: ArrayLike) -> Array:
        """Give each class's share of the three nearest training rows' vote.

        Parameters
        ----------
        X : array (n, D), DataFrame or sparse matrix
            Points, with the columns that `fit` had.

        Returns
        -------
        array (n, classes)
            In the order of `classes_`.
        """
        return self.metric_.vote(Reader(self).points(X))

    @available_if(lambda self: not self._continuous)
    def decision_function(self, X: Any) -> Array:
        """Give the number behind each prediction.

        Parameters
        ----------
        X : points or tuples
            In any form that `fit` takes.

        Returns
        -------
        array (n,) or (n, classes)
            For pairs, minus the distance; for other tuples, the far distance less the near one.
            For points, `predict_proba`, or with two classes the second's lead.
        """
        if (distances := self._distances(X)) is None:
            shares = self.predict_proba(X)
            return shares[:, 1] - shares[:, 0] if shares.shape[1] == 2 else shares
        return -distances[0] if len(distances) == 1 else distances[1] - distances[0]

    def kneighbors(self, X: ArrayLike, n_neighbors: int = 5, return_distance: bool = True) -> Any:
        """Find each point's nearest training rows. Of equally near rows the earlier comes first.

        Parameters
        ----------
        X : array (n, D), DataFrame or sparse matrix
            The points whose neighbours to find.
        n_neighbors : int
            How many to find for each.
        return_distance : bool
            With False, only the indices are returned.

        Returns
        -------
        distances, indices : array (n, n_neighbors)
            Nearest first. The indices are positions in the X that was fitted.
        """
        distances, places = self.metric_.kneighbors(Reader(self).points(X), n_neighbors)
        numbers = self.metric_.held_rows().numbers
        places = places if numbers is None else numbers[places] - 1
        return (distances, places) if return_distance else places

    def score(
        self, X: Any, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """Say how well the metric does on X and y.

        Parameters
        ----------
        X : points or tuples
            In any form that `fit` takes.
        y : array (n,), optional
            The right answers, as for `fit`.
        sample_weight : array (n,), optional
            How much each answer counts. It multiplies the weights that the tuples hold.

        Returns
        -------
        float
            For points, accuracy, or R^2 for a continuous target. For pairs, ROC AUC. For other
            tuples, the share that are in the order that y gives.
        """
        if (tuples := Reader(self).comparisons(X, y, sample_weight)) is None:
            return self._score_of_points(self.predict(X), y, sample_weight)
        if not isinstance(tuples, Pairs):
            return float(np.average(self.predict(tuples) > 0, weights=tuples.weights))
        scores = self.pair_score(tuples)
        with one_at_a_time:
            return float(roc_auc_score(tuples.labels, scores, sample_weight=tuples.weights))

    def pair_distance(self, pairs: Any) -> Array:
        """Give the learned distance within each pair.

        Parameters
        ----------
        pairs : array (n, 2, D) or Pairs
            With a preprocessor, indices (n, 2).

        Returns
        -------
        array (n,)
        """
        if (distances := self._distances(pairs)) is None or len(distances) != 1:
            raise ValueError("pairs must have shape (n, 2, d), or (n, 2) with a preprocessor")
        return distances[0]

    def pair_score(self, pairs: Any) -> Array:
        """Give minus `pair_distance`, so that higher is more similar.

        Parameters
        ----------
        pairs : array (n, 2, D) or Pairs
            With a preprocessor, indices (n, 2).

        Returns
        -------
        array (n,)
        """
        return -self.pair_distance(pairs)

    def get_mahalanobis_matrix(self) -> Array:
        """Give the M with d(x, z)^2 = (x - z)' M (x - z); with a kernel, on its coordinates."""
        side = self.components_.shape[1]
        size = 0 if issparse(self.components_) else 8.0 * side**2
        advice = "use components_, the C with M = C'C"
        checks.fits(f"a matrix of {side:,} x {side:,}", size, self.memory_limit, advice)
        return self.components_.T @ self.components_

    def get_metric(self) -> Distance:
        """Give a function `metric(u, v, squared=False)` that later fits leave alone."""
        return Distance(self.metric_.space, self.components_.copy())

    def get_support(self, indices: bool = False) -> NDArray[Any]:
        """Say which features the distance depends on.

        Parameters
        ----------
        indices : bool
            Whether to give the features' numbers, in place of a mask.

        Returns
        -------
        array
        """
        if self.metric_.space.kernel_map:
            raise ValueError("a kernel mixes all the features, so none is selected")
        used = abs(self.components_).sum(axis=0) > 0
        return np.flatnonzero(used) if indices else used

    def set_threshold(self, threshold: float) -> Self:
        """Let `predict` call a pair similar up to this distance.

        Parameters
        ----------
        threshold : float
            A distance, not its square.

        Returns
        -------
        self
        """
        threshold = checks.real_number("threshold", threshold)
        self.metric_ = replace(self.metric_, threshold=threshold)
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

        Parameters
        ----------
        pairs_valid, y_valid
            Pairs and their labels. Those of a `Pairs` count by their weights.
        strategy : {"accuracy", "f_beta", "max_tpr", "max_tnr"}
            What to maximise: a score, or the true positive or true negative rate.
        min_rate : float
            For the last two, the least that the other rate may be.
        beta : float
            For "f_beta", the weight of recall.

        Returns
        -------
        self
        """
        pairs: Any = Reader(self).comparisons(pairs_valid, y_valid)
        distances = self.pair_distance(pairs)  # which refuses anything but pairs
        cut = best_threshold(distances, pairs.labels, pairs.weights, strategy, min_rate, beta)
        return self.set_threshold(cut)

    @cached_property
    def metric_(self) -> LearnedMetric:
        """All that `transform` and `predict` use. `fit` sets it."""
        raise NotFittedError(f"this {type(self).__name__} is not fitted yet; call fit first")

    @property
    def classes_(self) -> NDArray[Any]:
        """What `predict` chooses from: the training rows' classes, or else the pairs' labels."""
        if self._continuous:
            raise AttributeError("a continuous target has no classes_")
        rows = self.metric_.rows
        return self.metric_.pair_labels if rows is None or rows.labels is None else rows.classes

    @property
    def encoded_names_(self) -> NDArray[Any]:
        """The names of the features that `components_` acts on, such as "age" and "coat=red"."""
        if (coding := self.metric_.coding) and coding.categories:
            return np.array(coding.feature_names, dtype=object)
        return self.feature_names_in_

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "metric_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        if self._continuous:
            return replace(tags, estimator_type="regressor", regressor_tags=RegressorTags())
        # Three voters cannot follow the extreme class weights that a full score asks for.
        kind = ClassifierTags(poor_score=True)
        return replace(tags, estimator_type="classifier", classifier_tags=kind)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(released.upgraded(state))

    def _learn(self, fit: Fit) -> Solved:
        """The one method that an estimator adds: pose its problem on `fit.given`, and solve it."""
        raise NotImplementedError

    def _euclidean(self, model: Any, data: Any, size: float) -> tuple[Any, Array]:
        """A model that admits W = size I, and that W as its variable."""
        return model, size * np.eye(data.X.shape[1])

    def _factor(self, solved: Solved, given: Supervision) -> Points:
        """The solved metric, in the order in which `n_components` is to cut it."""
        if self.n_components and keeps_every_direction(solved.model):
            return by_spread(solved.result.components, with_points(given, solved.data.X))
        return solved.result.components

    def _distances(self, X: Any) -> Array | None:
        """The `side_lengths` of tuples; None if X holds points."""
        if (tuples := Reader(self).tuples(X)) is None:
            return None
        return side_lengths(self.metric_.place(tuples[0]), tuples[1])

    def _score_of_points(self, predicted: NDArray[Any], y: Any, sample_weight: Any) -> float:
        truth, known = labels.read_labels(y, len(predicted), self.unlabelled)
        predicted, weights = predicted[known], read_weights(sample_weight, len(known))[known]
        if not weights.any():
            raise ValueError("there is no labelled point to score")
        if not self._continuous:
            return float(np.average(predicted.astype(object) == truth, weights=weights))
        with one_at_a_time:
            return float(r2_score(truth, predicted, sample_weight=weights))

    @property
    def _continuous(self) -> bool:
        return self.target == "continuous"
