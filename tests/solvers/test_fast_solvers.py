"""The interior-point, working-set and low-rank solvers on problems of every temper."""

import tracemalloc
from functools import cache

import numpy as np
import pytest

from gsml_sdp import Triplets, solve
from gsml_sdp.models import GSMLModel
from gsml_sdp.solving.catalogue import MODELS
from problems import assert_certified, blobs, cvxpy_optimum, quiet_solve, triplets

PAPER_GAMMAS = 10.0 ** np.arange(-4, 3, 2)


@cache
def family(name):
    X, y = blobs(6, 8) if name == "wide" else blobs(90, 6, 8.0 if name == "separable" else 0.6)
    if name == "ill-scaled":
        X = X * np.logspace(-2, 2, 6)
    return Triplets.random(X, y, 300, 0)


@cache
def optimum(model, name):
    return cvxpy_optimum(MODELS[model](0.5), family(name))


@pytest.mark.parametrize("name", ["noisy", "separable", "ill-scaled", "wide"])
@pytest.mark.parametrize(
    ("model", "solver"),
    [
        (model, solver)
        for model in ("gsml", "pairwise-svm", "pair-margin")
        for solver in ("interior_point", "working_set", "low_rank")
    ]
    + [
        (model, solver)
        for model in ("pair-margin-squared-hinge", "xing-root")
        for solver in ("interior_point", "low_rank")
    ],
)
def test_agreement_with_clarabel(model, solver, name):
    result = solve(MODELS[model](0.5), family(name), solver)
    assert result.converged
    assert_certified(result, MODELS[model](0.5), family(name), optimum(model, name))


@pytest.mark.parametrize("gamma", PAPER_GAMMAS)
@pytest.mark.parametrize(
    ("name", "scale", "count"),
    [(name, "minmax", 1500) for name in ("iris", "wine", "balance")]
    + [("breast", "minmax", 400), ("wine", "none", 1500), ("breast", "none", 400)],
)
def test_interior_point_certifies_the_papers_grid(name, scale, count, gamma):
    assert quiet_solve(GSMLModel(gamma), triplets(name, count, scale), "interior_point").gap <= 1e-6


@pytest.mark.parametrize("solver", ["auto", "working_set", "low_rank"])
@pytest.mark.parametrize("model", ["gsml", "pairwise-svm", "pair-margin"])
def test_screening_many_comparisons_loses_none(model, solver):
    data = Triplets.random(*blobs(400, 6, 0.7), 8000, 0)
    exact, result = (solve(MODELS[model](1.0), data, name) for name in ("interior_point", solver))
    assert result.converged
    assert result.lower_bound <= exact.objective
    assert exact.lower_bound <= result.objective


@pytest.mark.parametrize("model", ["gsml", "pair-margin"])
def test_a_start_from_a_sample_of_very_many_comparisons_leads_to_the_optimum(model):
    X, y = blobs(300, 3, 0.7)
    data = Triplets.random(X, y, 40_000, 0)
    result = solve(MODELS[model](10.0), data, "low_rank", tol=1e-4)
    assert result.converged
    assert result.lower_bound <= solve(MODELS[model](10.0), data).objective <= result.objective


def test_low_rank_finds_the_rank_and_stores_nothing_of_size_T_by_D():
    X, y = blobs(800, 3, 1.5, n_classes=6)
    X = np.column_stack([X, 0.3 * np.random.default_rng(1).standard_normal((800, 197))])
    data = Triplets.random(X, y, 60_000, 0)
    solve(GSMLModel(3000.0), data, "low_rank", tol=0.5)  # loads the compiled loops
    tracemalloc.start()
    result = solve(GSMLModel(3000.0), data, "low_rank", tol=1e-5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.converged
    assert result.rank == 3
    assert peak < 8 * len(data) * X.shape[1] / 3


def test_many_more_features_than_points_are_solved_in_their_span():
    X, y = blobs(20, 20_000, 0.02)
    data = Triplets.random(X, y, 200, 0)
    rotated = Triplets(np.linalg.qr(X.T, mode="r").T, data.indices)
    result = solve(GSMLModel(), data)
    assert result.components.shape[1] == 20_000
    assert result.objective == pytest.approx(solve(GSMLModel(), rotated).objective, rel=2e-6)
