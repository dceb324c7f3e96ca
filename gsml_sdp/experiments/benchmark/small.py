"""Problems that CVXPY can still take."""

from functools import partial
from statistics import geometric_mean

import cvxpy as cp
import numpy as np

from gsml_sdp.comparisons import Triplets
from gsml_sdp.experiments.benchmark.harness import Section, Setup, timed
from gsml_sdp.models import GSMLModel
from gsml_sdp.plots import plot_convergence
from gsml_sdp.plots.figures import new_figure
from gsml_sdp.stopping import compare_or_stop, solve_or_stop

SETS = ("iris", "balance", "pima", "wine", "breast", "ionosphere")


def against_cvxpy(setup: Setup) -> Section:
    section = Section(
        "Small workloads against CVXPY",
        "GSML with L = I and gamma = 1 on 1,500 random triplets of min-max scaled data. The "
        "baseline is the faster of SCS and Clarabel at their default settings on a vectorised "
        "CVXPY program, building included, with no certificate asked of it. Ours runs to a "
        "certified 1e-6.",
        {"data": "{}", "scs_s": "{:.3f}", "clarabel_s": "{:.3f}", "interior_point_s": "{:.4f}"}
        | {"auto_s": "{:.4f}", "gap": "{:.0e}", "interior_point_speed-up": "{:.1f}"}
        | {"auto_speed-up": "{:.1f}"},
    )
    model = GSMLModel(1.0)
    names = [name for name in SETS if not (setup.quick and name == "breast")]
    for name in setup.available(names, section):
        data = setup.triplets(name, "minmax", 1500)
        row: dict = {"data": name, "gap": 0.0}
        for solver in ("scs", "clarabel"):
            row[f"{solver}_s"] = timed(partial(_by_cvxpy, model, data, solver))[0]
        for solver in ("interior_point", "auto"):
            row[f"{solver}_s"], result = timed(partial(solve_or_stop, model, data, solver))
            row[f"{solver}_speed-up"] = min(row["scs_s"], row["clarabel_s"]) / row[f"{solver}_s"]
            row["gap"] = max(row["gap"], result.gap)
        section.rows.append(row)
    mean = geometric_mean(row["auto_speed-up"] for row in section.rows)
    section.findings.append(f"Geometric mean of auto's speed-ups: {mean:.1f}.")
    return section


def _by_cvxpy(model: GSMLModel, data: Triplets, solver: str) -> None:
    """The model's program with one matrix for both distances, which CVXPY builds sooner."""
    near, far = data.differences()
    rows, columns = np.triu_indices(near.shape[1])
    products = near[:, rows] * near[:, columns] - far[:, rows] * far[:, columns]
    W = cp.Variable((near.shape[1],) * 2, symmetric=True)
    shortfall = 1 + (products * np.where(rows == columns, 1, 2)) @ W[rows, columns]
    objective = cp.sum(cp.pos(shortfall)) + model.gamma * cp.trace(W)
    cp.Problem(cp.Minimize(objective), [W >> 0]).solve(solver=solver.upper())


def gamma_grid(setup: Setup) -> Section:
    section = Section(
        "The interior point over the paper's grid",
        "GSML on 1,500 random triplets at each gamma from 1e-4 to 100, asked for a gap of 1e-6.",
        {"data": "{}", "scaling": "{}", "worst_gap": "{:.1e}", "most_iterations": "{}"},
    )
    for scale, names in (("minmax", list(SETS)), ("none", ["wine", "breast"])):
        for name in setup.available(names[:1] if setup.quick else names, section):
            data = setup.triplets(name, scale, 1500)
            results = [
                solve_or_stop(GSMLModel(g), data, "interior_point") for g in np.logspace(-4, 2, 7)
            ]
            worst = max(result.gap for result in results)
            section.rows.append(
                {"data": name, "scaling": scale, "worst_gap": worst}
                | {"most_iterations": max(result.iterations for result in results)}
            )
    return section


def every_solver(setup: Setup) -> Section:
    name, count = ("wine", 200) if setup.quick else ("breast", 1500)
    comparison = compare_or_stop(
        GSMLModel(10.0), setup.triplets(name, "zscore", count), time_limit=20
    )
    figure = new_figure()
    title = f"GSML, gamma = 10, on {count:,} triplets of z-scored {name}"
    plot_convergence(comparison, ax=figure.subplots()).set_title(title)
    return Section(
        "Gap against time",
        f"Every solver on GSML with gamma = 10 and {count:,} random triplets of z-scored {name}, "
        "asked for a certified 1e-6 within 20 seconds. CVXPY's solvers show only finished answers.",
        {"solver": "{}", "seconds": "{:.3f}", "gap": "{:.1e}", "error": "{:.1e}", "status": "{}"},
        comparison.rows(),
        figures={"gap-against-time": figure},
    )
