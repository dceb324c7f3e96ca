import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from gsml_sdp import load_model
from gsml_sdp.cli import main
from gsml_sdp.synthetic import four_classes
from interrupting import calls_of, ctrl_c_at, spread

pytestmark = pytest.mark.filterwarnings("ignore::gsml_sdp.ConvergenceWarning")


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = four_classes(24, 1, random_state=0)
    pd.DataFrame(X, columns=list("abc")).assign(label=y).to_csv("t.csv", index=False)


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def assert_nothing_is_replaced(command, moment, *outputs):
    for output in map(Path, outputs):
        output.parent.mkdir(exist_ok=True)
        output.write_text("old")
    before = files()
    with ctrl_c_at(moment):
        assert main(command.split()) == 130
    assert files() == before


@pytest.mark.parametrize("model", ["gsml", "rca", "comid"])
def test_fit_at_any_moment_before_its_last_step(model):
    command = f"fit t.csv --model {model} --tol 0.2 -o m" + " --no-evaluate" * (model != "rca")
    calls = calls_of(lambda: main(command.split()))
    start = calls.index("fit")
    for moment in spread(calls[start : calls.index("_publish")], 3):
        assert_nothing_is_replaced(command, start + moment, "m")


def test_fit_in_its_last_step_finishes_it_and_says_so(capsys):
    with ctrl_c_at("_publish"):
        assert main(["fit", "t.csv", "--model", "rca", "-o", "m"]) == 130
    assert load_model("m").rank_ == 3
    assert "Wrote m.\nerror: interrupted" in capsys.readouterr().err


def test_a_fit_is_saved_though_its_pictures_fail():
    Path("taken").touch()
    assert main(["fit", "t.csv", "--model", "rca", "-o", "m", "--plot", "taken"]) == 1
    assert load_model("m").rank_ == 3


@pytest.mark.parametrize(
    ("command", "moment", "outputs"),
    [
        (
            "fit t.csv --model gsml --no-evaluate -o m --plot p",
            "plot_spectrum",
            ["m", "p/embedding.png"],
        ),
        ("verify t.csv", "solve", []),
        ("bench --quick --only grid --out o", "Bench.measure", ["o/benchmarks.md"]),
        (
            "reproduce --quick --sets iris --methods euclidean --no-cache --out o",
            "write_page",
            ["o/table1.md", "o/table1-splits.csv", "o/figure2.png"],
        ),
    ],
)
def test_other_work(command, moment, outputs):
    assert_nothing_is_replaced(command, moment, *outputs)


def test_transform():
    main(["fit", "t.csv", "--model", "rca", "--no-evaluate", "-o", "m"])
    for moment in ("read_features", "LearnedMetric.transform", "_as_plain_text"):
        assert_nothing_is_replaced("transform m t.csv -o out.csv", moment, "out.csv")


@pytest.mark.skipif(sys.platform == "win32", reason="one process cannot send another a SIGINT")
@pytest.mark.parametrize(("model", "delay"), [("lmnn", 0.0), ("comid", 1.0)])
@pytest.mark.slow
def test_a_real_signal(model, delay):
    noise = np.random.default_rng(0).standard_normal((1500, 40))
    pd.DataFrame(noise).add_prefix("x").assign(label=np.arange(1500) % 3).to_csv(
        "t.csv", index=False
    )
    Path("m").write_text("old")
    before = files()
    with subprocess.Popen(
        [sys.executable, "-m", "gsml_sdp", "fit", "t.csv", "--model", model, "--tol=1e-12", "-om"],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a CI job may ignore it
    ) as command:
        command.stderr.readline()  # how it read the file
        time.sleep(delay)
        command.send_signal(signal.SIGINT)
        said = command.stderr.read()
    assert command.returncode == 130, said
    assert "kernel may help" not in said
    assert files() == before
