"""Models written outside the package."""

from dataclasses import InitVar, dataclass, replace
from functools import wraps

import cvxpy as cp
import numpy as np
import pytest

from gsml_sdp import certify, compare, gamma_max, margins, solve, solve_path
from gsml_sdp.models import Formulation, GSMLModel, MetricModel, Model, RCAModel
from gsml_sdp.parts import GroupSparse, Trace
from problems import assert_certified, cvxpy_optimum, quiet_solve, triplets

DATA = triplets(n=80)
E = [np.diag(row) for row in np.eye(4)]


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


class Spectral(GSMLModel):
    def formulate(self, data):
        program = super().formulate(data)
        return program.with_constraints(cap=cp.lambda_max(program.W) <= 0.1)


@pytest.mark.parametrize("model", [Capped(10.0), Nearest(3.0)])
def test_a_program_of_ones_own_is_read_and_certified(model):
    for result in compare(model, DATA, ["auto", "clarabel"]):
        assert result.converged
        assert result.objective == pytest.approx(cvxpy_optimum(model, DATA), rel=2e-6)
        assert np.trace(result.components.T @ result.components) <= 1.001
    assert certify(model, DATA, result).objective == pytest.approx(result.objective)
    assert len(solve_path(model, DATA, [3.0, 4.0])) == 2
    with pytest.raises(ValueError, match="no gamma_max: it has a program of its own"):
        gamma_max(model, DATA)


def test_a_program_that_cannot_be_read_is_solved_by_cvxpy_and_unproven():
    with pytest.warns(UserWarning, match="Spectral goes to clarabel.+lambda_max"):
        result = solve(model := Spectral(10.0), DATA)
    assert (result.status, result.lower_bound) == ("unproven", -np.inf)
    assert result.objective == pytest.approx(cvxpy_optimum(model, DATA), rel=1e-4)
    assert np.linalg.norm(result.components, 2) ** 2 <= 0.1001
    with pytest.raises(ValueError, match=r"lambda_max.+'clarabel'"):
        solve(model, DATA, "interior_point")
    with pytest.raises(TypeError, match="no certificate"):
        certify(model, DATA, np.eye(4))


def test_any_w_is_bounded_under_a_loss_of_groups():
    class Soft(Model):
        def formulate(self, data):
            W = cp.Variable((4, 4), PSD=True)
            return Formulation(
                cp.log_sum_exp(-margins(W, data)) + cp.sum_squares(W) + cp.norm1(W), {}, W
            )

    found = certify(Soft(), DATA, 0.1 * np.eye(4))
    assert -np.inf < found.lower_bound <= cvxpy_optimum(Soft(), DATA) + 1e-6 < found.objective


def test_an_infeasible_program_of_ones_own_says_so():
    with pytest.raises(ValueError, match="is infeasible"):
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


@pytest.mark.filterwarnings("ignore:.*unproven")
def test_an_infeasible_point_of_an_own_program_has_no_objective():
    assert quiet_solve(Spectral(10.0), DATA, "scs", max_iter=3).objective == np.inf


def test_a_new_default_keeps_the_check_of_its_setting():
    @dataclass(frozen=True, eq=False)
    class Strong(GSMLModel):
        gamma: float = 100.0

    with pytest.raises(ValueError, match="gamma must be finite and positive"):
        Strong(0)
    with pytest.raises(ValueError, match="L must be positive semidefinite"):
        Strong(L=-np.eye(4))


def test_a_path_refuses_an_own_init_whose_arguments_are_named_as_the_fields():
    class Doubled(GSMLModel):
        def __init__(self, gamma=1.0, L=None):
            super().__init__(2 * gamma, L)

    with pytest.raises(TypeError, match="__init__ of its own"):
        solve_path(Doubled(), DATA, [3.0, 1.0])


def test_a_path_takes_a_dataclass_with_an_argument_that_is_no_field():
    @dataclass(frozen=True, eq=False)
    class Noted(GSMLModel):
        note: InitVar[str] = ""

        def __post_init__(self, note):
            super().__post_init__()

    (result,) = solve_path(Noted(), DATA, [3.0])
    assert result.objective == pytest.approx(solve(GSMLModel(3.0), DATA).objective, rel=1e-5)
