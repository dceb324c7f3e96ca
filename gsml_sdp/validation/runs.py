"""One solver on one problem, and how its figures stand against the exact ones."""

import math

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
_MEASURES = (
    "objective",
    "lower_bound",
    "gap",
    "rank",
    "iterations",
    "passes",
    "seconds",
    "certificate_seconds",
)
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
    measures = {name: float(getattr(own, name)) for name in _MEASURES}
    history = {name: column.tolist() for name, column in own.to_frame().items()}
    return measures | {"status": str(own.status), "history": history}


def _error(objective: float, exact: Figures) -> float:
    """The relative excess over the exact solve's lower bound, so never less than the true one.

    A model without a certificate has only that solve's objective to go by.
    """
    least = exact["objective" if exact["status"] == "unproven" else "lower_bound"]
    if objective <= least:
        return 0.0
    size = min(abs(least), abs(exact["objective"]))
    return (objective - least) / size if 0 < size < math.inf else math.inf


def judged(found: Figures, exact: Figures, accuracy: float | None) -> Figures:
    """A row of the table from `optimum` on, with the run's `history` if it has errors."""
    if found["status"] in (REFUSED, FAILED):
        return found | {"outcome": found["status"]}
    if "objective" not in exact:
        return found | {
            "outcome": FAILED,
            "note": f"no exact optimum: {exact['note']}",
            "history": {},
        }
    outcome, note = _outcome(found, exact, accuracy)
    errors = [_error(objective, exact) for objective in found["history"]["objective"]]
    return found | {
        "optimum": exact["objective"],
        "optimum_gap": exact["gap"],
        "error": _error(found["objective"], exact),
        "outcome": outcome,
        "note": note,
        "history": found["history"] | {"error": errors},
    }


def _outcome(found: Figures, exact: Figures, accuracy: float | None) -> tuple[str, str]:
    upper = min(found["objective"], exact["objective"])
    lower = max(found["lower_bound"], exact["lower_bound"])
    if relative_gap(lower, upper) > _ROUNDING:
        return VIOLATED, f"the lower bound {lower:.10g} lies above the objective {upper:.10g}"
    if found["history"]["iterate_objective"][-1] == math.inf and found["status"] != "converged":
        return FAILED, f"iteration {found['iterations']:.0f} overflowed, or gave no feasible point"
    if accuracy is None or (error := _error(found["objective"], exact)) <= accuracy:
        return PASSED, ""
    note = f"the error {error:.1e} is above {accuracy:g}"
    if exact["status"] != "unproven" and exact["gap"] > accuracy:
        note += f", but the optimum itself is known only to {exact['gap']:.1e}"
    return MISSED, note
