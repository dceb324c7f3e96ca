"""The CVXPY programs as users handle them."""

import cvxpy as cp
import numpy as np
import pytest

from gsml_sdp.models import GSMLModel, PairMarginModel
from problems import triplets


def test_a_program_solved_by_hand_has_the_papers_objective():
    data, L = triplets(n=50), np.diag([1.0, 2, 3, 4])
    program = GSMLModel(2.0, L).formulate(data)
    program.problem.solve(solver="CLARABEL")
    W, X = program.W.value, data.X
    hinges = [
        max(0, 1 + (X[i] - X[j]) @ W @ (X[i] - X[j]) - (X[i] - X[k]) @ W @ (X[i] - X[k]))
        for i, j, k in data.indices
    ]
    assert program.problem.value == pytest.approx(sum(hinges) + 2 * np.trace(L @ W), rel=1e-6)


def test_a_constraint_is_added_or_refused_but_never_ignored():
    program = GSMLModel().formulate(triplets(n=50))
    free, diagonal = program.problem.solve(), cp.upper_tri(program.W) == 0
    with pytest.raises(TypeError):
        program.constraints["diagonal"] = diagonal
    assert program.with_constraints(diagonal=diagonal).problem.solve() > 1.01 * free


def test_a_pair_model_is_not_evaluated_without_its_threshold():
    with pytest.raises(ValueError, match="threshold"):
        PairMarginModel().formulate(triplets(n=5)).objective_at(np.eye(4))
