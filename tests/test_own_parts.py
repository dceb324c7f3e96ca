"""Losses, penalties and models written outside the package."""

from dataclasses import dataclass, replace
from functools import wraps

import cvxpy as cp
import numpy as np
import pytest
from scipy.linalg import eigh

from gsml_sdp import ConvergenceWarning, Triplets, certify, compare, gamma_max, solve, solve_path
from gsml_sdp.catalogue import MODELS
from gsml_sdp.models import Formulation, GSMLModel, MetricModel, Model, RCAModel
from gsml_sdp.parts import L1, Frobenius, GroupSparse, LogDet, Loss, Penalty, Trace, check_part
from gsml_sdp.parts.cones import CONES
from gsml_sdp.parts.losses import LOSSES
from gsml_sdp.parts.losses.negative_root import NegativeRoot
from gsml_solvers.core.metric import Factored
from problems import assert_certified, cvxpy_optimum, quiet_solve, triplets

DATA = triplets(n=80)
PRIOR = np.diag([1.0, 2, 3]) + 0.5
E = [np.diag(row) for row in np.eye(4)]
CORNER = np.outer(np.eye(4)[2], np.eye(4)[3])


class Length(Penalty):
    """The Frobenius norm, not squared."""

    def expression(self, W):
        return cp.norm(W, "fro")

    def value(self, W):
        return np.linalg.norm(W)

    def prox(self, V, step):
        return V * max(0.0, 1 - step / (np.linalg.norm(V) or 1.0))


class Nuclear(Penalty):
    def expression(self, W):
        return cp.normNuc(W)

    def value(self, W):
        return np.linalg.norm(W, "nuc")

    def prox(self, V, step):
        left, values, right = np.linalg.svd(V)
        return (left * np.maximum(values - step, 0)) @ right


class Squares(Penalty):
    """Negative at its least, so that zero is no lower bound."""

    def expression(self, W):
        return cp.sum_squares(W - 0.1) - 50

    def value(self, W):
        return np.sum((W - 0.1) ** 2) - 50

    def prox(self, V, step):
        return (V + 0.2 * step) / (1 + 2 * step)


class Huber(Loss):
    def expression(self, m):
        return cp.huber(cp.pos(1 - m)) / 2

    def value(self, m):
        short = np.maximum(1 - m, 0)
        return np.where(short < 1, short**2 / 2, short - 0.5)

    def prox(self, v, step):
        assert np.ndim(step) == 0
        return v + step * np.clip((1 - v) / (1 + step), 0, 1)


class Absolute(Loss):
    """It rises again past a margin of one, so its multipliers have both signs."""

    def expression(self, m):
        return cp.abs(1 - m)

    def value(self, m):
        return np.abs(1 - m)

    def prox(self, v, step):
        return v + np.clip(1 - v, -step, step)


BUILT_IN = [Trace(), Trace(PRIOR), Frobenius(PRIOR), LogDet(), LogDet(PRIOR), GroupSparse(), L1()]
SUMS = [L1(diagonal=False), LogDet(PRIOR) + 0.1 * L1(), np.float64(2) * GroupSparse() + Trace()]
OWN = [Length(), Nuclear(), Squares(), Huber(), Absolute()]


@pytest.mark.parametrize(
    "part", [*LOSSES.values(), NegativeRoot(), *BUILT_IN, *SUMS, *OWN], ids=repr
)
def test_right_parts_pass_the_check(part):
    assert check_part(part) is None


@pytest.mark.parametrize("cone", CONES)
def test_each_cone_projects_as_cvxpy_does(cone):
    rng = np.random.default_rng(0)
    for shift in (-1, 0, 2, 6):
        V = rng.standard_normal((6, 6))
        V, W = V + V.T + shift * np.eye(6), cp.Variable((6, 6), symmetric=True)
        constraints = list(CONES[cone].constraints(W).values())
        cp.Problem(cp.Minimize(cp.sum_squares(W - V)), constraints).solve("CLARABEL")
        assert CONES[cone].project(V) == pytest.approx(W.value, abs=2e-4)


def wrong(base, **methods):
    return type("Wrong", (base,), methods)()


@pytest.mark.parametrize(
    ("part", "cause"),
    [
        (wrong(Length, prox=lambda self, V, step: Length.prox(self, V, 0.9 * step)), "prox"),
        (wrong(Length, prox=lambda self, V, step: Length.prox(self, V, 1.0)), "prox"),
        (wrong(Length, prox=lambda self, V, step: V[0]), "prox"),
        (wrong(L1, prox=lambda self, V, step: V), "prox"),
        (wrong(Length, value=lambda self, W: np.sum(W**2)), "value"),
        (wrong(Huber, prox=lambda self, v, step: np.maximum(v, np.minimum(v + step, 1))), "prox"),
        (wrong(Huber, value=lambda self, m: Huber.value(self, m).sum()), "value"),
    ],
)
def test_a_wrong_part_is_caught_by_the_check_and_proves_nothing(part, cause):
    with pytest.raises(ValueError, match=f"Wrong.{cause}"):
        check_part(part)
    with pytest.raises(ValueError, match="Wrong"):
        solve(MetricModel(**{"loss" if isinstance(part, Loss) else "penalty": part}), DATA)


@pytest.mark.parametrize("cone", CONES)
@pytest.mark.parametrize("penalty", [Length(), Nuclear(), Squares(), Trace() + Squares()], ids=repr)
@pytest.mark.parametrize("loss", ["hinge", Huber(), Absolute()], ids=repr)
@pytest.mark.parametrize("paired", [False, True])
def test_value_and_prox_are_enough_for_a_certificate(paired, loss, penalty, cone):
    model, data = MetricModel(2.0, loss, penalty, cone), DATA.to_pairs() if paired else DATA
    result, optimum = quiet_solve(model, data), cvxpy_optimum(model, data)
    assert result.converged
    assert_certified(result, model, data, optimum)
    assert_certified(quiet_solve(model, data, max_iter=4), model, data, optimum)


def test_every_kind_of_solver_is_compared_on_a_users_parts():
    comparison = compare(MetricModel(2.0, Huber(), Length()), DATA)
    assert comparison.agree
    assert {"admm", "clarabel"} <= set(comparison.reached)
    assert comparison["clarabel"].gap < 1e-5
    assert comparison["subgradient"].objective < 1.01 * comparison.objective


def test_a_subclass_of_a_built_in_part_is_not_taken_for_it():
    class Doubled(Trace):
        def expression(self, W):
            return 2 * cp.trace(W)

        def value(self, W):
            return 2 * np.trace(W)

        def prox(self, V, step):
            return V - 2 * step * np.eye(len(V))

    class Shifted(type(LOSSES["hinge"])):
        def expression(self, m):
            return cp.pos(3 - m)

        def value(self, m):
            return np.maximum(3 - m, 0)

        def prox(self, v, step):
            return np.maximum(v, np.minimum(v + step, 3))

    class Mixed(Length, Trace):
        kink = form = terms = 3.0

    for model in (
        MetricModel(penalty=Doubled()),
        MetricModel(loss=Shifted()),
        MetricModel(penalty=Mixed()),
    ):
        assert_certified(solve(model, DATA), model, DATA, cvxpy_optimum(model, DATA))


def test_a_penalty_that_holds_nothing_back_gets_no_bound_and_says_so():
    class Corner(Penalty):
        def expression(self, W):
            return cp.abs(W[0, 0])

        def value(self, W):
            return abs(W[0, 0])

        def prox(self, V, step):
            V[0, 0] -= np.clip(V[0, 0], -step, step)
            return V

    with pytest.warns(ConvergenceWarning, match="No lower bound"):
        result = solve(MetricModel(penalty=Corner()), DATA, max_iter=100)
    assert result.lower_bound == -np.inf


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
    assert_certified(quiet_solve(model, data), model, data, optimum)
    if name not in ("rca", "xing-root"):
        assert cvxpy_optimum(parts, comparisons) == pytest.approx(optimum, rel=1e-6)
        return
    # Their parts have a multiple of the same minimiser.
    W = solve(parts, comparisons, tol=1e-9).W
    with pytest.warns(UserWarning, match="not feasible"):
        assert certify(model, data, W).objective == pytest.approx(optimum, rel=1e-4)


@pytest.mark.parametrize(
    "arguments",
    [
        {"penalty": GroupSparse()},
        {"penalty": L1() + Trace(), "cone": "diagonal", "loss": "logistic"},
        {"penalty": Length(), "cone": "diagonally_dominant", "floor": 0.01 * np.eye(4)},
        {"penalty": L1(), "cone": "symmetric", "loss": Huber()},
        {"cone": "diagonal", "limits": [(np.eye(4), 1.0)]},
    ],
)
def test_a_composed_path_starts_where_the_metric_leaves_its_floor(arguments):
    limit = gamma_max(MetricModel(**arguments), DATA)
    past, before = (MetricModel(share * limit, **arguments) for share in (1.001, 0.97))
    at_floor = past.formulate(DATA).objective_at(arguments.get("floor", np.zeros((4, 4))))
    assert cvxpy_optimum(past, DATA) == pytest.approx(at_floor, rel=1e-7)
    assert cvxpy_optimum(before, DATA) < at_floor * (1 - 1e-6)
    path = solve_path(past, DATA, 4)
    for gamma, result in zip(path.gammas, path, strict=True):
        model = MetricModel(gamma, **arguments)
        assert result.converged
        assert_certified(result, model, DATA, cvxpy_optimum(model, DATA))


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


@dataclass(frozen=True, eq=False)
class Capped(GSMLModel):
    @wraps(GSMLModel.formulate)
    def formulate(self, data):
        program = super().formulate(data)
        return program.with_constraints(cap=cp.trace(program.W) <= 0.1)


class Nearest(Model):
    def formulate(self, data):
        W, spare = cp.Variable((4, 4), symmetric=True), cp.Variable()
        constraints = {
            "psd": W >> 0,
            "spare": spare >= cp.trace(W),
            "small": spare <= self.gamma - 2,
        }
        return Formulation(cp.sum_squares(W - np.eye(4)) + spare, constraints, W)


@pytest.mark.parametrize("model", [Capped(10.0), Nearest(3.0)])
def test_a_program_of_ones_own_is_solved_by_cvxpy_and_unproven(model):
    for result in (solve(model, DATA), *compare(model, DATA)):
        assert (result.status, result.lower_bound) == ("unproven", -np.inf)
        assert result.objective == pytest.approx(cvxpy_optimum(model, DATA), rel=1e-4)
        assert np.trace(result.components.T @ result.components) <= 1.001
    with pytest.raises(ValueError, match=r"program of its own.+'clarabel'"):
        solve(model, DATA, "interior_point")
    with pytest.raises(TypeError, match="no certificate"):
        certify(model, DATA, np.eye(4))
    assert len(solve_path(model, DATA, [3.0, 4.0])) == 2


def test_an_infeasible_program_of_ones_own_says_so():
    with pytest.raises(ValueError, match="Nearest is infeasible"):
        solve(Nearest(1.0), DATA)


def test_a_model_that_says_its_parts_is_certified():
    class Selecting(Model):
        def parts(self, data):
            return MetricModel(1.0, penalty=self.gamma * GroupSparse() + Trace()), data

        def formulate(self, data):
            return self.parts(data)[0].formulate(data)

    for gamma, result in zip((1.0, 5.0), solve_path(Selecting(), DATA, [1.0, 5.0]), strict=True):
        assert result.converged
        assert_certified(result, Selecting(gamma), DATA, cvxpy_optimum(Selecting(gamma), DATA))


def test_limits_on_raw_features_are_not_called_infeasible():
    data = triplets("wine", 80, "none")
    near, far = (side.T @ side / len(side) for side in data.differences())
    best = eigh(far, near, eigvals_only=True)[-1]
    model = MetricModel(limits=[(near, 1.0), (-far, -0.9 * best)])
    assert solve(model, data, tol=1e-3).converged
    with pytest.raises(ValueError, match="infeasible"):
        solve(MetricModel(limits=[(near, 1.0), (-far, -1.1 * best)]), data)


def test_a_subclass_that_states_its_own_parts_is_solved_by_them():
    class Limited(RCAModel):
        def parts(self, data):
            model, data = super().parts(data)
            return replace(model, limits=[(E[3], 1e-3)]), data

        def formulate(self, data):
            return self.parts(data)[0].formulate(data)

    assert_certified(solve(Limited(), DATA), Limited(), DATA, cvxpy_optimum(Limited(), DATA))


def test_a_path_does_not_rebuild_a_model_without_its_arguments():
    class Scaled(GSMLModel):
        def __init__(self, gamma=1.0, L=None, times=1.0):
            super().__init__(gamma * times, L)

    with pytest.raises(TypeError, match="frozen dataclass"):
        solve_path(Scaled(times=5), DATA, [10.0])


def test_a_slightly_inexact_prox_gives_no_false_bound():
    class Guarded(Length):
        def prox(self, V, step):
            return V * max(0.0, 1 - step / (np.linalg.norm(V) + 1e-8))

    data = Triplets(1e4 * DATA.X, DATA.indices)
    exact = solve(MetricModel(1e9, penalty=Length()), data)
    result = quiet_solve(MetricModel(1e9, penalty=Guarded()), data, max_iter=200)
    assert result.lower_bound <= exact.objective


def test_a_conic_solver_is_not_believed_about_unboundedness():
    class Linear(Loss):
        expression = value = staticmethod(lambda m: -m)
        prox = staticmethod(lambda v, step: v + step)

    model = MetricModel(loss=Linear(), penalty=Frobenius())
    assert quiet_solve(model, triplets("wine", 80, "none"), "clarabel").lower_bound > -np.inf


def test_an_infeasible_point_of_an_own_program_has_no_objective():
    assert quiet_solve(Capped(10.0), DATA, "scs", max_iter=3).objective == np.inf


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
