"""The estimators: whether they give a better distance, and how soon, from reading a file on."""

import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.datasets import load_diabetes, make_classification, make_friedman1
from sklearn.decomposition import TruncatedSVD
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_score
from sklearn.neighbors import (
    KNeighborsClassifier,
    KNeighborsRegressor,
    NeighborhoodComponentsAnalysis,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer, StandardScaler

import gsml_sdp
from gsml_sdp import GSML, AutoMetric, Triplets, gamma_max, solve
from gsml_sdp.io import FileError, read_table
from gsml_sdp.models import GSMLModel, MetricModel
from gsml_sdp.parts import GroupSparse
from gsml_sdp.scores import map_at_r, precision_at_1

from .harness import Row, Section, certified, data_file, load, ratio, sets, table, timed

KNN_SETS = (
    *("iris", "wine", "breast", "ionosphere", "balance"),
    *("sonar", "glass", "vehicle", "segment", "digits"),
)
_LEARNERS = {
    "Euclidean": FunctionTransformer,
    "cosine": Normalizer,
    "NCA": partial(NeighborhoodComponentsAnalysis, random_state=0),
    "shrinkage LDA": partial(LinearDiscriminantAnalysis, solver="eigen", shrinkage="auto"),
    "TruncatedSVD(300)": partial(TruncatedSVD, 300, random_state=0),
    "GSML(scale=None)": partial(GSML, scale=None),
    'AutoMetric("retrieval")': partial(AutoMetric, "retrieval"),
    "AutoMetric(new_classes=True)": partial(AutoMetric, new_classes=True),
}


def _made(learner: str, **settings: Any) -> Any:
    return _LEARNERS[learner]() if learner in _LEARNERS else getattr(gsml_sdp, learner)(**settings)


def accuracy(voters: Any, labels: Any, queries: Any, truth: Any) -> float:
    return 100 * KNeighborsClassifier(3).fit(voters, labels).score(queries, truth)


def _certificate(result: Any) -> Row:
    return (
        {"rank": result.rank, "gap": result.gap, "risk": result.failure_probability}
        if result
        else {}
    )


def fitting(rows: int, features: int, informative: int) -> Row:
    options = {"n_informative": informative, "n_classes": 10, "random_state": 0}
    tested = min(rows, 5_000) // (4 if features > rows else 1)
    X, y = make_classification(rows + tested, features, **options)
    figures, learner = timed(partial(GSML().fit, X[:rows], y[:rows]))
    score = accuracy(learner.transform(X[:rows]), y[:rows], learner.transform(X[rows:]), y[rows:])
    return figures | _certificate(learner.result_) | {"accuracy": score}


def classifying(data: str, learner: str, folds: int = 5) -> Row:
    splits = StratifiedKFold(folds, shuffle=True, random_state=0)
    figures = _cross_validated(_made(learner), KNeighborsClassifier(3), splits, *load(data, "none"))
    return figures | {"score": 100 * figures["score"]}


def regressing(data: str, learner: str) -> Row:
    made, splits = _made(learner, target="continuous"), KFold(5, shuffle=True, random_state=0)
    return _cross_validated(made, KNeighborsRegressor(10), splits, *_REGRESSIONS[data]())


def _cross_validated(learner: Any, vote: Any, splits: Any, X: Any, y: Any) -> Row:
    steps = make_pipeline(StandardScaler(), learner, vote)
    figures, scores = timed(
        partial(cross_val_score, steps, X, y, cv=splits, error_score="raise"), 0
    )
    return figures | {"score": scores.mean()}


def _red_wine() -> tuple[Any, Any]:
    rows = pd.read_csv(data_file("winequality_red.csv")).drop_duplicates()
    return rows.drop(columns="quality").to_numpy(), rows["quality"]


def on_text(learner: str) -> Row:
    (train, y), (test, truth) = (
        pd.read_csv(data_file(f"banking77_{part}.csv")).to_numpy().T for part in ("train", "test")
    )
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    X, queries = words.fit_transform(train), words.transform(test)

    def task() -> tuple[Any, Any]:
        if learner.startswith("solve to "):
            data, tol = Triplets.nearest(X, y, 3, 10), float(learner.split()[-1])
            result = solve(GSMLModel(0.01 * gamma_max(GSMLModel(), data)), data, tol=tol)
            return (lambda rows: rows @ result.components.T), result
        fitted = _made(learner).fit(X, y)
        return fitted.transform, getattr(fitted, "result_", None)

    figures, (embed, result) = timed(task)
    return (
        figures | _certificate(result) | {"accuracy": accuracy(embed(X), y, embed(queries), truth)}
    )


def on_embeddings(examples: int, classes: str, learner: str, seen: int = 50) -> Row:
    train, test = (np.load(data_file(f"banking77_minilm_{part}.npz")) for part in ("train", "test"))
    X, y, queries, truth = train["X"].astype(float), train["y"], test["X"].astype(float), test["y"]
    fit = vote = pd.Series(y).groupby(y).cumcount().to_numpy() < examples
    if classes == "new":
        old, unseen = np.isin(y, np.unique(y)[:seen]), ~np.isin(truth, np.unique(y)[:seen])
        fit, vote, queries, truth = fit & old, vote & ~old, queries[unseen], truth[unseen]
    figures, fitted = timed(partial(_made(learner).fit, X[fit], y[fit]))
    points = fitted.transform(queries)
    return figures | {
        "choice": getattr(fitted, "choice_", None),
        "accuracy": accuracy(fitted.transform(X[vote]), y[vote], points, truth),
        "P@1": 100 * precision_at_1(points, truth),
        "MAP@R": 100 * map_at_r(points, truth),
    }


def clustering(data: str, learner: str) -> Row:
    X, y = load(data)

    def rand_index(seed: int) -> float:
        points = _made(learner).fit(Triplets.random(X, y, 100, seed).to_pairs()).transform(X)
        clusters = KMeans(len(set(y)), n_init=5, random_state=seed).fit_predict(points)
        return adjusted_rand_score(y, clusters)

    figures, scores = timed(lambda: [rand_index(seed) for seed in range(3)], patience=0)
    return figures | {"score": np.mean(scores)}


def selecting(share: float) -> Row:
    X, y = load("iris")
    noisy = np.hstack([X, np.random.default_rng(0).standard_normal((len(X), 16))])
    data = Triplets.random(noisy, y, 500, 0)
    gamma = share * gamma_max(MetricModel(penalty=GroupSparse()), data)
    figures, result = certified(
        partial(solve, MetricModel(gamma, penalty=GroupSparse()), data, tol=1e-4)
    )
    sepal, petal, noise = map(np.sum, np.split(result.W.any(axis=0), [2, 4]))
    return figures | {"gamma": gamma, "sepal": sepal, "petal": petal, "noise": noise}


def reading(rows: int, plain: bool = False) -> Row:
    block = pd.DataFrame(np.random.default_rng(0).standard_normal((1000, 99))).add_prefix("f")
    block["label"] = np.resize(["a", "b", "c"], 1000)
    header, lines = block.to_csv(index=False, float_format="%.4f").split("\n", 1)

    def outcome(path: Path) -> str:
        with suppress(FileError):
            (pd.read_csv if plain else read_table)(path)
            return "read"
        return "refused"

    with tempfile.TemporaryDirectory() as folder:
        with (path := Path(folder, "table.csv")).open("w", newline="") as file:
            file.writelines([f"{header}\n", *[lines] * (rows // 1000)])
        figures, said = timed(partial(outcome, path))
    return figures | {"outcome": said, "table MB": 8 * rows * 100 / 1e6}


def by_learner(job: Any, *learners: str) -> dict[str, Any]:
    return {learner: partial(job, learner=learner) for learner in learners}


_GENERATED = (
    "`GSML().fit` on scikit-learn's `make_classification` with ten classes. Accuracy is 3-NN on up "
    "to 5,000 more rows."
)
_FIT: Row = {"ours": {"": partial(fitting)}, "columns": "seconds, peak MB, rank, gap, accuracy"}
_SIZES = "rows, features, informative"
_FOLDS = (
    "3-NN accuracy in percent on z-scored data, over five stratified folds shuffled with seed 0"
)
_REGRESSIONS: dict[str, Callable[[], Any]] = {
    "Friedman 1": partial(make_friedman1, 1000, 20, noise=1, random_state=0),
    "diabetes": partial(load_diabetes, return_X_y=True),
    "red wine quality": _red_wine,
}
_RIVALS = ("cosine", "shrinkage LDA")
_FROM_PAIRS = ("ITML", "SDML", "SparseRCA", "SparseXing", "PairwiseSVM")

SECTIONS = {
    "fit": Section(
        "A typical fit",
        _GENERATED,
        rows=table(_SIZES, (30_000, 40, 10)),
        quick=table(_SIZES, (300, 20, 10)),
        **_FIT,
    ),
    "auto-fit": Section(
        "A typical choice of metric",
        f"{_FOLDS}, and the seconds of all five.",
        rows=sets("pima"),
        quick=sets("iris"),
        ours=by_learner(classifying, "AutoMetric"),
        baselines=by_learner(classifying, "Euclidean", "NCA"),
        columns="Euclidean, NCA, AutoMetric, NCA seconds, AutoMetric seconds",
        number="{:.1f}",
    ),
    "text": Section(
        "Text",
        "TF-IDF of the words and word pairs in Banking77's training file, with sublinear counts. "
        "A solve is GSML on `Triplets.nearest(X, y, 3, 10)` at 0.01 of `gamma_max`; its time "
        "includes finding both. Accuracy is 3-NN on the test file. The risk bounds the "
        "probability that the lower bound is wrong.",
        rows=[
            {"learner": name}
            for name in (
                *("cosine", "TruncatedSVD(300)"),
                *("solve to 0.01", "solve to 0.001", "GSML(scale=None)"),
            )
        ],
        quick=[],
        ours={"": partial(on_text)},
        columns="seconds, peak MB, rank, gap, risk, accuracy",
    ),
    "wide": Section(
        "Wide and dense",
        _GENERATED,
        rows=table(_SIZES, (2_000, 5_000, 50)),
        quick=table(_SIZES, (100, 1_000, 50)),
        **_FIT,
    ),
    "rows": Section(
        "Many rows",
        _GENERATED,
        rows=table(_SIZES, *((10**power, 50, 10) for power in range(3, 7))),
        quick=table(_SIZES, (100, 50, 10), (1_000, 50, 10)),
        **_FIT,
    ),
    "knn": Section(
        "k-NN accuracy",
        f"{_FOLDS}, and the seconds of all five. Every learner is at its defaults; NCA is "
        "scikit-learn's.",
        rows=sets(*KNN_SETS),
        quick=sets("iris", "wine"),
        ours=by_learner(classifying, "GSML"),
        baselines=by_learner(classifying, "Euclidean", "NCA"),
        columns="Euclidean, NCA, GSML, NCA seconds, GSML seconds",
        number="{:.1f}",
        mean=True,
    ),
    "tables": Section(
        "Choosing a metric for a table",
        f"{_FOLDS}, and the seconds of all five. Both learners choose within each training part. "
        "`AutoMetric`'s candidates and rule were settled on other folds of these sets.",
        rows=sets(*KNN_SETS),
        quick=sets("iris"),
        ours=by_learner(classifying, "GSMLCV", "AutoMetric"),
        columns="GSMLCV, AutoMetric, GSMLCV seconds, AutoMetric seconds",
        number="{:.1f}",
        mean=True,
    ),
    "clustering": Section(
        "Clustering from pairs",
        "The adjusted Rand index of k-means on all the points of z-scored data, with as many "
        "clusters as classes. Each learner is at its defaults, and gets 100 similar and 100 "
        "dissimilar random pairs. The mean of 3 draws.",
        rows=sets(*KNN_SETS),
        quick=sets("iris"),
        ours=by_learner(clustering, *_FROM_PAIRS),
        baselines=by_learner(clustering, "Euclidean"),
        columns=", ".join(["Euclidean", *_FROM_PAIRS]),
        number="{:.2f}",
        mean=True,
    ),
    "selection": Section(
        "Selecting features",
        "The group-sparse model on z-scored iris with 16 columns of Gaussian noise, from 500 "
        "random triplets, at shares of `gamma_max`. A column is kept unless its row of W is "
        "exactly zero.",
        rows=[{"share": share} for share in (1.0, 0.5, 0.2, 0.1, 0.05, 0.02, 0.01)],
        quick=[{"share": 0.5}],
        ours={"": partial(selecting)},
        columns="gamma, sepal, petal, noise, gap",
    ),
    "embeddings": Section(
        "Adapting embeddings",
        "The Banking77 questions of Casanueva et al., in 77 classes, as unit vectors of "
        "all-MiniLM-L6-v2. Each learner gets the first few training rows of each class. 3-NN "
        "accuracy is from those rows to the test rows; P@1 and MAP@R are among the test rows. For "
        "new classes, it gets the first 50 classes in sorted order, and all scores are on the "
        "others. LDA is scikit-learn's, with Ledoit-Wolf shrinkage. Scores are in percent. Two "
        "constants of the `discriminant` candidate were chosen with these test scores in view, so "
        "the figures are not blind.",
        rows=table(
            "examples, classes, learner",
            *product([5, 10, 40], ["all"], [*_RIVALS, "AutoMetric", 'AutoMetric("retrieval")']),
            *product([10], ["new"], [*_RIVALS, "AutoMetric(new_classes=True)"]),
        ),
        quick=[],
        ours={"": partial(on_embeddings)},
        columns="choice, accuracy, P@1, MAP@R, seconds",
    ),
    "regression": Section(
        "A continuous target",
        "10-NN R^2 on z-scored data, over five folds shuffled with seed 0. Friedman 1 has 1,000 "
        "rows of 20 features, of which 5 matter, and noise 1. Red wine quality is the distinct "
        "rows of Cortez et al.",
        rows=sets(*_REGRESSIONS),
        quick=sets("diabetes"),
        ours=by_learner(regressing, "GSML", "AutoMetric"),
        baselines=by_learner(regressing, "Euclidean"),
        columns="Euclidean, GSML, AutoMetric",
        number="{:.3f}",
    ),
    "reading": Section(
        "Reading a large file",
        "`read_table` beside pandas, on a CSV of 99 normal features with four decimals and a text "
        "label: just under the size limit, and just over it. Memory is the rise of the peak "
        "resident size, beside the table's size in float64.",
        rows=[{"rows": 599_000}, {"rows": 601_000}],
        quick=[{"rows": 20_000}],
        ours={"": partial(reading)},
        baselines={"pandas": partial(reading, plain=True)},
        columns="outcome, seconds, pandas seconds, table MB, added MB, pandas added MB",
        derived={"times pandas": ratio("seconds", "pandas seconds")},
    ),
}
