"""A slice of the soundness sweep, and evidence that its judges can convict."""

import itertools
import math
from dataclasses import replace
from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from typer.testing import CliRunner

from gsml_sdp import solve
from gsml_sdp.experiments.soundness import draw, examine, sweep
from gsml_sdp.experiments.soundness.__main__ import app
from gsml_sdp.experiments.soundness.cases import WARM_STARTS, listed
from gsml_sdp.experiments.soundness.entries import ENTRIES
from gsml_sdp.experiments.soundness.exact import Exact, exp, root, softplus
from gsml_sdp.experiments.soundness.families import FAMILIES
from gsml_sdp.experiments.soundness.judges import judge
from gsml_sdp.experiments.soundness.report import describe

pytestmark = pytest.mark.filterwarnings(
    "ignore::gsml_sdp.ConvergenceWarning", "ignore::gsml_sdp.ZeroMetricWarning"
)

SLICE = 300
_drawn = []


def cases():
    for seed in itertools.count():
        if seed == len(_drawn):
            _drawn.append(draw(seed))
        yield _drawn[seed]


def first_case(name, family="plain", accept=lambda case: True):
    """A cold run of `auto`, whatever run the seed asks for."""
    for case in cases():
        if (case.name, case.family) == (name, family) and accept(case):
            return replace(case, solver="auto", max_iter=None, start=None)
    raise AssertionError


def tampered(result, **changes):
    fields = ("objective", "lower_bound", "status", "converged", "tol", "relaxation")
    kept = {name: getattr(result, name) for name in (*fields, "threshold", "W", "solver")}
    if "components" not in changes and np.linalg.eigvalsh(result.W)[0] > -1e-12:
        kept["components"] = result.components
    return SimpleNamespace(**{**kept, **changes})


def kinds(case, result, twin=None):
    return {finding.kind for finding in judge(case, result, twin)}


@pytest.mark.parametrize("first", range(0, SLICE, 100))
def test_no_false_bound_and_no_crash(first):
    failed = [o for o in map(examine, range(first, first + 100)) if o.failures]
    assert not failed, "\n".join(map(describe, failed))


def test_the_slice_has_every_model_family_and_kind_of_run():
    drawn = list(itertools.islice(cases(), SLICE))
    assert {case.name for case in drawn} == set(ENTRIES)
    assert {case.family for case in drawn} == set(FAMILIES)
    assert {case.start for case in drawn} == {None, *WARM_STARTS}
    assert {case.max_iter for case in drawn} >= {None, 1, 2, 3}


def test_a_problem_depends_on_its_seed_alone():
    first, _, again = draw(7), draw(8), draw(7)
    assert (str(first), repr(first.model)) == (str(again), repr(again.model))
    assert np.array_equal(first.data.X, again.data.X)
    assert np.array_equal(listed(first.data).indices, listed(again.data).indices)


@pytest.mark.parametrize("name", ENTRIES)
def test_each_judge_agrees_with_cvxpy_and_sees_a_bound_moved_by_a_millionth(name):
    case = first_case(name)
    result = solve(case.model, case.data)
    exact = float(case.entry.value(case.model, listed(case.data), result).objective)
    formulation = case.model.formulate(case.data)
    theirs = formulation.objective_at(case.entry.variable(result), result.threshold)
    assert exact == pytest.approx(theirs, rel=1e-9)

    assert not kinds(case, result, solve(case.twin, case.twin_data))
    low = tampered(result, objective=exact * (1 - 1e-6), lower_bound=0.0)
    assert "objective is under the exact value" in kinds(case, low)
    high = tampered(result, lower_bound=exact * (1 + 1e-6))
    assert "lower bound is over the exact value" in kinds(case, high)


def test_only_the_twin_sees_a_poor_point_passed_off_as_optimal():
    case = first_case("lmnn")
    poor, twin = solve(case.model, case.data, max_iter=1), solve(case.twin, case.twin_data)
    forged = tampered(poor, lower_bound=poor.objective, status="converged", converged=True)
    assert not kinds(case, forged)
    assert kinds(case, forged, twin) == {
        "lower bound is over the twin's interval",
        "lower bound is over the twin's point",
    }
    low = tampered(poor, objective=twin.lower_bound / 2, lower_bound=0.0)
    assert "objective is under the twin's interval" in kinds(case, low, twin)


def test_convergence_needs_a_closed_gap_and_bounds_must_be_numbers():
    case = first_case("gsml")
    result = solve(case.model, case.data)
    open_gap = tampered(result, lower_bound=result.objective * (1 - 1e-5))
    assert kinds(case, open_gap) == {"convergence leaves a gap"}
    assert "bound is NaN" in kinds(case, tampered(result, lower_bound=math.nan))
    assert not kinds(case, tampered(result, objective=math.inf, status="stalled", converged=False))


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("xing", lambda r: {"components": r.components * (1 - 1e-6)}),
        ("xing, root", lambda r: {"components": r.components * (1 - 1e-6)}),
        ("rca", lambda r: {"components": r.components * (1 - 1e-6)}),
        ("rca", lambda r: {"components": r.components[:-1]}),
        ("sml", lambda r: {"W": np.ones_like(r.W)}),
        ("pair margin, hinge", lambda r: {"threshold": 0.999}),
        ("d-ranking", lambda r: {"components": np.eye(len(r.W))}),
    ],
)
def test_an_infeasible_point_is_caught(name, change):
    case = first_case(name)
    result = solve(case.model, case.data)
    assert "point is infeasible" in kinds(case, tampered(result, **change(result)))


@pytest.mark.parametrize("name", ["lmnn", "gsml, singular L", "xing, root", "rca"])
def test_a_twin_is_the_same_problem_exactly(name):
    """Any point, carried across the change of coordinates, has the same value in both."""
    case = first_case(name, "nearly dependent", lambda case: np.all(case.twin_data.X % 1 == 0))
    data, D = listed(case.data), case.data.X.shape[1]
    change = np.round(np.linalg.lstsq(case.twin_data.X, data.X, rcond=None)[0] * 2**32) / 2**32
    # Small enough that Xing and RCA scale it up to their constraint.
    point = np.triu(np.ones((D, D))) / 2**20
    ours = case.entry.value(case.model, data, SimpleNamespace(components=point))
    twins = case.entry.value(
        case.twin, case.twin_data, SimpleNamespace(components=point @ change.T)
    )
    assert float(ours.objective / twins.objective) == pytest.approx(case.ratio, rel=1e-15, abs=0)


@pytest.mark.parametrize(
    ("message", "kind"),
    [("RCAModel has no optimum", "refusal is untrue"), ("something else", "ValueError")],
)
def test_a_refusal_must_be_documented_and_true(monkeypatch, message, kind):
    def refuse(*arguments, **options):
        raise ValueError(message)

    case = first_case("rca")
    monkeypatch.setattr(sweep, "draw", lambda seed: case)
    monkeypatch.setattr(sweep, "solve", refuse)
    assert [finding.kind for finding in examine(case.seed).failures] == [kind]


def test_the_command_lists_a_false_bound_and_fails(monkeypatch):
    def understating(*arguments, **options):
        result = solve(*arguments, **options)
        return tampered(result, objective=result.objective / 2)

    seed = first_case("gsml").seed
    arguments = ["--first", str(seed), "--problems", "1"]
    assert CliRunner().invoke(app, arguments).exit_code == 0
    monkeypatch.setattr(sweep, "solve", understating)
    run = CliRunner().invoke(app, arguments)
    assert run.exit_code == 1
    assert f"seed {seed}: plain; gsml" in run.output
    assert "objective is under the exact value" in run.output


@given(arrays(float, (3, 3), elements=st.floats(-1e30, 1e30)))
def test_exact_products_are_those_of_fractions(A):
    F = np.array([[Fraction(a) for a in row] for row in A])
    assert ((Exact.of(A).gram() - Exact.of(A)).fractions() == F.T @ F - F).all()


@given(arrays(np.int64, (3, 4), elements=st.integers(-2, 2)), st.integers(-1, 1))
def test_exact_determinants_and_definiteness(B, shift):
    A = B.T @ B + shift * np.eye(4)
    expected = None if shift < 0 else Fraction(round(np.linalg.det(A)), 16)
    assert Exact.of(A / 2).psd_determinant() == expected


def test_rounding_is_noticed_and_functions_keep_their_digits():
    assert (Exact.of([1.0]) + Exact.of([2.0**-53])).floats() is None
    assert (Exact.of([1.0]) + Exact.of([2.0**-52])).floats() == [1 + 2.0**-52]
    assert abs(root(Fraction(2), 3) ** 3 - 2) < 1e-50
    assert abs(exp(softplus(Fraction(3))) - 1 - exp(Fraction(3))) < 1e-50
    assert float(softplus(Fraction(-200))) == pytest.approx(math.exp(-200), rel=1e-15, abs=0)


@pytest.mark.parametrize("seed", [1110, 1231, 1586, 4493])
def test_seeds_on_which_rounding_is_hardest(seed):
    assert not examine(seed).false


def test_an_ill_conditioned_L_on_wide_points_is_certified():
    outcome = examine(16761)
    assert outcome.certified
    assert not outcome.failures
