"""Performance profiles, of Dolan and Moré's "Benchmarking optimization software with performance
profiles"."""

from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from gsml_sdp import checks
from gsml_sdp.plots.figures import axes_or_new, plain, tidy_log_ticks

_LEAST_COSTS = {"iterations": 1.0, "passes": 1e-9, "seconds": 1e-9}


def shares(runs: pd.DataFrame, history: pd.DataFrame, accuracy: float, cost: str) -> pd.DataFrame:
    """The corners of each solver's staircase, from ratio 1. `runs` goes problem by problem."""
    checks.positive_number("accuracy", accuracy)
    least = _LEAST_COSTS[checks.one_of("cost", cost, _LEAST_COSTS)]
    solvers, accurate = runs["solver"].unique(), runs["error"].astype(float) <= accuracy
    records = history[history["error"] <= accuracy].rename(columns={"iteration": "iterations"})
    costs = records.groupby("run")[cost].min().reindex(runs.index).astype(float)
    costs = costs.fillna(runs[cost].astype(float)).clip(least).where(accurate, np.inf)
    if costs.hasnans:
        raise ValueError(f"{runs['solver'][costs.isna()].iloc[0]} does not count its {cost}")
    table = costs.to_numpy().reshape(-1, len(solvers))
    best = table.min(axis=1, keepdims=True)
    ratios = table / np.where(np.isfinite(best), best, 1.0)
    return pd.DataFrame(
        {"solver": solver, "ratio": ratio, "share": np.mean(own <= ratio)}
        for solver, own in zip(solvers, ratios.T, strict=True)
        for ratio in np.unique(np.append(1.0, own[np.isfinite(own)]))
    )


def plot(corners: pd.DataFrame, accuracy: float, cost: str, ax: Axes | None) -> Axes:
    ax, end, lines = axes_or_new(ax), 2 * corners["ratio"].max(), []
    dashes = cycle(["-", "--", "-.", ":"])  # staircases often lie on top of each other
    for _, own in corners.groupby("solver", sort=False):
        x, y = [*own["ratio"], end], [*own["share"], own["share"].iloc[-1]]
        lines += ax.step(x, y, where="post", linestyle=next(dashes))
    ax.set(
        xlabel=f"{cost}, as a multiple of the best solver's",
        ylabel=f"share of problems solved to {accuracy:g}",
        xscale="log",
        xlim=(1, end),
        ylim=(-0.02, 1.02),
    )
    tidy_log_ticks(ax)
    ax.grid(alpha=0.25)
    ax.legend(
        lines,
        [plain(solver) for solver in corners["solver"].unique()],
        fontsize="small",
        ncols=2,
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        borderaxespad=4.5,  # in units of the font, so it clears the axis label at any height
    )
    return ax
