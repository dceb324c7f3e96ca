"""Which solver takes a problem: by name, by settings object, or by the problem's shape."""

import cvxpy as cp

from gsml_sdp.comparisons import Data
from gsml_sdp.models import Model
from gsml_sdp.reductions import Reduction
from gsml_sdp.solving.conic import Conic
from gsml_solvers.core.method import Method
from gsml_solvers.core.problem import Certifiable, Problem
from gsml_solvers.methods.auto.chain import Chain, interior_point_flops
from gsml_solvers.methods.closed_form import ClosedForm
from gsml_solvers.methods.interior_point import InteriorPoint
from gsml_solvers.methods.low_rank import LowRank
from gsml_solvers.methods.mirror_descent import MirrorDescent
from gsml_solvers.methods.ray_generation import RayGeneration
from gsml_solvers.methods.subgradient import Subgradient
from gsml_solvers.methods.working_set import WorkingSet
from gsml_solvers.regularisers import Entrywise

Solver = str | Method

OWN_SOLVERS: dict[str, Method] = {
    method.name: method
    for method in (
        ClosedForm(),
        InteriorPoint(),
        WorkingSet(),
        LowRank(),
        RayGeneration(),
        Subgradient(),
        MirrorDescent(),
    )
}
CVXPY_SOLVERS = ("clarabel", "scs", "highs")


def choose(
    solver: Solver, model: Model, data: Data, reduction: Reduction, memory_limit: float
) -> Method:
    """The solver asked for, or an error that says why not and names those that would do."""
    if isinstance(solver, str) and solver.lower() == "auto":
        solver = _best_for(reduction.problem)
    method = _named(solver, model, data, reduction)
    reason = _objection(method, reduction.problem, memory_limit)
    if reason is not None:
        able = ", ".join(map(repr, able_solvers(model, data, reduction, memory_limit))) or "none"
        raise ValueError(
            f"solver {method.name!r} cannot take {type(model).__name__}: {reason}. "
            f"Solvers that can: {able}"
        )
    return method


def able_solvers(model: Model, data: Data, reduction: Reduction, memory_limit: float) -> list[str]:
    methods = (_named(name, model, data, reduction) for name in (*OWN_SOLVERS, *CVXPY_SOLVERS))
    return [m.name for m in methods if _objection(m, reduction.problem, memory_limit) is None]


def _named(solver: Solver, model: Model, data: Data, reduction: Reduction) -> Method:
    if not isinstance(solver, str):
        if not isinstance(solver, Method):
            raise TypeError(
                f"solver must be a name, or settings like Subgradient(); not {solver!r}"
            )
        return solver
    name = solver.lower()
    if name in OWN_SOLVERS:
        return OWN_SOLVERS[name]
    if name in CVXPY_SOLVERS or name.upper() in cp.installed_solvers():
        return Conic(name, model, data, reduction)
    known = ["auto", *OWN_SOLVERS, *(installed.lower() for installed in cp.installed_solvers())]
    raise ValueError(f"unknown solver {solver!r}; choose from {', '.join(known)}")


def _objection(method: Method, problem: Certifiable, memory_limit: float) -> str | None:
    if (reason := method.refusal(problem)) is not None:
        return reason
    needed = method.memory(problem) / 1e9
    if needed > memory_limit:
        return (
            f"the problem is too large for it, needing about {needed:,.3g} GB of memory against "
            f"memory_limit={memory_limit:g} (raise that to try anyway)"
        )
    return None


def _best_for(problem: Certifiable) -> Solver:
    if ClosedForm().refusal(problem) is None:
        return "closed_form"
    if isinstance(problem, Problem) and isinstance(problem.regulariser, Entrywise):
        return "ray_generation"
    if LowRank().refusal(problem) is not None:
        return "clarabel"
    if not isinstance(problem, Problem):
        return Chain()
    # Up to here an exact solve costs no more than the low-rank solver's overheads.
    small = interior_point_flops(len(problem.comparisons), problem.dimension) < 6e8
    return "interior_point" if small else Chain()
