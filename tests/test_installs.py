"""The package as a fresh interpreter meets it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd

import gsml_solvers
from gsml_sdp.synthetic import four_classes


def python(*arguments, cwd, **variables):
    environment = {k: v for k, v in (os.environ | variables).items() if v is not None}
    run = subprocess.run(
        [sys.executable, *arguments], cwd=cwd, env=environment, capture_output=True
    )
    assert run.returncode == 0, run.stderr.decode(errors="replace")
    return run.stdout.decode("cp1252")


def test_the_import_is_light_and_reaches_every_public_module(tmp_path):
    program = """
import io, sys, gsml_sdp
assert not {"cvxpy", "numba", "sklearn"} & set(sys.modules)
assert "gsml_solvers.result" in sys.modules
for name in ("io", "datasets", "models", "plots", "synthetic", "theory"):
    assert getattr(gsml_sdp, name).__name__ == f"gsml_sdp.{name}"
from gsml_sdp import *
assert io.__name__ == "io" and callable(solve) and callable(compare)
"""
    python("-c", program, cwd=tmp_path)


def test_loops_compile_where_no_cache_can_be_written(tmp_path):
    """A file in each folder's place stops root too, which permissions would not."""
    shutil.copy(Path(gsml_solvers.__file__).with_name("compiled.py"), tmp_path)
    (tmp_path / "loop.py").write_text(
        "from compiled import jit\n@jit()\ndef double(x):\n    return 2 * x\n"
    )
    for name in ("__pycache__", "home"):
        (tmp_path / name).touch()
    home = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "LOCALAPPDATA"], str(tmp_path / "home"))
    program = "from loop import double; print(double(21), double.stats.cache_path)"
    assert python("-c", program, cwd=tmp_path, NUMBA_CACHE_DIR=None, **home).split() == [
        "42",
        "None",
    ]


def test_no_loop_asks_numba_for_a_cache_by_itself():
    sources = Path(gsml_solvers.__file__).parent.rglob("*.py")
    caching = [path.name for path in sources if "cache=True" in path.read_text(encoding="utf-8")]
    assert not caching


def test_a_cached_loop_follows_its_callees_and_constants_in_other_files(tmp_path):
    shutil.copy(Path(gsml_solvers.__file__).with_name("compiled.py"), tmp_path)
    head = "from compiled import jit\n"
    (tmp_path / "loop.py").write_text(
        f"{head}from callee import g\nfrom other import C\n@jit()\ndef f(x):\n    return g(x) + C\n"
    )
    program = "from loop import f; print(f(1), len(f.stats.cache_hits))"

    def value_and_hits(factor, other):
        (tmp_path / "callee.py").write_text(f"{head}@jit()\ndef g(x):\n    return {factor} * x\n")
        (tmp_path / "other.py").write_text(other)
        return python("-B", "-c", program, cwd=tmp_path).strip()

    assert value_and_hits(2, "C = 10") == "12 0"
    assert value_and_hits(2, "C = 10\nUNUSED = 1") == "12 1"
    assert value_and_hits(3, "C = 10") == "13 0"
    assert value_and_hits(3, "C = 20") == "23 0"


def test_a_cache_that_names_a_class_which_is_gone_is_compiled_again(tmp_path):
    shutil.copy(Path(gsml_solvers.__file__).with_name("compiled.py"), tmp_path)
    loop = "from compiled import jit\n@jit()\ndef f(pair):\n    return pair[0]\n"
    for name in ("Old", "New"):
        pair = f"from typing import NamedTuple\nclass {name}(NamedTuple):\n    x: int\n"
        (tmp_path / "loop.py").write_text(loop + pair)
        program = f"import loop; print(loop.f(loop.{name}(7)))"
        assert python("-B", "-c", program, cwd=tmp_path).strip() == "7"


def test_a_report_survives_a_terminal_that_lacks_the_columns_letters(tmp_path):
    X, y = four_classes(40, 0, random_state=0)
    pd.DataFrame(X, columns=["вес", "größe"]).assign(label=y).to_csv(
        tmp_path / "t.csv", index=False
    )
    command = ["-m", "gsml_sdp", "fit", "t.csv", "--model", "rca", "--no-evaluate"]
    report = python(*command, cwd=tmp_path, PYTHONIOENCODING="cp1252")
    assert "größe" in report
    assert r"\u0432\u0435\u0441" in report
