"""Every model by every solver, against CVXPY."""

from functools import cache

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from gsml_sdp import Status, Triplets, solve
from gsml_sdp.models import GSMLModel, LinearDRankingModel, LMNNModel, XingModel
from gsml_sdp.solving.catalogue import MODELS, SOLVERS, solvers_by_model
from problems import assert_certified, blobs, cvxpy_optimum, quiet_solve, small_triplets, triplets

TABLE = solvers_by_model()
ROUTES = [(model, solver) for model, able in TABLE.items() for solver in ("auto", *able)]
REFUSED = [(model, s) for model, able in TABLE.items() for s in SOLVERS if s not in able]
FIRST_ORDER = {"subgradient": 1e-3, "comid": 1e-2, "primal_dual": 1e-4}


@cache
def optimum(name):
    return cvxpy_optimum(MODELS[name](10.0), triplets())


@pytest.mark.parametrize(("name", "solver"), ROUTES)
def test_default_settings_reach_and_certify_the_optimum(name, solver):
    model = MODELS[name](10.0)
    # SCS crawls on exponential cones, and the bounds hold wherever it stops.
    capped = solver == "scs" and name != "scml"  # a linear program, on which it needs longer
    tol = FIRST_ORDER.get(solver, 1e-6)  # a looser tol only ends the default run sooner
    result = quiet_solve(model, triplets(), solver, tol=tol, max_iter=5000 if capped else None)
    assert_certified(result, model, triplets(), optimum(name))
    convex = result.relaxation or result
    assert convex.objective <= optimum(name) * (
        1 + FIRST_ORDER.get(solver, 1e-3 if solver == "scs" else 1.1e-6)
    )
    assert convex.converged or solver in (*FIRST_ORDER, "scs")


@pytest.mark.parametrize(("name", "solver"), [route for route in ROUTES if route[1] != "auto"])
def test_bounds_hold_after_three_iterations(name, solver):
    model = MODELS[name](10.0)
    result = quiet_solve(model, triplets(), solver, max_iter=3)
    assert_certified(result, model, triplets(), optimum(name))
    assert result.iterations <= 3 or solver in ("scs", "highs")


@pytest.mark.parametrize(("name", "solver"), REFUSED)
def test_a_refusal_gives_the_reason_and_the_solvers_that_can(name, solver):
    with pytest.raises(ValueError, match=f"'{solver}' cannot take .+Model: it") as refusal:
        solve(MODELS[name](10.0), triplets(), solver)
    assert all(repr(able) in str(refusal.value) for able in TABLE[name])


@pytest.mark.parametrize("solver", [s for s in SOLVERS if s not in ("closed_form", "highs")])
@settings(max_examples=10)
@given(data=small_triplets(), gamma=st.sampled_from([0.01, 1.0, 20.0]), choice=st.data())
def test_bounds_hold_on_generated_problems(solver, data, gamma, choice):
    names = [name for name, able in TABLE.items() if solver in able and "xing" not in name]
    model = MODELS[name := choice.draw(st.sampled_from(names))](gamma)
    assume(name != "itml" or np.any(data.differences()))  # it refuses points that all coincide
    result = quiet_solve(model, data, solver, max_iter=choice.draw(st.sampled_from([1, 7, 200])))
    assert_certified(result, model, data, cvxpy_optimum(model, data))


@pytest.mark.parametrize("solver", TABLE["gsml"])
def test_a_single_feature(solver):
    # Both margins are 3 w, so the objective 2 (1 - 3 w)+ + w is least at w = 1/3.
    data = Triplets(np.array([[0.0], [1.0], [2.0]]), np.array([[0, 1, 2], [2, 1, 0]]))
    result = quiet_solve(GSMLModel(1.0), data, solver)
    assert result.objective == pytest.approx(1 / 3, rel=FIRST_ORDER.get(solver, 1e-5))


@pytest.mark.parametrize(
    ("name", "gamma", "points", "count", "seed", "known"),
    [
        ("pairwise-svm", 0.01, blobs(11, 5, seed=4096)[0], 31, 4096, 1.8412764),
        ("lsml", 20.0, np.round(blobs(6, 2, seed=3)[0] / 2), 8, 3, 0.0),
    ],
    ids=["Clarabel stalls", "the optimum is 0"],
)
def test_problems_that_clarabel_misses_at_its_first_attempt(
    name, gamma, points, count, seed, known
):
    model = MODELS[name](gamma)
    data = Triplets.random(points, np.arange(len(points)) % 3, count, seed)
    result = solve(model, data)
    assert result.objective == pytest.approx(known, rel=1e-6)
    assert_certified(result, model, data, cvxpy_optimum(model, data))


@pytest.mark.parametrize(
    "model",
    [
        GSMLModel(3.0, L=np.array([[2, 1, 0, 0], [1, 2, 0, 0], [0, 0, 5, -1], [0, 0, -1, 0.3]])),
        LMNNModel(50.0, ridge=0.1),
        LinearDRankingModel(1.0, kernel="rbf", kernel_params={"gamma": 0.5}),
        XingModel(0.0),
        XingModel(2.0, L=np.diag([1.0, 2, 3, 0]), form="root"),
    ],
    ids=["general L", "ridge", "kernel", "plain Xing", "root Xing with L"],
)
def test_the_other_arguments_of_the_models(model):
    result = solve(model, triplets(n=80))
    assert result.status is Status.CONVERGED
    assert_certified(result, model, triplets(n=80), cvxpy_optimum(model, triplets(n=80)))
