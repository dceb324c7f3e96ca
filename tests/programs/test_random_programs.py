"""Random programs, each spelled in several ways, against Clarabel and CVXPY's own arithmetic."""

import cvxpy as cp
import numpy as np
import pytest

from gsml_sdp import solve
from programs.random_programs import CONSTRAINTS, LOSSES, PENALTIES, random_program, random_slacks

pytestmark = pytest.mark.filterwarnings("error::UserWarning:gsml_sdp", "ignore:W = 0")
# Between them, their first two spellings take every way that `random_programs` has.
MODELS = (0, 1, *range(4, 8), *range(9, 16), 18, 19, 23, 29, 36, 38)


def check(model, spellings):
    problem, names = random_program(model, 0)
    sign = 1 if isinstance(problem.objective, cp.Minimize) else -1
    optimum = sign * problem.solve(cp.CLARABEL)
    for spelling in range(spellings):
        problem = random_program(model, spelling)[0]
        result, slack = solve(problem, tol=1e-5), 1e-6 * (1 + abs(optimum))
        assert result.converged, (names, spelling)
        assert result.lower_bound - slack <= optimum <= result.objective + slack, (names, spelling)
        own = -problem.objective.value if result.negated else problem.objective.value
        assert own == pytest.approx(result.objective, rel=1e-9)
        assert all(np.max(each.violation()) <= 1e-8 for each in problem.constraints)


@pytest.mark.parametrize("model", MODELS)
def test_each_spelling_is_certified_at_clarabels_optimum(model):
    check(model, spellings=2)


@pytest.mark.slow
@pytest.mark.parametrize("model", [*range(39, 120), 180])
def test_many_more_programs(model):
    check(model, spellings=2)


def test_the_models_use_every_form():
    used = {name for model in MODELS for name in random_program(model, 0)[1]}
    assert used >= {*LOSSES, *PENALTIES, *CONSTRAINTS, "two_matrices", "diagonal", "pair_margins"}


@pytest.mark.parametrize("seed", range(20))
def test_only_a_true_slack_is_replaced(seed):
    problem = random_slacks(seed)
    optimum = problem.solve(cp.CLARABEL)
    if not np.isfinite(optimum):
        with pytest.raises(ValueError, match=problem.status):
            solve(problem)
        return
    result = solve(problem, tol=1e-5)
    assert result.converged
    assert result.objective == pytest.approx(optimum, rel=2e-5, abs=1e-7)
    assert all(each.violation() <= 1e-9 for each in problem.constraints)


@pytest.mark.parametrize("model", [0, 1, 2, 3])
def test_a_term_that_cannot_be_read_is_never_certified(model):
    problem = random_program(model, 0)[0]
    x = cp.Variable(3)
    term = [cp.norm(x - 1, 3), cp.sum(cp.power(x - 1, 4)), cp.sum_largest(cp.abs(x), 2)][model % 3]
    sense = type(problem.objective)
    if model % 2:
        problem = cp.Problem(problem.objective, [*problem.constraints, term <= 1])
    else:
        objective = problem.objective.expr + (term if sense is cp.Minimize else -term)
        problem = cp.Problem(sense(objective), problem.constraints)
    with pytest.warns(UserWarning, match="unproven.*(Pnorm|Power|sum_largest)"):
        result = solve(problem)
    assert (result.status, result.lower_bound) == ("unproven", -np.inf)
    assert abs(result.objective) == pytest.approx(abs(problem.solve(cp.CLARABEL)), rel=1e-5)
