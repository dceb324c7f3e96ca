"""ITML, SDML, LSML and SCML beside metric-learn's: on the same tuples, and from classes."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from statistics import mean
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.distance import pdist
from sklearn.model_selection import StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier

from gsml_sdp import estimators
from gsml_sdp.checks import Array
from gsml_sdp.comparisons import Data, Pairs, Triplets
from gsml_sdp.datasets import scale_features
from gsml_sdp.experiments.benchmark.harness import Section, Setup, timed
from gsml_sdp.experiments.benchmark.peers import run_peer
from gsml_sdp.experiments.knn import KNN_SETS
from gsml_sdp.models import ITMLModel, LSMLModel, Model, SCMLModel, SDMLModel
from gsml_sdp.models.scml import difference_basis
from gsml_sdp.stopping import solve_or_stop

NAMES = ("ITML", "SDML", "LSML", "SCML")
_FOLDS = 2  # metric-learn's ITML takes over a minute for each


class Job(NamedTuple):
    """One fit by metric-learn, with the first of `choices` of settings that it can fit with."""

    name: str
    choices: list[dict[str, Any]]
    arrays: dict[str, Any]


class Case(NamedTuple):
    model: Model
    data: Data
    job: Job
    score: Callable[[Array], float]  # the objective at a W, written out here
    tol: float = 1e-9


def same_tuples(setup: Setup) -> Section:
    section = Section(
        "ITML, SDML, LSML and SCML",
        "Against metric-learn at its defaults, on the same tuples of z-scored data: the 600 pairs "
        "of 300 random triplets for ITML and SDML, and 1,500 random triplets for LSML and SCML. "
        "Both get the same bounds, balance and basis (80 directions a feature). One function "
        "scores both answers; `excess` is how far theirs lies above ours. We solve to a certified "
        "1e-9, and SDML to 1e-12, since theirs can come that close.",
        {"model": "{}", "data": "{}", "ours": "{:.7g}", "gap": "{:.0e}", "theirs": "{:.7g}"}
        | {"excess": "{:.1e}", "ours_s": "{:.3f}", "theirs_s": "{:.3f}", "speed-up": "{:.1f}"},
    )
    sets = ["wine"] if setup.quick else ["wine", "vehicle", "ionosphere", "digits"]
    cases = [
        (name, case)
        for name in setup.available(sets, section)
        for case in cases_on(*(setup.triplets(name, "zscore", count) for count in (300, 1500)))
    ]
    cases.sort(key=lambda named: NAMES.index(named[1].job.name))
    answers = _by_metric_learn(setup, section, [case.job for _, case in cases], patience=1.0)
    for (name, case), answer in zip(cases, answers, strict=True):
        seconds, result = timed(partial(solve_or_stop, case.model, case.data, tol=case.tol))
        ours = case.score(result.W)
        row = {"model": case.job.name, "data": name, "ours": ours, "gap": result.gap}
        if answer:
            theirs = case.score(answer[1].T @ answer[1])
            row |= {"theirs": theirs, "excess": (theirs - ours) / abs(ours)}
            row |= {"theirs_s": answer[0], "speed-up": answer[0] / seconds}
        section.rows.append(row | {"ours_s": seconds})
    return section


def cases_on(few: Triplets, triplets: Triplets) -> Iterator[Case]:
    """Each model at metric-learn's default weights, and the job that asks it for the same."""
    pairs, X, count = few.to_pairs(), triplets.X, len(triplets)
    labelled = {"X": X[pairs.indices], "y": pairs.labels}
    upper, lower = np.percentile(pdist(X), (5, 95))  # metric-learn's rule
    job = Job("ITML", [{}], labelled | {"bounds": [upper, lower]})
    yield Case(ITMLModel(bounds=(upper, lower)), pairs, job, partial(_itml, pairs, upper, lower))

    balance = SDMLModel().balance_on(pairs)  # at its own default there is no optimum
    job = Job("SDML", [{"balance_param": balance}], labelled)
    yield Case(SDMLModel(0.01, balance), pairs, job, partial(_sdml, pairs, balance), 1e-12)

    job = Job("LSML", [{}], {"X": X[triplets.indices[:, [0, 1, 0, 2]]]})
    yield Case(LSMLModel(count), triplets, job, partial(_lsml, triplets))

    basis = difference_basis(*triplets.differences(), 80 * X.shape[1], np.random.RandomState(0))
    job = Job("SCML", [{}], {"X": X[triplets.indices], "basis": basis})
    yield Case(SCMLModel(1e-5 * count, basis), triplets, job, partial(_scml, triplets))


def _squared(differences: Array, W: Array) -> Array:
    return ((differences @ W) * differences).sum(axis=-1)


def _burg(W: Array) -> float:
    return float(W.trace() - np.linalg.slogdet(W)[1] - len(W))


def _itml(pairs: Pairs, upper: float, lower: float, W: Array) -> float:
    d = _squared(pairs.differences(), W)
    r = np.where(pairs.labels > 0, np.maximum(d / upper, 1), np.minimum(d / lower, 1))
    return float(np.sum(r - np.log(r) - 1)) + _burg(W)


def _sdml(pairs: Pairs, balance: float, W: Array) -> float:
    pull = balance * pairs.labels @ _squared(pairs.differences(), W)
    return float(pull + 0.01 * (np.abs(W).sum() - W.trace())) + _burg(W) + len(W)


def _lsml(triplets: Triplets, W: Array) -> float:
    near, far = np.sqrt(_squared(np.array(triplets.differences()), W))
    return float(np.sum((near - far).clip(0) ** 2)) + len(triplets) * _burg(W)


def _scml(triplets: Triplets, W: Array) -> float:
    """The directions have unit length, so their weights sum to the trace."""
    near, far = _squared(np.array(triplets.differences()), W)
    return float((1 + near - far).clip(0).sum() + 1e-5 * len(triplets) * W.trace())


def from_classes(setup: Setup) -> Section:
    columns = [column for name in NAMES for column in (name, f"their_{name}")]
    section = Section(
        "The same four, from classes",
        f"3-NN accuracy in percent on z-scored data, over {_FOLDS} stratified folds shuffled with "
        "seed 0. Ours are at their defaults, and so are metric-learn's supervised forms, except "
        "that its SDML's balance is divided by ten until it fits.",
        {"data": "{}"} | dict.fromkeys(["Euclidean", *columns], "{:.1f}"),
    )
    sets = list(setup.available(["iris", "wine"] if setup.quick else KNN_SETS, section))
    folds = [(name, fold) for name in sets for fold in _folds(*setup.load(name, "none"))]
    balances = [{"balance_param": 0.5 / 10**power} for power in range(9)]
    jobs = [
        Job(f"{model}_Supervised", balances if model == "SDML" else [{}], {"X": X, "y": y})
        for _, (X, y, _, _) in folds
        for model in NAMES
    ]
    answers = iter(_by_metric_learn(setup, section, jobs))
    scores: dict[str, dict[str, list[float]]] = {name: {} for name in sets}
    for name, (X, y, unseen, truth) in folds:
        maps = {"Euclidean": np.eye(X.shape[1])}
        for model in NAMES:
            maps[model] = getattr(estimators, model)().fit(X, y).components_
            if answer := next(answers):
                maps[f"their_{model}"] = answer[1]
        for column, components in maps.items():
            voters = KNeighborsClassifier(3).fit(X @ components.T, y)
            accuracy = 100 * voters.score(unseen @ components.T, truth)
            scores[name].setdefault(column, []).append(accuracy)
    rows = [{key: mean(v) for key, v in scores[name].items() if len(v) == _FOLDS} for name in sets]
    means = {key: mean(r[key] for r in rows) for key in rows[0] if all(key in r for r in rows)}
    names = [*sets, "mean"]
    section.rows += [{"data": name} | row for name, row in zip(names, [*rows, means], strict=True)]
    return section


def _folds(X: Array, y: Any) -> Iterator[tuple[Array, Any, Array, Any]]:
    y = np.unique(y, return_inverse=True)[1]
    for train, test in StratifiedKFold(_FOLDS, shuffle=True, random_state=0).split(X, y):
        scaled = scale_features(X, "zscore", X[train])
        yield scaled[train], y[train], scaled[test], y[test]


def _by_metric_learn(
    setup: Setup, section: Section, jobs: list[Job], patience: float = 0.0
) -> list[tuple[float, Array] | None]:
    """Each job's seconds and components; None, with the reason noted, where there are none."""
    arrays = {
        f"{n} {key}": array for n, job in enumerate(jobs) for key, array in job.arrays.items()
    }
    arrays |= {"jobs": json.dumps([job[:2] for job in jobs]), "patience": patience}
    found = run_peer(setup, section, "metric-learn", ["peer_family.py"], arrays) or {}
    section.findings += [
        f"metric-learn's {job.name} failed: {found[f'{n} error']}"
        for n, job in enumerate(jobs)
        if f"{n} error" in found
    ]
    return [
        (float(found[f"{n} seconds"]), found[f"{n} components"])
        if f"{n} seconds" in found
        else None
        for n in range(len(jobs))
    ]
