"""LMNN, with metric-learn's parameters."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from gsml_sdp import checks
from gsml_sdp.comparisons import AllImpostors, Relative, Triplets
from gsml_sdp.estimators.base import MetricLearner, Solved
from gsml_sdp.estimators.inputs import Labelled, Supervision
from gsml_sdp.estimators.triplet_learners import triplets_from

_LEAST_RIDGE = 1e-6  # keeps the pull positive definite
_AMPLE = 8  # independent target pairs a feature, from which a ridge no longer helps


@dataclass(repr=False, eq=False)
class LMNN(MetricLearner):
    """Large margin nearest neighbour, against all impostors, solved to its optimum.

    n_neighbors     the nearest classmates that each point pulls close
    regularization  r in r * pull + (1 - r) * push, as in metric-learn

    The pull has a ridge, `model_.ridge`, which is negligible from about eight rows a feature.
    The other settings are those of `MetricLearner`.
    """

    n_neighbors: int = 3
    regularization: float = 0.5

    def _learn(self, given: Supervision) -> Solved:
        from gsml_sdp.models import LMNNModel

        pull = checks.positive_number("regularization", self.regularization)
        if pull >= 1:
            raise ValueError(f"regularization must lie between 0 and 1, not {pull}")
        count = checks.positive_integer("n_neighbors", self.n_neighbors)
        data: Relative | AllImpostors
        if isinstance(given, Labelled):
            data = Triplets.all_impostors(given.X, given.y, count)
        else:
            data = triplets_from(given)
        return self._solve(LMNNModel(len(data.targets) * pull / (1 - pull), _ridge(data)), data)


def _ridge(data: Relative | AllImpostors) -> float:
    """The pull's mean eigenvalue times a share that rises smoothly to 1 as the table gets square.

    As the independent target pairs fall to D, the pull's least eigenvalues fall to zero by chance
    alone, and plain LMNN stretches those directions to memorise the rows.
    """
    pulled = data.X[data.targets[:, 0]] - data.X[data.targets[:, 1]]
    size = np.square(pulled).mean() or data.X.var(axis=0).mean()
    links = coo_array((np.ones(len(pulled)), tuple(data.targets.T)), shape=(len(data.X),) * 2)
    independent = len(data.X) - connected_components(links, directed=False)[0]
    crowding = np.count_nonzero(np.ptp(data.X, axis=0)) / max(independent, 1)
    share = np.interp(crowding, [1 / _AMPLE, 1], [0, 1]) ** 2
    return float(size * max(share, _LEAST_RIDGE))
