import json

import numpy as np
import pandas as pd
import pytest

from gsml_sdp import Triplets, load_model
from gsml_sdp.cli import main
from gsml_sdp.synthetic import four_classes

X, y = four_classes(40, 2, random_state=0)


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame(X, columns=list("abcd")).assign(kind=np.array(list("wxyz"))[y])
    frame.to_csv("t.csv", index=False)
    return frame


def report(capsys, command):
    assert main(["fit", *command.split(), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_it_tells_how_it_read_the_file_and_what_it_learned(capsys):
    assert main(["fit", "t.csv", "-o", "m", "--drop", "d", "--model", "gsml"]) == 0
    out, err = capsys.readouterr()
    assert "'kind'" in err
    assert "Left out column 4" in err
    for phrase in ("40 rows, 3 features", "rank", "gap", "'a'", "100.0% learned", "Euclidean"):
        assert phrase in out
    assert list(load_model("m").feature_names_in_) == list("abc")


@pytest.mark.parametrize("model", ["LMNN", "d-ranking", "SparseXing", "comid"])
def test_json_describes_the_saved_model(capsys, model):
    found = report(capsys, f"t.csv -o m --model {model} --no-evaluate")
    assert (found["n_samples"], found["n_features"], found["label"]) == (40, 4, "kind")
    assert (found["rank"], found["gap"]) == (load_model("m").rank_, load_model("m").result_.gap)
    assert next(iter(found["feature_shares"])) in "ab"


def test_held_out_accuracy_is_chance_on_noise_that_a_fit_can_memorise(capsys):
    noise = np.random.default_rng(0).standard_normal((40, 60))
    pd.DataFrame(noise).add_prefix("n").assign(label=y % 2).to_csv("noise.csv", index=False)
    assert report(capsys, "noise.csv --model rca")["held_out"]["learned"] < 0.7


def test_filled_cells_and_unnamed_columns(capsys, table):
    table.loc[::9, "c"] = np.nan
    table.to_csv("gaps.csv", index=False, header=False)
    found = report(capsys, "gaps.csv --model rca -o m")
    assert (found["n_samples"], found["held_out"]["folds"]) == (40, 5)
    assert list(load_model("m").feature_names_in_) == ["x1", "x2", "x3", "x4"]


@pytest.mark.parametrize("option", ["--model gsml --triplets", "--model pairwise-svm --pairs"])
def test_comparisons_from_a_second_file(capsys, option):
    triplets = Triplets.random(X, y, 200, random_state=0)
    pairs = triplets.to_pairs()
    rows = (
        triplets.indices + 1 if "--triplets" in option else np.c_[pairs.indices + 1, pairs.labels]
    )
    np.savetxt("tuples.csv", rows, fmt="%d", delimiter=",")
    found = report(capsys, f"t.csv {option} tuples.csv --first-row 1")
    assert found["label"] is None
    assert found["held_out"]["learned"] >= max(found["held_out"]["euclidean"], 0.97)


def test_plot_saves_five_pictures(tmp_path):
    assert main(["fit", "t.csv", "--gamma", "1", "--no-evaluate", "--plot", "pictures"]) == 0
    names = {path.stem for path in (tmp_path / "pictures").glob("*.png")}
    assert names == {"embedding", "spectrum", "metric", "convergence", "path"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent.csv", "no such file"),
        ("t.csv --model nca", "unknown model"),
        ("t.csv --label colour", "colour"),
        ("t.csv --model lmnn --gamma 1", "leave out --gamma"),
        ("t.csv --n-components 9", "n_components=9"),
        ("t.csv --scale unit", "scale"),
        ("t.csv --first-row 1", "--triplets"),
        ("t.csv --triplets a --pairs b", "not both"),
        ("t.csv -o t.csv", "destroy"),
        ("t.csv -o nowhere/m", "does not exist"),
    ],
)
def test_a_mistake_gives_one_line(capsys, arguments, message):
    assert main(["fit", *arguments.split()]) == 1
    out, err = capsys.readouterr()
    assert not out
    assert err.splitlines()[-1].startswith("error:")
    assert message in err.splitlines()[-1]


def test_the_pictures_may_not_replace_the_model(capsys):
    assert main(["fit", "t.csv", "-o", "m.png", "--plot", "./m.png"]) != 0
    assert "would replace the model" in capsys.readouterr().err


def test_a_transposed_table_with_its_labels_apart(capsys, table):
    table[list("abcd")].T.add_prefix("s").to_csv("wide.csv", index_label="gene")
    table["kind"].to_csv("y.csv", index=False)
    found = report(capsys, "wide.csv --transpose --labels y.csv -o m --model rca --no-evaluate")
    expected = report(capsys, "t.csv --model rca --no-evaluate")
    assert found["feature_shares"] == expected["feature_shares"]
    assert main(["transform", "m", "wide.csv", "--transpose", "-o", "out.csv"]) == 0
    assert len(pd.read_csv("out.csv")) == 40
    assert main(["fit", "iris", "--labels", "y.csv"]) != 0


def test_categories_and_comparisons_by_name(capsys, table):
    table.assign(name=[f"item {row}" for row in range(40)]).to_csv("t.csv", index=False)
    rows = pd.DataFrame(Triplets.random(X, y, 100, 0).indices)
    rows.map("item {}".format).to_csv("names.csv", index=False, header=False)
    rows.to_csv("rows.csv", index=False, header=False)
    common = "t.csv --model gsml --no-evaluate --triplets"
    found = report(capsys, f"{common} names.csv --by name")
    assert found["n_features"] == 8
    expected = report(capsys, f"{common} rows.csv --first-row 0")
    assert found["feature_shares"] == expected["feature_shares"]


def test_auto_reports_its_choice_and_keeps_the_geometry_of_unit_vectors(capsys, table):
    table[list("abcd")] = X / np.linalg.norm(X, axis=1, keepdims=True)
    table.to_csv("unit.csv", index=False)
    command = "unit.csv --model auto --scoring retrieval --time-budget 1e-9"
    found = report(capsys, f"{command} -o m")
    assert (found["scale"], found["measure"]) == (None, "MAP@R")
    assert load_model("m").choice_ == found["choice"]
    assert main(["fit", *command.split(), "--scale", "zscore", "--no-evaluate"]) == 0
    assert "on zscore features" in capsys.readouterr().out


def test_a_continuous_target_is_scored_by_r_squared(capsys, table):
    table.drop(columns="kind").assign(price=[None, *(3.5 * X[1:, 2] + X[1:, 3] / 9)]).to_csv(
        "p.csv", index=False
    )
    found = report(capsys, "p.csv --label price --model gsml --plot p.png")
    assert (found["n_samples"], found["held_out"]["measure"]) == (39, "10-NN R^2")
    assert found["held_out"]["learned"] > found["held_out"]["euclidean"]
    assert next(iter(found["feature_shares"])) == "c"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--target continuous", "name it with --label"),
        ("--target continuous --label kind", "needs numbers"),
        ("--label a --model lmnn", "--model auto or gsml"),
        ("--model rca --time-budget 1", "leave out --time-budget"),
    ],
)
def test_options_that_do_not_go_together_are_named(capsys, options, cause):
    assert main(["fit", "t.csv", *options.split()]) == 1
    assert cause in capsys.readouterr().err
