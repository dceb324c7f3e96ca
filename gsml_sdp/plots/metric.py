"""Pictures of a learned metric, given as a `Result`, a fitted estimator or a matrix W."""

from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from scipy.sparse import issparse

from gsml_sdp import checks
from gsml_sdp.checks import Array
from gsml_sdp.plots.figures import axes_or_new, plain
from gsml_sdp.result import Result
from gsml_solvers.core.history import Status
from gsml_solvers.core.metric import Explicit, Iterate

_MOST_NAMED = 30  # legend entries or tick labels


def plot_embedding(
    learned: Any, X: ArrayLike, y: ArrayLike | None = None, *, ax: Axes | None = None
) -> Axes:
    """The points along the metric's two strongest directions, coloured by `y`.

    A metric of rank one has a single direction; the points are then spread out by row number.

    Parameters
    ----------
    learned : Result, fitted estimator or ndarray of shape (D, D)
        The metric.
    X : array-like of shape (n, D)
        The points.
    y : array-like of shape (n,), optional
        Their classes.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default, in a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from gsml_sdp.plots import plot_embedding
    >>> plot_embedding([[2.0, 1.0], [1.0, 1.0]], [[0, 0], [1, 2]], ["a", "b"]).get_xlabel()
    'direction 1'
    """
    if hasattr(learned, "transform"):
        embedded = learned.transform(X)
    else:
        embedded = checks.points(X) @ _solved(learned).components.T
    embedded = embedded[:, :2].toarray() if issparse(embedded) else np.asarray(embedded)
    if not embedded.shape[1]:
        raise ValueError("the metric is zero, so there is no direction to draw")
    flat = embedded.shape[1] == 1
    across, up = embedded[:, 0], np.arange(len(embedded)) if flat else embedded[:, 1]
    labels = np.zeros(len(embedded), dtype=int) if y is None else np.asarray(y)
    if labels.shape != (len(embedded),):
        raise ValueError(f"y must have one label for each of {len(embedded)} points")
    places, classes = pd.factorize(labels, sort=True, use_na_sentinel=False)
    palette = mpl.colormaps["tab10" if len(classes) <= 10 else "tab20"]
    ax = axes_or_new(ax)
    size = np.clip(7000 / len(embedded), 3, 14)
    for number, label in enumerate(classes):
        rows, colour = places == number, palette(number % palette.N)
        style: dict[str, Any] = {"color": colour, "marker": "o^sx"[number // palette.N % 4]}
        ax.scatter(across[rows], up[rows], s=size, alpha=0.8, label=plain(label), **style)
    ax.set(xlabel="direction 1", ylabel="row (the metric has rank one)" if flat else "direction 2")
    # Long labels collide, so tiny or huge coordinates share one power of ten.
    ax.ticklabel_format(axis="x" if flat else "both", scilimits=(-2, 4), useMathText=True)
    ax.locator_params(axis="x", nbins=6)
    if not flat:
        ax.set_aspect("equal", adjustable="datalim")
    if 1 < len(classes) <= _MOST_NAMED:
        beside: dict[str, Any] = {"loc": "center left", "bbox_to_anchor": (1, 0.5)}
        placing = beside if len(classes) > 4 else {}
        ax.legend(
            fontsize="small",
            ncols=1 + len(classes) // 16,
            markerscale=(14 / size) ** 0.5,
            **placing,
        )
    return ax


def plot_spectrum(learned: Any, *, ax: Axes | None = None) -> Axes:
    """The eigenvalues of W, largest first; of an estimator, on the features as it scaled them.

    Parameters
    ----------
    learned : Result, fitted estimator or ndarray of shape (D, D)
        The metric.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default, in a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from gsml_sdp.plots import plot_spectrum
    >>> plot_spectrum([[1.0, 1.0], [1.0, 1.0]]).get_title()
    'rank 1 of 2'
    """
    W = _matrix(learned)
    values = np.linalg.eigvalsh(W)[::-1]
    ax = axes_or_new(ax)
    ax.bar(np.arange(1, len(W) + 1), values)
    rank = learned.rank_ if hasattr(learned, "transform") else _solved(learned).rank
    ax.set(xlabel="direction", ylabel="eigenvalue of W", title=f"rank {rank} of {len(W)}")
    ax.set_xlim(0.4, len(W) + 0.6)
    ax.locator_params(axis="x", integer=True)
    return ax


def plot_metric(
    learned: Any, feature_names: Sequence[str] | None = None, *, ax: Axes | None = None
) -> Axes:
    """W as a heat map; of an estimator, on the features as it scaled them.

    Parameters
    ----------
    learned : Result, fitted estimator or ndarray of shape (D, D)
        The metric.
    feature_names : list of str, optional
        For the ticks; by default, an estimator's own.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default, in a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from gsml_sdp.plots import plot_metric
    >>> ax = plot_metric([[2.0, 1.0], [1.0, 1.0]], ["height", "weight"])
    """
    W = _matrix(learned)
    if feature_names is None and getattr(learned, "kernel", None) is None:
        feature_names = getattr(learned, "encoded_names_", None)
    if feature_names is not None and len(feature_names) != len(W):
        raise ValueError(f"there are {len(feature_names)} feature names for {len(W)} features")
    ax = axes_or_new(ax)
    limit = np.abs(W).max() or 1.0
    image = ax.imshow(W, cmap="RdBu_r", vmin=-limit, vmax=limit)
    ax.figure.colorbar(image, ax=ax, label="entry of W")
    if feature_names is not None and len(W) <= _MOST_NAMED:
        names = [plain(str(name)[:24]) for name in feature_names]
        ax.set_xticks(range(len(W)), names, rotation=90, fontsize="x-small")
        ax.set_yticks(range(len(W)), names, fontsize="x-small")
    else:
        ax.set(xlabel="feature", ylabel="feature")
        ax.locator_params(integer=True)
    return ax


def _matrix(learned: Any) -> Array:
    if hasattr(learned, "transform"):
        factor = learned.scaled_components_  # sparse, for the plain distance on very many features
        return checks.dense(factor.T @ factor, "the picture needs all the entries of W")
    return np.asarray(_solved(learned).W)


def _solved(learned: Any) -> Any:
    """A result as it is, and a bare matrix with the same `W`, `rank` and `components`."""
    if hasattr(learned, "W") and hasattr(learned, "converged"):
        return learned
    metric = Explicit(checks.symmetric_matrix("W", learned))
    return Result(np.nan, np.nan, Status.UNPROVEN, 0.0, "", 0, 0.0, (), Iterate(metric))
