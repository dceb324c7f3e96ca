"""Reading the columns that a fitted model needs, to apply it to a file."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import NDArray

from gsml_sdp.io.coding import Coding
from gsml_sdp.io.errors import FileError, listed, naming, quoted
from gsml_sdp.io.formats import read_sheet
from gsml_sdp.io.limits import check_shape
from gsml_sdp.io.roles import classes_of
from gsml_sdp.io.sheet import Column, Sheet, SparseFeatures, describe_gaps

if TYPE_CHECKING:
    import pandas as pd

_BY_POSITION = "without a header, each column must stand where it stood when the model was fitted"


@dataclass(frozen=True, eq=False)
class Features:
    """A file's rows, every one of them and in order, as a model needs them.

    Attributes:
        X: Shape (n, d), with the columns in the model's order and NaN for missing cells.
        complete: Which rows of `X` have no NaN, shape (n,).
        extra: The file's other columns, n rows, with their text unchanged.
        notes: Sentences for the user on how the file was read.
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
    """Read the columns called `feature_names`, wherever they stand in the file.

    No row is dropped. Missing cells stay NaN, or with `missing="median"` get their column's median:
    the one in a table's `coding`, if that is given in place of names, or else this file's. The
    other options are those of `read_table`.
    """
    import pandas as pd

    if missing not in ("blank", "median"):
        raise FileError(f"missing must be 'blank' or 'median', not {missing!r}")
    with naming(path):
        if isinstance(feature_names, Coding):
            coding, names = feature_names, list(feature_names.columns)
        else:
            coding, names = None, [str(name) for name in feature_names]
        sparse = sparse and not (coding and coding.categories) and _numbered(names)
        source = read_sheet(path, header, decimal, encoding, sheet, transpose, sparse=sparse)
        if source.sparse is not None:
            return _sparse_features(source, source.sparse, names)
        columns = _match(source, names)
        cells, numeric = {}, []
        for name, column in zip(names, columns, strict=True):
            if coding and name in coding.categories:
                cells[name] = source.exact_cells(column)
                continue
            source.require_numbers(column, "the model needs one there")
            if missing == "median" and not coding and column.missing.all():
                raise FileError(f"{column} has no value to take a median of")
            cells[name] = column.values
            numeric.append(column)
    X, remarks = (coding or Coding.fit(cells)).apply(cells, fill=missing == "median")
    notes = [*source.notes, *remarks]
    if not any(column.is_named for column in columns):
        notes.append(f"{_BY_POSITION.capitalize()}.")
    if (gaps := describe_gaps(numeric)) and missing == "median":
        whose = "the training rows'" if coding else "this file's column"
        notes.append(f"{gaps}: filled with {whose} medians.")
    elif gaps:
        notes.append(f"{gaps}: those rows get no result (--missing median fills them).")
    used = set(columns)
    others = [c for c in source.columns if c not in used and (c.is_named or not c.missing.all())]
    if others:
        notes.append(f"Not used by the model: {listed(others)}.")
    carried = {column.name: _carried(column) for column in source.as_written(others)}
    extra = pd.DataFrame(carried, index=range(len(X)))
    return Features(X, np.isnan(X).sum(axis=1) == 0, extra, tuple(notes))


def _numbered(names: Iterable[str]) -> bool:
    return all(re.fullmatch(r"x(0|[1-9]\d{0,8})", str(name)) for name in names)


def _sparse_features(source: Sheet, found: SparseFeatures, names: Sequence[str]) -> Features:
    import pandas as pd

    numbers, X = np.array([int(name[1:]) for name in names]), found.X
    _check_same_base(found.names, names)
    X.resize(X.shape[0], max(X.shape[1], numbers.max() + 1) + 1)  # Column -1 is empty.
    X = X[:, numbers - found.first]
    notes = list(source.notes)
    if unused := found.X.nnz - X.nnz:
        notes.append(f"Not used by the model: {unused:,} entries, in columns that it has not seen.")
    extra = pd.DataFrame({column.name: _carried(column) for column in source.columns})
    return Features(X, np.ones(X.shape[0], dtype=bool), extra, tuple(notes))


def _match(sheet: Sheet, names: list[str]) -> list[Column]:
    found = {name: sheet.named(name) for name in names}
    if sheet.omits_zeros:
        found.update(_omitted(sheet, names))
    if absent := [name for name, column in found.items() if column is None]:
        named = any(column.is_named for column in sheet.columns)
        numbered = all(re.fullmatch(r"x\d+", name) for name in names)
        advice = "" if named else f"; {_BY_POSITION}" if numbered else "; give it a header"
        raise FileError(
            f"the model needs the columns {listed(map(quoted, absent))}, but the file has "
            f"{listed(quoted(column.name) for column in sheet.columns)}{advice}"
        )
    columns = [column for column in found.values() if column]
    if len(set(columns)) < len(names):
        raise FileError("two of the model's features match the same column; use their exact names")
    return columns


def _omitted(sheet: Sheet, names: list[str]) -> dict[str, Column]:
    """Columns of zeros for the features that a LIBSVM file never mentions."""
    if not all(re.fullmatch(r"x\d+", name) for name in names):
        return {}
    _check_same_base([column.name for column in sheet.columns], names)
    check_shape(len(sheet.places), len(names))
    zeros = np.zeros(len(sheet.places))
    absent = [name for name in names if sheet.named(name) is None]
    return {name: Column(0, name, True, zeros, zeros, zeros != 0) for name in absent}


def _check_same_base(found: Sequence[str], names: Sequence[str]) -> None:
    model_from_0, file_from_0 = "x0" in names, "x0" in found
    if (file_from_0 and not model_from_0 and names[-1] not in found) or (
        model_from_0 and not file_from_0 and found[-1] == f"x{len(names)}"
    ):
        raise FileError("one of this file and the model counts features from 0, the other from 1")


def _carried(column: Column) -> np.ndarray:
    """The cells; but whole numbers that a library has parsed as floats lose the ".0" again."""
    if column.cells.dtype.kind == "f" and column.is_exact and not column.missing.any():
        return classes_of(column)[0]
    return column.cells
