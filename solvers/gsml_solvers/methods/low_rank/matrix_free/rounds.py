"""The outer loop: fit the rank, minimise, update the multipliers, adapt the stiffness."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count, islice

import numpy as np

from gsml_solvers.arrays import Array
from gsml_solvers.core.method import Budget
from gsml_solvers.core.metric import Factored, Iterate
from gsml_solvers.linalg.line_search import line_search
from gsml_solvers.linalg.lobpcg import orthonormalising, top_directions
from gsml_solvers.methods.low_rank.control import GapEstimate, Progress, Stiffness, adapted
from gsml_solvers.methods.low_rank.lbfgs import descend
from gsml_solvers.methods.low_rank.matrix_free.lagrangian import Lagrangian
from gsml_solvers.methods.low_rank.matrix_free.preconditioner import _DIRECTIONS, Preconditioner, Spread
from gsml_solvers.methods.low_rank.rounds import starting_point
from gsml_solvers.methods.low_rank.smoothing import Smoothing, Wall
from gsml_solvers.operators.sparse import Products
from gsml_solvers.problems.matrix_free import MatrixFreeProblem
import os, time
E=lambda n,d: type(d)(os.environ.get(n,d))
_CANDIDATES = E("CA",32)  # directions that a round may add
_SEARCH_STEPS = E("SS",5)
_STEPS_PER_ROUND, _SHRINKAGE = E("SR",60), E("SH",0.2)
_ROUGH_ROUNDS = 8  # in which the rank may still be far too low
_PAIRS_KEPT = E("PK",5)  # by L-BFGS; each is three arrays of the factor's size
_FINEST_IN_SINGLE = 1e-4  # tolerance


def bytes_at_rank(problem: MatrixFreeProblem, rank: int = _CANDIDATES, itemsize: int = 4) -> float:
    points, (count, dimension) = problem.comparisons.points, problem.comparisons.points.shape
    per_row = rank * (itemsize * (3 * _PAIRS_KEPT + 10) + 32) + 16 * itemsize * _CANDIDATES
    return dimension * per_row + 32.0 * count * rank + 24 * points.size + 200 * problem.count


@dataclass(frozen=True, eq=False)
class Spectrum:
    """What is known of S / weight, which at the optimum is one on the factor and less elsewhere."""

    top: float
    values: Array  # outside the factor's span, largest first
    vectors: np.ndarray
    own: Array  # F'SF / weight


def rounds(
    problem: MatrixFreeProblem, budget: Budget, start: Iterate | None
) -> Iterator[tuple[Iterate, float]]:
    """The point after each round, with an estimate of its gap."""
    point, smoothing = starting_point(problem, start)
    assert point.multipliers is not None
    products, weight = _working_precision(problem, budget.tol), float(problem.form.gram.ridge)
    factor, wall = point.metric.factor.T.astype(products.dtype, order="C"), Wall.of(problem)
    rng = np.random.default_rng(0)

    def random_directions(width: int) -> np.ndarray:
        return products.pull_back(rng.standard_normal((products.shape[0], width), products.dtype))

    spread = Spread.fit(
        products, problem.edges, np.ones(len(problem.edges.first)), random_directions(_DIRECTIONS)
    )
    spectrum = _spectrum(problem, products, point.multipliers, factor, random_directions(_CANDIDATES), spread)
    gap, spent, progress = GapEstimate(1.0, 1.0, 1.0), 0, Progress()
    t0=time.process_time()
    for number in count():
        factor = _pruned(factor, spectrum)
        wanted = spectrum.values - 1 > 0.1 * max(spectrum.top - 1, 0)
        if bytes_at_rank(problem, factor.shape[1] + wanted.sum(), factor.itemsize) > budget.memory:
            wanted[:] = False
        if growing := bool(wanted.any()):
            factor = _grown(problem, products, smoothing, factor, point.threshold, spectrum, wanted)
        if not factor.size:
            yield replace(problem.origin(), iteration=spent + 1), 0.0
            return
        lagrangian = Lagrangian(problem, products, smoothing, wall, factor, point.threshold)
        curvatures = smoothing.curvatures(lagrangian.multipliers)
        if not curvatures.any():
            curvatures = np.full(len(curvatures), smoothing.stiffness / len(curvatures))
        on_kink = problem.edges.weights(curvatures, 1.0)
        if growing or number % 3 == 0:
            spread = Spread.fit(products, problem.edges, on_kink, spread.directions)
        embedded = lagrangian.embedded
        sizes, rotation = np.linalg.eigh((embedded.T @ problem.edges.forces(embedded, on_kink / on_kink.sum())).astype(float))
        padding = -len(sizes) % 8
        factor = factor @ np.pad(rotation, ((0, 0), (0, padding))).astype(factor.dtype)
        lagrangian = Lagrangian(problem, products, smoothing, wall, factor, point.threshold)
        precondition = Preconditioner(spread, np.pad(sizes.clip(0), (0, padding)), 4 * float(curvatures.sum()), weight)

        pull = 0.7 * min(0.3, max(gap.mismatch, budget.tol)) * weight
        if growing and number < _ROUGH_ROUNDS:
            pull = np.inf
        steps, settled = 0, False
        descent = descend(lagrangian, precondition, _PAIRS_KEPT)
        for gradient, shrinkage in islice(descent, min(_STEPS_PER_ROUND, budget.max_iter - spent)):
            steps += 1
            settled = shrinkage <= _SHRINKAGE and _least_slack(lagrangian.factor, gradient) >= -pull
            if settled or budget.expired():
                break
        descent.close()
        spent += max(1, steps)
        factor, multipliers = lagrangian.factor[:, : len(sizes)], lagrangian.multipliers
        point = Iterate(Factored(factor.T.astype(float)), multipliers, lagrangian.threshold, spent)
        if not (point.metric.is_finite() and np.isfinite(multipliers).all()):
            return

        fresh = random_directions(_CANDIDATES)
        kept = spectrum.vectors[:, ~wanted][:, : _CANDIDATES - 2]
        fresh[:, : kept.shape[1]] = kept
        spectrum = _spectrum(problem, products, multipliers, factor, fresh, spread)
        overlap = weight * abs(float(np.vdot(factor, factor)) - np.trace(spectrum.own))
        earlier, gap = gap, GapEstimate.of(problem, point, max(0.0, spectrum.top - 1), overlap)
        lagging = gap.mismatch > 0.3 * max(earlier.mismatch, budget.tol)
        shares = multipliers / problem.loss.weights
        stiffness = adapted(smoothing.stiffness, shares, gap, lagging, settled, growing)
        if E("V",0): print(number, f"t={time.process_time()-t0:.1f} steps {steps} r={factor.shape[1]} st={smoothing.stiffness:.2g} mm={gap.mismatch:.1e} inf={gap.infeasibility:.1e} out={spectrum.values[0]-1:.1e} ov={gap.overlap:.1e}", settled, wanted.sum(), np.count_nonzero(curvatures), flush=True)
        yield replace(point, state=Stiffness(stiffness)), gap.total

        if progress.stalled(gap.total) or spent >= budget.max_iter:
            return
        smoothing = Smoothing(problem.loss, stiffness, multipliers)
        wall = replace(wall, centre=wall.multiplier(point.threshold))


def _working_precision(problem: MatrixFreeProblem, tol: float) -> Products:
    points = problem.comparisons.points
    in_range = 1e-6 < max(points.max(), -points.min()) < 1e6 and 1e-9 < problem.form.gram.ridge < 1e15
    return Products(points, np.float32 if tol >= _FINEST_IN_SINGLE and in_range else np.float64)


def _spectrum(
    problem: MatrixFreeProblem,
    products: Products,
    multipliers: Array,
    factor: np.ndarray,
    guesses: np.ndarray,
    spread: Spread,
) -> Spectrum:
    times = problem.scatter_times(multipliers / problem.form.gram.ridge, products)
    change, pressed = orthonormalising(factor), times(factor)
    span, own = factor @ change, factor.T @ pressed
    load = E("LD",0.1) * multipliers.sum() / problem.form.gram.ridge
    softness = (1 / (1 + load * spread.diagonal)).astype(factor.dtype)[:, None]
    values, vectors, images = top_directions(times, lambda R: R * softness, guesses, span, _SEARCH_STEPS)
    cross = span.T @ images
    joint = np.block([[change.T @ own @ change, cross], [cross.T, np.diag(values)]])
    return Spectrum(float(np.linalg.eigvalsh(joint).max(initial=0.0)), values, vectors, own.astype(float))


def _pruned(factor: np.ndarray, spectrum: Spectrum) -> np.ndarray:
    """The factor with orthogonal columns, less those that have withered and are pressed on."""
    weights, rotation = np.linalg.eigh((factor.T @ factor).astype(float))
    support, largest = np.sum(rotation * (spectrum.own @ rotation), axis=0), weights.max(initial=0)
    withered = (weights < E("WI",1e-4) * largest) & (support < 0.99 * weights)
    kept = ~withered & (weights > 10 * np.finfo(factor.dtype).eps * largest)
    return factor @ rotation[:, kept].astype(factor.dtype)


def _grown(
    problem: MatrixFreeProblem,
    products: Products,
    smoothing: Smoothing,
    factor: np.ndarray,
    threshold: float,
    spectrum: Spectrum,
    wanted: np.ndarray,
) -> np.ndarray:
    """The factor with the `wanted` columns added, at the length that helps most."""
    columns = spectrum.vectors[:, wanted]
    embedded = products.embed(columns)
    # Each gets the weight of its own Newton step: its slope over its variance squared.
    lengths = np.sqrt(spectrum.values[wanted] - 1) / embedded.var(axis=0, dtype=float)
    lengths /= lengths.max()
    gains = problem.edges.margins(embedded * lengths.astype(factor.dtype))
    typical = np.abs(gains).mean() or 1.0
    margins = problem.with_threshold(problem.edges.margins(products.embed(factor)), threshold)
    cost, gains = problem.form.gram.ridge * (lengths @ lengths) / typical, gains / typical

    def slope_at(weight: float) -> float:
        return float(cost - smoothing.multipliers(margins + weight * gains) @ gains)

    weight = line_search(slope_at, first) if (first := slope_at(0.0)) < 0 else 0.0
    lengths *= np.sqrt((weight or 1e-4) / typical)
    return np.hstack([factor, columns * lengths.astype(factor.dtype)])


def _least_slack(factor: np.ndarray, gradient: np.ndarray) -> float:
    """The least eigenvalue of Z on the span of the factor, from the gradient 2 Z F."""
    change = orthonormalising(factor)
    within = change.T @ (factor.T @ gradient[:-1].reshape(factor.shape)) @ change
    return float(np.linalg.eigvalsh(within + within.T).min(initial=0.0)) / 4
