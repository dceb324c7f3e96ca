import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import pdist
from sklearn.datasets import load_wine

from gsml_sdp import GSML, GSMLCV, AutoMetric, ZeroMetricWarning, estimators

RANDOM = np.random.default_rng(0)
y = np.arange(24) % 3
X = RANDOM.standard_normal((24, 4)) + 3 * np.eye(4)[y]

CASES = {
    "string labels": (X, np.array(["a", "b", "c"])[y]),
    "tiny classes": (X, np.r_[7, 8, 8, y[3:]]),
    "duplicate rows": (np.tile(X[:9], (3, 1)), np.tile(y[:9], 3)),
    "constant columns": (np.c_[X, np.full(24, 0.1), np.zeros(24)], y),
    "wide": (np.c_[X[:9], RANDOM.standard_normal((9, 12))], y[:9]),
    "no impostors": (X + 1e4 * y[:, None], y),
    "uint8": (np.clip(40 * X + 90, 0, 255).astype(np.uint8), y),
    "float32": (X.astype(np.float32), y),
    "sparse": (sparse.csr_array(np.maximum(X, 0)), y),
    "units": (X * np.logspace(-6, 6, 4), y),
}
# Types and units are handled before an estimator sees its points, so one stands for all. Nine rows
# are no evidence against AutoMetric's plain distance.
SHAPES = ["tiny classes", "duplicate rows", "constant columns", "wide", "no impostors"]
GRID = [
    (name, case)
    for name in estimators.__all__
    for case in (CASES if name == "GSML" else SHAPES)
    if (name, case) != ("AutoMetric", "wide")
]


@pytest.fixture(params=estimators.__all__)
def learner(request):
    if request.param == "GSMLCV":
        return GSMLCV(2, cv=2, n_rounds=1)
    if request.param == "AutoMetric":
        return AutoMetric(cv=2, n_rounds=1, n_impostors=3)
    learner = getattr(estimators, request.param)()
    return learner.set_params(n_pairs=200) if hasattr(learner, "n_pairs") else learner


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("learner", "case"), GRID, indirect=["learner"])
def test_classmates_end_up_closer_than_others(learner, case):
    points, labels = CASES[case]
    distances = pdist(learner.fit(points, labels).transform(points))
    same = (labels[:, None] == labels)[np.triu_indices(len(labels), 1)]
    # LSML has no margin: it asks only that the distances be in order.
    share = 0.9 if isinstance(learner, estimators.LSML) else 0.8
    assert distances[same].mean() < share * distances[~same].mean()
    assert learner.result_.converged or learner.result_.status == "relaxation_gap"
    if case == "constant columns":
        assert not learner.components_[:, 4:].any()


def test_fewer_triplets_than_features(learner):
    if isinstance(learner, AutoMetric):
        pytest.skip("three triplets are no evidence against the plain distance")
    triplets = RANDOM.standard_normal((3, 3, 12))
    if isinstance(learner, estimators.LSML):  # it has no margin, so it stops just short of a tie
        assert (
            learner.set_params(gamma=1e-4).fit(triplets).decision_function(triplets).min() > -0.01
        )
    else:
        assert learner.fit(triplets).score(triplets) == 1


@pytest.mark.parametrize("kernel", [None, "rbf"])
def test_units_change_no_distance(kernel):
    points, labels = (part[::2] for part in load_wine(return_X_y=True))
    rescaled = points * np.logspace(-6, 6, 13)
    first, second = (GSML(kernel=kernel).fit_transform(p, labels) for p in (points, rescaled))
    np.testing.assert_allclose(pdist(first), pdist(second), rtol=1e-7)


@pytest.mark.parametrize("marker", [-1, np.nan])
def test_unlabelled_rows_are_left_out_only_when_marked(marker):
    marked = np.where(np.arange(24) < 6, marker, y)
    learner = GSML(unlabelled=marker, scale=None).fit(X, marked)
    np.testing.assert_array_equal(
        learner.components_, GSML(scale=None).fit(X[6:], y[6:]).components_
    )
    assert learner.score(X, marked) == learner.score(X[6:], y[6:])


@pytest.mark.parametrize("kind", [GSML, estimators.SCML])
def test_a_zero_optimum_gives_way_to_euclid_and_is_not_called_converged(kind):
    line, alternating = np.arange(12.0)[:, None], np.arange(12) % 2
    with pytest.warns(ZeroMetricWarning, match="keeps the Euclidean"):
        learner = kind(n_impostors=1).fit(line, alternating)
    assert learner.rank_ == 1
    assert not learner.result_.converged


def test_a_gamma_that_asks_for_zero_gets_one_column_and_a_warning():
    with pytest.warns(ZeroMetricWarning, match="gamma_max"):
        learner = GSML(1e9).fit(X, y)
    assert learner.rank_ == 0
    np.testing.assert_array_equal(learner.transform(X), np.zeros((24, 1)))


@pytest.mark.parametrize(
    ("learner", "points", "labels", "message"),
    [
        (GSML(), np.where(X > 4, np.nan, X), y, "NaN at row"),
        (GSML(), X, np.where(y == 2, np.nan, y), "missing label"),
        (GSML(), X, X[:, 0], "continuous"),
        (GSML(), X, [0, "a"] * 12, "mixes labels"),
        (GSML(unlabelled=0), X, 0 * y, "every row is marked"),
        (GSML(), X, 0 * y, "only one class"),
        (GSML(), X, y[1:], "23 labels for 24"),
        (GSML(), 0 * X, y, "all points are the same"),
        (GSML("best"), X, y, "gamma must be"),
        (GSML(-1), X, y, "gamma must be.*may also be 'auto'"),
        (GSML(n_rounds=0), X, y, "n_rounds must be a whole number"),
        (GSML(scale="unit"), X, y, "scale"),
        (GSML(kernel="gauss"), X, y, "kernel must be"),
        (GSML(kernel="rbf", kernel_params={"width": 1}), X, y, "width"),
        (GSML(n_components=5), X, y, "n_components=5"),
        (GSML(), X.reshape(12, 2, 4), None, "pairs need y"),
        (GSML(), X.reshape(4, 6, 4), None, r"\(n, 3, d\)"),
        (GSML(preprocessor=X), [[0, 1, 24]], None, "out of range"),
    ],
)
def test_mistakes_are_named(learner, points, labels, message):
    with pytest.raises(ValueError, match=message):
        learner.fit(points, labels)


@pytest.mark.parametrize("column", ["elm", pd.Timestamp("2020-01-01")])
def test_a_column_of_text_or_dates_is_named(column):
    with pytest.raises(ValueError, match="column 'odd' is not numeric"):
        GSML(categorical=None).fit(pd.DataFrame(X, columns=list("abcd")).assign(odd=column), y)


@pytest.mark.parametrize(
    ("kernel", "params", "cause"),
    [("chi2", None, "turn the scaling off"), ("rbf", {"gamma": "scale"}, "must be a number")],
)
def test_a_kernel_that_cannot_work_says_why(kernel, params, cause):
    with pytest.raises(ValueError, match=cause):
        GSML(kernel=kernel, kernel_params=params).fit(np.abs(X), y)


@pytest.mark.parametrize("name", ["GSML", "LMNN", "PairwiseSVM"])
def test_copies_do_not_crowd_out_the_true_neighbours(name):
    once = getattr(estimators, name)().fit(X, y)
    repeated = getattr(estimators, name)().fit(np.repeat(X, 4, axis=0), np.repeat(y, 4))
    assert repeated.result_.objective == pytest.approx(once.result_.objective, rel=0.01)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"gamma": np.logspace(0, 2, 3)}, "gamma must be a number, not array"),
        ({"time_limit": "soon"}, "time_limit must be a number.*None or inf"),
    ],
)
def test_a_setting_of_the_wrong_type_is_named(settings, message):
    with pytest.raises(TypeError, match=message):
        GSML(**settings).fit(X, y)
