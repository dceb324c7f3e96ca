from collections import Counter
from types import SimpleNamespace
from unittest.mock import Mock
from urllib.error import URLError

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from gsml_sdp.datasets import (
    BUILT_IN,
    CREDITS,
    DatasetUnavailable,
    load_data,
    load_dataset,
    scale_features,
)
from gsml_sdp.io import FileError


@pytest.fixture(autouse=True)
def openml(monkeypatch):
    """No test reaches the network."""
    fetch = Mock(side_effect=URLError("no route"))
    monkeypatch.setattr("sklearn.datasets.fetch_openml", fetch)
    return fetch


def serve(openml, X, y):
    openml.side_effect = None
    openml.return_value = SimpleNamespace(
        data=pd.DataFrame(X),
        target=pd.Series(y, dtype="category"),
        feature_names=[f"f{j}" for j in range(X.shape[1])],
    )


def test_built_in_sets_have_their_published_sizes():
    tables = {name: load_dataset(name) for name in BUILT_IN}
    assert {name: (*table.X.shape, len(set(table.y))) for name, table in tables.items()} == {
        "iris": (150, 4, 3),
        "wine": (178, 13, 3),
        "breast": (569, 30, 2),
        "digits": (1797, 64, 10),
        "balance": (625, 4, 3),
    }
    assert "Fisher" in " ".join(tables["iris"].notes)


def test_the_balance_tips_to_the_greater_torque():
    table = load_dataset("balance")
    side = dict(zip(map(tuple, table.X), table.y, strict=True))
    assert Counter(side.values()) == {"L": 288, "B": 49, "R": 288}
    assert [side[2, 3, 5, 1], side[2, 2, 1, 4], side[1, 1, 1, 2]] == ["L", "B", "R"]


@pytest.mark.parametrize("suffix", [".csv", ".csv.gz"])
def test_the_data_folder_comes_before_openml(tmp_path, monkeypatch, openml, suffix):
    pd.DataFrame({"a": [1, 2], "label": ["R", "M"]}).to_csv(
        tmp_path / f"sonar{suffix}", index=False
    )
    assert load_dataset("sonar", tmp_path).X.tolist() == [[1], [2]]
    monkeypatch.setenv("GSML_DATA_DIR", str(tmp_path))
    assert load_dataset("sonar").y.tolist() == ["R", "M"]
    openml.assert_not_called()


@pytest.mark.parametrize(
    "text", ["", "1,2\n3,4\n", "a,label\n", "a,label\n?,u\n", "a,label\n1,\n", "a,label\n7,1,u\n"]
)
def test_a_bad_copy_is_refused(tmp_path, text):
    (tmp_path / "pima.csv").write_text(text)
    with pytest.raises(FileError, match=r"pima\.csv"):
        load_dataset("pima", tmp_path)


def test_openml_is_asked_by_number_and_its_answer_is_checked(openml):
    X = np.arange(768 * 8).reshape(768, 8)
    serve(openml, X, ["neg", "pos"] * 384)
    table = load_dataset("pima")
    assert openml.call_args.kwargs["data_id"] == 37
    np.testing.assert_array_equal(table.X, X)
    assert table.y[:2].tolist() == ["neg", "pos"]
    with pytest.raises(DatasetUnavailable, match="shape"):
        load_dataset("sonar")


def test_a_subset_is_the_first_rows_of_each_class(openml):
    rows = np.arange(7797)
    serve(openml, np.repeat(rows[:, None], 617, axis=1), rows % 26)
    np.testing.assert_array_equal(load_dataset("isolet1").X[:, 0], rows[:1560])


@pytest.mark.parametrize("name", sorted(set(CREDITS) - set(BUILT_IN)))
def test_a_set_that_cannot_be_had_says_how_to_get_it(name):
    with pytest.raises(DatasetUnavailable, match=rf"no route.*{name}\.csv.*GSML_DATA_DIR"):
        load_dataset(name)


def test_load_data_takes_a_file_before_a_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "wine").write_text("a,b,kind\n1.5,?,u\n2,3,v\n")
    assert load_data("wine", label="kind", missing="median").X.tolist() == [[1.5, 3], [2, 3]]
    (tmp_path / "iris").mkdir()
    fewer = load_data("iris", drop=[1, "petal width (cm)"])
    np.testing.assert_array_equal(fewer.X, load_dataset("iris").X[:, 1:3])
    with pytest.raises(FileError, match="own label"):
        load_data("iris", label=1)
    with pytest.raises(FileError, match=r"no such file.*iris, wine"):
        load_data("irs")


@given(arrays(float, (8, 3), elements=st.integers(-50, 50).map(lambda tenths: tenths / 10)))
def test_scaling_agrees_with_scikit_learn(X):
    for method, scaler in (("zscore", StandardScaler()), ("minmax", MinMaxScaler())):
        expected = scaler.fit(X[:6]).transform(X)
        np.testing.assert_allclose(scale_features(X, method, X[:6]), expected, atol=1e-9)
    np.testing.assert_array_equal(scale_features(X, "none"), X)


def test_a_constant_column_scales_to_zero_and_an_unknown_method_is_refused():
    assert not scale_features(np.full((3, 1), 0.1), "zscore").any()
    with pytest.raises(ValueError, match="'unit'"):
        scale_features(np.eye(2), "unit")
