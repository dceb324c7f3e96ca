"""A file's columns, whatever its format, before any is chosen as feature or label."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gsml_sdp.io.cells import MISSING_CLASS, parse_column, tidy
from gsml_sdp.io.errors import FileError, counted, listed, quoted


@dataclass(frozen=True, eq=False)
class Column:
    """One column. `values` is NaN wherever a cell is `missing` or is text."""

    number: int  # From 1.
    name: str
    is_named: bool
    cells: NDArray[Any]  # Strings, or numbers if a library has parsed them all.
    values: NDArray[np.float64]
    missing: NDArray[np.bool_]
    gap_marks: frozenset[str] = MISSING_CLASS  # What is no class, if the column is the label.

    def __str__(self) -> str:
        return f"column {self.number}" + (f" {quoted(self.name)}" if self.is_named else "")

    @cached_property
    def text(self) -> NDArray[np.bool_]:
        return np.isnan(self.values) & ~self.missing

    @cached_property
    def is_text(self) -> bool:
        """Whether text outnumbers the numbers. Less than that is a slip in a numeric column."""
        return bool(2 * self.text.sum() > (~self.missing).sum())

    @cached_property
    def is_whole(self) -> bool:
        parts = (self.values[:end][~self.missing[:end]] for end in (100, None))  # Fail early.
        return all(np.all((part == np.floor(part)) & (np.abs(part) < 1e30)) for part in parts)

    @cached_property
    def is_exact(self) -> bool:
        """Whether the values are whole numbers that a float holds to the last digit."""
        return self.is_whole and not np.any(np.abs(self.values) >= 2**53)


@dataclass(frozen=True, eq=False)
class SparseFeatures:
    """A CSR array whose column c is called "x{first + c}"."""

    X: Any
    first: int

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(f"x{self.first + column}" for column in range(self.X.shape[1]))


@dataclass(eq=False)
class Sheet:
    """The columns of a file, and where in it each data row stands."""

    columns: list[Column]
    places: Sequence[int]
    notes: list[str]
    place_word: str = "line"
    label: Column | None = None  # Set if the format itself says which column is the label.
    nominal: set[Column] = field(default_factory=set)  # Declared to hold categories.
    aside: set[Column] = field(default_factory=set)  # Declared to be no feature.
    omits_zeros: bool = False
    sparse: SparseFeatures | None = None  # In place of columns, if they were asked for so.
    reread: Callable[[list[int]], Iterable[NDArray[Any]]] | None = None

    def as_written(self, columns: list[Column]) -> list[Column]:
        """The columns with the file's own text for cells, if it has any: 007, not 7.0."""
        parsed = [c for c in columns if c.cells.dtype != object]
        texts = self.reread([c.number - 1 for c in parsed]) if self.reread else []
        written = dict(zip(parsed, texts, strict=False))
        return [replace(c, cells=written[c]) if c in written else c for c in columns]

    def exact_cells(self, column: Column) -> NDArray[Any]:
        return (column if column.is_exact else self.as_written([column])[0]).cells

    def where(self, row: int | np.integer) -> str:
        return f"{self.place_word} {self.places[int(row)]}"

    def named(self, name: str) -> Column | None:
        """The column of that name, or else the only one that differs just in case or spacing."""
        if name in self._by_name:
            return self._by_name[name]
        alike = self._by_key.get(name_key(name), [])
        return alike[0] if len(alike) == 1 else None

    def find(self, wanted: str | int) -> Column:
        """The column that a user means by a name, or by a number from 1."""
        if isinstance(wanted, str) and wanted in self._by_name:
            return self._by_name[wanted]
        if re.fullmatch(r"-?[0-9]{1,9}", str(wanted)):
            if 1 <= int(wanted) <= len(self.columns):
                return self.columns[int(wanted) - 1]
        elif column := self.named(str(wanted)):
            return column
        raise FileError(
            f"there is no column {quoted(wanted)}; give a number from 1 to {len(self.columns)} "
            f"or one of {listed(quoted(column.name) for column in self.columns)}"
        )

    def require(self, column: Column, valid: NDArray[np.bool_], complaint: str) -> None:
        for row in np.flatnonzero(~valid)[:1]:
            cell = quoted(self.as_written([column])[0].cells[row])
            is_early = row < 3 and column.text[row] and self.reread and not column.is_text
            hint = " (if that row is part of the header, merge the header into one row)"
            where = f"{self.where(row)}, {column}"
            raise FileError(f"{where}: {cell} {complaint}{hint if is_early else ''}")

    def require_numbers(self, column: Column, remedy: str) -> None:
        """Refuse text and infinity; missing cells may stay."""
        valid = np.isfinite(column.values) | column.missing
        self.require(column, valid, f"is not a finite number; {remedy}")

    @cached_property
    def _by_name(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}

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
    names: Sequence[str], cells: Iterable[NDArray[Any]], decimal: str = "."
) -> list[Column]:
    """Parse columns. Column 3 without a name becomes "x3"; a second "a" in column 3, "a_3"."""
    names = [tidy(name) for name in names]
    if len(names) == 0:
        raise FileError("it has no columns")
    given, used, columns = set(names), set(), []
    for number, (original, column) in enumerate(zip(names, cells, strict=True), start=1):
        if len(column) == 0:
            raise FileError("it has no data rows")
        name = original or f"x{number}"
        while name in used or (name != original and name in given):
            name = f"{name}_{number}"
        used.add(name)
        columns.append(Column(number, name, bool(original), column, *parse_column(column, decimal)))
    return columns


def describe_gaps(columns: list[Column], rows: Any = slice(None)) -> str:
    """Say where these rows of the columns have missing cells; the empty string if nowhere."""
    gaps = {c: gap for c in columns if c.missing.any() and (gap := c.missing[rows]).any()}
    if not gaps:
        return ""
    counts = Counter({column: int(gap.sum()) for column, gap in gaps.items()})
    where = listed((f"{count} in {column}" for column, count in counts.most_common()), 5)
    n_rows = int(np.any(list(gaps.values()), axis=0).sum())
    return f"{counted(counts.total(), 'missing cell')} in {counted(n_rows, 'row')} ({where})"
