"""Weights, groups, routing, labels, indices and offsets: what scikit-learn's users count on."""

import warnings

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_diabetes, load_iris, load_wine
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
    PairwiseSVM,
    SparseRCA,
    SparseXing,
    Triplets,
    load_model,
    save_model,
)
from gsml_sdp.solving import solve as solving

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
    anchors = learner._examples.y[learner.data_.indices[:, 0]]
    heavy, light = (np.median(learner.data_.weights[anchors == code]) for code in (1, 2))
    assert heavy == pytest.approx(5 * light)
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


@pytest.mark.parametrize("cv", [2, GroupKFold(2)])
def test_groups_stay_out_of_their_own_folds(cv, monkeypatch):
    seen = []

    def spy(self, given, train, test, ratios):
        seen.append(set(given.groups[train]) & set(given.groups[test]))
        return np.ones(len(ratios))

    monkeypatch.setattr(GSMLCV, "_scores", spy)
    learner = GSMLCV(2, cv=cv, n_rounds=1, unlabelled=-1)
    learner.fit(X, np.where(np.arange(150) % 9, y, -1), groups=GROUPS.astype(str))
    assert seen == [set(), set()]


def test_a_splitter_names_the_rows_as_they_were_given(monkeypatch):
    seen = []
    monkeypatch.setattr(GSMLCV, "_scores", lambda *given: seen.append(given[1:4]) or np.ones(2))
    rows, weights = np.arange(150), np.arange(150) % 3
    learner = GSMLCV(2, cv=[(rows[::2], rows[1::2])], n_rounds=1, scale=None)
    learner.fit(np.column_stack([X, rows / 1000]), y, sample_weight=weights)
    [(given, _, test)] = seen
    assert_allclose(np.sort(given.X[test, -1]) * 1000, rows[(rows % 2 == 1) & (weights > 0)])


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


def test_verbose_and_memory_limit_reach_the_solver(monkeypatch):
    with pytest.raises(ValueError, match="memory_limit=1e-06"):
        ITML(memory_limit=1e-6).fit(PAIRS)
    asked, solve = [], solving.solve
    monkeypatch.setattr(
        solving, "solve", lambda *a, **k: asked.append(k["progress"]) or solve(*a, **k)
    )
    ITML(verbose=1).fit(PAIRS), ITML().fit(PAIRS)
    assert asked == [True, False]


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


@pytest.mark.parametrize("learner", [SparseRCA(), ITML(), SDML(), GSML(floor=1.0)], ids=repr)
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
    with pytest.warns(UserWarning, match="read as positions.*labels of its index"):
        shuffled = LSML(preprocessor=pd.DataFrame(X, index=np.arange(150)[::-1])).fit(
            TRIPLETS.indices
        )
    assert_allclose(shuffled.components_, expected)
    with pytest.warns(UserWarning, match="read as points.*could be indices"):
        LSML(preprocessor=X).fit(PAIRS.indices.astype(float), PAIRS.labels)


@pytest.mark.parametrize("scale", ["zscore", None])
def test_an_offset_is_warned_of_and_centred(scale):
    stamped = np.column_stack([X, 1.7e9 + X[:, 3]])
    with pytest.warns(UserWarning, match="center=True"):
        plain = SDML(scale=scale).fit(stamped, y)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        centred = SDML(scale=scale, center=True).fit(stamped, y)
    Z, pairs = centred.transform(stamped).astype(np.float32), stamped[PAIRS.indices]
    assert KNeighborsClassifier(3, algorithm="brute").fit(Z, y).score(Z, y) > 0.94
    assert_allclose(centred.pair_distance(pairs), plain.pair_distance(pairs), atol=0.02)


def test_a_regression_target_is_named():
    points, target = load_diabetes(return_X_y=True)
    with pytest.warns(UserWarning, match="214 classes.*regression"):
        SDML().fit(points, target)
    with pytest.raises(ValueError, match="regression"):
        SDML().fit(points, target / 7)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        SDML().fit(X, np.arange(150) // 2)  # many small classes are no quantity


@pytest.mark.parametrize(
    ("marker", "written"), [(-1, "-1"), (-1, "-1.0"), ("-1", "-1"), (np.nan, "nan"), ("?", "?")]
)
def test_the_unlabelled_mark_is_found_among_text(marker, written):
    labels = np.where(np.arange(150) % 3, np.array(list("abc"))[y], written)
    learner = SDML(unlabelled=marker).fit(X, labels)
    assert learner.classes_.tolist() == list("abc")
    assert learner.score(X, labels) > 0.9
