"""The subgradient, mirror descent and primal-dual methods, against exact optima."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gsml_sdp import MirrorDescent, PrimalDual, Status, Subgradient, Triplets, solve
from gsml_sdp.models import (
    DRankingModel,
    GSMLModel,
    LMNNModel,
    MetricModel,
    PairMarginModel,
    PairwiseSVMModel,
    SMLModel,
    XingModel,
)
from gsml_sdp.parts import L1, LogDet
from gsml_sdp.parts.losses import LOSSES
from gsml_sdp.synthetic import four_classes
from problems import cvxpy_optimum, error, quiet_solve, triplets

pytestmark = pytest.mark.filterwarnings("ignore::gsml_sdp.errors.ConvergenceWarning")

DIVERGENCES = ["frobenius", "von_neumann", "burg"]
MODELS = {
    "gsml": GSMLModel(10),
    "lmnn": LMNNModel(10),
    "svm": PairwiseSVMModel(10),
    "xing": XingModel(10),
    "root xing": XingModel(10, form="root"),
    **{loss: PairMarginModel(10, loss) for loss in LOSSES},
}
DEFAULTS = [Subgradient(), MirrorDescent(), PrimalDual()]
EVERY_FORM = [
    *(Subgradient(step) for step in ("geometric", "sqrt", "constant")),
    *(MirrorDescent(name, one_pair=one) for name in DIVERGENCES for one in (False, True)),
    *map(PrimalDual, DIVERGENCES),
]


@pytest.mark.parametrize(("seed", "name"), list(enumerate(MODELS)))
def test_every_model_is_solved_on_iris(seed, name):
    model, data, divergence = MODELS[name], triplets("iris", seed=seed), DIVERGENCES[seed % 3]
    assert error(model, data, PrimalDual(divergence), tol=1e-4) < 1e-4
    assert error(model, data, Subgradient(), tol=2e-3, max_iter=600) < 2e-3
    assert error(model, data, MirrorDescent(divergence), tol=1e-2, max_iter=200) < 1e-2
    assert error(model, data, MirrorDescent(divergence, one_pair=True), tol=1e-2) < 1e-2


@pytest.mark.parametrize(
    ("name", "model", "divergence"),
    [("wine", "svm", "frobenius"), ("breast", "gsml", "von_neumann"), ("wine", "hinge", "burg")],
)
def test_the_primal_dual_method_certifies_raw_data(name, model, divergence):
    data = triplets(name, scale="none")
    result = solve(MODELS[model], data, PrimalDual(divergence), tol=1e-4)
    assert (result.solver.split("(")[0], result.converged) == ("primal_dual", True)
    assert result.objective == pytest.approx(solve(MODELS[model], data).objective, rel=1.1e-4)


@pytest.mark.parametrize("solver", [Subgradient(), *map(MirrorDescent, DIVERGENCES[:2])], ids=repr)
def test_the_papers_methods_solve_raw_data(solver):
    steps = 1500 if isinstance(solver, Subgradient) else 500
    assert (
        error(GSMLModel(10), triplets("wine", scale="none"), solver, tol=2e-2, max_iter=steps)
        < 2e-2
    )


@pytest.mark.parametrize(
    "model",
    [
        MetricModel(10, penalty=L1()),
        MetricModel(10, penalty=LogDet()),
        MetricModel(10, cone="diagonal"),
        GSMLModel(10, L=np.diag([0.0, 1.0, 1.0, 1.0])),
    ],
    ids=["l1", "log det", "diagonal", "singular"],
)
def test_one_pair_steps_once_a_pass_on_what_is_not_a_function_of_the_eigenvalues(model):
    assert error(model, triplets("iris"), MirrorDescent(one_pair=True), max_iter=100) < 1e-2


def test_one_pair_at_a_time_stalls_on_raw_data():
    solver = MirrorDescent(one_pair=True)
    assert error(GSMLModel(10), triplets("wine", scale="none"), solver, max_iter=200) > 1


def test_subgradient_on_an_svm_whose_pairs_separate_and_whose_w_is_free():
    assert error(PairwiseSVMModel(0.1, psd=False), triplets("wine"), Subgradient(), tol=1e-2) < 1e-2


def test_subgradient_at_a_gamma_at_which_the_triplets_separate():
    assert error(LMNNModel(1), triplets("wine", n=500), Subgradient(), max_iter=3000) < 5e-3


def test_the_diagonally_dominant_cone_on_raw_data():
    assert error(SMLModel(10), triplets("wine", scale="none"), PrimalDual(), tol=1e-3) < 2e-3


def test_the_bound_is_tight_where_gamma_is_small_beside_the_noise():
    assert solve(GSMLModel(0.1), triplets("balance", n=400), PrimalDual(), max_iter=200).gap < 2e-2


def test_d_ranking_gets_its_relaxation():
    data = triplets("iris", seed=3)
    result = solve(DRankingModel(10), data, MirrorDescent(), max_iter=300)
    assert result.rank == 1
    assert result.relaxation.objective == pytest.approx(cvxpy_optimum(GSMLModel(10), data), 1e-2)


@pytest.mark.parametrize("solver", [Subgradient(), MirrorDescent("burg"), PrimalDual()], ids=repr)
def test_a_singular_l(solver):
    model = GSMLModel(10, L=np.diag([0.0, 1.0, 1.0, 1.0]))
    assert error(model, triplets("iris"), solver, tol=5e-3, max_iter=500) < 1e-2


@pytest.mark.parametrize("solver", EVERY_FORM, ids=repr)
def test_the_scale_of_the_data_needs_no_tuning(solver):
    def objective(scale):
        model, scaled = PairMarginModel(10 * scale**2), Triplets(data.X * scale, data.indices)
        return solve(model, scaled, solver, max_iter=10).objective

    data = triplets("iris")
    assert objective(2.0**-27) == pytest.approx(objective(2.0**27), rel=1e-4)


@pytest.mark.parametrize(
    ("divergence", "loss"), list(product(DIVERGENCES, ["hinge", "exponential"]))
)
def test_every_iterate_on_unscaled_data_is_finite(divergence, loss):
    data = triplets("wine", scale="none", n=50)
    for solver in (
        PrimalDual(divergence),
        MirrorDescent(divergence),
        MirrorDescent(divergence, one_pair=True),
        MirrorDescent(divergence, 1e3, one_pair=True),
    ):
        result = solve(PairMarginModel(10, loss), data, solver, max_iter=10)
        assert result.iterations == 10
        if loss == "hinge":  # the exponential of a finite margin may overflow
            assert all(np.isfinite(record.iterate_objective) for record in result.history)


@pytest.mark.parametrize(
    ("divergence", "loss"),
    [("frobenius", "hinge"), ("von_neumann", "logistic"), ("burg", "logistic")],
)
def test_the_posters_example_finds_the_true_plane(divergence, loss):
    data = Triplets.random(*four_classes(random_state=0), 300, random_state=0)
    result = solve(PairMarginModel(10, loss), data, MirrorDescent(divergence), max_iter=100)
    top_two = np.linalg.eigh(result.W)[1][:, -2:]
    assert np.linalg.svd(top_two[:2], compute_uv=False).min() > 0.99


@given(
    seed=st.integers(0, 10**6),
    name=st.sampled_from(sorted(MODELS)),
    solver=st.sampled_from(EVERY_FORM),
    iterations=st.sampled_from([1, 3, 41]),
)
def test_an_early_stop_brackets_clarabels_optimum(seed, name, solver, iterations):
    X = np.random.default_rng(seed).standard_normal((12, 1 + seed % 4))
    data = Triplets.random(X, np.arange(12) % 2, 20, random_state=seed)
    result = quiet_solve(MODELS[name], data, solver, max_iter=iterations)
    optimum = cvxpy_optimum(MODELS[name], data)
    assert result.lower_bound - 1e-5 * optimum <= optimum <= result.objective + 1e-5 * optimum
    assert result.converged or (result.status, result.iterations) == (Status.MAX_ITER, iterations)


@pytest.mark.parametrize("solver", [*DEFAULTS, MirrorDescent("burg", one_pair=True)], ids=repr)
def test_it_continues_from_a_warm_start(solver):
    model, data = GSMLModel(10), triplets("wine")
    cold = solve(model, data, solver, max_iter=20)
    assert solve(model, data, solver, max_iter=60, warm_start=cold).objective < cold.objective


@pytest.mark.parametrize("one_pair", [False, True])
def test_the_seed_decides_the_run(one_pair):
    solvers = (MirrorDescent(random_state=seed, one_pair=one_pair) for seed in (1, 1, 2))
    first, again, other = (
        solve(GSMLModel(10), triplets(), s, max_iter=5).objective for s in solvers
    )
    assert first == again != other


@pytest.mark.parametrize("solver", [*DEFAULTS, MirrorDescent(one_pair=True)], ids=repr)
def test_a_huge_max_iter_ends_at_the_tolerance_or_the_time_limit(solver):
    assert solve(GSMLModel(10), triplets(), solver, tol=5e-2, max_iter=10**9).converged
    limits = {"tol": 1e-30, "max_iter": 10**9, "time_limit": 0.05}
    assert solve(GSMLModel(1), triplets("wine"), solver, **limits).status is Status.TIME_LIMIT


def test_passes_count_the_comparisons_that_the_steps_read():
    def passes(solver):
        return solve(GSMLModel(10), triplets("wine"), solver, max_iter=100).passes

    whole = [MirrorDescent(), MirrorDescent(one_pair=True), Subgradient(active_set=False)]
    assert [passes(solver) for solver in (*whole, PrimalDual())] == [100] * 4
    assert 5 < passes(Subgradient()) < 100


@pytest.mark.parametrize("solver", [Subgradient(step_size=1e200), MirrorDescent("burg", 1e200)])
def test_a_step_without_a_solution_leaves_a_finite_answer(solver):
    result = solve(PairwiseSVMModel(10), triplets("wine"), solver, max_iter=30)
    assert np.isfinite(result.objective)
    assert not result.converged


@pytest.mark.parametrize(
    ("kind", "field", "value"),
    [
        (PrimalDual, "divergence", "kl"),
        (MirrorDescent, "divergence", "kl"),
        (MirrorDescent, "step_size", np.inf),
        (MirrorDescent, "random_state", None),
        (MirrorDescent, "one_pair", "no"),
        (Subgradient, "step", "cubic"),
        (Subgradient, "step_size", 0),
        (Subgradient, "step_size", "1"),
        (Subgradient, "active_set", "no"),
    ],
)
def test_bad_settings_are_named(kind, field, value):
    with pytest.raises(ValueError, match=field):
        kind(**{field: value})
