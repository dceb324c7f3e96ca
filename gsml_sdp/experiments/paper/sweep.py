"""Every method on every split of every set."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from gsml_sdp.checks import Array
from gsml_sdp.experiments.paper.protocol import Protocol, score_split
from gsml_sdp.io import Table
from gsml_sdp.validation.sweeps.cache import Figures
from gsml_sdp.validation.sweeps.running import run_tasks


def sweep(
    tables: Mapping[str, Table],
    methods: Sequence[str],
    splits: int,
    protocol: Protocol,
    **running: Any,
) -> pd.DataFrame:
    """One row a cell: its data, method and split, the set's `features`, and its scores.

    `running` goes to `run_tasks`.
    """
    cells = list(product(tables, methods, range(splits)))
    tasks = [
        partial(_compute, data, tables[data].X, np.asarray(tables[data].y), method, split, protocol)
        for data, method, split in cells
    ]
    return pd.DataFrame(
        {"data": data, "method": method, "split": split, "features": tables[data].X.shape[1]}
        | score
        for (data, method, split), score in zip(cells, run_tasks(tasks, **running), strict=True)
    )


def _compute(data: str, X: Array, y: Any, method: str, split: int, protocol: Protocol) -> Figures:
    try:
        return score_split(X, y, method, split, protocol)
    except ValueError as error:
        raise ValueError(f"{method} on {data}, split {split}: {error}") from error
