"""Pictures of metrics and solvers. Each takes `ax=` and returns the axes it drew on."""

from gsml_sdp.plots.metric import plot_embedding, plot_metric, plot_spectrum
from gsml_sdp.plots.progress import plot_convergence, plot_path, plot_regret

__all__ = [
    "plot_convergence",
    "plot_embedding",
    "plot_metric",
    "plot_path",
    "plot_regret",
    "plot_spectrum",
]
