"""Mirror descent on a stream: each comparison is seen once, and no horizon is known."""

import numpy as np

from gsml_solvers.arrays import Array
from gsml_solvers.core.interrupts import uninterrupted
from gsml_solvers.core.metric import Metric
from gsml_solvers.methods.first_order.divergences import divergence_code
from gsml_solvers.methods.first_order.settings import check_step_size, is_number
from gsml_solvers.methods.mirror_descent.kernel import STATE
from gsml_solvers.methods.mirror_descent.learner import Learner
from gsml_solvers.operators.listed import Listed

Snapshot = tuple[dict[str, float], Array, Array]

_LOSSES = ("hinge", "squared_hinge", "exponential", "logistic")
_RATE = {"frobenius": 0.75, "von_neumann": 1.0, "burg": 2.0}  # in units of the natural step
_LARGEST_ENTRY = 1e60  # the Frobenius step takes fourth powers


class Stream:
    """Online COMID on the losses loss(m_t) + rho tr M, in O(D^2) memory.

    Step t has size `step_size` / sqrt(t). By default it is the size of M over the root of the
    summed squared gradients so far, which falls as fast and suits data of any scale.
    How the stream is cut into batches makes no difference, and pickling it makes none.

    n_seen           the comparisons so far
    cumulative_loss  the sum of their regularised losses, each taken before its step
    """

    def __init__(
        self,
        dimension: int,
        divergence: str = "frobenius",
        loss: str = "hinge",
        rho: float = 0.0,
        step_size: float | None = None,
    ) -> None:
        if not isinstance(loss, str) or loss not in _LOSSES:
            raise ValueError(f"loss must be one of {', '.join(_LOSSES)}, not {loss!r}")
        if not (is_number(rho) and rho >= 0):
            raise ValueError(f"rho must be a non-negative number, not {rho!r}")
        check_step_size(step_size)
        self._learner: Learner = Learner(dimension, divergence_code(divergence), loss, float(rho))
        self._adaptive = step_size is None
        self._rate = float(step_size or _RATE[divergence])
        self.dimension = int(dimension)
        self.n_seen = 0
        self.cumulative_loss = 0.0

    @property
    def metric(self) -> Metric:
        return self._learner.metric()

    @property
    def threshold(self) -> float:
        """mu, which only pairs move."""
        return self._learner.threshold

    def update(self, comparisons: Listed) -> Array:
        """Step on each pair or triplet in order. Returns their regularised losses, shape (T,)."""
        if comparisons.dimension != self.dimension:
            raise ValueError(
                f"the batch has {comparisons.dimension} features, "
                f"but the stream has {self.dimension}"
            )
        if not np.abs(comparisons.points).max(initial=0.0) <= _LARGEST_ENTRY:
            raise ValueError(f"the points must be finite and within {_LARGEST_ENTRY:g} of zero")
        comparisons = comparisons.on(np.require(comparisons.points, float, ["C", "W"]))
        losses = np.empty(len(comparisons))
        for rows in self._learner.chunks(len(losses)):
            batch = comparisons.subset(rows)
            rates = np.full(len(batch), self._rate)
            if not self._adaptive:
                rates /= np.sqrt(self.n_seen + 1 + np.arange(len(batch)))
            with uninterrupted():
                losses[rows] = self._learner.learn(batch, rates, self._adaptive)[0]
                self.n_seen += len(batch)
                self.cumulative_loss += float(losses[rows].sum())
        return losses

    def snapshot(self) -> Snapshot:
        """The learner's scalars, and the explicit eigenpairs of psi'(M), (k,) and (k, D)."""
        learner, count = self._learner, self._learner.state["count"]
        state = dict(zip(STATE.names or (), learner.state.tolist(), strict=True))
        return state, learner.images[:count].copy(), learner.vectors[:count].copy()

    def restore(self, snapshot: Snapshot) -> None:
        """Move to where a stream of the same settings was."""
        learner, (state, images, vectors) = self._learner, snapshot
        learner.images[: len(images)], learner.vectors[: len(images)] = images, vectors
        for name, value in (state | {"count": len(images)}).items():
            learner.state[name] = value
