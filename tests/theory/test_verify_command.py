"""`gsml verify`."""

import json
from functools import partial

import numpy as np

from gsml_sdp.cli import main
from gsml_sdp.models import GSMLModel
from gsml_sdp.theory import instances

IRIS = ["verify", "iris", "--triplets", "30"]


def test_report_says_which_part_of_theorem_2_holds(capsys):
    assert main(IRIS) == 0
    report = " ".join(capsys.readouterr().out.split())
    assert "Theorem 2 is false as printed" in report
    assert "What holds: (11)-(12) is (7) at rank one" in report
    assert report.endswith("15 passed, 0 failed.")


def test_json_on_a_file_keeps_undecided_checks_apart(tmp_path, capsys):
    values = np.random.default_rng(0).standard_normal(20)
    rows = [f"{'ab'[n % 2]},{value + 3 * (n % 2)}" for n, value in enumerate(values)]
    path = tmp_path / "one_feature.csv"
    path.write_text("\n".join(["kind,size", *rows]))
    arguments = [str(path), "--label", "kind", "--triplets", "20", "--gamma", "1", "--json"]
    assert main(["verify", *arguments]) == 0
    content = json.loads(capsys.readouterr().out)
    assert {check["passed"] for check in content["checks"]} == {True}
    assert "lmnn" in [check["name"] for check in content["checks"]]
    undecided = {check["name"]: check["passed"] for check in content["undecided"]}
    assert undecided["theorem_1_other_rotations"] is None


def test_a_failed_check_gives_a_non_zero_status(monkeypatch, capsys):
    monkeypatch.setattr(instances, "check_lmnn", partial(instances.check_lmnn, model=GSMLModel))
    assert main([*IRIS, "--json"]) == 1
    checks = json.loads(capsys.readouterr().out)["checks"]
    assert [check["name"] for check in checks if not check["passed"]] == ["lmnn"]
