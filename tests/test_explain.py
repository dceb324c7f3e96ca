from dataclasses import replace

import numpy as np
import pytest

from gsml_sdp import ConvergenceWarning, Quadruplets, Triplets, explain, models, solve
from gsml_sdp.models import GSMLModel, LMNNModel, MetricModel, PairMarginModel
from gsml_sdp.parts import LogDet
from problems import blobs, cvxpy_optimum, quiet_solve, triplets

DATA = triplets(n=60)


def explained(model, data):
    return explain(model, data, solve(model, data))


@pytest.mark.parametrize(
    "model",
    [
        LMNNModel(3.0),
        MetricModel(2.0, "logistic", floor=0.1 * np.eye(4)),
        MetricModel(2.0, penalty=LogDet()),
        models.PairwiseSVMModel(2.0),
        models.SMLModel(2.0),
    ],
)
def test_the_slope_is_that_of_cvxpys_optimum(model):
    low, high = (cvxpy_optimum(replace(model, gamma=model.gamma + h), DATA) for h in (-1e-3, 1e-3))
    assert explained(model, DATA).slope == pytest.approx((high - low) / 2e-3, rel=2e-3)


def test_margins_are_differences_of_distances_with_the_floor_in_them():
    model = MetricModel(floor=0.2 * np.eye(4))
    data = Triplets(DATA.X, DATA.indices, margins=np.linspace(0, 3, 60))
    result, (near, far) = solve(model, data), data.differences()
    wanted = ((far @ result.W) * far - (near @ result.W) * near).sum(axis=1)
    assert explain(model, data, result).margins == pytest.approx(wanted)


def test_a_pair_model_explains_its_pairs():
    result, pairs = solve(PairMarginModel(), DATA), DATA.to_pairs()
    frame, u = explain(PairMarginModel(), DATA, result).to_frame(), pairs.differences()
    wanted = pairs.labels * (result.threshold - (u @ result.W * u).sum(axis=1))
    assert frame["margin"].to_numpy() == pytest.approx(wanted)
    assert np.array_equal(frame[["first", "second"]], pairs.indices)


def test_the_support_alone_has_the_same_optimum():
    model = GSMLModel(2.0)
    support = (found := explained(model, DATA)).support
    assert len(support) < 30
    assert found.margins[support].max() < 1.01
    alone = cvxpy_optimum(model, Triplets(DATA.X, DATA.indices[support]))
    assert alone == pytest.approx(cvxpy_optimum(model, DATA), rel=1e-6)


def test_a_score_is_the_optimums_slope_in_the_weights_and_margins_of_a_points_comparisons():
    model = MetricModel(2.0, "squared_hinge")
    data = Quadruplets(DATA.X, DATA.indices[:, [0, 1, 0, 2]])
    scores = explained(model, data).point_scores
    own = (data.indices == scores.argmax()).any(axis=1)
    low, high = (
        cvxpy_optimum(model, Quadruplets(data.X, data.indices, weights=raised, margins=raised))
        for raised in (1 - 1e-3 * own, 1 + 1e-3 * own)
    )
    assert scores.max() == pytest.approx((high - low) / 2e-3, rel=1e-3)


@pytest.mark.parametrize(
    "draw", [Triplets.all_impostors, lambda X, y: Triplets.random(X, y, 1500, 0)]
)
def test_wrong_labels_score_highest(draw):
    X, y = blobs(90, 4, separation=4.0)
    y[[5, 40, 77]] = (y[[5, 40, 77]] + 1) % 3
    scores = explained(GSMLModel(), draw(X, y)).point_scores
    assert set(np.argsort(-scores)[:3]) == {5, 40, 77}


def test_a_result_that_is_short_or_of_another_problem_is_named():
    with pytest.warns(ConvergenceWarning, match="not the optimum"):
        explain(GSMLModel(), DATA, quiet_solve(GSMLModel(), DATA, "subgradient", max_iter=5))
    result = solve(GSMLModel(), DATA)
    with pytest.raises(ValueError, match="not of this model"):
        explain(GSMLModel(2.0), DATA, result)
    for model in models.RCAModel(), models.XingModel(), MetricModel(loss=None):
        with pytest.raises(ValueError, match="not a sum of losses"):
            explain(model, DATA, result)
