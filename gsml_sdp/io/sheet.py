"""A file's columns, whatever its format, before any is chosen as feature or label."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gsml_sdp.io.cells import parse_column, tidy
from gsml_sdp.io.errors import FileError, listed, quoted


@dataclass(frozen=True, eq=False)
class Column:
    """One column. `values` is NaN wherever a cell is `missing` or is text."""

    number: int  # From 1.
    name: str
    is_named: bool
    cells: NDArray[Any]  # As the file has them: strings, or numbers from a binary format.
    values: NDArray[np.float64]
    missing: NDArray[np.bool_]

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
        present = self.values[~self.missing]
        return bool(np.all((present == np.floor(present)) & (np.abs(present) < 1e30)))


@dataclass(frozen=True, eq=False)
class Sheet:
    """The columns of a file, and where in it each data row stands."""

    columns: list[Column]
    places: Sequence[int]
    notes: list[str]
    place_word: str = "line"
    label: Column | None = None  # Set if the format itself says which column is the label.
    omits_zeros: bool = False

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

    def require_numbers(self, column: Column, remedy: str) -> None:
        """Refuse text and infinity; missing cells may stay."""
        for row in np.flatnonzero(column.text | np.isinf(column.values))[:1]:
            raise FileError(
                f"{self.where(row)}, {column}: {quoted(column.cells[row])} is not a finite number; "
                + remedy
            )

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
