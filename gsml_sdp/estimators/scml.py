"""SCML, with metric-learn's parameters."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from gsml_sdp import checks
from gsml_sdp.checks import Array
from gsml_sdp.comparisons import Relative
from gsml_sdp.comparisons.samplers import class_codes
from gsml_sdp.estimators.base import Solved
from gsml_sdp.estimators.fisher import local_fisher_basis
from gsml_sdp.estimators.inputs import Labelled, Supervision
from gsml_sdp.estimators.triplet_learners import TripletLearner, sampled, share_of_gamma_max

_PER_FEATURE, _MOST_BY_DEFAULT = 20, 2000  # directions
_TRIPLETS = 10_000


@dataclass(repr=False, eq=False)
class SCML(TripletLearner):
    """A sparse, weighted sum of fixed directions, under a hinge loss on triplets.

    beta     the weight of the weights' sum against the mean loss; "auto" is 0.03 of the beta
             from which they all vanish. `model_.gamma` is beta times the number of triplets
    basis    "lda": Fisher's directions of small neighbourhoods, which need classes;
             "triplet_diffs": directions that order a few random triplets; "auto": the first if it
             can be had; or rows (n_basis, d) in X's units
    n_basis  how many directions to make; None is 20 a feature, and at most 2,000

    From classes it keeps at most 10,000 of `GSML`'s first triplets, drawn at random.
    The other settings are those of `MetricLearner`.
    """

    beta: float | str = "auto"
    basis: Any = "auto"
    n_basis: int | None = None
    _: KW_ONLY
    tol: float = 1e-4

    _share = 0.03

    @property
    def _fixed_gamma(self) -> Any:
        if isinstance(self.beta, str) and self.beta == "auto":
            return None
        return checks.positive_number("beta (unless 'auto')", self.beta)

    def _learn(self, given: Supervision) -> Solved:
        from gsml_sdp.models import SCMLModel

        triplets = self._triplets(given)
        if isinstance(given, Labelled):
            triplets = sampled(triplets, _TRIPLETS, self.random_state)
        basis = self._basis(given, triplets)
        if (beta := self._fixed_gamma) is None:
            gamma = share_of_gamma_max(
                SCMLModel(basis=basis), triplets, self._share, self.memory_limit
            )
        else:
            gamma = beta * float(triplets.weights.sum())
        return self._solve(SCMLModel(gamma, basis), triplets)

    def _basis(self, given: Supervision, triplets: Relative) -> Array:
        from gsml_sdp.models.scml import difference_basis

        dimension = given.X.shape[1]
        if not isinstance(self.basis, str):
            basis = checks.finite_matrix("basis", self.basis)
            if basis.shape[1] != dimension:
                raise ValueError(f"basis must have {dimension} columns, not {basis.shape[1]}")
            return basis / self._space.units(dimension)
        checks.one_of("basis (unless an array)", self.basis, ("auto", "lda", "triplet_diffs"))
        count = min(_PER_FEATURE * dimension, _MOST_BY_DEFAULT)
        count = count if self.n_basis is None else checks.positive_integer("n_basis", self.n_basis)
        rng = check_random_state(self.random_state)
        if isinstance(given, Labelled) and self.basis != "triplet_diffs":
            return local_fisher_basis(given.X, class_codes(given.y, len(given.X)), count, rng)
        if self.basis == "lda":
            raise ValueError("basis='lda' needs classes; from tuples, use 'triplet_diffs'")
        return difference_basis(*triplets.differences(), count, rng)

    def _nonzero(self, solved: Solved) -> Solved:
        """Euclid's distance is a sum of directions only once the axes have joined the basis."""
        from gsml_sdp.models import SCMLModel

        model, data, result = solved
        if result.rank or self._fixed_gamma is not None:
            return solved
        assert isinstance(model, SCMLModel)
        axes = np.eye(data.X.shape[1])
        wider = SCMLModel(model.gamma, np.vstack([model.basis_on(data), axes]))
        return super()._nonzero(Solved(wider, data, result))

    def _euclidean(self, solved: Solved) -> Array:
        from gsml_sdp.models import SCMLModel

        assert isinstance(solved.model, SCMLModel)
        axes = np.full(solved.data.X.shape[1], 1 / solved.data.X.var(axis=0).sum())
        return np.pad(axes, (len(solved.model.basis_on(solved.data)) - len(axes), 0))
