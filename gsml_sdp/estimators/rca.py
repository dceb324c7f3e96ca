"""Relevant component analysis."""

from dataclasses import dataclass

import numpy as np

from gsml_sdp.comparisons import Pairs
from gsml_sdp.estimators.fitting import Fit
from gsml_sdp.estimators.inputs import Labelled
from gsml_sdp.estimators.signatures import Unweighted
from gsml_sdp.estimators.solves import Solved


@dataclass(repr=False, eq=False)
class SparseRCA(Unweighted):
    """Relevant component analysis with a trace term. Its metric always has full rank.

    Chunklets are the classes, or the groups of points that similar pairs connect.

    Parameters
    ----------
    gamma : float or "auto"
        On the scaled features. "auto" is 0.1 of the chunklet covariance's mean eigenvalue.
    **settings
        Those of `MetricLearner`, which also lists the attributes.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from gsml_sdp import SparseRCA
    >>> X, y = load_iris(return_X_y=True)
    >>> SparseRCA().fit(X, y).score(X, y) > 0.9
    True
    """

    gamma: float | str = "auto"

    _matrices, _merges_copies = "features", False

    def _learn(self, fit: Fit) -> Solved:
        from gsml_sdp.models.rca import RCAModel, chunklet_covariance

        given = fit.given
        if isinstance(given, Labelled):  # link the members of each class in a chain
            order = np.argsort(classes := given.classes(), kind="stable")
            links = np.column_stack([order[:-1], order[1:]])[np.diff(classes[order]) == 0]
            given = Pairs(given.X, links, np.ones(len(links), dtype=int))
        pairs, gamma = given.to_pairs(), fit.solves.own_gamma
        if gamma is None:
            gamma = 0.1 * np.diag(chunklet_covariance(pairs)).mean() or 1.0
        return fit.solves.solve(RCAModel(gamma), pairs)
