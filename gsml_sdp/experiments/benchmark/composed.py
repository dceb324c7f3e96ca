"""Models composed from parts, against the conic solvers."""

import time
from functools import partial

import cvxpy as cp
import numpy as np

from gsml_sdp.comparisons import Triplets
from gsml_sdp.cvxpy_calls import solve_quietly
from gsml_sdp.experiments.benchmark.harness import Section, Setup, timed
from gsml_sdp.models import MetricModel
from gsml_sdp.parts import GroupSparse, LogDet
from gsml_sdp.stopping import solve_or_stop

_TOL, _GAMMA, _TRIPLETS = 1e-6, 10.0, 1500
_SCS_ACCURACIES = (1e-5, 1e-6, 1e-7, 1e-8)


def against_conic(setup: Setup) -> Section:
    section = Section(
        "Composed models against CVXPY",
        f"Hinge loss, gamma = {_GAMMA:g}, on {_TRIPLETS:,} random triplets of z-scored data. "
        f"Ours runs to a certified {_TOL:g}. SCS and Clarabel prove nothing: they need only bring "
        "the objective within that share of the optimum, on a vectorised program. SCS is tightened "
        "tenfold at a time from its last answer, and is stopped once it has taken longer than "
        "Clarabel. Errors are relative to our lower bound.",
        {"data": "{}", "penalty": "{}", "solver": "{}", "auto_s": "{:.3f}", "gap": "{:.0e}"}
        | {"clarabel_s": "{:.2f}", "clarabel_error": "{:.0e}", "scs_s": "{:.2f}"}
        | {"scs_error": "{:.0e}", "speed-up": "{:.1f}"},
    )
    for name in setup.available(["iris"] if setup.quick else ["ionosphere", "breast"], section):
        data = setup.triplets(name, "zscore", 200 if setup.quick else _TRIPLETS)
        for penalty in (GroupSparse(), LogDet()):
            model = MetricModel(_GAMMA, penalty=penalty)
            seconds, result = timed(partial(solve_or_stop, model, data, tol=_TOL), patience=2.0)
            optimum = solve_or_stop(model, data, tol=_TOL / 100).lower_bound
            row: dict = {"data": name, "penalty": repr(penalty), "solver": result.solver}
            row |= {"auto_s": seconds, "gap": result.gap}
            row["clarabel_s"], row["clarabel_error"] = _conic(model, data, optimum, "CLARABEL")
            row["scs_s"], row["scs_error"] = _conic(model, data, optimum, "SCS", row["clarabel_s"])
            section.rows.append(row | {"speed-up": min(row["scs_s"], row["clarabel_s"]) / seconds})
    return section


def _conic(
    model: MetricModel, data: Triplets, optimum: float, solver: str, patience: float = np.inf
) -> tuple[float, float]:
    """The seconds, building included, and the error at the nearest PSD matrix to the answer."""
    started = time.perf_counter()
    near, far = data.differences()
    rows, columns = np.triu_indices(near.shape[1])
    products = near[:, rows] * near[:, columns] - far[:, rows] * far[:, columns]
    W = cp.Variable((near.shape[1],) * 2, symmetric=True)
    shortfall = 1 + (products * np.where(rows == columns, 1, 2)) @ W[rows, columns]
    objective = cp.sum(cp.pos(shortfall)) + model.gamma * model.penalty.expression(W)
    # log det keeps W definite by itself.
    barrier = getattr(model.penalty.form(W.shape[0]), "barrier", 0)
    program, error = cp.Problem(cp.Minimize(objective), [] if barrier else [W >> 0]), np.inf
    for accuracy in _SCS_ACCURACIES if solver == "SCS" else (_TOL / 10,):
        left = max(min(patience, 1e6) - (time.perf_counter() - started), 1e-3)
        options: dict = {"tol_gap_rel": accuracy}
        if solver == "SCS":
            options = {"eps": accuracy, "time_limit_secs": left}
        solve_quietly(program, solver, options, warm_start=error < np.inf)
        seconds = time.perf_counter() - started
        if W.value is not None:
            values, vectors = np.linalg.eigh(W.value)
            W.value = (vectors * values.clip(0)) @ vectors.T
            error = float(objective.value / optimum - 1)
        if error <= _TOL or seconds > patience:
            break
    return seconds, error
