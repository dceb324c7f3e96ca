"""Pictures of solvers at work."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from gsml_sdp import checks
from gsml_sdp.plots.figures import axes_or_new, plain

if TYPE_CHECKING:
    from gsml_sdp.routes.path import GammaPath


def plot_convergence(results: Any, *, x: str = "seconds", ax: Axes | None = None) -> Axes:
    """The certified gap against "seconds" or "iteration", on logarithmic axes.

    `results` is a `Result`, a fitted estimator, a `Comparison`, a list of results, or a dictionary
    from legend labels to results.
    """
    checks.one_of("x", x, ("seconds", "iteration"))
    results = getattr(results, "result_", results)
    if isinstance(results, Mapping):
        named = list(results.items())
    else:
        named = [(r.solver, r) for r in (results if isinstance(results, Iterable) else [results])]
    ax = axes_or_new(ax)
    for name, result in named:
        # The first record is the starting point, which has no place on a logarithmic axis.
        records = [record for record in result.history if record.iteration] or result.history
        positions = [getattr(record, x) or 1 for record in records]
        gaps = np.maximum([record.gap for record in records], 1e-16)
        ax.plot(positions, gaps, marker="o", markersize=5, markevery=[-1], label=plain(name))
    ax.axhline(named[0][1].tol, color="grey", linestyle=":", linewidth=1, label="tolerance")
    ax.set(xscale="log", yscale="log", xlabel=x, ylabel="certified relative gap")
    ax.grid(alpha=0.25)
    ax.legend(fontsize="small")
    return ax


def plot_path(path: GammaPath | Any, *, ax: Axes | None = None) -> Axes:
    """The eigenvalues of W along a `GammaPath` (or a fitted `GSMLCV`'s), with the rank behind."""
    path = getattr(path, "path_", path)
    ax = axes_or_new(ax)
    spectra = np.full((len(path), max(1, *path.ranks)), np.nan)
    for spectrum, result in zip(spectra, path, strict=True):
        spectrum[: result.rank] = np.sum(result.components**2, axis=1)
    ax.plot(path.gammas, spectra, color="C0", marker=".", linewidth=1)
    ax.set(xscale="log", yscale="log", xlabel=r"$\gamma$")
    ax.set_ylabel("eigenvalues of W", color="C0")
    ranks = ax.twinx()
    ranks.fill_between(path.gammas, path.ranks, step="mid", color="C1", alpha=0.2, linewidth=0)
    ranks.set_ylabel("rank", color="C1")
    ranks.set_ylim(bottom=0)
    ranks.yaxis.set_major_locator(MaxNLocator(integer=True))
    return ax
