"""Reading triplets and pairs that refer to a table's rows by number, ID or name."""

import os
import re
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gsml_sdp.io.cells import find_rows
from gsml_sdp.io.errors import FileError, counted, listed, naming, quoted
from gsml_sdp.io.formats import read_sheet
from gsml_sdp.io.roles import LABEL_NAMES
from gsml_sdp.io.sheet import Column, Sheet, name_key
from gsml_sdp.io.table import Table

# A header with these names settles the order of the columns.
_ANCHOR = frozenset({"anchor", "query"})
_NEAR = frozenset({"positive", "pos", "similar", "near"})
_FAR = frozenset({"negative", "neg", "dissimilar", "far"})
_PAIR_LABEL = LABEL_NAMES | {"y", "similar", "same"}


class Tuples(NamedTuple):
    """Comparisons, as indices into the rows of `Table.X`.

    Attributes:
        indices: Shape (m, 3) for triplets (anchor, similar, dissimilar); (m, 2) for pairs.
        labels: For pairs, +1 if similar and -1 if not, shape (m,). None for triplets.
        notes: Sentences for the user on how the file was read.
    """

    indices: NDArray[np.intp]
    labels: NDArray[np.int64] | None
    notes: tuple[str, ...]


def read_triplets(
    path: str | os.PathLike[str],
    table: Table,
    *,
    first_row: int | None = None,
    header: bool | None = None,
    by: str | None = None,
) -> Tuples:
    """Read three columns of rows: an anchor, a similar row and a dissimilar one.

    Rows are given by their cells in the table's ID column `by`, or by numbers that count the data
    rows of the table's file, dropped ones too, from `first_row`, which is 0 or 1. Both may be left
    out if the file allows just one reading.
    """
    with naming(path):
        sheet = _read(path, header, table)
        columns = _three_columns(sheet, table, "anchor, similar and dissimilar row")
        by_role = [c for role in (_ANCHOR, _NEAR, _FAR) for c in columns if _role(c) in role]
        columns = by_role if len(by_role) == 3 else columns
        indices, _, notes = _locate(sheet, columns, table, first_row, by, "triplet")
    notes.append("The anchor is {}, the similar row {} and the dissimilar row {}.".format(*columns))
    if [column.values[0] for column in columns] == [0, 1, 2] and not columns[0].is_named:
        notes.append("The first triplet is 0, 1, 2; delete that line if it is a header.")
    return Tuples(indices, None, tuple(notes))


def read_pairs(
    path: str | os.PathLike[str],
    table: Table,
    *,
    first_row: int | None = None,
    header: bool | None = None,
    by: str | None = None,
) -> Tuples:
    """Read two columns of rows, as `read_triplets` does, and a label.

    The label is +1, 1 or true for a similar pair, and -1, 0 or false for a dissimilar one.
    """
    with naming(path):
        sheet = _read(path, header, table)
        columns = _three_columns(sheet, table, "two rows and a label")
        *ends, label = sorted(columns, key=lambda column: name_key(column.name) in _PAIR_LABEL)
        sheet.require(label, np.isin(label.values, (1, 0, -1)), "is not +1/-1, 1/0 or true/false")
        if {0, -1} <= set(label.values):
            raise FileError(f"{label} has both 0 and -1; mark dissimilar pairs with one of them")
        indices, kept, notes = _locate(sheet, ends, table, first_row, by, "pair")
    labels = np.where(label.values[kept] == 1, 1, -1)
    notes.append(f"By {label}, similar: {(labels > 0).sum()}, dissimilar: {(labels < 0).sum()}.")
    return Tuples(indices, labels, tuple(notes))


def _three_columns(sheet: Sheet, table: Table, meaning: str) -> list[Column]:
    columns = [column for column in sheet.columns if not column.missing.all()]
    used = [column for column in columns if not column.is_text]
    if len(used) < 3:
        used = [c for c in columns if len(columns) == 3 or c in used or _has_id(c.cells, table)]
    if len(used) == 4 and not used[0].is_named and used[1].is_named:
        used = used[1:]  # The index that R and pandas write.
    if len(used) != 3:
        raise FileError(f"it needs 3 columns ({meaning}), but has {len(columns)}")
    sheet.notes.extend(f"Left out {column}." for column in columns if column not in used)
    return used


def _role(column: Column) -> str:
    return re.sub(r"(id|name|row|index)$", "", name_key(column.name))


def _read(path: str | os.PathLike[str], header: bool | None, table: Table) -> Sheet:
    """Among names, a header looks like any other row; but it names no row of the table."""
    with suppress(FileError):
        bare = read_sheet(path, False)
        if not header and _has_id([c.cells[0] for c in bare.columns if c.text[0]], table):
            return bare
    sheet = read_sheet(path, header)
    if not header and _has_id([c.name for c in sheet.columns if c.is_named and c.is_text], table):
        raise FileError("what reads as its header names rows of the table; check its first lines")
    return sheet


def _has_id(cells: Any, table: Table) -> bool:
    cells = np.asarray(cells, dtype=object)
    return any(np.any(find_rows(cells, ids) >= 0) for ids in table.ids.values())


def _locate(
    sheet: Sheet,
    columns: list[Column],
    table: Table,
    first_row: int | None,
    by: str | None,
    noun: str,
) -> tuple[NDArray[np.intp], NDArray[np.bool_], list[str]]:
    """Return indices into `table.X`, which of the file's tuples they are, and the notes."""
    if first_row not in (None, 0, 1):
        raise FileError(f"the first row is numbered 0 or 1, not {first_row!r}")
    if by is not None and first_row is not None:
        raise FileError("give --by or --first-row, not both")
    if by is not None and by not in table.ids:
        known = listed(map(quoted, table.ids)) or "none"
        raise FileError(f"--by needs an ID column that is no feature; the table has {known}")
    if first_row is None and (by := by or _id_column(sheet, columns, table)):
        rows = _rows_by_id(sheet, columns, table.ids[by])
        for column, found in zip(columns, rows.T, strict=True):
            sheet.require(column, found >= 0, f"is not the {quoted(by)} of exactly one row")
        how = f"are given by their {quoted(by)}"
    else:
        rows, how = _rows_by_number(sheet, columns, table.n_file_rows, first_row)
    position = np.full(table.n_file_rows, -1, dtype=np.intp)
    position[table.rows] = np.arange(len(table.rows))
    indices = position[rows]
    kept = indices.min(axis=1) >= 0
    if not kept.any():
        raise FileError(f"every {noun} refers to a row that was dropped for a missing cell")
    notes = [*sheet.notes, f"{counted(kept.sum(), noun)}; rows {how}."]
    if not kept.all():
        notes.append(f"Left out {counted((~kept).sum(), noun)} with a row that was dropped.")
    return indices[kept], kept, notes


def _id_column(sheet: Sheet, columns: list[Column], table: Table) -> str | None:
    """The table's column whose cells the file gives, or None if it gives row numbers."""
    numbers = np.column_stack([column.values for column in columns])
    n, given = table.n_file_rows, numbers[~np.isnan(numbers)]
    may_be_rows = 2 * given.size > numbers.size
    starts = [s for s in (0, 1) if may_be_rows and np.all((s <= given) & (given < n + s))]
    rows = {name: _rows_by_id(sheet, columns, ids) for name, ids in table.ids.items()}
    named = [key for key in rows if all(name_key(c.name).endswith(name_key(key)) for c in columns)]
    if named:
        return max(named, key=len)
    fitting = [name for name in rows if np.all(rows[name] >= 0)]
    readings = {rows[name].tobytes() for name in fitting}
    if fitting and len(readings | {(given - s).astype(np.intp).tobytes() for s in starts}) > 1:
        options = [f"--by {quoted(name)}" for name in fitting] + [
            f"--first-row {s}" for s in starts
        ]
        raise FileError(f"it may give rows by ID or by number; choose {' or '.join(options)}")
    if starts or not rows:
        return None
    best = max(rows, key=lambda name: np.sum(rows[name] >= 0))
    is_near = np.mean(rows[best] >= 0) > 0.5 or not may_be_rows
    return best if is_near else None


def _rows_by_id(sheet: Sheet, columns: list[Column], ids: NDArray[Any]) -> NDArray[np.intp]:
    return np.column_stack([find_rows(sheet.exact_cells(column), ids) for column in columns])


def _rows_by_number(
    sheet: Sheet, columns: list[Column], n: int, first_row: int | None
) -> tuple[NDArray[np.intp], str]:
    numbers = np.column_stack([column.values for column in columns])
    reason = "as you said"
    if first_row is None and (numbers == 0).any():
        first_row, reason = 0, "as 0 occurs"
    elif first_row is None and (numbers == n).any():
        first_row, reason = 1, f"as {n} occurs"
    low, high = (0, n) if first_row is None else (first_row, first_row + n - 1)
    for column in columns:
        values = column.values
        valid = (values == np.floor(values)) & (low <= values) & (values <= high)
        sheet.require(column, valid, f"is not a row number from {low} to {high}")
    if first_row is None:
        raise FileError(
            "cannot tell if rows count from 0 or 1; give --first-row 0 or --first-row 1"
        )
    return numbers.astype(np.intp) - first_row, f"count from {first_row}, {reason}"
