"""From a table with categories to predictions and neighbours."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.datasets import dump_svmlight_file
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from gsml_sdp import SparseRCA, load_model, save_model
from gsml_sdp.cli import main

random = np.random.default_rng(0)
coat, age = random.choice(["red", "grey", "black"], 100), random.normal(size=100)
ALL = pd.DataFrame({"id": [f"=p{row}" for row in range(100)], "age": age, "coat": coat})
ALL = ALL.assign(
    noise=random.normal(size=100), label=np.where(age + 3 * (coat == "red") > 1, "@a", "b")
)
TRAIN, NEW, FEATURES = ALL[:80], ALL[80:].reset_index(drop=True), ["age", "coat", "noise"]
FIT = "fit train.csv -o m --model rca --no-evaluate"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TRAIN.to_csv("train.csv", index=False)
    NEW.to_csv("new.csv", index=False)


def run(capsys, command):
    capsys.readouterr()
    assert main(command.split()) == 0
    return capsys.readouterr()


def table(capsys, command, **options):
    return pd.read_csv(io.StringIO(run(capsys, command).out), **options)


def test_predictions_and_neighbours_are_those_of_the_learned_distance(capsys):
    assert "holds the training data" in run(capsys, f"{FIT} --keep-rows").err
    model = load_model("m")
    old, new = model.transform(TRAIN[FEATURES]), model.transform(NEW[FEATURES])
    expected = KNeighborsClassifier(3).fit(old, TRAIN.label).predict(new)
    run(capsys, "predict m new.csv -o out.csv")
    written = pd.read_csv("out.csv")
    assert list(written) == ["prediction", "vote", "id", "label"]
    assert list(written.prediction) == [{"@a": "'@a", "b": "b"}[label] for label in expected]
    assert list(model.predict(NEW[FEATURES])) == list(expected)

    listed, distances = table(capsys, "neighbours m new.csv -k 2"), cdist(new, old)
    nearest = distances.argsort(axis=1)[:, :2].ravel()
    assert list(listed.row) == list(np.repeat(NEW.index + 1, 2))
    assert list(listed.neighbour_row) == list(nearest + 1)
    assert list(listed.neighbour_id) == [f"'=p{row}" for row in nearest]
    assert list(listed.id[::2]) == [f"'{name}" for name in NEW.id]
    np.testing.assert_allclose(listed.distance, np.sort(distances)[:, :2].ravel())


@pytest.mark.parametrize("fitted_in", ["a shell", "Python"])
def test_a_gap_gets_the_training_median_even_in_a_row_alone(capsys, fitted_in):
    columns = FEATURES if fitted_in == "a shell" else ["age", "noise"]
    if fitted_in == "a shell":
        run(capsys, FIT)
    else:
        save_model(SparseRCA().fit(TRAIN[columns], TRAIN.label), "m")
    NEW[:1].assign(age=np.nan).to_csv("one.csv", index=False)
    run(capsys, "transform m one.csv -o out.csv")
    expected = load_model("m").transform(NEW[:1].assign(age=TRAIN.age.median())[columns])
    np.testing.assert_allclose(pd.read_csv("out.csv").iloc[:, : expected.shape[1]], expected)


def test_a_row_gets_the_same_answer_alone_though_many_rows_tie(capsys):
    for frame, name in ((TRAIN, "train.csv"), (NEW, "new.csv")):
        frame.assign(age=frame.age.round(), noise=frame.noise > 0).to_csv(name, index=False)
    run(capsys, f"{FIT} --keep-rows")
    header, *lines = Path("new.csv").read_text().splitlines()
    together = table(capsys, "neighbours m new.csv").neighbour_row.to_numpy().reshape(-1, 5)
    for line, expected in zip(lines[:6], together, strict=False):
        Path("one.csv").write_text(f"{header}\n{line}\n")
        assert list(table(capsys, "neighbours m one.csv").neighbour_row) == list(expected)


def test_an_incomplete_row_keeps_its_place_and_a_new_category_is_noted(capsys):
    TRAIN.assign(label=(TRAIN.label == "b") + 7).to_csv("train.csv", index=False)
    run(capsys, f"{FIT} --keep-rows")
    NEW[:3].assign(age=[5, np.nan, -5], coat="blue").to_csv("new.csv", index=False)
    assert "New in 'coat', in 3 rows: 'blue'" in run(capsys, "predict m new.csv").err
    as_text = {"dtype": str, "keep_default_na": False}
    assert list(table(capsys, "predict m new.csv --missing blank", **as_text).prediction) == [
        "7",
        "",
        "8",
    ]
    listed = table(capsys, "neighbours m new.csv -k 2 --missing blank", **as_text)
    assert (list(listed.row), list(listed["rank"])) == (list("11233"), ["1", "2", "", "1", "2"])


def test_a_continuous_target_gets_its_neighbours_mean(capsys):
    run(
        capsys,
        f"{FIT} --model gsml --target continuous --label age --drop label --keep-rows",
    )
    model = load_model("m")
    old, new = (model.transform(frame[["coat", "noise"]]) for frame in (TRAIN, NEW))
    expected = KNeighborsRegressor(10).fit(old, TRAIN.age).predict(new)
    np.testing.assert_allclose(table(capsys, "predict m new.csv").prediction, expected)


def test_a_model_of_comparisons_lists_neighbours_but_predicts_nothing(capsys):
    TRAIN.drop(columns="label").to_csv("train.csv", index=False)
    np.savetxt("triplets.txt", np.arange(78).reshape(-1, 3), fmt="%d")
    run(capsys, f"{FIT} --keep-rows --triplets triplets.txt")
    listed = table(capsys, "neighbours m train.csv -k 1")
    assert list(listed.neighbour_row) == list(listed.row)
    assert not listed.distance.any()
    assert main(["predict", "m", "new.csv"]) == 1
    assert "no labels" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("predict m new.csv -o out.csv", "--keep-rows"),
        ("neighbours m new.csv -o new.csv", "destroy"),
        ("predict m new.csv --json", "with -o"),
        ("fit train.csv --keep-rows", "with -o"),
        ("verify iris --categorical auto", "needs a file"),
    ],
)
def test_a_mistake_gives_one_line(capsys, command, message):
    run(capsys, FIT)
    assert main(command.split()) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not Path("out.csv").exists()


def test_a_column_matters_by_what_the_held_out_score_loses_without_it(capsys):
    command = "fit train.csv --categorical auto --model rca"
    losses = json.loads(run(capsys, f"{command} --json").out)["held_out"]["losses"]
    assert list(losses) == ["coat", "age", "noise"]
    assert losses["coat"] > 0.1
    assert abs(losses["noise"]) < 0.04
    assert "'noise'" not in run(capsys, command).out


def test_other_commands_take_categories_too(capsys):
    command = "compare train.csv --categorical auto --solvers interior_point --triplets 20 --json"
    assert json.loads(run(capsys, command).out)["n_features"] == 5


def test_a_large_sparse_file_gets_the_answers_of_its_dense_rows(capsys):
    X = sparse.random(120, 20_000, 0.001, random_state=np.random.default_rng(0)).tolil()
    X[:, 0], X[:, -1] = np.arange(120) % 2 + 0.5, np.arange(120) % 3 + 1.0
    dump_svmlight_file(X.tocsr(), np.arange(120) % 2, "t.svm", zero_based=False)
    assert "sparse" in run(capsys, "fit t.svm -o m --keep-rows --tol 0.5 --no-evaluate").err
    listed = table(capsys, "neighbours m t.svm -k 1")
    assert not listed.distance.any()
    assert list(listed.neighbour_label) == list(listed.label)
    learner = load_model("m")
    embedded = X.toarray() @ learner.components_.T
    expected = KNeighborsClassifier(3).fit(embedded, np.arange(120) % 2).predict(embedded)
    assert list(table(capsys, "predict m t.svm").prediction) == list(expected)
