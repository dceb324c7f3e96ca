import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gsml_sdp import Status, Triplets, ZeroMetricWarning, solve
from gsml_sdp.models import (
    DRankingModel,
    GSMLModel,
    LMNNModel,
    PairMarginModel,
    PairwiseSVMModel,
    RCAModel,
    XingModel,
)
from gsml_sdp.parts.losses import LOSSES
from gsml_solvers.core.method import Budget
from gsml_solvers.methods.subgradient import STEP_RULES, Subgradient
from problems import cvxpy_optimum, error, numerical_form, triplets

pytestmark = pytest.mark.filterwarnings("ignore::gsml_sdp.errors.ConvergenceWarning")


MODELS = {
    "gsml": GSMLModel(10),
    "lmnn": LMNNModel(10),
    "svm": PairwiseSVMModel(10),
    "svm without psd": PairwiseSVMModel(10, psd=False),
    "xing": XingModel(10),
    "root xing": XingModel(10, form="root"),
    **{loss: PairMarginModel(10, loss) for loss in LOSSES},
}


@pytest.mark.parametrize(("seed", "name"), list(enumerate(MODELS)))
def test_defaults_solve_every_model_on_iris(seed, name):
    # A looser tol only ends the default run sooner.
    assert error(MODELS[name], triplets("iris", seed=seed), Subgradient(), tol=1e-4) < 1e-3


@pytest.mark.parametrize("seed", range(3))
def test_defaults_solve_wine_and_certify_it(seed):
    data = triplets("wine", seed=seed)
    result = solve(GSMLModel(10), data, Subgradient())
    assert result.objective <= solve(GSMLModel(10), data).lower_bound * (1 + 1e-3)
    assert result.gap < 1e-2


def test_d_ranking_gets_its_relaxation():
    data = triplets("iris", seed=3)
    result = solve(DRankingModel(10), data, Subgradient())
    assert result.rank == 1
    assert result.relaxation.objective == pytest.approx(cvxpy_optimum(GSMLModel(10), data), 1e-3)


@pytest.mark.parametrize("scale", [1e-8, 1e8])
def test_the_scale_of_the_data_needs_no_tuning(scale):
    data = triplets("iris")
    scaled = Triplets(data.X * scale, data.indices)
    assert error(GSMLModel(10 * scale**2), scaled, Subgradient(), max_iter=1500) < 1e-3


def test_features_of_very_different_scales():
    assert error(GSMLModel(10), triplets("wine", scale="none"), Subgradient()) < 1e-2


def test_a_gamma_at_which_the_triplets_separate():
    assert error(LMNNModel(1), triplets("wine", n=500), Subgradient(), tol=1e-3) < 1e-3


def test_the_history_shows_the_steps_beside_the_best():
    history = solve(GSMLModel(10), triplets("wine"), Subgradient(), max_iter=600).history
    assert max(record.iterate_objective / record.objective for record in history) > 1.1
    assert all(record.iterate_objective >= record.objective * (1 - 1e-12) for record in history)


def test_a_singular_l():
    model = GSMLModel(10, L=np.diag([0.0, 1.0, 1.0, 1.0]))
    assert error(model, triplets("iris"), Subgradient(), max_iter=2000) < 1e-3


@pytest.mark.parametrize("step", STEP_RULES)
def test_a_given_step_size_follows_the_papers_update(step):
    data, steps, alpha = triplets("iris"), 15, 1e-3
    near, far = data.differences()
    falls = {
        "constant": np.ones(steps),
        "sqrt": np.arange(1, steps + 1) ** -0.5,
        "geometric": 3e-4 ** (np.arange(steps) / 100),
    }
    model, W = GSMLModel(10), np.zeros((4, 4))
    for fall in falls[step]:
        violated = 1 + np.sum(near @ W * near - far @ W * far, axis=1) > 0
        G = 10 * np.eye(4) + near[violated].T @ near[violated] - far[violated].T @ far[violated]
        values, vectors = np.linalg.eigh(W - alpha * fall * G)
        W = (vectors * values.clip(0)) @ vectors.T
    (last,) = Subgradient(step, alpha).iterates(
        numerical_form(model, data), Budget(1e-6, steps), None
    )
    np.testing.assert_allclose(last.latest.metric.matrix(), W, atol=1e-9)


@pytest.mark.parametrize("step", ["sqrt", "constant"])
def test_the_other_rules_converge(step):
    assert error(GSMLModel(10), triplets("iris", seed=1), Subgradient(step), max_iter=2000) < 1e-3


@pytest.mark.parametrize("name", ["gsml", "svm"])
def test_the_accelerations_do_not_change_the_answer(name):
    def run(steps, **settings):
        return solve(
            MODELS[name], triplets("iris", seed=2), Subgradient(**settings), max_iter=steps
        )

    np.testing.assert_allclose(run(100).W, run(100, incremental=False).W, atol=1e-8)
    fast, plain = run(1500), run(1500, incremental=False, active_set=False)
    assert fast.objective == pytest.approx(plain.objective, rel=1e-4)
    np.testing.assert_allclose(fast.W, plain.W, atol=1e-2 * np.abs(plain.W).max())


@given(
    seed=st.integers(0, 10**6),
    name=st.sampled_from(sorted(MODELS)),
    step=st.sampled_from(STEP_RULES),
    steps=st.sampled_from([1, 3, 41, 150]),
)
def test_an_early_stop_brackets_clarabels_optimum(seed, name, step, steps):
    X = np.random.default_rng(seed).standard_normal((12, 1 + seed % 4))
    data = Triplets.random(X, np.arange(12) % 2, 20, random_state=seed)
    with warnings.catch_warnings(action="ignore", category=ZeroMetricWarning):
        result = solve(MODELS[name], data, Subgradient(step), max_iter=steps)
    optimum = cvxpy_optimum(MODELS[name], data)
    assert result.lower_bound - 1e-5 * optimum <= optimum <= result.objective + 1e-5 * optimum
    assert result.converged or (result.status, result.iterations) == (Status.MAX_ITER, steps)


def test_it_continues_from_a_warm_start():
    model, data = GSMLModel(10), triplets("wine")
    cold = solve(model, data, Subgradient(), max_iter=100)
    warm = solve(model, data, Subgradient(), max_iter=100, warm_start=cold)
    assert warm.objective < cold.objective
    assert solve(model, data, Subgradient(), max_iter=100).objective == cold.objective


def test_a_huge_max_iter_still_meets_a_loose_tolerance():
    assert solve(GSMLModel(10), triplets("iris"), Subgradient(), tol=1e-2, max_iter=10**9).converged


def test_a_time_limit_ends_the_run():
    result = solve(GSMLModel(1), triplets("wine"), Subgradient(), max_iter=10**9, time_limit=0.05)
    assert result.status is Status.TIME_LIMIT


def test_a_step_that_overflows_leaves_a_finite_answer():
    result = solve(PairwiseSVMModel(10), triplets("wine"), Subgradient(step_size=1e200))
    assert np.isfinite(result.objective)
    assert not result.converged


def test_a_refusal_gives_the_reason():
    with pytest.raises(ValueError, match="log-determinant"):
        solve(RCAModel(1), triplets("iris"), Subgradient())


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("step", "cubic"),
        ("step_size", 0),
        ("step_size", np.nan),
        ("step_size", "1"),
        ("active_set", "no"),
    ],
)
def test_bad_settings_are_named(field, value):
    with pytest.raises(ValueError, match=field):
        Subgradient(**{field: value})
