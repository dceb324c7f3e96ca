"""Each shortcut of the hot paths gives what the plain formula gives."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from threadpoolctl import threadpool_limits

from gsml_sdp import Triplets
from gsml_sdp.models import GSMLModel
from gsml_solvers.linalg.psd import rough_eigh
from gsml_solvers.methods.interior_point import solver as interior_point
from gsml_solvers.methods.interior_point.mehrotra import mehrotra_step
from gsml_solvers.methods.interior_point.newton import Newton
from gsml_solvers.methods.low_rank.precision import RunningScatter
from gsml_solvers.operators.listed import Listed
from gsml_solvers.threads import product, solver_threads, symmetric_product
from problems import quiet_solve


def random_comparisons(rng, points, features, count):
    return Listed(rng.standard_normal((points, features)), rng.integers(points, size=(count, 3)))


def plain_scatter(comparisons, weights):
    i, j, k = (comparisons.points[column] for column in comparisons.triplets.T)
    return ((i - k).T * weights) @ (i - k) - ((i - j).T * weights) @ (i - j)


@given(st.integers(1, 600), st.integers(1, 300), st.sampled_from([1, 2]))
def test_products_are_the_same_however_they_are_split(size, other, threads):
    rng = np.random.default_rng(size)
    left, right = rng.standard_normal((size, 300)), rng.standard_normal((300, other))
    weighted = (left * rng.standard_normal(300)).T
    with threadpool_limits(threads), solver_threads():
        whole, square = product(left, right), symmetric_product(left, weighted)
    np.testing.assert_allclose(whole, left @ right, atol=1e-11)
    np.testing.assert_allclose(square, left @ weighted, atol=1e-11)
    np.testing.assert_array_equal(square, square.T)


@pytest.mark.parametrize("share", [0.0, 0.2, 1.0])
def test_the_scatter_of_few_weights_or_many(share):
    rng = np.random.default_rng(0)
    comparisons = random_comparisons(rng, 900, 200, 2000)
    weights = rng.standard_normal(2000) * (rng.random(2000) < share)
    with threadpool_limits(2), solver_threads():
        found = comparisons.scatter(weights)
    np.testing.assert_allclose(found, plain_scatter(comparisons, weights), atol=1e-10)


def test_remembered_distances_follow_a_factor_that_is_changed_in_place():
    rng = np.random.default_rng(0)
    comparisons, factor = random_comparisons(rng, 20, 3, 50), rng.standard_normal((2, 3))
    before = np.array(comparisons.distances(factor))
    factor *= 2
    np.testing.assert_allclose(comparisons.distances(factor), 4 * before)
    with pytest.raises(ValueError, match="read-only"):
        comparisons.distances(factor)[0][0] = 0


def test_a_running_scatter_stays_within_the_noise_allowed():
    rng = np.random.default_rng(0)
    comparisons, multipliers = random_comparisons(rng, 300, 80, 3000), np.zeros(3000)
    single = comparisons.points.astype(np.float32)
    running = RunningScatter(comparisons, single)
    for noise in 10.0 ** -np.arange(9):
        multipliers = multipliers + np.sqrt(noise) * rng.standard_normal(3000)
        error = running.moved_to(multipliers, noise) - plain_scatter(comparisons, multipliers)
        assert np.linalg.norm(error, 2) < noise


@given(st.integers(-60, 60), st.integers(-11, 0))
def test_rough_eigenvalues_stay_within_the_noise_allowed(size, share):
    spectrum = np.linspace(-1, 1, 100) * 10.0**size
    vectors = np.linalg.qr(np.random.default_rng(0).standard_normal((100, 100)))[0]
    noise = 10.0 ** (size + share)
    values, _ = rough_eigh((vectors * spectrum) @ vectors.T, noise)
    assert np.abs(values - spectrum).max() < noise


@given(st.integers(1, 11), st.booleans(), st.integers(0, 2**16))
def test_the_compiled_iteration_takes_the_general_step(features, weighted, seed):
    rng, compiled, pairs = np.random.default_rng(seed), interior_point.small_step, []
    options = {"weights": rng.uniform(0.1, 3, 200), "margins": rng.uniform(0.1, 3, 200)}
    rows = rng.permuted(np.tile(np.arange(40), (200, 1)), axis=1)[:, :3]
    data = Triplets(rng.standard_normal((40, features)), rows, **(options if weighted else {}))

    def both(*arguments):
        if quick := compiled(*arguments):  # it leaves the stiffest steps alone
            pairs.append((quick, mehrotra_step(Newton(*arguments[:2]), *arguments[1:])))
        return quick

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(interior_point, "small_step", both)
        result = quiet_solve(GSMLModel(0.1), data, "interior_point", tol=1e-3)
    assume(result.rank)  # or W = 0 may have been proved before any step
    assert len(pairs) > result.iterations / 2
    for (step, lengths), (expected, expected_lengths) in pairs:
        assert lengths == pytest.approx(expected_lengths, rel=1e-4)
        for name in ("W", "Z", "primal", "dual"):
            error = getattr(step, name) - getattr(expected, name)
            assert np.abs(error).max() <= 1e-4 * np.abs(getattr(expected, name)).max()
