"""`gsml fit FILE` with no flags, on tables that used to give wrong answers."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from gsml_sdp import Triplets, load_model
from gsml_sdp.cli import main


@pytest.fixture
def random(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return np.random.default_rng(0)


@pytest.fixture
def fit(capsys):
    def run(frame, options=""):
        frame.to_csv("t.csv", index=False)
        assert main(["fit", "t.csv", "--json", *options.split()]) == 0
        return json.loads(capsys.readouterr().out)

    return run


def predicted(frame, options=""):
    frame.to_csv("new.csv", index=False)
    assert main(["predict", "m", "new.csv", "-o", "out.csv", *options.split()]) == 0
    return pd.read_csv("out.csv")


def table(X, **columns):
    return pd.DataFrame(X).add_prefix("f").assign(**columns)


def test_predictions_do_not_depend_on_the_order_of_the_rows(random, fit):
    bits = random.integers(0, 2, (240, 3))
    frame = table(bits, label=1 * (random.random(240) < 0.2 + 0.6 * bits[:, 0]))
    for rows in (frame, frame.sort_values("label")):
        assert fit(rows, "-o m --keep-rows --no-evaluate")["model"] == "AutoMetric"
        assert list(predicted(frame).prediction) == list(bits[:, 0])


def test_a_stream_predicts_from_the_rows_that_were_kept(random, fit):
    frame = table(random.normal(size=(20, 2)) + 9 * np.c_[np.arange(20) % 2], label=[*"uv"] * 10)
    fit(frame, "-o m --keep-rows --model comid --no-evaluate")
    assert list(predicted(frame).prediction) == list(frame.label)


def test_k_sets_the_voters(random, fit):
    frame = table([0.5, 1.5, 2.5, 9.5, 10.5], label=list("aaabb"))
    fit(frame, "-o m --keep-rows --model rca --no-evaluate")
    answers = [predicted(frame[-1:], f"-k {k}").iloc[0, :2].tolist() for k in (1, 3, 5)]
    assert answers == [["b", 1], ["b", 0.6667], ["a", 0.6]]


def test_copies_stay_in_one_fold_and_the_majority_stands_beside_the_score(random, fit):
    frame = table(random.normal(size=(100, 5)), label=np.arange(100) % 5 < 3)
    scores = fit(pd.concat([frame] * 3), "--model rca")["held_out"]
    assert scores["majority"] == pytest.approx(0.6)
    assert scores["learned"] < 0.65


@pytest.mark.parametrize(("column", "options"), [("person_id", ""), ("site", "--group site")])
def test_a_person_s_rows_stay_in_one_fold(random, fit, column, options):
    people = np.arange(120).repeat(4)
    X = random.normal(size=(120, 4))[people] + random.normal(size=(480, 4)) / 50
    frame = table(X, **{column: people}, label=random.integers(0, 2, 120)[people])
    found = fit(frame, f"--model rca {options}")
    assert found["n_features"] == 4
    assert found["held_out"]["learned"] < 0.65
    assert fit(frame, f"--model rca --drop {column}")["held_out"]["learned"] > 0.9


def test_the_score_is_the_one_that_was_asked_for(random, fit):
    frame = table(random.normal(size=(120, 3)), label=np.arange(120).clip(99) // 5)
    usual = fit(frame, "--model rca")["held_out"]
    balanced = fit(frame, "--model rca --scoring balanced_accuracy")["held_out"]
    assert (usual["majority"], balanced["majority"]) == pytest.approx((100 / 120, 1 / 5))
    assert balanced["learned"] < 0.35 < 0.7 < usual["learned"]
    found = fit(
        frame.assign(label=np.arange(120) % 12),
        "--scoring retrieval --new-classes --time-budget 1e-9",
    )
    assert found["held_out"]["measure"] == found["measure"] == "MAP@R on new classes"


def test_items_that_have_only_names_are_scored_on_held_out_triplets(random, fit):
    places, rows = random.normal(size=(12, 2)), random.random((500, 12)).argsort()[:, :3]
    near, far = np.square(Triplets(places, rows).differences()).sum(axis=-1)
    rows = np.where((near < far)[:, None], rows, rows[:, [0, 2, 1]])
    pd.DataFrame(rows).map("item{}".format).to_csv("q.csv", index=False, header=False)
    items = pd.DataFrame({"name": [f"item{i}" for i in range(12)]})
    assert fit(items, "--triplets q.csv --model gsml")["held_out"]["learned"] > 0.85


def test_pairs_get_a_pair_model(random, fit):
    y, ends = np.arange(80) % 2, random.permutation(80).reshape(-1, 2)  # No two share a point.
    np.savetxt("p.csv", np.c_[ends, y[ends[:, 0]] == y[ends[:, 1]]], fmt="%d", delimiter=",")
    frame = table(np.c_[y + random.normal(size=80) / 9, random.normal(size=(80, 4))])
    found = fit(frame, "--pairs p.csv")
    assert found["model"] == "ITML"
    assert found["held_out"]["learned"] > max(0.9, found["held_out"]["euclidean"])


def test_text_is_encoded_gaps_are_filled_and_whole_prices_are_a_target(random, fit):
    town, size = random.choice(["ash", "elm", "oak"], 120), random.normal(size=120)
    price = (1000 + 300 * (town == "elm") - 300 * (town == "oak") + 50 * size).round()
    frame = pd.DataFrame({"town": town, "size": size, "price": price.astype(int)})
    frame.loc[::4, "size"] = np.nan
    found = fit(frame, "--label price --model gsml -o m --keep-rows")
    assert (found["n_samples"], found["held_out"]["measure"]) == (120, "10-NN R^2")
    assert found["held_out"]["learned"] > 0.9
    assert np.abs(predicted(frame).prediction - price).max() < 150


def test_entities_with_whole_numbers_for_names_are_classes(random, fit):
    y = random.permutation(60)[np.r_[:60, :40]]
    frame = table(random.normal(size=(60, 3))[y] + random.normal(size=(100, 3)) / 50, label=y)
    assert fit(frame, "--model rca --no-evaluate")["n_classes"] == 60


def test_minus_one_among_classes_is_asked_about(random, fit, capsys):
    frame = table(random.normal(size=(40, 2)), label=np.arange(40) % 4 - 1)
    assert fit(frame, "--model rca --no-evaluate --target classes")["n_classes"] == 4
    assert main(["fit", "t.csv"]) == 1
    assert "--target classes" in capsys.readouterr().err


def test_vectors_of_length_one_keep_their_geometry(random, fit):
    X = random.normal(size=(30, 8))
    frame = table(X / np.linalg.norm(X, axis=1, keepdims=True), label=np.arange(30) % 10)
    assert fit(frame, "--no-evaluate --time-budget 1e-9")["scale"] is None


def test_a_kernel_model_is_saved_only_with_its_rows_on_request(random, fit, capsys):
    assert main(["fit", "absent.csv", "--kernel", "rbf", "-o", "m"]) == 1
    assert "--keep-rows" in capsys.readouterr().err
    assert not Path("m").exists()
    frame = table(random.normal(size=(20, 2)), label=np.arange(20) % 2)
    fit(frame, "--kernel rbf --model rca -o m --keep-rows --no-evaluate")
    assert len(load_model("m").predict(frame[["f0", "f1"]])) == 20
