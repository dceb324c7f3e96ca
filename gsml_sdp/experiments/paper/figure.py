"""The paper's Figure 2."""

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from gsml_sdp.experiments.paper.printed import PRINTED
from gsml_sdp.experiments.paper.protocol import METHODS
from gsml_sdp.experiments.paper.summary import Summary
from gsml_sdp.plots.figures import new_figure


def figure_2(summary: Summary) -> Figure:
    """A column for each set: test error above, with the printed values, and dimensions below."""
    methods, places = summary.methods, range(len(summary.methods))
    colours = [f"C{list(METHODS).index(method)}" for method in methods]
    figure = new_figure((0.8 + 1.7 * len(summary.sets), 5.2))
    grid = figure.subplots(2, len(summary.sets), sharex=True, squeeze=False)
    for (errors, dimensions), data in zip(grid.T, summary.sets, strict=True):
        errors.bar(
            places,
            [100 - summary.mean(data, method) for method in methods],
            yerr=[summary.deviation(data, method) or 0.0 for method in methods],
            color=colours,
            error_kw={"elinewidth": 0.8},
        )
        for place, method in enumerate(methods):
            if (data, method) in PRINTED:
                errors.plot(place, 100 - PRINTED[data, method][0], "kD", mfc="white", markersize=5)
        errors.set(title=data, ylim=(0, None))
        dimensions.bar(
            places, [summary.mean(data, m, "dimensions") for m in methods], color=colours
        )
        dimensions.set_ylim(0, 1.05 * summary.features(data))
        dimensions.yaxis.set_major_locator(MaxNLocator(5, integer=True))
        dimensions.set_xticks(places, [METHODS[method] for method in methods], rotation=90)
    grid[0, 0].set_ylabel("test error (%)")
    grid[1, 0].set_ylabel("dimensions")
    return figure
