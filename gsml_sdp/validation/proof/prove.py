"""`prove`: a result's two bounds again, so that no rounding can have made them false."""

from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from fractions import Fraction
from typing import Any

import numpy as np
from flint import fmpq
from numpy.typing import NDArray

from gsml_sdp.checks import Array
from gsml_sdp.comparisons import Data
from gsml_sdp.models import Model
from gsml_sdp.result import Result
from gsml_sdp.solving.given import check_problem, check_result, listed_multipliers
from gsml_sdp.validation.proof.dual import lower_bound
from gsml_sdp.validation.proof.rational import Rationals, exact, fraction, fractions, gram, number
from gsml_sdp.validation.proof.statement import Statement, state
from gsml_solvers.core.metric import Factored


@dataclass(frozen=True, eq=False, repr=False)
class Proof:
    """``lower_bound <= optimum <= objective``, exactly, for the data as the floats that they are.

    Attributes
    ----------
    lower_bound, objective : fractions.Fraction
        The two bounds.
    W : ndarray of Fraction, of shape (D, D)
        The feasible point at which the objective is taken.
    threshold : Fraction or None
        For pairs, the threshold that goes with W.
    multipliers : ndarray of Fraction, of shape (T,)
        The feasible multipliers behind the lower bound.
    """

    lower_bound: Fraction
    objective: Fraction
    W: NDArray[Any]
    threshold: Fraction | None
    multipliers: NDArray[Any]

    @property
    def gap(self) -> float:
        """The objective less the lower bound, over the larger of their sizes."""
        size = max(abs(self.objective), abs(self.lower_bound))
        return float((self.objective - self.lower_bound) / size) if size else 0.0

    def __repr__(self) -> str:
        low, high = (  # rounded outwards, so that the printed claim is true too
            Context(12, rounding).divide(*bound.as_integer_ratio())
            for bound, rounding in [
                (self.lower_bound, ROUND_FLOOR),
                (self.objective, ROUND_CEILING),
            ]
        )
        return f"Proof({low} <= optimum <= {high}, gap={self.gap:.1e})"


def prove(model: Model, data: Data, result: Result) -> Proof:
    """Bound the optimum from both sides in rational arithmetic.

    Only the result's W, threshold and multipliers are read, and only as guesses: a wrong result
    gives wide bounds, never false ones. It takes the hinge and the squared hinge under `Trace`
    and `Frobenius`, up to 100 features, and raises ValueError for anything else.

    Parameters
    ----------
    model : Model
        The model.
    data : Triplets, Quadruplets or Pairs
        Its comparisons.
    result : Result
        Any solver's answer to that problem.

    Returns
    -------
    Proof

    Examples
    --------
    >>> from gsml_sdp import Triplets, prove, solve
    >>> from gsml_sdp.models import GSMLModel
    >>> model, data = GSMLModel(1.0), Triplets([[0.0], [1.0], [3.0]], [[0, 1, 2]])
    >>> proof = prove(model, data, solve(model, data))
    >>> proof.lower_bound <= 1 / 8 <= proof.objective
    True
    """
    check_problem(model, data)
    problem = state(model, data)
    check_result(result, data)
    variable = _feasible(problem, result, model._rank_one)
    guess = float(np.nan_to_num(result.threshold or 0.0, posinf=0.0, neginf=0.0))
    threshold = number(guess if problem.free_threshold else max(guess, 1.0))
    given = listed_multipliers(result, count := len(problem.weights))
    bound, multipliers = lower_bound(problem, np.zeros(count) if given is None else given)
    return Proof(
        fraction(bound),
        fraction(_objective(problem, variable, threshold)),
        fractions(problem.floor + variable),
        fraction(threshold) if problem.labels.any() else None,
        fractions(multipliers),
    )


def _feasible(problem: Statement, result: Result, rank_one: bool) -> Rationals:
    """A V near the result's W - floor, which lies in the cone by the way it is built."""
    metric, floor = result._iterate.metric, fractions(problem.floor).astype(float)
    with np.errstate(all="ignore"):
        V: Array = metric.matrix() - floor
        if not np.isfinite(V + V.T).all():
            return 0 * problem.floor
    if problem.cone == "symmetric":
        return exact((V + V.T) / 2)
    if problem.cone == "diagonal":
        return exact(np.diag(np.diag(V).clip(0)))
    factor = Factored.projected(V).factor if floor.any() else metric.factor
    return gram(exact(factor[:1] if rank_one else factor))


def _objective(problem: Statement, V: Rationals, threshold: fmpq) -> fmpq:
    shortfall = problem.asked - problem.margins(problem.floor + V) - problem.labels * threshold
    losses = np.where(shortfall > 0, shortfall, 0 * shortfall)
    penalty = (problem.cost * V).sum() + problem.square * (V * V).sum() + problem.constant
    return problem.weights @ (losses**2 / 2 if problem.squared else losses) + penalty
