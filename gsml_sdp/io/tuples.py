"""Reading triplets and pairs that refer to a table's rows by number, ID or name."""

import os
import re
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gsml_sdp.io.errors import FileError, counted, listed, naming, quoted
from gsml_sdp.io.formats import read_sheet
from gsml_sdp.io.roles import LABEL_NAMES
from gsml_sdp.io.sheet import Column, Sheet, find_rows, name_key
from gsml_sdp.io.table import Table

# A header with these names settles which columns are meant, and in which order.
_TRIPLET_ROLES = (
    {"anchor", "query", "head", "reference"},
    {"positive", "pos", "similar", "near", "winner"},
    {"negative", "neg", "dissimilar", "far", "loser"},
)
_PAIR_LABEL = LABEL_NAMES | {"y", "similar", "same"}


class Tuples(NamedTuple):
    """Comparisons, as indices into the rows of `Table.X`.

    Attributes
    ----------
    indices : ndarray of shape (m, 3) or (m, 2)
        Triplets (anchor, similar, dissimilar), or pairs.
    labels : ndarray of shape (m,) or None
        For pairs, +1 if similar and -1 if not.
    notes : tuple of str
        Sentences for the user on how the file was read.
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

    `first_row` and `by` may both be left out if the file allows just one reading.

    Parameters
    ----------
    path : str or path
        The file of triplets.
    table : Table
        The table whose rows it names.
    first_row : {0, 1}, optional
        The number of the table's first data row. Dropped rows are counted too.
    header : bool, optional
        Whether the first row holds names.
    by : str, optional
        The table's column of IDs or names, if rows are given by those.

    Returns
    -------
    Tuples

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from gsml_sdp import datasets, io
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "triplets.csv")
    ...     _ = path.write_text("1,2,150\\n")
    ...     io.read_triplets(path, datasets.load_dataset("iris")).indices
    array([[  0,   1, 149]])
    """
    with naming(path):
        sheet = _read(path, header, table)
        stems = {c: re.sub(r"(id|name|row|index)$", "", name_key(c.name)) for c in sheet.columns}
        columns = [column for role in _TRIPLET_ROLES for column in stems if stems[column] in role]
        if len(columns) != 3:
            columns = _three_columns(sheet, table, "anchor, similar and dissimilar")
        indices, _ = _locate(sheet, columns, table, first_row, by, "triplet")
    sheet.notes.append("The anchor is {}, the similar row {}, the dissimilar {}.".format(*columns))
    if [column.values[0] for column in columns] == [0, 1, 2] and not columns[0].is_named:
        sheet.notes.append("The first triplet is 0, 1, 2; delete that line if it is a header.")
    return Tuples(indices, None, tuple(sheet.notes))


def read_pairs(
    path: str | os.PathLike[str],
    table: Table,
    *,
    first_row: int | None = None,
    header: bool | None = None,
    by: str | None = None,
) -> Tuples:
    """Read two columns of rows, and a label.

    The label is +1, 1 or true for a similar pair, and -1, 0 or false for a dissimilar one.

    Parameters
    ----------
    path, table, first_row, header, by
        As for `read_triplets`.

    Returns
    -------
    Tuples

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from gsml_sdp import datasets, io
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "pairs.csv")
    ...     _ = path.write_text("0,1,true\\n0,99,false\\n")
    ...     io.read_pairs(path, datasets.load_dataset("iris")).labels
    array([ 1, -1])
    """
    with naming(path):
        sheet = _read(path, header, table)
        columns = _three_columns(sheet, table, "two rows and a label")
        *ends, label = sorted(columns, key=lambda column: name_key(column.name) in _PAIR_LABEL)
        sheet.require(label, np.isin(label.values, (1, 0, -1)), "is not +1/-1, 1/0 or true/false")
        if {0, -1} <= set(label.values):
            raise FileError(f"{label} has both 0 and -1; mark dissimilar pairs with one of them")
        indices, kept = _locate(sheet, ends, table, first_row, by, "pair")
    labels = np.where(label.values[kept] == 1, 1, -1)
    counts = f"By {label}, similar: {(labels > 0).sum()}, dissimilar: {(labels < 0).sum()}."
    return Tuples(indices, labels, (*sheet.notes, counts))


def _read(path: str | os.PathLike[str], header: bool | None, table: Table) -> Sheet:
    """Among names, a header looks like any other row; but it names no row of the table."""
    with suppress(FileError):
        bare = read_sheet(path, False)
        if not header and _has_id([c.written[0] for c in bare.columns if c.is_text], table):
            return bare
    sheet = read_sheet(path, header)
    if not header and _has_id([c.name for c in sheet.columns if c.is_named and c.is_text], table):
        raise FileError("what reads as its header names rows of the table; check its first lines")
    return sheet


def _has_id(cells: Any, table: Table) -> bool:
    return any(np.any(find_rows(np.array(cells, object), ids) >= 0) for ids in table.ids.values())


def _three_columns(sheet: Sheet, table: Table, meaning: str) -> list[Column]:
    columns = [column for column in sheet.columns if not column.missing.all()]
    used = [column for column in columns if not column.is_text]
    if len(used) < 3:
        used = [c for c in columns if len(columns) == 3 or c in used or _has_id(c.written, table)]
    if len(used) == 4 and not used[0].is_named and used[1].is_named:
        used = used[1:]  # The index that R and pandas write.
    if len(used) != 3:
        raise FileError(f"it needs 3 columns ({meaning}), but has {len(columns)}")
    sheet.notes += [f"Left out {column}." for column in columns if column not in used]
    return used


def _locate(
    sheet: Sheet,
    columns: list[Column],
    table: Table,
    first_row: int | None,
    by: str | None,
    noun: str,
) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    """Return indices into `table.X`, and which of the file's tuples they are."""
    if first_row not in (None, 0, 1):
        raise FileError(f"the first row is numbered 0 or 1, not {first_row!r}")
    if by is not None and first_row is not None:
        raise FileError("give --by or --first-row, not both")
    if by is not None and by not in table.ids:
        known = listed(map(quoted, table.ids)) or "none"
        raise FileError(f"--by needs an ID column that is no feature; the table has {known}")
    keys = [name_key(column.name) for column in columns]
    named = [name for name in table.ids if all(key.endswith(name_key(name)) for key in keys)]
    given = by if first_row is None else first_row
    ways: list[Any] = (
        [given] if given is not None else sorted(named, key=len)[-1:] or [*table.ids, 0, 1]
    )
    readings = {way: np.column_stack([_rows(c, table, way) for c in columns]) for way in ways}
    fitting = {way: rows.tobytes() for way, rows in readings.items() if rows.min() >= 0}
    if len(set(fitting.values())) > 1:
        options = " or ".join(map(_option, fitting))
        raise FileError(f"its numbers may mean different rows; choose {options}")
    way = max(readings, key=lambda way: np.sum(readings[way] >= 0))
    expected = (
        f"the {quoted(way)} of exactly one row"
        if isinstance(way, str)
        else f"a row number from {way} to {way + table.n_file_rows - 1}"
    )
    for column, rows in zip(columns, readings[way].T, strict=True):
        sheet.require(column, rows >= 0, f"is not {expected}")
    indices = pd.Index(table.rows).get_indexer(readings[way].ravel()).reshape(-1, len(columns))
    if not (kept := indices.min(axis=1) >= 0).any():
        raise FileError(f"every {noun} refers to a row that was dropped for a missing cell")
    sheet.notes.append(f"{counted(kept.sum(), noun)}, read as with {_option(way)}.")
    if not kept.all():
        sheet.notes.append(f"Left out {counted((~kept).sum(), noun)} with a row that was dropped.")
    return indices[kept], kept


def _rows(column: Column, table: Table, way: str | int) -> NDArray[np.intp]:
    """The rows that the cells name, by an ID column or counted from a number; -1 for none."""
    if isinstance(way, str):
        return find_rows(column.written, table.ids[way])
    rows = column.values - way
    valid = (rows == np.floor(rows)) & (rows >= 0) & (rows < table.n_file_rows)
    return np.where(valid, rows, -1).astype(np.intp)


def _option(way: str | int) -> str:
    return f"--by {quoted(way)}" if isinstance(way, str) else f"--first-row {way}"
