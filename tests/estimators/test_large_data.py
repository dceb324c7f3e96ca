"""Sparse points, limits and stages, over a whole fit."""

import json
import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

from gsml_sdp import (
    GSML,
    GSMLCV,
    LMNN,
    AutoMetric,
    ConvergenceWarning,
    checks,
    estimators,
    load_model,
    stages,
)
from gsml_sdp.cli import main
from gsml_sdp.estimators import mining
from gsml_sdp.estimators.solves import load_solvers
from gsml_sdp.io import FileError, limits, read_features, read_table
from gsml_solvers.operators import matrix_free as operator
from problems import documents

X, y = documents(60, 20)


@pytest.fixture
def always_sparse(monkeypatch):
    monkeypatch.setattr(checks, "_SMALL", 0)
    monkeypatch.setattr(checks, "_NARROW", 0)
    monkeypatch.setattr(operator, "_DENSE_IF_NARROW", 0)
    monkeypatch.setattr(limits, "_FEW_CELLS", 0)


@pytest.mark.parametrize("scale", ["zscore", "minmax", None])
def test_a_sparse_fit_solves_the_dense_problem(always_sparse, scale):
    points = sparse.hstack([X, np.full((60, 1), 7.0), 1e4 + X[:, [0]].toarray()]).tocsr()
    settings = {"gamma": 20.0, "scale": scale, "n_rounds": 1, "center": True}
    weights = 1.0 + np.arange(60) % 2
    found, wanted = (GSML(**settings).fit(P, y, weights) for P in (points, points.toarray()))
    assert sparse.issparse(found.data_.X)
    assert found.metric_.space.weights == pytest.approx(wanted.metric_.space.weights)
    assert found.result_.objective == pytest.approx(wanted.result_.objective, rel=2e-3)
    for fitted in (found, wanted):
        assert fitted.transform(points) == pytest.approx(fitted.transform(points.toarray()))
        assert np.array_equal(fitted.predict(points), fitted.predict(points.toarray()))


@pytest.mark.parametrize(
    "estimator",
    [GSML(), GSMLCV(2, cv=2, n_rounds=1), LMNN(), GSML(kernel="rbf", n_landmarks=10)],
    ids=repr,
)
def test_estimators_take_sparse_points_with_copies_and_unlabelled_rows(always_sparse, estimator):
    labels = np.where(np.arange(120) % 60 < 5, -1, np.tile(y, 2))
    fitted = estimator.set_params(unlabelled=-1, tol=1e-2).fit(sparse.vstack([X, X]), labels)
    assert fitted.result_.converged
    assert fitted.data_.X.shape[0] == 55
    assert fitted.transform(X).shape[0] == 60


def test_the_estimator_that_chooses_takes_sparse_points_and_targets(always_sparse):
    for target, values in (("classes", y), ("continuous", X @ np.arange(20.0))):
        fitted = AutoMetric(target=target, cv=2, n_rounds=1, tol=0.02).fit(X, values)
        assert fitted.transform(X) == pytest.approx(fitted.transform(X.toarray()))


def test_what_cannot_fit_is_refused_with_its_size():
    points, labels = sparse.eye_array(30_000, 40_000, format="csr"), np.arange(30_000) % 3
    with pytest.raises(ValueError, match=r"LMNN on 30,000 x 40,000 points would need about 101 GB"):
        LMNN().fit(points, labels)
    with pytest.raises(ValueError, match=r"GSML on 60 x 20 points would need about"):
        GSML(memory_limit=1e-5).fit(X, y)


def test_the_time_limit_cuts_the_search_short(monkeypatch):
    monkeypatch.setattr(mining, "_SHORTEST_SEARCH", -1.0)
    wide = np.random.default_rng(0).standard_normal((30, 3000))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fitted = GSML(time_limit=1e-9).fit(wide, y[:30])
    said = " ".join(str(warning.message) for warning in caught)
    assert "drawn at random" in said
    assert "in the time allowed" in said
    assert fitted.result_.status == "time_limit"
    assert fitted.rank_ == 3000


def test_an_outer_limit_holds_for_every_solve_inside():
    with stages.time_limited(1e-9), pytest.warns(ConvergenceWarning, match="time_limit"):
        assert LMNN().fit(X, y).result_.iterations == 0


def test_stages_are_named_only_when_asked_for_or_late(capsys):
    with stages.announced(after=1e6):
        GSML(n_rounds=1).fit(X, y)
    assert not capsys.readouterr().err
    GSML(n_rounds=1, verbose=True).fit(X, y)
    named = [line.partition("] ")[2] for line in capsys.readouterr().err.splitlines()]
    assert named[:3] == ["scaling", "finding neighbours", "solving to a gap of 0.001"]


def test_a_sparse_file_stays_sparse_through_the_commands(always_sparse, tmp_path, capsys):
    file, model, out = (str(tmp_path / name) for name in ("words", "model", "out.csv"))
    words = X.toarray() + 5 * np.eye(20)[y]  # each class has a word of its own
    dump_svmlight_file(words, y, file, zero_based=False)
    table = read_table(file, sparse=True)
    assert np.array_equal(table.X.toarray(), read_table(file).X)
    assert table.feature_names == read_table(file).feature_names
    names = ["x3", "x1", "x99"]
    assert np.array_equal(
        read_features(file, names, sparse=True).X.toarray(), read_features(file, names).X
    )
    with pytest.raises(FileError, match="counts features from 0"):
        read_features(file, [f"x{n}" for n in range(20)], sparse=True)

    assert main(["fit", file, "-o", model, "--model", "gsml", "--tol", "0.02", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["held_out"]["learned"] > 0.9
    assert main(["transform", model, file, "-o", out]) == 0
    fitted = load_model(model)
    assert 0 < fitted.result_.failure_probability < 1e-9
    assert pd.read_csv(out).to_numpy()[:, :-1] == pytest.approx(words @ fitted.components_.T)


@pytest.mark.parametrize("name", estimators.__all__)
def test_a_refusal_comes_before_the_allocation(name):
    points = np.broadcast_to(np.arange(400.0)[:, None], (400, 100_000))  # 320 MB, once copied
    learner = getattr(estimators, name)(memory_limit=0.5)
    load_solvers()
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=r"memory_limit=0\.5"):
            learner.fit(points, np.arange(400) % 2)
        assert tracemalloc.get_traced_memory()[1] < 1e7
    finally:
        tracemalloc.stop()
