"""The import paths that pickles of released versions name, each mapped to today's."""

import sys
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

from gsml_solvers.core import history, metric

_RESULTS = {"Record": __name__, "Result": "gsml_sdp.result", "Status": history.__name__}
_ESTIMATORS = "gsml_sdp.estimators"
_MOVED = {
    f"{_ESTIMATORS}.cross_validated": {"GSMLCV": _ESTIMATORS},
    f"{_ESTIMATORS}.online": {
        "PairStream": f"{_ESTIMATORS}.stream",
        "ResumedStream": f"{_ESTIMATORS}.released",
    },
    f"{_ESTIMATORS}.pair_learners": dict.fromkeys(
        ["PairwiseSVM", "SparseRCA", "SparseXing"], _ESTIMATORS
    ),
    f"{_ESTIMATORS}.triplet_learners": dict.fromkeys(["DRanking", "GSML"], _ESTIMATORS),
    "gsml_sdp.proof": {},
    "gsml_sdp.proof.prove": {"Proof": "gsml_sdp.validation.proof.prove"},
    "gsml_sdp.routes": {},
    "gsml_sdp.routes.path": {"GammaPath": "gsml_sdp.solving.path"},
    "gsml_solvers.metric": {"Iterate": "gsml_solvers.core.metric", "Metric": __name__},
    "gsml_solvers.methods.low_rank.control": {"Stiffness": __name__},
    "gsml_solvers.problems": {},
    "gsml_solvers.problems.basis": {"Composed": __name__},
    "gsml_solvers.result": _RESULTS,
    "gsml_solvers.core.result": _RESULTS,
}

Stiffness = float  # the low-rank solver's `state`, which a warm start now does without


class Record:
    """Once a tuple of five values."""

    def __new__(cls, *values: Any) -> Any:
        return history.Record(*values)


class Metric:
    """Once one class with three fields. Unpickling makes it whichever of today's two it was."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        factor, negative, entries = state["factor"], state["negative"], state["entries"]
        if negative is not None:
            entries = factor.T @ factor - negative.T @ negative
        vars(self).update(factor=factor, entries=entries)
        self.__class__ = metric.Factored if entries is None else metric.Explicit  # type: ignore[assignment]


class Composed(Metric):
    """SCML's metric, as weights on a basis."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        factor = (
            metric.Factored(state["basis"] * state["weights"][:, None] ** 0.5).principal().factor
        )
        super().__setstate__({"factor": factor, "negative": None, "entries": None})


class Duals(tuple):
    """A solver's guess for a warm start, which becomes an empty one."""


def _look_up(homes: dict[str, str], name: str) -> Any:
    if name not in homes:
        raise AttributeError(name)
    return getattr(import_module(homes[name]), name)


def keep_old_paths() -> None:
    vars(metric)["Duals"] = Duals
    for path, homes in _MOVED.items():
        module = sys.modules.setdefault(path, ModuleType(path))
        vars(module)["__getattr__"] = partial(_look_up, homes)
