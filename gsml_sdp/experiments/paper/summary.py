"""Means, deviations and t-tests over the splits of a sweep."""

from statistics import mode
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from gsml_sdp.experiments.paper.printed import PRINTED

SIGNIFICANCE = 0.05


class Lead(NamedTuple):
    """One method's mean less another's, and the two-sided p of a paired t-test, if it has one."""

    difference: float
    p: float | None = None

    def __str__(self) -> str:
        if self.p is None:
            return f"{self.difference:+.2f}"
        return f"{self.difference:+.2f} ({'p < 0.001' if self.p < 1e-3 else f'p = {self.p:.3f}'})"


class Summary:
    """The `cells` that `sweep` returned, with the `sets`, `methods` and `splits` in them.

    `means` has a row for each set and method. Its `gamma` is the one most often chosen.
    """

    def __init__(self, cells: pd.DataFrame) -> None:
        self.cells = cells
        self.sets: list[str] = list(cells["data"].unique())
        self.methods: list[str] = list(cells["method"].unique())
        self.splits: int = cells["split"].nunique()
        self.means = cells.groupby(["data", "method"], sort=False).agg(
            accuracy=("accuracy", "mean"),
            deviation=("accuracy", "std"),
            dimensions=("dimensions", "mean"),
            features=("features", "first"),
            gamma=("gamma", mode),
        )
        self.means["printed"] = PRINTED["accuracy"]

    def lead(self, data: str, method: str, other: str, column: str = "accuracy") -> Lead:
        by_split = self.cells[self.cells["data"] == data].set_index(["method", "split"])[column]
        differences = by_split[method] - by_split[other]
        mean = float(differences.mean())
        if self.splits < 2:
            return Lead(mean)
        if np.ptp(differences) < 1e-9:  # With no spread t is infinite, or 0 / 0.
            return Lead(mean, float(abs(mean) < 1e-9))
        return Lead(mean, float(stats.ttest_1samp(differences, 0).pvalue))
