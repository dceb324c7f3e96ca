"""The base classes of the parts: the solvers' own, with a CVXPY expression added."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np

from gsml_sdp import checks
from gsml_solvers.core import cone, loss, penalty


class Part:
    """Only a class that is declared `trusted` is believed in more than its three methods."""

    _trusted = False

    def __init_subclass__(cls, trusted: bool = False) -> None:
        cls._trusted = trusted

    def __repr__(self) -> str:
        """With the names of the arrays that it holds, as in `LogDet(prior)`."""
        arrays = (name for name, value in vars(self).items() if isinstance(value, np.ndarray))
        return f"{type(self).__name__}({', '.join(arrays)})"


class Loss(Part, loss.Loss):
    """The base class of a convex loss of a margin.

    A subclass writes `expression`, `value` and `prox`, each of which works entry by entry on a
    vector of margins. The solvers read nothing else of it. `check_part` tests the three against
    each other.

    Examples
    --------
    >>> import cvxpy as cp
    >>> import numpy as np
    >>> from gsml_sdp.parts import Loss, check_part
    >>> class Absolute(Loss):
    ...     def expression(self, margins):
    ...         return cp.abs(1 - margins)
    ...
    ...     def value(self, margins):
    ...         return np.abs(1 - margins)
    ...
    ...     def prox(self, margins, step):
    ...         return margins + np.clip(1 - margins, -step, step)
    >>> check_part(Absolute())
    """

    @abstractmethod
    def expression(self, margins: cp.Expression) -> cp.Expression:
        """Write the loss in CVXPY.

        Parameters
        ----------
        margins : cvxpy.Expression of shape (T,)
            The margins.

        Returns
        -------
        cvxpy.Expression of shape (T,)
            The loss of each, convex by CVXPY's rules.
        """


class Penalty(Part, penalty.Penalty):
    """The base class of a convex penalty on W.

    A subclass writes `expression`, `value` and `prox`. The solvers read nothing else of it.
    `check_part` tests the three against each other. Penalties can be added, and multiplied by a
    number that is not negative.

    Examples
    --------
    >>> import cvxpy as cp
    >>> import numpy as np
    >>> from gsml_sdp.parts import Penalty, Trace
    >>> class Length(Penalty):
    ...     def expression(self, W):
    ...         return cp.norm(W, "fro")
    ...
    ...     def value(self, W):
    ...         return np.linalg.norm(W)
    ...
    ...     def prox(self, V, step):
    ...         return V * (1 - step / max(np.linalg.norm(V), step))
    >>> Trace() + 0.5 * Length()
    Trace() + 0.5 * Length()
    """

    @abstractmethod
    def expression(self, W: cp.Expression) -> cp.Expression:
        """Write the penalty in CVXPY.

        Parameters
        ----------
        W : cvxpy.Expression of shape (D, D)
            The matrix.

        Returns
        -------
        cvxpy.Expression
            A scalar, convex by CVXPY's rules.
        """

    def __add__(self, other: Any) -> Penalty:
        if not isinstance(other, Penalty):
            return self if isinstance(other, int) and other == 0 else NotImplemented  # for `sum`
        return Sum((*terms_of(self), *terms_of(other)))

    def __mul__(self, weight: float) -> Penalty:
        weight = checks.positive_number("a penalty's weight", weight, zero_allowed=True)
        return Sum(tuple((weight * own, term) for own, term in terms_of(self) if weight))

    __radd__, __rmul__ = __add__, __mul__
    __array_ufunc__ = None  # so that a NumPy number multiplies as Python's do


@dataclass(frozen=True, eq=False, repr=False)
class Sum(penalty.Sum, Penalty, trusted=True):
    weighted: tuple[tuple[float, Any], ...]

    def expression(self, W: cp.Expression) -> cp.Expression:
        return sum((weight * term.expression(W) for weight, term in self.weighted), cp.Constant(0))

    def __repr__(self) -> str:
        named = (f"{w:g} * {term!r}" if w != 1 else repr(term) for w, term in self.weighted)
        return " + ".join(named) or "0 * Trace()"


def terms_of(part: Penalty) -> tuple[tuple[float, Penalty], ...]:
    return part.weighted if type(part) is Sum else ((1.0, part),)


class Cone(cone.Cone):
    @abstractmethod
    def constraints(self, W: cp.Expression) -> dict[str, cp.Constraint]:
        """What keeps a symmetric W in the cone, in CVXPY, by name."""
