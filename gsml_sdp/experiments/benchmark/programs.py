"""Programs written in CVXPY: the gallery's beside CVXPY's solvers, and GSML beside its model."""

import multiprocessing
import re
import time
from functools import partial
from pathlib import Path
from typing import Any

import cvxpy as cp
import numpy as np

import gsml_sdp
from gsml_sdp.models import GSMLModel

from .harness import Row, Section, certified, load, over_cvxpy, ratio, sets, table, triplets

_PAGES = Path(__file__).parents[3] / "docs/gallery"
_TOL, _CAP, _GIGABYTES = 1e-3, 60.0, 8
_SETTINGS: dict[str, list[Row]] = {
    "scs": [{"eps": share * _TOL} for share in (1, 0.1, 0.01, 0.001)],
    "clarabel": [{"tol_gap_rel": _TOL, "tol_feas": _TOL / 10}, {}],
}


def program(page: str, data: str, N: int, D: int) -> cp.Problem:
    """A page's first block makes `X` and `y`, and its last one solves. Those between run here on
    N rows of other data, in D principal components."""
    if not (path := _PAGES / f"{page}.md").is_file():
        raise FileNotFoundError("the gallery's pages come with the source, not with a wheel")
    first, *blocks, _ = re.findall(r"```python\n(.*?)```", path.read_text("utf-8"), re.DOTALL)
    X, y = load(data)
    rows = np.random.default_rng(0).permutation(len(X))[:N]
    X = X[rows] - X[rows].mean(axis=0)
    X = X @ np.linalg.svd(X, full_matrices=False)[2][:D].T
    exec(first, names := dict[str, Any]())
    names |= {"X": X / X.std(), "y": np.unique(y[rows], return_inverse=True)[1]}
    exec("\n".join(blocks), names)
    return names["problem"]


def certifying(cap: float, **about: Any) -> Row:
    """The optimum lies within `bounds`."""
    task = partial(gsml_sdp.solve, program(**about), tol=_TOL, time_limit=cap)
    task(max_iter=1)  # compiles, which would use up the cap
    figures, result = certified(task)
    bounds = np.array([result.lower_bound, result.objective]) * (-1 if result.negated else 1)
    return figures | {"bounds": np.sort(bounds)}


def by_cvxpy(solver: str, bounds: Any, cap: float, rival: float = np.inf, **about: Any) -> Row:
    """In a process of its own, as a solver's time limit leaves out compiling and factorising.

    Only the faster baseline counts, so this one also stops at its `rival`'s time.
    """
    context, cap = multiprocessing.get_context("fork"), min(cap, rival)
    answers, pipe = context.Pipe(duplex=False)
    child = context.Process(target=_tightening, args=(program(**about), solver, bounds, pipe))
    with pipe:
        child.start()
    try:
        return answers.recv() if answers.poll(cap) else {"seconds": cap, "stopped": "over"}
    except EOFError:
        return {"skipped": f"it failed, or did not fit in {_GIGABYTES} GB"}
    finally:
        child.kill()
        child.join()


def _tightening(problem: cp.Problem, solver: str, bounds: Any, pipe: Any) -> None:
    import resource  # not on Windows

    resource.setrlimit(resource.RLIMIT_AS, (_GIGABYTES << 30,) * 2)
    started = time.perf_counter()
    for options in _SETTINGS[solver]:
        value = problem.solve(solver=solver.upper(), warm_start=True, **options)
        if np.isclose(value, np.clip(value, *bounds), rtol=_TOL, atol=0):
            pipe.send({"seconds": time.perf_counter() - started})
            return
    pipe.send({"skipped": "its answers were too far off"})


def _over(figures: Any) -> Any:
    finished = [
        figures[f"{name} seconds"].notna() & figures[f"{name} stopped"].isna() for name in _SETTINGS
    ]
    return np.where(np.any(finished, axis=0) | over_cvxpy(figures).isna(), "", "over")


def gsml(data: str, T: int, gamma: float, written: bool) -> Row:
    drawn = triplets(data, T)

    def task() -> Any:
        if not written:
            return gsml_sdp.solve(GSMLModel(gamma), drawn, tol=1e-4)
        W = cp.Variable((drawn.X.shape[1],) * 2, PSD=True)
        cost = cp.sum(cp.pos(1 - gsml_sdp.margins(W, drawn))) + gamma * cp.trace(W)
        return gsml_sdp.solve(cp.Problem(cp.Minimize(cost)), tol=1e-4)

    return certified(task)[0]


_BASELINE = partial(by_cvxpy, cap=_CAP, bounds=lambda row: row.get("bounds", (-np.inf, np.inf)))

SECTIONS = {
    "cvxpy": Section(
        "GSML written in CVXPY",
        "GSML on random triplets of z-scored data, by `auto` to a certified 1e-4: written with "
        "`margins`, building included, beside `GSMLModel`.",
        rows=sets("usps", T=100_000, gamma=100.0),
        quick=sets("wine", T=1_000, gamma=10.0),
        ours={"": partial(gsml, written=True)},
        baselines={"model": partial(gsml, written=False)},
        against={"written": False},
        columns="gap, seconds, model seconds, peak MB, model peak MB, added MB, model added MB",
        derived={
            "time ratio": ratio("seconds", "model seconds"),
            "memory ratio": ratio("peak MB", "model peak MB"),
        },
    ),
    "gallery": Section(
        "The gallery against CVXPY",
        "Each page's own program, on N rows of z-scored data in D principal components, by `auto` "
        "to a certified 1e-3. SCS and Clarabel solve the same program, CVXPY's compiling included. "
        "They prove nothing, and need not be feasible: each is tightened until its objective is "
        "within 1e-3 of our bounds. Every solver is stopped at the cap, and Clarabel at SCS's time "
        'too. Where neither finished, the speed-up is marked "over": the true one is larger, and '
        "so is the mean. A dash for our time is a solve that was not certified.",
        # Sized for about a minute of SCS: eight million entries in its matrix, but for the maps.
        rows=table(
            "page, data, N, D",
            ("multi-task-lmnn", "usps", 500, 32),
            ("lmnn-by-class", "usps", 400, 24),
            ("mcml", "usps", 150, 24),
            ("boostmetric", "usps", 5000, 32),
            ("dml-eig", "usps", 2000, 40),
            ("ordinal-embedding", "usps", 320, 2),
            ("fantope", "usps", 1600, 40),
            ("measured-distances", "usps", 250, 2),
            ("sdpmetric", "usps", 1000, 40),
            ("few-features", "usps", 2000, 40),
            ("top-push", "usps", 650, 40),
            ("nearest-class-mean", "usps", 1000, 40),
            ("robust", "usps", 1200, 40),
        ),
        quick=table("page, data, N, D", ("mcml", "wine", 30, 4), ("sdpmetric", "wine", 60, 6)),
        ours={"": partial(certifying, cap=_CAP)},
        baselines={
            "scs": partial(_BASELINE, solver="scs"),
            "clarabel": partial(
                _BASELINE, solver="clarabel", rival=lambda row: row.get("scs seconds", np.inf)
            ),
        },
        columns="gap, seconds, scs stopped, scs seconds, clarabel stopped, clarabel seconds",
        derived={"mark": _over, "speed-up": over_cvxpy},
        geometric_mean="speed-up",
    ),
}
