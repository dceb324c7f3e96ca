"""Problems far beyond CVXPY."""

import tracemalloc
from functools import partial

import numpy as np

from gsml_sdp.comparisons import Triplets
from gsml_sdp.experiments.benchmark.harness import Section, Setup, in_fresh_process, timed
from gsml_sdp.models import GSMLModel
from gsml_sdp.plots.figures import new_figure
from gsml_sdp.stopping import solve_or_stop

# Scaling, triplets and gamma.
WORKLOADS = {
    "letter": ("zscore", 1_000_000, 1.0),
    "usps": ("zscore", 100_000, 100.0),
    "isolet1": ("zscore", 50_000, 10.0),
    "mnist5k": ("bytes", 50_000, 10.0),
}
_QUICK_WORKLOADS = {"digits": ("zscore", 20_000, 100.0)}


def in_passes(setup: Setup) -> Section:
    section = Section(
        "Large workloads",
        "GSML with L = I on random triplets, by `auto` to a certified 1e-4. A pass is one "
        "evaluation of `((A @ W) * A).sum(1) - ((B @ W) * B).sum(1)` in NumPy on the same "
        "triplets, on one thread; a plain subgradient step costs one or two. Each solve has a "
        "process to itself, and the memory is that whole process's peak. "
        "The data are z-scored, except that mnist5k is divided by 255.",
        {"data": "{}", "D": "{}", "T": "{:,}", "gamma": "{:g}", "rank": "{}", "gap": "{:.1e}"}
        | {"seconds": "{:.2f}", "two_threads_s": "{:.2f}", "peak_MB": "{:.0f}", "passes": "{:.1f}"},
    )
    workloads = _QUICK_WORKLOADS if setup.quick else WORKLOADS
    for name in setup.available(workloads, section):
        scale, count, gamma = workloads[name]
        task = partial(_solve_alone, setup, name, scale, count, gamma)
        (seconds, gap, rank), peak = in_fresh_process(task)
        two_threads = None if setup.quick else in_fresh_process(task, threads=2)[0][0]
        data = setup.triplets(name, scale, count)
        passes = seconds / _one_pass(data)
        section.rows.append(
            {"data": name, "D": data.X.shape[1], "T": count, "gamma": gamma, "rank": rank}
            | {"gap": gap, "seconds": seconds, "two_threads_s": two_threads, "peak_MB": peak}
            | {"passes": passes}
        )
    return section


def _solve_alone(
    setup: Setup, name: str, scale: str, count: int, gamma: float
) -> tuple[float, float, int]:
    data = setup.triplets(name, scale, count)
    seconds, result = timed(partial(solve_or_stop, GSMLModel(gamma), data, tol=1e-4))
    return seconds, result.gap, result.rank


def _one_pass(data: Triplets) -> float:
    A, B = data.differences()
    W = np.cov(data.X, rowvar=False)
    return timed(lambda: ((A @ W) * A).sum(1) - ((B @ W) * B).sum(1), patience=4.0)[0]


def scaling(setup: Setup) -> Section:
    by_count, by_width = ("breast", "digits") if setup.quick else ("letter", "usps")
    counts = (1_000, 10_000) if setup.quick else (1_000, 10_000, 100_000, 1_000_000)
    widths = (8, 16, 32) if setup.quick else (8, 16, 32, 64, 128, 256)
    section = Section(
        "Time against T and D",
        f"GSML by `auto` to a certified 1e-4. T grows on z-scored {by_count} with gamma = 1. D "
        f"grows on the leading principal components of z-scored {by_width}, with 20,000 triplets "
        "and gamma = 100. Memory is the peak that the solve itself allocates.",
        {"data": "{}", "T": "{:,}", "D": "{}", "gap": "{:.1e}", "seconds": "{:.3f}", "MB": "{:.1f}"}
        | {"time_ratio": "{:.1f}", "memory_ratio": "{:.2f}"},
    )
    for name in setup.available([by_count], section):
        for count in counts:
            row = _measured(name, GSMLModel(1.0), setup.triplets(name, "zscore", count))
            if section.rows:
                time, memory = (row[key] / section.rows[-1][key] for key in ("seconds", "MB"))
                row |= {"time_ratio": time, "memory_ratio": memory}
            section.rows.append(row)
    for name in setup.available([by_width], section):
        data = setup.triplets(name, "zscore", 20_000)
        principal = data.X @ np.linalg.svd(data.X, full_matrices=False)[2].T
        for width in widths:
            narrow = Triplets(principal[:, :width], data.indices)
            section.rows.append(_measured(name, GSMLModel(100.0), narrow))

    figure = section.figures["scaling"] = new_figure((8, 3.2))
    for ax, name, key in zip(figure.subplots(1, 2), (by_count, by_width), "TD", strict=True):
        rows = [row for row in section.rows if row["data"] == name]
        ax.loglog([row[key] for row in rows], [row["seconds"] for row in rows], marker="o")
        ax.set(xlabel="triplets T" if key == "T" else "features D", ylabel="seconds", title=name)
        ax.grid(alpha=0.25)
    return section


def _measured(name: str, model: GSMLModel, data: Triplets) -> dict:
    task = partial(solve_or_stop, model, data, tol=1e-4)
    seconds, result = timed(task, patience=3.0)
    tracemalloc.start()
    task()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    shape = {"data": name, "T": len(data), "D": data.X.shape[1]}
    return shape | {"gap": result.gap, "seconds": seconds, "MB": peak / 1e6}
