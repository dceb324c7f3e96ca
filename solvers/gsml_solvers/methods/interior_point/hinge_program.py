"""The interior point for: minimise sum_t c_t [k_t - (Aw)_t]+ + sum_b w_b over w >= 0.

    Aw + xi - s = k        A'a + z = 1        a + r = c        wz = xi r = s a = 0

The primal variables are stacked as (w, xi, s), and their partners as (z, r, a). There is no matrix.
"""

import numpy as np

from gsml_solvers.arrays import Array
from gsml_solvers.core.method import Budget
from gsml_solvers.linalg.psd import back_substitute
from gsml_solvers.methods.interior_point.linear_system import shifted_cholesky
from gsml_solvers.methods.interior_point.mehrotra import mehrotra_step
from gsml_solvers.methods.interior_point.state import Direction, State

_MOST_STEPS = 80
_NO_MATRIX = np.zeros((0, 0))


def solve_hinge_program(
    A: Array, kinks: Array, caps: Array, accuracy: float, budget: Budget
) -> tuple[Array, Array]:
    """w, with exact zeros, and the multipliers a, to a relative gap of `accuracy` if possible."""
    count, width = A.shape
    typical = np.sqrt(np.mean(A**2, axis=0))
    w = 1 / (width * np.maximum(typical, 1 / caps.sum()))
    shortfall = kinks - A @ w
    primal = np.concatenate([w, shortfall.clip(0) + 1, (-shortfall).clip(0) + 1])
    dual = np.concatenate([np.maximum(caps.mean() / w, 1.0), caps / 2, caps / 2])
    state, best, least = State(_NO_MATRIX, np.zeros(0), primal, dual, 0.0), (0 * w, caps), np.inf
    for _ in range(_MOST_STEPS):
        w, z, a = state.primal[:width], state.dual[:width], state.dual[-count:].clip(0, caps)
        bound = kinks @ a / max(1.0, (a @ A).max())
        # Of a complementary pair, the one that is the smaller on its own scale is taken for zero.
        for trial in (np.where(w > z * w.max() * 1e-2, w, 0.0), w)[: 1 + (accuracy < 1e-9)]:
            objective = caps @ (kinks - A @ trial).clip(0) + trial.sum()
            if objective - bound < least:
                best, least = (trial, a), objective - bound
        exhausted = state.primal @ state.dual < 1e-16 * objective
        if least <= accuracy * objective or exhausted or budget.expired():
            break
        try:
            step, lengths = mehrotra_step(_Newton(A, kinks, caps, state), state)
        except np.linalg.LinAlgError:
            break
        state = state.moved(step, *lengths)
    return best


class _Newton:
    barrier, linear = 0.0, True

    def __init__(self, A: Array, kinks: Array, caps: Array, state: State) -> None:
        self.A = A
        self.parts = slice(A.shape[1]), slice(A.shape[1], sum(A.shape)), slice(sum(A.shape), None)
        self.point = w, xi, s, z, r, a = [
            v[p] for v in (state.primal, state.dual) for p in self.parts
        ]
        self.softness = xi / r + s / a
        scaled = A / np.sqrt(self.softness)[:, None]
        self.factor = shifted_cholesky(scaled.T @ scaled, z / w)
        self.residuals = kinks - A @ w - xi + s, 1 - a @ A - z, caps - a - r

    def direction(self, matrix_change: Array, scalar_change: Array) -> Direction:
        (w, xi, s, _, r, a), (unmet, unpaid, spare) = self.point, self.residuals
        of_w, of_xi, of_s = (scalar_change[part] for part in self.parts)
        right = unmet - (of_xi - xi * spare) / r + of_s / a
        pressed = (right / self.softness) @ self.A + of_w / w - unpaid
        dw = back_substitute(self.factor, pressed)
        da = (right - self.A @ dw) / self.softness
        dr = spare - da
        primal = np.concatenate([dw, (of_xi - xi * dr) / r, (of_s - s * da) / a])
        return Direction(
            _NO_MATRIX, _NO_MATRIX, primal, np.concatenate([unpaid - da @ self.A, dr, da]), 0.0
        )
