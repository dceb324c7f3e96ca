"""The variables of the interior-point method, and how far a step can take them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from gsml_solvers.arrays import Array
from gsml_solvers.compiled import jit

STEP_SHARE = 0.98  # of the way to the boundary


@dataclass(frozen=True, eq=False)
class Direction:
    """Changes to a `State`. `W` and `Z` are in its scaled coordinates."""

    W: Array
    Z: Array
    primal: Array
    dual: Array
    threshold: float


@dataclass(frozen=True, eq=False)
class State:
    """A strictly interior point, in Nesterov-Todd scaling.

    W = R diag(spectrum) R' and its dual slack is Z = R^-T diag(spectrum) R^-1, with R = `basis`.
    `primal` and `dual` stack the complementary scalars:

        primal   surplus s (T)       shortfall xi (T)   mu - 1
        dual     multiplier a (T)    cap - a (T)        its multiplier

    The second column is there if the loss caps its multipliers, the third if mu >= 1.
    """

    basis: Array
    spectrum: Array
    primal: Array
    dual: Array
    threshold: float

    @cached_property
    def centre(self) -> Array:
        """Both W and Z, in the scaled coordinates."""
        return np.diag(self.spectrum)

    @cached_property
    def _units(self) -> Array:
        return np.sqrt(self.spectrum[:, None] * self.spectrum)

    def complementarity(self, barrier: float) -> float:
        """How far WZ is from `barrier` times I, and the scalar products from zero."""
        return float(np.abs(self.spectrum**2 - barrier).sum() + self.primal @ self.dual)

    def complementarity_after(
        self, step: Direction, primal: float, dual: float, barrier: float
    ) -> float:
        W, Z = self.centre + primal * step.W, self.centre + dual * step.Z
        scalars = (self.primal + primal * step.primal) @ (self.dual + dual * step.dual)
        if barrier:
            return float(np.abs(np.linalg.eigvalsh(W @ Z + Z @ W) / 2 - barrier).sum() + scalars)
        return float(np.vdot(W, Z) + scalars)

    def longest_steps(self, step: Direction) -> tuple[float, float]:
        """The primal and dual step lengths that reach the boundary."""
        return (
            1 / max(fastest_fall(self.primal, step.primal), -_lowest(step.W / self._units), 1e-9),
            1 / max(fastest_fall(self.dual, step.dual), -_lowest(step.Z / self._units), 1e-9),
        )

    def moved(self, step: Direction, primal: float, dual: float) -> State:
        """Take the step and scale afresh. Only well-conditioned matrices are ever factored."""
        scalars = self.primal + primal * step.primal, self.dual + dual * step.dual
        if not len(centre := self.centre):  # a linear program
            return State(self.basis, self.spectrum, *scalars, self.threshold)
        W_root, W_failed = lapack.dpotrf(centre + primal * step.W, lower=True)
        Z_root, Z_failed = lapack.dpotrf(centre + dual * step.Z, lower=True)
        if W_failed or Z_failed:
            raise np.linalg.LinAlgError("the step left the cone")
        _, spectrum, rotation, failure = lapack.dgesdd(Z_root.T @ W_root)
        if failure:
            raise np.linalg.LinAlgError("the step is not finite")
        basis = self.basis @ (W_root @ rotation.T / np.sqrt(spectrum))
        return State(basis, spectrum, *scalars, self.threshold + primal * step.threshold)


def _lowest(matrix: Array) -> float:
    if not matrix.size:
        return 0.0
    values, _, failure = lapack.dsyev(matrix, compute_v=0)
    if failure:
        raise np.linalg.LinAlgError("the step is not finite")
    return float(values[0])


@jit(error_model="numpy")
def fastest_fall(values: Array, changes: Array) -> float:
    fastest = 0.0
    for t in range(len(values)):
        if not changes[t] >= -fastest * values[t]:  # seldom, which spares the division
            fastest = max(-changes[t] / values[t], fastest)
    return fastest
