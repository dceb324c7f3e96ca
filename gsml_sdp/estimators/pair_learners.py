"""The estimators whose models take similar and dissimilar pairs."""

from dataclasses import KW_ONLY, dataclass

import numpy as np

from gsml_sdp import checks
from gsml_sdp.comparisons import Pairs, Triplets
from gsml_sdp.comparisons.samplers import class_codes
from gsml_sdp.estimators.base import MetricLearner, Solved
from gsml_sdp.estimators.inputs import Labelled, Supervision
from gsml_sdp.estimators.triplet_learners import local_triplets, sampled
from gsml_sdp.estimators.weights import WeightedLearner, anchored
from gsml_solvers.core.interrupts import uninterrupted

SHARE = 0.01  # of the gamma at which the regulariser takes over
_PARTNERS = 3
_RIDGE = 0.1  # of the mean eigenvalue of the similar pairs' scatter


@dataclass(repr=False, eq=False)
class FromPairs(WeightedLearner):
    """From classes, pairs each point with its three nearest classmates and three nearest others.

    Pairs drawn from all over ask that whole classes be compact, which costs k-NN accuracy.
    """

    _: KW_ONLY
    n_pairs: int = 2000

    def _pairs(self, given: Supervision) -> Pairs:
        if not isinstance(given, Labelled):
            return given.to_pairs()
        count = -(-checks.positive_integer("n_pairs", self.n_pairs) // 2)
        return anchored(given, self._triplets(given, count)).to_pairs()

    def _triplets(self, given: Labelled, count: int) -> Triplets:
        local = local_triplets(given, _PARTNERS, _PARTNERS, self.random_state).indices
        # Of a point's 3 x 3 triplets the diagonal has each partner once; small classes have fewer.
        first_row = np.searchsorted(local[:, 0], local[:, 0])
        near, far = np.divmod(np.arange(len(local)) - first_row, _PARTNERS)
        return sampled(Triplets(given.X, local[near == far]), count, self.random_state)


@dataclass(repr=False, eq=False)
class PairLearner(FromPairs):
    gamma: float | str = "auto"


@dataclass(repr=False, eq=False)
class PairwiseSVM(PairLearner):
    """A hinge loss on pairs around a threshold, plus gamma |W|^2, with W PSD.

    gamma    on the scaled features; "auto" is 0.01 of the gamma that leaves margins near one
    n_pairs  the most pairs to take from classes

    The other settings are those of `MetricLearner`.
    """

    _: KW_ONLY
    n_pairs: int = 20_000

    def _learn(self, given: Supervision) -> Solved:
        from gsml_sdp.models import PairMarginModel, PairwiseSVMModel
        from gsml_sdp.solving.gamma_max import gamma_max

        pairs, gamma = self._pairs(given), self._fixed_gamma
        if gamma is None and len(set(pairs.labels)) == 2:
            # At a large gamma W is near S / (2 gamma), where S has the top eigenvalue gamma_max.
            with uninterrupted():
                gamma = (
                    SHARE * gamma_max(PairMarginModel(), pairs) ** 2 / (2 * pairs.weights.sum())
                    or None
                )
        return self._solve(PairwiseSVMModel(1.0 if gamma is None else gamma), pairs)


@dataclass(repr=False, eq=False)
class SparseXing(PairLearner):
    """Xing et al.'s model with a trace term: similar pairs close, dissimilar ones apart.

    gamma    on the scaled features; "auto" is 0.1 of the similar scatter's mean eigenvalue
    form     "root", the original, or "squared", the GSML paper's, which always gives rank one
    n_pairs  how many pairs to draw from classes
    diagonal whether to learn only a weight for each feature; see `get_support`

    The other settings are those of `MetricLearner`.
    """

    _: KW_ONLY
    form: str = "root"
    diagonal: bool = False

    def _triplets(self, given: Labelled, count: int) -> Triplets:
        """The model is about classes as wholes, and does worse on local pairs."""
        return Triplets.random(given.X, given.y, count, self.random_state)

    def _learn(self, given: Supervision) -> Solved:
        from gsml_sdp.models import XingModel

        pairs, gamma = self._pairs(given), self._fixed_gamma
        if gamma is None:
            similar = (pairs.differences() * np.sqrt(pairs.weights)[:, None])[pairs.labels > 0]
            gamma = _RIDGE * np.square(similar).sum() / similar.shape[1] or 1.0
        return self._solve(XingModel(gamma, form=self.form, diagonal=self.diagonal), pairs)


@dataclass(repr=False, eq=False)
class SparseRCA(MetricLearner):
    """Relevant component analysis with a trace term. Its metric always has full rank.

    Chunklets are the classes, or the groups of points that similar pairs connect.

    gamma  on the scaled features; "auto" is 0.1 of the chunklet covariance's mean eigenvalue

    The other settings are those of `MetricLearner`.
    """

    gamma: float | str = "auto"

    _uses_neighbours = False

    def _learn(self, given: Supervision) -> Solved:
        from gsml_sdp.models import RCAModel
        from gsml_sdp.models.rca import chunklet_covariance

        pairs = _chained(given) if isinstance(given, Labelled) else given.to_pairs()
        gamma = self._fixed_gamma
        if gamma is None:
            gamma = _RIDGE * np.diag(chunklet_covariance(pairs)).mean() or 1.0
        return self._solve(RCAModel(gamma), pairs)

    def _keeps_every_direction(self) -> bool:
        return True


def _chained(given: Labelled) -> Pairs:
    """Similar pairs that link the members of each class in a chain."""
    classes = class_codes(given.y, len(given.X))
    order = np.argsort(classes, kind="stable")
    links = np.column_stack([order[:-1], order[1:]])[np.diff(classes[order]) == 0]
    return Pairs(given.X, links, np.ones(len(links), dtype=int))
