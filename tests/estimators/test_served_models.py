"""What a model file adds to the metric: categories, training rows and a stream's state."""

import copy
import json
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from gsml_sdp import COMID, GSML, ITML, SparseRCA, estimators, load_model, save_model
from gsml_sdp.estimators.model_file.envelope import seal
from gsml_sdp.estimators.rows import Rows
from gsml_sdp.io import FileError
from gsml_sdp.synthetic import four_classes
from learners import quick

FIXTURES = Path(__file__).parents[1] / "fixtures"
STORED = {path.name: json.loads(path.read_text())["model"] for path in FIXTURES.glob("*-v?.json")}
points, y = four_classes(24, 0, random_state=0)
TABLE = pd.DataFrame(points, columns=["a", "b"]).assign(coat=["red", "grey", None] * 8)
BY_HAND = np.column_stack([points, np.tile(np.eye(3)[::-1], (8, 1))])  # "?", "grey", "red"


def reloaded(learner, folder, **options):
    save_model(learner, folder / "model", **options)
    return load_model(folder / "model")


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", estimators.__all__)
def test_every_estimator_takes_categories_and_predicts_once_loaded(name, tmp_path):
    learner = quick(name)
    loaded = reloaded(learner.fit(TABLE, y), tmp_path, keep_rows=True)
    for model in (learner, loaded):
        assert list(model.feature_names_in_) == ["a", "b", "coat"]
        assert list(model.encoded_names_) == ["a", "b", "coat=?", "coat=grey", "coat=red"]
        assert_allclose(model.transform(TABLE), BY_HAND @ learner.components_.T)
    moved = TABLE.assign(a=TABLE.a[::-1].to_numpy())
    assert_array_equal(loaded.predict(moved), learner.predict(moved))
    assert_array_equal(loaded.decision_function(moved), learner.decision_function(moved))
    pairs = BY_HAND.reshape(-1, 2, 5)
    assert_array_equal(loaded.predict(pairs), learner.predict(pairs))


def test_categories_are_learned_as_if_encoded_by_hand_and_a_new_one_is_noted():
    learner = SparseRCA(categorical=["coat"]).fit(TABLE, y)
    assert_allclose(learner.components_, SparseRCA().fit(BY_HAND, y).components_)
    with pytest.warns(UserWarning, match="New in 'coat', in 1 row: 'blue'"):
        found = learner.transform(TABLE[:1].assign(coat="blue"))
    assert_allclose(found, points[:1] @ learner.components_[:, :2].T)
    assert learner.set_params(categorical=None).fit(points, y).transform(points).shape[0] == 24


@pytest.mark.parametrize(
    ("X", "categorical", "message"),
    [
        (TABLE, None, "'coat' is not numeric.*categorical"),
        (TABLE, ["fur"], "'fur', which is no column"),
        (TABLE, ["a"], "'coat' is not numeric"),
        (points, ["coat"], "DataFrame"),
        (pd.DataFrame({"name": [f"n{i}" for i in range(101)]}), "auto", "101 values"),
    ],
)
def test_a_wrong_column_is_named(X, categorical, message):
    with pytest.raises(ValueError, match=message):
        SparseRCA(categorical=categorical).fit(X, np.resize(y, len(X)))


def test_rows_are_kept_only_on_request(tmp_path):
    learner = GSML(target="continuous", n_rounds=1).fit(points, points[:, 0])
    kept = reloaded(learner, tmp_path, keep_rows=True)
    assert_array_equal(kept.predict(points), learner.predict(points))
    with pytest.raises(ValueError, match="keep_rows=True"):
        reloaded(kept, tmp_path).predict(points)
    with pytest.raises(ValueError, match="no rows to keep"):
        save_model(ITML().fit(points.reshape(-1, 3, 2)), tmp_path / "model", keep_rows=True)


def test_float32_stays_float32(tmp_path):
    loaded, narrow = reloaded(SparseRCA().fit(points, y), tmp_path), points.astype(np.float32)
    for X in (narrow, pd.DataFrame(narrow)):
        assert loaded.transform(X).dtype == np.float32
        assert_allclose(loaded.transform(X), loaded.transform(points), atol=1e-4)
    assert loaded.transform(points.astype(int)).dtype == np.float64


@pytest.mark.parametrize("cut", [1, 3], ids=["settling", "settled"])
@pytest.mark.parametrize("form", ["classes", "triplets"])
@pytest.mark.parametrize(
    "stream",
    [
        COMID(record=True),
        COMID(divergence="burg", step_size=0.1),
        COMID(divergence="von_neumann", kernel="rbf", n_landmarks=6),
    ],
    ids=lambda stream: stream.divergence,
)
def test_a_stream_goes_on_as_if_never_saved(stream, form, cut, tmp_path):
    X, classes = four_classes(450, 1, random_state=1)
    parts = np.split(np.arange(450), 5)
    batches = [
        (X[p], classes[p]) if form == "classes" else (X[p].reshape(-1, 3, 3),) for p in parts
    ]
    stream = clone(stream)
    for batch in batches[:cut]:
        stream.partial_fit(*batch)
    resumed = reloaded(reloaded(stream, tmp_path, keep_rows=True), tmp_path, keep_rows=True)
    for batch in batches[cut:]:
        assert_array_equal(*(one.partial_fit(*batch).components_ for one in (resumed, stream)))
    for name in ("n_pairs_seen_", "cumulative_loss_", "threshold_", "rho_"):
        assert getattr(resumed, name) == getattr(stream, name)
    if stream.record:
        assert_array_equal(resumed.batch_problem()[1].X, stream.batch_problem()[1].X)


def test_version_2_means_what_its_page_says():
    saved, loaded = STORED["rows-v2.json"], load_model(FIXTURES / "rows-v2.json")
    assert saved["coding"]["categories"] == {"coat": ["black", "grey", "red"]}
    assert saved["rows"]["ids"]["pet"][:2] == ["a", "b"]
    scaled = (np.array([2.5, 0, 1, 0]) - saved["scaling"]["offset"]) * saved["scaling"]["weights"]
    distances = np.linalg.norm(saved["rows"]["points"] - saved["components"] @ scaled, axis=1)
    voters = [saved["rows"]["labels"][row] for row in np.argsort(distances)[:3]]
    probe = pd.DataFrame({"age": [2.5], "coat": ["grey"]})
    assert loaded.predict(probe) == [max(voters, key=voters.count)]
    stream = load_model(FIXTURES / "stream-v2.json")
    assert stream.partial_fit([[0.0, 0.1]], ["cat"]).n_pairs_seen_ == 12 + 4 + 2


def places_in(value, path=()):
    """The way to each value; of a list, to its first alone."""
    keys = value if isinstance(value, dict) else range(isinstance(value, list) and bool(value))
    return [way for key in keys for way in [(*path, key), *places_in(value[key], (*path, key))]]


PLACES = [(name, way) for name in sorted(STORED) for way in places_in(STORED[name])]
ODD = ["gone", None, True, -1, 0, 2, 10**30, 0.5, "x", "nan", [], [[]], [1], [[1, 2]], {}, {"a": 1}]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.sampled_from(PLACES), st.sampled_from(ODD))
def test_wrong_contents_are_refused_or_give_a_model_that_works(tmp_path_factory, place, odd):
    name, (*way, last) = place
    part = contents = copy.deepcopy(STORED[name])
    for key in way:
        part = part[key]
    if odd == "gone":
        del part[last]
    else:
        part[last] = odd
    path = tmp_path_factory.getbasetemp() / "altered-model"
    path.write_text(seal(contents))
    try:
        loaded = load_model(path)
    except FileError:
        return
    probe = np.ones((2, loaded.n_features_in_))
    with warnings.catch_warnings(action="ignore"):
        assert np.isfinite(loaded.transform(probe)).all()
        if contents.get("rows") and contents["rows"]["labels"]:
            assert set(loaded.predict(probe)) <= set(contents["rows"]["labels"])


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(0, 999), st.integers(1, 80), st.integers(1, 9), st.sampled_from([1, 3, 20]))
def test_the_nearest_rows_are_those_of_exact_arithmetic_with_ties_in_order(seed, n, count, width):
    random = np.random.default_rng(seed)
    rows, queries = (random.integers(0, 3, (size, width)) for size in (n, 7))
    turn = np.linalg.qr(random.normal(size=(width, width)))[0]
    squares = np.square(queries[:, None] - rows).sum(axis=2)
    distances, places = Rows((rows + 0.1) @ turn).nearest((queries + 0.1) @ turn, count)
    assert_array_equal(places, squares.argsort(axis=1, kind="stable")[:, :count])
    assert_allclose(distances**2, np.sort(squares)[:, :count], atol=1e-12)


def test_serving_imports_neither_cvxpy_nor_numba(tmp_path):
    (tmp_path / "new.csv").write_text("age,coat\n2,red\n")
    program = """
import pathlib, sys, numpy, gsml_sdp
from gsml_sdp.cli import main
fixtures = pathlib.Path(sys.argv[1])
for path in fixtures.glob("*-v?.json"):
    model = gsml_sdp.load_model(path)
    model.transform(numpy.ones((1, model.n_features_in_)))
for command in ("transform", "predict", "neighbours"):
    assert main([command, str(fixtures / "rows-v2.json"), "new.csv", "-o", "out.csv"]) == 0
assert not {"cvxpy", "numba"} & set(sys.modules)
"""
    run = subprocess.run(
        [sys.executable, "-c", program, FIXTURES.resolve()], cwd=tmp_path, capture_output=True
    )
    assert run.returncode == 0, run.stderr.decode()
