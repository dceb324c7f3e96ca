"""Arrays of affine functions, as sparse rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from gsml_sdp.checks import Array, Indices
from gsml_solvers.arrays import Mask


@dataclass(frozen=True, eq=False)
class Affine:
    """Row r is `offsets[r]` plus the sum of value * column over its entries.

    An array's rows are in C order. `sizes` has the size of the terms that each offset is the sum
    of. Plain arrays hold the entries, since a program may have thousands of scalar expressions, on
    each of which SciPy's checks would take longer than the work.
    """

    rows: Indices
    columns: Indices
    values: Array
    offsets: Array
    sizes: Array

    @classmethod
    def constant(cls, values: Any) -> Affine:
        values, none = np.ravel(values).astype(float), np.zeros(0, np.intp)
        return cls(none, none, np.zeros(0), values, np.abs(values))

    @classmethod
    def of_columns(cls, columns: Indices) -> Affine:
        zeros = np.zeros(columns.size)
        return cls(np.arange(columns.size), columns.ravel(), zeros + 1, zeros, zeros)

    @classmethod
    def stack(cls, parts: Sequence[Affine]) -> Affine:
        if len(parts) < 2:
            return parts[0] if parts else cls.constant([])
        starts = np.cumsum([0, *map(len, parts)])
        fields = [
            (part.rows + start, part.columns, part.values, part.offsets, part.sizes)
            for part, start in zip(parts, starts, strict=False)
        ]
        return cls(*map(np.concatenate, zip(*fields, strict=True)))

    @classmethod
    def total(cls, parts: Sequence[Affine]) -> Affine:
        count = len(parts[0])
        return cls.stack(parts).summed(np.tile(np.arange(count), len(parts)), count)

    def __len__(self) -> int:
        return len(self.offsets)

    def __add__(self, other: Affine) -> Affine:
        return Affine.total([self, other])

    def __sub__(self, other: Affine) -> Affine:
        return self + other * -1.0

    def __mul__(self, factors: Any) -> Affine:
        """By a number, or by one for each row."""
        values = self.values * (factors[self.rows] if np.ndim(factors) else factors)
        offsets, sizes = self.offsets * factors, self.sizes * np.abs(factors)
        return Affine(self.rows, self.columns, values, offsets, sizes)

    def __truediv__(self, divisors: Array) -> Affine:
        """Unlike a product with the reciprocal, this leaves exactly one of an equal value."""
        return replace(self * (1 / divisors), values=self.values / divisors[self.rows])

    def count(self, entries: Any = slice(None)) -> Indices:
        """For each row, how many of these entries it has."""
        return np.bincount(self.rows[entries], minlength=len(self))

    @cached_property
    def _by_row(self) -> tuple[Indices, Indices, Indices]:
        counts = self.count()
        return np.argsort(self.rows, kind="stable"), counts, np.cumsum(counts)

    def __getitem__(self, chosen: Any) -> Affine:
        """These rows, by number or by mask, in a time that does not depend on the others."""
        chosen = np.flatnonzero(chosen) if chosen.dtype == bool else chosen
        order, counts, ends = self._by_row
        entries = order[runs(counts, chosen, ends)]
        kept = self.columns[entries], self.values[entries], self.offsets[chosen], self.sizes[chosen]
        return Affine(groups_of(counts[chosen]), *kept)

    def summed(self, targets: Indices, count: int) -> Affine:
        """`count` rows, with each of these added to its target."""
        sums = (sums_at(targets, part, count) for part in (self.offsets, self.sizes))
        return Affine(targets[self.rows], self.columns, self.values, *sums)

    def mapped(self, matrix: Any) -> Affine:
        """`matrix` times the rows."""
        matrix, (used, places) = csr_array(matrix), np.unique(self.columns, return_inverse=True)
        own = csr_array((self.values, (self.rows, places)), (len(self), len(used)))
        product = (matrix @ own).tocoo()
        entries = product.row.astype(np.intp), used[product.col], product.data
        return Affine(*entries, matrix @ self.offsets, abs(matrix) @ self.sizes)

    def only(self, entries: Mask) -> Affine:
        """With these entries alone, and the same offsets."""
        kept = self.rows[entries], self.columns[entries], self.values[entries]
        return Affine(*kept, self.offsets, self.sizes)

    def tidy(self) -> Affine:
        """With the entries in order, none twice, and none zero."""
        keys = self.rows << 32 | self.columns
        if (keys[1:] > keys[:-1]).all() and self.values.all():
            return self
        keys, places = np.unique(keys, return_inverse=True)
        values = sums_at(places, self.values, len(keys))
        merged = Affine(keys >> 32, keys & 0xFFFFFFFF, values, self.offsets, self.sizes)
        return merged.only(values != 0)

    def substituted(self, places: Indices, replacements: Affine) -> Affine:
        """Column c becomes row `places[c]` of the replacements, unless that is negative."""
        if not (hit := places[self.columns] >= 0).any():
            return self
        parts = replacements[places[self.columns[hit]]] * self.values[hit]
        return (self.only(~hit) + parts.summed(self.rows[hit], len(self))).tidy()


def sums_at(places: Indices, values: Array, count: int) -> Array:
    return np.bincount(places, values, count).astype(float, copy=False)


def groups_of(counts: Indices) -> Indices:
    """For each place in an array of runs of these lengths, the number of its run."""
    return np.arange(len(counts)).repeat(counts)


def runs(counts: Indices, chosen: Indices, ends: Indices | None = None) -> Indices:
    """The places of the chosen runs, in an array of runs of these lengths and these ends."""
    ends, counts = (np.cumsum(counts) if ends is None else ends)[chosen], counts[chosen]
    return np.arange(counts.sum()) + (ends - np.cumsum(counts)).repeat(counts)
