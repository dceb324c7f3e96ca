"""Making and saving figures."""

import os
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatterSciNotation, LogLocator, NullFormatter, StrMethodFormatter

from gsml_sdp.io.writing import atomic_path

_SIZE = (6.4, 4.0)


def axes_or_new(ax: Axes | None) -> Axes:
    """The given axes, or those of a new pyplot figure, which a notebook will show."""
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    return plt.subplots(figsize=_SIZE, layout="constrained")[1]


def new_figure(size: tuple[float, float] = _SIZE) -> Figure:
    """A figure bound for a file. It needs no display, and pyplot does not hold on to it."""
    return Figure(figsize=size, layout="constrained")


def new_axes() -> Axes:
    return new_figure().subplots()


def save_figure(drawn: Axes | Figure, path: str | os.PathLike[str]) -> None:
    """Write atomically, in the format that the suffix names; PNG if there is none."""
    figure: Any = drawn.figure  # a figure is its own
    suffix = os.path.splitext(path)[1].lstrip(".") or "png"
    with atomic_path(path) as temporary:
        figure.savefig(temporary, dpi=110, format=suffix)


def tidy_log_ticks(ax: Axes) -> None:
    """Within a decade or so, matplotlib labels minor ticks at a length that makes them collide."""
    for axis in (ax.xaxis, ax.yaxis):
        if axis.get_scale() != "log":
            continue
        low, high = axis.get_view_interval()
        short = high < 100 * low
        axis.set_minor_formatter(NullFormatter())
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if short else (1,)))
        axis.set_major_formatter(
            StrMethodFormatter("{x:g}") if short else LogFormatterSciNotation()
        )


def plain(text: object) -> str:
    """A user's text, which matplotlib must not read as a formula."""
    return str(text).replace("$", r"\$")
