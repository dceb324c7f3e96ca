"""Reading triplets and pairs that refer to a table's rows by number."""

import os
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gsml_sdp.io.errors import FileError, counted, naming, quoted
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
) -> Tuples:
    """Read three columns of row numbers: an anchor, a similar row and a dissimilar one.

    The numbers count the data rows of the table's file, dropped ones too, from `first_row`, which
    is 0 or 1. It may be left out only if the numbers allow just one of the two.
    """
    with naming(path):
        sheet = read_sheet(path, header)
        columns = _three_columns(sheet, "anchor, similar and dissimilar row")
        by_role = [
            c for role in (_ANCHOR, _NEAR, _FAR) for c in columns if name_key(c.name) in role
        ]
        columns = by_role if len(by_role) == 3 else columns
        indices, _, notes = _locate(sheet, columns, table, first_row, "triplet")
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
) -> Tuples:
    """Read two columns of row numbers, as `read_triplets` does, and a label.

    The label is +1, 1 or true for a similar pair, and -1, 0 or false for a dissimilar one.
    """
    with naming(path):
        sheet = read_sheet(path, header)
        columns = _three_columns(sheet, "two row numbers and a label")
        *ends, label = sorted(columns, key=lambda column: name_key(column.name) in _PAIR_LABEL)
        _require(sheet, label, np.isin(label.values, (1, 0, -1)), "is not +1/-1, 1/0 or true/false")
        if {0, -1} <= set(label.values):
            raise FileError(f"{label} has both 0 and -1; mark dissimilar pairs with one of them")
        indices, kept, notes = _locate(sheet, ends, table, first_row, "pair")
    labels = np.where(label.values[kept] == 1, 1, -1)
    notes.append(f"By {label}, similar: {(labels > 0).sum()}, dissimilar: {(labels < 0).sum()}.")
    return Tuples(indices, labels, tuple(notes))


def _three_columns(sheet: Sheet, meaning: str) -> list[Column]:
    columns = [column for column in sheet.columns if not column.missing.all()]
    used = columns if len(columns) <= 3 else [column for column in columns if not column.is_text]
    if len(used) == 4 and not used[0].is_named and used[1].is_named:
        used = used[1:]  # The index that R and pandas write.
    if len(used) != 3:
        raise FileError(f"it needs 3 columns ({meaning}), but has {len(columns)}")
    sheet.notes.extend(f"Left out {column}." for column in columns if column not in used)
    return used


def _require(sheet: Sheet, column: Column, valid: NDArray[np.bool_], complaint: str) -> None:
    for row in np.flatnonzero(~valid)[:1]:
        raise FileError(f"{sheet.where(row)}, {column}: {quoted(column.cells[row])} {complaint}")


def _locate(
    sheet: Sheet, columns: list[Column], table: Table, first_row: int | None, noun: str
) -> tuple[NDArray[np.intp], NDArray[np.bool_], list[str]]:
    """Return indices into `table.X`, which of the file's tuples they are, and the notes."""
    if first_row not in (None, 0, 1):
        raise FileError(f"the first row is numbered 0 or 1, not {first_row!r}")
    n = table.n_file_rows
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
        _require(sheet, column, valid, f"is not a row number from {low} to {high}")
    if first_row is None:
        raise FileError(
            "cannot tell if rows count from 0 or 1; give --first-row 0 or --first-row 1"
        )

    position = np.full(n, -1, dtype=np.intp)
    position[table.rows] = np.arange(len(table.rows))
    indices = position[numbers.astype(np.intp) - first_row]
    kept = indices.min(axis=1) >= 0
    if not kept.any():
        raise FileError(f"every {noun} refers to a row that was dropped for a missing cell")
    notes = [*sheet.notes, f"{counted(kept.sum(), noun)}; rows count from {first_row}, {reason}."]
    if not kept.all():
        notes.append(f"Left out {counted((~kept).sum(), noun)} with a row that was dropped.")
    return indices[kept], kept, notes
