import json
import re
import shlex
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from gsml_sdp.cli import main
from gsml_sdp.experiments import agreement, poster

TABLE = ["reproduce", "--only", "table1"]


def figures(capsys, *arguments):
    assert main([*arguments, "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def assert_links_work(page):
    links = re.findall(r"\]\((.+?)\)", page.read_text(encoding="utf-8"))
    assert links
    assert all((page.parent / link).stat().st_size for link in links)


def test_the_page_json_and_csv_agree_and_the_named_command_repeats_them(capsys):
    chosen = ["--sets", "iris", "--methods", "gsml,euclidean", "--splits", "2"]
    report = figures(capsys, *TABLE, *chosen)["table1"]
    page, cells = Path("reports/table1.md"), pd.read_csv("reports/table1-splits.csv")
    text = page.read_text(encoding="utf-8")
    for row in report["results"]:
        accuracies = cells["accuracy"][cells["method"] == row["method"]]
        assert row["accuracy"] == pytest.approx(accuracies.mean())
        assert f"{accuracies.mean():.2f} ± {accuracies.std():.2f}" in text
    assert "97.53 ± 2.31" in text
    assert "Fisher" in text
    assert_links_work(page)

    page.unlink()
    assert main(shlex.split(re.search("Made by `gsml (.*)`", text)[1])) == 0
    assert page.read_text(encoding="utf-8") == text
    assert "0 to compute, 4 from the cache" in capsys.readouterr().err


def test_quick_uses_the_built_in_sets(capsys):
    report = figures(capsys, "reproduce", "--quick", "--methods", "euclidean", "--no-cache")
    assert list(report) == ["table1"]
    sets = [row["data"] for row in report["table1"]["results"]]
    assert sets == ["wine", "breast", "iris", "balance"]
    assert not Path("home-cache").exists()


def test_sets_come_from_the_folder_or_openml_or_are_skipped(capsys, monkeypatch, tmp_path):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(768, 8)), random.integers(2, size=768)
    pd.DataFrame(X[:, :3]).assign(label=y).to_csv("sonar.csv", index=False)

    def only_pima(data_id, **_):
        if data_id != 37:
            raise OSError("no network")
        return SimpleNamespace(data=X, target=y, feature_names=list("abcdefgh"))

    monkeypatch.setattr("sklearn.datasets.fetch_openml", only_pima)
    chosen = ["--sets", "sonar,pima,ionosphere", "--methods", "euclidean", "--splits", "1"]
    folders = ["--data-dir", str(tmp_path), "--out", str(tmp_path / "a" / "b")]
    report = figures(capsys, *TABLE, *chosen, *folders)["table1"]
    assert {row["data"]: row["features"] for row in report["results"]} == {"sonar": 3, "pima": 8}
    assert report["skipped"] == ["ionosphere"]
    text = Path("a/b/table1.md").read_text(encoding="utf-8")
    assert re.search("Skipped ionosphere.*ionosphere.csv.*--data-dir", text)
    assert "--data-dir DATA --out OUT" in text
    assert str(tmp_path) not in text


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--only", "table2"], "table1, agreement, poster"),
        (["--sets", "irs"], "'irs'"),
        (["--methods", ","], "--methods"),
        (["--splits", "0"], "--splits"),
        (["--jobs", "0"], "--jobs"),
        (["--data-dir", "absent"], "absent does not exist"),
        (["--sets", "pima"], "none of the data sets"),
        (["--out", "file"], "cannot make the folder file"),
    ],
)
def test_mistakes_are_named(capsys, arguments, cause):
    Path("file").touch()
    assert main(["reproduce", *arguments]) != 0
    assert cause in capsys.readouterr().err.splitlines()[-1]


def test_the_agreement_page_is_what_its_validate_commands_give(capsys, monkeypatch):
    iterative, _, general = agreement.STUDIES
    with_settings = dict([*iterative.solvers.items()][-1:])
    small = (
        replace(iterative, models=["xing"], triplets=20, solvers=with_settings),
        replace(
            general, models=["sml", "rca"], triplets=20, solvers={"admm": "admm", "scs": "scs"}
        ),
    )
    monkeypatch.setattr(agreement, "STUDIES", small)
    report = figures(capsys, "reproduce", "--only", "agreement", "--sets", "iris,pima")["agreement"]
    Path("docs").mkdir()
    for name in ("validation", "iterative"):
        Path(f"docs/{name}.md").write_text("The page links here.")
    assert_links_work(page := Path("reports/agreement.md"))
    text = page.read_text(encoding="utf-8")
    assert "could not be had: pima" in text
    assert "Fisher" in text
    assert len(pd.read_csv("reports/agreement-runs.csv")) == 2 * (1 + 4)

    commands = re.findall(r"```sh\ngsml (.*?)```", text.replace("\\\n", ""), re.DOTALL)
    for command, study in zip(commands, report.values(), strict=True):
        again = figures(capsys, *shlex.split(command))
        assert study["passed"]
        assert [run["seconds"] for run in again["runs"]] == [r["seconds"] for r in study["runs"]]
    worst = max(run["error"] for run in report["general"]["runs"][1:4:2])
    assert re.search(rf"\| sml .* {worst:.1e} \|\n", text)


def test_the_poster_page_shows_what_the_poster_claims(capsys, monkeypatch):
    monkeypatch.setattr(poster, "_EPOCHS", 20)
    monkeypatch.setattr(poster, "_HORIZONS", (125, 2000))
    report = figures(capsys, "reproduce", "--only", "poster")["poster"]
    assert_links_work(Path("reports/poster.md"))
    assert report["secular"]["interleaved"]
    assert report["secular"]["error"] < 1e-12
    assert min(row["trace_in_plane"] for row in report["example"]) > 0.8
    for row in report["regret"]:
        early, late = row["regret_over_root_T"].values()
        assert 0 < late < 2 * early  # Linear regret would give four times.
