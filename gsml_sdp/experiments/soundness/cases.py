"""The problem of one seed: points, model, comparisons, twin, and how `solve` is called."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.random import Generator

from gsml_sdp import Result, solve
from gsml_sdp.comparisons import AllImpostors, Data, Pairs, Triplets
from gsml_sdp.experiments.soundness.entries import ENTRIES, Entry
from gsml_sdp.experiments.soundness.families import FAMILIES
from gsml_sdp.models import Model

TOL = 1e-6
WARM_STARTS = ("good", "other gamma's", "random", "wrongly scaled")
# Left to themselves, these would take most of the sweep's time.
_MOST_ITERATIONS = {"subgradient": 40, "comid": 10, "low_rank": 150}


@dataclass(frozen=True, eq=False)
class Case:
    """The optimum of `model` on `data` is `ratio` times that of `twin` on `twin_data`."""

    seed: int
    family: str
    name: str
    model: Model
    data: Data
    twin: Model
    twin_data: Triplets | Pairs
    ratio: float
    solver: str
    max_iter: int | None
    start: str | None

    @property
    def entry(self) -> Entry:
        return ENTRIES[self.name]

    @cached_property
    def options(self) -> dict[str, Any]:
        """The other arguments of `solve`. A warm start may cost a solve of its own."""
        return {
            "solver": self.solver,
            "tol": TOL,
            "max_iter": self.max_iter,
            "warm_start": self._warm_start(),
        }

    def __str__(self) -> str:
        stop = [f"max_iter={self.max_iter}"] if self.max_iter else []
        start = [f"{self.start} start"] if self.start else []
        return "; ".join([self.family, self.name, self.solver, *stop, *start])

    def _warm_start(self) -> Result | np.ndarray | None:
        if self.start is None:
            return None
        if self.start == "good":
            return solve(self.model, self.data, tol=1e-3)
        rng = np.random.default_rng([self.seed, 1])
        if self.start == "other gamma's":
            other = replace(self.model, gamma=self.model.gamma * 10.0 ** rng.choice([-2, 2]))
            return solve(other, self.data, tol=1e-3)
        point = self.entry.variable(solve(self.model, self.data, max_iter=5))
        if self.start == "wrongly scaled":
            return point * 10.0 ** rng.choice([-12, -4, 4, 12])
        noise = rng.normal(size=point.shape)
        return noise.T @ noise if len(noise) == noise.shape[1] else noise


def draw(seed: int) -> Case:
    """The problem of this seed, which depends on nothing else."""
    rng = np.random.default_rng(seed)
    weights = np.array([weight for weight, _ in FAMILIES.values()])
    family = str(rng.choice(list(FAMILIES), p=weights / weights.sum()))
    name = str(rng.choice(list(ENTRIES)))
    entry, points = ENTRIES[name], FAMILIES[family][1](rng)
    data = entry.comparisons(rng, points)
    model, twin, twin_X, ratio = entry.twins(rng, points)
    twin_data = _moved(listed(data), twin_X)
    return Case(seed, family, name, model, data, twin, twin_data, ratio, *_run(rng, entry))


def listed(data: Data) -> Any:
    return data.to_triplets() if isinstance(data, AllImpostors) else data


def _moved(data: Triplets | Pairs, X: np.ndarray) -> Any:
    """The same comparisons, of other points."""
    if isinstance(data, Pairs):
        return Pairs(X, data.indices, data.labels)
    return Triplets(X, data.indices)


def _run(rng: Generator, entry: Entry) -> tuple[str, int | None, str | None]:
    named = bool(entry.solvers) and rng.random() < 0.25
    solver = str(rng.choice(entry.solvers)) if named else "auto"
    early = rng.random() < (0.4 if named else 0.15)
    max_iter = int(rng.integers(1, 7)) if early else _MOST_ITERATIONS.get(solver)
    warm = rng.random() < (0.4 if named or early else 0.1)
    return solver, max_iter, str(rng.choice(WARM_STARTS)) if warm else None
