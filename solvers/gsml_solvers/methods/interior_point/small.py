"""The predictor and corrector in one compiled call, for a small linear program with no threshold.

This second form of the step pays: at that size the interpreter costs several times the arithmetic,
and a solve takes about three quarters of the time. The step is `mehrotra_step` without the extra
centring. The equations, and their G, are those of `linear_system`.
"""

import numpy as np
from scipy.linalg import lapack

from gsml_solvers.arrays import Array
from gsml_solvers.compiled import FAST_MATH, jit
from gsml_solvers.core.problem import Problem
from gsml_solvers.methods.interior_point.linear_system import STIFF, UNREFINED
from gsml_solvers.methods.interior_point.newton import Program
from gsml_solvers.methods.interior_point.packing import Packed, Triangle, upper_triangle
from gsml_solvers.methods.interior_point.state import STEP_SHARE, Direction, State, fastest_fall

_MOST_ENTRIES = 1 << 18  # of G, which should stay in the cache

_kernel = jit(fastmath=FAST_MATH, error_model="numpy")


def is_small(problem: Problem, count: int) -> bool:
    """Whether `small_step` takes the problem, with this many of its comparisons."""
    entries = problem.dimension * (problem.dimension + 1) // 2
    linear = problem.loss.kinks is not None and not problem.form.curved
    return linear and 0 < entries < count <= _MOST_ENTRIES / entries and not problem.has_threshold


def small_step(
    program: Program, state: State, weight: float
) -> tuple[Direction, tuple[float, float]] | None:
    """A direction and its lengths, or None where rounding calls for the general step's care."""
    basis, triangle = state.basis, Triangle(len(state.basis))
    ratio, count = state.primal / state.dual, program.count
    weights = 1 / np.sqrt(ratio[:count] + ratio[count:])
    G = Packed(basis.T @ program.near, basis.T @ program.far, triangle.scale, weights).columns()
    normal = G @ G.T
    if not normal.trace() < STIFF:
        return None
    normal.flat[:: len(normal) + 1] += 1
    system = G, lapack.dpotrf(normal.T, overwrite_a=True)[0].T, weights, ratio
    point, cost = (state.spectrum, state.primal, state.dual), basis.T @ program.cost @ basis
    kinks = np.full(count, program.loss.kinks)
    W, Z, primal, dual, lengths = _mehrotra(system, point, cost, kinks, weight)
    return Direction(W, Z, primal, dual, threshold=0.0), lengths


@_kernel
def _mehrotra(
    system: tuple[Array, ...], point: tuple[Array, ...], cost: Array, kinks: Array, weight: float
) -> tuple[Array, Array, Array, Array, tuple[float, float]]:
    (G, _, weights, _), (spectrum, primal, dual), count = system, point, len(kinks)
    centre = _packed(np.diag(spectrum))
    margin_residual = kinks + primal[:count] - primal[count:] - centre @ G / weights
    dual_residual = _packed(cost) - centre - G @ (dual[:count] / weights)
    now = primal @ dual + spectrum @ spectrum

    matrix_sum, scalar_sum = -centre, -primal
    for share in (1.0, STEP_SHARE):  # the predictor, then the corrector
        W, Z, rise, dual_rise = _direction(
            system, matrix_sum - dual_residual, margin_residual, dual_residual, scalar_sum
        )
        length = _length(spectrum, W, primal, rise, share)
        dual_length = _length(spectrum, Z, dual, dual_rise, share)
        if share < 1:
            break
        reachable, change = (primal + length * rise) @ (dual + dual_length * dual_rise), W @ Z
        for p in range(len(W)):
            reachable += spectrum[p] * (spectrum[p] + length * W[p, p] + dual_length * Z[p, p])
            reachable += length * dual_length * change[p, p]
        target = now / (len(primal) + weight * len(W)) * min(1.0, max(reachable, 0.0) / now) ** 3
        for p in range(len(W)):
            change[p, p] += spectrum[p] ** 2 - weight * target
            for q in range(len(W)):
                change[p, q] *= -2 / (spectrum[p] + spectrum[q])
        matrix_sum, scalar_sum = _packed(change), (target - rise * dual_rise) / dual - primal
    return W, Z, rise, dual_rise, (length, dual_length)


@_kernel
def _direction(
    system: tuple[Array, ...], F: Array, margin_residual: Array, dual_residual: Array, sums: Array
) -> tuple[Array, Array, Array, Array]:
    G, cholesky, weights, ratio = system
    a = (margin_residual + sums[: len(weights)] - sums[len(weights) :]) * weights
    X, scatter = np.zeros(len(F)), G @ a
    for _ in range(4):  # the first pass solves the equations, and the others refine
        change = F + scatter - X
        if change @ change < UNREFINED**2 * (X @ X):
            break
        for p in range(len(X)):
            for q in range(p):
                change[p] -= cholesky[p, q] * change[q]
            change[p] /= cholesky[p, p]
        for p in range(len(X) - 1, -1, -1):
            change[p] /= cholesky[p, p]
            for q in range(p):
                change[q] -= cholesky[p, q] * change[p]
        X, a = X + change, a - change @ G
        scatter = G @ a
    dual = np.empty(len(sums))
    for t in range(len(a)):
        dual[t], dual[len(a) + t] = a[t] * weights[t], -a[t] * weights[t]
    return _unpacked(X), _unpacked(dual_residual - scatter), sums - ratio * dual, dual


@_kernel
def _length(spectrum: Array, matrix: Array, values: Array, changes: Array, share: float) -> float:
    """That share of the way to the boundary, or a whole step."""
    relative = np.empty_like(matrix)
    for p, q in np.ndindex(matrix.shape):  # np.outer would take seconds to compile
        relative[p, q] = matrix[p, q] / np.sqrt(spectrum[p] * spectrum[q])
    return share / max(fastest_fall(values, changes), -np.linalg.eigvalsh(relative)[0], share)


@_kernel
def _packed(matrix: Array) -> Array:
    """`Triangle.pack` of its symmetric part."""
    places = upper_triangle(len(matrix))
    return np.array([(matrix[p, q] + matrix[q, p]) / (2 if p == q else 2**0.5) for p, q in places])


@_kernel
def _unpacked(entries: Array) -> Array:
    size = int(np.sqrt(2 * len(entries)))
    matrix = np.empty((size, size))
    for entry, (p, q) in enumerate(upper_triangle(size)):
        matrix[p, q] = matrix[q, p] = entries[entry] / (1 if p == q else 2**0.5)
    return matrix
