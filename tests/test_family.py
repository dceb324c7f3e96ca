"""ITML, SDML, LSML, SCML and the diagonal Xing, against CVXPY and other independent answers."""

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.covariance import graphical_lasso
from sklearn.datasets import load_wine

from gsml_sdp import Pairs, Quadruplets, Triplets, certify, gamma_max, solve
from gsml_sdp.models import ITMLModel, LSMLModel, SCMLModel, SDMLModel, XingModel
from gsml_sdp.parts import check_part
from gsml_sdp.parts.penalties.gaussian import Gaussian
from gsml_solvers.core.gram import Gram
from problems import assert_certified, blobs, cvxpy_optimum, quiet_solve, triplets

MAKERS = {
    "itml": lambda gamma, prior, rng: ITMLModel(gamma, prior, rng.uniform(0.5, 8, 2)),
    "sdml": lambda gamma, prior, rng: SDMLModel(gamma / 10, prior=prior),
    "lsml": lambda gamma, prior, rng: LSMLModel(gamma, prior),
    "scml": lambda gamma, prior, rng: SCMLModel(gamma, rng.standard_normal((90, len(prior)))),
}


@pytest.mark.parametrize("name", MAKERS)
@settings(max_examples=8)
@given(seed=st.integers(0, 10**6), gamma=st.sampled_from([0.05, 1.0, 30.0]))
def test_weighted_quadruplets_and_a_prior(name, seed, gamma):
    rng = np.random.default_rng(seed)
    X, _ = blobs(20, dimension := int(rng.integers(1, 5)), seed=seed)
    X = X.round(1)  # Clarabel loses digits on points that nearly coincide
    weights = rng.exponential(size=30) * (np.arange(30) % 7 > 0)
    data = Quadruplets(X, rng.integers(20, size=(30, 4)), weights=weights)  # some sides are empty
    root = rng.standard_normal((3 * dimension, dimension))
    model = MAKERS[name](gamma, root.T @ root / len(root), rng)
    result = quiet_solve(model, data)
    assert result.converged
    assert_certified(result, model, data, cvxpy_optimum(model, data))
    assert certify(model, data, result).gap <= 2e-6
    assert quiet_solve(model, data, warm_start=result).iterations <= 1 or name == "sdml"


@pytest.mark.parametrize("kind", [ITMLModel, LSMLModel])
def test_a_change_of_coordinates_with_its_prior_changes_nothing(kind):
    data = triplets(n=80)
    change = np.random.default_rng(0).standard_normal((4, 4)) * [1e-4, 1, 1e3, 1e5]
    inverse = np.linalg.inv(change)
    moved = solve(kind(0.3, inverse @ inverse.T), Triplets(data.X @ change, data.indices))
    assert moved.converged
    assert moved.objective == pytest.approx(solve(kind(0.3), data).objective, rel=2e-6)


def test_a_prior_that_meets_every_comparison_is_the_answer():
    X, prior = [[0.0, 0], [0.1, 0.3], [3, 1]], np.array([[2.0, 0.7], [0.7, 0.9]])
    for model in LSMLModel(1, prior), ITMLModel(1, prior, (1, 2)):
        result = solve(model, Triplets(X, [[0, 1, 2]]))
        assert (result.status, result.objective) == ("converged", 0)
        assert_allclose(result.W, prior)


def test_itml_at_a_small_gamma_on_raw_data():
    model, data = ITMLModel(1e-3), Triplets.random(*load_wine(return_X_y=True), 100, 0)
    result = solve(model, data)
    assert result.converged
    assert result.objective == pytest.approx(384.96204, rel=1e-6)  # Clarabel's


def test_itml_of_one_pair_has_a_closed_form():
    # 4w - log 4w + 2 (w - log w) is least at w = 1 / 2.
    result = solve(ITMLModel(2, bounds=(1, 9)), Pairs([[0.0], [2.0]], [[0, 1]], [1]), tol=1e-12)
    assert_allclose(result.W, [[0.5]], rtol=1e-5)


def test_sdml_is_the_graphical_lasso_with_its_zeros():
    pairs = triplets("wine", 100).to_pairs()
    u, balance = pairs.differences(), SDMLModel().balance_on(pairs)
    C = np.eye(13) + balance * (u.T * pairs.labels) @ u
    expected = graphical_lasso(C, 0.05, tol=1e-9, enet_tol=1e-12, max_iter=1000)[1]
    W = solve(SDMLModel(0.05), pairs, tol=1e-11).W
    assert_allclose(W, expected, atol=1e-4)
    assert (expected == 0).any()
    assert ((W == 0) == (expected == 0)).all()
    check_part(Gaussian(Gram(ridge=1.0), np.eye(4) - C[:4, :4]), 4)


def test_a_tolerance_under_the_rounding_ends_in_a_stall():
    result = quiet_solve(SDMLModel(0.05), triplets("wine", 100), tol=1e-16)
    assert (result.status, result.gap < 1e-11, result.iterations < 2000) == ("stalled", True, True)


def test_an_unbounded_sdml_names_a_balance_that_works():
    pairs = triplets(n=60).to_pairs()
    edge = SDMLModel().balance_on(pairs) / 0.9
    for gamma, balance in (0.01, 0.5), (0.0, 1.01 * edge), (0.01, 1.1 * edge):
        with pytest.raises(ValueError, match="unbounded") as refusal:
            solve(SDMLModel(gamma, balance), pairs)
        named = re.search(r"A balance of (\S+) works", str(refusal.value))[1]
        assert solve(SDMLModel(gamma, float(named)), pairs).converged
    # Past that edge C is indefinite, and the penalty alone holds W back.
    model = SDMLModel(0.3, 1.1 * edge)
    assert_certified(solve(model, pairs), model, pairs, cvxpy_optimum(model, pairs))


def test_scml_is_a_sparse_diagonal_metric_on_its_basis():
    data, model = triplets("wine", 150), SCMLModel(2.0)
    result, basis = solve(model, data), model.basis_on(data)
    weights = model.weights_of(data, result)
    assert_allclose((basis.T * weights) @ basis, result.W, atol=1e-12)
    assert_allclose(result.components.T @ result.components, result.W, atol=1e-12)
    assert 0 < np.count_nonzero(weights) < len(basis) / 5
    small = SCMLModel(2.0, basis[:12])
    assert solve(*small.parts(data)).objective == pytest.approx(solve(small, data).objective, 2e-6)
    limit = gamma_max(model, data)
    assert quiet_solve(SCMLModel(1.001 * limit), data).rank == 0
    assert solve(SCMLModel(0.99 * limit), data).rank > 0
    with pytest.raises(ValueError, match="not a weighted sum"):
        certify(small, data, np.eye(13))


@pytest.mark.parametrize("form", ["root", "squared"])
@pytest.mark.parametrize("scale", ["zscore", "none"])
def test_diagonal_xing(form, scale):
    data, model = triplets(n=40, scale=scale), XingModel(0.5, form=form, diagonal=True)
    result = solve(model, data)
    assert result.converged
    assert np.count_nonzero(result.W) == np.count_nonzero(np.diag(result.W)) < 4
    assert_certified(result, model, data, cvxpy_optimum(model, data))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ITMLModel(bounds=(1, 2, 3)), "two squared distances"),
        (lambda: ITMLModel(bounds=(0, 2)), "positive"),
        (lambda: LSMLModel(prior=np.ones((4, 4))), "singular"),
        (lambda: SDMLModel(prior=np.eye(3)), "4 features"),
        (lambda: SCMLModel(basis=np.eye(3)), "4 features"),
    ],
)
def test_bad_arguments_are_named(make, message):
    with pytest.raises(ValueError, match=message):
        solve(make(), triplets())


@pytest.mark.parametrize("kind", [ITMLModel, SDMLModel, LSMLModel])
def test_margins_are_refused_where_the_loss_has_none(kind):
    with pytest.raises(ValueError, match="takes no margins"):
        solve(kind(), Triplets(triplets().X, triplets().indices, margins=2.0))
