"""The benchmark's plumbing and its scoring. No test judges a time."""

import json
import re
import sys

import numpy as np
import pytest

from gsml_sdp import Triplets, solve
from gsml_sdp.cli import main
from gsml_sdp.experiments.benchmark import learning, peers, report, solving
from gsml_sdp.experiments.benchmark.harness import load
from gsml_sdp.models import LMNNModel
from gsml_sdp.parts import check_part

pytestmark = pytest.mark.filterwarnings("ignore::gsml_sdp.ConvergenceWarning")


def test_a_run_replaces_its_own_sections_and_names_what_it_skipped(capsys, tmp_path):
    (tmp_path / "other/gsml_sdp").mkdir(parents=True)
    (tmp_path / "other/gsml_sdp/__init__.py").write_text("raise ImportError('the other one')")
    page = tmp_path / "benchmarks.md"
    page.write_text("# Old\n\n## Xing's model\n\nstale\n\n## Many rows\n\nkept\n")
    command = ["bench", "--quick", "--only", "eigen,xing", "--out", str(tmp_path), "--json"]
    assert main([*command, "--against", str(tmp_path / "other")]) == 0
    sections = json.loads(capsys.readouterr().out)["sections"]
    assert sections["xing"]["rows"][0]["gap"] <= 1e-6
    assert [row["other skipped"] for row in sections["eigen"]["beside"]] == ["the other one"] * 2
    text = page.read_text(encoding="utf-8")
    assert "## Many rows\n\nkept" in text
    assert "`gsml bench --only xing --quick`" in text
    assert "Skipped metric-learn" in text
    assert "stale" not in text
    assert "the other one" not in text
    assert (tmp_path / "benchmarks/eigen.png").is_file()


@pytest.mark.parametrize(
    ("arguments", "cause"), [(["--only", "all"], "'small'"), (["--against", "."], "a checkout")]
)
def test_mistakes_are_refused(arguments, cause, capsys):
    assert main(["bench", *arguments]) == 1
    assert cause in capsys.readouterr().err


def test_the_help_lists_every_section(capsys):
    main(["bench", "--help"])
    assert set(report.SECTIONS) <= set(re.findall(r"[\w-]+", capsys.readouterr().out))


@pytest.mark.parametrize("model", peers.FAMILY)
def test_the_scores_are_the_models_objectives(model):
    case = peers.case(model, "iris")
    result = solve(case.model, case.data)
    assert case.score(result.W) == pytest.approx(result.objective, rel=1e-8)


def test_the_score_of_lmnn_is_the_models_objective():
    data = Triplets.all_impostors(*load("iris"))
    optimum = solve(LMNNModel(len(data.targets)), data).objective
    assert peers.full_lmnn("iris", scored=True)["objective"] == pytest.approx(optimum, rel=1e-3)


def test_the_huber_loss_is_one_function():
    check_part(solving.Huber())


def test_a_solve_that_falls_short_has_no_time():
    assert "seconds" not in solving.certifying(1e-6, limit=1e-9, data="iris", T=50, gamma=1.0)


def test_a_broken_peer_gives_its_cause():
    with pytest.raises(RuntimeError, match="No module named 'pylmnn'"):
        peers.by_peer(sys.executable, "pylmnn.LargeMarginNearestNeighbor", [{}], X=np.eye(2))


def test_embeddings_are_scored_on_rows_and_classes_that_were_not_fitted(tmp_path, monkeypatch):
    rng, y = np.random.default_rng(0), np.arange(48) % 6
    for part, labels in [("train", y), ("test", np.where(y < 4, y, 9 - y))]:  # the last two swap
        X = np.eye(6)[y] + 0.01 * rng.standard_normal((48, 6))
        np.savez(tmp_path / f"banking77_minilm_{part}.npz", X=X, y=labels)
    monkeypatch.setenv("GSML_DATA_DIR", str(tmp_path))
    rows = [learning.on_embeddings(3, classes, "cosine", seen=4) for classes in ("all", "new")]
    assert [round(row["accuracy"]) for row in rows] == [67, 0]
