"""Solver functions written outside the package."""

from functools import partial
from itertools import count

import numpy as np
import pytest

from gsml_sdp import Triplets, compare, solve
from gsml_sdp.models import GSMLModel, LMNNModel, MetricModel, PairMarginModel, RCAModel
from gsml_sdp.parts import Frobenius, GroupSparse
from gsml_sdp.plots import plot_convergence
from gsml_sdp.plots.figures import new_axes
from problems import assert_certified, cvxpy_optimum, quiet_solve, triplets

DATA = triplets(n=60)


def descent(problem, step=1e-3):
    W = problem.floor
    while True:
        slopes = problem.loss.multipliers(problem.margins(W))
        moved = W - problem.floor + step * problem.scatter(slopes)
        W = problem.project(problem.floor + problem.penalty.prox(moved, step * problem.gamma))
        yield W, slopes


@pytest.mark.parametrize(
    ("model", "data"),
    [
        (MetricModel(5.0, "logistic", Frobenius()), DATA),
        (MetricModel(5.0, "logistic", GroupSparse(), "diagonal", 0.1 * np.eye(4)), DATA),
        (
            MetricModel(5.0, "logistic"),
            Triplets(DATA.X, DATA.indices, weights=np.arange(60) / 30, margins=2),
        ),
        (PairMarginModel(5.0, "logistic"), DATA),
    ],
)
def test_a_function_is_certified_like_any_solver(model, data):
    result = quiet_solve(model, data, descent, tol=1e-2, max_iter=3000)
    assert (result.solver, result.status) == ("descent", "converged")
    assert_certified(result, model, data, cvxpy_optimum(model, data))


def test_it_takes_its_place_in_a_comparison_and_its_plot():
    solvers = [descent, partial(descent, step=1e-6), "clarabel"]
    comparison = compare(LMNNModel(10.0), DATA, solvers, max_iter=40)
    assert [r.solver for r in comparison] == ["descent", "descent(step=1e-06)", "clarabel"]
    assert (comparison[0].iterations, comparison[0].status) == (40, "max_iter")
    assert comparison.agree
    assert comparison.reached == ["clarabel"]
    assert len(plot_convergence(comparison, ax=new_axes()).lines) == 4


def test_it_is_credited_with_its_own_point_and_nothing_better():
    model = GSMLModel(10.0)
    best = solve(model, DATA)

    def too_large(problem):
        assert problem.objective(best.W) == pytest.approx(best.objective)
        yield 1.5 * best.W

    worse_than_zero = quiet_solve(model, DATA, yielding(100 * np.eye(4)))
    assert worse_than_zero.objective > len(DATA)
    result = quiet_solve(model, DATA, too_large)
    assert pytest.approx(1.5 * best.W) == result.W
    assert result.objective > 1.01 * best.objective


def test_a_reused_array_does_not_change_the_answer():
    def careless(problem):
        W = solve(GSMLModel(), DATA).W
        yield W
        W *= 100
        yield W

    result = quiet_solve(GSMLModel(), DATA, careless)
    assert_certified(result, GSMLModel(), DATA, cvxpy_optimum(GSMLModel(), DATA))


def yielding(*guesses):
    def faulty(problem):
        yield from guesses

    return faulty


@pytest.mark.parametrize(
    ("guess", "cause"),
    [
        (np.full((4, 4), np.nan), "NaN"),
        ((np.eye(4), np.full(60, np.inf)), "NaN"),
        (np.diag([-5.0, 1, 1, 1]), "outside the psd cone"),
    ],
)
def test_a_bad_point_is_named_and_proves_nothing(guess, cause):
    with pytest.warns(UserWarning, match=f"faulty gave .*{cause}.* at step 2"):
        result = quiet_solve(GSMLModel(), DATA, yielding(np.eye(4), guess))
    assert not result.converged
    assert_certified(result, GSMLModel(), DATA, cvxpy_optimum(GSMLModel(), DATA))


@pytest.mark.parametrize("guess", [np.eye(3), "W", (np.eye(4), [1.0, 2.0]), None])
def test_a_wrong_shape_is_an_error(guess):
    with pytest.raises(ValueError, match="faulty is at fault at step 1"):
        solve(GSMLModel(), DATA, yielding(guess))


def test_an_exception_names_the_solver_and_keeps_its_cause():
    def singular(problem):
        for step in count():
            yield np.linalg.inv((1 - step) * np.eye(4))

    with pytest.raises(RuntimeError, match="singular failed at step 2") as raised:
        solve(GSMLModel(), DATA, singular)
    assert isinstance(raised.value.__cause__, np.linalg.LinAlgError)


def test_a_function_cannot_change_the_problem_that_it_is_judged_on():
    data = Triplets(DATA.X, DATA.indices, weights=np.linspace(1, 2, 60))

    def meddling(problem):
        problem.gamma = 0.0
        problem.loss.weights[:] = 0
        yield np.eye(4)

    with pytest.raises(RuntimeError, match="read-only"):
        solve(GSMLModel(), data, meddling)


def test_a_model_that_is_no_sum_of_losses_is_refused():
    with pytest.raises(ValueError, match="'descent' cannot take RCAModel"):
        solve(RCAModel(), DATA, descent)
