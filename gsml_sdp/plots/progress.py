"""Pictures of solvers at work."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from gsml_sdp import checks
from gsml_sdp.plots.figures import axes_or_new, plain, tidy_log_ticks

if TYPE_CHECKING:
    from gsml_sdp.solving.path import GammaPath


def plot_convergence(results: Any, *, x: str = "seconds", ax: Axes | None = None) -> Axes:
    """The certified gap against "seconds" or "iteration", on logarithmic axes.

    `results` is a `Result`, a fitted estimator, a `Comparison`, a list of results, or a dictionary
    from legend labels to results.
    """
    checks.one_of("x", x, ("seconds", "iteration"))
    results = getattr(results, "result_", results)
    if results is None:
        raise ValueError("a stream has no certificate to draw; see plot_regret")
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
    tidy_log_ticks(ax)
    ax.grid(alpha=0.25)
    ax.legend(fontsize="small", loc="lower left")
    return ax


def plot_path(
    path: GammaPath | Any, *, chosen: float | None = None, ax: Axes | None = None
) -> Axes:
    """The eigenvalues of W along a `GammaPath` (or a fitted `GSMLCV`'s), with the rank behind.

    A line marks the gamma `chosen`, by default that of the `GSMLCV`.
    """
    chosen = chosen or getattr(path, "gamma_", None)
    path = getattr(path, "path_", path)
    ax = axes_or_new(ax)
    spectra = np.full((len(path), max(1, *path.ranks)), np.nan)
    for spectrum, result in zip(spectra, path, strict=True):
        factor = result._iterate.metric.factor[
            : result.rank
        ]  # of an indefinite W, its positive part
        spectrum[: len(factor)] = np.sum(factor**2, axis=1)
    order = np.argsort(path.gammas)
    gammas = path.gammas[order]
    ax.plot(gammas, spectra[order], color="C0", marker=".", linewidth=1)
    ax.set(xscale="log", yscale="log" if path.ranks.any() else "linear", xlabel=r"$\gamma$")
    ax.set_ylabel("eigenvalues of W", color="C0")
    if chosen is not None:
        ax.axvline(chosen, color="black", linestyle="--", linewidth=1, label=r"chosen $\gamma$")
        ax.legend(fontsize="small", loc="lower left")
    ranks = ax.twinx()
    ranks.fill_between(gammas, path.ranks[order], step="mid", color="C1", alpha=0.2, linewidth=0)
    ranks.set_ylabel("rank", color="C1")
    ranks.set_ylim(bottom=0)
    ranks.yaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set_zorder(ranks.get_zorder() + 1)
    ax.patch.set_visible(False)
    tidy_log_ticks(ax)
    return ax


def plot_regret(learner: Any, *, n_points: int = 8, ax: Axes | None = None) -> Axes:
    """Average regret against the stream's length T, beside a line that falls as 1 / sqrt(T).

    `learner` is a `COMID(record=True)` after `partial_fit`. Each point costs one batch solve.
    """
    counts, regret = learner.regret(n_points)
    average = regret / counts
    ax = axes_or_new(ax)
    ax.plot(
        counts, average, marker="o", markersize=4, label=f"{learner.divergence}, {learner.loss}"
    )
    guide = np.abs(average[0]) * np.sqrt(counts[0] / counts)
    if not any(line.get_gid() == "guide" for line in ax.lines):
        ax.plot(counts, guide, ":", color="grey", label=r"$1/\sqrt{T}$", gid="guide")
    # A stream can beat every fixed metric, and its regret is then negative.
    positive = all(np.min(line.get_ydata()) > 0 for line in ax.lines)
    ax.set(xscale="log", yscale="log" if positive else "linear")
    ax.set(xlabel="pairs seen, T", ylabel="regret / T")
    tidy_log_ticks(ax)
    ax.grid(alpha=0.25)
    ax.legend(fontsize="small")
    return ax
