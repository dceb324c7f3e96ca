"""The support vector machine on pairs."""

from dataclasses import KW_ONLY, dataclass

import numpy as np

from gsml_sdp.estimators.base import MetricLearner
from gsml_sdp.estimators.fitting import Fit
from gsml_sdp.estimators.solves import Solved


@dataclass(repr=False, eq=False)
class PairwiseSVM(MetricLearner):
    r"""A hinge loss on pairs around a threshold, plus :math:`\gamma \|W\|_F^2`, with W PSD.

    Parameters
    ----------
    gamma : float or "auto"
        On the scaled features. "auto" is 0.01 of the gamma that leaves margins near one.
    n_pairs : int
        The most pairs to take from classes.
    **settings
        Those of `MetricLearner`, which also lists the attributes.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from gsml_sdp import PairwiseSVM
    >>> X, y = load_iris(return_X_y=True)
    >>> PairwiseSVM().fit(X, y).score(X, y) > 0.9
    True
    """

    gamma: float | str = "auto"
    _: KW_ONLY
    n_pairs: int = 20_000

    def _learn(self, fit: Fit) -> Solved:
        from gsml_sdp.models import PairMarginModel, PairwiseSVMModel

        pairs, gamma = fit.miner.pairs(fit.given, self.n_pairs), fit.solves.own_gamma
        if gamma is None:
            # At a large gamma W is near S / (2 gamma), where S has the top eigenvalue gamma_max.
            top = fit.solves.gamma_max(PairMarginModel(), pairs) if np.ptp(pairs.labels) else 1.0
            gamma = 0.01 * top**2 / (2 * pairs.weights.sum())
        return fit.solves.solve(PairwiseSVMModel(gamma), pairs)
