"""The formats that store typed arrays: NumPy's, MATLAB's and Parquet."""

import io
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gsml_sdp.io.errors import FileError, listed, quoted
from gsml_sdp.io.limits import check_shape
from gsml_sdp.io.roles import LABEL_NAMES
from gsml_sdp.io.sheet import Sheet, make_columns

_LABEL_KEYS = LABEL_NAMES | {"y", "gnd"}


def read_numpy(data: bytes, transpose: bool) -> Sheet:
    """Nothing is unpickled."""
    loaded = np.load(io.BytesIO(data), allow_pickle=False)
    if not isinstance(loaded, np.ndarray):
        return _from_arrays(dict(loaded), "npz", transpose)
    if names := loaded.dtype.names:
        return _sheet(list(names), [loaded[name] for name in names], "a NumPy record array")
    return _from_arrays({"X": loaded[:, None] if loaded.ndim == 1 else loaded}, "npy", transpose)


def read_matlab(data: bytes, transpose: bool) -> Sheet:
    from scipy.io import loadmat, whosmat
    from scipy.sparse import issparse

    if data.startswith(b"MATLAB 7.3"):
        raise FileError("it is a MATLAB 7.3 file, which is not read; save it with -v7")
    for _, shape, _ in whosmat(io.BytesIO(data)):
        check_shape(math.prod(shape), 1)
    stored = {key: value for key, value in loadmat(io.BytesIO(data)).items() if key[:2] != "__"}
    for key, value in stored.items():
        if issparse(value):
            stored[key] = value.toarray()
        elif value.dtype == object and all(np.size(cell) <= 1 for cell in value.flat):
            stored[key] = np.array(["".join(map(str, np.ravel(cell))) for cell in value.flat])
    return _from_arrays(stored, "MATLAB", transpose)


def read_parquet(data: bytes, transpose: bool) -> Sheet:
    from pyarrow.parquet import ParquetFile

    file = ParquetFile(io.BytesIO(data))
    check_shape(file.metadata.num_rows, file.metadata.num_columns)
    table = file.read(use_threads=False)
    if transpose or any(field.type.num_fields for field in table.schema):
        raise FileError("Parquet is read only as it stands, with one value in each cell")
    names = ["" if name.startswith("__index_level_") else name for name in table.column_names]
    cells = [column.to_pandas() for column in table.columns]
    cells = [c if c.dtype.kind in "biuf" else c.astype("string").fillna("") for c in cells]
    sheet = _sheet(names, [column.to_numpy() for column in cells], "Parquet")
    sheet.aside.update(column for column in sheet.columns if not column.is_named)
    return sheet


def _from_arrays(arrays: dict[str, NDArray[Any]], kind: str, transpose: bool) -> Sheet:
    """A matrix, any vectors as long as it, and `feature_names`."""
    matrices = [key for key, array in arrays.items() if array.ndim == 2 and min(array.shape) > 1]
    matrices = [key for key in arrays if key in ("X", "x", "data", "features", "fea")] or matrices
    if len(matrices) != 1 or arrays[matrices[0]].ndim != 2:
        found = listed(f"{quoted(key)} {array.shape}" for key, array in arrays.items())
        raise FileError(f"it needs one matrix X with a row for each sample, but holds {found}")
    X = arrays.pop(matrices[0]).T if transpose else arrays.pop(matrices[0])
    n, d = X.shape
    check_shape(n, d)
    names = [str(name) for name in _cells(arrays.pop("feature_names", np.full(d, "")).ravel())]
    if len(names) != d:
        raise FileError(f"it has {len(names)} feature_names for {d} columns")
    vectors = [key for key, array in arrays.items() if array.shape in ((n,), (n, 1), (1, n))]
    labels = [key for key in vectors if key.casefold() in _LABEL_KEYS]
    others = [key for key in arrays if key not in vectors]
    for key in others:
        if key.casefold() in _LABEL_KEYS and not labels:
            hint = "; try --transpose" if arrays[key].size == d else ""
            raise FileError(f"{quoted(key)} has shape {arrays[key].shape}, for {n} rows{hint}")
    cells = [*X.T, *(arrays[key].ravel() for key in vectors)]
    sheet = _sheet(names + vectors, cells, f"{kind}: {listed(map(quoted, matrices + vectors))}")
    if others:
        sheet.notes.append(f"Left out, as they have another shape: {listed(map(quoted, others))}.")
    if len(labels or vectors) == 1:
        sheet.label = sheet.columns[d + vectors.index((labels or vectors)[0])]
    return sheet


def _sheet(names: list[str], cells: list[NDArray[Any]], source: str) -> Sheet:
    columns = make_columns(names, map(_cells, cells))
    return Sheet(columns, range(1, len(cells[0]) + 1), [f"Read as {source}."], "row")


def _cells(array: NDArray[Any]) -> NDArray[Any]:
    if array.dtype.kind == "S":
        array = np.char.decode(array, "utf-8", "replace")
    if array.ndim != 1 or array.dtype.kind not in "biufUO":
        raise FileError(f"it holds an array of {array.dtype}, which is neither real nor text")
    return array if array.dtype.kind in "biuf" else np.array(list(map(str, array)), dtype=object)
