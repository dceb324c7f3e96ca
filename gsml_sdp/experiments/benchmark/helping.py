"""Whether `AutoMetric` helps: on embeddings, on tables, and with a continuous target."""

import os
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.datasets import load_diabetes, make_friedman1
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler

from gsml_sdp.checks import Array
from gsml_sdp.estimators import GSML, GSMLCV, AutoMetric
from gsml_sdp.experiments.benchmark.harness import Section, Setup
from gsml_sdp.experiments.knn import KNN_SETS, knn_accuracy
from gsml_sdp.scores import map_at_r, precision_at_1

Rows = tuple[Array, np.ndarray]

_EXAMPLES, _SEEN_CLASSES = (5, 10, 40), 50


def embeddings(setup: Setup) -> Section:
    section = Section(
        "Adapting embeddings",
        "The Banking77 questions of Casanueva et al., in 77 classes, as unit vectors of "
        "all-MiniLM-L6-v2. Each learner gets the first few training rows of each class. 3-NN "
        "accuracy is from those rows to the test rows; P@1 and MAP@R are among the test rows. For "
        f"new classes, it gets the first {_SEEN_CLASSES} classes in sorted order, and all scores "
        "are on the others. LDA is scikit-learn's, with Ledoit-Wolf shrinkage. Scores are in "
        "percent, and times are CPU seconds of one fit. Two constants of the `discriminant` "
        "candidate were chosen with these test scores in view, so the figures are not blind.",
        dict.fromkeys(["examples", "learner", "choice"], "{}")
        | dict.fromkeys(["3-NN", "P@1", "MAP@R", "seconds"], "{:.1f}"),
    )
    paths = [_file(setup, f"banking77_minilm_{part}.npz", section) for part in ("train", "test")]
    if None in paths:
        return section
    (X, y), test = (_arrays(path) for path in paths if path)
    place = pd.Series(y).groupby(y).cumcount().to_numpy()
    rivals = {
        "cosine": Normalizer(),
        "shrinkage LDA": LinearDiscriminantAnalysis(solver="eigen", shrinkage="auto"),
    }
    for count in _EXAMPLES:
        train = X[place < count], y[place < count]
        ours = {"AutoMetric()": AutoMetric(), 'AutoMetric("retrieval")': AutoMetric("retrieval")}
        for name, learner in (rivals | ours).items():
            scores = _retrieval(learner, train, train, test)
            section.rows.append({"examples": str(count), "learner": name} | scores)

    seen, few = np.unique(y)[:_SEEN_CLASSES], place < _EXAMPLES[1]
    old, new, unseen = few & np.isin(y, seen), few & ~np.isin(y, seen), ~np.isin(test[1], seen)
    parts = (X[old], y[old]), (X[new], y[new]), (test[0][unseen], test[1][unseen])
    ours = {"AutoMetric(new_classes=True)": AutoMetric(new_classes=True)}
    for name, learner in (rivals | ours).items():
        row = {"examples": f"{_EXAMPLES[1]}, new classes", "learner": name}
        section.rows.append(row | _retrieval(learner, *parts))
    return section


def tables(setup: Setup) -> Section:
    learners = {"Euclidean": None, "GSMLCV": GSMLCV(), "AutoMetric": AutoMetric()}
    times = {name: f"{name} seconds" for name in list(learners)[1:]}
    section = Section(
        "Choosing a metric for a table",
        "3-NN accuracy in percent on z-scored data, over five stratified folds shuffled with "
        "seed 0, and the CPU seconds of all five. Both learners choose within each training part. "
        "`AutoMetric`'s candidates and rule were settled on other folds of these sets.",
        {"data": "{}"} | dict.fromkeys([*learners, *times.values()], "{:.1f}"),
    )
    for name in setup.available(["wine"] if setup.quick else [*KNN_SETS, "pima"], section):
        row: dict[str, Any] = {"data": name}
        for key, learner in learners.items():
            row[key], seconds = _clocked(
                partial(knn_accuracy, name, learner, data_dir=setup.data_dir)
            )
            row |= {times[key]: seconds} if key in times else {}
        section.rows.append(row)
    worst = min(section.rows, key=lambda row: row["AutoMetric"] - row["Euclidean"])
    counted = [row for row in section.rows if row["data"] in KNN_SETS]
    means = {key: mean(row[key] for row in counted) for key in list(section.formats)[1:]}
    section.rows.append({"data": "mean without pima"} | means)
    section.findings.append(
        f"`AutoMetric()` differs from `GSMLCV()` by {means['AutoMetric'] - means['GSMLCV']:+.2f} "
        f"points in the mean, in {means[times['AutoMetric']] / means[times['GSMLCV']]:.2f} of its "
        f"time. At worst it differs from Euclidean by "
        f"{worst['AutoMetric'] - worst['Euclidean']:+.1f} points, on {worst['data']}."
    )
    return section


def regression(setup: Setup) -> Section:
    learners = {"GSML": GSML(target="continuous"), "AutoMetric": AutoMetric(target="continuous")}
    learners = {"Euclidean": "passthrough"} | learners  # type: ignore[assignment]
    section = Section(
        "A continuous target",
        "10-NN R^2 on z-scored data, over five folds shuffled with seed 0. Friedman 1 has 20 "
        "features, of which 5 matter, and noise 1. Red wine quality is the distinct rows of Cortez "
        "et al.",
        {"data": "{}", "rows": "{:,}"} | dict.fromkeys(learners, "{:.3f}"),
    )
    sets = {"Friedman 1": make_friedman1(200 if setup.quick else 1000, 20, noise=1, random_state=0)}
    if not setup.quick:
        sets["diabetes"] = load_diabetes(return_X_y=True)
    if path := _file(setup, "winequality_red.csv", section):
        wines = pd.read_csv(path).drop_duplicates()
        sets["red wine quality"] = wines.drop(columns="quality").to_numpy(), wines["quality"]
    for name, (X, y) in sets.items():
        row = {"data": name, "rows": len(X)}
        for key, learner in learners.items():
            steps = make_pipeline(StandardScaler(), learner, KNeighborsRegressor(10))
            folds = KFold(5, shuffle=True, random_state=0)
            row[key] = cross_val_score(steps, X, y, cv=folds, error_score="raise").mean()
        section.rows.append(row)
    return section


def _retrieval(learner: Any, train: Rows, voters: Rows, test: Rows) -> dict[str, Any]:
    fitted, seconds = _clocked(partial(clone(learner).fit, *train))
    points, y = fitted.transform(test[0]), test[1]
    vote = KNeighborsClassifier(3).fit(fitted.transform(voters[0]), voters[1])
    scores = {
        "3-NN": vote.score(points, y),
        "P@1": precision_at_1(points, y),
        "MAP@R": map_at_r(points, y),
    }
    about = {"choice": getattr(fitted, "choice_", None), "seconds": seconds}
    return about | {name: 100 * score for name, score in scores.items()}


def _clocked(task: Callable[[], Any]) -> tuple[Any, float]:
    started = time.process_time()
    return task(), time.process_time() - started


def _arrays(path: Path) -> Rows:
    with np.load(path) as saved:
        return saved["X"].astype(float), saved["y"]


def _file(setup: Setup, name: str, section: Section) -> Path | None:
    """A file of the data folder. A quick run keeps to built-in data."""
    folder = setup.data_dir or os.environ.get("GSML_DATA_DIR")
    if folder and not setup.quick and Path(folder, name).is_file():
        return Path(folder, name)
    section.findings.append(
        f"Skipped {name}: it needs a full run, with the file in the data folder."
    )
    return None
