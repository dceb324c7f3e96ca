"""A slice of the soundness sweep, and evidence that its judges can convict."""

import json
import math
import shlex
from dataclasses import replace
from decimal import Inexact
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from flint import fmpq
from typer.testing import CliRunner

from gsml_sdp import Pairs, Triplets, solve
from gsml_sdp.experiments.soundness import draw, examine
from gsml_sdp.experiments.soundness.__main__ import app
from gsml_sdp.experiments.soundness.cases import SOLVERS, STARTS, Problem
from gsml_sdp.experiments.soundness.entries import ENTRIES
from gsml_sdp.experiments.soundness.exact import exp, floats, root, softplus
from gsml_sdp.experiments.soundness.families import FAMILIES
from gsml_sdp.experiments.soundness.judges import judge
from gsml_sdp.experiments.soundness.objectives import LOSSES, PENALTIES
from gsml_sdp.experiments.soundness.report import describe, report
from gsml_sdp.validation.proof.rational import determinant, exact, fraction, inverse, is_psd

pytestmark = pytest.mark.filterwarnings(
    "ignore::gsml_sdp.ConvergenceWarning", "ignore::gsml_sdp.ZeroMetricWarning"
)

HARD = json.loads((Path(__file__).parent / "fixtures" / "hard_problems.json").read_text())


def case_of(model, family="plain", accept=lambda case: True):
    """A cold run of `auto` to the end, whatever run the seed asks for."""
    cases = (draw(seed, family, model, "auto") for seed in range(1000))
    return replace(next(filter(accept, cases)), max_iter=None, start=None)


def tampered(result, **changes):
    fields = ("objective", "lower_bound", "status", "converged", "tol", "relaxation", "threshold")
    kept = {name: getattr(result, name) for name in (*fields, "W", "components")}
    return SimpleNamespace(**{**kept, **changes})


def kinds(case, result, twin=None):
    return {finding.partition(":")[0] for finding in judge(case, result, twin)}


def with_entry(case, **changes):
    return replace(
        case, problem=replace(case.problem, entry=case.problem.entry._replace(**changes))
    )


def test_a_slice_of_the_papers_models_has_no_false_claim_and_no_crash():
    models = [*ENTRIES][: [*ENTRIES].index("itml")]
    outcomes = [examine(draw(seed, model=models[seed % len(models)])) for seed in range(34)]
    assert not [describe(o) for o in outcomes if o.false or o.crash]


def test_the_seeds_reach_every_model_family_part_and_kind_of_run():
    cases = [draw(seed) for seed in range(400)]
    settings = [case.problem.settings for case in cases]
    assert {case.model for case in cases} == set(ENTRIES)
    assert {case.family for case in cases} == set(FAMILIES)
    assert {case.solvers[0] for case in cases} == set(SOLVERS)
    assert {case.start for case in cases} == {None, *STARTS}
    assert {case.max_iter for case in cases} >= {None, 1, 2, 3}
    assert {s["loss"] for s in settings if "loss" in s} == set(LOSSES)
    assert {name for s in settings for name in s.get("terms", ())} == set(PENALTIES)
    assert {name for s in settings for name in s} >= {"L", "prior", "floor", "limits"}


def test_the_matrix_free_problems_are_solved_matrix_free():
    case = case_of("matrix-free")
    result = case.run("auto")
    assert result.failure_probability > 0
    assert not kinds(case, result, solve(case.twin.model, case.twin.data))


def test_naming_a_seeds_own_family_and_model_changes_nothing():
    first = draw(7)
    again = draw(7, first.family, first.model)
    assert repr(first.problem.settings) == repr(again.problem.settings)
    assert (first.solvers, first.start) == (again.solvers, again.start)
    assert np.array_equal(first.problem.data.X, again.problem.data.X)


def is_ordinary(case):
    """Weighted, if the model can be, and with nothing that costs CVXPY its digits."""
    data, settings = case.problem.data, case.problem.settings
    matrices = [settings[name] for name in ("L", "prior") if name in settings]
    weighted = "rca" in case.model or "full" in case.model or 0 in data.weights
    return weighted and settings["gamma"] < 1e3 and all(np.linalg.cond(M) < 1e3 for M in matrices)


@pytest.mark.parametrize("name", ENTRIES)
def test_each_exact_objective_agrees_with_cvxpy_and_sees_a_bound_moved_by_a_millionth(name):
    case = case_of(name, accept=is_ordinary)
    model, data = case.problem.model, case.problem.data
    result = solve(model, data, max_iter=40)
    value = float(fraction(case.problem.value(result).objective))
    if name == "scml":
        point = model.weights_of(data, result)
    else:
        point = result.components if name.endswith(" d-ranking") else result.W
    assert value == pytest.approx(model.formulate(data).objective_at(point, result.threshold), 1e-8)

    assert not kinds(case, result)
    low = replace(result, objective=value - 1e-6 * abs(value), lower_bound=-math.inf)
    assert "objective is under the exact value" in kinds(case, low)
    high = replace(result, lower_bound=value + 1e-6 * abs(value))
    assert "lower bound is over the point's value" in kinds(case, high)


def test_only_the_twin_sees_a_poor_point_passed_off_as_optimal():
    case = case_of("lmnn")
    poor, twin = replace(case, max_iter=1).run("auto"), solve(case.twin.model, case.twin.data)
    forged = tampered(poor, lower_bound=poor.objective, status="converged", converged=True)
    assert not kinds(case, forged)
    assert kinds(case, forged, twin) == {"lower bound is over the twin's interval"}
    low = tampered(poor, objective=twin.lower_bound / 2, lower_bound=0.0)
    assert "objective is under the twin's interval" in kinds(case, low, twin)


def test_convergence_needs_a_closed_gap_and_bounds_must_be_numbers():
    case = case_of("gsml")
    result = case.run("auto")
    for open_gap in {"lower_bound": result.objective * (1 - 1e-5)}, {"objective": math.inf}:
        assert kinds(case, tampered(result, **open_gap)) == {"convergence leaves a gap"}
    assert "bound is NaN" in kinds(case, tampered(result, lower_bound=math.nan))
    assert not kinds(case, tampered(result, objective=math.inf, status="stalled", converged=False))


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("xing", lambda r: {"components": r.components * (1 - 1e-6)}),
        ("root xing", lambda r: {"components": r.components * (1 - 1e-6)}),
        ("diagonal xing", lambda r: {"components": r.components + 1, "W": r.W + 1}),
        ("rca", lambda r: {"components": r.components * (1 - 1e-6)}),
        ("rca", lambda r: {"components": r.components[:-1]}),
        ("sml", lambda r: {"W": np.ones_like(r.W)}),
        ("pair margin", lambda r: {"threshold": 0.999}),
        ("d-ranking", lambda r: {"components": np.eye(len(r.W))}),
    ],
)
def test_a_point_outside_a_models_constraints_is_caught(name, change):
    case = case_of(name)
    result = case.run("auto")
    assert "point is infeasible" not in kinds(case, result)
    assert "point is infeasible" in kinds(case, tampered(result, **change(result)))


@pytest.mark.parametrize(
    ("settings", "inside", "outside"),
    [
        ({"floor": np.eye(2)}, [[1, 0], [0, 2]], [[0.999999, 0], [0, 2]]),
        ({"limits": [(np.eye(2), 5)]}, [[1, 0], [0, 2]], [[1.000001, 0], [0, 2]]),
        ({"cone": "diagonal"}, [[1, 0], [0, 2]], [[1, 1e-6], [0, 2]]),
        ({"cone": "diagonally_dominant"}, [[1, 1], [0, 2]], [[1, 1.000001], [0, 2]]),
    ],
)
def test_a_point_a_millionth_past_a_floor_limit_or_cone_is_caught(settings, inside, outside):
    data = Triplets(np.array([[0.0, 0], [1, 0], [0, 2]]), [(0, 1, 2)])
    problem = Problem(ENTRIES["composed, psd"], {"gamma": 1.0, **settings}, data)
    points = map(np.array, (inside, outside))
    met, missed = (
        problem.value(SimpleNamespace(components=C, W=C.T @ C, threshold=None)) for C in points
    )
    assert met.violation == 0
    assert fraction(missed.violation) > 1e-7


@pytest.mark.parametrize(
    "name",
    ["lmnn", "gsml with L", "root xing", "rca with L", "itml", "lsml", "composed, invariant"],
)
def test_a_twin_is_the_same_problem_exactly(name):
    """Any point, carried across the change of coordinates, has the same value in both."""
    case = case_of(
        name,
        "nearly dependent",
        lambda case: np.all(case.twin.data.X % 1 == 0) and "floor" not in case.twin.settings,
    )
    X, plain = case.problem.data.X, case.twin.data.X
    change = np.round(np.linalg.lstsq(plain, X, rcond=None)[0] * 2**32) / 2**32
    # Small enough that Xing and RCA scale it up to their constraint.
    point = np.triu(np.ones_like(change)) / 2**20
    ours, twins = (
        problem.value(SimpleNamespace(components=C, W=C.T @ C, threshold=1.0)).objective
        for problem, C in ((case.problem, point), (case.twin, point @ change.T))
    )
    assert float(fraction(ours / twins)) == pytest.approx(case.ratio, rel=1e-15, abs=0)


@pytest.mark.parametrize(
    ("message", "false", "crash", "refused"),
    [
        ("RCAModel has no optimum", True, False, False),
        ("the limits are infeasible", True, False, False),
        ("the prior is singular", False, False, True),
        ("something else", False, True, False),
    ],
)
def test_a_refusal_must_be_documented_and_true(message, false, crash, refused):
    def refuse(**settings):
        raise ValueError(message)

    outcome = examine(with_entry(case_of("rca"), model=refuse))
    assert (bool(outcome.false), bool(outcome.crash), outcome.refused) == (false, crash, refused)


def test_a_solver_that_does_not_take_a_model_is_a_refusal():
    outcome = examine(draw(0, "plain", "gsml", "closed_form"))
    assert (outcome.refused, outcome.crash) == (True, "")


def test_a_failure_is_reported_with_a_command_that_repeats_its_case():
    case = case_of("gsml with L", "nearly dependent")
    understated = with_entry(case, model=lambda gamma, L: case.problem.entry.model(gamma / 2, L))
    command, finding, *_ = report([examine(understated)]).splitlines()
    assert "objective is under the exact value" in finding
    run = CliRunner().invoke(app, shlex.split(command)[3:])
    assert run.exit_code == 0  # as the true model is sound
    assert "gsml with L" in run.output
    assert "nearly dependent" in run.output


def test_the_command_names_the_choices_for_an_unknown_model():
    run = CliRunner().invoke(app, ["--model", "nothing"])
    assert run.exit_code == 2
    assert "itml" in run.output


@pytest.mark.parametrize("name", HARD)
def test_problems_on_which_rounding_is_hardest(name):
    model, settings, comparisons, max_iter = HARD[name].values()
    data = (Pairs if len(comparisons) == 3 else Triplets)(*comparisons)
    problem = Problem(ENTRIES[model], settings, data)
    outcome = examine(replace(case_of(model), problem=problem, twin=problem, max_iter=max_iter))
    assert (outcome.false, outcome.crash, outcome.refused) == ((), "", False)
    assert outcome.certified or "wide" not in name


def test_exact_determinants_definiteness_and_inverses():
    for B in np.random.default_rng(0).integers(-2, 3, (20, 3, 4)):
        indefinite, singular, definite = (B.T @ B + shift * np.eye(4) for shift in (-1, 0, 1))
        assert not is_psd(exact(indefinite))
        assert is_psd(exact(singular))
        A = exact(definite / 2)
        assert determinant(A) == fmpq(round(np.linalg.det(definite)), 16)
        assert np.array_equal(floats(inverse(A) @ A), np.eye(4))


def test_rounding_is_noticed_and_functions_keep_their_digits():
    with pytest.raises(Inexact):
        floats(exact([1.0]) + exact([2.0**-53]))
    assert floats(exact([1.0]) + exact([2.0**-52])) == [1 + 2.0**-52]
    assert abs(root(fmpq(2), 3) ** 3 - 2) < fmpq(1, 10**50)
    assert abs(exp(softplus(fmpq(3))) - 1 - exp(fmpq(3))) < fmpq(1, 10**50)
    assert float(fraction(softplus(fmpq(-200)))) == pytest.approx(math.exp(-200), rel=1e-15, abs=0)
