"""The estimator for the linear program."""

from dataclasses import KW_ONLY, dataclass

from gsml_sdp.estimators.base import MetricLearner
from gsml_sdp.estimators.fitting import Fit
from gsml_sdp.estimators.solves import Solved


@dataclass(repr=False, eq=False)
class SML(MetricLearner):
    """Rosales and Fung's sparse metric, whose zero rows drop features.

    From classes it keeps at most 1,000 of the local triplets, drawn at random.

    Parameters
    ----------
    gamma : float or "auto"
        The weight of the sum of W's absolute entries. "auto" is 0.01 of `gamma_max`.
    n_neighbors, n_impostors : int
        How many of each point's nearest classmates, and of its nearest others, to compare.
    **settings
        Those of `MetricLearner`, which also lists the attributes.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from gsml_sdp import SML
    >>> X, y = load_iris(return_X_y=True)
    >>> SML().fit(X, y).score(X, y) > 0.9
    True
    """

    gamma: float | str = "auto"
    _: KW_ONLY
    n_neighbors: int = 3
    n_impostors: int = 10
    n_landmarks: int | None = 30

    _matrices = "features"

    def _learn(self, fit: Fit) -> Solved:
        from gsml_sdp.models import SMLModel

        triplets = fit.miner.triplets(fit.given, 1000)
        return fit.solves.solve(fit.solves.with_gamma(SMLModel(), triplets, 0.01), triplets)
