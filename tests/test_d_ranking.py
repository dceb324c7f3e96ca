"""The rank-one model: rounding and polishing against a search over all angles."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gsml_sdp import ConvergenceWarning, Status, Triplets, solve
from gsml_sdp.models import DRankingModel, GSMLModel

pytestmark = pytest.mark.filterwarnings("ignore::gsml_sdp.errors.ZeroMetricWarning")


def objective_at(data, gamma, v):
    x_ij, x_ik = data.differences()
    return np.maximum(1 + (x_ij @ v) ** 2 - (x_ik @ v) ** 2, 0).sum() + gamma * v @ v


def best_along(data, gamma, angles):
    """The least objective in each direction: at v = 0, or where some triplet meets its margin."""
    x_ij, x_ik = data.differences()
    directions = np.column_stack([np.cos(angles), np.sin(angles)])
    margins = np.sort((directions @ x_ik.T) ** 2 - (directions @ x_ij.T) ** 2, axis=1)
    scales = 1 / np.where(margins > 0, margins, np.nan)
    at_kinks = np.arange(1, len(data) + 1) + scales * (gamma - margins.cumsum(axis=1))
    return np.fmin.reduce(at_kinks, axis=1, initial=len(data))


def angle_search(data, gamma):
    """A fine grid over the half circle, then ever finer ones around its best valleys."""
    grid, spacing = np.linspace(0, np.pi, 4000, endpoint=False, retstep=True)
    values = best_along(data, gamma, grid)
    valleys = np.flatnonzero((values <= np.roll(values, 1)) & (values <= np.roll(values, -1)))
    centres = grid[valleys[np.argsort(values[valleys])[:8]]]
    for width in spacing * 0.1 ** np.arange(9):
        angles = centres[:, None] + width * np.linspace(-1, 1, 21)
        values = best_along(data, gamma, angles.ravel()).reshape(angles.shape)
        centres = angles[np.arange(len(angles)), values.argmin(axis=1)]
    return values.min()


def blobs(rng, dimension=2):
    y = np.arange(45) % 3
    X = rng.standard_normal((45, dimension)) + 2 * rng.standard_normal((3, dimension))[y]
    return Triplets.random(X, y, 40, rng), 10 ** rng.uniform(-1, 1)


def few_triplets(rng):
    """Eight triplets that the Euclidean metric orders rightly: narrow valleys, far apart."""
    X, indices = rng.standard_normal((12, 2)), rng.random((8, 12)).argsort(axis=1)[:, :3]
    order = np.linalg.norm(X[indices] - X[indices[:, :1]], axis=2).argsort(axis=1)
    return Triplets(X, np.take_along_axis(indices, order, axis=1)), 10 ** rng.uniform(-3, 0)


@pytest.mark.parametrize("family", [blobs, few_triplets])
def test_finds_the_global_optimum_in_two_dimensions(family):
    found = 0
    for seed in range(30):
        data, gamma = family(np.random.default_rng(seed))
        result, optimum = solve(DRankingModel(gamma), data), angle_search(data, gamma)
        assert result.lower_bound <= optimum * (1 + 1e-9)
        assert result.objective >= optimum * (1 - 1e-9)
        found += result.objective <= optimum * (1 + 1e-6)
    assert found >= 29


@settings(max_examples=8)
@given(st.integers(0, 10**6), st.integers(1, 5))
def test_returns_one_vector_with_its_own_objective(seed, dimension):
    data, gamma = blobs(np.random.default_rng(seed), dimension)
    result = solve(DRankingModel(gamma), data)
    assert result.rank <= 1
    v = result.components.sum(axis=0)
    assert result.objective == pytest.approx(objective_at(data, gamma, v), rel=1e-9)
    assert result.relaxation.lower_bound <= result.objective * (1 + 1e-9)
    assert result.status is (Status.CONVERGED if result.gap <= 1e-6 else Status.RELAXATION_GAP)


def test_a_tight_relaxation_converges():
    result = solve(DRankingModel(1.0), Triplets([[0, 0], [0, 1], [2, 0]], [[0, 1, 2]]))
    assert result.status is Status.CONVERGED
    assert result.relaxation.rank == 1
    assert result.objective == pytest.approx(0.25)


def three_spokes():
    angles = np.radians([0, 60, 120])
    X = np.vstack([np.zeros((2, 2)), np.column_stack([np.cos(angles), np.sin(angles)])])
    return Triplets(X, [[0, 1, 2], [0, 1, 3], [0, 1, 4]])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("solver", ["auto", "clarabel"])
def test_a_loose_relaxation_is_no_failure_of_the_solver(solver):
    result = solve(DRankingModel(0.1), three_spokes(), solver)
    assert result.status is Status.RELAXATION_GAP
    assert not result.converged
    assert (result.lower_bound, result.objective) == pytest.approx((0.2, 0.4))
    assert result.relaxation.status is Status.CONVERGED
    assert result.relaxation.rank == 2


def test_an_unsolved_relaxation_is_not_called_a_relaxation_gap():
    data, gamma = blobs(np.random.default_rng(0), 4)
    with pytest.warns(ConvergenceWarning):
        result = solve(DRankingModel(gamma), data, "interior_point", max_iter=2)
    assert result.status is Status.MAX_ITER
    assert result.rank <= 1
    assert result.lower_bound <= solve(GSMLModel(gamma), data).objective
