"""SDML, with metric-learn's parameters."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

from gsml_sdp import checks
from gsml_sdp.estimators.base import Solved
from gsml_sdp.estimators.inputs import Supervision
from gsml_sdp.estimators.pair_learners import FromPairs
from gsml_sdp.estimators.priors import prior_on


@dataclass(repr=False, eq=False)
class SDML(FromPairs):
    """A metric near a prior whose matrix has few entries off its diagonal.

    balance_param   the weight of the pairs against the prior. Too large a value leaves no optimum;
                    "auto" is 0.9 of that at which they cancel it. See `model_.balance`
    sparsity_param  the weight of the off-diagonal entries' sizes, on the scaled features
    prior           as for `ITML`
    n_pairs         the most pairs to take from classes

    The other settings are those of `MetricLearner`.
    """

    balance_param: float | str = "auto"
    sparsity_param: float = 0.01
    _: KW_ONLY
    prior: Any = "identity"
    tol: float = 1e-4

    def _learn(self, given: Supervision) -> Solved:
        from gsml_sdp.models import SDMLModel

        pairs, balance = self._pairs(given), self.balance_param
        prior = prior_on(self._space, self.prior, pairs, self.random_state)
        sparsity = checks.positive_number("sparsity_param", self.sparsity_param, zero_allowed=True)
        model = SDMLModel(sparsity, prior=prior)
        if balance == "auto":
            balance = model.balance_on(pairs)
        balance = checks.positive_number(
            "balance_param (unless 'auto')", balance, zero_allowed=True
        )
        return self._solve(replace(model, balance=balance), pairs)

    def _keeps_every_direction(self) -> bool:
        return True
