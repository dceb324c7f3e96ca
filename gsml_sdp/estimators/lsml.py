"""LSML, with metric-learn's parameters."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

from numpy.typing import ArrayLike

from gsml_sdp.estimators.base import MetricLearner
from gsml_sdp.estimators.fitting import Fit, fitted
from gsml_sdp.estimators.inputs import Labelled
from gsml_sdp.estimators.mining import relative
from gsml_sdp.estimators.priors import prior_on
from gsml_sdp.estimators.solves import Solved


@dataclass(repr=False, eq=False)
class LSML(MetricLearner):
    """The metric near a prior under which each near pair is least longer than its far pair.

    With a preprocessor it also takes quadruplets as indices (n, 4).

    Parameters
    ----------
    gamma : float or "auto"
        The weight of the prior against the mean loss. "auto" is 1, as in metric-learn, and from
        classes 0.01, since at 1 the metric barely leaves the prior.
    prior : {"identity", "covariance", "random"} or array (D, D)
        A name, on the scaled features, or a matrix in the units of X.
    n_triplets : int
        How many comparisons to draw from classes.
    **settings
        Those of `MetricLearner`, which also lists the attributes.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from gsml_sdp import LSML
    >>> X, y = load_iris(return_X_y=True)
    >>> LSML().fit(X, y).score(X, y) > 0.9
    True
    """

    gamma: float | str = "auto"
    _: KW_ONLY
    prior: Any = "identity"
    n_triplets: int = 2000
    tol: float = 1e-4

    _matrices, _index_widths = "features", (2, 3, 4)

    def fit(
        self,
        X: Any,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        *,
        weights: ArrayLike | None = None,
        calibration_params: dict[str, Any] | None = None,
    ) -> Self:
        """Learn the metric from classes, pairs, triplets or quadruplets.

        Parameters
        ----------
        X, y, sample_weight, calibration_params
            As for `MetricLearner.fit`.
        weights : array (n,), optional
            metric-learn's name for `sample_weight`.

        Returns
        -------
        self
        """
        if weights is not None and sample_weight is not None:
            raise ValueError("weights and sample_weight mean the same; give one of them")
        return fitted(self, X, y, calibration_params, sample_weight if weights is None else weights)

    def _learn(self, fit: Fit) -> Solved:
        from gsml_sdp.models import LSMLModel

        data = relative(fit.miner.random(fit.given, self.n_triplets), self.random_state)
        usual = 0.01 if isinstance(fit.given, Labelled) else 1.0
        self.gamma_ = usual if self.gamma == "auto" else float(self.gamma)
        prior = prior_on(fit.space, self.prior, data, self.random_state)
        return fit.solves.solve(LSMLModel(self.gamma_ * float(data.weights.sum()), prior), data)
