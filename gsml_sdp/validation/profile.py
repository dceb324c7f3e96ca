"""Performance profiles, of Dolan and Moré's "Benchmarking optimization software with performance
profiles"."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from gsml_sdp import checks

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Descent = Sequence[tuple[float, ...]]  # (iterations, seconds, error) each time the error fell
_COSTS = {"iterations": (0, 1.0), "seconds": (1, 1e-9)}  # the place there, and the least cost


def shares(
    runs: pd.DataFrame, descents: Sequence[Descent], accuracy: float, cost: str
) -> pd.DataFrame:
    """The corners of each solver's staircase, from ratio 1. `runs` goes problem by problem."""
    checks.positive_number("accuracy", accuracy)
    place, least = _COSTS[checks.one_of("cost", cost, _COSTS)]
    solvers = runs["solver"].unique()
    costs = np.full(len(runs), np.inf)
    for row in np.flatnonzero(runs["error"].astype(float) <= accuracy).tolist():
        reached = (step[place] for step in descents[row] if step[-1] <= accuracy)
        costs[row] = max(least, next(reached, runs[cost].iloc[row]))
    table = costs.reshape(-1, len(solvers))
    best = table.min(axis=1, keepdims=True)
    ratios = table / np.where(np.isfinite(best), best, 1.0)
    return pd.DataFrame(
        {"solver": solver, "ratio": ratio, "share": np.mean(own <= ratio)}
        for solver, own in zip(solvers, ratios.T, strict=True)
        for ratio in np.unique(np.append(1.0, own[np.isfinite(own)]))
    )


def plot(corners: pd.DataFrame, accuracy: float, cost: str, ax: Axes | None) -> Axes:
    from gsml_sdp.plots.figures import axes_or_new, plain, tidy_log_ticks

    ax, end = axes_or_new(ax), 2 * corners["ratio"].max()
    lines, names = [], []
    dashes = cycle(["-", "--", "-.", ":"])  # staircases often lie on top of each other
    for solver, own in corners.groupby("solver", sort=False):
        x, y = [*own["ratio"], end], [*own["share"], own["share"].iloc[-1]]
        lines += ax.step(x, y, where="post", linestyle=next(dashes))
        names.append(plain(solver))
    ax.set(xscale="log", xlim=(1, end), ylim=(-0.02, 1.02))
    ax.set_xlabel(f"{cost}, as a multiple of the best solver's")
    ax.set_ylabel(f"share of problems solved to {accuracy:g}")
    tidy_log_ticks(ax)
    ax.grid(alpha=0.25)
    ax.legend(
        lines, names, fontsize="small", loc="upper center", bbox_to_anchor=(0.5, -0.15), ncols=2
    )
    return ax
