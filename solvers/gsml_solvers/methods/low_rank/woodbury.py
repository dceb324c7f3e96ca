"""The Gauss-Newton Hessian, inverted exactly when few comparisons give the loss any curvature.

It is 2 E |Z| on a change E of the factor, plus one rank-one term for each comparison on the kink.
With k of those, Woodbury's identity needs a k x k factorisation. The terms are then the outliers of
the spectrum, which L-BFGS would have to find one step at a time.
"""

from collections.abc import Callable

import numpy as np

from gsml_solvers.arrays import Array
from gsml_solvers.linalg.psd import back_substitute, regularised_cholesky
from gsml_solvers.methods.low_rank.slack import Slack
from gsml_solvers.operators.listed import Listed
from gsml_solvers.threads import product


def woodbury_flops(kinks: int, dimension: int, rank: int) -> float:
    """The cost of setting up; entrywise work is counted at the pace of a matrix product."""
    return kinks**2 * (4 * (dimension + rank) + 150 + kinks / 2) + 4.0 * kinks * dimension**2


def woodbury(
    factor: Array, slack: Slack, kinks: Listed, curvatures: Array, square: float, wall: float
) -> Callable[[Array], Array]:
    """On the factor's rows, and then the threshold if the comparisons have one.

    `square` weighs |W|^2, and `wall` is the curvature of the threshold's own bound.
    """
    basis = slack.whitening(2 * square * np.vdot(factor, factor) / len(factor)) / np.sqrt(2)
    near, far = slice(len(kinks)), slice(len(kinks), None)
    # The gradient of margin t is the sum over its two sides of embedded_t whitened_t'.
    sides = np.concatenate(kinks.differences())
    whitened, embedded = product(sides, basis), sides @ (2 * factor.T)
    embedded[near] *= -1
    signs = np.zeros(len(kinks)) if kinks.signs is None else kinks.signs
    give = 1 / (wall + 0.01 * curvatures.mean())  # the inverse of the threshold's curvature

    def products(rows: slice, columns: slice) -> Array:
        return product(whitened[rows], whitened[columns].T) * (embedded[rows] @ embedded[columns].T)

    cross = products(near, far)
    gram = products(near, near) + products(far, far) + cross + cross.T
    if kinks.signs is not None:
        gram += np.outer(give * signs, signs)
    cholesky = regularised_cholesky(gram, gram.diagonal() + 1 / curvatures, (1e-12,))

    def solve(gradient: Array) -> Array:
        in_factor = product(gradient[: factor.size].reshape(factor.shape), basis)
        in_threshold = give * gradient[factor.size :].sum()
        moves = np.einsum("tr,tr->t", product(whitened, in_factor.T), embedded)
        moves = moves[near] + moves[far] + signs * in_threshold
        shares = back_substitute(cholesky, moves)
        in_factor -= product(embedded.T * np.concatenate([shares, shares]), whitened)
        in_threshold -= give * (signs @ shares)
        return np.append(product(in_factor, basis.T), in_threshold)[: len(gradient)]

    return solve
