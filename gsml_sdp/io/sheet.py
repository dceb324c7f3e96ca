"""A file's columns, whatever its format, before any is chosen as feature or label."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from gsml_sdp.io.cells import parse
from gsml_sdp.io.coding import MISSING_CLASS, as_names, respelled, tidy
from gsml_sdp.io.errors import FileError, counted, listed, quoted


@dataclass(frozen=True, eq=False)
class Column:
    """One column. `values` is NaN wherever a cell is `missing` or is text."""

    number: int  # From 1.
    name: str
    is_named: bool
    cells: pa.Array  # The file's own text, or its numbers if the format stores numbers.
    values: NDArray[np.float64]
    missing: NDArray[np.bool_]
    gap_marks: frozenset[str] = MISSING_CLASS  # What is no class, if the column is the label.

    def __str__(self) -> str:
        return f"column {self.number}" + (f" {quoted(self.name)}" if self.is_named else "")

    @cached_property
    def written(self) -> NDArray[Any]:
        """The cells as they stand in the file: "007", not 7.0."""
        coded = self.cells.dictionary_encode()
        return np.asarray(coded.dictionary)[coded.indices]

    @cached_property
    def is_text(self) -> bool:
        """Whether text outnumbers the numbers. Less than that is a slip in a numeric column."""
        gaps = np.count_nonzero(self.missing)
        return bool(2 * (np.count_nonzero(np.isnan(self.values)) - gaps) > len(self.values) - gaps)

    @cached_property
    def is_whole(self) -> bool:
        parts = (self.values[:end][~self.missing[:end]] for end in (100, None))  # Fail early.
        return all(((part == np.floor(part)) & (np.abs(part) < 1e30)).all() for part in parts)

    @property
    def is_exact(self) -> bool:
        """Whether the values are whole numbers that a float holds to the last digit."""
        return self.is_whole and not np.any(np.abs(self.values) >= 2**53)

    @cached_property
    def n_distinct(self) -> int:
        """How many values there are; 0 for measurements, which are neither classes nor IDs."""
        if not self.is_text:
            return len(pd.unique(self.values[~self.missing])) if self.is_whole else 0
        distinct = self.cells.filter(pa.array(~self.missing)).unique()
        names = [tidy(cell) for cell in distinct[:1000]]  # More are no classes anyway.
        return len(distinct) - len(names) + len(set(respelled(names, [1] * len(names))))

    def classes(self) -> tuple[NDArray[Any], NDArray[np.intp]]:
        """Return the classes, integers if all are whole, and each row's place in them or -1."""
        if self.is_exact:
            places, numbers = pd.factorize(self.values)
            return numbers.astype(np.int64), places
        coded = self.cells.dictionary_encode()
        counts = np.bincount(coded.indices, minlength=len(coded.dictionary))
        names = respelled([tidy(cell) for cell in coded.dictionary.to_pylist()], counts)
        places, found = pd.factorize(np.array([None if n in self.gap_marks else n for n in names]))
        # In an array of str, every row would be as wide as the longest.
        return found.astype(str if max(map(len, names)) <= 100 else object), places[coded.indices]


@dataclass(eq=False)
class Sheet:
    """The columns of a file, and where in it each data row stands."""

    columns: list[Column]
    places: Any  # Of each row, from 1.
    notes: list[str]
    place_word: str = "line"
    labels: list[Column] = field(default_factory=list)  # Declared to be labels by the format.
    nominal: list[Column] = field(default_factory=list)  # Declared to hold categories.
    aside: list[Column] = field(default_factory=list)  # Declared to be no feature.
    sparse: Any = None  # A CSR array of further columns; its column 3 is called "x3".

    def named(self, name: str) -> Column | None:
        """The column of that name, or else the only one that differs just in case or spacing."""
        alike = self._by_key.get(name_key(name), [])
        return alike[0] if len(alike) == 1 else next((c for c in alike if c.name == name), None)

    def find(self, wanted: str | int) -> Column:
        """The column that a user means by a name, or by a number from 1."""
        if isinstance(wanted, str) and (column := self.named(wanted)):
            return column
        if str(wanted).isdecimal() and 1 <= int(wanted) <= len(self.columns):
            return self.columns[int(wanted) - 1]
        raise FileError(
            f"there is no column {quoted(wanted)}; give a number from 1 to {len(self.columns)} "
            f"or one of {listed(quoted(column.name) for column in self.columns)}"
        )

    def require(self, column: Column, valid: NDArray[np.bool_], complaint: str) -> None:
        for row in np.flatnonzero(~valid)[:1]:
            where = f"{self.place_word} {self.places[row]}, {column}"
            raise FileError(f"{where}: {quoted(column.cells[row].as_py())} {complaint}")

    def require_numbers(self, column: Column, remedy: str) -> None:
        """Refuse text and infinity; missing cells may stay."""
        valid = np.isfinite(column.values) | column.missing
        hint = " (if that row belongs to the header, merge the header into one row)"
        is_early = valid[3:].all() and self.place_word == "line"
        self.require(column, valid, f"is not a finite number; {remedy}{hint if is_early else ''}")

    @cached_property
    def _by_key(self) -> dict[str, list[Column]]:
        groups: dict[str, list[Column]] = {}
        for column in self.columns:
            groups.setdefault(name_key(column.name), []).append(column)
        return groups


def name_key(name: str) -> str:
    """A name without its case and word separators, so that "Sepal.Length" is "sepal_length"."""
    return re.sub(r"[\s_]|(?<!\d)[.-](?!\d)", "", unicodedata.normalize("NFKC", name).casefold())


def make_columns(
    names: Sequence[str], cells: Iterable[Any], decimal: str = ".", first: int = 1
) -> list[Column]:
    """Parse columns. Column 3 without a name becomes "x3"; a second "a" in column 3, "a_3"."""
    names = [tidy(name) for name in names]
    given, columns = set(names), dict[str, Column]()
    for number, (original, column) in enumerate(zip(names, map(_arrow, cells), strict=True), first):
        name = original or f"x{number}"
        while name in columns or (name != original and name in given):
            name = f"{name}_{number}"
        columns[name] = Column(number, name, bool(original), column, *parse(column, decimal))
    return list(columns.values())


def _arrow(cells: Any) -> pa.Array:
    """Numbers as they are, and all else as text, of which each distinct cell is stored once."""
    if len(cells) == 0:
        raise FileError("it has no data rows")
    if isinstance(cells, pa.Array):
        return cells
    if cells.dtype.kind in "cV":
        raise FileError(f"it holds an array of {cells.dtype}, which is neither real nor text")
    if cells.dtype.kind in "biuf" and (numbers := np.asarray(cells)).dtype != object:
        # Arrow takes neither half floats nor another byte order.
        return pa.array(numbers.astype(numbers.dtype.type if numbers.dtype.kind in "iu" else float))
    codes, distinct = pd.factorize(cells)
    texts = [(c.decode(errors="replace") if isinstance(c, bytes) else str(c)) for c in distinct]
    return pa.DictionaryArray.from_arrays(codes % (len(texts) + 1), [*map(str.strip, texts), ""])


def find_rows(wanted: NDArray[Any], ids: NDArray[Any]) -> NDArray[np.intp]:
    """For each wanted cell, the one row of `ids` that has it; -1 if none or several do."""
    rows = {"?": -1}
    for row, name in enumerate(as_names(ids)):
        rows[name] = -1 if name in rows else row
    return np.array([rows.get(name, -1) for name in as_names(wanted)], dtype=np.intp)


def describe_gaps(gaps: dict[Column, NDArray[np.bool_]]) -> str:
    """Say where cells are missing; the empty string if nowhere."""
    counts = {column: int(gap.sum()) for column, gap in gaps.items() if gap.any()}
    where = listed((f"{counts[c]} in {c}" for c in sorted(counts, key=lambda c: -counts[c])), 5)
    n_rows = int(np.any([gaps[column] for column in counts], axis=0).sum())
    return where and (
        f"{counted(sum(counts.values()), 'missing cell')} in {counted(n_rows, 'row')} ({where})"
    )
