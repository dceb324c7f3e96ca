"""What users pass as y: classes, the mark of an unlabelled row, and pairs' own two labels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import column_or_1d

from gsml_sdp.errors import warn
from gsml_solvers.threads import one_at_a_time

SIGNS = np.array([-1, 1])


def read_classes(y: Any, count: int, marker: Any) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """The labels of the labelled rows, and which rows those are."""
    import pandas as pd

    if isinstance(y, list | tuple) and len(set(map(type, y))) > 1:
        y = np.array(y, dtype=object)  # NumPy would turn -1 and NaN among strings into text
    with one_at_a_time:
        y = column_or_1d(np.asarray(y), warn=True)
    if len(y) != count:
        raise ValueError(f"y has {len(y)} labels for {count} samples")
    labelled = ~is_marked(y, marker)
    if (missing := pd.isna(y) & labelled).any():
        raise ValueError(
            f"y has a missing label (NaN or None) at row {missing.argmax()}; "
            "if such rows are unlabelled, pass unlabelled=np.nan"
        )
    return y[labelled], labelled


def is_marked(y: NDArray[Any], marker: Any) -> NDArray[np.bool_]:
    """Where y is the marker. An array of text holds -1 as "-1", and NaN as "nan"."""
    import pandas as pd

    if marker is None:
        return np.zeros(len(y), dtype=bool)
    with one_at_a_time:
        labels = pd.Series(y, dtype=object)
        if pd.isna(marker):
            return (labels.isna() | (labels == "nan")).to_numpy()
        same, number = labels == marker, pd.to_numeric(marker, errors="coerce")
        return (same | (pd.to_numeric(labels, errors="coerce") == number)).to_numpy()


def check_not_a_quantity(y: NDArray[Any], *, whole_table: bool) -> None:
    """Whole numbers may be the IDs of many small classes, so they get only a warning."""
    if y.dtype.kind not in "iuf":
        return
    sizes = np.unique(y, return_counts=True)[1]
    if len(sizes) <= max(len(y) / 4, 10):
        return
    advice = "for a regression target, use AutoMetric or GSML with target='continuous'"
    if (y != y.round()).any():
        raise ValueError(f"y looks continuous, but must hold class labels; {advice}")
    if whole_table and (single := np.count_nonzero(sizes == 1)) > len(sizes) / 5:
        warn(
            f"y is read as {len(sizes)} classes of {len(y)} rows, {single} of them with one "
            f"member, and their order is ignored; {advice}",
            stacklevel=5,
        )


def own_pair_labels(y: Any, earlier: NDArray[Any] = SIGNS) -> NDArray[Any]:
    """The caller's labels for a dissimilar and a similar pair, given valid ones."""
    if y is None:
        return earlier
    y = np.array(np.asarray(y).tolist())
    if y.dtype == bool or (y == 0).any():
        return np.array([0, 1]).astype(bool if y.dtype == bool else int)
    return SIGNS if (y == -1).any() else earlier
