"""Each check passes on the right model, fails on a wrong one, and knows when it proves nothing."""

from dataclasses import FrozenInstanceError
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from gsml_sdp import Triplets, gamma_max, theory
from gsml_sdp.models import (
    DRankingModel,
    GSMLModel,
    LinearDRankingModel,
    LMNNModel,
    PairwiseSVMModel,
    RCAModel,
    XingModel,
)
from gsml_sdp.theory.check import Side, judge
from gsml_sdp.theory.sides import uncertified


def blobs(seed=0, dimension=3, count=30):
    rng, y = np.random.default_rng(seed), np.arange(30) % 3
    X = rng.standard_normal((30, dimension)) + 1.5 * rng.standard_normal((3, dimension))[y]
    return Triplets.random(X + X.sum(axis=1, keepdims=True), y, count, rng)  # correlated features


DATA = blobs()


class SwappedRanking(LinearDRankingModel):
    def formulate(self, data):
        return super().formulate(Triplets(data.X, data.indices[:, [0, 2, 1]]))


WRONG_MODELS = {
    theory.check_optimal_rotation: LMNNModel,
    theory.check_convex_form: lambda gamma: GSMLModel(1.01 * gamma),
    theory.check_other_rotations: lambda gamma: GSMLModel(10 * gamma),
    theory.check_lmnn: GSMLModel,
    theory.check_rank_one_identity: LMNNModel,
    theory.check_relaxation_bound: lambda gamma: GSMLModel(gamma / 2),
    theory.check_sign_condition: SwappedRanking,
    theory.check_ranking_svm: DRankingModel,
    theory.check_pairwise_svm: lambda gamma: PairwiseSVMModel(2 * gamma, psd=False),
    theory.check_xing: partial(XingModel, form="root"),
    theory.check_rca: lambda gamma: RCAModel(0.0),
    theory.check_sml: GSMLModel,
}
WRONG_IN_EXAMPLES = {
    theory.check_tight_relaxation: LinearDRankingModel,
    theory.check_loose_relaxation: GSMLModel,
    theory.check_counterexample: LinearDRankingModel,
}


@pytest.mark.parametrize("check", WRONG_MODELS)
def test_check_tells_the_right_model_from_a_wrong_one(check):
    assert check(DATA, 1.0).passed is True
    assert check(DATA, 1.0, model=WRONG_MODELS[check]).passed is False


@pytest.mark.parametrize("check", WRONG_IN_EXAMPLES)
def test_example_tells_the_right_model_from_a_wrong_one(check):
    assert check().passed is True
    assert check(model=WRONG_IN_EXAMPLES[check]).passed is False


def test_every_check_has_a_wrong_model_and_is_run_by_verify():
    public = {getattr(theory, name) for name in theory.__all__ if name.startswith("check_")}
    assert public == {*WRONG_MODELS, *WRONG_IN_EXAMPLES}
    assert len({check.name for check in theory.verify(DATA, 1.0) if check.passed}) == len(public)


def test_a_check_is_a_frozen_record_of_both_sides():
    check = theory.check_counterexample()
    assert (check.left, check.right, check.difference) == pytest.approx((1 / 6, 2, -11 / 6))
    with pytest.raises(FrozenInstanceError):
        check.passed = False


def test_the_restriction_of_sml_costs_objective():
    check = theory.check_sml(DATA, 1.0)
    assert check.right > 1.01 * check.left


def test_a_zero_metric_is_no_evidence():
    gamma = 2 * gamma_max(GSMLModel(), DATA)
    verification = theory.verify(DATA, gamma)
    assert verification.passed
    undecided = {check.name: check for check in verification.undecided}
    assert "W = 0" in undecided["theorem_1_convex_form"].sentence
    assert not undecided.keys() & {check.name for check in verification}
    assert "Not confirmed here: (7) bounds it below" in verification.theorem_2


def test_a_metric_that_is_wrongly_zero_fails():
    assert theory.check_convex_form(DATA, 1.0, model=lambda gamma: GSMLModel(1e9)).passed is False


@pytest.mark.parametrize(("converged", "rival"), [(False, 2.0), (True, 1.0)])
def test_an_outside_solver_that_falls_short_decides_nothing(converged, rival):
    assert judge("", Side.exact(1.0), "=", uncertified(2.0, converged, rival), "").passed is None


@settings(max_examples=2)
@given(st.integers(1, 10**6), st.floats(-2, 2))
def test_no_false_alarm_on_constant_repeated_and_unscaled_columns(seed, log_gamma):
    data = blobs(seed, 2, 12)
    X = np.column_stack([data.X * [30, 0.01] + 1e3, np.full(30, 7.0), data.X[:, 0] * 30])
    verification = theory.verify(Triplets(X, data.indices), 10**log_gamma)
    assert verification.passed, verification
    assert len(verification.checks) >= 8


def test_identical_points_decide_little_and_fail_nothing():
    verification = theory.verify(Triplets(np.ones((3, 2)), [[0, 1, 2]]), 1.0)
    assert verification.passed
    assert {"xing", "lmnn", "sml"} <= {check.name for check in verification.undecided}


def test_an_optimum_of_zero_raises_no_alarm():
    assert theory.check_lmnn(blobs(1, count=1), 1.0).passed is None


def test_pairwise_svm_says_when_it_had_to_raise_gamma():
    check = theory.check_pairwise_svm(DATA, 1e-3)
    assert check.passed
    assert "at gamma = 0.1," in check.sentence


def test_huge_values_raise_no_alarm():
    assert theory.check_sml(Triplets(DATA.X * 1e9, DATA.indices), 1.0).passed is not False


def test_large_data_are_cut_down_and_the_report_says_so():
    report = str(theory.verify(blobs(0, 40), 300.0, max_features=2, max_triplets=10))
    assert "projection of the 40 features on their top 2" in report
    assert "10 of the 30 triplets" in report


@pytest.mark.parametrize("check", [theory.verify, *WRONG_MODELS])
def test_bad_arguments_are_named(check):
    with pytest.raises(TypeError, match="need Triplets"):
        check(DATA.to_pairs(), 1.0)
    with pytest.raises(ValueError, match="gamma"):
        check(DATA, 0.0)


@pytest.mark.parametrize("check", [theory.verify, *WRONG_MODELS])
@pytest.mark.parametrize("given", ["weights", "margins"])
def test_weights_and_margins_are_refused_rather_than_refuting_the_paper(check, given):
    with pytest.raises(ValueError, match="without weights or margins"):
        check(Triplets(DATA.X, DATA.indices, **{given: 2.0}), 1.0)


def test_wide_sparse_points_are_projected_as_dense_ones_are():
    X = sparse.hstack([sparse.csr_array(DATA.X), sparse.csr_array((len(DATA.X), 70_000))])
    data = Triplets(X, DATA.indices[:10])
    assert sparse.issparse(data.X)
    found, dense = (
        theory.verify(each, 10.0, max_features=2) for each in (data, Triplets(DATA.X, data.indices))
    )
    assert found.passed
    assert found.checks[0].left == pytest.approx(dense.checks[0].left, rel=1e-5)
