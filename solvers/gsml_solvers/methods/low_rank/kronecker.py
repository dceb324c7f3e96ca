"""An inverse Hessian in Kronecker form.

On a change E of the factor the Hessian acts roughly as 2 E Z + c M E C: Z is the dual slack, C
the spread of the comparisons on the kink, and M = F C F' their spread once embedded. One basis
makes Z and C diagonal together and another M, so applying the inverse costs O(r D^2).
"""

from collections.abc import Callable

import numpy as np

from gsml_solvers.arrays import Array
from gsml_solvers.linalg.psd import eigh_in_own_precision
from gsml_solvers.methods.low_rank.slack import Slack
from gsml_solvers.threads import product, symmetric_product

# c: were the differences Gaussian it would be near two, but they are short on the kink.
COUPLING = 0.6


class FeatureBasis:
    """The costly half, which outlives a round: `columns` that whiten |Z| and diagonalise C."""

    def __init__(self, spread: np.ndarray, slack: Slack) -> None:
        """`spread` is C per unit of curvature, and sets the precision."""
        whitening = slack.whitening().astype(spread.dtype)
        whitened = symmetric_product(whitening.T, product(spread, whitening))
        self.diagonal, rotation = eigh_in_own_precision(whitened)
        self.columns, self.spread = product(whitening, rotation), spread.astype(float)

    def preconditioner(
        self, factor: Array, curvature: float, square: float
    ) -> Callable[[Array], Array]:
        """`curvature` sums the loss's second derivatives; `square` weighs |W|^2."""
        columns, dtype = self.columns, self.columns.dtype
        embedded, rows = np.linalg.eigh(factor @ self.spread @ factor.T)
        hessian = 2 + COUPLING * curvature * np.outer(embedded.clip(0), self.diagonal.clip(0))
        if square:
            row_squares = np.sum((rows.T @ factor) ** 2, axis=1)
            hessian += 4 * square * np.outer(row_squares, np.sum(columns**2, axis=0))

        def solve(gradient: Array) -> Array:
            rotated = (rows.T @ gradient.reshape(factor.shape)).astype(dtype, copy=False)
            solved = (product(rotated, columns) / hessian).astype(dtype, copy=False)
            return (rows @ product(solved, columns.T)).ravel()

        return solve
