"""All the pictures of one fitted estimator."""

from collections.abc import Callable
from functools import partial
from math import ceil
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from gsml_sdp.checks import Array
from gsml_sdp.errors import quietly
from gsml_sdp.models import GSMLModel
from gsml_sdp.plots.figures import new_axes, new_figure, save_figure
from gsml_sdp.plots.metric import plot_embedding, plot_metric, plot_spectrum
from gsml_sdp.plots.progress import plot_convergence, plot_path
from gsml_sdp.solving.stopping import path_or_stop


def is_image(target: Path) -> bool:
    return target.suffix.lower() in (".png", ".pdf", ".svg", ".jpg", ".jpeg")


def check_overview_target(target: Path) -> None:
    if target.is_file() and not is_image(target):
        raise ValueError(f"cannot draw into {target}: it is neither a folder nor an image")


def save_overview(estimator: Any, X: Array, y: Any, target: Path) -> None:
    """Draw into one image if `target` names one, else into a folder."""
    pictures = _pictures(estimator, X, y)
    if is_image(target):
        rows = ceil(len(pictures) / 2)
        figure = new_figure((12.0, 4.2 * rows))
        panels = figure.subfigures(rows, 2, squeeze=False).flat
        for draw, panel in zip(pictures.values(), panels, strict=False):
            draw(ax=panel.subplots())
        save_figure(figure, target)
    else:
        target.mkdir(exist_ok=True)
        for name, draw in pictures.items():
            save_figure(draw(ax=new_axes()), target / f"{name}.png")


def _pictures(estimator: Any, X: Array, y: Any) -> dict[str, Callable[..., Axes]]:
    if estimator._continuous and y is not None:  # a colour for each fifth of the rows
        y = pd.qcut(y, 5, duplicates="drop").astype(str)
    points = pd.DataFrame(X, columns=getattr(estimator, "feature_names_in_", None))
    pictures: dict[str, Callable[..., Axes]] = {
        "embedding": partial(plot_embedding, estimator, points, y),
        "spectrum": partial(plot_spectrum, estimator),
        "metric": partial(plot_metric, estimator),
        "convergence": partial(plot_convergence, estimator, x="iteration"),
    }
    if not estimator.rank_:
        del pictures["embedding"]
    elif hasattr(estimator, "path_"):
        pictures["path"] = partial(plot_path, estimator)
    elif isinstance(estimator.model_, GSMLModel) and estimator.result_.converged:
        with quietly(UserWarning):
            path = path_or_stop(estimator.model_, estimator.data_, 12, tol=1e-2)
        pictures["path"] = partial(plot_path, path, chosen=estimator.gamma_)
    return pictures
