"""Mehrotra's interior point for: minimise sum_t c_t [k_t - (Aw)_t]+ + sum_b w_b over w >= 0.

    Aw + xi - s = k        A'a + z = 1        a + r = c        wz = xi r = s a = 0

The primal variables are stacked as (w, xi, s), and their partners as (z, r, a).
"""

import numpy as np
from scipy.linalg import cho_solve

from gsml_solvers.arrays import Array
from gsml_solvers.core.method import Budget
from gsml_solvers.methods.interior_point.linear_system import shifted_cholesky

_MOST_STEPS = 80
_STEP_SHARE = 0.99  # of the way to the boundary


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
    best, least = (0 * w, caps), np.inf
    for _ in range(_MOST_STEPS):
        w, z, a = primal[:width], dual[:width], dual[-count:].clip(0, caps)
        bound = kinks @ a / max(1.0, (a @ A).max())
        # Of a complementary pair, the one that is the smaller on its own scale is taken for zero.
        sparse = np.where(w > z * w.max() * 1e-2, w, 0.0)
        objective = caps @ (kinks - A @ sparse).clip(0) + sparse.sum()
        if objective - bound < least:
            best, least = (sparse, a), objective - bound
        if least <= accuracy * objective or primal @ dual < 1e-16 * objective or budget.expired():
            break
        try:
            primal, dual = _advance(A, kinks, caps, primal, dual)
        except np.linalg.LinAlgError:
            break
    return best


def _advance(
    A: Array, kinks: Array, caps: Array, primal: Array, dual: Array
) -> tuple[Array, Array]:
    cuts = [A.shape[1], sum(A.shape)]
    (w, xi, s), (z, r, a) = np.split(primal, cuts), np.split(dual, cuts)
    softness = xi / r + s / a
    scaled = A / np.sqrt(softness)[:, None]
    factor = shifted_cholesky(scaled.T @ scaled, z / w), False
    unmet, unpaid, spare = kinks - A @ w - xi + s, 1 - a @ A - z, caps - a - r

    def direction(change: Array) -> tuple[Array, Array]:
        """The step that changes primal * dual by `change`, to first order."""
        of_w, of_xi, of_s = np.split(change, cuts)
        right = unmet - (of_xi - xi * spare) / r + of_s / a
        dw = cho_solve(factor, (right / softness) @ A + of_w / w - unpaid, check_finite=False)
        da = (right - A @ dw) / softness
        dr = spare - da
        steps = [dw, (of_xi - xi * dr) / r, (of_s - s * da) / a], [unpaid - da @ A, dr, da]
        return np.concatenate(steps[0]), np.concatenate(steps[1])

    def moved(steps: tuple[Array, Array], share: float) -> tuple[Array, Array]:
        first, second = (
            values + step * (share / max(share, -(step / values).min()))
            for values, step in zip((primal, dual), steps, strict=True)
        )
        return first, second

    products = primal * dual
    predictor = direction(-products)
    target = products.mean() * (np.dot(*moved(predictor, 1.0)) / products.sum()) ** 3
    return moved(direction(target - products - np.multiply(*predictor)), _STEP_SHARE)
