"""CVXPY's solve, less its warnings: silencing those would change the whole process's filters."""

from typing import Any

import cvxpy as cp

_SCS_INTERRUPTED = -5  # SCS catches Ctrl-C itself, and CVXPY reports that as any other failure


def solve_quietly(
    program: cp.Problem, solver: str, options: dict[str, Any], warm_start: bool = False
) -> tuple[str, int]:
    """Give the variables their values, if there are any. Returns the status and the iterations."""
    data, chain, inverse = program.get_problem_data(solver, solver_opts=options)
    raw = chain.solve_via_data(program, data, warm_start, False, options)
    if solver == "SCS" and raw["info"]["status_val"] == _SCS_INTERRUPTED:
        raise KeyboardInterrupt
    solution = chain.invert(raw, inverse)
    if solution.status in cp.settings.SOLUTION_PRESENT and solution.primal_vars:
        program.unpack(solution)
    return solution.status, solution.attr.get(cp.settings.NUM_ITERS) or 0
