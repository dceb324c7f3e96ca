"""Reading the columns that a fitted model needs, to apply it to a file."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gsml_sdp.io.coding import Coding
from gsml_sdp.io.errors import FileError, listed, naming, quoted
from gsml_sdp.io.formats import read_sheet
from gsml_sdp.io.libsvm import are_numbered, sparse_features
from gsml_sdp.io.sheet import Column, Sheet, describe_gaps

_BY_POSITION = "without a header, each column must stand where it stood when the model was fitted"


@dataclass(frozen=True, eq=False)
class Features:
    """A file's rows, every one of them and in order, as a model needs them.

    Attributes
    ----------
    X : ndarray of shape (n, d)
        The features in the model's order, with NaN for missing cells that were not filled.
    complete : ndarray of shape (n,)
        Which rows of `X` have no NaN.
    extra : DataFrame
        The file's other columns, with their text unchanged.
    notes : tuple of str
        Sentences for the user on how the file was read.
    """

    X: NDArray[np.float64]
    complete: NDArray[np.bool_]
    extra: pd.DataFrame
    notes: tuple[str, ...]


def read_features(
    path: str | os.PathLike[str],
    feature_names: Sequence[str] | Coding,
    *,
    missing: Literal["blank", "median"] = "blank",
    header: bool | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    transpose: bool = False,
    sparse: bool = False,
) -> Features:
    """Read a model's columns, wherever they stand in the file. No row is dropped.

    Parameters
    ----------
    path : str or path
        The file.
    feature_names : sequence of str, or Coding
        The columns to read. A table's `coding` also encodes its categories.
    missing : {"blank", "median"}
        Whether a missing number stays NaN or gets a median: the coding's, or else this file's.
    header, decimal, encoding, sheet, transpose, sparse
        As for `read_table`.

    Returns
    -------
    Features

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from gsml_sdp.io import read_features
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "new.csv")
    ...     _ = path.write_text("name,b,a\\nash,2,1\\n")
    ...     read_features(path, ["a", "b"]).X
    array([[1., 2.]])
    """
    if missing not in ("blank", "median"):
        raise FileError(f"missing must be 'blank' or 'median', not {missing!r}")
    coding = feature_names if isinstance(feature_names, Coding) else None
    names = coding.columns if coding else [*map(str, cast(Sequence[str], feature_names))]
    may_stay = sparse and not (coding and (coding.categories or coding.gap_codes))
    with naming(path):
        source = read_sheet(path, header, decimal, encoding, sheet, transpose)
        X, _ = sparse_features(source, may_stay, names)
        used = _match(source, names) if X is None else {}
        if X is None:
            X = _coded(source, used, coding, fill=missing == "median")
    unused = sorted(set(source.columns) - set(used.values()), key=lambda column: column.number)
    if others := [column for column in unused if column.is_named or not column.missing.all()]:
        source.notes.append(f"Not used by the model: {listed(others)}.")
    extra = pd.DataFrame({c.name: _carried(c) for c in others}, index=range(X.shape[0]))
    complete = (X != X).sum(axis=1) == 0  # np.isnan takes no sparse matrix.
    return Features(X, complete, extra, tuple(source.notes))


def _coded(
    sheet: Sheet, columns: dict[str, Column], coding: Coding | None, fill: bool
) -> NDArray[np.float64]:
    """The features. Without a coding all are numbers, and the medians are this file's."""
    numeric = {name: c for name, c in columns.items() if not coding or name in coding.medians}
    for column in numeric.values():
        sheet.require_numbers(column, "the model needs one there")
        if fill and not coding and column.missing.all():
            raise FileError(f"{column} has no value to take a median of")
    cells = {name: c.values if name in numeric else c.written for name, c in columns.items()}
    X, remarks = (coding or Coding.fit(cells)).apply(cells, fill=fill)
    sheet.notes += remarks
    codes = coding.gap_codes if coding else {}
    gaps = {c: c.missing | (c.values == codes.get(name, np.nan)) for name, c in numeric.items()}
    if described := describe_gaps(gaps):
        filled = "filled with the training medians" if coding else "filled with this file's medians"
        sheet.notes.append(f"{described}: {filled if fill else 'left blank'}.")
    return X


def _carried(column: Column) -> np.ndarray:
    """The cells; but whole numbers that a format stores as floats lose the ".0" again."""
    is_whole = column.written.dtype.kind == "f" and column.is_exact and not column.missing.any()
    return column.values.astype(np.int64) if is_whole else column.written


def _match(sheet: Sheet, names: list[str]) -> dict[str, Column]:
    found = {name: column for name in names if (column := sheet.named(name))}
    if absent := [name for name in names if name not in found]:
        advice = f"; {_BY_POSITION}" if are_numbered(names) else "; give it a header"
        raise FileError(
            f"the model needs the columns {listed(map(quoted, absent))}, but the file has "
            + listed(quoted(column.name) for column in sheet.columns)
            + ("" if any(column.is_named for column in sheet.columns) else advice)
        )
    if len(set(found.values())) < len(names):
        raise FileError("two of the model's features match the same column; use their exact names")
    if not any(column.is_named for column in found.values()):
        sheet.notes.append(f"{_BY_POSITION.capitalize()}.")
    return found
