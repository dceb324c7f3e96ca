"""The trace penalty, which favours a low rank."""

import cvxpy as cp
from numpy.typing import ArrayLike

from gsml_sdp import checks
from gsml_sdp.parts.base import Penalty
from gsml_solvers.core.gram import Entries, Gram
from gsml_solvers.core.penalty import ClosedForm, Form


class Trace(ClosedForm, Penalty, trusted=True):
    r"""The trace penalty, which favours a low rank.

    .. math:: R(W) = \operatorname{tr}(LW)

    Parameters
    ----------
    L : array_like of shape (D, D), optional
        Any positive semidefinite matrix. The default is the identity.

    Examples
    --------
    >>> import numpy as np
    >>> from gsml_sdp.parts import Trace
    >>> Trace(np.diag([1.0, 10.0])).value(np.eye(2))
    11.0
    """

    never_negative = True

    def __init__(self, L: ArrayLike | Gram | None = None) -> None:
        if L is None:
            L = Gram(ridge=1.0)
        self._gram = L if isinstance(L, Gram) else Gram.of(Entries(checks.psd_matrix("L", L)))

    def expression(self, W: cp.Expression) -> cp.Expression:
        return cp.trace(self.form(W.shape[0]).cost(W.shape) @ W)

    def form(self, dimension: int) -> Form:
        for _, term in self._gram.terms:
            checks.matching_size("L", term.dimension, dimension)
        return Form(self._gram)

    def __repr__(self) -> str:
        return "Trace(L)" if self._gram.terms else "Trace()"
