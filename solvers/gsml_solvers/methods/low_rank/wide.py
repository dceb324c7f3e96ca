"""W = FF' under a plain trace, with F held as (D, r) and products in place of D x D matrices.

The top of the spectrum of S / weight says what rank W should have. At the optimum it is one on the
factor's span, and no more elsewhere.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse import issparse

from gsml_solvers.arrays import Array
from gsml_solvers.core.method import Budget
from gsml_solvers.core.metric import Factored, Metric
from gsml_solvers.core.problem import Problem
from gsml_solvers.linalg.lobpcg import orthonormalising, top_directions
from gsml_solvers.methods.low_rank.parametrisation import Parametrisation, Weighted
from gsml_solvers.methods.low_rank.wide_kronecker import (
    DIRECTIONS,
    Spread,
    principal_axes,
)
from gsml_solvers.operators.matrix_free import Products

_CANDIDATES = 32  # directions that a round may add
_FINEST_IN_SINGLE = 1e-4  # tolerance
_SEARCH_STEPS = 5  # a round's; the next round goes on from its vectors
_NEGATIVE_SHARE = 0.1  # of the spread, as a guess of how far below zero S reaches


def bytes_at_rank(problem: Problem, rank: int = _CANDIDATES, itemsize: int = 4) -> float:
    points = problem.comparisons.points
    per_feature = (
        rank * (itemsize * (3 * WideFactor.pairs_kept + 10) + 32) + 16 * itemsize * _CANDIDATES
    )
    per_point = 32.0 * rank + 4 * itemsize * DIRECTIONS
    held = (40 if issparse(points) else 12) * points.size + 200 * problem.count
    return problem.dimension * per_feature + points.shape[0] * per_point + held


class WideFactor(Parametrisation):
    """Past `rank`, the factor has columns that stay zero and let the sweeps vectorise whole."""

    pairs_kept, most_steps = 5, 60  # each pair is three arrays of the factor's size

    def __init__(self, problem: Problem, value: Metric, budget: Budget) -> None:
        self.problem = problem
        self.ridge = problem.form.gram.ridge
        points = problem.comparisons.points
        in_range = 1e-4 < max(points.max(), -points.min()) < 1e4 and 1e-8 < self.ridge < 1e12
        self.dtype = np.float32 if budget.tol >= _FINEST_IN_SINGLE and in_range else np.float64
        self.X, self.edges = Products(points, self.dtype), problem.comparisons.edges
        self.memory, self.rng = budget.memory, np.random.default_rng(0)
        self.factor = value.factor.T.astype(self.dtype, order="C")
        self.candidates = self.factor[:, :0]  # the top directions outside the factor's span
        guesses = self._guesses(DIRECTIONS, self.candidates)
        self.spread = Spread(self.X, self.edges, np.ones(len(self.edges.first)), guesses)

    def _guesses(self, width: int, known: np.ndarray) -> np.ndarray:
        mixtures = self.rng.standard_normal((self.X.shape[0], width - known.shape[1]))
        return np.hstack(
            [known, self.X.pull_back((mixtures - mixtures.mean(axis=0)).astype(self.dtype))]
        )

    def value(self) -> Factored:
        return Factored(self.factor[:, : self.rank].T.astype(float))

    def discounted(self) -> float:
        return float(self.ridge * np.sum(self.factor**2, dtype=float))

    def survey(self, centres: Weighted, objective: float, noise: float) -> tuple[float, float]:
        ((comparisons, self.centre),) = centres
        factor, self.weight = self.factor, float(self.ridge * (1 - self.discount))
        times = comparisons.scatter_times(self.centre / self.weight, self.X)
        change, self.support = orthonormalising(factor), factor.T @ times(factor)
        span, load = factor @ change, _NEGATIVE_SHARE * np.abs(self.centre).sum() / self.weight
        damping = (1 / (1 + load * self.spread.diagonal)).astype(self.dtype)[:, None]
        # A few vectors are always new, lest a direction be missed for good.
        guesses = self._guesses(_CANDIDATES, self.candidates[:, : _CANDIDATES - 2])
        self.values, self.candidates, images = top_directions(
            times, damping.__mul__, guesses, span, _SEARCH_STEPS
        )
        cross = span.T @ images
        joint = np.block(
            [[change.T @ self.support @ change, cross], [cross.T, np.diag(self.values)]]
        )
        self.excess = float(np.linalg.eigvalsh(joint).max(initial=1.0)) - 1
        return self.excess, self.weight * abs(
            np.sum(factor**2, dtype=float) - np.trace(self.support)
        )

    def begin(self) -> np.ndarray:
        # Drop the directions that have withered and are pressed on.
        weights, rotation = np.linalg.eigh((self.factor.T @ self.factor).astype(float))
        pressed = np.sum(rotation * (self.support @ rotation), axis=0) < 0.99 * weights
        least = np.where(pressed, 1e-4, 10 * np.finfo(self.dtype).eps) * weights.max(initial=0)
        kept = self.factor @ rotation[:, weights > least].astype(self.dtype)

        wanted = self.values - 1 > 0.1 * self.excess
        rank = kept.shape[1] + wanted.sum()
        wanted &= bytes_at_rank(self.problem, rank, kept.itemsize) <= self.memory
        # Each gets the weight of its own Newton step: its slope over its variance squared.
        columns, self.candidates = self.candidates[:, wanted], self.candidates[:, ~wanted]
        lengths = np.sqrt(self.values[wanted] - 1) / self.X.embed(columns).var(axis=0, dtype=float)
        self.rank = kept.shape[1] + len(lengths)
        self.factor = np.pad(kept, ((0, 0), (0, len(lengths) + -self.rank % 8)))
        growth = np.zeros_like(self.factor)
        growth[:, kept.shape[1] : self.rank] = columns * (lengths / lengths.max(initial=0))
        self.embedded = self.X.embed(self.factor)
        return growth.ravel()

    def measure(self, operator: Any) -> tuple[Array, Any]:
        return self.edges.margins(self.embedded), None

    def gradient(self, departures: Weighted) -> np.ndarray:
        forces = self.edges.forces(
            self.embedded, 2 * self.edges.weights(self.centre + departures[0][1])
        )
        gradient = self.factor * (2 * self.weight)
        gradient -= self.X.pull_back(forces)
        return gradient.ravel()

    def preconditioner(self, curvatures: Weighted, fresh: bool) -> Callable[[Array], Array]:
        """This also turns the factor to the axes that the preconditioner is diagonal in."""
        bends = curvatures[0][1]
        bends = bends + (bends.max() or 1.0) / 1e3 / len(bends)
        on_kink, rank = self.edges.weights(bends, 1.0), self.rank
        if fresh:
            guesses = self._guesses(DIRECTIONS, self.spread.directions)
            self.spread = Spread(self.X, self.edges, on_kink, guesses)
        sizes, rotation = principal_axes(self.embedded[:, :rank], self.edges, on_kink)
        for columns in (self.factor, self.embedded):
            columns[:, :rank] = columns[:, :rank] @ rotation
        sizes = np.pad(sizes, (0, self.factor.shape[1] - rank))
        return self.spread.preconditioner(sizes, float(bends.sum()), self.weight)

    def aim(self, change: np.ndarray) -> None:
        self.change = change.reshape(self.factor.shape)
        self.moves = self.X.embed(self.change)
        self.linear, self.square = self.edges.along_line(self.embedded, self.moves)
        self.curvature = 2 * (
            self.weight * float(np.vdot(change, change)) - self.centre @ self.square
        )

    def line(self, operator: Any) -> tuple[Array, Array]:
        return self.linear, self.square

    def bend(self, step: float) -> float:
        return step * self.curvature

    def advance(self, step: float) -> None:
        self.factor += float(step) * self.change
        self.embedded += float(step) * self.moves

    def is_above(self, gradient: np.ndarray, tolerance: float) -> bool:
        change = orthonormalising(self.factor)  # and the gradient is 2 Z F
        within = change.T @ (self.factor.T @ gradient.reshape(self.factor.shape)) @ change
        least = np.linalg.eigvalsh(within + within.T).min(initial=0.0) / 4
        return bool(least >= -(tolerance + self.discount) * self.weight)
