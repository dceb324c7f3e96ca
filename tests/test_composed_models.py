"""Limits, floors, priors and zeros in composed models, and the papers' models as parts."""

import numpy as np
import pytest
from scipy.linalg import eigh
from scipy.sparse import issparse

from gsml_sdp import Triplets, certify, gamma_max, solve, solve_path
from gsml_sdp.models import MetricModel, RCAModel, XingModel
from gsml_sdp.parts import L1, Frobenius, GroupSparse, LogDet, Trace
from gsml_sdp.solving.catalogue import MODELS
from gsml_solvers.core.metric import Factored
from problems import assert_certified, blobs, cvxpy_optimum, quiet_solve, triplets

DATA = triplets(n=80)
PRIOR = np.diag([1.0, 2, 3]) + 0.5
E = [np.diag(row) for row in np.eye(4)]
CORNER = np.outer(np.eye(4)[2], np.eye(4)[3])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"limits": [(np.eye(4), -1.0)]}, "infeasible"),
        ({"limits": [(np.eye(4), 1.0)], "floor": np.eye(4)}, "infeasible"),
        ({"limits": [(np.eye(4), 1.0), (-np.ones((4, 4)), -4.5)]}, "infeasible"),
        (
            {"limits": [(np.eye(4), 1.0), (-np.ones((4, 4)), -1.5)], "cone": "diagonal"},
            "infeasible",
        ),
        ({"limits": [(E[0], 1e-3), (-E[0], -2e-3), (-E[1], -1e6)]}, "infeasible"),
        ({"limits": [(E[3], 0.0)], "penalty": LogDet()}, "infeasible"),
        ({"limits": [(np.eye(4), -1.0)], "penalty": LogDet(), "cone": "symmetric"}, "infeasible"),
        ({"gamma": 1e4, "cone": "symmetric"}, "unbounded"),
        ({"limits": [(np.eye(3), 1.0)]}, "4 features"),
        ({"limits": (np.eye(4), 1.0)}, "list of pairs"),
        ({"floor": -np.eye(4)}, "semidefinite"),
        ({"penalty": LogDet(PRIOR)}, "4 features"),
        ({"penalty": Trace}, "an instance"),
        ({"cone": "round"}, "cone must be one of"),
    ],
)
@pytest.mark.parametrize("solver", ["auto", "clarabel"])
def test_a_model_without_an_optimum_is_named_as_such(solver, arguments, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        solve(MetricModel(**arguments), DATA, solver)


@pytest.mark.parametrize(
    "limits",
    [
        [(np.eye(4), 1.0), (-np.ones((4, 4)), -3.5)],
        [(np.diag([1.0, 1, -1, -1]), 0.0), (np.diag([-1.0, -1, 1, 1]), 0.0)],
        [(CORNER, 0.0), (-CORNER, 0.0)],
        [(np.diag([0.0, 0, 0, 1]), 0.0)],
    ],
    ids=["narrow", "an equality", "a zero entry", "a feature shut out"],
)
def test_limits_with_little_or_no_room(limits):
    model = MetricModel(2.0, limits=limits)
    result = quiet_solve(model, DATA)
    assert_certified(result, model, DATA, cvxpy_optimum(model, DATA))
    # On the edge of the cone no multiplier is finite, so the bound is only approached.
    assert result.gap < (1e-5 if len(limits) == 2 else 1e-2)


@pytest.mark.parametrize("name", [name for name in MODELS if name not in ("itml", "lsml")])
@pytest.mark.parametrize("weighted", [False, True])
def test_each_model_is_the_parts_that_it_says(name, weighted):
    rng, model = np.random.default_rng(0), MODELS[name](3.0)
    each = {"weights": rng.uniform(0, 2, 30), "margins": rng.uniform(0.5, 2, 30)}
    unmargined = dict.fromkeys(["xing", "xing-root", "sdml"], ("weights",))
    taken = (unmargined | {"rca": ()}).get(name, each)
    data = type(DATA)(DATA.X, DATA.indices[:30], **{key: each[key] for key in taken if weighted})
    parts, comparisons = model.parts(data)
    optimum = cvxpy_optimum(model, data)
    if weighted:  # test_every_solver.py solves each model without weights
        assert_certified(quiet_solve(model, data), model, data, optimum)
    if name not in ("rca", "xing-root"):
        assert cvxpy_optimum(parts, comparisons) == pytest.approx(optimum, rel=1e-6)
        return
    # Their parts have a multiple of the same minimiser.
    W = solve(parts, comparisons, tol=1e-9).W
    with pytest.warns(UserWarning, match="not feasible"):
        assert certify(model, data, W).objective == pytest.approx(optimum, rel=1e-4)


def test_a_penalty_that_never_lets_go_has_no_gamma_max():
    with pytest.raises(ValueError, match=r"no gamma_max.+doubles"):
        gamma_max(MetricModel(penalty=LogDet()), DATA)
    assert solve_path(MetricModel(penalty=LogDet()), DATA, [1.0, 10.0]).gaps.max() <= 1e-6


@pytest.mark.parametrize(
    "arguments", [{"penalty": GroupSparse()}, {"penalty": L1()}, {"cone": "diagonal"}]
)
def test_sparse_parts_give_exact_zeros_on_wide_data(arguments):
    data = triplets("wine", 4)  # more features than points: a rotation would lose the zeros
    model = MetricModel(1.0, **arguments)
    result = solve(model, data)
    assert_certified(result, model, data, cvxpy_optimum(model, data))
    assert 0 < np.count_nonzero(np.diag(result.W)) < 10


def test_limits_on_raw_features_are_not_called_infeasible():
    data = triplets("wine", 80, "none")
    near, far = (side.T @ side / len(side) for side in data.differences())
    best = eigh(far, near, eigvals_only=True)[-1]
    model = MetricModel(limits=[(near, 1.0), (-far, -0.9 * best)])
    assert solve(model, data, tol=1e-3).converged
    with pytest.raises(ValueError, match="infeasible"):
        solve(MetricModel(limits=[(near, 1.0), (-far, -1.1 * best)]), data)


@pytest.mark.parametrize(
    ("arguments", "margins"),
    [({}, 1e6), ({"floor": 1e6 * np.eye(4)}, 1), ({"penalty": Frobenius(1e5 * np.eye(4))}, 1)],
)
def test_margins_floors_and_priors_of_any_size(arguments, margins):
    data = Triplets(DATA.X, DATA.indices, margins=margins)
    assert solve(MetricModel(10, **arguments), data).converged


def test_a_prior_that_meets_every_comparison_is_the_answer():
    prior = 100 * (np.eye(4) + 0.3)
    near, far = (np.einsum("td,de,te->t", side, prior, side) for side in DATA.differences())
    result = solve(
        MetricModel(penalty=LogDet(prior)), Triplets(DATA.X, DATA.indices[far - near > 2])
    )
    assert (result.converged, result.objective) == (True, 0)
    assert result.components.T @ result.components == pytest.approx(prior)


def test_burgs_divergence_keeps_its_digits_near_the_prior():
    excess = (1 + 2.0**-21) ** 2 - 1
    metric = Factored(np.diag([1 + 2.0**-21, 1, 1]))
    assert LogDet().at(metric) == pytest.approx(excess**2 / 2 - excess**3 / 3, rel=1e-7, abs=0)


@pytest.mark.parametrize(
    ("arguments", "solver", "scanned"),
    [
        ({}, "clarabel", True),
        ({"loss": "squared_hinge", "penalty": Frobenius()}, "auto", True),
        ({"loss": "squared_hinge", "penalty": Frobenius()}, "admm", False),
        ({"loss": "logistic"}, "auto", False),
        ({"penalty": 0 * Trace(), "limits": [(np.eye(4), 1.0)]}, "auto", True),
    ],
)
def test_all_impostors_are_scanned_where_they_can_be_and_else_listed(arguments, solver, scanned):
    data, model = Triplets.all_impostors(*blobs(12, 4), n_targets=1), MetricModel(**arguments)
    result = solve(model, data, solver)
    assert issparse(result.multipliers) == scanned
    assert_certified(result, model, data, cvxpy_optimum(model, data))


@pytest.mark.parametrize(
    ("model", "data", "cause"),
    [
        (XingModel(0, diagonal=True), Triplets([[0, 0], [1, 0], [2, 2]], [[0, 1, 2]]), "feature 1"),
        (XingModel(), Triplets([[0], [1], [0]], [[0, 1, 2]]), "a dissimilar pair"),
        (XingModel(), Triplets(DATA.X, DATA.indices, margins=2), "takes no margins"),
        (RCAModel(), Triplets(DATA.X, DATA.indices, margins=2), "takes no margins"),
        (RCAModel(), Triplets([[0], [1]], [[0, 0, 1]]), "a similar pair"),
        (MetricModel(), Triplets(DATA.X, DATA.indices, margins=1e-8), "under 1e-7"),
    ],
)
def test_comparisons_that_a_model_cannot_use_are_named(model, data, cause):
    with pytest.raises(ValueError, match=cause):
        solve(model, data)
