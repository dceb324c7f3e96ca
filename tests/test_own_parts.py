"""Losses and penalties written outside the package."""

import cvxpy as cp
import numpy as np
import pytest

from gsml_sdp import ConvergenceWarning, Pairs, Triplets, compare, gamma_max, solve, solve_path
from gsml_sdp.models import MetricModel
from gsml_sdp.parts import L1, Frobenius, GroupSparse, LogDet, Loss, Penalty, Trace, check_part
from gsml_sdp.parts.cones import CONES
from gsml_sdp.parts.losses import LOSSES
from gsml_sdp.parts.losses.negative_root import NegativeRoot
from problems import assert_certified, cvxpy_optimum, quiet_solve, triplets

DATA = triplets(n=80)
PRIOR = np.diag([1.0, 2, 3]) + 0.5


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


@pytest.mark.parametrize(("c", "cone"), list(enumerate(CONES)))
@pytest.mark.parametrize(
    ("p", "penalty"),
    list(enumerate([Length(), Nuclear(), Squares(), Trace() + Squares()])),
    ids=repr,
)
@pytest.mark.parametrize("paired", [False, True])
def test_value_and_prox_are_enough_for_a_certificate(paired, p, penalty, c, cone):
    loss = ["hinge", Huber(), Absolute()][(paired + p + c) % 3]  # each meets all the other choices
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


class Ball(Penalty):
    """Zero within a ball, and infinite outside it."""

    def expression(self, W):
        return cp.transforms.indicator([cp.norm(W, "fro") <= 0.3])

    def value(self, W):
        return 0.0 if np.linalg.norm(W) <= 0.3 * (1 + 1e-14) else np.inf

    def prox(self, V, step):
        return V * 0.3 / max(np.linalg.norm(V), 0.3)


class Exponential(Loss):
    """The built-in loss, known by its prox alone."""

    def expression(self, m):
        return LOSSES["exponential"].expression(m)

    def value(self, m):
        return LOSSES["exponential"].value(m)

    def prox(self, v, step):
        return LOSSES["exponential"].prox(v, step)


def two_classes():
    rng, y = np.random.default_rng(0), np.arange(40) % 2
    X = rng.standard_normal((40, 4)) + np.outer(y, rng.standard_normal(4))
    return Triplets.random(X, y, 60, 0)


def test_a_point_just_outside_a_penaltys_domain_is_brought_in():
    result = solve(MetricModel(1, penalty=Ball() + Trace()), two_classes(), "clarabel")
    assert result.converged
    assert np.linalg.norm(result.W) == pytest.approx(0.3)


def test_the_multipliers_of_an_own_loss_are_balanced_for_a_free_threshold():
    drawn = two_classes().to_pairs()
    weights = np.geomspace(1e-3, 1e3, len(drawn))
    pairs = Pairs(drawn.X, drawn.indices, drawn.labels, weights=weights)
    own = solve(MetricModel(1e-3, loss=Exponential(), free_threshold=True), pairs, "clarabel")
    built_in = quiet_solve(MetricModel(1e-3, loss="exponential", free_threshold=True), pairs)
    assert own.converged
    assert own.objective == pytest.approx(built_in.objective, rel=1e-5)
