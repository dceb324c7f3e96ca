"""The parts of an objective that are penalties of one block, under the names the solvers know."""

from __future__ import annotations

import numpy as np

from gsml_sdp.checks import Array, Indices
from gsml_sdp.parts import L1, Frobenius, GroupSparse, LogDet, Trace
from gsml_sdp.parts.penalties.norms import Euclidean, Nuclear
from gsml_sdp.programs import atoms
from gsml_sdp.programs.affine import Affine, sums_at
from gsml_sdp.programs.layout import Layout, Part
from gsml_sdp.programs.program import Applied, same, symmetrised
from gsml_solvers.core.gram import Entries, Gram, Rows
from gsml_solvers.core.penalty import Form, Penalty
from gsml_solvers.linalg.psd import exact_factor, symmetric_part

Weighted = tuple[float, Penalty]

_TRACE, _BARRIER = Trace(), Form(barrier=1.0)


def linear_penalties(layout: Layout, b: int, objective: Affine) -> list[Weighted]:
    """Distances that cost something stay distances, as their sum would lose digits."""
    part, own = layout.parts[b], objective.only(layout.blocks[objective.columns] == b)
    is_distance, places = layout.is_distance[own.columns], layout.places[own.columns]
    cost = sums_at(places[~is_distance], own.values[~is_distance], len(part.columns))
    if not part.matrix:
        return [(1.0, Form(linear=cost))] if cost.any() else []
    part.check_symmetric(cost)
    cost, found = symmetric_part(cost.reshape(part.block.shape)), list[Weighted]()
    for sign in (1, -1):
        if (chosen := is_distance & (sign * own.values > 0)).any():
            (points, pairs), weights = layout.compared[b], sign * own.values[chosen]
            top = float(weights.max())
            gram = Gram.of(Rows.of_differences(points, pairs[places[chosen]], weights / top))
            if sign > 0:
                found.append((top, Trace(gram)))
            else:
                cost = cost - top * gram.matrix(len(cost))
    if cost[0, 0] > 0 and (cost == cost[0, 0] * np.eye(len(cost))).all():
        return [(float(cost[0, 0]), _TRACE), *found]
    if cost.any():
        definite = exact_factor(cost) is not None
        found.append((1.0, Trace(Gram.of(Entries(cost))) if definite else Form(linear=cost)))
    return found


def as_penalty(layout: Layout, atom: Applied, weights: Array) -> tuple[int, Weighted] | None:
    """The block and the penalty, if the weighted sum of the atom's values is a penalty."""
    z = atom.argument
    blocks = layout.blocks[z.columns]
    if not len(blocks) or blocks.min() < blocks.max() or layout.is_distance[z.columns].any():
        return None
    part = layout.parts[b := int(blocks[0])]
    if atom.function is atoms.NEGATIVE_LOG_DET:
        whole = part.matrix and same(z, symmetrised(part.matrix.entries))
        return (b, (float(weights[0]), _BARRIER)) if whole else None
    if z.count().max() > 1:
        return None
    found = _of_entries(part, atom, layout.places[z.columns], weights)
    return found and (b, found)


def _of_entries(part: Part, atom: Applied, places: Indices, weights: Array) -> Weighted | None:
    """Of an atom whose rows are multiples of single entries, at these places in the block."""
    z, function, shape = atom.argument, atom.function, part.block.shape
    loads = weights.repeat(atom.sizes)[z.rows] * np.abs(z.values) ** (function.degree or 2)
    loads = sums_at(places, loads, len(part.columns))
    if part.matrix and part.matrix.symmetric:
        loads = (loads + loads[part.mirrors]) / 2
    load, even = float(loads.max()), loads.min() == loads.max()
    whole = part.matrix and same(z, part.matrix.entries * z.values[0], but_offsets=True)
    if z.offsets.any():
        if function is atoms.SQUARE and whole and even:
            prior = (-z.offsets / z.values[0]).reshape(shape)
            return (load, Frobenius(prior)) if (prior == prior.T).all() else None
    elif function is atoms.SQUARE and even:
        return load, Frobenius() if part.matrix else Form(square=1.0)
    elif function is atoms.ABSOLUTE and even:
        return load, L1()
    elif function is atoms.ABSOLUTE and part.matrix:
        if (loads.reshape(shape) == load * (1 - np.eye(shape[0]))).all():
            return load, L1(diagonal=False)
    elif function is atoms.LENGTH and len(weights) == 1 and even:
        return float(np.sqrt(load * weights[0])), Euclidean()
    elif part.matrix and whole and weights.min() == weights.max():
        weight = float(weights[0] * abs(z.values[0]))
        if function is atoms.LENGTH and part.matrix.symmetric and (atom.sizes == shape[0]).all():
            return weight, GroupSparse()
        if function is atoms.NUCLEAR:
            return weight, _TRACE if part.block.cone.definite else Nuclear()
    return None


def with_divergence(terms: list[Weighted], side: int) -> tuple[list[Weighted], float]:
    """w (tr W - log det W) is Burg's divergence plus a constant, which is returned beside it."""
    for weight, _ in terms:
        pair = [(weight, _BARRIER), (weight, _TRACE)]
        if all(terms.count(term) == 1 for term in pair):
            return [(weight, LogDet()), *(t for t in terms if t not in pair)], weight * side
    return terms, 0.0
