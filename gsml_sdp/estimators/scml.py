"""SCML, with metric-learn's parameters."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from gsml_sdp import checks
from gsml_sdp.checks import Array
from gsml_sdp.comparisons import Relative
from gsml_sdp.estimators.base import MetricLearner
from gsml_sdp.estimators.fisher import local_fisher_basis
from gsml_sdp.estimators.fitting import Fit
from gsml_sdp.estimators.inputs import Labelled, Supervision
from gsml_sdp.estimators.solves import Solved
from gsml_sdp.estimators.space import Space

_TRIPLETS = 10_000


@dataclass(repr=False, eq=False)
class SCML(MetricLearner):
    """A sparse, weighted sum of fixed directions, under a hinge loss on triplets.

    From classes it keeps at most 10,000 of the local triplets, drawn at random.

    Parameters
    ----------
    beta : float or "auto"
        The weight of the weights' sum against the mean loss. "auto" is 0.03 of the beta from which
        they all vanish. `model_.gamma` is beta times the number of triplets.
    basis : {"auto", "lda", "triplet_diffs"} or array (n_basis, d)
        Fisher's directions of small neighbourhoods, which need classes; directions that order a
        few random triplets; or rows in the units of X. "auto" is the first that can be had.
    n_basis : int or None
        How many directions to make. None is 20 a feature, and at most 2,000.
    n_neighbors, n_impostors : int
        How many of each point's nearest classmates, and of its nearest others, to compare.
    **settings
        Those of `MetricLearner`, which also lists the attributes.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from gsml_sdp import SCML
    >>> X, y = load_iris(return_X_y=True)
    >>> SCML().fit(X, y).score(X, y) > 0.9
    True
    """

    beta: float | str = "auto"
    basis: Any = "auto"
    n_basis: int | None = None
    _: KW_ONLY
    n_neighbors: int = 3
    n_impostors: int = 10
    tol: float = 1e-4

    _matrices = "features"

    def _learn(self, fit: Fit) -> Solved:
        from gsml_sdp.models import SCMLModel

        triplets, beta = fit.miner.triplets(fit.given, _TRIPLETS), fit.solves.own_gamma
        model = SCMLModel(basis=self._basis(fit.given, triplets, fit.space))
        total = float(triplets.weights.sum())
        gamma = beta * total if beta else 0.03 * fit.solves.gamma_max(model, triplets)
        return fit.solves.solve(replace(model, gamma=gamma), triplets)

    def _basis(self, given: Supervision, triplets: Relative, space: Space) -> Array:
        from gsml_sdp.models.scml import difference_basis

        width = len(space.units)
        if not isinstance(self.basis, str):
            if (basis := checks.finite_matrix("basis", self.basis)).shape[1] != width:
                raise ValueError(f"basis must have {width} columns, not {basis.shape[1]}")
            return basis / space.units
        checks.one_of("basis (unless an array)", self.basis, ("auto", "lda", "triplet_diffs"))
        count = self.n_basis or min(20 * width, 2000)
        size = 16.0 * (len(triplets) + width) * (count + width)
        work = f"SCML with {count:,} directions of {width:,} features"
        checks.fits(work, size, self.memory_limit, "use a smaller n_basis")
        rng = check_random_state(self.random_state)
        if isinstance(given, Labelled) and self.basis != "triplet_diffs":
            return local_fisher_basis(given.X, given.classes(), count, rng)
        if self.basis == "lda":
            raise ValueError("basis='lda' needs classes; from tuples, use 'triplet_diffs'")
        return difference_basis(*triplets.differences(), count, rng)

    def _euclidean(self, model: Any, data: Any, size: float) -> tuple[Any, Array]:
        """Euclid's distance is a sum of directions only once the axes have joined the basis."""
        axes = np.eye(data.X.shape[1])
        weights = np.pad(size * axes.diagonal(), (len(model.basis), 0))
        return replace(model, basis=np.vstack([model.basis, axes])), weights
