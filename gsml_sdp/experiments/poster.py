"""The page with the figures of Kunapuli and Shavlik's poster."""

from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from gsml_sdp.comparisons import Pairs, Triplets
from gsml_sdp.errors import ConvergenceWarning, quietly
from gsml_sdp.experiments.pages import POSTER, picture, write_page
from gsml_sdp.io.display import Rows, markdown_table
from gsml_sdp.models import PairMarginModel
from gsml_sdp.parts.losses import LOSSES
from gsml_sdp.plots.figures import new_figure
from gsml_sdp.solving.stopping import solve_or_stop
from gsml_sdp.synthetic import four_classes
from gsml_solvers.linalg.rank_one import rank_one_update
from gsml_solvers.methods.mirror_descent import MirrorDescent, Stream
from gsml_solvers.operators.listed import Listed

_DIVERGENCES = {"frobenius": "Frobenius", "von_neumann": "von Neumann", "burg": "Burg"}
_EXAMPLES = (("frobenius", "hinge"), ("von_neumann", "logistic"), ("burg", "logistic"))
_TRIPLETS, _GAMMA, _EPOCHS = 300, 10.0, 200
_RHO, _HORIZONS = 0.01, (125, 500, 2000, 8000, 32000)
_LIPSCHITZ_LOSSES = ("hinge", "logistic")


def write_poster(out: Path, command: str) -> dict[str, Any]:
    """Write poster.md and its four pictures in `out`, and return its figures."""
    secular_figure, secular = _secular_equation()
    example_figure, example = _example()
    regret_figure, regret = _regret()
    blocks = [
        f"The figures of {POSTER}, drawn with this toolkit. The poster gives no data or "
        "settings, so those here are ours.",
        "## The losses",
        picture(_losses(), out / "poster-losses.png", "The four losses against distance"),
        "Each is a function of the margin y (mu - d), with d the squared distance and y = +1 for a "
        "similar pair. The squared hinge is the poster's modified least squares.",
        "## The secular equation",
        picture(secular_figure, out / "poster-secular.png", "The secular function and its roots"),
        "The eigenvalues of M + alpha uu' are the roots of f(x) = 1 - alpha sum t_i^2 / (x - "
        "lambda_i), with t = V'u. The dots come from `rank_one_update`. They "
        f"{'interleave' if secular['interleaved'] else '**do not** interleave'} with M's own, and "
        f"differ from `numpy.linalg.eigvalsh` by at most {secular['error']:.1e}.",
        "## The ten-dimensional example",
        f"Four classes lie in a plane, beside eight columns of noise. COMID learns from "
        f"{2 * _TRIPLETS} pairs, one at a time by the poster's rank-one update (`one_pair=True`), "
        f"with gamma = {_GAMMA:g}, for at most {_EPOCHS} epochs.",
        picture(example_figure, out / "poster-example.png", "The data, before and after learning"),
        markdown_table(
            example,
            {"divergence": "{}", "loss": "{}", "trace_in_plane": "{:.2%}", "rank": "{}"}
            | {"exact_rank": "{}", "error": "{:.1e}", "gap": "{:.1e}", "status": "{}"},
        ),
        "*Trace in plane* is the share of tr M on the two informative columns. *Exact rank* and "
        "*error* refer to the optimum, from an exact solver; *gap* is COMID's own certificate.",
        "## Regret",
        f"Pairs from the same data arrive one at a time, with rho = {_RHO:g} and the default "
        "step. Regret is the summed regularised loss, each term taken before its step, less a "
        "certified lower bound on that of the best fixed metric for the same T pairs. The poster "
        "claims O(sqrt T) for a Lipschitz loss, so regret / sqrt T should stay bounded.",
        picture(regret_figure, out / "poster-regret.png", "Regret over the root of T"),
        markdown_table(
            [{**row, **row["regret_over_root_T"]} for row in regret],
            {"divergence": "{}", "loss": "{}"} | dict.fromkeys(map(str, _HORIZONS), "{:.2f}"),
        ),
        "Each column is regret / sqrt T at that T.",
    ]
    write_page(out / "poster.md", "The poster's figures", command, blocks)
    return {"secular": secular, "example": example, "regret": regret}


def _losses() -> Figure:
    figure, distances = new_figure((9.6, 3.0)), np.linspace(0, 6, 241)
    similar, dissimilar, widths = figure.subplots(1, 3, sharey=True)
    for name, loss in LOSSES.items():
        similar.plot(distances, loss.value(3 - distances), label=name.replace("_", " "))
        dissimilar.plot(distances, loss.value(distances - 3))
    for mu, style in zip((1, 2, 3, 4), (":", "-.", "-", "--"), strict=True):
        values = LOSSES["exponential"].value(mu - distances)
        widths.plot(distances, values, style, color="C2", label=rf"$\mu = {mu}$")
    similar.set(title=r"similar, $\mu = 3$", ylabel="loss", ylim=(-0.1, 5))
    dissimilar.set_title(r"dissimilar, $\mu = 3$")
    widths.set_title("similar, exponential loss")
    for ax in (similar, widths):
        ax.legend(fontsize="small")
    figure.supxlabel("squared distance", fontsize="medium")
    return figure


def _secular_equation() -> tuple[Figure, dict[str, Any]]:
    old, alpha, t = np.arange(1.0, 7.0), 0.5, np.array([0.7, 0.5, 0.8, 0.6, 0.7, 0.9])
    new, _ = rank_one_update(old, np.eye(len(old)), alpha, t)
    figure = new_figure((6.4, 3.2))
    ax = figure.subplots()
    for ends in pairwise([0.0, *old, 8.5]):
        x = np.linspace(ends[0], ends[1], 200)[1:-1]
        ax.plot(x, 1 - alpha * np.sum(t**2 / (x[:, None] - old), axis=1), color="C0")
    ax.axhline(0, color="black", linewidth=0.6)
    ax.vlines(old, -4, 5, "grey", "dotted", label="eigenvalues of $M$")
    ax.plot(new, np.zeros(len(new)), "o", color="C3", label=r"of $M + \alpha uu'$")
    ax.set(xlabel="x", ylabel="f(x)", xlim=(0, 8.5), ylim=(-4, 5))
    ax.legend(fontsize="small", loc="upper right")
    error = np.abs(new - np.linalg.eigvalsh(np.diag(old) + alpha * np.outer(t, t))).max()
    interleaved = (old < new).all() and (new[:-1] < old[1:]).all()
    return figure, {"error": float(error), "interleaved": bool(interleaved)}


def _example() -> tuple[Figure, Rows]:
    X, y = four_classes(random_state=0)
    data, rows = Triplets.random(X, y, _TRIPLETS, random_state=0), []
    views = {"input (principal components)": np.cov(X.T)}
    for divergence, loss in _EXAMPLES:
        model = PairMarginModel(_GAMMA, loss)
        with quietly(ConvergenceWarning):  # The table gives the status.
            result = solve_or_stop(
                model, data, MirrorDescent(divergence, one_pair=True), max_iter=_EPOCHS
            )
        exact = solve_or_stop(model, data)
        views[f"{_DIVERGENCES[divergence]}, {loss}"] = result.W
        rows.append(
            {"divergence": _DIVERGENCES[divergence], "loss": loss}
            | {"trace_in_plane": np.trace(result.W[:2, :2]) / np.trace(result.W)}
            | {"rank": result.rank, "exact_rank": exact.rank}
            | {"error": result.objective / exact.objective - 1}
            | {"gap": result.gap, "status": str(result.status)}
        )
    figure = new_figure((10.0, 4.0))
    grid = figure.subplots(2, len(views), sharex="col", height_ratios=(2.4, 1))
    for (plane, line), (title, matrix) in zip(grid.T, views.items(), strict=True):
        first, second = np.linalg.eigh(matrix)[1][:, [-1, -2]].T @ X.T
        for label in np.unique(y):
            plane.scatter(first[y == label], second[y == label], s=8)
            line.scatter(first[y == label], y[y == label], s=30, marker="|", linewidths=0.7)
        plane.set_title(title, fontsize="medium")
        line.set(xlabel="top eigenvector", yticks=[], ymargin=0.2)
    grid[0, 0].set_ylabel("second eigenvector")
    grid[1, 0].set_ylabel("class")
    return figure, rows


def _regret() -> tuple[Figure, Rows]:
    X, y = four_classes(random_state=0)
    random = np.random.default_rng(0)
    drawn = Triplets.random(X, y, _HORIZONS[-1], random).to_pairs()
    order = random.permutation(len(drawn))[: _HORIZONS[-1]]
    pairs = Pairs(X, drawn.indices[order], drawn.labels[order])
    arriving = Listed.of_pairs(X, pairs.indices, pairs.labels.astype(float))
    horizons, rows, figure = np.array(_HORIZONS), [], new_figure((8.0, 3.0))
    for ax, loss in zip(figure.subplots(1, 2, sharey=True), _LIPSCHITZ_LOSSES, strict=True):
        best = [_best_fixed(pairs, T, loss) for T in horizons]
        for divergence, name in _DIVERGENCES.items():
            suffered = Stream(X.shape[1], divergence, loss, _RHO).update(arriving).cumsum()
            scaled = (suffered[horizons - 1] - best) / np.sqrt(horizons)
            ax.plot(horizons, scaled, marker="o", markersize=4, label=name)
            by_horizon = dict(zip(map(str, horizons), scaled.tolist(), strict=True))
            rows.append({"divergence": name, "loss": loss, "regret_over_root_T": by_horizon})
        ax.axhline(0, color="black", linewidth=0.6)
        ax.set(title=f"{loss} loss", xscale="log", xlabel="pairs seen, T")
    figure.axes[0].set_ylabel(r"regret / $\sqrt{T}$")
    figure.axes[-1].legend(fontsize="small")
    return figure, rows


def _best_fixed(pairs: Pairs, T: int, loss: str) -> float:
    """A lower bound on the least summed loss of any one metric, over the first T pairs."""
    seen = Pairs(pairs.X, pairs.indices[:T], pairs.labels[:T])
    return solve_or_stop(PairMarginModel(_RHO * T, loss), seen).lower_bound
