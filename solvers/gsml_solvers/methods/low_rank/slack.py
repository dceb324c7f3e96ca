"""The dual slack Z = grad R(W) - sum_t a_t A_t, whose spectrum says what rank W should have.

At the optimum Z is PSD and ZW = 0. So W should grow along a negative eigenvector of Z, and lose
a direction on which Z is positive.
"""

from dataclasses import dataclass

import numpy as np

from gsml_solvers.arrays import Array

# Z vanishes on the span of W, so this share of its unit is added to keep its inverse in bounds.
_SHIFT = 0.1


@dataclass(frozen=True, eq=False)
class Slack:
    matrix: Array
    values: Array  # ascending
    vectors: Array
    unit: float  # what counts as a large eigenvalue

    def whitening(self, shift: float = 0.0) -> Array:
        """Columns B for which B'|Z|B is about I."""
        return self.vectors / np.sqrt(np.abs(self.values) + _SHIFT * self.unit + shift)

    def pruned(self, factor: Array) -> Array:
        """Of orthogonal rows, all but those that have withered and are pressed on."""
        weights = np.sum(factor**2, axis=1)
        pressed = (factor @ self.vectors) ** 2 @ self.values > 0.01 * self.unit * weights
        return factor[weights > np.where(pressed, 1e-5, 1e-28) * weights.max(initial=0)]

    def wanted(self, factor: Array) -> Array:
        """Rows outside the factor's span on which Z is clearly negative, worst first.

        The squared length of each is how negative.
        """
        clearly = 0.1 * min(self.values[0], 0)
        values, directions = self.values, self.vectors
        if len(factor) and clearly:
            span, negative = np.linalg.qr(factor.T)[0], directions[:, values < clearly]
            outside, shares, _ = np.linalg.svd(
                negative - span @ (span.T @ negative), full_matrices=False
            )
            outside = outside[:, shares > 0.3]
            values, rotation = np.linalg.eigh(outside.T @ self.matrix @ outside)
            directions = outside @ rotation
        count = min(int(np.sum(values < clearly)), max(12, len(factor)))
        return (directions[:, :count] * np.sqrt(-values[:count])).T
