"""Convex Mahalanobis metric learning, with a duality gap on every answer."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gsml_sdp.comparisons import Pairs as Pairs
    from gsml_sdp.comparisons import Triplets as Triplets
    from gsml_sdp.errors import ConvergenceWarning as ConvergenceWarning
    from gsml_sdp.errors import ZeroMetricWarning as ZeroMetricWarning
    from gsml_sdp.estimators import COMID as COMID
    from gsml_sdp.estimators import GSML as GSML
    from gsml_sdp.estimators import GSMLCV as GSMLCV
    from gsml_sdp.estimators import LMNN as LMNN
    from gsml_sdp.estimators import SML as SML
    from gsml_sdp.estimators import DRanking as DRanking
    from gsml_sdp.estimators import PairwiseSVM as PairwiseSVM
    from gsml_sdp.estimators import SparseRCA as SparseRCA
    from gsml_sdp.estimators import SparseXing as SparseXing
    from gsml_sdp.model_file import load_model as load_model
    from gsml_sdp.model_file import save_model as save_model
    from gsml_sdp.solving.certify import certify as certify
    from gsml_sdp.solving.compare import compare as compare
    from gsml_sdp.solving.gamma_max import gamma_max as gamma_max
    from gsml_sdp.solving.path import solve_path as solve_path
    from gsml_sdp.solving.solve import solve as solve
    from gsml_solvers.core.result import Result as Result
    from gsml_solvers.core.result import Status as Status
    from gsml_solvers.linalg.rank_one import rank_one_update as rank_one_update
    from gsml_solvers.methods.mirror_descent import MirrorDescent as MirrorDescent
    from gsml_solvers.methods.subgradient import Subgradient as Subgradient

# Names load on first use, so that importing the package costs neither CVXPY nor Numba.
_HOMES = {
    "gsml_sdp.comparisons": ("Pairs", "Quadruplets", "Triplets"),
    "gsml_sdp.errors": ("ConvergenceWarning", "ZeroMetricWarning"),
    "gsml_sdp.estimators": (
        *("GSML", "GSMLCV", "LMNN", "DRanking", "SML"),
        *("PairwiseSVM", "SparseXing", "SparseRCA", "COMID"),
    ),
    "gsml_sdp.model_file": ("load_model", "save_model"),
    "gsml_sdp.solving.certify": ("certify",),
    "gsml_sdp.solving.gamma_max": ("gamma_max",),
    "gsml_sdp.solving.compare": ("compare",),
    "gsml_sdp.solving.path": ("solve_path",),
    "gsml_sdp.solving.solve": ("solve",),
    "gsml_solvers.linalg.rank_one": ("rank_one_update",),
    "gsml_solvers.methods.mirror_descent": ("MirrorDescent",),
    "gsml_solvers.methods.subgradient": ("Subgradient",),
    "gsml_solvers.core.result": ("Result", "Status"),
}
_SUBPACKAGES = ("datasets", "models", "plots", "synthetic", "theory")

__all__ = [name for names in _HOMES.values() for name in names]


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return import_module(f"{__name__}.{name}")
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(home), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_SUBPACKAGES]
