"""SDML, with metric-learn's parameters."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

from gsml_sdp.estimators.base import MetricLearner
from gsml_sdp.estimators.fitting import Fit
from gsml_sdp.estimators.priors import prior_on
from gsml_sdp.estimators.solves import Solved


@dataclass(repr=False, eq=False)
class SDML(MetricLearner):
    """A metric near a prior whose matrix has few entries off its diagonal.

    Parameters
    ----------
    balance_param : float or "auto"
        The weight of the pairs against the prior. Too large a value leaves no optimum. "auto" is
        0.9 of that at which they cancel it, and `model_.balance` has the value.
    sparsity_param : float
        The weight of the off-diagonal entries' sizes, on the scaled features.
    prior : {"identity", "covariance", "random"} or array (D, D)
        A name, on the scaled features, or a matrix in the units of X.
    n_pairs : int
        The most pairs to take from classes.
    **settings
        Those of `MetricLearner`, which also lists the attributes.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from gsml_sdp import SDML
    >>> X, y = load_iris(return_X_y=True)
    >>> SDML().fit(X, y).score(X, y) > 0.9
    True
    """

    balance_param: float | str = "auto"
    sparsity_param: float = 0.01
    _: KW_ONLY
    prior: Any = "identity"
    n_pairs: int = 2000
    tol: float = 1e-4

    _matrices = "features"

    def _learn(self, fit: Fit) -> Solved:
        from gsml_sdp.models import SDMLModel

        pairs = fit.miner.pairs(fit.given, self.n_pairs)
        prior = prior_on(fit.space, self.prior, pairs, self.random_state)
        model = SDMLModel(self.sparsity_param, prior=prior)
        balance: Any = (
            model.balance_on(pairs) if self.balance_param == "auto" else self.balance_param
        )
        return fit.solves.solve(replace(model, balance=balance), pairs)
