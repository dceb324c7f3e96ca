"""The evidence for docs/departures.md, in NumPy and CVXPY alone: no code of the toolkit."""

import re
from itertools import permutations
from pathlib import Path

import cvxpy as cp
import numpy as np
import pytest
from scipy.linalg import eigh, expm, logm
from scipy.optimize import minimize_scalar
from sklearn.datasets import load_wine

RNG = np.random.default_rng(0)
NEAR, FAR = RNG.standard_normal((20, 3)) * [0.3, 0.6, 1.5], RNG.standard_normal((20, 3)) * 1.5
IDENTITY = np.eye(3)


def distances(W, u):
    return cp.sum(cp.multiply(u @ W, u), axis=1)


def hinge(W, margin=1):
    return cp.sum(cp.pos(margin + distances(W, NEAR) - distances(W, FAR)))


def minimum(objective, *constraints):
    return cp.Problem(cp.Minimize(objective), list(constraints)).solve(solver=cp.CLARABEL)


def spectral(function, matrix):
    values, vectors = np.linalg.eigh(matrix)
    return vectors * function(values) @ vectors.T


def project(matrix):
    return spectral(lambda values: values.clip(0), matrix)


def rank(matrix):
    return np.linalg.matrix_rank(matrix, 1e-5 * np.trace(matrix))


@pytest.fixture
def W():
    return cp.Variable((3, 3), PSD=True)


# Huang, Ying and Campbell, "GSML: A Unified Framework for Sparse Metric Learning"


def test_without_a_margin_zero_is_optimal(W):
    minimum(hinge(W, margin=0) + cp.trace(W))
    assert np.abs(W.value).max() < 1e-7
    minimum(hinge(W) + cp.trace(W))
    assert np.trace(W.value) > 0.1


def test_printed_step_climbs():
    def objective(W):
        return hinge(W).value + np.trace(W)

    violated = np.sum(NEAR**2 - FAR**2, axis=1) > -1
    G = IDENTITY + NEAR[violated].T @ NEAR[violated] - FAR[violated].T @ FAR[violated]
    printed, corrected = (objective(project(IDENTITY + sign * 1e-3 * G)) for sign in (1, -1))
    assert corrected < objective(IDENTITY) < printed


def test_constant_step_stalls():
    """[1 - w]+ + w / 3 has its least value, 1/3, at a kink that a constant step jumps over."""

    def least_value(steps):
        w, values = 0.0, []
        for step in steps:
            w = max(w - step * (1 / 3 - (w < 1)), 0)
            values.append(max(1 - w, 0) + w / 3)
        return min(values)

    assert least_value(np.full(2000, 0.4)) > 1 / 3 + 1e-2
    assert least_value(np.geomspace(0.4, 1e-5, 2000)) < 1 / 3 + 1e-5


def test_formula_16_is_not_jointly_convex():
    def penalty(w, v):
        return np.sqrt(w * w / v)

    assert penalty(1 / 2, 5 / 8) > (penalty(0, 1 / 4) + penalty(1, 1)) / 2 + 0.1


def test_formula_16_has_a_convex_form(W):
    Y, Z = (cp.Variable((3, 3), symmetric=True) for _ in range(2))
    lifted = minimum(hinge(W) + cp.trace(Y + Z) / 2, cp.bmat([[Y, W], [W, Z]]) >> 0)
    V = Z.value / np.trace(Z.value) + 1e-8 * IDENTITY
    printed = hinge(W).value + np.sqrt(np.trace(W.value @ np.linalg.solve(V, W.value)))
    assert [lifted, printed] == pytest.approx([minimum(hinge(W) + cp.trace(W))] * 2, rel=1e-4)


@pytest.mark.parametrize(("triplets", "linear"), [([[0, 1, 2]], 0.5), ([[0, 1, 2], [3, 2, 1]], 2)])
def test_theorem_2_is_false_as_printed(triplets, linear):
    i, j, k = np.transpose(triplets)  # the points are 0, 1, 2 and 3
    v, square = cp.Variable(), cp.Variable(nonneg=True)
    quadratic = cp.sum(cp.pos(1 + square * ((i - j) ** 2 - (i - k) ** 2))) + square / 2
    assert minimum(quadratic) == pytest.approx(1 / 6)
    assert minimum(cp.sum(cp.pos(1 + v * (i - j) - v * (i - k))) + v**2 / 2) == pytest.approx(
        linear
    )


def test_rank_one_model_is_not_convex():
    def objective(v):
        return hinge(np.outer(v, v)).value + v @ v

    v = np.array([0.5, 0, 0])
    assert objective((v + -v) / 2) > max(objective(v), objective(-v)) + 1


def pairwise_svm(W, *, slack_sign=-1, nonnegative=True):
    rho, xi = cp.Variable(), cp.Variable((2, len(NEAR)), nonneg=nonnegative)
    return minimum(
        cp.sum(xi) + cp.sum_squares(W),
        distances(W, NEAR) <= rho - 1 + xi[0],
        distances(W, FAR) >= rho + 1 + slack_sign * xi[1],
    )


def test_printed_pairwise_svm_is_unbounded(W):
    assert pairwise_svm(W, slack_sign=1, nonnegative=False) == -np.inf
    assert 0 < pairwise_svm(W) < 2 * len(NEAR)


def test_pairwise_svm_needs_the_psd_constraint(W):
    free = cp.Variable((3, 3), symmetric=True)
    without = pairwise_svm(free)
    assert np.linalg.eigvalsh(free.value)[0] < -0.01
    assert without + 0.01 < pairwise_svm(W) < pairwise_svm(project(free.value)) - 0.01


def test_frobenius_gradient_is_twice_the_printed_one():
    W, direction = NEAR.T @ NEAR, FAR.T @ FAR
    ahead, behind = (np.sum((W + step * direction) ** 2) for step in (1e-6, -1e-6))
    assert (ahead - behind) / 2e-6 == pytest.approx(2 * np.vdot(W, direction))


def test_lmnn_weight_carries_the_number_of_pairs(W):
    m, pairs = 0.9, len(NEAR)
    lmnn = minimum((1 - m) * cp.sum(distances(W, NEAR)) + m * hinge(W)) / m
    penalty = (1 - m) / m * cp.trace(NEAR.T @ NEAR / pairs @ W)
    assert minimum(hinge(W) + pairs * penalty) == pytest.approx(lmnn, rel=1e-6)
    assert minimum(hinge(W) + penalty) < 0.9 * lmnn


def test_pair_scatter_is_twice_the_covariance():
    differences = np.array([x - z for x, z in permutations(NEAR, 2)])
    assert differences.T @ differences / len(differences) == pytest.approx(2 * np.cov(NEAR.T))


@pytest.mark.parametrize("gamma", [0, 10])
def test_printed_xing_has_rank_one(W, gamma):
    cost = NEAR.T @ NEAR + gamma * IDENTITY
    value = minimum(cp.trace(cost @ W), cp.sum(distances(W, FAR)) >= 1)
    assert rank(W.value) == 1
    assert value == pytest.approx(1 / eigh(FAR.T @ FAR, cost)[0][-1], rel=1e-5)


def test_root_xing_can_have_full_rank(W):
    minimum(cp.trace(np.diag([1, 2, 3]) @ W), cp.sum(cp.sqrt(distances(W, IDENTITY))) >= 1)
    assert rank(W.value) == 3


def test_xing_constraint_is_an_exact_penalty(W):
    cost, apart = cp.trace((NEAR.T @ NEAR + IDENTITY) @ W), cp.sum(distances(W, FAR))
    value = minimum(cost, apart >= 1)
    assert minimum(cost + 1.5 * value * cp.pos(1 - apart)) == pytest.approx(value, rel=1e-5)
    assert minimum(cost + 0.5 * value * cp.pos(1 - apart)) < 0.6 * value


@pytest.mark.parametrize("gamma", [0.1, 100])
def test_rca_with_a_trace_term_has_full_rank(W, gamma):
    cost = np.cov(NEAR.T) + gamma * IDENTITY
    minimum(cp.trace(cost @ W), cp.log_det(W) >= 0)
    closed_form = np.linalg.det(cost) ** (1 / 3) * np.linalg.inv(cost)
    assert W.value == pytest.approx(closed_form, abs=2e-3)
    assert rank(W.value) == 3


def test_sml_in_the_factor_is_not_convex():
    def objective(A):
        return hinge(A @ A.T).value + np.abs(A).sum()

    A = IDENTITY / 2
    assert objective((A + -A) / 2) > max(objective(A), objective(-A)) + 1


def test_small_eigenvalues_can_matter():
    """A feature in large units needs a tiny eigenvalue, which a fixed threshold would drop."""
    far, W = np.diag([1, 1e5]), np.diag([1, 1e-10])
    assert cp.sum(cp.pos(1 - distances(W, far))).value == pytest.approx(0, abs=1e-9)
    assert cp.sum(cp.pos(1 - distances(W * (W > 1e-8), far))).value == pytest.approx(1)


def test_table_1_needs_scaled_features():
    X, y = load_wine(return_X_y=True)
    i, j, k = np.random.default_rng(0).integers(len(X), size=(3, 50_000))
    valid = (i != j) & (y[i] == y[j]) & (y[i] != y[k])

    def accuracy(X):
        near, far = (np.linalg.norm(X[i] - X[other], axis=1) for other in (j, k))
        return 100 * np.mean((near < far)[valid])

    printed = 88.76
    assert abs(accuracy(X / np.ptp(X, axis=0)) - printed) < 2
    assert accuracy(X) < printed - 8


# Kunapuli and Shavlik, "Mirror Descent for Metric Learning"

M_T = np.array([[0.5, 0.1], [0.1, 2.0]])
ETA_G = 0.2 * np.outer([1, -0.5], [1, -0.5])
ETA_RHO = 0.3
SHIFT = ETA_G + ETA_RHO * np.eye(2)


def shrink(matrix):
    return spectral(lambda values: np.sign(values) * (np.abs(values) - ETA_RHO).clip(0), matrix)


def step_2(divergence, eta_G=ETA_G):
    """The poster's (2), with the divergence from M_T given up to a constant."""
    M = cp.Variable((2, 2), PSD=True)
    minimum(divergence(M) + cp.trace(eta_G @ M) + ETA_RHO * cp.trace(M))
    return M.value


def test_printed_frobenius_shrinkage_is_right_after_projection():
    exact = step_2(lambda M: cp.sum_squares(M - M_T) / 2, 10 * ETA_G)
    printed = shrink(M_T - 10 * ETA_G)
    assert project(printed) == pytest.approx(exact, abs=1e-3)
    assert np.linalg.eigvalsh(printed)[0] < -0.1


def test_printed_von_neumann_shrinkage_does_not_solve_step_2():
    exact = step_2(lambda M: -cp.von_neumann_entr(M) - cp.trace(logm(M_T) @ M) - cp.trace(M))
    assert expm(logm(M_T) - SHIFT) == pytest.approx(exact, abs=1e-3)
    assert np.abs(expm(shrink(logm(M_T) - ETA_G)) - exact).max() > 0.1


def test_printed_burg_shrinkage_does_not_solve_step_2():
    inverse = np.linalg.inv(M_T)
    exact = step_2(lambda M: cp.trace(inverse @ M) - cp.log_det(M))
    assert np.linalg.inv(inverse + SHIFT) == pytest.approx(exact, abs=1e-3)
    assert np.abs(-np.linalg.inv(shrink(-inverse - ETA_G)) - exact).max() > 1


def test_long_burg_step_has_no_solution():
    u, base = np.array([1, -0.5]), np.linalg.inv(M_T) + ETA_RHO * np.eye(2)
    limit = 1 / (u @ np.linalg.solve(base, u))
    short, long = (base - eta * np.outer(u, u) for eta in (0.99 * limit, 1.01 * limit))
    assert np.linalg.eigvalsh(short)[0] > 0
    # (2) is tr(long M) - log det M, which falls without bound along this ray.
    w = np.linalg.eigh(long)[1][:, 0]
    far_out = np.eye(2) + 1e9 * np.outer(w, w)
    assert np.trace(long @ far_out) - np.linalg.slogdet(far_out)[1] < -1e6


def test_explicit_step_on_the_exponential_loss_overshoots():
    """One dissimilar pair with u^2 = 4, M = 1 and mu = 12: the loss is exp(mu - 4M)."""
    explicit = 1 + 0.1 * 4 * np.exp(12 - 4)
    implicit = minimize_scalar(lambda M: (M - 1) ** 2 / 2 + 0.1 * np.exp(12 - 4 * M), (1, 5)).x
    assert implicit < 3
    assert np.log(np.finfo(float).max) < 4 * explicit - 12  # a like similar pair now overflows


def test_printed_start_is_outside_the_divergences():
    """As the start nears zero, so does the step from it: von Neumann and Burg could not leave."""
    start = 1e-12 * np.eye(2)
    assert np.abs(expm(spectral(np.log, start) + ETA_G)).max() < 1e-11
    assert np.abs(np.linalg.inv(np.linalg.inv(start) - ETA_G)).max() < 1e-11
    assert np.abs(project(start + ETA_G)).max() > 0.1


def test_von_neumann_and_burg_never_reach_zero():
    steps = 20 * SHIFT
    assert not project(M_T - steps).any()
    assert np.linalg.eigvalsh(expm(logm(M_T) - steps))[0] > 0
    assert np.linalg.eigvalsh(np.linalg.inv(np.linalg.inv(M_T) + steps))[0] > 0


def test_printed_factor_gives_the_square():
    values, V = np.linalg.eigh(M_T)
    printed, corrected = V * values, V * np.sqrt(values)
    assert printed @ printed.T == pytest.approx(M_T @ M_T)
    assert corrected @ corrected.T == pytest.approx(M_T)


def test_gamma_is_rho_times_the_number_of_pairs(W):
    mu, rho = cp.Variable(), 0.05
    losses = cp.pos(1 - cp.hstack([mu - distances(W, NEAR), distances(W, FAR) - mu]))
    poster = minimum(cp.mean(losses) + rho * cp.trace(W), mu >= 1)
    ours = minimum(cp.sum(losses) + losses.size * rho * cp.trace(W), mu >= 1)
    assert ours == pytest.approx(losses.size * poster, rel=1e-6)


def test_whitening_turns_any_trace_term_into_the_plain_one(W):
    L = np.cov(FAR.T)
    basis = spectral(lambda values: values**-0.5, L)
    loss = cp.sum(cp.pos(1 + distances(W, NEAR @ basis) - distances(W, FAR @ basis)))
    whitened = minimum(loss + cp.trace(W))
    assert whitened == pytest.approx(minimum(hinge(W) + cp.trace(L @ W)), rel=1e-6)


def test_frobenius_regulariser_steps_one_eigenvalue_at_a_time():
    """With the Burg divergence, each eigenvalue x solves b - 1/x + 2 eta rho x = 0."""
    M, B = cp.Variable((2, 2), PSD=True), np.linalg.inv(M_T) + ETA_G
    minimum(cp.trace(B @ M) - cp.log_det(M) + ETA_RHO * cp.sum_squares(M))
    roots = spectral(lambda b: (np.sqrt(b**2 + 8 * ETA_RHO) - b) / (4 * ETA_RHO), B)
    assert roots == pytest.approx(M.value, abs=1e-3)


def test_the_page_and_this_file_name_the_same_tests():
    page = (Path(__file__).parents[2] / "docs" / "departures.md").read_text(encoding="utf-8")
    named = set(re.findall(r"tests/theory/test_departures\.py::(\w+)", page))
    defined = {name for name in globals() if name.startswith("test_")}
    assert named == defined - {"test_the_page_and_this_file_name_the_same_tests"}
