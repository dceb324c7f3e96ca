"""What the rounds ask of one block of the variable, however it is held."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gsml_solvers.arrays import Array
from gsml_solvers.core.metric import Metric

Weighted = Sequence[tuple[Any, Array]]  # the block's operators, each with a number for each row


class Parametrisation(ABC):
    """One block as the augmented Lagrangian sees it: a vector of unknowns, with a line to move on.

    Its linear cost is lowered by the share `discount`, so that multipliers have room to spare.
    """

    discount = 0.0
    dtype: Any = np.float64
    pairs_kept, most_steps = 24, 100  # by L-BFGS, in a round

    # Between rounds

    @abstractmethod
    def value(self) -> Metric:
        """The block, as the problem takes it."""

    @abstractmethod
    def survey(self, centres: Weighted, objective: float, noise: float) -> tuple[float, float]:
        """Find the dual slack Z at the next round's centres, within the share `noise` of its unit.

        Returns the share of the lower bound that Z's negative part will cost, and |<Z, W>|.
        """

    def discounted(self) -> float:
        """The part of the objective that `discount` is a share of; zero if it needs none."""
        return 0.0

    @abstractmethod
    def begin(self) -> np.ndarray:
        """Start a round at a rank that suits the slack.

        New rows are zero at first. Returns the direction in which they are to grow.
        """

    # Within a round

    def measure(self, operator: Any) -> tuple[Array, Any]:
        """The operator's margins, and the size of the terms that cancel in each."""
        margins = operator.margins(self.value())
        return margins, np.abs(margins)

    @abstractmethod
    def gradient(self, departures: Weighted) -> np.ndarray:
        """Given how far the multipliers are from their centres."""

    @abstractmethod
    def preconditioner(self, curvatures: Weighted, fresh: bool) -> Callable[[Array], Array]:
        """An inverse Hessian. Unless `fresh`, its costly half may be an earlier one's."""

    @abstractmethod
    def aim(self, change: np.ndarray) -> None:
        """Set the line along which the next step goes."""

    @abstractmethod
    def line(self, operator: Any) -> tuple[Array, Array]:
        """(p, q) such that a step s changes the operator's margins by s p + s^2 q."""

    @abstractmethod
    def bend(self, step: float) -> float:
        """How much a step raises the slope of the block's form and of the centres' planes."""

    @abstractmethod
    def advance(self, step: float) -> None:
        """Take the step."""

    def is_above(self, gradient: np.ndarray, tolerance: float) -> bool:
        """Whether the slack is above minus this share of its unit, along the factor's rows."""
        return True
