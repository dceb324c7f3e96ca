"""LMNN, with metric-learn's parameters."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from gsml_sdp import checks, stages
from gsml_sdp.checks import Array, Indices
from gsml_sdp.comparisons import Triplets
from gsml_sdp.estimators.columns import squared_lengths, total_variance
from gsml_sdp.estimators.fitting import Fit
from gsml_sdp.estimators.inputs import Labelled
from gsml_sdp.estimators.mining import searching
from gsml_sdp.estimators.signatures import Unweighted
from gsml_sdp.estimators.solves import Solved

_LEAST_RIDGE = 1e-6  # keeps the pull positive definite
_AMPLE = 8  # independent target pairs a feature, from which a ridge no longer helps


@dataclass(repr=False, eq=False)
class LMNN(Unweighted):
    """Large margin nearest neighbour, against all impostors, solved to its optimum.

    The pull has a ridge, `model_.ridge`, which is negligible from about eight rows a feature.

    Parameters
    ----------
    n_neighbors : int
        The nearest classmates that each point pulls close.
    regularization : float
        The r in r * pull + (1 - r) * push, as in metric-learn.
    **settings
        Those of `MetricLearner`, which also lists the attributes.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from gsml_sdp import LMNN
    >>> X, y = load_iris(return_X_y=True)
    >>> LMNN().fit(X, y).score(X, y) > 0.9
    True
    """

    n_neighbors: int = 3
    regularization: float = 0.5

    def _learn(self, fit: Fit) -> Solved:
        from gsml_sdp.models import LMNNModel

        if (share := checks.positive_number("regularization", self.regularization)) >= 1:
            raise ValueError(f"regularization must lie between 0 and 1, not {share}")
        given, data = fit.given, None
        if isinstance(given, Labelled):
            with suppress(stages.OutOfTime), searching():
                data = Triplets.all_impostors(given.X, given.y, self.n_neighbors)
        listed = data or fit.miner.triplets(given)
        gamma = len(listed.targets) * share / (1 - share)
        return fit.solves.solve(LMNNModel(gamma, _ridge(listed.X, listed.targets)), listed)


def _ridge(X: Array, targets: Indices) -> float:
    """The pull's mean eigenvalue times a share that rises smoothly to 1 as the table gets square.

    As the independent target pairs fall to D, the pull's least eigenvalues fall to zero by chance
    alone, and plain LMNN stretches those directions to memorise the rows.
    """
    size = (squared_lengths(X, *targets.T).mean() or total_variance(X)) / X.shape[1]
    links = coo_array((np.ones(len(targets)), tuple(targets.T)), shape=(len(X),) * 2)
    independent = len(X) - connected_components(links, directed=False)[0]
    crowding = np.count_nonzero(np.ptp(X, axis=0)) / max(independent, 1)
    return float(size * max(np.interp(crowding, [1 / _AMPLE, 1], [0, 1]) ** 2, _LEAST_RIDGE))
