"""The point (M, mu) of mirror descent, held as the eigendecomposition of psi'(M)."""

from typing import Any

import numpy as np

from gsml_solvers.arrays import Array, chunks
from gsml_solvers.core.metric import Factored, Iterate, Metric
from gsml_solvers.linalg.rank_one_kernel import workspace
from gsml_solvers.methods.first_order.divergences import FROBENIUS, from_mirror, to_mirror
from gsml_solvers.methods.mirror_descent.kernel import (
    LOSS_CODES,
    STATE,
    natural_step,
    shrink,
    sweep,
)
from gsml_solvers.operators.listed import Listed

# Von Neumann's and Burg's M must be definite, so a start gets this share of its norm everywhere.
_START_FLOOR = 1e-4
_CHUNK_WORK = 2e9  # flops


def update_flops(dimension: int) -> float:
    """The flops of a matrix product that takes as long as a rank-one update at full rank."""
    return dimension**3 + 500.0 * dimension**2 + 2e4


class Learner:
    """Starts at mu = 1 and M = I / unit, or at M = 0 for the Frobenius divergence.

    Each sample's regulariser is `linear` tr M + `quadratic` |M|^2. `state` is a `STATE` record.
    """

    def __init__(
        self,
        dimension: int,
        divergence: int,
        loss: str,
        linear: float = 0.0,
        quadratic: float = 0.0,
        unit: float = 1.0,
        lowest_threshold: float = 1.0,
    ) -> None:
        self.divergence = divergence
        self.images, self.vectors = np.zeros(dimension), np.zeros((dimension, dimension))
        rest = 0.0 if divergence == FROBENIUS else to_mirror(divergence, 1.0 / unit)
        self._states = np.zeros(1, STATE)
        state = self.state
        state["divergence"], state["loss"] = divergence, LOSS_CODES[loss]
        state["linear"], state["quadratic"], state["unit"] = linear, quadratic, unit
        state["rest"], state["offset"] = rest, lowest_threshold - 1
        state["threshold"] = 1 - state["offset"]

    @property
    def state(self) -> np.void:
        return self._states[0]

    @property
    def threshold(self) -> float:
        return float(self.state["threshold"] + self.state["offset"])

    def chunks(self, count: int) -> list[slice]:
        """Cover range(count) in pieces that take a fraction of a second even at full rank."""
        return chunks(count, _CHUNK_WORK / update_flops(len(self.images)))

    def learn(
        self,
        comparisons: Listed,
        rates: Array,
        adaptive: bool = False,
        weights: Any = 1.0,
        offsets: Any = 0.0,
    ) -> tuple[Array, Array]:
        """One step for each comparison, in order; see `sweep`."""
        signs = np.zeros(len(rates)) if comparisons.signs is None else comparisons.signs
        each = (np.full(len(rates), part, dtype=float) for part in (weights, offsets))
        data = comparisons.points, comparisons.triplets, comparisons.ends()[2], signs, *each
        work = workspace(*self.vectors.shape)
        return sweep(self._states, self.images, self.vectors, *data, rates, adaptive, work)

    def natural_step(self, noise: float, linear: float, quadratic: float = 0.0) -> float:
        norm = np.linalg.norm(self._eigenvalues())
        return natural_step(self.state, norm, noise, linear, quadratic)

    def metric(self) -> Metric:
        values, vectors = self._eigenvalues(), self.vectors[: self.state["count"]]
        if values[len(vectors) :].any():
            others = np.linalg.qr(vectors.T, mode="complete")[0].T[len(vectors) :]
            vectors = np.vstack([vectors, others])
        return Factored(np.sqrt(values[: len(vectors), None]) * vectors)

    def image(self) -> Array:
        """psi'(M), of shape (D, D)."""
        count, rest = self.state["count"], self.state["rest"]
        vectors = self.vectors[:count]
        return (vectors.T * (self.images[:count] - rest)) @ vectors + rest * np.eye(len(vectors.T))

    def set_image(self, image: Array) -> None:
        """Move to the M in the cone that is nearest to having psi'(M) = `image`."""
        images, vectors = np.linalg.eigh(image)
        self.images[:], self.vectors[:] = images[::-1], vectors.T[::-1]
        self.state["count"] = len(images)
        shrink(self.state, self.images, 0.0, 0.0)

    def move_to(self, point: Iterate) -> None:
        self.state["threshold"] = max(point.threshold - self.state["offset"], 1.0)
        values, vectors = np.linalg.eigh(point.metric.matrix())
        if values[-1] > 0:
            if self.divergence != FROBENIUS:
                values = np.maximum(values, _START_FLOOR * values[-1])
            images = [to_mirror(self.divergence, value) for value in values]
            self.set_image((vectors * images) @ vectors.T)

    def _eigenvalues(self) -> Array:
        """All those of M, the explicit ones first."""
        images = self.images[: self.state["count"]].tolist()
        values = np.full(len(self.images), from_mirror(self.divergence, self.state["rest"]))
        values[: len(images)] = [from_mirror(self.divergence, image) for image in images]
        return values
