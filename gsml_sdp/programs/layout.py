"""Which block each column belongs to, and the operators that rows over those columns are."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from gsml_sdp.checks import Array, Indices
from gsml_sdp.parts.cones import CONES
from gsml_sdp.programs.affine import Affine, groups_of
from gsml_sdp.programs.expressions import Quadratic
from gsml_sdp.programs.program import Program, Unknown, Unread, same, side_of
from gsml_solvers.arrays import Mask, one_if_equal
from gsml_solvers.core.cone import Bounded, Box
from gsml_solvers.core.operator import Entrywise, Identity, Operator
from gsml_solvers.core.problem import Block
from gsml_solvers.operators.derived import Combined
from gsml_solvers.operators.listed import Listed

_AS_GOOD_AS_SYMMETRIC = 1e-11  # what rounding may leave of C_mn - C_nm, in a sum of products
_DENSE = 0.25  # the share of nonzero entries from which a dense matrix is the quicker


@dataclass(frozen=True, eq=False)
class Part:
    """A block, without its penalty. It is one matrix variable, or entries of other variables."""

    block: Block
    columns: Indices  # of its entries, row by row
    matrix: Unknown | None = None
    floor: Any = 0.0

    def check_symmetric(self, coefficients: Array | csr_array) -> None:
        """A plain square variable may be kept symmetric only if nothing tells W from W'."""
        if self.matrix and not self.matrix.symmetric:
            skew = coefficients - coefficients[..., self.mirrors]
            if (abs(skew) - _AS_GOOD_AS_SYMMETRIC * abs(coefficients)).max() > 0:
                raise Unread(
                    self.matrix.variable,
                    "it is a metric, yet need not be symmetric; declare it with symmetric=True",
                )

    @cached_property
    def mirrors(self) -> Indices:
        return np.arange(len(self.columns)).reshape(self.block.shape).T.ravel()


class Layout:
    """Matrices come first. All scalar variables share one block, and each other has its own."""

    def __init__(self, program: Program, bounds: Array, eliminated: Indices) -> None:
        self.bound_rows: list[tuple[Affine, bool]] = []  # with whether they are equalities
        self.parts = [self._matrix(u, bounds) for u in program.unknowns if u.is_matrix]
        kept = np.ones(program.width, dtype=bool)
        kept[eliminated] = False
        others = [u.columns for u in program.unknowns if not u.is_matrix]
        scalars = np.array([columns[0] for columns in others if len(columns) == 1], np.intp)
        for columns in (*(columns for columns in others if len(columns) > 1), scalars):
            if len(own := columns[kept[columns]]):
                box = Box(*map(one_if_equal, bounds[:, own]))
                self.parts.append(Part(Block((len(own),), box), own))

        # For each column: its block, or -1 for a function's value; and its place among its kind.
        self.blocks, self.places = np.full((2, program.width), -1)
        self.is_distance = np.zeros(program.width, dtype=bool)
        self.compared: dict[int, tuple[Array, Indices]] = {}  # by block
        for b, part in enumerate(self.parts):
            self.blocks[part.columns], self.places[part.columns] = b, np.arange(len(part.columns))
            if part.matrix and (distances := program.distances[part.matrix]):
                own = np.concatenate([columns for columns, _ in distances])
                self.blocks[own], self.places[own] = b, np.arange(len(own))
                self.is_distance[own], self.compared[b] = True, _compared([q for _, q in distances])

    def _matrix(self, unknown: Unknown, bounds: Array) -> Part:
        """Bounds on its entries are rows again, unless they make the diagonal cone."""
        columns, cone, side = unknown.entries.columns, unknown.cone, side_of(unknown.entries)
        lower, upper = bounds[:, columns]
        diagonal = np.eye(side, dtype=bool).ravel()
        zeros = side > 1 and ((lower == 0) & (upper == 0))[~diagonal].all()
        if zeros and unknown.cap == np.inf and (cone != "symmetric" or lower[diagonal].min() >= 0):
            cone, upper = "diagonal", np.where(diagonal, upper, np.inf)
            lower = np.where((lower > 0) | (lower == upper), lower, -np.inf)
        once = columns == unknown.columns
        for edges, sign, equal in ((lower, 1, True), (lower, 1, False), (upper, -1, False)):
            own = once & np.isfinite(edges) & ((lower == upper) == equal)
            rows = Affine.of_columns(columns[own]) - Affine.constant(edges[own])
            self.bound_rows.append((rows * sign, equal))
        held = Bounded(unknown.cap) if unknown.cap < np.inf else CONES[cone]
        return Part(Block((side, side), held), unknown.columns, unknown, unknown.floor)

    def kinds(self, z: Affine, sizes: Indices) -> Indices:
        """A number for each group of rows, the same for those that one operator should hold:
        they have the same blocks, read in the same way."""
        is_distance, groups = self.is_distance[z.columns], groups_of(sizes)
        uses = groups[z.rows], 2 * self.blocks[z.columns] + is_distance
        used = csr_array((np.ones(len(z.rows), bool), uses), (len(sizes), 2 * len(self.parts)))
        tags = np.random.default_rng(0).integers(1 << 40, size=used.shape[1])
        wide = z.count(is_distance) > 2 * len(self.parts)  # a sum, among single comparisons
        return 2 * (used @ tags) + (np.bincount(groups, wide, len(sizes)) > 0)

    def operators(self, z: Affine) -> dict[int, Operator]:
        maps, blocks = {}, self.blocks[z.columns]
        for b in map(int, np.flatnonzero(np.bincount(blocks))):
            part, own = self.parts[b], z.only(blocks == b)
            is_distance = self.is_distance[own.columns]
            own = replace(own, columns=self.places[own.columns])
            if is_distance.any():
                maps[b] = _of_distances(*_as_distances(part, own, is_distance, *self.compared[b]))
            else:
                maps[b] = _of_entries(part, own)
        return maps


def _compared(quadratics: list[Quadratic]) -> tuple[Array, Indices]:
    """The points and the pairs behind these distances. Equal sets of points are held once."""
    sets, starts, pairs, count = [], {}, [], 0
    for quadratic in quadratics:
        points = np.ascontiguousarray(quadratic.points)
        if (key := hashlib.sha256(points.data).digest()) not in starts:
            starts[key], count = count, count + len(points)
            sets.append(points)
        own = starts[key] + np.arange(len(points))
        origin = np.column_stack([np.full_like(own, -1), own])
        pairs.append(origin if quadratic.pairs is None else own[quadratic.pairs])
    if (ends := np.vstack(pairs)).min() < 0:  # a difference is a pair with the origin, put last
        sets.append(np.zeros((1, points.shape[1])))
    return sets[0] if len(sets) == 1 else np.vstack(sets), np.where(ends < 0, count, ends)


def _of_entries(part: Part, z: Affine) -> Operator:
    shape, size = part.block.shape, len(part.columns)
    matrix = csr_array((z.values, (z.rows, z.columns)), (len(z), size))
    part.check_symmetric(matrix)
    places = np.minimum(np.arange(size), part.mirrors)
    if same(z, Affine.of_columns(places), but_offsets=True):
        return Identity(shape)
    if part.matrix:
        matrix = (matrix + matrix[:, part.mirrors]) / 2
    return Entrywise(matrix.toarray() if matrix.nnz > _DENSE * len(z) * size else matrix, shape)


def _as_distances(
    part: Part, z: Affine, is_distance: Mask, points: Array, pairs: Indices
) -> tuple[Affine, Array, Indices]:
    """An entry among distances is one too: 2 W_mn = d(0, e_m) + d(0, e_n) - d(e_m, e_n)."""
    if is_distance.all():
        return z, points, pairs
    side, entries = part.block.shape[0], z.only(~is_distance)
    _of_entries(part, entries)  # for its check of symmetry
    m, n = np.add(np.divmod(entries.columns, side), len(points))
    origin = np.full_like(m, len(points) + side)
    more = np.column_stack([origin, m, origin, n, m, n]).reshape(-1, 2)
    halves = np.outer(entries.values, [0.5, 0.5, -0.5]).ravel()
    columns = len(pairs) + np.arange(len(more))
    entries = replace(entries, rows=entries.rows.repeat(3), columns=columns, values=halves)
    points = np.vstack([points, np.eye(side + 1, side)])
    return z.only(is_distance) + entries, points, np.vstack([pairs, more])


def _of_distances(z: Affine, points: Array, pairs: Indices) -> Operator:
    """Plain comparisons, if each row is at most one distance less another."""
    far, near = z.values == 1, z.values == -1
    if not (far | near).all() or max(z.count(far).max(), z.count(near).max()) > 1:
        used, places = np.unique(z.columns, return_inverse=True)
        matrix = csr_array((z.values, (z.rows, places)), (len(z), len(used)))
        return Combined(matrix, Listed.of_triplets(points, pairs[used][:, [0, 0, 1]]))
    # An empty side joins a point to itself.
    ends = np.full((len(z), 4), pairs[z.columns[0], 0])
    ends[z.rows] = pairs[z.columns, :1]
    ends[z.rows[near], :2], ends[z.rows[far], 2:] = pairs[z.columns[near]], pairs[z.columns[far]]
    triplets = (ends[:, 0] == ends[:, 2]).all()
    return Listed.of_triplets(points, ends[:, [0, 1, 3]] if triplets else ends)
