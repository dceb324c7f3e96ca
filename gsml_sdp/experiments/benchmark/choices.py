"""Whether `auto` picks well, and what warm starts save."""

from functools import partial

from gsml_sdp.comparisons import Data
from gsml_sdp.experiments.benchmark.harness import Section, Setup, timed
from gsml_sdp.experiments.benchmark.large import WORKLOADS
from gsml_sdp.models import GSMLModel
from gsml_sdp.solving.path import GammaPath
from gsml_sdp.stopping import path_or_stop, solve_or_stop

_SOLVERS = ("interior_point", "working_set", "low_rank")


def auto_choice(setup: Setup) -> Section:
    section = Section(
        "The choice that `auto` makes",
        "The small and large workloads, and some between, by each of our solvers. A dash is a "
        "solver that refused, or had not certified the tolerance after three times `auto`'s "
        "time.",
        {"data": "{}", "T": "{:,}", "tol": "{:.0e}"}
        | {f"{solver}_s": "{:.3f}" for solver in (*_SOLVERS, "auto")}
        | {"auto_/_best": "{:.2f}", "gap": "{:.0e}"},
    )
    small = ("iris", "balance", "pima", "wine", "breast", "ionosphere")
    workloads = dict.fromkeys(small, ("minmax", 1500, 1.0, 1e-06))
    if not setup.quick:
        workloads |= dict.fromkeys(("vehicle", "sonar", "digits"), ("zscore", 20000, 10.0, 1e-06))
        workloads |= {name: (*workload, 1e-4) for name, workload in WORKLOADS.items()}
    for name in setup.available(workloads, section):
        scale, count, gamma, tol = workloads[name]
        task = partial(solve_or_stop, GSMLModel(gamma), setup.triplets(name, scale, count), tol=tol)
        seconds, result = timed(task, patience=0.3)
        times = {f"{solver}_s": _time_to_certify(task, solver, 3 * seconds) for solver in _SOLVERS}
        # The contest is close, so short runs take turns again, to share the machine's moods.
        for _ in range(3 if seconds < 2 else 0):
            seconds = min(seconds, timed(task, patience=0.3)[0])
            for solver in _SOLVERS:
                if best := times[f"{solver}_s"]:
                    times[f"{solver}_s"] = min(best, timed(partial(task, solver), patience=0.3)[0])
        ratio = seconds / min(filter(None, times.values()), default=seconds)
        section.rows.append(
            {"data": name, "T": count, "tol": tol, "auto_s": seconds, "auto_/_best": ratio}
            | {"gap": result.gap}
            | times
        )
    return section


def _time_to_certify(task: partial, solver: str, limit: float) -> float | None:
    try:
        seconds, result = timed(partial(task, solver, time_limit=limit), patience=0.3)
    except ValueError:  # too large for this solver
        return None
    return seconds if result.converged else None


def warm_path(setup: Setup) -> Section:
    section = Section(
        "The gamma path",
        "GSML at 20 gammas from `gamma_max` down to a thousandth of it, on random triplets of "
        "z-scored data: `solve_path` against 20 calls of `solve`, both by `auto` and to the same "
        "certified gap.",
        {"data": "{}", "T": "{:,}", "tol": "{:.0e}", "path_s": "{:.2f}", "cold_s": "{:.2f}"}
        | {"ratio": "{:.2f}", "worst_gap": "{:.0e}"},
    )
    workloads = {"breast": (1500, 1e-6), "digits": (20_000, 1e-4)}
    workloads |= {"letter": (200_000, 1e-4), "usps": (100_000, 1e-4)}
    for name in setup.available(["breast"] if setup.quick else workloads, section):
        count, tol = workloads[name]
        data = setup.triplets(name, "zscore", count)
        warm, path = timed(partial(path_or_stop, GSMLModel(), data, tol=tol))
        cold = timed(partial(_cold, path, data, tol))[0]
        section.rows.append(
            {"data": name, "T": count, "tol": tol, "path_s": warm, "cold_s": cold}
            | {"ratio": warm / cold, "worst_gap": path.gaps.max()}
        )
    return section


def _cold(path: GammaPath, data: Data, tol: float) -> None:
    for gamma in path.gammas:
        solve_or_stop(GSMLModel(gamma), data, tol=tol)
