"""The rank-one eigen update, against a full decomposition."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gsml_solvers.linalg.rank_one import rank_one_update
from gsml_solvers.linalg.rank_one_kernel import update_in_place, workspace

SPECTRA = {
    "spread": lambda rng, r: rng.normal(size=r),
    "repeated": lambda rng, r: rng.integers(-1, 3, size=r).astype(float),
    "clustered": lambda rng, r: rng.integers(0, 2, size=r) + 10 ** rng.uniform(-17, -8, size=r),
    "adjacent floats": lambda rng, r: 1 + rng.integers(0, 8 * r + 1, size=r) * 2.0**-52,
    "graded": lambda rng, r: 10 ** rng.uniform(-20, 0, size=r),
    "zero": lambda rng, r: np.zeros(r),
}
COMPONENTS = {
    "dense": lambda rng, n, r: np.ones(n),
    "some zero": lambda rng, n, r: rng.integers(0, 2, size=n),
    "graded": lambda rng, n, r: 10 ** rng.uniform(-18, 0, size=n),
    "in the span": lambda rng, n, r: np.arange(n) < r,
    "nearly in the span": lambda rng, n, r: (np.arange(n) < r) + 10 ** rng.uniform(-16, -6),
    "outside the span": lambda rng, n, r: np.arange(n) >= r,
    "zero": lambda rng, n, r: np.zeros(n),
}


def random_basis(rng, n):
    return np.linalg.qr(rng.normal(size=(n, n)))[0]


@st.composite
def problems(draw):
    n = draw(st.integers(1, 40))
    r = draw(st.just(n) | st.integers(0, n))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    basis = random_basis(rng, n) if draw(st.booleans()) else np.eye(n)
    values = SPECTRA[draw(st.sampled_from(list(SPECTRA)))](rng, r)
    sizes = COMPONENTS[draw(st.sampled_from(list(COMPONENTS)))](rng, n, r)
    alpha = draw(st.sampled_from([-1.0, 1.0])) * 10.0 ** draw(st.integers(-18, 6))
    return values, basis[:, :r], alpha, basis @ (sizes * rng.normal(size=n))


def orthonormality_error(columns):
    return np.abs(columns.T @ columns - np.eye(columns.shape[1])).max(initial=0)


def dense(values, columns, rest=0.0):
    return (columns * (values - rest)) @ columns.T + rest * np.eye(len(columns))


def assert_solves(problem, new_values, new_vectors, rest=0.0):
    values, vectors, alpha, u = problem
    expected = dense(values, vectors, rest) + alpha * np.outer(u, u)
    tolerance = 1e-13 * max(np.abs(values).max(initial=abs(rest)), abs(alpha) * (u @ u))
    spectrum = np.sort(np.append(new_values, np.full(len(u) - len(new_values), rest)))
    assert (np.diff(new_values) >= 0).all()
    assert np.abs(spectrum - np.linalg.eigh(expected)[0]).max() <= tolerance
    assert np.abs(dense(new_values, new_vectors, rest) - expected).max() <= tolerance
    assert orthonormality_error(new_vectors) <= 1e-13


@settings(max_examples=250)
@given(problems())
def test_agrees_with_eigh(problem):
    assert_solves(problem, *rank_one_update(*problem))


@settings(max_examples=100)
@given(problems(), st.sampled_from([-2.0, 0.5, 1.0]))
def test_kernel_shares_one_value_over_the_rest_of_the_spectrum(problem, rest):
    old_values, old_vectors, alpha, u = problem
    n, r = old_vectors.shape
    values, vectors = np.full(n, np.nan), np.full((n, n), np.nan)
    order = np.argsort(-old_values)
    values[:r], vectors[:r] = old_values[order], old_vectors.T[order]
    count = update_in_place(values, vectors, r, rest, alpha, u, workspace(n, n))
    assert_solves(problem, values[:count][::-1], vectors[:count][::-1].T, rest)


@settings(max_examples=100)
@given(problems(), st.sampled_from([1e-100, 1e100]), st.sampled_from([1e-90, 1.0, 1e90]))
def test_is_safe_at_any_scale(problem, scale, length):
    values, vectors, alpha, u = problem
    new = rank_one_update(scale * values, vectors, scale * alpha / length**2, length * u)
    assert_solves(problem, new[0] / scale, new[1])


@pytest.mark.parametrize("rank", [25, 300])
@pytest.mark.parametrize("alpha", [-0.1, 0.1])
def test_agrees_with_eigh_on_a_large_matrix(rank, alpha):
    rng = np.random.default_rng(0)
    problem = rng.normal(size=rank), random_basis(rng, 300)[:, :rank], alpha, rng.normal(size=300)
    assert_solves(problem, *rank_one_update(*problem))


@pytest.mark.parametrize("small", [1e-4, 1e-8, 1e-12, 1e-14])
@pytest.mark.parametrize("values", [[0.0, 1.0], [0.0, 1.0, 3.0]])
def test_a_root_may_land_on_a_weakly_coupled_eigenvalue(values, small):
    n = len(values)
    problem = np.array(values), np.eye(n), 1.0, np.array([1.0, small, 1e-7])[:n]
    assert_solves(problem, *rank_one_update(*problem))


@pytest.mark.parametrize(
    ("alpha", "u", "count"),
    [(1, [1, 2, 0], 2), (1, [0, 0, 0], 2), (0, [1, 1, 1], 2), (-1, [1, 0, 1], 3)],
)
def test_the_basis_grows_only_when_the_update_leaves_it(alpha, u, count):
    values, vectors = rank_one_update([1, 2], np.eye(3, 2), alpha, u)
    assert (values.shape, vectors.shape) == ((count,), (3, count))


def test_inputs_are_not_modified():
    inputs = np.ones(3), np.eye(3), np.array(2.0), np.arange(3.0)
    copies = [array.copy() for array in inputs]
    rank_one_update(*inputs)
    assert all(map(np.array_equal, inputs, copies))


def stream(values, vectors, alphas, samples, thin, work):
    """Apply every update; if `thin`, shrink and drop eigenpairs as Frobenius COMID does."""
    count = dropped = 0
    for t in range(len(alphas)):
        count = update_in_place(values, vectors, count, 0.0, alphas[t], samples[t], work)
        if thin:
            values[:count] -= 0.3
            while count > 0 and values[count - 1] <= 0:
                count, dropped = count - 1, dropped + 1
    return count, dropped


@pytest.mark.parametrize("thin", [False, True])
def test_eigenvectors_stay_orthonormal_over_30_000_updates(thin):
    n, steps = 12, 30_000
    rng = np.random.default_rng(0)
    alphas = rng.uniform(-0.5, 1.0, size=steps)
    samples = (rng.normal(size=(steps, n)) * np.geomspace(3, 0.01, n)) @ random_basis(rng, n)
    values, vectors = np.empty(n), np.empty((n, n))
    count, dropped = stream(values, vectors, alphas, samples, thin, workspace(n, n))
    assert orthonormality_error(vectors[:count].T) <= 3e-10
    if thin:
        assert 1 < count < n
        assert dropped > steps / 2
    else:
        expected = (samples.T * alphas) @ samples
        assert np.abs(dense(values, vectors.T) - expected).max() <= 1e-10 * values[0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"eigenvalues": [1.0, np.nan]}, "eigenvalues must be finite"),
        ({"eigenvalues": np.eye(2)}, "eigenvalues must be a vector"),
        ({"eigenvectors": np.eye(2, 3)}, r"must have shape \(3, 2\)"),
        ({"eigenvectors": np.ones((3, 2)) / np.sqrt(3)}, "orthonormal"),
        ({"eigenvectors": 1e200 * np.eye(3, 2)}, "orthonormal"),
        ({"eigenvalues": np.ones(4), "eigenvectors": np.eye(3, 4)}, "orthonormal"),
        ({"alpha": np.inf}, "alpha must be finite"),
        ({"alpha": [1.0, 2.0]}, "alpha must be a scalar"),
        ({"alpha": "1"}, "alpha must be real"),
        ({"u": [1j, 0, 0]}, "u must be real"),
        ({"u": np.ones(4)}, "each entry of u"),
    ],
)
def test_bad_input_is_named(change, message):
    good = {"eigenvalues": [1, 2], "eigenvectors": np.eye(3, 2), "alpha": 1, "u": np.ones(3)}
    with pytest.raises(ValueError, match=message):
        rank_one_update(**good | change)


@pytest.mark.parametrize(("value", "alpha", "u"), [(1.0, 1e200, 1e200), (1e308, 1e308, 1.0)])
def test_overflow_is_an_error(value, alpha, u):
    with pytest.raises(OverflowError, match="not finite"):
        rank_one_update([value], [[1.0]], alpha, [u])
