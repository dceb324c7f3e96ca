"""One solver on one problem, and how its figures stand against the exact ones."""

import math
from typing import Any

from gsml_sdp.comparisons import Data
from gsml_sdp.errors import ZeroMetricWarning, quietly
from gsml_sdp.models import Model
from gsml_sdp.solving.choice import Solver, choose
from gsml_sdp.solving.preparation import prepare
from gsml_sdp.solving.solve import Options
from gsml_sdp.solving.stopping import compare_or_stop
from gsml_sdp.validation.sweeps.cache import Figures
from gsml_solvers.core.history import relative_gap

REFUSED, FAILED, VIOLATED, MISSED, PASSED = "refused", "failed", "violated", "missed", "passed"
MEASURES = ["objective", "lower_bound", "gap", "rank", "iterations", "passes", "seconds"]
MEASURES += ["certificate_seconds"]
_ROUNDING = 1e-9  # by this share, two true bounds may seem to cross


def run(model: Model, data: Data, solver: Solver, options: Options) -> Figures:
    try:
        prepared = prepare(model, data)
        try:
            choose(solver, prepared, options.memory_limit or math.inf)
        except ValueError as refusal:
            return {"status": REFUSED, "note": str(refusal)}
        with quietly(ZeroMetricWarning):
            (result,) = compare_or_stop(model, data, [solver], **vars(options))
    except Exception as error:  # one solver's fault must not cost the other runs
        return {"status": FAILED, "note": f"{type(error).__name__}: {error}"}
    own = result.relaxation or result
    measures = {name: float(getattr(own, name)) for name in MEASURES}
    history = {name: column.tolist() for name, column in own.to_frame().items()}
    return measures | {"status": str(own.status), "history": history}


def error_of(objective: float, exact: Figures) -> float:
    """The relative excess over the exact solve's lower bound, so never less than the true one.

    A model without a certificate has only that solve's objective to go by.
    """
    least = exact["objective" if exact["status"] == "unproven" else "lower_bound"]
    if objective <= least:
        return 0.0
    size = min(abs(least), abs(exact["objective"]))
    return (objective - least) / size if 0 < size < math.inf else math.inf


def judged(found: Figures, exact: Figures, accuracy: float | None) -> dict[str, Any]:
    """A row of the table, from `optimum` on."""
    if found["status"] in (REFUSED, FAILED):
        return found | {"outcome": found["status"]}
    row = {name: found[name] for name in (*MEASURES, "status")} | {"outcome": PASSED, "note": ""}
    if "objective" not in exact:
        return row | {"outcome": FAILED, "note": f"no exact optimum: {exact['note']}"}
    error = error_of(found["objective"], exact)
    row |= {"optimum": exact["objective"], "optimum_gap": exact["gap"], "error": error}
    upper = min(found["objective"], exact["objective"])
    lower = max(found["lower_bound"], exact["lower_bound"])
    if relative_gap(lower, upper) > _ROUNDING:
        note = f"the lower bound {lower:.10g} lies above the objective {upper:.10g}"
        return row | {"outcome": VIOLATED, "note": note}
    if found["history"]["iterate_objective"][-1] == math.inf and row["status"] != "converged":
        note = f"iteration {row['iterations']:.0f} overflowed, or gave no feasible point"
        return row | {"outcome": FAILED, "note": note}
    if accuracy is not None and not error <= accuracy:
        note = f"the error {error:.1e} is above {accuracy:g}"
        if exact["status"] != "unproven" and exact["gap"] > accuracy:
            note += f", but the optimum itself is known only to {exact['gap']:.1e}"
        return row | {"outcome": MISSED, "note": note}
    return row
