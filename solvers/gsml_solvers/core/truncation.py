"""The rank and the zeros of an answer, decided by the objective and not by a threshold."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from gsml_solvers.arrays import Array
from gsml_solvers.core.certificate import Certificate, Judge
from gsml_solvers.core.history import relative_gap
from gsml_solvers.core.metric import Explicit, Factored, Iterate, Metric, Principal, Vector
from gsml_solvers.core.planes import planes
from gsml_solvers.core.problem import Problem
from gsml_solvers.core.sparse_factor import with_zeros_of
from gsml_solvers.linalg.psd import unit_diagonal

# The strengths of a block's pieces, and a function that keeps only so many of the strongest.
Pieces = tuple[Array, Callable[[int], Metric]]


def truncated(judge: Judge, best: Certificate, tol: float) -> Iterate:
    """Drop the smallest pieces of each block for as long as the objective stays within `tol`.

    That is within `tol` of the lower bound if the gap has closed. If not, the objective may move
    by `tol` either way but not close the gap: a solver gets credit only for what it reached.
    """
    problem, closed = judge.problem, best.gap <= tol
    reference = best.lower_bound if closed else best.objective
    # Slightly less than tol, so that rounding on the way back cannot reopen the gap.
    highest = max(reference + 0.999 * tol * abs(reference), best.objective)
    lowest = -np.inf if closed else reference - tol * abs(reference)

    def accepted(trial: Iterate) -> Iterate | None:
        trial, objective = judge.upper(trial)
        # At a small gamma, a margin just missed costs far more than a slightly longer W.
        if closed and highest < objective < 2 * highest - reference + 0.01 * abs(reference):
            trial, objective = judge.upper(problem.polished(trial))
        flattering = not closed and relative_gap(objective, best.lower_bound) <= tol
        return trial if lowest <= objective <= highest < np.inf and not flattering else None

    kept = best.iterate
    for b in range(len(kept.metric.blocks)):
        for cut in _cuts(problem, b, best.iterate):
            values = list(problem.values(kept))
            strengths, leading = cut(values[b])
            too_few, enough, stride = -1, len(strengths), 1
            # Bisection, but in short strides at first, from the pieces that stand out from `tol`.
            size = min(int(np.sum(strengths > 10 * tol * strengths.max(initial=0))), enough - 1)
            while enough > too_few + 1:
                values[b] = leading(size)
                trial = accepted(problem.at_values(values, best.iterate))
                # Making it feasible may have brought pieces back.
                if trial and len(cut(trial.metric.blocks[b])[0]) <= size:
                    kept, enough = trial, size
                else:
                    too_few = size
                size = min(max((enough + too_few) // 2, size - stride), size + stride)
                stride *= 8
    return kept


def has_leftovers(problem: Problem, answer: Iterate) -> bool:
    """Whether W keeps a direction, a feature or an entry that an optimum would not have.

    There W and the dual slack are complementary. So a piece is left over if its share of W is
    less than its share of the slack.
    """
    if not (problem.is_single_metric and problem.losses[0].listed) or problem.matrix_free:
        return False
    cuts, values = _cuts(problem, 0, answer), problem.values(answer)
    if not {_directions, _entries_within_psd} & {*cuts} or not answer.metric.rank:
        return False
    with suppress(np.linalg.LinAlgError):
        if dual := planes(problem, values, problem.all_multipliers(answer)):
            factor = answer.metric.principal().factor
            scatter = problem.comparisons.scatter(dual.multipliers[0])
            slacks, loads = (np.sum(factor @ M * factor, axis=1) for M in (dual.slacks[0], scatter))
            costs = np.abs(slacks) + np.abs(loads)
            # The strong directions show how far from zero a slack in use still is.
            blur = 10 * np.abs(slacks).sum() / costs.sum()
            if (costs / costs.sum() < slacks / costs - blur).any():
                return True
            W = answer.metric.matrix()
            for k in problem.penalty_terms(0):
                term, slope = problem.terms[k], dual.multipliers[k]
                step = 0.1 * np.abs(W).max() / (np.abs(slope).max() or 1.0)
                kept = term.loss.prox(W.ravel() - step * slope, step).reshape(W.shape)
                if W[kept == 0].any():
                    return True
    return False


def _cuts(problem: Problem, b: int, uncut: Iterate) -> list[Callable[[Metric], Pieces]]:
    cone, form = problem.blocks[b].cone, problem.forms[b]
    penalties = [problem.terms[k].penalty for k in problem.penalty_terms(b)]  # type: ignore[attr-defined]
    if problem.blocks[b].is_vector:
        return [_features] if penalties or not cone.is_whole_space else []
    if not (cone.definite or penalties):
        return []
    low_rank = cone.factored or cone.cap < np.inf
    cuts: list[Any] = [_features] if penalties or not (cone.rotates or low_rank) else []
    if any(penalty.zeroes_entries for penalty in penalties):
        within_psd: list[Any] = [
            _entries_within_psd,
            partial(_raised_diagonal, uncut.metric.blocks[b]),
        ]
        return [*cuts, *within_psd] if low_rank else [*cuts, _entries]
    return [*cuts, _directions] if low_rank and not form.barrier else cuts


def _directions(metric: Metric) -> Pieces:
    factor = metric.principal().factor
    return np.sum(factor**2, axis=1), lambda size: Principal(factor[:size])


def _features(metric: Metric) -> Pieces:
    W = metric.array()
    sizes = np.linalg.norm(W.reshape(len(W), -1), axis=1)
    order = np.argsort(-sizes)

    def leading(size: int) -> Metric:
        kept = np.isin(np.arange(len(W)), order[:size])
        if isinstance(metric, Factored):
            return Factored(metric.factor[: size and None] * kept)
        return Vector(W * kept) if W.ndim == 1 else Explicit(W * np.outer(kept, kept))

    return sizes[sizes > 0], leading


def _entries(metric: Metric) -> Pieces:
    W = metric.matrix()
    rows, columns = np.nonzero(np.triu(W, 1))
    order = np.argsort(-np.abs(W[rows, columns]))

    def leading(size: int) -> Metric:
        kept, first, second = W.copy(), rows[order[size:]], columns[order[size:]]
        kept[first, second] = kept[second, first] = 0
        return Explicit(kept)

    return np.abs(W[rows, columns]), leading


def _entries_within_psd(metric: Metric) -> Pieces:
    """The diagonal grows by the least share that keeps W in the cone."""
    strengths, leading = _entries(metric)

    def raised(size: int) -> Metric:
        W = leading(size).array()
        share = max(0.0, -np.linalg.eigvalsh(unit_diagonal(W)[0])[0]) + 1e-12
        return Explicit(W + share * np.diag(np.diag(W)))

    return strengths, raised


def _raised_diagonal(uncut: Metric, metric: Metric) -> Pieces:
    """What the last cut added is one piece. Without it W has its zeros at the rank it had."""
    raised = type(metric) is Explicit
    return np.ones(int(raised)), lambda _: with_zeros_of(metric.array(), uncut)
