import json
from pathlib import Path

import pandas as pd
import pytest

from gsml_sdp.cli import main
from problems import blobs

SMALL = ["validate", "--triplets", "30", "--cache-dir", "cells"]
OWN = """
import numpy as np
from gsml_sdp.models import MetricModel

SIZE = 0.25

def fixed(problem):
    yield SIZE * np.eye(problem.dimension)

def smooth(gamma):
    return MetricModel(gamma, loss="logistic")
"""


@pytest.fixture(autouse=True)
def own_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    Path("own.py").write_text(OWN)
    Path("broken.py").write_text("def (")


def test_a_users_file_model_and_solver_resume_until_the_solver_is_edited(capsys):
    X, y = blobs(30, 2)
    pd.DataFrame(X, columns=["a", "b"]).assign(kind=y).to_csv("mine.csv", index=False)
    command = [*SMALL, "mine.csv", "--label", "kind", "--models", "own.py:smooth", "--json"]
    command += ["--solvers", "own.py:fixed,interior_point", "--gammas", "0.1"]

    def run(cells, *more):
        assert main([*command, *more]) == 0
        printed = capsys.readouterr()
        assert cells in printed.err
        return json.loads(printed.out)["runs"]

    first = run("3 to compute")
    assert [(row["model"], row["solver"]) for row in first[:1]] == [("smooth", "fixed")]
    assert run("0 to compute") == first
    Path("own.py").write_text(OWN.replace("0.25", "0.26"))
    edited = run("1 to compute", "--out", "out")
    assert edited[0]["objective"] != first[0]["objective"]
    assert pd.read_csv("out/runs.csv")["error"][0] == pytest.approx(edited[0]["error"])


@pytest.mark.parametrize(("accuracy", "status"), [("1e-5", 1), ("100,1e-5", 0)])
def test_a_missed_accuracy_is_a_failure_whose_files_are_still_written(accuracy, status, capsys):
    solvers = ["--solvers", "own.py:fixed,interior_point", "--accuracy", accuracy]
    assert main([*SMALL, *solvers, "--by", "data,solver", "--out", "out"]) == status
    assert ("FAILED" in capsys.readouterr().out) == bool(status)
    assert pd.read_csv("out/summary.csv")["faults"].tolist() == [status, 0, status, 0]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--solvers", "own.py"], "own.py:NAME"),
        (["--solvers", "own.py:absent"], "defines no 'absent'"),
        (["--solvers", "absent.py:f"], "No such file"),
        (["--solvers", "broken.py:f"], "SyntaxError"),
        (["--seeds", "1.5"], "--seeds takes whole numbers"),
        (["--accuracy", "1,2,3"], "each of 2 solvers"),
        (["--by", "colour"], "'colour'"),
        (["--out", "own.py"], "cannot make the folder"),
        (["absent.csv"], "no such file"),
    ],
)
def test_mistakes_are_named_before_any_run(arguments, cause, capsys):
    assert main([*SMALL, *arguments]) == 1
    printed = capsys.readouterr().err
    assert cause in printed.splitlines()[-1]
    assert "Cells" not in printed
