"""The two formats that are zip archives: Excel workbooks and NumPy's npz."""

import io
import warnings
from typing import Any

import numpy as np

from gsml_sdp.io.cells import is_number
from gsml_sdp.io.delimited import Row
from gsml_sdp.io.errors import FileError, listed, quoted, reading_as
from gsml_sdp.io.layout import arrange
from gsml_sdp.io.limits import check_shape
from gsml_sdp.io.roles import LABEL_NAMES
from gsml_sdp.io.sheet import Sheet, make_columns


def read_workbook(
    data: bytes, title: str | None, header: bool | None, decimal: str | None
) -> Sheet:
    """Read the sheet `title`, by default the first visible one with a table of numbers."""
    from openpyxl import load_workbook

    with reading_as("an Excel workbook"), warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # About styles and extensions.
        pages = load_workbook(io.BytesIO(data), read_only=True, data_only=True).worksheets
        titles = listed(quoted(page.title) for page in pages)
        if title is None:
            wanted = [page for page in pages if page.sheet_state == "visible"]
        else:
            wanted = [page for page in pages if page.title == title]
        if not wanted:
            raise FileError(f"there is no sheet {quoted(title)}; choose from {titles}")
        for page in wanted:
            rows = _rows(page, decimal or ".")
            if sum(any(map(is_number, row.cells)) for row in rows[:100]) > 1:
                break
        else:
            page, rows = wanted[0], _rows(wanted[0], decimal or ".")
    source = f"an Excel workbook, sheet {quoted(page.title)}"
    if len(pages) > 1:
        source += f" (--sheet chooses from {titles})"
    if decimal is None and any("." in c and is_number(c) for row in rows for c in row.cells):
        decimal = "."  # Only numbers that are stored as text can have another mark.
    return arrange(rows, source, "row", header, decimal)


def read_npz(data: bytes) -> Sheet:
    """Read a matrix, any vectors as long as it, and `feature_names`. Nothing is unpickled."""
    with reading_as("npz without pickled objects"):
        arrays = dict(np.load(io.BytesIO(data), allow_pickle=False))
    matrices = [key for key, array in arrays.items() if array.ndim == 2 and array.shape[1] > 1]
    matrices = [key for key in arrays if key in ("X", "x", "data", "features")] or matrices
    if len(matrices) != 1 or arrays[matrices[0]].ndim != 2:
        found = listed(f"{quoted(key)} {array.shape}" for key, array in arrays.items())
        raise FileError(f"it needs one matrix X with a row for each sample, but holds {found}")
    X = arrays.pop(matrices[0])
    n, d = X.shape
    check_shape(n, d)
    names = [str(name) for name in _cells(arrays.pop("feature_names", np.full(d, "")).ravel())]
    if len(names) != d:
        raise FileError(f"it has {len(names)} feature_names for {d} columns")
    vectors = [key for key, array in arrays.items() if array.shape in ((n,), (n, 1))]
    labels = [key for key in vectors if key.casefold() in LABEL_NAMES | {"y"}]
    others = [key for key in arrays if key not in vectors]
    for key in others:
        if key.casefold() in LABEL_NAMES | {"y"} and not labels:
            raise FileError(f"{quoted(key)} has shape {arrays[key].shape}, but there are {n} rows")
    cells = [*X.T, *(arrays[key].ravel() for key in vectors)]
    columns = make_columns(names + vectors, map(_cells, cells))
    notes = [f"Read as npz: {listed(map(quoted, matrices + vectors))}."]
    if others:
        notes.append(f"Left out, as they have another shape: {listed(map(quoted, others))}.")
    labels = labels or vectors
    label = columns[d + vectors.index(labels[0])] if len(labels) == 1 else None
    return Sheet(columns, range(1, n + 1), notes, "row", label)


def _rows(page: Any, decimal: str) -> list[Row]:
    page.reset_dimensions()  # The stated size is often wrong.
    rows, width = [], 0
    for place, values in enumerate(page.iter_rows(values_only=True), start=1):
        cells = [_as_text(value, decimal) for value in values]
        while cells and not cells[-1].strip():
            cells.pop()
        width = max(width, len(cells))
        check_shape(place, max(width, 1))
        if cells:
            rows.append(Row(place, cells))
    return [Row(place, cells + [""] * (width - len(cells))) for place, cells in rows]


def _as_text(value: object, decimal: str) -> str:
    if isinstance(value, float):
        return repr(value).replace(".", decimal)
    return "" if value is None else str(value)


def _cells(array: np.ndarray) -> np.ndarray:
    if array.dtype.kind in "biuf":
        return array
    if array.dtype.kind == "S":
        array = np.char.decode(array, "utf-8", "replace")
    if array.dtype.kind != "U":
        raise FileError(f"it holds an array of {array.dtype}, which is neither real nor text")
    return array.astype(object)
