"""The estimator of rank one."""

from dataclasses import KW_ONLY, dataclass

from gsml_sdp.estimators.base import MetricLearner
from gsml_sdp.estimators.fitting import Fit
from gsml_sdp.estimators.solves import Solved


@dataclass(repr=False, eq=False)
class DRanking(MetricLearner):
    """GSML held to rank one: the single direction that orders the triplets best.

    The model is not convex, so `result_.gap` closes only if its relaxation is tight.

    Parameters
    ----------
    gamma : float or "auto"
        The weight of the trace. "auto" is 0.003 of `gamma_max`.
    n_neighbors, n_impostors : int
        How many of each point's nearest classmates, and of its nearest others, to compare.
    **settings
        Those of `MetricLearner`, which also lists the attributes.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from gsml_sdp import DRanking
    >>> X, y = load_iris(return_X_y=True)
    >>> DRanking().fit(X, y).rank_
    1
    """

    gamma: float | str = "auto"
    _: KW_ONLY
    n_neighbors: int = 3
    n_impostors: int = 10

    def _learn(self, fit: Fit) -> Solved:
        from gsml_sdp.models import DRankingModel

        triplets = fit.miner.triplets(fit.given)
        return fit.solves.solve(fit.solves.with_gamma(DRankingModel(), triplets, 0.003), triplets)
