"""The steps of a fit: from its arguments to the solver's points, and from the answer back."""

from dataclasses import replace
from typing import Any

import numpy as np

from gsml_sdp import stages
from gsml_sdp.checks import Array, Points
from gsml_sdp.comparisons import Pairs, Triplets
from gsml_sdp.errors import ZeroMetricWarning, warn
from gsml_sdp.estimators import frames, labels
from gsml_sdp.estimators.columns import extremes, hashes, side_lengths, total_variance
from gsml_sdp.estimators.held_out import users_folds
from gsml_sdp.estimators.inputs import Labelled, Reader, read_weights, with_points
from gsml_sdp.estimators.learned_metric import LearnedMetric
from gsml_sdp.estimators.mining import Miner, without_copies
from gsml_sdp.estimators.settings import check_settings
from gsml_sdp.estimators.solves import WIDE, Solved, Solves, load_solvers, plain_factor
from gsml_sdp.estimators.space import Space, share_a_unit
from gsml_sdp.estimators.thresholds import best_threshold, checked_calibration
from gsml_sdp.io.coding import Coding
from gsml_sdp.kernels import KernelMap
from gsml_solvers.core.interrupts import uninterrupted

_CALIBRATION_TRIPLETS = 2000


def fitted(
    estimator: Any, X: Any, y: Any, calibration: Any, weights: Any = None, groups: Any = None
) -> Any:
    """What every estimator's `fit` does."""
    with uninterrupted():  # a fit that fails must not leave half of an older one
        for name in [name for name in vars(estimator) if name.endswith("_")]:
            delattr(estimator, name)
    check_settings(estimator)
    calibration = checked_calibration(calibration)
    load_solvers()
    silence = 0.0 if estimator.verbose else None
    with stages.time_limited(estimator.time_limit), stages.announced(after=silence):
        stages.stage("scaling")
        fit = Fit(estimator, X, y, weights, groups)
        try:
            fit.keep(fit.unless_zero(estimator._learn(fit)), calibration)
        except KeyboardInterrupt:
            if fit.solves.best and not hasattr(estimator, "metric_"):
                fit.keep(fit.solves.best, calibration)
            raise
    return estimator


class Fit:
    """One fit, as an estimator's `_learn` gets it.

    `given` is what there is to learn from, in the coordinates of `space`. `miner` makes comparisons
    of it, and `solves` solves models on those.
    """

    def __init__(self, estimator: Any, X: Any, y: Any, weights: Any, groups: Any) -> None:
        reader = Reader(estimator, reset=True)
        raw, points = reader.supervision(X, y, weights, groups)
        if not raw.X.shape[0]:
            raise ValueError(f"every row is marked as unlabelled ({estimator.unlabelled!r})")
        if np.array_equal(*extremes(raw.X)):
            raise ValueError("there is only one sample, or all points are the same")
        self._n_rows, shares = points.shape[0], None
        if isinstance(raw, Labelled):  # unlabelled rows count in the scaling, unless weighed zero
            shares = np.sign(read_weights(weights, self._n_rows))
            shares[raw.origins] = raw.row_weights()
            points, shares = points if shares.all() else points[shares > 0], shares[shares > 0]
        self._coding = reader.coding or frames.medians_of(points, frames.column_names(estimator))
        self.space = space_for(estimator, points, self._coding, shares)
        self.given = with_points(raw, self.space.coordinates(raw.X))
        if isinstance(raw, Labelled) and estimator.target == "auto":
            labels.check_not_a_quantity(self.given.X, raw.y)
        if isinstance(raw, Labelled) and estimator._merges_copies:
            self.given = without_copies(self.given)
        self.miner, self.solves = Miner.of(estimator), Solves.of(estimator)
        self._estimator, self._raw, self._X, self._y, self._groups = estimator, raw, X, y, groups

    def folds(self, cv: Any) -> Any:
        return users_folds(cv, self.given, self._n_rows, self._groups)

    def unless_zero(self, solved: Solved) -> Solved:
        """Unless the user's own gamma asks for W = 0, fall back on Euclid, with its true gap."""
        from gsml_sdp.solving.certify import certify

        estimator, (model, data, result, _) = self._estimator, solved
        if result.rank or self.solves.own_gamma is not None:
            return solved
        late = result.status == "time_limit"
        cause = "in the time allowed" if late else "on these data (a kernel may help)"
        message = f"{type(estimator).__name__} found no metric that does better than W = 0 {cause}"
        warn(f"{message}, so it keeps the Euclidean distance", ZeroMetricWarning, stacklevel=4)
        if late or data.X.shape[1] > WIDE:  # a certificate would cost too much
            return solved._replace(factor=plain_factor(data.X, estimator.n_components))
        model, W = estimator._euclidean(model, data, 1 / total_variance(data.X))
        with uninterrupted():
            kept = certify(model, data, W, result.multipliers, result.threshold, tol=estimator.tol)
        return Solved(model, data, kept)

    @uninterrupted()
    def keep(self, solved: Solved, calibration: dict[str, Any]) -> None:
        """Set the estimator's attributes."""
        estimator = self._estimator
        estimator.model_, estimator.data_, estimator.result_, factor = solved
        estimator.n_iter_ = max(solved.result.iterations, 1)
        vars(estimator).setdefault("gamma_", solved.model.gamma)  # unless `_learn` has its own
        factor = estimator._factor(solved, self.given) if factor is None else factor
        estimator.metric_ = self._metric(factor, calibration)

    def _metric(self, factor: Points, calibration: dict[str, Any]) -> LearnedMetric:
        """With the training rows, and the best threshold on the pairs or on a sample of them."""
        raw, tuples = self._raw, self.given
        signs = labels.own_pair_labels(self._y if isinstance(raw, Pairs) else None)
        width = self._estimator.n_components or factor.shape[0] or 1
        metric = LearnedMetric(self.space, factor, width, coding=self._coding, pair_labels=signs)
        if isinstance(raw, Labelled):
            numbers, ids = np.asarray(raw.origins) + 1, frames.row_ids(self._X, raw.origins)
            metric = metric.with_rows(raw.X, raw.y, raw.weights, numbers, ids, raw.continuous)
            seed = self._estimator.random_state
            tuples = Triplets.random(tuples.X, tuples.classes(), _CALIBRATION_TRIPLETS, seed)
        pairs = tuples.to_pairs()
        used, places = np.unique(pairs.indices, return_inverse=True)
        ends = pairs.X[used] @ metric.scaled_components.T
        (distances,) = side_lengths(ends, places.reshape(-1, 2))
        threshold = best_threshold(distances, pairs.labels, pairs.weights, **calibration)
        return replace(metric, threshold=threshold)


def space_for(
    estimator: Any,
    points: Points,
    coding: Coding | None,
    shares: Array | None = None,
    stream: bool = False,
) -> Space:
    """The scaling and kernel that the estimator's settings ask for. It sets `scale_`."""
    scale, kernel = estimator.scale, estimator.kernel
    if scale == "auto":
        mixed = coding and coding.categories and coding.medians
        scale = "zscore" if mixed or not share_a_unit(points) else None
    if kernel in ("chi2", "additive_chi2") and scale == "zscore":
        raise ValueError(
            f"the {kernel} kernel takes no negative values, which z-scores have; "
            "turn the scaling off"
        )
    space = Space.fit(points, scale, estimator.center, shares, keep_constant=stream)
    if kernel is not None:
        distinct = np.sort(np.unique(hashes(points), return_index=True)[1])
        kernel_map = KernelMap.fit(
            space.coordinates(points[distinct]),
            kernel,
            estimator.kernel_params,
            n_landmarks=estimator.n_landmarks,
            random_state=estimator.random_state,
        )
        space = replace(space, kernel_map=kernel_map)
    # A stream's kernel gains coordinates until it has settled.
    if (estimator.n_components or 0) > len(space.units) and not (stream and kernel):
        raise ValueError(
            f"n_components={estimator.n_components} is more than the {len(space.units)} feature(s)"
        )
    estimator.scale_ = scale
    return space
