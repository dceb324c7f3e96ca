"""A problem as a quadratic in one vector x, plus functions of linear images of x, each with a prox.

x holds the entries of each block that its set leaves free, times sqrt 2 off the diagonal. The
images are stacked in one vector, in the order of the terms. An image is either dense rows, or a
copy of a block, whose rows are sparse and whose share of the normal equations is diagonal.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from gsml_solvers.arrays import Array, places_of
from gsml_solvers.core.metric import Iterate, Metric, explicit
from gsml_solvers.core.problem import Block, Problem
from gsml_solvers.core.term import PenaltyTerm, Term
from gsml_solvers.linalg.psd import back_substitute, regularised_cholesky
from gsml_solvers.methods.prox_terms import prox_terms

_DENSE_ENTRIES = 200_000  # up to here the rows stay in the cache, and a product beats the sweeps
_SHIFTS = (0.0, 1e-14, 1e-12, 1e-10, 1e-8, 1e-6, 1e-3)  # shares of the diagonal
_MOST_CANCELLED = 1e9  # Woodbury's identity loses the factor by which the rows outweigh the rest


class Packing:
    """A block's `part` of x. `unpack` takes x to the block's flat entries, and `pack` back."""

    def __init__(self, block: Block, part: slice, unknowns: int) -> None:
        self.shape, self.part, self.entries = block.shape, part, block.cone.entries(block.shape[0])
        upper, lower = (
            np.ravel_multi_index(e, self.shape) for e in (self.entries, self.entries[::-1])
        )
        self.factors = np.where(upper == lower, 1.0, np.sqrt(2))
        places = np.tile(np.arange(unknowns)[part], 2), np.append(upper, lower)
        self.pack = csr_array(
            (np.tile(self.factors / 2, 2), places), (unknowns, np.prod(self.shape))
        )
        self.unpack = self.pack.T

    def value(self, entries: Array) -> Metric:
        return explicit(entries.reshape(self.shape))


@dataclass(frozen=True, eq=False)
class Image:
    """A term at its `place` in the stack."""

    term: Term
    place: slice
    rows: Any
    swept: bool = False  # whether its operators are quicker than its rows

    @cached_property
    def columns(self) -> Any:
        return self.rows.T

    @cached_property
    def squares(self) -> Any:
        return self.columns**2


class Split:
    """Minimise cost'x + sum(curvature x^2) / 2 + the sum of each term at its image of x.

    `units` holds the size of the data behind each entry of x, and `even` the penalty parameters
    at which all images weigh alike.
    """

    def __init__(self, problem: Problem, tol: float) -> None:
        counts = [block.cone.count(block.shape[0]) for block in problem.blocks]
        parts = zip(problem.blocks, places_of(counts), strict=True)
        self.problem, self.packings = problem, [Packing(*part, sum(counts)) for part in parts]
        self.cost = self.packed(problem.costs)
        self.curvature = np.repeat([2.0 * form.square for form in problem.forms], counts)
        terms = prox_terms(problem, tol, factors=False)
        self.images = list(map(self._image, terms, places_of(map(len, terms))))
        self.dense = [image for image in self.images if image.term.copied_block is None]
        self.copies = [image for image in self.images if image not in self.dense]
        self._set_units()

    def _image(self, term: Term, place: slice) -> Image:
        if term.copied_block is not None:
            return Image(term, place, self.packings[term.copied_block].unpack)
        rows = np.zeros((len(term), len(self.cost)))
        for b, operator in term.maps.items():
            packing = self.packings[b]
            rows[:, packing.part] = operator.packed(*packing.entries) * packing.factors
        features = sum(op.points.shape[1] for op in term.maps.values() if op.points is not None)
        large = rows.size > max(_DENSE_ENTRIES, 4 * len(term) * features)
        return Image(term, place, rows, swept=large and features > 0)

    def _set_units(self) -> None:
        dense = [image.term for image in self.dense if len(image.term)]
        losses = [term for term in dense if not term.is_constraint] or dense
        total = sum(np.mean(term.loss.weights) * len(term) for term in losses) or 1.0
        count = sum(map(len, losses)) or 1
        units = [_units(self.problem, b, losses, total) for b in range(len(self.packings))]
        pairs = zip(units, self.packings, strict=True)
        self.units = np.concatenate([unit[packing.entries] for unit, packing in pairs])

        # Every row as if it had the typical length, and each copy as all the rows together.
        lengths = [np.sum((image.rows / self.units) ** 2, axis=1) for image in self.dense]
        known = np.concatenate([[], *lengths])
        typical = float(np.median(known[known > 0])) if known.any() else 1.0
        self.even = np.empty(self.images[-1].place.stop)
        for image, length in zip(self.dense, lengths, strict=True):
            if image.term.is_constraint:
                even = total / max(count, len(length)) / np.where(length > 0, length, typical)
            else:
                worth = np.where(
                    image.term.loss.weights > 0, image.term.loss.weights, total / count
                )
                even = worth / np.maximum(length, typical / 1e3)
            self.even[image.place] = typical * even
        for image in self.copies:
            scale = units[image.term.copied_block].ravel() ** 2  # type: ignore[index]
            if isinstance(image.term, PenaltyTerm) and image.term.penalty.norm:
                # A norm's slopes have no unit while W has the data's, so it takes half of theirs.
                scale = np.sqrt(scale * np.exp(np.log(scale).mean()))
            self.even[image.place] = total * typical / len(self.units) * scale

    def allowed(self, rho: Array) -> Array:
        """The nearest penalty parameters at which each term has a prox."""
        steps = [i.term.loss.step_sizes(1 / rho[i.place]) for i in self.images if len(i.term)]
        return 1 / np.concatenate([[], *steps])

    def packed(self, arrays: list[Array]) -> Any:
        """The x of one array for each block."""
        return sum(p.pack @ array.ravel() for p, array in zip(self.packings, arrays, strict=True))

    def _values(self, x: Array) -> list[Metric]:
        return [packing.value(packing.unpack @ x) for packing in self.packings]

    def forward(self, x: Array) -> Array:
        return np.concatenate(
            [i.term.margins(self._values(x)) if i.swept else i.rows @ x for i in self.images]
        )

    def adjoint(self, stack: Array) -> Array:
        x = np.zeros(len(self.cost))
        for image in self.images:
            if image.swept:
                for b, operator in image.term.maps.items():
                    x += self.packings[b].pack @ operator.scatter(stack[image.place]).ravel()
            else:
                x += image.columns @ stack[image.place]
        return x

    def prox(self, stack: Array, rho: Array) -> Array:
        """Each image's prox, at the steps one over its penalty parameters."""
        return np.concatenate(
            [i.term.loss.prox(stack[i.place], 1 / rho[i.place]) for i in self.images]
        )

    def diagonal(self, weights: Array) -> Array:
        """The curvature, plus the copies' share of the normal equations under these weights."""
        return sum((copy.squares @ weights[copy.place] for copy in self.copies), self.curvature)

    def iterate(self, x: Array, moved: Array, slopes: Array) -> Iterate:
        """Each block is its last copy, which lies in its set, if it has one of its own."""
        values, count = self._values(x), len(self.problem.terms)
        for image in self.images[count:]:
            (b,) = image.term.maps
            values[b] = self.packings[b].value(moved[image.place])
        first, *others = (-slopes[image.place] for image in self.images[:count])
        return replace(self.problem.at_values(values), multipliers=first, duals=tuple(others))

    def solver(self, base: Array, weights: Array) -> Callable[[Array], Array]:
        """For (H + A' diag(w) A) x = b, with the dense rows as A. `base` is H, or its diagonal."""
        rows = [np.zeros((0, len(base)))]
        for image in self.dense:
            used = np.flatnonzero(own := weights[image.place])
            rows.append(image.rows[used] * np.sqrt(own[used])[:, None])
        weighted = rows[-1] if len(rows) == 2 else np.vstack(rows)
        if base.ndim == 1 and not len(weighted):
            return lambda right: right / base
        if base.ndim == 1 and 2 * len(weighted) < len(base):
            soft = weighted * (softness := base**-0.5)
            if (gram := soft @ soft.T).diagonal().max() < _MOST_CANCELLED:
                inner = _cholesky_solver(gram + np.eye(len(gram)))
                return lambda right: softness * ((b := softness * right) - inner(soft @ b) @ soft)
        return _cholesky_solver(weighted.T @ weighted + (np.diag(base) if base.ndim == 1 else base))


def _units(problem: Problem, b: int, losses: list[Term], total: float) -> Array:
    """The size of the data behind each entry of a block. `total` is the weight of the losses."""
    block = problem.blocks[b]
    squares = sum(t.maps[b].squares(np.full(len(t), t.loss.weights)) for t in losses if b in t.maps)
    # A feature too faint to matter in the margins takes its unit from the penalty instead.
    pressure = np.abs(problem.costs[b]) + np.sqrt(problem.forms[b].square * total)
    pressure += sum(problem.terms[k].loss.weights for k in problem.penalty_terms(b))
    sizes = np.sqrt(squares / total) + pressure / total
    for term in problem.constraints:  # one that holds a feature small gives it a unit too
        if b in term.maps and term not in losses and np.all(term.loss.offsets):
            shares = np.full(len(term), term.loss.offsets**-2.0 / len(term))
            sizes = np.maximum(sizes, np.sqrt(term.maps[b].squares(shares)) / 100)
    sizes = sizes if block.is_vector else np.diag(sizes)
    sizes = np.where(sizes > 0, sizes, sizes.max() or 1.0)
    return sizes if block.is_vector else np.sqrt(np.outer(sizes, sizes))


def _cholesky_solver(matrix: Array) -> Callable[[Array], Array]:
    factor = regularised_cholesky(matrix, np.abs(matrix.diagonal()), _SHIFTS)
    return lambda right: back_substitute(factor, right)
