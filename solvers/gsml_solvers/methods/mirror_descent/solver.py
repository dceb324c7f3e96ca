"""COMID's settings, and its steps on mini-batches."""

import math
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np

from gsml_solvers.arrays import Array
from gsml_solvers.core.method import Budget, Method
from gsml_solvers.core.metric import Iterate
from gsml_solvers.core.problem import Problem
from gsml_solvers.methods.first_order.descent import Leg, Walk, as_printed, averaged
from gsml_solvers.methods.first_order.divergences import divergence_code
from gsml_solvers.methods.first_order.geometry import Geometry
from gsml_solvers.methods.first_order.settings import (
    affordable_passes,
    check_flags,
    check_step_size,
    spectral_cone,
)
from gsml_solvers.methods.mirror_descent.kernel import LOSS_CODES
from gsml_solvers.methods.mirror_descent.learner import update_flops
from gsml_solvers.methods.mirror_descent.one_pair import OnePair
from gsml_solvers.methods.mirror_descent.printed import printed_epochs
from gsml_solvers.methods.needs import one_loss, separable, some_comparisons, unmet

_BATCHES = 4  # in a pass; more take longer to the same accuracy, as each needs its own `eigh`
_SHORTEST_CYCLE = 30
_FINAL_STEP = 1e-2  # of a cycle's first; the averages remove the noise that remains
_ONE_PAIR_EPOCHS, _ONE_PAIR_WORK = 1500, 4e11  # the latter in flops
_PRINTED_EPOCHS, _PRINTED_WORK = 100, 4e9  # each of its steps is a full eigendecomposition


@dataclass(frozen=True)
class MirrorDescent(Method):
    r"""COMID, from Kunapuli and Shavlik, "Mirror Descent for Metric Learning".

    A step is the poster's (2). It follows a subgradient of the losses :math:`\ell` of a few
    comparisons, then takes the prox of their share :math:`\rho` of the penalty:

    .. math::

        M^+ = \arg\min_{U \succeq 0}\ B_\psi(U, M)
            + \eta \langle \nabla \ell(M), U \rangle + \eta \rho \operatorname{tr} U

    An iteration is one pass over the comparisons. By default that is four steps on reshuffled
    mini-batches in whitened coordinates, and the answer is the best of the iterates and their
    averages. `PrimalDual` reaches a given accuracy much sooner.

    Parameters
    ----------
    divergence : {"frobenius", "von_neumann", "burg"}, default="frobenius"
        The Bregman divergence :math:`B_\psi`.
    step_size : float, optional
        The eta of the first pass, in your coordinates. It falls as one over the root of the number
        of passes. By default each step is sized against M.
    random_state : int, default=0
        The seed of the order in which each pass visits the comparisons.
    one_pair : bool, default=False
        Step on one comparison at a time, by the poster's rank-one update, without whitening.
    as_printed : bool, default=False
        Run the poster's loop and nothing else, at a constant `step_size`. W is the last iterate.

    Examples
    --------
    >>> from gsml_sdp import MirrorDescent, Triplets, solve
    >>> from gsml_sdp.models import GSMLModel
    >>> data = Triplets([[0, 0], [1, 1], [2, 0]], [[0, 1, 2]])
    >>> result = solve(GSMLModel(gamma=1), data, MirrorDescent("von_neumann"), tol=1e-3)
    >>> round(result.objective, 2)
    0.31
    """

    divergence: str = "frobenius"
    step_size: float | None = None
    random_state: int = 0
    _: KW_ONLY
    one_pair: bool = False
    as_printed: bool = False

    name: ClassVar[str] = "comid"
    default_max_iter: ClassVar[int] = 3000

    def __post_init__(self) -> None:
        divergence_code(self.divergence)
        check_flags(self, "one_pair", "as_printed")
        check_step_size(self.step_size, required=self.as_printed)
        seed = self.random_state
        if isinstance(seed, bool) or not isinstance(seed, int | np.integer) or seed < 0:
            raise ValueError(f"random_state must be a non-negative integer, not {seed!r}")

    @property
    def verbatim(self) -> bool:
        return self.as_printed

    def refusal(self, problem: Problem) -> str | None:
        if self.as_printed:
            return unmet(problem, one_loss, separable, some_comparisons, _printed)
        curved = [spectral_cone] * (self.divergence != "frobenius")
        by_pairs = [self._rank_one_step] * self.one_pair
        return unmet(problem, one_loss, separable, some_comparisons, *curved, *by_pairs)

    def max_iter_for(self, problem: Any) -> int:
        flops = max(problem.count, 1) * update_flops(problem.dimension)
        if self.as_printed:
            return int(np.clip(_PRINTED_WORK / flops, 2, _PRINTED_EPOCHS))
        if self.one_pair:
            return int(np.clip(_ONE_PAIR_WORK / flops, 2, _ONE_PAIR_EPOCHS))
        return affordable_passes(problem, self.default_max_iter, _BATCHES)

    def iterates(self, problem: Any, budget: Budget, start: Iterate | None) -> Iterator[Iterate]:
        code, random = divergence_code(self.divergence), np.random.default_rng(self.random_state)
        if self.as_printed and self.step_size:
            return as_printed(problem, printed_epochs(problem, code, self.step_size, start), budget)
        shortest = budget.max_iter if self.step_size else _SHORTEST_CYCLE
        if self.one_pair and not problem.comparisons.pooled:  # which is not of rank one
            learner = OnePair(problem, code, self.step_size, random, budget, start)
            return averaged(problem, budget, start, learner.cycle, shortest)
        return averaged(problem, budget, start, partial(self._cycle, problem, random), shortest)

    def _cycle(
        self,
        problem: Problem,
        random: np.random.Generator,
        start: Iterate,
        multipliers: Array | None,
        passes: int,
    ) -> Iterator[Leg]:
        """The last cycle's `multipliers` only weigh the whitening."""
        code, batches = divergence_code(self.divergence), min(problem.count, _BATCHES) or 1
        geometry = Geometry(problem, code, start, multipliers, whitened=not self.step_size)
        walk = Walk(geometry, memory=batches)
        first = self.step_size / batches if self.step_size else walk.first_length(passes * batches)
        for done in range(passes):
            fall = 1 / math.sqrt(done + 1) if self.step_size else _FINAL_STEP ** (done / passes)
            moves, travelled = np.zeros(problem.count), 0.0
            for rows in np.array_split(random.permutation(problem.count), batches):
                batch = geometry.comparisons.subset(rows) if batches > 1 else geometry.comparisons
                # Each batch stands for all of them, beside the whole penalty.
                slopes = batches * walk.multipliers(batch, problem.loss.subset(rows))
                if eta := walk.step(first * fall, batch.scatter(slopes), slopes, batch.signs):
                    moves[rows], travelled = eta * slopes, travelled + eta
                else:
                    first /= 2
            yield Leg(walk.iterate(), 1, 1.0, moves, travelled)

    def _rank_one_step(self, problem: Problem) -> str | None:
        if not problem.cone.definite:
            reason = "its W need not be PSD, and the one-pair update keeps it so"
        elif problem.loss.each.name not in LOSS_CODES:
            reason = "the one-pair loop is compiled for the built-in losses alone"
        elif self.divergence != "frobenius" and _printed(problem):
            reason = "its penalty or cone has a one-pair step only under 'frobenius'"
        else:
            return None
        return f"{reason}; leave out one_pair"


def _printed(problem: Problem) -> str | None:
    if problem.cone.factored and not (problem.other_terms or problem.form.barrier):
        return None
    return "as printed, it has a step only for the PSD cone and the trace or Frobenius penalty"
