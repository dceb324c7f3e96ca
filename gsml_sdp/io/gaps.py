"""Missing feature values: telling of them, and filling them."""

import numpy as np
from numpy.typing import NDArray

from gsml_sdp.io.errors import FileError, counted, listed
from gsml_sdp.io.sheet import Column


def describe_gaps(X: NDArray[np.float64], columns: list[Column]) -> str:
    """Say where `X`, whose columns these are, holds NaN; the empty string if nowhere."""
    gaps = np.isnan(X)
    if not gaps.any():
        return ""
    counts = gaps.sum(axis=0)
    worst_first = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    where = listed((f"{counts[j]} in {columns[j]}" for j in worst_first), 5)
    rows = counted(int(gaps.any(axis=1).sum()), "row")
    return f"{counted(counts.sum(), 'missing cell')} in {rows} ({where})"


def fill_with_medians(X: NDArray[np.float64], columns: list[Column]) -> NDArray[np.float64]:
    gaps = np.isnan(X)
    for j in np.flatnonzero(gaps.all(axis=0)):
        raise FileError(f"{columns[j]} has no value to take a median of")
    return np.where(gaps, np.nanmedian(X, axis=0), X)
