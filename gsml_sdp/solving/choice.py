"""Which solver takes a problem: by name, by settings object, or by the problem's shape."""

from collections.abc import Callable, Iterable
from typing import Any

import cvxpy as cp
import numpy as np

from gsml_sdp.solving.conic import Conic
from gsml_sdp.solving.outside import OutsideSolver
from gsml_sdp.solving.preparation import Prepared, Unproven
from gsml_solvers.core.method import Method
from gsml_solvers.methods.auto import WorkingSet, auto
from gsml_solvers.methods.closed_form import ClosedForm
from gsml_solvers.methods.column_generation import ColumnGeneration, RayGeneration
from gsml_solvers.methods.interior_point import InteriorPoint
from gsml_solvers.methods.low_rank import LowRank
from gsml_solvers.methods.mirror_descent import MirrorDescent
from gsml_solvers.methods.newton import Newton
from gsml_solvers.methods.primal_dual import PrimalDual
from gsml_solvers.methods.splitting import Splitting
from gsml_solvers.methods.subgradient import Subgradient

Solver = str | Method | Callable[[Any], Iterable[Any]]

OWN_SOLVERS: dict[str, Method] = {
    method.name: method
    for method in (
        ClosedForm(),
        InteriorPoint(),
        WorkingSet(),
        LowRank(),
        RayGeneration(),
        Splitting(),
        Newton(),
        ColumnGeneration(),
        PrimalDual(),
        Subgradient(),
        MirrorDescent(),
    )
}
CVXPY_SOLVERS = ("clarabel", "scs", "highs")


def choose(
    solver: Solver, prepared: Prepared | Unproven, memory_limit: float, seconds: float = np.inf
) -> Method:
    """The solver asked for, or an error that says why not and names those that would do."""
    if isinstance(solver, str) and solver.lower() == "auto":
        if isinstance(prepared, Prepared):
            solver = auto(prepared.reduction.problem, 1e9 * memory_limit, seconds)
        else:
            solver = "highs" if prepared.program.problem.is_mixed_integer() else "clarabel"
    method = method_of(solver, prepared)
    if (reason := _objection(method, prepared, memory_limit)) is not None:
        able = ", ".join(map(repr, able_solvers(prepared, memory_limit))) or "none"
        raise ValueError(
            f"solver {method.name!r} cannot take {prepared.name}: {reason}. "
            f"Solvers that can: {able}"
        )
    return method


def is_matrix_free(solver: Solver) -> bool:
    if isinstance(solver, str):
        return solver.lower() in ("auto", LowRank.name)
    return isinstance(solver, Method) and solver.matrix_free


def able_solvers(prepared: Prepared | Unproven, memory_limit: float) -> list[str]:
    methods = (method_of(name, prepared) for name in (*OWN_SOLVERS, *CVXPY_SOLVERS))
    return [m.name for m in methods if _objection(m, prepared, memory_limit) is None]


def method_of(solver: Solver, prepared: Prepared | Unproven) -> Method:
    if isinstance(solver, Method):
        return solver
    if callable(solver) and not isinstance(solver, type):
        return OutsideSolver(solver, getattr(prepared, "instance", None))
    if not isinstance(solver, str):
        raise TypeError(
            f"solver must be a name, settings like Subgradient(), or a function; not {solver!r}"
        )
    name = solver.lower()
    if name in OWN_SOLVERS:
        return OWN_SOLVERS[name]
    if name in CVXPY_SOLVERS or name.upper() in cp.installed_solvers():
        return Conic(name, prepared)
    known = ["auto", *OWN_SOLVERS, *(installed.lower() for installed in cp.installed_solvers())]
    raise ValueError(f"unknown solver {solver!r}; choose from {', '.join(known)}")


def _objection(method: Method, prepared: Prepared | Unproven, memory_limit: float) -> str | None:
    if isinstance(prepared, Unproven):
        if isinstance(method, Conic):
            return method.lacks_a_cone()
        return f"only CVXPY's solvers can read {prepared.reason}"
    problem = prepared.reduction.problem if method.presolved else prepared.reduction.original
    if (reason := method.refusal(problem)) is not None:
        return reason
    if problem.matrix_free and not method.matrix_free:
        return "it holds D x D matrices"
    if (needed := method.memory(problem) / 1e9) > memory_limit:
        return (
            f"the problem is too large for it, needing about {needed:,.3g} GB of memory against "
            f"memory_limit={memory_limit:g} (raise that to try anyway)"
        )
    return None
