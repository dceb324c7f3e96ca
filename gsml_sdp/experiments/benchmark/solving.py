"""The solvers: beside CVXPY's, beside each other, and as the problems grow."""

import time
import tracemalloc
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from itertools import product
from statistics import median
from typing import Any

import cvxpy as cp
import numpy as np
from threadpoolctl import threadpool_limits

from gsml_sdp import Triplets, solve, solve_path
from gsml_sdp.models import GSMLModel, MetricModel
from gsml_sdp.parts import L1, Frobenius, GroupSparse, LogDet, Loss, Trace

from .harness import Row, Section, certified, load, over_cvxpy, ratio, sets, table, timed, triplets


class Huber(Loss):
    """The hinge, rounded over its first unit. As a user's part, it has only these three methods."""

    def expression(self, m: Any) -> Any:
        return cp.huber(cp.pos(1 - m)) / 2

    def value(self, m: Any) -> Any:
        rounded = np.clip(1 - m, 0, 1)
        return rounded * (1 - m - rounded / 2)

    def prox(self, v: Any, step: Any) -> Any:
        return v + step * np.clip((1 - v) / (1 + step), 0, 1)


def _limited(gamma: float, data: Triplets) -> MetricModel:
    spread = np.cov(data.X, rowvar=False)
    free = solve(GSMLModel(gamma), data, tol=1e-3).W
    return MetricModel(gamma, limits=[(spread, np.vdot(spread, free) / 2)])


MODELS = {
    "trace": lambda gamma, _: GSMLModel(gamma),
    "group": lambda gamma, _: MetricModel(gamma, penalty=GroupSparse()),
    "trace + 0.1 L1": lambda gamma, _: MetricModel(gamma, penalty=Trace() + 0.1 * L1()),
    "LogDet": lambda gamma, _: MetricModel(gamma, penalty=LogDet()),
    "one limit": _limited,
    "Huber": lambda gamma, _: MetricModel(gamma, Huber()),
}


def _problem(
    data: str, T: int, gamma: float, scaling: str = "zscore", model: str = "trace", D: int = 0
) -> tuple[Any, Triplets]:
    drawn = triplets(data, T, scaling)
    if D:
        principal = np.linalg.svd(drawn.X, full_matrices=False)[2][:D]
        drawn = Triplets(drawn.X @ principal.T, drawn.indices)
    return MODELS[model](gamma, drawn), drawn


def certifying(
    tol: float, solver: str = "auto", limit: Any = 60.0, weigh: bool = False, **about: Any
) -> Row:
    task = partial(solve, *_problem(**about), solver, tol=tol, time_limit=limit)
    figures, result = certified(task)
    if weigh and result.converged:
        tracemalloc.start()
        task()
        figures["allocated MB"] = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
    return figures | {"lower_bound": result.lower_bound}


def by_cvxpy(solver: str, tol: float | None = None, bound: Any = np.nan, **about: Any) -> Row:
    """The model's program with one matrix for both distances, which CVXPY builds sooner.

    With a `tol`, SCS is tightened until its error beside the lower `bound` is within that.
    """
    model, data = _problem(**about)
    penalty = getattr(model, "penalty", Trace())

    def task() -> float:
        near, far = data.differences()
        rows, columns = np.triu_indices(near.shape[1])
        products = near[:, rows] * near[:, columns] - far[:, rows] * far[:, columns]
        W = cp.Variable((near.shape[1],) * 2, symmetric=True)
        shortfall = 1 + (products * np.where(rows == columns, 1, 2)) @ W[rows, columns]
        objective = cp.sum(cp.pos(shortfall)) + model.gamma * penalty.expression(W)
        cone = [] if isinstance(penalty, LogDet) else [W >> 0]  # log det keeps W definite itself
        program = cp.Problem(cp.Minimize(objective), cone)
        for options in [{}] if tol is None else _tightening(solver, tol):
            program.solve(solver=solver.upper(), warm_start=True, **options)
            values, vectors = np.linalg.eigh(W.value)
            W.value = (vectors * values.clip(0)) @ vectors.T
            if (error := objective.value / bound - 1) <= (tol or 0):
                break
        return error

    figures, error = timed(task)
    return figures | {"error": error}


def _tightening(solver: str, tol: float) -> Iterable[Row]:
    if solver == "clarabel":
        return [{"tol_gap_rel": tol / 10}]
    deadline = time.perf_counter() + _PATIENCE
    return (
        {"eps": share * tol, "time_limit_secs": left}
        for share in (10, 1, 0.1, 0.01)
        if (left := deadline - time.perf_counter()) > 0
    )


def composing_at_random(data: str, scaling: str, count: int) -> Row:
    """Clarabel's point is feasible only to its own tolerance, which the bounds are allowed."""
    closed = solved = between = 0
    for seed in range(count):
        rng, drawn = np.random.default_rng(seed), Triplets.random(*load(data, scaling), 100, seed)
        first, second = (_PENALTIES[k]() for k in rng.choice(len(_PENALTIES), 2, replace=False))
        loss = ("hinge", "squared_hinge", "logistic", Huber())[rng.integers(4)]
        cone = ("psd", "psd", "diagonal", "diagonally_dominant")[rng.integers(4)]
        limits = [(np.cov(drawn.X, rowvar=False), 2.0)] * rng.integers(2)
        penalty = first + 10 ** rng.uniform(-2, 0) * second
        model = MetricModel(10 ** rng.uniform(-1, 1), loss, penalty, cone, limits=limits)
        result, program = solve(model, drawn), model.formulate(drawn).problem
        closed += result.converged
        with suppress(cp.SolverError):
            optimum, room = program.solve("CLARABEL"), 1e-6 * abs(result.objective)
            if program.status == cp.OPTIMAL:
                solved += 1
                between += bool(result.lower_bound - room <= optimum <= result.objective + room)
    return {"certified": closed, "solved by Clarabel": solved, "between the bounds": between}


def over_the_grid(data: str, scaling: str) -> Row:
    drawn, models = triplets(data, 1500, scaling), [GSMLModel(g) for g in np.logspace(-4, 2, 7)]
    figures, results = timed(lambda: [solve(model, drawn, "interior_point") for model in models])
    return figures | {
        "worst gap": max(result.gap for result in results),
        "most iterations": max(result.iterations for result in results),
    }


def racing(solver: str, **about: Any) -> Row:
    task = partial(solve, *_problem(gamma=10.0, **about), solver, time_limit=_PATIENCE)
    task(max_iter=1)  # compiles
    figures, result = timed(task, patience=0)
    history = [(record.seconds, max(record.gap, 1e-16)) for record in result.history[1:]]
    return figures | {
        "own seconds": result.seconds,
        "gap": result.gap,
        "status": result.status,
        "history": history,
    }


def _draw_gaps(figures: Any, ax: Any) -> None:
    for solver, history in figures[["solver", "history"]].dropna().to_numpy():
        ax.loglog(*np.reshape(history, (-1, 2)).T, marker="o", markevery=[-1], label=solver)
    ax.set(xlabel="seconds of the solver's own work", ylabel="certified relative gap")
    ax.legend(fontsize="small")


def one_pass(data: str, T: int, scaling: str, **_: Any) -> Row:
    drawn = triplets(data, T, scaling)
    (A, B), W = drawn.differences(), np.cov(drawn.X, rowvar=False)
    return timed(lambda: ((A @ W) * A).sum(1) - ((B @ W) * B).sum(1), patience=1.0)[0]


def on_two_threads(tol: float, **about: Any) -> Row:
    task, turns = partial(solve, *_problem(**about), tol=tol), []
    for threads in (1, 2) * 5:
        with threadpool_limits(threads):
            turns.append(timed(task, patience=0)[0]["seconds"])
    return {"one thread seconds": median(turns[::2]), "seconds": median(turns[1::2])}


def along_a_path(data: str, T: int, tol: float, gammas: Any = None) -> Row:
    """With `gammas`, each from a cold start."""
    drawn = triplets(data, T)
    if gammas:
        return timed(lambda: [solve(GSMLModel(gamma), drawn, tol=tol) for gamma in gammas])[0]
    figures, path = timed(partial(solve_path, GSMLModel(), drawn, tol=tol))
    return figures | {"worst gap": path.gaps.max(), "gammas": path.gammas}


_PENALTIES = (Trace, Frobenius, GroupSparse, L1, LogDet)
_PATIENCE = 20.0  # seconds, for a solver that may never get there
_SMALL = ("iris", "balance", "pima", "wine", "breast", "ionosphere")
_ON_SMALL: Row = {"T": 1500, "gamma": 1.0, "scaling": "minmax"}
_LARGE = table(
    "data, T, gamma, scaling",
    ("letter", 1_000_000, 1.0, "zscore"),
    ("usps", 100_000, 100.0, "zscore"),
    ("isolet1", 50_000, 10.0, "zscore"),
    ("mnist5k", 50_000, 10.0, "bytes"),
)
_QUICK_LARGE = sets("digits", T=5_000, gamma=100.0, scaling="zscore")
_SOLVERS = ("interior_point", "working_set", "low_rank")
_OTHERS = ("admm", "primal_dual", "subgradient", "comid", "clarabel", "scs")


def _each(models: Any, *workloads: tuple[str, int, float]) -> list[Row]:
    return table("data, T, gamma, model", *((*w, model) for w, model in product(workloads, models)))


SECTIONS = {
    "small": Section(
        "Small workloads against CVXPY",
        "GSML with L = I on random triplets, by `auto` to a certified 1e-6. The baseline is the "
        "faster of SCS and Clarabel at their default settings on a vectorised CVXPY program, "
        "building included, with no certificate asked of it.",
        rows=sets(*_SMALL, **_ON_SMALL),
        quick=sets("iris", **_ON_SMALL),
        ours={"": partial(certifying, tol=1e-6)},
        baselines={name: partial(by_cvxpy, solver=name) for name in ("scs", "clarabel")},
        columns="seconds, gap, scs seconds, clarabel seconds",
        derived={"speed-up": over_cvxpy},
        geometric_mean="speed-up",
    ),
    "grid": Section(
        "The interior point over the paper's grid",
        "GSML on 1,500 random triplets at each gamma from 1e-4 to 100, asked for a gap of 1e-6.",
        rows=sets(*_SMALL, scaling="minmax") + sets("wine", "breast", scaling="none"),
        quick=sets("iris", scaling="minmax") + sets("wine", scaling="none"),
        ours={"": partial(over_the_grid)},
        columns="worst gap, most iterations, seconds",
    ),
    "solvers": Section(
        "Gap against time",
        "Every solver on GSML with gamma = 10 and random triplets of z-scored data, asked for a "
        f"certified 1e-6 within {_PATIENCE:g} seconds. Its own seconds leave out the certificates. "
        "CVXPY's solvers show only finished answers.",
        rows=[{"data": "breast", "T": 1500, "solver": name} for name in _SOLVERS + _OTHERS],
        quick=[{"data": "iris", "T": 100, "solver": name} for name in ("low_rank", "scs")],
        ours={"": partial(racing)},
        columns="own seconds, seconds, gap, status",
        picture=_draw_gaps,
    ),
    "composed": Section(
        "Composed models against CVXPY",
        "The hinge loss on random triplets of z-scored data, by `auto` to a certified 1e-6. SCS "
        "and Clarabel prove nothing: they need only bring the objective within that share of the "
        "optimum, on a vectorised program. SCS is tightened tenfold at a time from its last "
        f"answer, and is stopped after {_PATIENCE:g} seconds. Errors are relative to our lower "
        "bound at a gap of 1e-8.",
        rows=_each(["group", "LogDet"], ("ionosphere", 1500, 10.0), ("breast", 1500, 10.0)),
        quick=_each(["group", "LogDet"], ("iris", 200, 10.0)),
        ours={"": partial(certifying, tol=1e-6)},
        baselines={"tight": partial(certifying, tol=1e-8)}
        | {
            name: partial(
                by_cvxpy, solver=name, tol=1e-6, bound=lambda row: row.get("tight lower_bound")
            )
            for name in ("scs", "clarabel")
        },
        columns="seconds, gap, clarabel seconds, clarabel error, scs seconds, scs error",
        derived={"speed-up": over_cvxpy},
    ),
    "compositions": Section(
        "Small random compositions",
        "A random loss, sum of two penalties, cone and gamma, with or without a limit, on 100 "
        "random triplets, by `auto` to 1e-6. Where Clarabel reports an optimum, it should lie "
        "between the bounds, give or take 1e-6.",
        rows=[r for s in ("zscore", "none") for r in sets("iris", "wine", scaling=s, count=50)],
        quick=sets("iris", scaling="zscore", count=2),
        ours={"": partial(composing_at_random)},
        columns="certified, solved by Clarabel, between the bounds",
    ),
    "parts": Section(
        "Composed models at scale",
        "Random triplets of z-scored data, by `auto` to a certified 1e-3, beside the trace on the "
        "same triplets. The limit holds tr(cov(X) W) to half its value at the free optimum. The "
        "Huber loss is a user's own, with only `expression`, `value` and `prox`. A dash is a solve "
        "that was not certified within a minute.",
        rows=_each(
            list(MODELS)[1:],
            ("sonar", 5_000, 10.0),
            ("usps", 20_000, 100.0),
            ("vehicle", 20_000, 10.0),
            ("digits", 20_000, 100.0),
        ),
        quick=_each(list(MODELS)[1:], ("iris", 200, 10.0)),
        ours={"": partial(certifying, tol=1e-3)},
        baselines={"trace": partial(certifying, tol=1e-3, model="trace")},
        against={"model": "trace"},
        columns="seconds, gap, rank, peak MB, trace seconds",
        derived={"ratio": ratio("seconds", "trace seconds")},
        geometric_mean="ratio",
    ),
    "tenfold": Section(
        "Ten times the triplets",
        "The same models by `auto` to a certified 1e-3, on T random triplets and on ten times as "
        "many. Memory is the peak that the solve itself allocates.",
        rows=_each(MODELS, ("sonar", 5_000, 10.0), ("letter", 10_000, 1.0)),
        quick=_each(["trace", "group"], ("iris", 100, 10.0)),
        ours={"": partial(certifying, tol=1e-3, weigh=True)},
        baselines={
            "tenfold": partial(certifying, tol=1e-3, weigh=True, T=lambda row: 10 * row["T"])
        },
        columns="seconds, tenfold seconds, allocated MB, tenfold allocated MB",
        derived={
            "time ratio": ratio("tenfold seconds", "seconds"),
            "memory ratio": ratio("tenfold allocated MB", "allocated MB"),
        },
    ),
    "large": Section(
        "Large workloads",
        "GSML with L = I on random triplets, by `auto` to a certified 1e-4. A pass is one "
        "evaluation of `((A @ W) * A).sum(1) - ((B @ W) * B).sum(1)` in NumPy on the same "
        "triplets; a plain subgradient step costs one or two. Bytes are divided by 255.",
        rows=_LARGE,
        quick=_QUICK_LARGE,
        ours={"": partial(certifying, tol=1e-4)},
        baselines={"pass": partial(one_pass)},
        columns="rank, gap, seconds, peak MB, pass seconds",
        derived={"passes": ratio("seconds", "pass seconds")},
    ),
    "threads": Section(
        "A second thread",
        "A large workload on one thread and on two, in turn. Each time is the median of five.",
        rows=_LARGE[1:2],
        quick=_QUICK_LARGE,
        ours={"": partial(on_two_threads, tol=1e-4)},
        columns="one thread seconds, seconds",
        derived={"speed-up": ratio("one thread seconds", "seconds")},
    ),
    "scaling": Section(
        "Time against D",
        "GSML by `auto` to a certified 1e-4, on the D leading principal components of z-scored "
        "data. Memory is the peak that the solve itself allocates.",
        rows=[{"data": "usps", "T": 20_000, "gamma": 100.0, "D": 2**n} for n in range(3, 9)],
        quick=[{"data": "digits", "T": 2_000, "gamma": 100.0, "D": D} for D in (8, 16)],
        ours={"": partial(certifying, tol=1e-4, weigh=True)},
        columns="gap, seconds, allocated MB",
    ),
    "auto": Section(
        "The choice that `auto` makes",
        "The time of each of our solvers, as a multiple of `auto`'s. A dash is a solver that "
        "refused, or had not certified the tolerance after three times `auto`'s time.",
        rows=sets(*_SMALL, **_ON_SMALL, tol=1e-6)
        + sets("vehicle", "sonar", "digits", T=20_000, gamma=10.0, scaling="zscore", tol=1e-6)
        + [row | {"tol": 1e-4} for row in _LARGE],
        quick=sets("iris", "wine", **_ON_SMALL, tol=1e-6),
        ours={"": partial(certifying)},
        baselines={
            name: partial(certifying, solver=name, limit=lambda row: 3 * row.get("seconds", 1))
            for name in _SOLVERS
        },
        columns="gap",
        derived={name: ratio(f"{name} seconds", "seconds") for name in _SOLVERS},
    ),
    "path": Section(
        "The gamma path",
        "GSML at 20 gammas from `gamma_max` down to a thousandth of it, on random triplets of "
        "z-scored data: `solve_path` against 20 calls of `solve`, both by `auto` and to the same "
        "certified gap.",
        rows=table(
            "data, T, tol",
            ("breast", 1500, 1e-6),
            ("digits", 20_000, 1e-4),
            ("letter", 200_000, 1e-4),
            ("usps", 100_000, 1e-4),
        ),
        quick=sets("wine", T=300, tol=1e-6),
        ours={"": partial(along_a_path)},
        baselines={"cold": partial(along_a_path, gammas=lambda row: row.get("gammas"))},
        columns="worst gap, seconds, cold seconds",
        derived={"ratio": ratio("seconds", "cold seconds")},
    ),
}
