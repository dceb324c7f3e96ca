"""The models that other libraries have too. One function scores both answers."""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.distance import cdist, pdist
from sklearn.model_selection import StratifiedKFold

from gsml_sdp import SCML, Pairs, Triplets, solve
from gsml_sdp.datasets import scale_features
from gsml_sdp.models import (
    GSMLModel,
    ITMLModel,
    LMNNModel,
    LSMLModel,
    SCMLModel,
    SDMLModel,
    XingModel,
)

from .harness import Row, Section, load, ratio, sets, table, timed, triplets
from .learning import KNN_SETS, accuracy, by_learner, classifying
from .worker import Worker

FAMILY = ("ITML", "SDML", "LSML", "SCML")
_FOLDS = 2  # metric-learn's ITML takes over a minute for each
_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")


def by_peer(python: str, path: str, choices: list[Row], **arrays: Any) -> tuple[Row, Any]:
    """The time and the components of another library's class, on one thread."""
    with Worker(python, PYTHONPATH="", **_ONE_THREAD) as worker:
        found = worker.ask("peer_job", "fit", {"path": path, "choices": choices} | arrays)
    if "skipped" in found:
        raise RuntimeError(found["skipped"])
    return {"seconds": found["seconds"]}, np.array(found["components"])


class Case(NamedTuple):
    """A problem, its objective at a W, and the arrays and settings that ask a peer for the same."""

    model: Any
    data: Any
    score: Callable[[Any], float]
    tol: float
    arrays: Row
    settings: Row = {}  # noqa: RUF012  (it is only read)


def case(name: str, data: str) -> Case:
    """Each model at metric-learn's default weights, and scored by its CVXPY program."""
    drawn = triplets(data, 300 if name in ("ITML", "SDML") else 1500)
    X, T, pairs = drawn.X, len(drawn), drawn.to_pairs()
    labelled = {"X": X[pairs.indices], "y": pairs.labels}
    if name == "ITML":
        itml = ITMLModel(bounds=tuple(np.percentile(pdist(X), (5, 95))))  # metric-learn's rule
        return Case(itml, pairs, _score(itml, pairs), 1e-9, labelled | {"bounds": itml.bounds})
    if name == "SDML":
        sdml = SDMLModel(0.01, SDMLModel().balance_on(pairs))  # its own default has no optimum
        return Case(
            sdml, pairs, _score(sdml, pairs), 1e-11, labelled, {"balance_param": sdml.balance}
        )
    if name == "LSML":
        arrays = {"X": X[drawn.indices[:, [0, 1, 0, 2]]]}
        return Case(LSMLModel(T), drawn, _score(LSMLModel(T), drawn), 1e-9, arrays)
    if name == "SCML":
        drawing: Any = SCML(n_basis=80 * X.shape[1], scale=None, max_iter=1, random_state=0)
        scml = SCMLModel(1e-5 * T, drawing.fit(drawn).model_.basis)
        # The directions have unit length, so their weights sum to the trace, as in GSML.
        score = _score(GSMLModel(scml.gamma), drawn)
        return Case(scml, drawn, score, 1e-9, {"X": X[drawn.indices], "basis": scml.basis})
    return Case(XingModel(1e-3, form="root"), pairs, partial(_xing, pairs), 1e-6, labelled)


def _score(model: Any, data: Any) -> Callable[[Any], float]:
    return model.formulate(data).objective_at


def _xing(pairs: Pairs, W: Any) -> float:
    d = (pairs.differences() @ W * pairs.differences()).sum(axis=1).clip(0)
    return d[pairs.labels > 0].sum() / np.sqrt(d[pairs.labels < 0]).sum() ** 2


def on_tuples(model: str, data: str, peer: str | None = None) -> Row:
    asked = case(model, data)
    if peer:
        figures, C = by_peer(peer, f"metric_learn.{model}", [asked.settings], **asked.arrays)
        return figures | {"objective": asked.score(C.T @ C)}
    figures, result = timed(partial(solve, asked.model, asked.data, tol=asked.tol))
    return figures | {"objective": asked.score(result.W), "gap": result.gap}


def full_lmnn(data: str, scored: bool) -> Row:
    X, y = load(data)

    def task() -> tuple[Any, int]:
        every = Triplets.all_impostors(X, y)
        return solve(LMNNModel(len(every.targets)), every, tol=1e-3), len(every)

    figures, (result, T) = timed(task)
    objective = _lmnn(X, y, result.components) if scored else np.nan
    return figures | {"T": T, "gap": result.gap, "objective": objective}


def their_lmnn(data: str, scored: bool, path: str, peer: str) -> Row:
    if not scored:
        return {}
    X, y = load(data)
    figures, components = by_peer(peer, path, [{"n_neighbors": 3}], X=X, y=y)
    return figures | {"objective": _lmnn(X, y, components)}


def _lmnn(X: Any, y: Any, components: Any) -> float:
    """Pull plus push, from the whole matrix of distances."""
    d = cdist(*[X @ components.T] * 2, "sqeuclidean")
    targets = Triplets.all_impostors(X, y).targets
    return sum(d[i, j] + (1 + d[i, j] - d[i, y != y[i]]).clip(0).sum() for i, j in targets)


def from_classes(data: str, model: str, peer: str) -> Row:
    """As `classifying`, with one of metric-learn's supervised forms."""
    (X, y), scores = load(data, "none"), []
    path = f"metric_learn.{model}_Supervised"
    choices = [{"balance_param": 0.5 / 10**n} for n in range(9)] if model == "SDML" else [{}]
    for train, test in StratifiedKFold(_FOLDS, shuffle=True, random_state=0).split(X, y):
        Z = scale_features(X, "zscore", X[train])
        Z = Z @ by_peer(peer, path, choices, X=Z[train], y=y[train])[1].T
        scores.append(accuracy(Z[train], y[train], Z[test], y[test]))
    return {"score": np.mean(scores)}


_BY_METRIC_LEARN = {"metric-learn": partial(on_tuples, peer="metric-learn")}
_BOTH = "objective, gap, metric-learn objective, seconds, metric-learn seconds"
_COMPARED = {
    "excess": lambda t: (t["metric-learn objective"] - t["objective"]) / t["objective"].abs(),
    "speed-up": ratio("metric-learn seconds", "seconds"),
}

SECTIONS = {
    "lmnn": Section(
        "Full LMNN",
        "Three targets a point, every impostor, and equal weights on pull and push, on z-scored "
        "data, to a certified 1e-3. The other libraries run at their defaults, in environments of "
        "their own. One brute-force function scores every answer, where the data are small enough, "
        "though PyLMNN itself squares the hinge. Our times include finding the targets.",
        rows=table("data, scored", ("digits", True), ("letter", False)),
        quick=sets("wine", scored=True),
        ours={"": partial(full_lmnn)},
        baselines={
            "metric-learn": partial(their_lmnn, path="metric_learn.LMNN", peer="metric-learn"),
            "PyLMNN": partial(their_lmnn, path="pylmnn.LargeMarginNearestNeighbor", peer="pylmnn"),
        },
        columns=f"T, peak MB, {_BOTH}, PyLMNN objective, PyLMNN seconds",
        derived=_COMPARED,
    ),
    "xing": Section(
        "Xing's model",
        "The root form on the 3,000 pairs of 1,500 random triplets of z-scored data, to a "
        "certified 1e-6, against metric-learn's MMC at its defaults on the same pairs. Ours has "
        "gamma = 0.001. Both are scored without that term: the summed squared distances of the "
        "similar pairs, over the squared sum of the distances of the dissimilar ones.",
        rows=sets("breast", "digits", model="MMC"),
        quick=sets("wine", model="MMC"),
        ours={"": partial(on_tuples)},
        baselines=_BY_METRIC_LEARN,
        columns=_BOTH,
        derived=_COMPARED,
    ),
    "family": Section(
        "ITML, SDML, LSML and SCML",
        "Against metric-learn at its defaults, on the same tuples of z-scored data: the 600 pairs "
        "of 300 random triplets for ITML and SDML, and 1,500 random triplets for LSML and SCML. "
        "Both get the same bounds, balance and basis (80 directions a feature). One function "
        "scores both answers; `excess` is how far theirs lies above ours. We solve to a certified "
        "1e-9, and SDML to 1e-11, since theirs can come that close.",
        rows=table("model, data", *product(FAMILY, ["wine", "vehicle", "ionosphere", "digits"])),
        quick=table("model, data", *product(FAMILY, ["wine"])),
        ours={"": partial(on_tuples)},
        baselines=_BY_METRIC_LEARN,
        columns=_BOTH,
        derived=_COMPARED,
    ),
    "family-knn": Section(
        "The same four, from classes",
        "3-NN accuracy in percent on z-scored data, over two stratified folds shuffled with "
        "seed 0. Ours are at their defaults, and so are metric-learn's supervised forms, except "
        "that its SDML's balance is divided by ten until it fits.",
        rows=sets(*KNN_SETS),
        quick=sets("iris"),
        ours=by_learner(partial(classifying, folds=_FOLDS), *FAMILY),
        baselines=by_learner(partial(classifying, folds=_FOLDS), "Euclidean")
        | {f"their {n}": partial(from_classes, model=n, peer="metric-learn") for n in FAMILY},
        columns=", ".join(["Euclidean", *(f"{name}, their {name}" for name in FAMILY)]),
        number="{:.1f}",
        mean=True,
    ),
}
