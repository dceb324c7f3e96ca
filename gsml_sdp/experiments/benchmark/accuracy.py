"""Whether the default estimators give a better distance, and how soon."""

from functools import partial
from statistics import mean

from sklearn.neighbors import NeighborhoodComponentsAnalysis

from gsml_sdp.estimators import GSML, GSMLCV
from gsml_sdp.experiments.benchmark.harness import Section, Setup, timed
from gsml_sdp.experiments.knn import KNN_SETS, knn_accuracy


def nearest_neighbours(setup: Setup) -> Section:
    nca = NeighborhoodComponentsAnalysis(random_state=0)
    learners = {"Euclidean": None, "NCA": nca, "GSML": GSML(), "GSMLCV": GSMLCV()}
    section = Section(
        "k-NN accuracy",
        "3-NN accuracy in percent on z-scored data, over five stratified folds shuffled with "
        "seed 0. Every learner is at its defaults; NCA is scikit-learn's.",
        {"data": "{}"} | dict.fromkeys(learners, "{:.1f}"),
    )
    for name in setup.available(["iris", "wine"] if setup.quick else KNN_SETS, section):
        score = partial(knn_accuracy, name, data_dir=setup.data_dir)
        section.rows.append({"data": name} | {key: score(made) for key, made in learners.items()})
    means = {key: mean(row[key] for row in section.rows) for key in learners}
    worst = min(row["GSML"] - row["Euclidean"] for row in section.rows)
    section.findings.append(f"At worst `GSML()` differs from Euclidean by {worst:+.1f} points.")
    section.rows.append({"data": "mean"} | means)

    name = "breast" if setup.quick else "digits"
    X, y = setup.load(name, "zscore")
    ours, theirs = (timed(partial(made.fit, X, y), patience=4.0)[0] for made in (GSML(), nca))
    section.findings.append(
        f"`GSML()` fits {name} in {ours:.2f} s, which is {ours / theirs:.2f} of NCA's time."
    )
    return section
