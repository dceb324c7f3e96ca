"""The outer loop: fit the rank, minimise, update the multipliers, adapt the stiffness."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count, islice

import numpy as np

from gsml_solvers.core.method import Budget
from gsml_solvers.core.metric import Factored, Iterate
from gsml_solvers.linalg.lobpcg import orthonormalising
from gsml_solvers.methods.low_rank.control import Aim, GapEstimate, Progress, Stiffness, adapted
from gsml_solvers.methods.low_rank.lbfgs import descend
from gsml_solvers.methods.low_rank.matrix_free.lagrangian import Lagrangian
from gsml_solvers.methods.low_rank.matrix_free.preconditioner import (
    DIRECTIONS,
    Preconditioner,
    Spread,
    principal_axes,
)
from gsml_solvers.methods.low_rank.matrix_free.spectrum import Spectrum
from gsml_solvers.methods.low_rank.minimiser import SHRINKAGE
from gsml_solvers.methods.low_rank.rounds import ROUGH_ROUNDS, starting_point
from gsml_solvers.methods.low_rank.smoothing import Smoothing, Wall
from gsml_solvers.operators.sparse import Products
from gsml_solvers.problems.matrix_free import MatrixFreeProblem

_CANDIDATES = 32  # directions that a round may add
_STEPS_PER_ROUND, _ROUNDS_PER_SPREAD = 60, 3
_PAIRS_KEPT = 5  # by L-BFGS; each is three arrays of the factor's size
_FINEST_IN_SINGLE = 1e-4  # tolerance


def bytes_at_rank(problem: MatrixFreeProblem, rank: int = _CANDIDATES, itemsize: int = 4) -> float:
    points = problem.comparisons.points
    per_feature = rank * (itemsize * (3 * _PAIRS_KEPT + 10) + 32) + 16 * itemsize * _CANDIDATES
    per_point = 32.0 * rank + 4 * itemsize * DIRECTIONS
    held = (40 if problem.comparisons.sparse else 12) * points.size + 200 * problem.count
    return problem.dimension * per_feature + points.shape[0] * per_point + held


def rounds(
    problem: MatrixFreeProblem, budget: Budget, start: Iterate | None
) -> Iterator[tuple[Iterate, float]]:
    """The point after each round, with an estimate of its gap."""
    point, smoothing = starting_point(problem, start)
    assert point.multipliers is not None
    X, edges, wall = _working_precision(problem, budget.tol), problem.edges, Wall.of(problem)
    factor, rng = point.metric.factor.T.astype(X.dtype, order="C"), np.random.default_rng(0)

    def guesses(width: int, known: np.ndarray = factor[:, :0]) -> np.ndarray:
        mixtures = rng.standard_normal((X.shape[0], width - known.shape[1])).astype(X.dtype)
        return np.hstack([known, X.pull_back(mixtures - mixtures.mean(axis=0))])

    spread = Spread.fit(X, edges, np.ones(len(edges.first)), guesses(DIRECTIONS))
    spectrum = Spectrum.at(
        problem, X, point.multipliers, factor, guesses(_CANDIDATES), spread.diagonal
    )
    gap, spent, progress = GapEstimate(1.0, 1.0, 1.0), 0, Progress()
    aim = Aim(problem)
    for number in count():
        factor, wanted = spectrum.pruned(factor), spectrum.wanted()
        wanted &= (
            bytes_at_rank(problem, factor.shape[1] + wanted.sum(), factor.itemsize) <= budget.memory
        )
        lagrangian = Lagrangian(aim.problem, X, smoothing, wall, factor, point.threshold)
        if growing := bool(wanted.any()):
            lagrangian.place(np.hstack([factor, spectrum.growth(lagrangian, wanted)]))
        if not (rank := lagrangian.factor.shape[1]):
            # Just below gamma_max, the one useful direction takes longer to find.
            point = replace(problem.origin(), iteration=(spent := spent + 1))
            yield point, 0.0
            if progress.stalled(1.0) or spent >= budget.max_iter or point.multipliers is None:
                return
            smoothing = replace(smoothing, centre=point.multipliers)
            known = guesses(_CANDIDATES, spectrum.vectors)
            spectrum = Spectrum.at(problem, X, point.multipliers, factor, known, spread.diagonal)
            continue

        curvatures = (
            smoothing.curvatures(lagrangian.multipliers) + smoothing.stiffness / 1e3 / problem.count
        )
        on_kink = edges.weights(curvatures, 1.0)
        if growing or number % _ROUNDS_PER_SPREAD == 0:
            spread = Spread.fit(X, edges, on_kink, guesses(DIRECTIONS, spread.directions))
        sizes, factor = principal_axes(X, edges, on_kink, lagrangian.factor)
        padding = (0, -rank % 8)  # zero columns stay zero, and let the sweeps vectorise whole
        lagrangian.place(np.pad(factor, ((0, 0), padding)))
        precondition = Preconditioner(
            spread, np.pad(sizes, padding), float(curvatures.sum()), lagrangian.weight
        )

        # There is no use in a dual slack more accurate than the multipliers that it is made of.
        pull = (0.7 * min(0.3, max(gap.mismatch, budget.tol)) + aim.discount) * lagrangian.weight
        pull = np.inf if growing and number < ROUGH_ROUNDS else pull
        steps, settled = _minimise(lagrangian, precondition, pull, budget, budget.max_iter - spent)
        spent += max(1, steps)
        factor, multipliers = lagrangian.factor[:, :rank], lagrangian.multipliers
        point = Iterate(Factored(factor.T.astype(float)), multipliers, lagrangian.threshold, spent)
        if not (point.metric.is_finite() and np.isfinite(multipliers).all()):
            return

        # A few vectors are always new, lest a direction be missed for good.
        known = guesses(_CANDIDATES, spectrum.vectors[:, ~wanted][:, : _CANDIDATES - 2])
        spectrum = Spectrum.at(aim.problem, X, multipliers, factor, known, spread.diagonal)
        overlap = lagrangian.weight * abs(np.sum(factor**2, dtype=float) - np.trace(spectrum.own))
        earlier, gap = (
            gap,
            aim.judged(GapEstimate.of(aim.problem, point, spectrum.infeasibility, overlap)),
        )
        lagging = gap.mismatch > 0.3 * max(earlier.mismatch, budget.tol)
        shares = multipliers / problem.loss.weights
        stiffness = adapted(smoothing.stiffness, shares, gap, lagging, settled, growing)
        yield replace(point, state=Stiffness(stiffness)), gap.total

        if progress.stalled(gap.total) or spent >= budget.max_iter:
            return
        smoothing = Smoothing(problem.loss, stiffness, multipliers)
        aim = aim.revised(point, gap, budget.tol) or aim
        wall = replace(wall, centre=wall.multiplier(point.threshold))


def _minimise(
    lagrangian: Lagrangian, precondition: Preconditioner, pull: float, budget: Budget, most: int
) -> tuple[int, bool]:
    """Descend until Z is above -`pull` on the factor's span. Return the steps, and success."""
    steps, settled = 0, False
    descent = descend(lagrangian, precondition, _PAIRS_KEPT)
    for gradient, shrinkage in islice(descent, min(_STEPS_PER_ROUND, most)):
        steps += 1
        settled = shrinkage <= SHRINKAGE and _least_slack(lagrangian.factor, gradient) >= -pull
        if settled or budget.expired():
            break
    return steps, settled


def _working_precision(problem: MatrixFreeProblem, tol: float) -> Products:
    points, weight = problem.comparisons.points, problem.form.gram.ridge
    in_range = 1e-4 < max(points.max(), -points.min()) < 1e4 and 1e-8 < weight < 1e12
    return Products(points, np.float32 if tol >= _FINEST_IN_SINGLE and in_range else np.float64)


def _least_slack(factor: np.ndarray, gradient: np.ndarray) -> float:
    """The least eigenvalue of Z on the span of the factor, from the gradient 2 Z F."""
    change = orthonormalising(factor)
    within = change.T @ (factor.T @ gradient[:-1].reshape(factor.shape)) @ change
    return float(np.linalg.eigvalsh(within + within.T).min(initial=0.0)) / 4
