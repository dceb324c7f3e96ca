"""The benchmark's plumbing and its scoring. No test judges a time."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest

from gsml_sdp import Triplets, solve
from gsml_sdp.cli import main
from gsml_sdp.experiments.benchmark import Section, Setup, helping, peers, versions
from gsml_sdp.models import LMNNModel
from problems import blobs


def test_a_quick_run_writes_the_report(capsys, tmp_path):
    assert main(["bench", "--quick", "--only", "grid,eigen,xing", "--out", "out", "--json"]) == 0
    sections = json.loads(capsys.readouterr().out)["sections"]
    assert max(row["worst_gap"] for row in sections["grid"]["rows"]) <= 1e-6
    page = (tmp_path / "out/benchmarks.md").read_text(encoding="utf-8")
    assert "`gsml bench --quick --only grid,eigen,xing`" in page
    assert "Skipped metric-learn" in page
    assert (tmp_path / "out/benchmarks/eigen-update.png").is_file()


def test_an_unknown_section_is_refused(capsys):
    assert main(["bench", "--only", "everything"]) == 1
    assert "'small'" in capsys.readouterr().err


def test_the_score_of_lmnn_is_the_models_objective():
    data = Triplets.all_impostors(*blobs(40, 3))
    result = solve(LMNNModel(len(data.targets)), data)
    assert peers.lmnn_objective(data, result.components) == pytest.approx(result.objective)


def test_missing_data_and_a_broken_peer_are_skipped_by_name():
    setup, section = Setup(peers={"pylmnn": sys.executable}), Section("", "", {})
    assert list(setup.available(["iris", "usps"], section)) == ["iris"]
    assert peers._peer(setup, section, "pylmnn", "pylmnn", np.eye(2), np.arange(2)) is None
    assert "usps" in section.findings[0]
    assert "No module named 'pylmnn'" in section.findings[1]


@pytest.mark.slow
def test_a_checkout_is_timed_in_a_process_of_its_own():
    data = Triplets.random(*blobs(40, 3), 50, 0)
    job = "solving", 1, (data.X, data.indices, 1.0, 1e-6)
    assert versions.run_jobs([job], Path(__file__).parents[2])[0]["gap"] <= 1e-6


def test_embeddings_are_scored_on_rows_and_classes_that_were_not_fitted(tmp_path, monkeypatch):
    rng, y = np.random.default_rng(0), np.arange(48) % 6
    for part, labels in [("train", y), ("test", np.where(y < 4, y, 9 - y))]:  # the last two swap
        X = np.eye(6)[y] + 0.01 * rng.standard_normal((48, 6))
        np.savez(tmp_path / f"banking77_minilm_{part}.npz", X=X, y=labels)
    monkeypatch.setattr(helping, "_EXAMPLES", (3, 4))
    monkeypatch.setattr(helping, "_SEEN_CLASSES", 4)
    rows = helping.embeddings(Setup(data_dir=tmp_path)).rows
    assert [round(row["3-NN"]) for row in rows if row["learner"] == "cosine"] == [67, 67, 0]
    assert "Skipped" in helping.embeddings(Setup()).findings[0]
