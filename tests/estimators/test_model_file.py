import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.exceptions import NotFittedError

from gsml_sdp import (
    COMID,
    GSML,
    GSMLCV,
    LMNN,
    SML,
    DRanking,
    PairwiseSVM,
    SparseRCA,
    SparseXing,
    Subgradient,
    ZeroMetricWarning,
    load_model,
    save_model,
)
from gsml_sdp.estimators.model_file.envelope import seal
from gsml_sdp.io import FileError
from gsml_sdp.synthetic import four_classes

FIXTURES = Path(__file__).parents[1] / "fixtures"
VERSION_1 = (FIXTURES / "kernel-v1.json").read_bytes()
points, y = four_classes(16, 1, random_state=0)
X = pd.DataFrame(points * [1, 100, 0.01] + 7, columns=["höhe", "b", "c"])
PROBE = pd.DataFrame([[7.5, 50.0, 7.0], [6.0, -80.0, 7.01]], columns=X.columns)


@pytest.mark.parametrize(
    "learner",
    [
        GSML(n_components=1, solver=Subgradient(), tol=0.1),
        GSML(kernel="rbf", kernel_params={"gamma": np.float64(0.2)}),
        GSML(kernel="poly", n_landmarks=8, scale="minmax"),
        GSMLCV(np.array([0.1, 0.01]), cv=2, n_rounds=1),
        LMNN(scale=None),
        *(kind(tol=0.1) for kind in (DRanking, SML, PairwiseSVM, SparseXing, SparseRCA, COMID)),
    ],
    ids=lambda learner: type(learner).__name__,
)
def test_a_loaded_model_gives_the_same_answers(learner, tmp_path):
    save_model(learner.fit(X, y), tmp_path / "model", keep_rows=bool(learner.kernel))
    loaded = load_model(tmp_path / "model")
    assert type(loaded) is type(learner)
    np.testing.assert_allclose(loaded.transform(PROBE), learner.transform(PROBE), rtol=1e-9)
    for name in ("rank_", "threshold_", "gamma_", "kernel", "n_components"):
        assert getattr(loaded, name) == getattr(learner, name)
    for name in ("objective", "lower_bound", "status", "rank", "threshold"):
        assert getattr(loaded.result_, name) == getattr(learner.result_, name)
    kept = [each.result_.to_frame().loc[:, :"gap"] for each in (loaded, learner)]
    assert kept[0].equals(kept[1])
    assert all(np.isnan(record.iterate_objective) for record in loaded.result_.history)
    with pytest.raises(ValueError, match="feature names"):
        loaded.transform(PROBE[["b", "c", "höhe"]])


def test_a_stream_and_a_zero_metric_are_saved_too(tmp_path):
    with pytest.warns(ZeroMetricWarning):
        zero = GSML(1e9).fit(X, y).set_threshold(np.inf)
    for learner in (zero, COMID().partial_fit(X, y)):
        save_model(learner, tmp_path / "model", keep_rows=False)
        loaded = load_model(tmp_path / "model")
        np.testing.assert_array_equal(loaded.components_, learner.components_)
        assert loaded.threshold_ == learner.threshold_
    assert loaded.result_ is None
    with pytest.raises(ValueError, match="no stream to resume"):
        loaded.partial_fit(X, y)


@pytest.mark.parametrize("name", ["linear-v1.json", "kernel-v1.json"])
def test_version_1_means_what_its_page_says(name):
    saved, x = json.loads((FIXTURES / name).read_text())["model"], PROBE.to_numpy()
    scaling, kernel = saved["scaling"], saved["kernel"]
    features = x * scaling["weights"]
    if kernel is not None:
        scaled = (x - scaling["offset"]) * scaling["weights"]
        squared = np.square(scaled[:, None] - kernel["landmarks"]).sum(axis=2)
        gram = np.exp(-kernel["params"]["gamma"] * squared)
        features = gram @ kernel["projection"] - kernel["offset"]
    expected = features @ np.transpose(saved["components"][: saved["n_outputs"]])
    loaded = load_model(FIXTURES / name)
    np.testing.assert_allclose(loaded.transform(PROBE), expected)
    assert loaded.result_.gap == saved["certificate"]["gap"]


@settings(max_examples=60)
@given(st.integers(0, len(VERSION_1) - 2), st.integers(-1, 7))
def test_damage_is_refused_unless_it_changes_no_value(tmp_path_factory, place, bit):
    damaged = bytearray(VERSION_1)
    if bit < 0:
        del damaged[place:]
    else:
        damaged[place] ^= 1 << bit
    path = tmp_path_factory.getbasetemp() / "damaged-model"
    path.write_bytes(damaged)
    try:
        load_model(path)
    except FileError as error:
        message = str(error)
    else:
        assert json.loads(damaged) == json.loads(VERSION_1)
        return
    assert "damaged" in message or "newer" in message


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (VERSION_1.replace(b'"version": 1', b'"version": 3'), "version 3.*upgrade"),
        (b"a,b\n1,2\n", "not a gsml-sdp model"),
        (b"[" * 100_000, "not a gsml-sdp model"),
    ],
    ids=["newer", "table", "nested"],
)
def test_other_files_are_refused(content, message, tmp_path):
    (tmp_path / "model").write_bytes(content)
    with pytest.raises(FileError, match=message):
        load_model(tmp_path / "model")


@pytest.mark.parametrize(
    "change",
    [
        {"estimator": "base"},
        {"components": [[1.0]]},
        {"n_outputs": 10**9},
        {"feature_names": ["a"]},
        {"threshold": "nan"},
        {"scaling": {}},
        {"certificate": 3},
    ],
)
def test_a_right_checksum_does_not_excuse_wrong_contents(change, tmp_path):
    (tmp_path / "model").write_text(seal(json.loads(VERSION_1)["model"] | change))
    with pytest.raises(FileError, match="not valid"):
        load_model(tmp_path / "model")


def test_what_cannot_be_saved_leaves_the_old_file(tmp_path):
    path = tmp_path / "model"
    path.write_text("old")
    with pytest.raises(NotFittedError):
        save_model(GSML(), path)
    with pytest.raises(ValueError, match="function"):
        save_model(GSML(kernel=lambda u, v: u @ v).fit(X, y), path, keep_rows=True)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_infinite_limits_come_back_as_numbers(tmp_path):
    save_model(SparseRCA(time_limit=np.inf, memory_limit=np.inf).fit(X, y), tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    assert loaded.time_limit == loaded.memory_limit == np.inf
    assert loaded.get_mahalanobis_matrix().shape == (3, 3)


@pytest.mark.parametrize("mark", [np.nan, pd.NA])
def test_a_missing_value_marks_unlabelled_rows_before_and_after_saving(mark, tmp_path):
    known = np.arange(len(y)) != 5
    partial = pd.Series(y, dtype="Int64").where(known)
    learner = SparseRCA(unlabelled=mark).fit(X, partial)
    save_model(learner, tmp_path / "model", keep_rows=True)
    assert load_model(tmp_path / "model").score(X, partial) == learner.score(X[known], y[known])
