"""Convex Mahalanobis metric learning, with a duality gap on every answer."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gsml_sdp.comparisons import Pairs, Triplets

# Names load on first use, so that importing the package costs neither CVXPY nor Numba.
_HOMES = {
    "Pairs": "gsml_sdp.comparisons",
    "Triplets": "gsml_sdp.comparisons",
    "solve": "gsml_sdp.routes.solve",
    "compare": "gsml_sdp.routes.compare",
    "certify": "gsml_sdp.routes.bounds",
    "gamma_max": "gsml_sdp.routes.bounds",
    "ConvergenceWarning": "gsml_sdp.errors",
    "ZeroMetricWarning": "gsml_sdp.errors",
    "Result": "gsml_solvers.result",
    "Status": "gsml_solvers.result",
    "rank_one_update": "gsml_solvers.linalg.rank_one",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
