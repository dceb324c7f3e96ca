import math
import runpy
import sys
import threading

import numpy as np
import pytest
from scipy import special

from gsml_sdp import Triplets, solve
from gsml_sdp.models import GSMLModel, LMNNModel, MetricModel
from gsml_sdp.parts import L1, Trace
from gsml_sdp.validation.sweeps.fingerprint import fingerprint

SOURCE = """
from dataclasses import dataclass
import numpy as np
import beside
from gsml_sdp.models import GSMLModel

RATE = 0.5

def helper(W, power=2):
    return helper(W - 1) if W > 3 else np.abs(W) ** power

def make(shift):
    return lambda problem: [helper(RATE * k) + shift + beside.more() for k in {"a", "b"}]

@dataclass(frozen=True, eq=False)
class Mine(GSMLModel):
    cap: float = 4.0

    @property
    def size(self):
        return 6

    def formulate(self, data):
        return super().formulate(data), self.size, 7

things = make(8), Mine(gamma=1.5)
"""


@pytest.fixture
def printed(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def of(source=SOURCE, beside="def more(): return 1"):
        (tmp_path / "beside.py").write_text(beside)
        (tmp_path / "own.py").write_text(source)
        found = fingerprint(runpy.run_path(str(tmp_path / "own.py"))["things"])
        del sys.modules["beside"]
        return found

    return of


def test_a_comment_changes_nothing(printed):
    assert printed() == printed(f"# A comment.\n{SOURCE}") is not None


@pytest.mark.parametrize("old", ["0.5", "=2", "> 3", "4.0", "return 6", ", 7", "(8", "1.5"])
def test_any_edit_that_the_code_reaches_counts(printed, old):
    assert printed(SOURCE.replace(old, f"{old}1")) not in (printed(), None)


def test_an_edit_to_a_module_beside_it_counts(printed):
    assert printed(beside="def more(): return 2") not in (printed(), None)


@pytest.mark.parametrize("wrapper", ["cache", "lru_cache(4)"])
def test_an_edit_to_a_wrapped_helper_counts(printed, wrapper):
    first, edited = (
        printed(beside=f"import functools\n@functools.{wrapper}\ndef more(x=0): return {n}")
        for n in (1, 2)
    )
    assert None not in (first, edited)
    assert first != edited


@pytest.mark.parametrize("statement", ["import beside", "from beside import more"])
def test_an_edit_to_a_module_imported_within_the_function_counts(printed, statement):
    source = f"def things():\n    {statement}"
    assert printed(source) == printed(source) is not None
    assert printed(source) != printed(source, "def more(): return 2")


@pytest.mark.parametrize("model", [GSMLModel(), LMNNModel(), MetricModel(penalty=Trace() + L1())])
def test_solving_a_problem_does_not_change_it(model):
    data = Triplets([[0.0], [1.0], [3.0]], [[0, 1, 2]])
    before = fingerprint((model, data))
    solve(model, data)
    assert fingerprint((model, data)) == before is not None


def test_installed_functions_are_known_by_name():
    functions = np.add, np.linalg.norm, np.array, special.expit, special.logit, math.sqrt, len
    prints = {fingerprint(function) for function in functions}
    assert len(prints - {None}) == len(functions)


def test_what_cannot_be_described_has_none():
    lock = threading.Lock()
    assert fingerprint(lambda problem: lock) is None
