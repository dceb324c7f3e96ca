from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gsml_sdp import Pairs, Quadruplets, Triplets, certify, models, prove
from gsml_sdp.models import GSMLModel, LMNNModel, MetricModel, PairMarginModel, PairwiseSVMModel
from gsml_sdp.parts import L1, Frobenius, Trace
from gsml_sdp.validation.proof.rational import exact, is_psd
from gsml_solvers.core.metric import Explicit, Factored
from problems import blobs, cvxpy_optimum, quiet_solve, small_triplets, triplets

RANDOM = np.random.default_rng(0)
ROOT = RANDOM.normal(size=(4, 4))
SPD = ROOT @ ROOT.T / 10
DATA = triplets(n=40)
EACH = {"weights": RANDOM.uniform(-0.5, 3, 40).clip(0), "margins": RANDOM.uniform(-0.5, 2, 40)}
WEIGHTED = Triplets(DATA.X, DATA.indices, **EACH)
MODELS = {
    "gsml": GSMLModel(0.7),
    "given L": GSMLModel(0.7, L=SPD),
    "lmnn": LMNNModel(3.0, ridge=0.01),
    "svm": PairwiseSVMModel(2.0),
    "indefinite svm": PairwiseSVMModel(2.0, psd=False),
    "pair margin": PairMarginModel(2.0),
    "squared hinge": PairMarginModel(2.0, loss="squared_hinge"),
    "floor": MetricModel(0.7, floor=SPD),
    "floor as a number": MetricModel(0.7, floor=0.1),
    "diagonal": MetricModel(0.7, cone="diagonal"),
    "sum": MetricModel(0.7, penalty=0.3 * Frobenius(SPD) + Trace(SPD), floor=SPD / 7),
    "diagonal prior": MetricModel(0.7, penalty=Frobenius(SPD), cone="diagonal"),
}
as_fractions = np.frompyfunc(Fraction, 1, 1)


def tampered(result, **changes):
    return replace(result, _iterate=replace(result._iterate, **changes))


def assert_psd_by_elimination(matrix):
    while len(matrix):
        corner, edge = matrix[0, 0], matrix[0, 1:]
        assert corner > 0 or not matrix[0].any()
        matrix = matrix[1:, 1:] - np.outer(edge, edge) / (corner or 1)


def assert_holds(proof, optimum):
    slack = Fraction(1e-8 * (1 + abs(optimum)))  # Clarabel's own error
    assert proof.lower_bound <= proof.objective
    assert proof.lower_bound - slack <= optimum <= proof.objective + slack


@pytest.mark.parametrize("name", MODELS)
def test_the_bounds_are_tight_around_cvxpys_optimum(name):
    proof = prove(MODELS[name], WEIGHTED, quiet_solve(MODELS[name], WEIGHTED))
    assert type(proof.lower_bound) is type(proof.objective) is Fraction
    assert proof.gap < 1e-5
    assert_holds(proof, cvxpy_optimum(MODELS[name], WEIGHTED))


@pytest.mark.parametrize("name", ["lmnn", "indefinite svm", "squared hinge", "sum", "diagonal"])
def test_a_tampered_result_gives_only_true_bounds(name):
    model, random = MODELS[name], np.random.default_rng(1)
    result, optimum = quiet_solve(model, WEIGHTED), cvxpy_optimum(model, WEIGHTED)
    own = result.multipliers
    for forged in [
        replace(result, objective=0.0, lower_bound=1e9),
        *(tampered(result, multipliers=a) for a in (1.01 * own, -own, own + 1e300, None, own[1:])),
        tampered(result, multipliers=own * np.nan, threshold=np.nan),
        tampered(result, multipliers=random.uniform(-1, 4, len(own)), threshold=-3.0),
        tampered(result, metric=Explicit(result.W - 0.3 * np.eye(4) + np.tri(4) / 9)),
        tampered(result, metric=Factored(np.full((1, 4), np.inf))),
        tampered(result, metric=Factored(np.full((1, 4), 1e150))),
        quiet_solve(replace(model, gamma=50.0), DATA),
    ]:
        assert_holds(prove(model, WEIGHTED, forged), optimum)


@pytest.mark.parametrize("scale", [1.0, 2.0**-100, 1e40])
def test_one_triplet_has_a_closed_form_which_the_bounds_hold_exactly(scale):
    data, model = (
        Triplets([[0.0], [0.1 * scale], [0.7 * scale]], [[0, 1, 2]]),
        GSMLModel(scale**2 / 3),
    )
    optimum = Fraction(model.gamma) / (Fraction(data.X[2, 0]) ** 2 - Fraction(data.X[1, 0]) ** 2)
    result = certify(model, data, [[float(optimum) / model.gamma]], [1.0])
    proof = prove(model, data, result)
    assert proof.lower_bound <= optimum <= proof.objective
    assert proof.gap < 1e-11


@given(small_triplets(), st.sampled_from([0.01, 1.0, 100.0]))
def test_the_witnesses_pass_a_check_in_pythons_own_fractions(data, gamma):
    model = LMNNModel(gamma, ridge=0.1)
    proof = prove(model, data, quiet_solve(model, data))
    X, (i, j, k), a, W = as_fractions(data.X), data.indices.T, proof.multipliers, proof.W
    near, far, pulled = X[i] - X[j], X[i] - X[k], X[data.targets[:, 0]] - X[data.targets[:, 1]]
    L = pulled.T @ pulled / len(pulled) + as_fractions(0.1 * np.eye(len(W)))
    losses = np.maximum(1 + (near @ W * near - far @ W * far).sum(axis=1), 0)
    assert proof.objective == losses.sum() + Fraction(gamma) * (L * W).sum()
    assert proof.lower_bound == a.sum()
    assert 0 <= a.min() <= a.max() <= 1
    for matrix in W, Fraction(gamma) * L - (far.T * a) @ far + (near.T * a) @ near:
        assert_psd_by_elimination(matrix)
    assert proof.gap < 1e-5


def test_the_psd_test_sees_what_floats_cannot():
    assert is_psd(exact([[1, 1], [1, 1]]))
    assert is_psd(exact(np.zeros((3, 3))))
    assert not is_psd(exact([[1, 1], [1, 1 - 2**-53]]))
    assert not is_psd(exact([[0, 1e-300], [1e-300, 1]]))
    assert not is_psd(exact(np.diag([1, -1, -1])))


@pytest.mark.parametrize("name", ["wine", "balance"])
def test_the_papers_workloads(name):
    data, model = triplets(name, 1500, "minmax"), GSMLModel(1.0)
    assert prove(model, data, quiet_solve(model, data)).gap < 1e-5


def test_every_kind_of_comparison():
    X, y = blobs(18, 3)
    rows = np.random.default_rng(2).integers(18, size=(30, 4))
    redundant = np.column_stack([X, X[:, 0], np.ones(18)])  # Sigma_s is singular, exactly
    for model, data in [
        (GSMLModel(0.5), Quadruplets(X, rows)),
        (PairMarginModel(0.5), Pairs(X, rows[:, :2], y[rows[:, 0]] == y[rows[:, 1]])),
        (LMNNModel(0.5), Triplets.all_impostors(X, y, 2)),
        (LMNNModel(0.5), Triplets.random(redundant, y, 40, 0)),
        (GSMLModel(1e4), DATA),
    ]:
        proof = prove(model, data, quiet_solve(model, data))
        assert proof.gap < 1e-5
        assert_holds(proof, cvxpy_optimum(model, data))


def test_d_ranking_is_bounded_above_at_rank_one_only():
    data, model = triplets("wine", 30), models.DRankingModel(1.0)
    result = quiet_solve(model, data)
    proof = prove(model, data, result)
    assert float(proof.objective) == pytest.approx(result.objective)
    assert float(proof.lower_bound) == pytest.approx(result.lower_bound)
    assert np.linalg.matrix_rank(prove(model, data, result.relaxation).W.astype(float)) == 1


def test_an_l_that_is_psd_only_up_to_rounding_gets_no_false_bound():
    L = [[1, 1], [1, 1 - 2**-53]]  # and along (1, -1) no triplet minds how far W goes
    data = Triplets([[0.0, 0], [1, 1], [2, 2]], [[0, 1, 2]])
    with pytest.raises(ValueError, match="negative eigenvalue"):
        prove(GSMLModel(L=L), data, quiet_solve(GSMLModel(), data))


class Halved(Trace):
    def value(self, W):
        return super().value(W) / 2


class OwnProgram(GSMLModel):
    def formulate(self, data):
        return super().formulate(data)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (MetricModel(loss="logistic"), "its loss is 'logistic'"),
        (MetricModel(penalty=Trace() + L1()), "has L1"),
        (MetricModel(penalty=Halved()), "its penalty"),
        (MetricModel(limits=[(np.eye(4), 1)]), "limits"),
        (MetricModel(cone="symmetric"), "neither a cone"),
        (models.SMLModel(), "diagonally_dominant"),
        (models.XingModel(), "not a sum of losses"),
        (models.LinearDRankingModel(), "not a sum of losses"),
        (OwnProgram(), "program of its own"),
    ],
)
def test_other_models_are_refused(model, cause):
    with pytest.raises(ValueError, match=cause):
        prove(model, DATA, quiet_solve(GSMLModel(), DATA))


def test_mistakes_are_named():
    result = quiet_solve(GSMLModel(), DATA)
    with pytest.raises(TypeError, match="certify"):
        prove(GSMLModel(), DATA, result.W)
    with pytest.raises(ValueError, match="4 features, but the data have 13"):
        prove(GSMLModel(), triplets("wine"), result)
    with pytest.raises(ValueError, match="at most 100 features"):
        prove(GSMLModel(), Triplets(np.eye(101), [[0, 1, 2]]), result)


def test_the_printed_bounds_are_rounded_outwards():
    proof = prove(GSMLModel(), DATA, quiet_solve(GSMLModel(), DATA))
    proof = replace(proof, lower_bound=Fraction(2, 3), objective=Fraction(4, 3))
    assert "0.666666666666 <= optimum <= 1.33333333334" in repr(proof)
