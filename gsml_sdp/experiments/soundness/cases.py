"""The case of one seed: a problem, its twin in other coordinates, and how it is to be solved."""

from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Inexact
from typing import Any

import numpy as np
from scipy import sparse

from gsml_sdp import Pairs, Result, certify, solve
from gsml_sdp.checks import Array
from gsml_sdp.experiments.soundness.entries import ENTRIES, Entry
from gsml_sdp.experiments.soundness.exact import root
from gsml_sdp.experiments.soundness.families import FAMILIES
from gsml_sdp.experiments.soundness.objectives import ONE, Value
from gsml_sdp.experiments.soundness.settings import Settings, carried
from gsml_sdp.validation.proof.rational import determinant, exact, fraction, gram

_COPIES, _FEATURES = 128, 4096
STARTS = ("good", "other gamma's", "random", "wrongly scaled")
# Each name with its iteration limit, without which a few would take most of the sweep's time.
SOLVERS = {
    "auto": 1000,
    "closed_form": None,
    "interior_point": None,
    "working_set": None,
    "low_rank": 100,
    "ray_generation": None,
    "column_generation": None,
    "newton": None,
    "admm": 100,
    "subgradient": 30,
    "comid": 5,
    "primal_dual": 5,
    "clarabel": None,
    "certify": None,
}
_FAMILIES = [name for name, (weight, _) in FAMILIES.items() for _ in range(weight)]
# These two cost as much as ten other problems, so they are drawn less often.
_MODELS = [n for n in ENTRIES for _ in range(1 if n in ("d-ranking", "matrix-free") else 5)]


@dataclass(frozen=True, eq=False)
class Problem:
    entry: Entry
    settings: Settings
    data: Any

    @property
    def model(self) -> Any:
        return self.entry.model(**self.settings)

    def value(self, result: Result) -> Value:
        return self.entry.value(_listed(self.data), result, **self.settings)


@dataclass(frozen=True, eq=False)
class Case:
    """The optimum of `problem` is `ratio` times that of `twin`.

    The first of `solvers` that takes the problem is to run, for `max_iter` iterations if that is
    set, from the kind of start that `start` names.
    """

    seed: int
    family: str
    model: str
    problem: Problem
    twin: Problem
    ratio: float
    solvers: tuple[str, ...]
    max_iter: int | None
    start: str | None

    def run(self, solver: str) -> Result:
        """Solve the problem. For "certify", only certify the start."""
        model, data, start = self.problem.model, self.problem.data, None
        tol, most = 1e-6, SOLVERS[solver]
        if self.model == "matrix-free":
            data, tol, most = _large(data), 1e-4, 150
        if self.start or solver == "certify":
            rng = np.random.default_rng([self.seed, 1])
            factor = 10.0 ** rng.choice([-2, 2]) if self.start == "other gamma's" else 1
            rough = solve(replace(model, gamma=factor * model.gamma), data, tol=1e-3, max_iter=30)
            start = self._spoiled(rough, rng) if self.start in STARTS[2:] else rough
            if solver == "certify":
                return certify(model, data, start, rough.multipliers, rough.threshold, tol=tol)
        return solve(model, data, solver, tol=tol, max_iter=self.max_iter or most, warm_start=start)

    def _spoiled(self, result: Result, rng: np.random.Generator) -> Result | Array:
        if self.model in ("scml", "linear d-ranking", "kernel d-ranking", "matrix-free"):
            return result  # their variable is no D x D matrix
        noise, scale = rng.normal(size=result.W.shape), 10.0 ** rng.choice([-12, -4, 4, 12])
        return noise.T @ noise if self.start == "random" else result.W * scale


def draw(
    seed: int, family: str | None = None, model: str | None = None, solver: str | None = None
) -> Case:
    """The case of this seed. A family, model or solver that is given replaces the seed's own."""
    rng = np.random.default_rng(seed)
    drawn = str(rng.choice(_FAMILIES)), str(rng.choice(_MODELS))
    family, model = family or drawn[0], model or drawn[1]
    entry, points = ENTRIES[model], FAMILIES[family][1](rng)
    data = entry.comparisons(rng, points)

    # A model that measures W in the user's units, as tr W does, has no better coordinates than its
    # own: its twin is on the mirrored points, which only lose their offset.
    coordinates = [(points.mirrored, -np.eye(points.X.shape[1])[::-1])]
    if entry.invariant and rng.random() < 0.8:
        coordinates.insert(0, (points.plain, points.change))
    for X, change in coordinates:
        twin_data = _on(X, _listed(data))
        twin = Problem(entry, entry.settings(rng, twin_data), twin_data)
        with suppress(Inexact):
            problem = Problem(entry, carried(twin.settings, change), data)
            break
    # RCA fixes det W, which the change multiplies. Unless it is square, the infimum is zero.
    volume = determinant(gram(exact(change))) if model == "rca with L" else ONE
    ratio = float(fraction(root(volume, change.shape[1])))

    # Any other solver would make the points of a matrix-free problem dense.
    order = rng.permutation(["low_rank", "certify"] if model == "matrix-free" else [*SOLVERS][1:])
    named = rng.random() < 0.35
    solvers = (solver,) if solver else tuple(map(str, order)) if named else ("auto",)
    max_iter = int(rng.integers(1, 7)) if rng.random() < (0.3 if named else 0.15) else None
    start = str(rng.choice(STARTS)) if rng.random() < (0.3 if named or max_iter else 0.1) else None
    return Case(seed, family, model, problem, twin, ratio, solvers, max_iter, start)


def _listed(data: Any) -> Any:
    return data if hasattr(data, "indices") else data.to_triplets()


def _large(data: Any) -> Any:
    """The same problem at a size that is solved matrix-free: many copies, and zero features."""
    X = sparse.csr_array(np.tile(data.X, (_COPIES, 1)))
    X.resize(X.shape[0], _FEATURES)
    return _on(X, data, _COPIES)


def _on(X: Any, data: Any, copies: int = 1) -> Any:
    """The same comparisons of other points, repeated for each copy with its share of the weight."""
    indices = np.vstack([data.indices + copy * len(data.X) for copy in range(copies)])
    labels = [np.tile(data.labels, copies)] if isinstance(data, Pairs) else []
    weights, margins = np.tile(data.weights / copies, copies), np.tile(data.margins, copies)
    return type(data)(X, indices, *labels, weights=weights, margins=margins)
