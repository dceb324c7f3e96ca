"""Sparse and wide data, against the same problems held as matrices."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from gsml_sdp import Pairs, Quadruplets, Triplets, certify, checks, gamma_max, solve, solve_path
from gsml_sdp.models import (
    GSMLModel,
    LMNNModel,
    MetricModel,
    PairMarginModel,
    PairwiseSVMModel,
    RCAModel,
    SMLModel,
    XingModel,
)
from gsml_solvers.linalg.lanczos import ceilings
from gsml_solvers.operators import matrix_free as operator
from problems import documents


@pytest.fixture
def always_sparse(monkeypatch):
    for module, names in ((checks, ["_SMALL", "_NARROW"]), (operator, ["_DENSE_IF_NARROW"])):
        for name in names:
            monkeypatch.setattr(module, name, 0)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.sampled_from([2, 30, 400]), st.sampled_from([1e-9, 1e-3, 1.0]))
def test_every_ceiling_is_above_a_top_eigenvalue_that_hides_in_a_cluster(seed, size, lead):
    rng = np.random.default_rng(seed)
    values = np.append(
        1 + lead, np.where(rng.random(size - 1) < 0.3, 1, rng.uniform(-50, 1, size - 1))
    )
    runs = ceilings(lambda V: values[:, None] * V, size, 1e-14, rng)
    found = [next(runs) for _ in range(20)]
    assert min(ceiling for _, ceiling in found) >= values[0]
    assert found[-1][1] < values[0] + 0.05


def test_a_ceiling_allows_for_products_that_err():
    values, rng = np.linspace(-1, 1, 50), np.random.default_rng(0)
    runs = ceilings(lambda V: (values - 1e-6)[:, None] * V, 50, 1e-6, rng)
    assert min(next(runs)[1] for _ in range(20)) >= 1


def comparisons(kind, X, y):
    rows, rng = Triplets.random(X, y, 150, 0).indices, np.random.default_rng(1)
    if kind == "pairs":
        return Pairs(X, np.vstack([rows[:, :2], rows[:, ::2]]), np.repeat([1, -1], 150))
    if kind == "quadruplets":
        weights = rng.choice([0, 0.5, 2], 150)
        indices = np.column_stack([rows[:, :2], rows[:, 1:]])
        return Quadruplets(X, indices, weights=weights, margins=rng.uniform(0.5, 2, 150))
    return Triplets.nearest(X, y, 2, 3)


@pytest.mark.parametrize(
    ("model", "kind"),
    [
        (GSMLModel(20), "triplets"),
        (GSMLModel(10), "quadruplets"),
        (MetricModel(20, floor=0.05), "triplets"),
        (MetricModel(20, "squared_hinge"), "triplets"),
        (MetricModel(10, free_threshold=True), "pairs"),
        (PairMarginModel(10, "logistic"), "pairs"),
    ],
)
def test_the_bounds_enclose_the_optimum_of_the_dense_problem(always_sparse, model, kind):
    X, y = documents(60, 20)
    data, dense = comparisons(kind, X, y), comparisons(kind, X.toarray(), y)
    result, exact = solve(model, data, tol=1e-4), solve(model, dense, "interior_point", tol=1e-7)
    assert sparse.issparse(data.X)
    assert np.array_equal(data.indices, dense.indices)
    assert result.converged
    assert result.lower_bound <= exact.objective
    assert exact.lower_bound <= result.objective
    assert model.formulate(dense).objective_at(result.W, result.threshold) == pytest.approx(
        result.objective
    )
    assert exact.failure_probability == 0 < result.failure_probability <= 1e-9
    assert gamma_max(model, data) == pytest.approx(gamma_max(model, dense))
    assert certify(model, data, result, tol=2e-4).converged


@pytest.mark.parametrize("share", [0.999, 0.97, 0.5])
def test_aiming_below_gamma_still_closes_the_gap_of_a_penalty_that_starts_small(share):
    data = comparisons("triplets", *documents(60, 20))
    model = GSMLModel(share * gamma_max(GSMLModel(), data))
    assert solve(model, data, "low_rank").converged


def test_a_path_begins_at_zero_and_a_number_is_a_floor(always_sparse):
    data = comparisons("triplets", *documents(60, 20))
    path = solve_path(GSMLModel(), data, 3, min_ratio=0.05, tol=1e-3)
    assert path.ranks[0] == 0 < path.ranks[-1]
    assert path.gaps.max() <= 1e-3
    assert solve(GSMLModel(0.999 * path.gammas[0]), data, tol=1e-4).converged
    result = solve(MetricModel(20, floor=0.05), data, tol=1e-3)
    above, components = result.components_above_floor, result.components
    assert pytest.approx(0.05 * np.eye(20) + above.T @ above) == result.W
    assert pytest.approx(result.W) == components.T @ components
    as_matrix = solve(MetricModel(20, floor=0.05 * np.eye(20)), data)
    assert as_matrix.objective == pytest.approx(result.objective, rel=1e-3)


@pytest.mark.parametrize(
    "model", [LMNNModel(5), XingModel(), RCAModel(), SMLModel(5), PairwiseSVMModel()], ids=repr
)
def test_the_other_models_make_sparse_points_dense(always_sparse, model):
    X, y = documents(30, 14)
    found, wanted = (solve(model, Triplets.nearest(P, y, 1, 2), tol=1e-4) for P in (X, X.toarray()))
    assert found.objective == pytest.approx(wanted.objective)


def peak_of(task):
    tracemalloc.start()
    try:
        return task(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_many_features_take_little_memory_and_what_cannot_is_refused():
    X, y = documents(150, 25_000)
    data = Triplets.nearest(X, y, 1, 2)
    model = MetricModel(0.5 * gamma_max(GSMLModel(), data), floor=1e-3)
    result, peak = peak_of(lambda: solve(model, data, tol=1e-2))
    assert result.converged
    assert peak < 2e8  # W would take 5e9
    assert result.components_above_floor.shape[1] == 25_000
    with pytest.raises(ValueError, match=r"5\.0 GB.*components"):
        _ = result.W
    with pytest.raises(ValueError, match=r"SMLModel on 25,000 features would need about 50"):
        solve(SMLModel(), data)
    with pytest.raises(ValueError, match=r"dense points.*0\.03 GB"):
        solve(LMNNModel(), data, memory_limit=0.01)


def test_bad_sparse_points_are_named():
    X, y = documents(150, 25_000)
    X.data[X.indptr[7]] = np.nan
    with pytest.raises(ValueError, match=f"NaN at row 7, column {X.indices[X.indptr[7]]}"):
        Triplets.random(X, y)


@pytest.mark.parametrize(
    "model", [LMNNModel(5, ridge=0.1), LMNNModel(5), XingModel(), XingModel(form="root")], ids=repr
)
def test_an_L_made_of_points_is_solved_in_their_span(model, monkeypatch):
    rng, y = np.random.default_rng(0), np.arange(24) % 3
    X = rng.standard_normal((24, 8)) + y[:, None]
    basis = np.linalg.qr(rng.standard_normal((3000, 8)))[0]
    for make in (lambda P: Triplets.random(P, y, 80, 0), lambda P: Triplets.all_impostors(P, y)):
        narrow = solve(model, make(X), tol=1e-5)
        if getattr(model, "ridge", 1):  # without one, the rounding in the product is of free use
            data = make(X @ basis.T)
            wide, peak = peak_of(lambda: solve(model, data, tol=1e-5, memory_limit=0.1))  # noqa: B023
            assert peak < 3e7  # one D x D matrix takes 7e7
        else:
            monkeypatch.setattr("gsml_solvers.presolve.span._NARROW", 0)
            wide = solve(model, make(np.pad(X, ((0, 0), (0, 50)))), tol=1e-5)
        assert wide.converged
        assert wide.objective == pytest.approx(narrow.objective, rel=2e-5)


@pytest.mark.parametrize(
    "model", [GSMLModel(3000), PairMarginModel(3000), PairwiseSVMModel(3000)], ids=repr
)
def test_rounds_that_end_in_the_factors_span_are_certified(model):
    """That takes over half a million entries in the points, and a rank far below their width."""
    rng, y = np.random.default_rng(0), np.arange(9000) % 3
    data = Triplets.random(rng.standard_normal((9000, 64)) + 2 * np.eye(64)[y], y, 9000, 0)
    found = solve(model, data, "low_rank", tol=1e-5)
    assert found.converged
    assert found.rank > 0
