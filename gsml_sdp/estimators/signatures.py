"""Bases of the estimators whose `fit` takes groups too, or no weights."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

from numpy.typing import ArrayLike

from gsml_sdp.estimators.base import MetricLearner
from gsml_sdp.estimators.fitting import fitted


@dataclass(repr=False, eq=False, kw_only=True)
class CrossValidating(MetricLearner):
    """An estimator that chooses among forms of `GSML` on held-out rows."""

    cv: Any = 5
    n_neighbors: int = 3
    n_impostors: int = 10
    n_rounds: int = 3

    _matrices = None
    # As scikit-learn's splitters do, so that routing needs no `set_fit_request`.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    def fit(
        self,
        X: Any,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
        calibration_params: dict[str, Any] | None = None,
    ) -> Self:
        """Choose on held-out rows, and then learn from all the rows.

        Parameters
        ----------
        X, y, sample_weight, calibration_params
            As for `MetricLearner.fit`.
        groups : array (n,), optional
            Rows of one group stay in one fold. A splitter given as `cv` gets them.

        Returns
        -------
        self
        """
        return fitted(self, X, y, calibration_params, sample_weight, groups)


@dataclass(repr=False, eq=False)
class Unweighted(MetricLearner):
    class_weight: ClassVar[None] = None  # type: ignore[misc]

    def fit(  # type: ignore[override]
        self,
        X: Any,
        y: ArrayLike | None = None,
        *,
        calibration_params: dict[str, Any] | None = None,
    ) -> Self:
        """Learn the metric. This estimator takes no weights.

        Parameters
        ----------
        X, y, calibration_params
            As for `MetricLearner.fit`.

        Returns
        -------
        self
        """
        return fitted(self, X, y, calibration_params)
