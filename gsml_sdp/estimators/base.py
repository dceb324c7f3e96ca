"""The one `fit`: read the input, scale it, let the subclass solve, keep the metric."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from gsml_sdp import checks
from gsml_sdp.comparisons import Data, Pairs, Triplets
from gsml_sdp.comparisons.samplers import class_codes
from gsml_sdp.errors import ZeroMetricWarning, quietly, warn
from gsml_sdp.estimators.fitted import FittedMetric
from gsml_sdp.estimators.inputs import Labelled, Supervision, read_supervision, with_points
from gsml_sdp.estimators.space import Space
from gsml_sdp.estimators.thresholds import best_threshold
from gsml_sdp.kernels import Kernel
from gsml_sdp.models import Model
from gsml_sdp.solving.certify import certify
from gsml_sdp.solving.solve import solve
from gsml_sdp.stopping import stop_if_interrupted
from gsml_solvers.core.interrupts import uninterrupted

if TYPE_CHECKING:
    from gsml_solvers.core.result import Result

_CALIBRATION_TRIPLETS = 2000


class Solved(NamedTuple):
    model: Model
    data: Data
    result: Result


@dataclass(repr=False, eq=False)
class MetricLearner(FittedMetric):
    """The settings that all estimators share.

    n_components   columns that `transform` gives; None is the learned rank
    kernel         None, a name that scikit-learn knows such as "rbf", or a function of two points
    kernel_params  its parameters, which apply to the scaled features
    n_landmarks    with more rows than this, the Nystroem method stands in for kernel PCA
    scale          "zscore", "minmax" or None; it is folded into `components_`
    solver, tol, max_iter, time_limit    as for `solve`
    preprocessor   points (N, d), or a function from keys to points, for input given as indices
    unlabelled     the value of y that marks a row without a class, such as -1 or np.nan
    random_state   the seed of landmarks, folds and sampled comparisons

    After `fit`, `result_` certifies the problem `model_` on `data_`, in the scaled coordinates.
    """

    _: KW_ONLY
    n_components: int | None = None
    kernel: Kernel | None = None
    kernel_params: dict[str, Any] | None = None
    n_landmarks: int | None = 300
    scale: str | None = "zscore"
    solver: Any = "auto"
    tol: float = 1e-3
    max_iter: int | None = None
    time_limit: float | None = None
    preprocessor: Any = None
    unlabelled: Any = None
    random_state: Any = 0

    _uses_neighbours: ClassVar[bool] = True

    def fit(self, X: Any, y: ArrayLike | None = None) -> Self:
        """Learn from points and classes, from triplets, or from pairs and their labels.

        Tuples are a `Triplets` or `Pairs`, an array (n, 3, d) or (n, 2, d), or indices into the
        `preprocessor`.

        Ctrl-C raises `KeyboardInterrupt`. If solving had begun, the estimator is then fitted with
        the best point so far, and `result_` gives its gap.
        """
        with uninterrupted():
            for name in [name for name in vars(self) if name.endswith("_")]:
                delattr(self, name)  # a fit that fails must not leave half of an older one
        self._check_settings()
        given, points = read_supervision(self, X, y, reset=True)
        if not len(given.X):
            raise ValueError(f"every row is marked as unlabelled ({self.unlabelled!r})")
        if len(given.X) < 2:
            raise ValueError("one sample is too few to learn a distance from")
        if not np.ptp(given.X, axis=0).any():
            raise ValueError("all points are the same, so there is no distance to learn")
        space = Space.fit(points, self)
        given = with_points(given, space.training_points(given.X))
        self._check_width(given.X.shape[1])
        self._remember(given if isinstance(given, Labelled) else None)
        if isinstance(given, Pairs):  # what `predict` gives; `cross_val_predict` asks for it
            self.classes_ = np.array([-1, 1])

        if self._uses_neighbours and isinstance(given, Labelled):
            given = _without_crowding_copies(given)
        self._best: Solved | None = None
        try:
            self._keep(self._nonzero(self._learn(given)), space, given)
        except KeyboardInterrupt:
            if self._best is not None:
                self._keep(self._best, space, given)
            raise
        finally:
            self._best = None
        return self

    def _keep(self, solved: Solved, space: Space, given: Supervision) -> None:
        with uninterrupted():
            self.model_, self.data_, self.result_ = solved
            self.gamma_ = self.model_.gamma
            self.n_iter_ = max(self.result_.iterations, 1)
            self._adopt(space, self.result_.components)
            self.threshold_ = self._threshold(given)

    def _learn(self, given: Supervision) -> Solved:
        raise NotImplementedError

    def _check_settings(self) -> None:
        checks.positive_number("tol", self.tol)
        for name in ("n_components", "n_landmarks"):
            if getattr(self, name) is not None:
                checks.positive_integer(name, getattr(self, name))
        if self._fixed_gamma is not None and isinstance(self._fixed_gamma, str):
            raise ValueError(f"gamma must be 'auto' or a number, not {self._fixed_gamma!r}")

    def _check_width(self, dimension: int) -> None:
        if (self.n_components or 0) > dimension:
            raise ValueError(
                f"n_components={self.n_components} is more than the {dimension} feature(s)"
            )

    @property
    def _fixed_gamma(self) -> Any:
        """The user's gamma, or None if it is to come from the data."""
        gamma = getattr(self, "gamma", "auto")
        if gamma is None:
            raise ValueError("gamma must be 'auto' or a number, not None")
        return None if isinstance(gamma, str) and gamma == "auto" else gamma

    @property
    def _options(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("solver", "tol", "max_iter", "time_limit")}

    def _solve(self, model: Model, data: Data, **overrides: Any) -> Solved:
        unsaid = [ZeroMetricWarning] if self._fixed_gamma is None else []  # `_nonzero` says more
        with uninterrupted(), quietly(*unsaid):
            solved = Solved(model, data, solve(model, data, **self._options | overrides))
            self._offer(solved)
        stop_if_interrupted(solved.result)
        return solved

    def _offer(self, solved: Solved) -> None:
        """Note what Ctrl-C would leave. Objectives compare only within one problem."""
        best = self._best
        if best is None or (
            best.model is solved.model and solved.result.objective <= best.result.objective
        ):
            self._best = solved

    def _nonzero(self, solved: Solved) -> Solved:
        """Unless the user's own gamma asks for W = 0, fall back on Euclid, with its true gap."""
        model, data, result = solved
        if result.rank or self._fixed_gamma is not None:
            return solved
        warn(
            f"{type(self).__name__} found no metric that does better than W = 0 on these data, so "
            "it keeps the Euclidean distance on the scaled features; a kernel may help",
            ZeroMetricWarning,
            stacklevel=3,
        )
        W = np.eye(data.X.shape[1]) / data.X.var(axis=0).sum()
        with uninterrupted():
            kept = certify(model, data, W, result.multipliers, result.threshold, tol=self.tol)
        return Solved(model, data, kept)

    def _threshold(self, given: Supervision) -> float:
        """The most accurate cut on the training pairs; from classes, on an even sample of pairs."""
        if isinstance(given, Labelled):
            given = Triplets.random(given.X, given.y, _CALIBRATION_TRIPLETS, self.random_state)
        pairs = given.to_pairs()
        embedded = Pairs(pairs.X @ self.scaled_components_.T, pairs.indices, pairs.labels)
        return best_threshold(np.linalg.norm(embedded.differences(), axis=1), pairs.labels)


def _without_crowding_copies(given: Labelled) -> Labelled:
    """The distinct rows, if over a third are copies: a copy as a neighbour teaches nothing."""
    classes = class_codes(given.y, len(given.X))
    rows = np.sort(np.unique(np.column_stack([given.X, classes]), axis=0, return_index=True)[1])
    crowded = 3 * len(rows) < 2 * len(classes) and np.bincount(classes[rows]).max() > 1
    return Labelled(given.X[rows], given.y[rows]) if crowded else given
