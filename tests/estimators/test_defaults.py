"""With no settings, input gets its right reading, or a refusal that names the setting to use."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import is_classifier, is_regressor
from sklearn.datasets import load_diabetes, load_iris, load_wine
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import normalize

from gsml_sdp import (
    COMID,
    GSML,
    ITML,
    LSML,
    SDML,
    AutoMetric,
    Pairs,
    SparseRCA,
    Triplets,
    load_model,
    save_model,
)
from gsml_sdp.estimators.space import share_a_unit

X, y = load_iris(return_X_y=True)
TRIPLETS = Triplets.random(X, y, 100, 0)
PAIRS = TRIPLETS.to_pairs()
RANDOM = np.random.default_rng(0)

pytestmark = pytest.mark.filterwarnings("error")


def random_pairs(points, classes, count, seed):
    ends = np.random.default_rng(seed).permuted(
        np.tile(np.arange(len(points)), (count, 1)), axis=1
    )[:, :2]
    return Pairs(points, ends, classes[ends[:, 0]] == classes[ends[:, 1]])


@pytest.mark.parametrize("learner", [GSML(), AutoMetric(cv=3)], ids=repr)
def test_pairs_count_though_they_share_no_point(learner):
    rng = np.random.default_rng(0)
    classes = rng.integers(3, size=400)
    points = rng.standard_normal((400, 8)) + np.outer(6 * classes, np.eye(8)[0])
    ends = np.arange(400).reshape(-1, 2)
    learner.fit(Pairs(points, ends, np.equal(*classes[ends.T])))
    assert len(np.unique(learner.data_.indices)) == 400
    assert learner.score(random_pairs(points, classes, 1000, 1)) > 0.97


def test_sparse_storage_changes_no_answer():
    points, classes = load_wine(return_X_y=True)
    dense, stored = (
        AutoMetric(cv=2, n_rounds=1, n_impostors=3).fit(form, classes)
        for form in (points, sparse.csr_matrix(points))
    )
    assert (stored.scale_, stored.choice_) == ("zscore", dense.choice_)
    assert_array_equal(stored.components_, dense.components_)


@given(
    st.integers(0, 999),
    st.sampled_from([5, 150]),
    st.floats(0.02, 1),
    st.floats(0, 2),
    st.booleans(),
)
def test_sparse_storage_changes_no_choice_of_scaling(seed, width, density, unlike, unit):
    rng = np.random.default_rng(seed)
    table = rng.random((40, width)) * (rng.random((40, width)) < density)
    table *= np.exp(unlike * rng.standard_normal(width))
    table = normalize(table) if unit else table
    assert share_a_unit(table) == share_a_unit(sparse.csr_array(table))


@pytest.mark.parametrize(
    ("table", "scale"),
    [
        (X, "zscore"),
        (normalize(X).astype(np.float16), None),
        (RANDOM.standard_normal((150, 100)), None),
        (RANDOM.standard_normal((150, 100)) * np.r_[1e3, np.ones(99)], "zscore"),
        (RANDOM.standard_normal((150, 100)) * np.r_[1e-3, np.ones(99)], "zscore"),
        (RANDOM.poisson(3 / np.arange(1, 201), (150, 200)), None),
    ],
    ids=["table", "embeddings", "one unit", "a large column", "a small column", "word counts"],
)
def test_tables_are_scaled_and_embeddings_are_not(table, scale):
    assert SparseRCA().fit(table, y).scale_ == scale


def test_tf_idf_keeps_its_geometry():
    rng, topics = np.random.default_rng(0), np.arange(240) % 4
    rates = np.full((4, 400), 0.02)
    rates[:, :20] += np.eye(4).repeat(5, axis=1) * 0.6
    words = TfidfTransformer().fit_transform(rng.poisson(rates[topics]))
    train, test = (words[:80], topics[:80]), (words[80:], topics[80:])
    nothing = KNeighborsClassifier(3).fit(*train).score(*test)
    assert GSML(n_rounds=1).fit(*train).score(*test) >= nothing - 0.02


@pytest.mark.parametrize("learner", [SparseRCA(kernel="rbf").fit, COMID().partial_fit])
def test_a_file_holds_rows_only_on_request(learner, tmp_path):
    fitted = learner(X[::5], y[::5])
    with pytest.raises(ValueError, match=r"keep_rows=True.*--keep-rows"):
        save_model(fitted, tmp_path / "model")
    assert not list(tmp_path.iterdir())
    save_model(fitted, tmp_path / "model", keep_rows=True)
    assert_array_equal(load_model(tmp_path / "model").predict(X), fitted.predict(X))


def test_text_is_encoded_and_gaps_are_filled_from_the_training_rows():
    table = pd.DataFrame({"length": X[:, 0], "soil": np.array(["clay", "loam", "sand"])[y]})
    table.loc[::4, "length"] = np.nan
    learner = GSML().fit(table, y)
    assert learner.score(table, y) == 1
    probe = pd.DataFrame({"length": [np.nan, table.length.median()], "soil": "clay"})
    assert_allclose(*SparseRCA().fit(table, y).transform(probe))
    assert_allclose(
        *SparseRCA()
        .fit(table[["length"]].dropna(), y[table.length.notna()])
        .transform(probe[["length"]])
    )


def test_minus_one_is_asked_about():
    marked = np.where(np.arange(150) % 3, y, -1)
    with pytest.raises(ValueError, match=r"unlabelled=-1.*unlabelled=None"):
        SparseRCA().fit(X, marked)
    assert list(SparseRCA(unlabelled=None).fit(X, marked).classes_) == [-1, 0, 1, 2]
    assert list(SparseRCA(unlabelled=-1).fit(X, marked).classes_) == [0, 1, 2]
    assert list(SparseRCA().fit(X, np.where(y, 1, -1)).classes_) == [-1, 1]


def test_folds_are_stratified_and_scorers_work():
    assert is_classifier(GSML())
    assert is_regressor(GSML(target="continuous"))
    assert GridSearchCV(GSML(n_rounds=1), {"n_impostors": [3]}, cv=3).fit(X, y).best_score_ > 0.9
    assert (
        cross_val_score(ITML(), X[PAIRS.indices], PAIRS.labels, scoring="roc_auc", cv=2).min() > 0.9
    )
    assert cross_val_score(SparseRCA(), X, y, scoring="roc_auc_ovr", cv=2).min() > 0.9


def test_responses_to_triplets_are_used_or_refused():
    responses = np.resize([1, -1, -1], 100)
    shown = np.where(responses[:, None] > 0, TRIPLETS.indices, TRIPLETS.indices[:, [0, 2, 1]])
    learner = LSML(preprocessor=X).fit(shown, responses)
    assert_array_equal(learner.components_, LSML(preprocessor=X).fit(TRIPLETS.indices).components_)
    assert learner.score(shown, responses) == learner.score(TRIPLETS) > 0.8
    for call in learner.score, learner.fit:  # is 0 the wrong order, or the first choice?
        with pytest.raises(ValueError, match=r"\+1 or True"):
            call(shown, 1 * (responses > 0))


def test_a_whole_number_target_is_refused_and_ids_are_not():
    points, target = load_diabetes(return_X_y=True)
    for values in target, target / 7:
        with pytest.raises(ValueError, match=r"target='continuous'.*target='classes'"):
            SparseRCA().fit(points, values)
    assert len(SparseRCA(target="classes").fit(points, target).classes_) == 214
    ids = RANDOM.integers(200, size=400)
    records = RANDOM.standard_normal((200, 5))[ids] + 0.1 * RANDOM.standard_normal((400, 5))
    assert_array_equal(SparseRCA().fit(records, ids).classes_, np.unique(ids))


def test_indices_are_read_in_the_one_way_that_they_can_be():
    expected = LSML(preprocessor=X).fit(TRIPLETS.indices).components_
    numbered = pd.DataFrame(X, index=np.arange(1000, 1150))
    for table, keys in (
        (X, 1.0 * TRIPLETS.indices),
        (numbered, TRIPLETS.indices + 1000),
        (numbered, TRIPLETS.indices),
    ):
        assert_array_equal(LSML(preprocessor=table).fit(keys).components_, expected)
    with pytest.raises(ValueError, match=r"reset_index.*table\.loc"):
        LSML(preprocessor=pd.DataFrame(X).sample(frac=1, random_state=0)).fit(TRIPLETS.indices)
    with pytest.raises(ValueError, match="could be points, or indices"):
        LSML(preprocessor=X[:, :3]).fit(1.0 * TRIPLETS.indices)


@pytest.mark.parametrize("scale", ["auto", None])
def test_unix_times_are_centred(scale, tmp_path):
    stamped = np.column_stack([X, 1.7e9 + X[:, 3]])
    save_model(SDML(scale=scale).fit(stamped, y), tmp_path / "model")
    Z = load_model(tmp_path / "model").transform(stamped).astype(np.float32)
    assert KNeighborsClassifier(3, algorithm="brute").fit(Z, y).score(Z, y) > 0.94
    uncentred = SDML(scale=scale, center=False).fit(stamped, y)
    assert_allclose(uncentred.transform(stamped), stamped @ uncentred.components_.T)


def test_kneighbors_gives_positions_in_the_table_that_was_fitted():
    learner = SparseRCA(unlabelled=-1).fit(X[:100], np.where(np.arange(100) < 5, -1, y[:100]))
    assert_array_equal(learner.kneighbors(X[[7, 60]], 1, return_distance=False), [[7], [60]])
