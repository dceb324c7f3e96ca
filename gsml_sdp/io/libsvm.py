"""LIBSVM's sparse text format, through scikit-learn."""

import io
import itertools
import re

import numpy as np

from gsml_sdp.io.delimited import Text
from gsml_sdp.io.limits import check_shape, stays_sparse
from gsml_sdp.io.sheet import Sheet, SparseFeatures, make_columns

_LINE = re.compile(r"[+-]?[\d.]+(?:[eE][+-]?\d+)?(\s+(\d+|qid):[^\s:,;]+)+")


def is_libsvm(text: Text) -> bool:
    contents = map(_content, itertools.islice(text.lines(), 1000))
    lines = list(itertools.islice((line for line in contents if len(line.split()) > 1), 20))
    return 2 * sum(_LINE.fullmatch(line) is not None for line in lines) > len(lines)


def read_libsvm(text: Text, sparse: bool = False) -> Sheet:
    """Column 1 is the label. Feature 3 is called "x3", whether the file counts from 0 or 1."""
    from scipy.sparse import csr_array
    from sklearn.datasets import load_svmlight_file

    lines = [_content(line) for line in text.lines()]
    X, y = load_svmlight_file(io.BytesIO("\n".join(lines).encode()), zero_based=True)
    first = 0 if (X.indices == 0).any() else 1
    features = SparseFeatures(csr_array(X)[:, first:], first)
    # A gap needs the treatment that columns get.
    if kept := sparse and stays_sparse(*X.shape) and np.isfinite(X.data).all():
        columns = make_columns(["label"], [y])
    else:
        check_shape(*X.shape)
        columns = make_columns(["label", *features.names], [y, *features.X.toarray().T])
    places = [place for place, line in enumerate(lines, start=1) if line]
    note = f"Read as LIBSVM, with indices from {first}; absent entries are zeros."
    return Sheet(
        columns,
        places,
        [note],
        label=columns[0],
        omits_zeros=True,
        sparse=features if kept else None,
    )


def _content(line: str) -> str:
    return line.partition("#")[0].strip()
