"""The entrywise norm, which sets single entries to zero."""

from typing import Any

import cvxpy as cp
import numpy as np

from gsml_sdp import checks
from gsml_sdp.checks import Array
from gsml_sdp.parts.base import Penalty


class L1(Penalty, trusted=True):
    r"""The sum of the sizes of W's entries. It sets single entries to zero.

    .. math:: R(W) = \sum_{m, n} |W_{mn}|

    Parameters
    ----------
    diagonal : bool, default True
        Whether the entries on the diagonal count.

    Examples
    --------
    >>> import numpy as np
    >>> from gsml_sdp.parts import L1
    >>> W = np.array([[2.0, -0.5], [-0.5, 1.0]])
    >>> L1().value(W), L1(diagonal=False).value(W)
    (4.0, 1.0)
    """

    never_negative = norm = takes_steps = zeroes_entries = True

    def __init__(self, diagonal: bool = True) -> None:
        self.diagonal = checks.boolean("diagonal", diagonal)

    @property
    def entrywise(self) -> bool:  # type: ignore[override]
        return self.diagonal

    def _counted(self, dimension: int) -> Array | float:
        return 1.0 if self.diagonal else 1 - np.eye(dimension)

    def expression(self, W: cp.Expression) -> cp.Expression:
        return cp.sum(cp.abs(W if self.diagonal else W - cp.diag(cp.diag(W))))

    def value(self, W: Array) -> float:
        return float(np.sum(np.abs(W) * self._counted(len(W))))

    def prox(self, V: Array, step: Any) -> Array:
        reach = step * self._counted(len(V))
        return V - V.clip(-reach, reach)

    def __repr__(self) -> str:
        return "L1()" if self.diagonal else "L1(diagonal=False)"
