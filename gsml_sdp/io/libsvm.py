"""LIBSVM's sparse text format, through scikit-learn."""

import io
import itertools
import re
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from gsml_sdp.io.delimited import lines_of
from gsml_sdp.io.errors import FileError
from gsml_sdp.io.limits import MAX_SPARSE_COLUMNS, check_shape, stays_sparse
from gsml_sdp.io.sheet import Sheet, make_columns

_LINE = re.compile(r"[+-]?[\d.]+(?:[eE][+-]?\d+)?(\s+(\d+|qid):[^\s:,;]+)+")


def is_libsvm(text: str) -> bool:
    contents = map(_content, itertools.islice(lines_of(text[: 2**22]), 1000))
    lines = list(itertools.islice((line for line in contents if len(line.split()) > 1), 20))
    return 2 * sum(_LINE.fullmatch(line) is not None for line in lines) > len(lines)


def read_libsvm(text: str) -> Sheet:
    """Column 1 is the label. Feature 3 is called "x3", whether the file counts from 0 or 1."""
    from sklearn.datasets import load_svmlight_file

    lines = [_content(line) for line in lines_of(text)]
    X, y = load_svmlight_file(io.BytesIO("\n".join(lines).encode()), zero_based=True)
    check_shape(0, X.shape[1], MAX_SPARSE_COLUMNS)  # Before each column gets a name.
    columns = make_columns(["label"], [y])
    places = [place for place, line in enumerate(lines, start=1) if line]
    notes = ["Read as LIBSVM; absent entries are zeros."]
    return Sheet(columns, places, notes, labels=columns[:], sparse=csr_array(X))


def sparse_features(
    sheet: Sheet, may_stay: bool, names: list[str] | None = None
) -> tuple[Any, list[str]]:
    """Return a LIBSVM file's features and their names, if they are best kept sparse.

    Otherwise they join the sheet's columns, and there is no matrix. `names` are a model's.
    """
    if sheet.sparse is None or not are_numbered(names or []):
        return None, []
    first, end = 0 if 0 in sheet.sparse.indices else 1, sheet.sparse.shape[1]
    numbers = [int(name[1:]) for name in names] if names else list(range(first, end))
    if (first == 0 and 0 not in numbers and numbers[-1] >= end) or (
        first == 1 and 0 in numbers and len(numbers) == end - 1
    ):
        raise FileError("one of this file and the model counts features from 0, the other from 1")
    sheet.sparse.resize(len(sheet.places), max(end, max(numbers, default=0) + 1))
    X, names = sheet.sparse[:, numbers], names or [f"x{number}" for number in numbers]
    if may_stay and stays_sparse(*X.shape) and np.isfinite(X.data).all():
        return X, names
    check_shape(*X.shape)
    sheet.columns += make_columns(names, X.toarray().T, first=len(sheet.columns) + 1)
    return None, []


def are_numbered(names: list[str]) -> bool:
    return all(re.fullmatch(r"x\d{1,7}", name) for name in names)


def _content(line: str) -> str:
    return line.partition("#")[0].strip()
