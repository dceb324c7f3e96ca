"""What users pass as y: classes, the mark of an unlabelled row, and answers about tuples."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from sklearn.utils.validation import column_or_1d

from gsml_sdp.checks import Points
from gsml_sdp.estimators.rows import Rows
from gsml_solvers.threads import one_at_a_time

_FEW_CLASSES, _MOST_COMPARED = 10, 2000
_CHANCE = 3.0  # standard errors of a correlation
_FOR_REGRESSION = "for regression, use AutoMetric or GSML with target='continuous'"


def read_labels(y: Any, count: int, marker: Any) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """The labels of the rows that do not have the `marker`, and which rows those are."""
    import pandas as pd

    if isinstance(y, list | tuple) and len(set(map(type, y))) > 1:
        y = np.array(y, dtype=object)  # NumPy would turn -1 and NaN among strings into text
    with one_at_a_time:
        y = column_or_1d(np.asarray(y), warn=True)
        if marker is None or _is_auto(marker):
            labelled = np.ones(len(y), bool)
        elif pd.isna(marker):  # an array of text holds NaN as "nan", and -1 as "-1"
            labelled = ~(pd.isna(y) | pd.Series(y).isin(["nan"]).to_numpy())
        else:
            numbers, number = (pd.to_numeric(v, errors="coerce") for v in (pd.Series(y), marker))
            labelled = ~((pd.Series(y) == marker) | (numbers == number)).to_numpy()
    if len(y) != count:
        raise ValueError(f"y has {len(y)} labels for {count} samples")
    if (missing := pd.isna(y) & labelled).any():
        raise ValueError(
            f"y has a missing label (NaN or None) at row {missing.argmax()}; "
            "if such rows are unlabelled, pass unlabelled=np.nan"
        )
    return y[labelled], labelled


def check_classes(y: NDArray[Any], marker: Any, target: str) -> None:
    """Refuse labels that have a second reading, unless the settings choose one."""
    try:
        classes = np.unique(y)
    except TypeError:
        raise ValueError("y mixes labels of different types, such as numbers and text") from None
    if y.dtype.kind == "f" and not np.isfinite(classes).all():
        raise ValueError("y must be finite, but has infinity")
    many = len(classes) > min(max(len(y) / 4, _FEW_CLASSES), 100)
    if y.dtype.kind == "f" and target == "auto" and many and (classes % 1).any():
        raise ValueError(
            f"y looks continuous; {_FOR_REGRESSION}, or pass target='classes' if these are classes"
        )
    if _is_auto(marker) and len(classes) > 2 and classes[0] == -1:
        raise ValueError(
            "y has -1 among its classes, which in scikit-learn marks an unlabelled row; pass "
            "unlabelled=-1 to leave those rows out, or unlabelled=None if -1 is a class"
        )


def check_not_a_quantity(X: Points, y: NDArray[Any]) -> None:
    """Whole numbers may be IDs, or measurements: then some are rare, and near rows have near y."""
    classes, codes, sizes = np.unique(y, return_inverse=True, return_counts=True)
    if y.dtype.kind not in "iuf" or len(classes) <= 2 * _FEW_CLASSES or np.mean(sizes == 1) < 0.05:
        return
    ranks = np.arange(0, len(classes), 1 + len(classes) // _MOST_COMPARED)
    means = csr_array((1 / sizes[codes], (codes, np.arange(len(y)))))[ranks] @ X
    around = Rows(means, ranks).mean(None, 3)
    if np.corrcoef(ranks, around)[0, 1] * np.sqrt(len(ranks)) > _CHANCE:
        raise ValueError(
            f"y has {len(classes)} values, and similar rows have similar ones, so it looks "
            f"continuous; {_FOR_REGRESSION}, or pass target='classes' if these are classes"
        )


def own_pair_labels(y: Any, earlier: Any = (-1, 1)) -> NDArray[Any]:
    """The caller's labels for a dissimilar and a similar pair, given valid ones."""
    y = np.array(np.asarray(y).tolist())
    if y.dtype == bool or (y == 0).any():
        return np.array([0, 1]).astype(bool if y.dtype == bool else int)
    return np.array((-1, 1) if (y == -1).any() else earlier)


def in_order(y: Any, count: int) -> NDArray[np.bool_]:
    """Of the responses to triplets or quadruplets, those that confirm the order given."""
    y = np.ones(count) if y is None else np.asarray(y)
    if y.shape != (count,) or not (y.dtype == bool or set(y.tolist()) <= {1, -1}):
        raise ValueError(
            "the y of triplets or quadruplets must be +1 or True where the first distance is the "
            "smaller, and -1 or False where the second is; weights go in sample_weight"
        )
    return y == 1


def _is_auto(marker: Any) -> bool:
    return isinstance(marker, str) and marker == "auto"  # pandas' NA is neither equal nor unequal
