"""What to do with the directions that a singular L does not penalise.

There are three kinds. No compared points differ along the first, so it is dropped. Along the
second only far points differ, so it satisfies their triplets for free. The third stays in the
problem; zero multipliers are then not strictly feasible, and the certificate needs some that are.
"""

from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from gsml_solvers.arrays import Array, Mask
from gsml_solvers.core.metric import Metric
from gsml_solvers.core.problem import Problem
from gsml_solvers.linalg.psd import is_positive_definite, whiten
from gsml_solvers.methods.interior_point import central_path
from gsml_solvers.operators.listed import Listed
from gsml_solvers.regularisers import Trace
from gsml_solvers.special import XingProblem

# A difference this small, beside the terms that cancelled to give it, is rounding.
_ROUNDING = 1e-9


@dataclass(frozen=True, eq=False)
class Split:
    """`problem` in the coordinates `basis`, of which the last `unpenalised` cost nothing."""

    problem: Problem
    basis: Array
    cobasis: Array
    unpenalised: int = 0
    kept: Mask | None = None
    free: Array | None = None


def whiten_regulariser(original: Problem, L: Array) -> Split:
    """Move to coordinates in which L is the identity, or a diagonal of ones and zeros."""
    comparisons, kept, free = original.comparisons, None, None
    penalised, null = whiten(L)
    null, dropped = _varying(comparisons, null, sides=(1, 2))
    if null.size and isinstance(original, XingProblem):
        raise ValueError(
            "XingModel is degenerate: dissimilar pairs differ along a direction that neither the "
            "similar pairs nor gamma L penalise, so its optimum is 0; use gamma > 0 and L = None"
        )
    if null.size:
        null, costless = _varying(comparisons, null, sides=(1,))
        if costless.size:
            gains = comparisons.margins(Metric(costless.T))
            kept, free = gains <= _ROUNDING**1.5 * gains.max(), costless.T
            comparisons, dropped = comparisons.subset(kept), np.hstack([dropped, costless])
    anchor = None
    if null.size and len(comparisons):
        with np.errstate(all="ignore"):
            anchor, separating = _anchor_or_separator(comparisons.mapped(null), original)
        if separating is not None:
            kept = np.zeros(len(original.comparisons), dtype=bool)
            free = _enough(original.comparisons, separating.factor @ null.T, free)
            comparisons, null = comparisons.subset(np.arange(0)), null[:, :0]

    basis, cobasis = np.hstack([penalised, null]), penalised.T @ L
    if null.size:
        cobasis = np.linalg.inv(np.hstack([basis, dropped]))[: basis.shape[1]]
    elif not basis.size:
        basis, cobasis = np.zeros((len(L), 1)), np.zeros((1, len(L)))
    comparisons, regulariser = comparisons.mapped(basis), Trace(original.regulariser.gamma)
    if null.size:
        paid = np.diag(np.repeat([1.0, 0.0], [penalised.shape[1], null.shape[1]]))
        regulariser = _anchored(replace(regulariser, L=paid), comparisons, anchor)
    problem = replace(original, comparisons=comparisons, regulariser=regulariser)
    return Split(problem, basis, cobasis, null.shape[1], kept, free)


def varies_unpenalised(comparisons: Listed, L: Array) -> bool:
    """Whether any compared points differ along the null space of L."""
    return bool(_varying(comparisons, whiten(L)[1], sides=(1, 2))[0].size)


def _varying(comparisons: Listed, basis: Array, sides: tuple[int, ...]) -> tuple[Array, Array]:
    """Split `basis` into the directions along which these sides differ, and the rest."""
    if not basis.size:
        return basis, basis
    triplets, count = comparisons.triplets, len(comparisons.points)
    keys = np.unique(triplets[:, :1] * count + triplets[:, sides])
    first, second = np.divmod(keys, count)
    magnitude = np.abs(comparisons.points).max(axis=0) @ np.abs(basis)
    basis = basis / np.where(magnitude > 0, magnitude, 1.0)
    embedded = comparisons.points @ basis
    triangle = np.linalg.qr(embedded[first] - embedded[second], mode="r")
    _, lengths, directions = np.linalg.svd(triangle)
    varying = int(np.sum(lengths > _ROUNDING * np.sqrt(len(keys))))
    return basis @ directions[:varying].T, basis @ directions[varying:].T


def _anchor_or_separator(on_null: Listed, like: Problem) -> tuple[Array | None, Metric | None]:
    """Multipliers with sum a_t A_t negative definite, or else a W with every margin positive.

    At most one exists. With a reward on tr W in place of the penalty, the dual constraint asks for
    the first, by a margin of that reward; if the second exists, W runs off along it.
    """
    whitening = whiten(on_null.spread())[0]
    whitened, identity = on_null.mapped(whitening), np.eye(whitening.shape[1])
    for reward in (1e-2, 1e-4, 1e-6, 1e-9):
        problem = replace(like, comparisons=whitened, regulariser=Trace(-reward))
        for iterate, _ in islice(central_path(problem), 40):
            assert iterate.multipliers is not None
            multipliers = iterate.multipliers.clip(0, 1)
            if is_positive_definite(-whitened.scatter(multipliers) - reward / 2 * identity):
                return multipliers, None
            margins = problem.margins(iterate)
            if margins.min() > _ROUNDING * margins.max() > 0:
                return None, iterate.metric.scaled(1 / margins.min()).mapped(whitening.T)
    return None, None


def _enough(comparisons: Listed, separating: Array, costless: Array | None) -> Array:
    """Add to `separating` enough of the costless directions to make every margin positive."""
    if costless is None:
        return separating
    margins, gains = comparisons.margins(Metric(separating)), comparisons.margins(Metric(costless))
    short = margins < 0.25
    multiple = np.max((1 - margins[short]) / gains[short], initial=0.0)
    return np.vstack([separating, np.sqrt(multiple) * costless])


def _anchored(trace: Trace, comparisons: Listed, anchor: Array | None) -> Trace:
    """Shrink the anchor until it is strictly feasible along the penalised directions too."""
    if anchor is not None:
        weight, scatter = trace.weight(comparisons.dimension), comparisons.scatter(anchor)
        for share in 0.5 ** np.arange(200):
            if is_positive_definite(weight - share * scatter):
                return replace(trace, anchor=share / 2 * anchor)
    return trace
