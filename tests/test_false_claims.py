"""Problems on which a solver once said something false, or stalled, each with the right answer."""

import zlib
from dataclasses import dataclass
from fractions import Fraction

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_wine

from gsml_sdp import ConvergenceWarning, Triplets, certify, solve
from gsml_sdp.experiments.soundness import draw, examine
from gsml_sdp.experiments.soundness.objectives import composed
from gsml_sdp.experiments.soundness.report import describe
from gsml_sdp.models import (
    Formulation,
    GSMLModel,
    ITMLModel,
    LSMLModel,
    MetricModel,
    Model,
    PairwiseSVMModel,
    SMLModel,
)
from gsml_sdp.parts import Frobenius, GroupSparse, LogDet, Penalty, check_part
from gsml_sdp.validation.proof.rational import fraction
from problems import quiet_solve

pytestmark = pytest.mark.filterwarnings(
    "ignore::gsml_sdp.ConvergenceWarning", "ignore::gsml_sdp.ZeroMetricWarning"
)

WINE, WINE_CLASSES = load_wine(return_X_y=True)
BREAST, BREAST_CLASSES = load_breast_cancer(return_X_y=True)


def z_scored(X):
    return (X - X.mean(axis=0)) / X.std(axis=0)


def small_wine(count, seed=0, units=1.0):
    return Triplets.random(z_scored(WINE[:, :5]) * units, WINE_CLASSES, count, seed)


def assert_not_under_the_exact_value(result, data, **settings):
    exact = fraction(composed(data, result, **settings).objective)
    assert exact * (1 - Fraction(1, 10**10)) <= result.objective


@pytest.mark.parametrize(
    ("model", "optimum"),
    [
        (lambda prior: LSMLModel(10, prior), 91.0205),
        (lambda prior: ITMLModel(10, prior, bounds=(5, 60)), 154.8405),
        (lambda prior: MetricModel(10, penalty=LogDet(prior)), 159.4430),
    ],
    ids=["lsml", "itml", "log det"],
)
def test_an_ill_conditioned_prior_leaves_the_optimum_between_the_bounds(model, optimum):
    rng, y = np.random.default_rng(0), np.arange(30) % 2
    Z = rng.integers(-9, 10, (30, 3)).astype(float)
    Z[:, 2] += 6 * y
    data, prior = Triplets.random(Z, y, 60, 0), np.array([[3, 1, 0], [1, 5, 2], [0, 2, 7]]) / 8
    plain = solve(model(prior), data, tol=1e-8)
    assert plain.objective == pytest.approx(optimum, abs=1e-4)

    for bits in (12, 16, 20):
        B = np.array([[1, 0, 0], [0, 1, 0], [1, -1, 2.0**-bits]])  # an exact change of coordinates
        result = solve(model(B @ prior @ B.T), Triplets(Z @ np.linalg.inv(B), data.indices))
        assert plain.lower_bound <= result.objective
        assert result.lower_bound <= plain.objective
        assert result.gap < 1e-2


@pytest.mark.parametrize("model", [ITMLModel, LSMLModel])
def test_a_singular_prior_is_refused_even_if_rounding_lets_cholesky_pass(model):
    data = Triplets.random(z_scored(WINE[:, :3]), WINE_CLASSES, 20, 0)
    for seed in range(30):
        B = np.random.default_rng(seed).integers(-3, 4, (3, 2)).astype(float)
        with pytest.raises(ValueError, match="prior"):
            solve(model(prior=B @ B.T), data)


def test_a_direction_hidden_from_starts_that_the_multipliers_seed_is_still_found():
    """Each triplet wants one far point at a squared distance of one from the origin.

    A thousand lie on axes of their own, and cost more to satisfy than to leave. A hundred lie at
    v / 5 for a unit v, and W = 25 vv' satisfies them all. So the optimum is 1,025.
    """
    dimension, multipliers = 2100, np.ones(1100)
    seed = zlib.crc32(multipliers.tobytes())
    starts = np.random.default_rng(seed).standard_normal((dimension, 8))
    v = np.linalg.svd(starts[1000:1009].T)[2][-1]  # orthogonal to all eight
    X = sparse.lil_array((1003, dimension))
    X[np.arange(1000), np.arange(1000)] = np.sqrt(np.linspace(0.01, 0.9, 1000))
    X[1000, 1000:1009] = v / 5
    far = np.minimum(np.arange(1100), 1000)
    data = Triplets(X.tocsr(), [(1001, 1002, k) for k in far])

    zero = solve(GSMLModel(1e6), data, tol=1e-2)
    result = certify(GSMLModel(1), data, zero, multipliers)
    assert result.failure_probability > 0
    assert result.lower_bound <= 1025 <= result.objective


def test_log_det_on_the_diagonally_dominant_cone_is_not_truncated():
    data, cone = small_wine(20, 2, units=np.array([1, 1, 1, 1e5, 1e5])), "diagonally_dominant"
    result = solve(MetricModel(0.1, penalty=LogDet(), cone=cone), data, max_iter=300)
    assert_not_under_the_exact_value(result, data, gamma=0.1, terms={"log det": 1}, cone=cone)


def test_tiny_margins_leave_the_objective_over_the_exact_value():
    for seed in range(4):
        triplets = small_wine(8, seed)
        data = Triplets(triplets.X, triplets.indices, margins=2e-7).to_pairs()
        result = solve(PairwiseSVMModel(1, psd=False), data, max_iter=200)
        parts = {"terms": {"frobenius": 1}, "cone": "symmetric", "free_threshold": True}
        assert_not_under_the_exact_value(result, data, gamma=1, **parts)


def test_a_floor_under_a_huge_gamma_leaves_the_objective_over_the_exact_value():
    for seed in range(6):
        B = np.random.default_rng(seed).integers(-2, 3, (5, 5))
        data, floor = small_wine(30, seed), B @ B.T / 64
        result = solve(MetricModel(1e9, floor=floor), data)
        assert_not_under_the_exact_value(result, data, gamma=1e9, floor=floor)


def test_the_rank_does_not_grow_as_gamma_falls_on_separable_data():
    data = Triplets.random(z_scored(BREAST), BREAST_CLASSES, 200, 0)
    results = [solve(GSMLModel(gamma), data) for gamma in (0.1, 0.01, 1e-3, 1e-4)]
    assert all(result.converged for result in results)
    assert [result.rank for result in results] == [5, 5, 5, 5]


def test_limits_that_only_a_huge_W_meets_are_not_called_infeasible():
    data, (first, second) = Triplets.random(z_scored(WINE), WINE_CLASSES, 200, 0), np.eye(13)[:2]
    model = MetricModel(limits=[(np.outer(first, first), 1e-9), (-np.outer(first, second), -1)])
    result = solve(model, data, max_iter=200)
    feasible = 1e-9 * first + second
    assert result.lower_bound <= model.formulate(data).objective_at(
        np.outer(feasible, feasible) * 1e9
    )
    assert result.objective >= 0.999e9  # W[1, 1] >= W[0, 1]^2 / W[0, 0]


@pytest.mark.parametrize("columns", [[0, 3, 4], [0, 3, 4, 12]])
def test_an_exponential_loss_that_is_huge_at_the_floor_is_solved_or_refused(columns):
    data = Triplets.random(WINE[:, columns], WINE_CLASSES, 200, 0)
    settings = {"gamma": 1, "loss": "exponential", "floor": 0.1 * np.eye(len(columns))}
    try:
        result, refusal = solve(MetricModel(**settings), data, max_iter=1000), None
    except ValueError as error:
        result, refusal = None, str(error)
    if refusal:
        assert "overflow" in refusal or "scale" in refusal
    else:
        assert result.converged
        assert_not_under_the_exact_value(result, data, **settings)


@dataclass(frozen=True, eq=False)
class Nearest(Model):
    """The optimum is gamma, at W = target."""

    target: np.ndarray = None

    def formulate(self, data):
        W = cp.Variable(self.target.shape)
        return Formulation(cp.sum_squares(W - self.target) + self.gamma, {}, W)


@pytest.mark.parametrize("shape", [(5, 5), (2, 5), (5, 2)])
def test_a_users_program_keeps_a_W_that_is_not_symmetric_or_not_square(shape):
    target = np.arange(np.prod(shape), dtype=float).reshape(shape)
    result = solve(Nearest(3, target), small_wine(10))
    assert result.objective == pytest.approx(3)
    np.testing.assert_allclose(result.W, target, atol=1e-5)


class Ball(Penalty):
    def expression(self, W):
        return cp.transforms.indicator([cp.norm(W, "fro") <= 1])

    def value(self, W):
        return 0.0 if np.linalg.norm(W) <= 1 + 1e-12 else np.inf

    def prox(self, V, step):
        return V / max(1.0, np.linalg.norm(V))


class BallWithWrongProx(Ball):
    def prox(self, V, step):
        return super().prox(V, step) / 2


def test_check_part_accepts_the_indicator_of_a_ball_but_not_with_a_wrong_prox():
    check_part(Ball())
    with pytest.raises(ValueError, match="prox"):
        check_part(BallWithWrongProx())


def test_admm_does_not_advise_a_step_that_it_does_not_have():
    data = Triplets.random(BREAST[:, [0, 3, 4, 9, 19]], BREAST_CLASSES, 40, 0)
    with pytest.warns(ConvergenceWarning, match="max_iter") as caught:
        solve(MetricModel(1, penalty=LogDet(), cone="diagonal"), data, "admm", max_iter=1)
    assert not any("step" in str(warning.message) for warning in caught)


@pytest.mark.parametrize(
    ("penalty", "cone", "seed"),
    [(GroupSparse(), "psd", 0), (Frobenius(), "diagonally_dominant", 6)],
)
def test_a_composed_model_on_raw_data_is_certified(penalty, cone, seed):
    data = Triplets.random(BREAST[:, [3, 14, 19, 23]], BREAST_CLASSES, 20, seed)
    assert solve(MetricModel(1e-3, penalty=penalty, cone=cone), data, max_iter=5000).converged


def test_an_ill_scaled_limit_is_certified():
    model = MetricModel(limits=[(np.diag([1e9, 1, 1, 1, 1e-9]), 1)])
    assert solve(model, small_wine(60)).converged


def test_a_singular_L_with_no_room_in_the_dual_keeps_true_bounds():
    rng = np.random.default_rng(229)
    X, B = rng.integers(-3, 4, (10, 4)).astype(float), rng.integers(-1, 2, (2, 4)).astype(float)
    data = Triplets.random(X, np.arange(10) % 2, 8, 229)
    result = quiet_solve(GSMLModel(1, L=B.T @ B), data, max_iter=100)
    assert result.lower_bound <= 5 / 3 == pytest.approx(result.objective, rel=1e-6)


def test_sml_with_weights_24_orders_apart_is_certified():
    rows = Triplets.random(WINE, WINE_CLASSES, 40, 10).indices
    weights = 10.0 ** np.random.default_rng(10).choice([-12, 12], 40)
    assert solve(SMLModel(1), Triplets(WINE, rows, weights=weights)).converged


def test_components_above_a_floor_are_there_whichever_solver_ran():
    outcome = examine(draw(229, "one dominant", "composed, psd", "clarabel"))
    assert not outcome.crash


@pytest.mark.parametrize("model", ["itml", "lsml", "sdml", "composed, invariant"])
def test_a_slice_of_the_sweep_with_priors(model):
    cases = (draw(seed, "nearly dependent", model) for seed in range(8))
    assert not [describe(o) for o in map(examine, cases) if o.false or o.crash]


@pytest.mark.parametrize(
    ("seed", "model"),
    [
        (1039, "composed, psd"),  # zeros above a floor
        (1355, "root xing"),  # weights on nearly dependent columns
        (1658, "xing"),
        (1871, "xing"),
        (3180, "composed, diagonal"),  # an anchor that dwarfs the guess
        (5115, "composed, diagonal"),  # an objective of 1e-24
        (16694, "composed, invariant"),  # the rounding of W less its floor
        (16950, "composed, diagonal"),
        (1534, "lmnn"),  # the presolve meets every weighted triplet for free
        (2268, "sdml"),  # entries of rounding's size, at a huge price
    ],
)
def test_cases_that_the_sweep_has_found(seed, model):
    outcome = examine(draw(seed))
    assert (outcome.model, outcome.false, outcome.crash) == (model, (), "")


@pytest.mark.parametrize("seed", [124, 268])
def test_a_squared_penalty_is_certified_on_ill_scaled_data(seed):
    assert draw(seed, "ill-scaled", "pairwise svm").run("auto").converged
