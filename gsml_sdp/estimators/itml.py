"""ITML, with metric-learn's parameters."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from gsml_sdp import checks
from gsml_sdp.estimators.base import MetricLearner
from gsml_sdp.estimators.fitting import Fit, fitted
from gsml_sdp.estimators.priors import prior_on
from gsml_sdp.estimators.settings import RULES
from gsml_sdp.estimators.solves import Solved


@dataclass(repr=False, eq=False)
class ITML(MetricLearner):
    """The metric nearest to a prior that keeps similar pairs close and dissimilar ones apart.

    Parameters
    ----------
    gamma : float
        The weight of the pairs against the prior. `model_.gamma` is its inverse.
    prior : {"identity", "covariance", "random"} or array (D, D)
        A name, on the scaled features, or a matrix in the units of X.
    bounds : (u, l) or None
        Similar pairs should have squared distances under u, and dissimilar ones over l. None takes
        the pairs' 5th and 95th percentiles under the prior. `bounds_` has those used.
    n_pairs : int
        The most pairs to take from classes.
    **settings
        Those of `MetricLearner`, which also lists the attributes.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from gsml_sdp import ITML
    >>> X, y = load_iris(return_X_y=True)
    >>> ITML().fit(X, y).score(X, y) > 0.9
    True
    """

    gamma: float = 1.0
    _: KW_ONLY
    prior: Any = "identity"
    bounds: Any = None
    n_pairs: int = 2000
    tol: float = 1e-4

    _matrices = "features"
    _rules = RULES | {"gamma": (checks.positive_number,)}

    def fit(
        self,
        X: Any,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        *,
        bounds: ArrayLike | None = None,
        calibration_params: dict[str, Any] | None = None,
    ) -> Self:
        """Learn the metric from classes, pairs, triplets or quadruplets.

        Parameters
        ----------
        X, y, sample_weight, calibration_params
            As for `MetricLearner.fit`.
        bounds : array (2,), optional
            Stands in for the constructor's `bounds`.

        Returns
        -------
        self
        """
        self._bounds: Any = self.bounds if bounds is None else bounds
        return fitted(self, X, y, calibration_params, sample_weight)

    def _learn(self, fit: Fit) -> Solved:
        from gsml_sdp.models import ITMLModel

        pairs = fit.miner.pairs(fit.given, self.n_pairs)
        self.gamma_ = float(self.gamma)
        prior = prior_on(fit.space, self.prior, pairs, self.random_state)
        model = ITMLModel(1 / self.gamma_, prior, self._bounds)
        self.bounds_ = np.array(model.bounds_on(pairs))
        return fit.solves.solve(model, pairs)
