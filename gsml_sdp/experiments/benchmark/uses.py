"""Two uses besides k-NN: clustering from a few pairs, and selecting features."""

from statistics import mean

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

from gsml_sdp.checks import Array
from gsml_sdp.comparisons import Triplets
from gsml_sdp.estimators import ITML, SDML, PairwiseSVM, SparseRCA, SparseXing
from gsml_sdp.experiments.benchmark.harness import Section, Setup
from gsml_sdp.experiments.knn import KNN_SETS
from gsml_sdp.models import MetricModel
from gsml_sdp.parts import GroupSparse
from gsml_sdp.stopping import path_or_stop

_DRAWS = 3


def clustering(setup: Setup) -> Section:
    learners = ITML, SDML, SparseRCA, SparseXing, PairwiseSVM
    columns = ["Euclidean", *(learner.__name__ for learner in learners)]
    section = Section(
        "Clustering from pairs",
        "The adjusted Rand index of k-means on all the points of z-scored data, with as many "
        "clusters as classes. Each learner is at its defaults, and gets 100 similar and 100 "
        f"dissimilar random pairs. The mean of {_DRAWS} draws.",
        {"data": "{}"} | dict.fromkeys(columns, "{:.2f}"),
    )
    for name in setup.available(["iris", "wine"] if setup.quick else KNN_SETS, section):
        X, y = setup.load(name, "zscore")
        draws = [Triplets.random(X, y, 100, seed).to_pairs() for seed in range(_DRAWS)]
        row = {"data": name, "Euclidean": mean(_rand(X, y, seed) for seed in range(_DRAWS))}
        for learner in learners:
            spaces = (learner().fit(pairs).transform(X) for pairs in draws)
            row[learner.__name__] = mean(_rand(at, y, seed) for seed, at in enumerate(spaces))
        section.rows.append(row)
    means = {key: mean(row[key] for row in section.rows) for key in columns}
    section.rows.append({"data": "mean"} | means)
    return section


def _rand(points: Array, y: np.ndarray, seed: int) -> float:
    clusters = KMeans(len(set(y)), n_init=5, random_state=seed).fit_predict(points)
    return float(adjusted_rand_score(y, clusters))


def selection(setup: Setup) -> Section:
    section = Section(
        "Selecting features",
        "The group-sparse path on z-scored iris with 16 columns of Gaussian noise, from 500 random "
        "triplets. A column is kept unless its row of W is exactly zero.",
        {"gamma": "{:.3g}", "sepal": "{}", "petal": "{}", "noise": "{}", "gap": "{:.0e}"},
    )
    X, y = setup.load("iris", "zscore")
    noisy = np.hstack([X, np.random.default_rng(0).standard_normal((len(X), 16))])
    data, model = Triplets.random(noisy, y, 500, 0), MetricModel(penalty=GroupSparse())
    path = path_or_stop(model, data, 7, min_ratio=0.01, tol=1e-4)
    for gamma, result in zip(path.gammas, path, strict=True):
        kept = (int(part.sum()) for part in np.split(result.W.any(axis=0), [2, 4]))
        counts = dict(zip(("sepal", "petal", "noise"), kept, strict=True))
        section.rows.append({"gamma": gamma, "gap": result.gap} | counts)
    return section
