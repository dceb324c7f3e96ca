"""Pictures of solvers at work."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes

from gsml_sdp import checks
from gsml_sdp.plots.figures import axes_or_new, plain, tidy_log_ticks

if TYPE_CHECKING:
    from gsml_sdp.solving.path import GammaPath

_AT_ZERO = {"seconds": 1e-6, "iteration": 1, "passes": 1e-3}  # a logarithmic axis has no zero


def plot_convergence(
    results: Any, *, x: str = "seconds", y: str = "gap", optimum: Any = None, ax: Axes | None = None
) -> Axes:
    """The progress of solvers, on logarithmic axes.

    Parameters
    ----------
    results
        A `Result`, a fitted estimator, a `Comparison`, a list of results, or a dictionary from
        legend labels to results.
    x : {"seconds", "iteration", "passes"}
        Seconds are those of each solver's own work. Passes are over the comparisons, and the
        legend names any solver that does not count them.
    y : {"gap", "error"}
        The certified gap, or (objective - optimum) / abs(optimum). The error is bold for the best
        point so far, and faint for each iterate.
    optimum : float or Result, optional
        For the error. By default it is the best lower bound among `results`.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default, in a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from gsml_sdp import Triplets, solve
    >>> from gsml_sdp.models import GSMLModel
    >>> from gsml_sdp.plots import plot_convergence
    >>> result = solve(GSMLModel(1.0), Triplets([[0.0], [1.0], [3.0]], [[0, 1, 2]]))
    >>> plot_convergence(result, x="iteration").get_xlabel()
    'iteration'
    """
    checks.one_of("x", x, _AT_ZERO)
    checks.one_of("y", y, ("gap", "error"))
    results = getattr(results, "result_", results)
    if results is None:
        raise ValueError("a stream has no certificate to draw; see plot_regret")
    if isinstance(results, Mapping):
        named = list(results.items())
    else:
        named = [(r.solver, r) for r in (results if isinstance(results, Iterable) else [results])]
    if all(np.isnan(getattr(result.history[-1], x)) for _, result in named):
        raise ValueError(f"none of these solvers counts its {x}; try x='seconds'")
    if y == "error":
        optimum = _optimum(optimum, [result for _, result in named])
    ax = axes_or_new(ax)
    for name, result in named:
        # The first record is the starting point, which has no place on a logarithmic axis.
        records = [record for record in result.history if record.iteration] or result.history
        positions = [getattr(record, x) or _AT_ZERO[x] for record in records]
        label = plain(name) + " (passes not counted)" * bool(np.isnan(getattr(records[-1], x)))
        heights = np.array([[record.gap for record in records]])
        if y == "error":
            objectives = np.transpose([(r.objective, r.iterate_objective) for r in records])
            heights = (objectives - optimum) / (abs(optimum) or 1.0)
        best, *own = np.maximum(heights, 1e-16)
        (line,) = ax.plot(positions, best, marker="o", markersize=5, markevery=[-1], label=label)
        for errors in own:
            ax.plot(positions, errors, color=line.get_color(), linewidth=0.7, alpha=0.45)
    if y == "gap":
        ax.axhline(named[0][1].tol, color="grey", linestyle=":", linewidth=1, label="tolerance")
    label = "certified relative gap" if y == "gap" else "relative error of the objective"
    ax.set(xscale="log", yscale="log", xlabel=x, ylabel=label)
    tidy_log_ticks(ax)
    ax.grid(alpha=0.25)
    # Given outright, since matplotlib would leave out a name that starts with an underscore.
    lines = [line for line in ax.lines if not str(line.get_label()).startswith("_child")]
    ax.legend(lines, [str(line.get_label()) for line in lines], fontsize="small", loc="lower left")
    return ax


def _optimum(given: Any, results: list[Any]) -> float:
    """From below, so that no error is understated. D-ranking's history is its relaxation's."""
    if isinstance(given, Real) and np.isfinite(float(given)):
        return float(given)
    if given is not None and not hasattr(given, "lower_bound"):
        raise ValueError(f"optimum must be a finite number or a Result, not {given!r}")
    solved = [r.relaxation or r for r in (results if given is None else [given])]
    if not any(result.converged for result in solved):
        raise ValueError("the true error needs the optimum: pass optimum=solve(model, data)")
    return max(result.lower_bound for result in solved)


def plot_path(
    path: GammaPath | Any, *, chosen: float | None = None, ax: Axes | None = None
) -> Axes:
    """The eigenvalues of W against gamma, with the rank behind them.

    Parameters
    ----------
    path
        What `solve_path` returns, or a fitted `GSMLCV`.
    chosen : float, optional
        A gamma to mark with a line; by default, that of the `GSMLCV`.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default, in a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from gsml_sdp import Triplets, solve_path
    >>> from gsml_sdp.models import GSMLModel
    >>> from gsml_sdp.plots import plot_path
    >>> model, data = GSMLModel(1.0), Triplets([[0.0], [1.0], [3.0]], [[0, 1, 2]])
    >>> ax = plot_path(solve_path(model, data, [0.1, 1.0]))
    """
    chosen = chosen or getattr(path, "gamma_", None)
    path = getattr(path, "path_", path)
    ax = axes_or_new(ax)
    spectra = np.full((len(path), max(1, *path.ranks)), np.nan)
    for spectrum, result in zip(spectra, path, strict=True):
        # Of an indefinite W, that of its positive part.
        factor = result._iterate.metric.factor[: result.rank]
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
    ranks.locator_params(axis="y", integer=True)
    ax.set_zorder(ranks.get_zorder() + 1)
    ax.patch.set_visible(False)
    tidy_log_ticks(ax)
    return ax


def plot_regret(learner: Any, *, n_points: int = 8, ax: Axes | None = None) -> Axes:
    """Average regret against the stream's length T, beside a line that falls as 1 / sqrt(T).

    Parameters
    ----------
    learner : COMID
        One made with ``record=True``, after `partial_fit`.
    n_points : int
        The lengths at which to measure. Each costs one batch solve.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default, in a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from gsml_sdp import COMID
    >>> from gsml_sdp.synthetic import four_classes
    >>> from gsml_sdp.plots import plot_regret
    >>> learner = COMID(record=True).partial_fit(*four_classes(40, 0, random_state=0))
    >>> plot_regret(learner, n_points=2).get_ylabel()
    'regret / T'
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
