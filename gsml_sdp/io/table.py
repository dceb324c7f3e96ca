"""What reading a data set gives."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gsml_sdp.io.coding import Coding


@dataclass(frozen=True, eq=False)
class Table:
    """A numeric data set, with an account of how it was read.

    Attributes:
        X: Finite features, shape (n, d); a CSR array only if that was asked for.
        y: Classes as integers or strings, shape (n,); None if there is no label column.
        feature_names: The d names. Column 3 of a file without a header is called "x3".
        label: The name of the label column, or None.
        rows: For each row of `X`, its place among the file's data rows, from 0 and increasing.
        n_file_rows: How many data rows the file has, kept or not.
        notes: Sentences for the user: the format, the label, and all that was left out or filled.
        ids: By name, the columns that tell rows apart, each with a cell for every data row.
        coding: What made `X` of the file's columns. None for a named data set.
    """

    X: NDArray[np.float64]
    y: NDArray[Any] | None
    feature_names: tuple[str, ...]
    label: str | None
    rows: NDArray[np.intp]
    n_file_rows: int
    notes: tuple[str, ...]
    ids: dict[str, NDArray[Any]] = field(default_factory=dict)
    coding: Coding | None = None
