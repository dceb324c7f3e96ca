"""The low-rank solver on every kind of part, and on programs of several blocks."""

import tracemalloc

import cvxpy as cp
import numpy as np
import pytest

from gsml_sdp import Triplets, margins, solve, squared_distances
from gsml_sdp.experiments.benchmark.solving import MODELS
from gsml_sdp.experiments.soundness import draw
from gsml_sdp.models import MetricModel
from gsml_sdp.parts import L1, GroupSparse, Trace
from problems import assert_certified, blobs, cvxpy_optimum, quiet_solve

X, y = blobs(60, 6, 0.8)
DATA = Triplets.random(X, y, 150, 0)
NEAR, FAR = DATA.indices[:, :2], DATA.indices[:, [0, 2]]


@pytest.mark.parametrize("name", MODELS)
def test_each_part_is_certified(name):
    model = MODELS[name](3.0, DATA)
    result = solve(model, DATA, "low_rank")
    assert result.converged
    assert_certified(result, model, DATA, cvxpy_optimum(model, DATA))


@pytest.mark.parametrize("name", MODELS)
def test_no_part_needs_an_array_for_each_triplet_and_feature(name):
    data = Triplets.random(*blobs(200, 100, 0.3), 30_000, 0)
    model = MODELS[name](100.0, Triplets(data.X, data.indices[:300]))
    quiet_solve(model, data, max_iter=2)  # compiles
    tracemalloc.start()
    quiet_solve(model, data, max_iter=10)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 30_000 * 100


@pytest.mark.parametrize("penalty", [7 * GroupSparse(), Trace() + L1()], ids=["group", "l1"])
def test_zeros_and_rank_are_clarabels(penalty):
    noisy = np.c_[X[:, :3], np.random.default_rng(1).standard_normal((60, 5))]
    model, data = MetricModel(30.0, penalty=penalty), Triplets(noisy, DATA.indices)
    program = model.formulate(data)
    program.problem.solve("CLARABEL")
    expected, result = program.W.value, solve(model, data, "low_rank")
    assert (zeros := np.abs(expected) < 1e-6).any()
    assert np.array_equal(result.W == 0, zeros)
    assert result.rank == np.linalg.matrix_rank(expected, 1e-5)


def test_a_steep_loss_of_pairs_on_raw_data_starts_with_a_threshold_on_its_bound():
    problem = draw(7025, "raw", "composed, psd").problem
    assert problem.model.loss == "exponential"
    assert solve(problem.model, problem.data, "low_rank", max_iter=25).converged


def xing_with_a_constant_feature():
    W, points = cp.Variable((7, 7), PSD=True), np.c_[X, np.full(60, 3.0)]
    apart = cp.sum(cp.sqrt(squared_distances(W, points, FAR)))
    return cp.Problem(cp.Maximize(apart), [cp.sum(squared_distances(W, points, NEAR)) <= 150])


def largest_least_distance():
    W = cp.Variable((6, 6), PSD=True)
    closest = cp.min(squared_distances(W, X, FAR))
    return cp.Problem(cp.Maximize(closest), [cp.mean(squared_distances(W, X, NEAR)) <= 1])


def unfolding():
    """Its equality leaves the cone no interior."""
    angles = np.sqrt(np.linspace(9, 49, 10))
    points = 0.2 * np.c_[angles * np.cos(angles), angles * np.sin(angles)]
    links = np.r_[np.c_[:9, 1:10], np.c_[:8, 2:10]]
    lengths = np.sum((points[links[:, 0]] - points[links[:, 1]]) ** 2, axis=1)
    G = cp.Variable((10, 10), PSD=True)
    constraints = [cp.sum(G) == 0, squared_distances(G, np.eye(10), links) <= lengths]
    return cp.Problem(cp.Maximize(cp.trace(G)), constraints)


def two_blocks_with_ill_scaled_costs():
    shared, own = cp.Variable((6, 6), PSD=True), cp.Variable((6, 6), PSD=True)
    points = X * np.logspace(-1, 1, 6)
    cost = 0
    for W, rows in (shared, slice(75)), (shared + own, slice(75, None)):
        cost += cp.sum(cp.pos(1 - margins(W, Triplets(points, DATA.indices[rows]))))
        cost += cp.mean(squared_distances(W, points, NEAR[rows]))
    return cp.Problem(cp.Minimize(cost))


def one_block_of_full_rank_beside_one_that_grows():
    full, low = cp.Variable((6, 6), PSD=True), cp.Variable((6, 6), PSD=True)
    loss = cp.sum(cp.pos(1 - margins(full + low, DATA)))
    return cp.Problem(cp.Minimize(loss + 20 * cp.trace(full) - cp.log_det(full) + cp.trace(low)))


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
@pytest.mark.parametrize(
    "make",
    [
        xing_with_a_constant_feature,
        largest_least_distance,
        unfolding,
        two_blocks_with_ill_scaled_costs,
        one_block_of_full_rank_beside_one_that_grows,
    ],
)
def test_programs_that_are_not_one_metric_under_a_trace(make):
    result, optimum = solve(make(), "low_rank", tol=1e-4), make().solve("CLARABEL")
    assert result.converged
    assert abs(result.objective) == pytest.approx(optimum, rel=2e-4)
