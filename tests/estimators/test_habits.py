"""Weights, groups, routing, labels, indices and offsets: what scikit-learn's users count on."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris, load_wine
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import GroupKFold, StratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from gsml_sdp import (
    COMID,
    GSML,
    GSMLCV,
    ITML,
    LSML,
    SCML,
    SDML,
    Pairs,
    PairwiseSVM,
    SparseRCA,
    SparseXing,
    Triplets,
    load_model,
    save_model,
)

X, y = load_iris(return_X_y=True)
TRIPLETS = Triplets.random(X, y, 100, 0)
PAIRS = TRIPLETS.to_pairs()
GROUPS = np.arange(150) % 4


@pytest.mark.parametrize("kind", [GSML, PairwiseSVM, SparseXing, SDML, LSML])
def test_a_tuples_weight_is_its_number_of_copies(kind):
    counts, settings = np.arange(100) % 3, {"scale": None, "tol": 1e-7}
    if kind is SparseXing:
        settings["form"] = "squared"
    weighted = kind(**settings).fit(X[TRIPLETS.indices], sample_weight=counts)
    copied = kind(**settings).fit(X[TRIPLETS.indices.repeat(counts, axis=0)])
    assert weighted.result_.objective == pytest.approx(copied.result_.objective, rel=1e-5)
    own = kind(**settings).fit(Triplets(X, TRIPLETS.indices, weights=counts))
    assert own.result_.objective == pytest.approx(copied.result_.objective, rel=1e-5)


@pytest.mark.parametrize("kind", [GSML, ITML, SCML])
def test_equal_weights_change_nothing_and_a_zero_drops_its_row(kind):
    kept = np.arange(150) % 5 > 0
    weighted = kind().fit(X, y, sample_weight=3.0 * kept)
    assert_array_equal(weighted.components_, kind().fit(X[kept], y[kept]).components_)


def test_class_weight_weighs_the_comparisons_that_a_class_anchors():
    learner = GSML(class_weight={0: 1, 1: 5, 2: 1}).fit(X, y)
    weights = np.unique(learner.data_.weights, return_counts=True)
    light, heavy = np.sort(weights[0][np.argsort(weights[1])[-2:]])
    assert heavy == pytest.approx(5 * light)
    assert np.mean(learner.data_.weights == heavy) == pytest.approx(1 / 3, abs=0.01)
    pairs = ITML(class_weight={False: 1, True: 3}).fit(X[PAIRS.indices], PAIRS.labels > 0).data_
    assert_array_equal(pairs.weights, 2 + PAIRS.labels)
    with pytest.raises(ValueError, match="needs classes or pairs"):
        GSML(class_weight="balanced").fit(TRIPLETS)
    with pytest.raises(ValueError, match="a stream takes no weights"):
        COMID(class_weight="balanced").partial_fit(X, y)


def test_scores_take_weights():
    learner = SDML().fit(X, y)
    assert learner.score(X, y) < learner.score(X, y, sample_weight=learner.predict(X) == y) == 1
    assert learner.score(TRIPLETS, sample_weight=learner.predict(TRIPLETS) < 0) == 0


def test_the_weights_that_tuples_hold_count_as_copies_in_score_and_threshold():
    learner, rng = SDML().fit(X, y), np.random.default_rng(0)
    labels = np.where(rng.random(200) < 0.3, -PAIRS.labels, PAIRS.labels)
    counts = rng.integers(0, 3, 200) * np.where(labels > 0, 4, 1)
    weighted = Pairs(X, PAIRS.indices, labels, weights=counts)
    copied = Pairs(X, PAIRS.indices.repeat(counts, axis=0), labels.repeat(counts))
    unweighted = Pairs(X, PAIRS.indices, labels)
    assert learner.score(weighted) == pytest.approx(learner.score(copied))
    assert learner.score(weighted) != pytest.approx(learner.score(unweighted))
    assert learner.score(weighted, sample_weight=1 / counts.clip(1)) == pytest.approx(
        learner.score(unweighted, sample_weight=counts > 0)
    )
    cuts = [learner.calibrate_threshold(p).threshold_ for p in (weighted, copied, unweighted)]
    assert cuts[0] == cuts[1] != cuts[2]
    assert learner.score(Triplets(X, TRIPLETS.indices, weights=learner.predict(TRIPLETS) < 0)) == 0


def test_metadata_routing():
    with sklearn.config_context(enable_metadata_routing=True):
        learner = GSMLCV(2, cv=GroupKFold(2), n_rounds=1).set_fit_request(sample_weight=True)
        scaler = StandardScaler().set_fit_request(sample_weight=False)
        pipeline = make_pipeline(scaler, learner)
        pipeline.fit(X, y, groups=GROUPS, sample_weight=1.0 + y)
        assert pipeline.score(X, y) > 0.9
    assert learner.cv_scores_.shape == (2, 2)
    assert np.ptp(learner.data_.weights) > 0


def test_calibration_params():
    params = {"strategy": "max_tnr", "min_rate": 1.0}
    learner = ITML().fit(PAIRS, calibration_params=params)
    assert (learner.predict(PAIRS)[PAIRS.labels > 0] == 1).all()
    assert learner.threshold_ > ITML().fit(PAIRS).threshold_
    for wrong, message in ({"strategy": "max_tnr"}, "min_rate"), ({"rate": 1}, "dict of strategy"):
        with pytest.raises(ValueError, match=message):
            ITML().fit(PAIRS, calibration_params=wrong)


@pytest.mark.parametrize("labels", [PAIRS.labels, PAIRS.labels > 0, (PAIRS.labels > 0) * 1])
def test_pairs_are_predicted_in_the_callers_labels(labels, tmp_path):
    pairs, folds = X[PAIRS.indices], StratifiedKFold(2)
    assert cross_val_score(ITML(), pairs, labels, scoring="accuracy", cv=folds).mean() > 0.85
    learner = ITML().fit(pairs, labels)
    save_model(learner, tmp_path / "model")
    stream = COMID().partial_fit(pairs, labels).partial_fit(pairs[:3], labels[:3])
    for fitted in learner, load_model(tmp_path / "model"), stream:
        assert fitted.predict(pairs).dtype == labels.dtype
        assert set(fitted.predict(pairs)) == set(labels) == set(learner.classes_)


@pytest.mark.parametrize(
    "learner", [SparseRCA(), ITML(), SDML(), GSML(floor=1.0, n_rounds=1)], ids=repr
)
def test_a_full_rank_metric_is_cut_where_the_points_spread_least(learner):
    pipeline = make_pipeline(learner.set_params(n_components=2), KNeighborsClassifier(3))
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    assert cross_val_score(pipeline, *load_wine(return_X_y=True), cv=folds).mean() > 0.94


def test_the_cut_of_plain_rca_is_fishers_projection():
    ours = SparseRCA(0.0, n_components=2).fit_transform(X, y)
    fishers = LinearDiscriminantAnalysis().fit_transform(X, y)
    assert_allclose(np.abs(np.diag(np.corrcoef(ours.T, fishers.T), 2)), 1, atol=1e-6)


def test_a_tables_index_as_keys():
    expected = LSML(preprocessor=X).fit(TRIPLETS.indices).components_
    names = np.array([f"plant {row}" for row in range(150)])
    named = pd.DataFrame(X, index=names).sample(frac=1, random_state=0)
    assert_allclose(
        LSML(preprocessor=named).fit(names[TRIPLETS.indices]).components_, expected, 1e-5
    )
    with pytest.raises(ValueError, match="'rose' is not in"):
        LSML(preprocessor=named).fit([["rose", "plant 1", "plant 99"]])


@pytest.mark.parametrize(
    ("marker", "written"), [(-1, "-1"), (-1, "-1.0"), ("-1", "-1"), (np.nan, "nan"), ("?", "?")]
)
def test_the_unlabelled_mark_is_found_among_text(marker, written):
    labels = np.where(np.arange(150) % 3, np.array(list("abc"))[y], written)
    learner = SDML(unlabelled=marker).fit(X, labels)
    assert learner.classes_.tolist() == list("abc")
    assert learner.score(X, labels) > 0.9
