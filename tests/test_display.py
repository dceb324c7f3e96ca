from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

from gsml_sdp import compare, explain, solve, solve_path, validate
from gsml_sdp.models import GSMLModel
from gsml_sdp.theory import Check, Verification
from problems import triplets

DATA, MODEL = triplets(n=30), GSMLModel(2.0)
NASTY = "<script>a & $b$</script>"


def shown(thing):
    """The text of each cell and paragraph. The parser refuses markup that is not well formed."""
    tree = ElementTree.fromstring(thing._repr_html_())
    assert tree.find(".//script") is None
    return [node.text.strip() for node in tree.iter() if node.tag in ("td", "p")]


def test_a_result():
    result = replace(solve(MODEL, DATA), solver=NASTY)
    assert {NASTY, f"{result.objective:.8g}", "converged"} <= set(shown(result))
    assert result.to_frame()["gap"].tolist() == [record.gap for record in result.history]


def test_a_comparison():
    def mine(problem):
        yield np.eye(problem.dimension)

    mine.__name__ = NASTY
    comparison = compare(MODEL, DATA, ["interior_point", mine])
    assert {NASTY, *comparison.verdict.splitlines()} <= set(shown(comparison))
    assert comparison.to_frame()["objective"].tolist() == [r.objective for r in comparison]


def test_a_path():
    path = solve_path(MODEL, DATA, [1.0, 5.0])
    assert {f"{objective:.8g}" for objective in path.objectives} <= set(shown(path))
    frame = path.to_frame()
    assert np.array_equal(frame[["gamma", "rank"]].T, [path.gammas, path.ranks])


def test_a_verification():
    held, open_ = Check("a", 1.0, "<", 2.0, True, NASTY), Check("b", np.nan, "=", 0.0, None, "Why.")
    verification = Verification((held,), (open_,), (f"Note {NASTY}",))
    assert {NASTY, f"Note {NASTY}", "<", "no evidence"} <= set(shown(verification))
    assert verification.to_frame()["difference"].tolist() == pytest.approx(
        [-1, np.nan], nan_ok=True
    )


def test_a_formulation():
    program = MODEL.formulate(DATA)
    program = program.with_constraints(**{NASTY: program.W[0, 1] <= 3})
    assert {NASTY, "W[0, 1] <= 3.0", "0.0 <= xi"} <= set(shown(program))
    frame = program.to_frame().set_index("name")
    assert frame["entries"].tolist() == [1, 30, 30, 16, 1]
    assert len(frame["expression"]["margin"]) < 60


def test_an_explanation_and_a_validation():
    found = explain(MODEL, DATA, solve(MODEL, DATA))
    assert shown(found)[:2] == [str(found.point_scores.argmax()), f"{found.point_scores.max():.3g}"]
    validation = validate(MODEL, DATA, {NASTY: "interior_point"})
    assert {NASTY, validation.verdict} <= set(shown(validation))
