"""The paper's Figure 2."""

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from gsml_sdp.experiments.paper.protocol import METHODS
from gsml_sdp.experiments.paper.summary import Summary
from gsml_sdp.plots.figures import new_figure


def figure_2(summary: Summary) -> Figure:
    """A column for each set: test error above, with the printed values, and dimensions below."""
    names = [METHODS[method] for method in summary.methods]
    colours = [f"C{list(METHODS).index(method)}" for method in summary.methods]
    figure = new_figure((0.8 + 1.7 * len(summary.sets), 5.2))
    grid = figure.subplots(2, len(summary.sets), sharex=True, squeeze=False)
    for (errors, dimensions), (data, means) in zip(
        grid.T, summary.means.groupby("data", sort=False), strict=True
    ):
        errors.bar(
            names,
            100 - means["accuracy"],
            yerr=means["deviation"].fillna(0),
            color=colours,
            error_kw={"elinewidth": 0.8},
        )
        errors.plot(names, 100 - means["printed"], "kD", mfc="white", markersize=5)
        errors.set(title=data, ylim=(0, None))
        dimensions.bar(names, means["dimensions"], color=colours)
        dimensions.set_ylim(0, 1.05 * means["features"].max())
        dimensions.yaxis.set_major_locator(MaxNLocator(5, integer=True))
        dimensions.tick_params("x", rotation=90)
    grid[0, 0].set_ylabel("test error (%)")
    grid[1, 0].set_ylabel("dimensions")
    return figure
