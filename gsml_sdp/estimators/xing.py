"""Xing et al.'s estimator, which metric-learn calls MMC."""

from dataclasses import KW_ONLY, dataclass
from math import ceil

from gsml_sdp.estimators.base import MetricLearner
from gsml_sdp.estimators.columns import squared_lengths
from gsml_sdp.estimators.fitting import Fit
from gsml_sdp.estimators.solves import Solved


@dataclass(repr=False, eq=False)
class SparseXing(MetricLearner):
    """Xing et al.'s model with a trace term: similar pairs close, dissimilar ones apart.

    Parameters
    ----------
    gamma : float or "auto"
        On the scaled features. "auto" is 0.1 of the similar scatter's mean eigenvalue.
    form : {"root", "squared"}
        The original, or the GSML paper's, which always gives rank one.
    diagonal : bool
        Whether to learn only a weight for each feature; see `get_support`.
    n_pairs : int
        How many pairs to draw from classes.
    **settings
        Those of `MetricLearner`, which also lists the attributes.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from gsml_sdp import SparseXing
    >>> X, y = load_iris(return_X_y=True)
    >>> SparseXing().fit(X, y).score(X, y) > 0.9
    True
    """

    gamma: float | str = "auto"
    _: KW_ONLY
    form: str = "root"
    diagonal: bool = False
    n_pairs: int = 2000

    def _learn(self, fit: Fit) -> Solved:
        from gsml_sdp.models import XingModel

        # The model is about whole classes, not neighbours.
        pairs = fit.miner.random(fit.given, ceil(self.n_pairs / 2)).to_pairs()
        if (gamma := fit.solves.own_gamma) is None:
            lengths = squared_lengths(pairs.X, *pairs.indices.T) * (pairs.labels > 0)
            gamma = 0.1 * (pairs.weights @ lengths) / pairs.X.shape[1] or 1.0
        return fit.solves.solve(XingModel(gamma, form=self.form, diagonal=self.diagonal), pairs)
