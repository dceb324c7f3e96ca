import pickle

import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

from gsml_sdp import GSML, GSMLCV, AutoMetric, estimators

# These solve dozens of problems a fit, so they take the checks on a smaller grid.
SMALLER = {
    "GSMLCV": GSMLCV(2, cv=2, n_rounds=1),
    "AutoMetric": AutoMetric(cv=2, n_rounds=1, n_neighbors=1, n_impostors=2),
}
CHECKED = [SMALLER.get(name) or getattr(estimators, name)() for name in estimators.__all__]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("estimator", [*CHECKED, GSML(target="continuous", n_rounds=1)], ids=repr)
@pytest.mark.slow
def test_check_estimator(estimator):
    estimator_checks.check_estimator(estimator)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "check",
    [
        "check_dataframe_column_names_consistency",
        "check_transformer_get_feature_names_out_pandas",
        "check_set_output_transform_pandas",
    ],
)
def test_data_frames(check):
    getattr(estimator_checks, check)("GSML", GSML(n_rounds=1))


def test_grid_search_in_a_pipeline_of_data_frames():
    X, y = load_iris(return_X_y=True, as_frame=True)
    pipeline = make_pipeline(GSML(n_rounds=1), KNeighborsClassifier(3)).set_output(
        transform="pandas"
    )
    search = GridSearchCV(pipeline, {"gsml__n_components": [1, 2]}, cv=2).fit(X, y)
    assert search.best_score_ > 0.9
    assert search.best_estimator_[0].transform(X).columns[0] == "gsml0"


def test_whatever_needs_a_fit_says_so():
    for ask in (GSML.get_metric, GSML.get_support, GSML.components_.fget):
        with pytest.raises(NotFittedError, match="GSML is not fitted"):
            ask(GSML())


def test_metric_function_pickles_and_outlives_a_new_fit():
    X, y = load_iris(return_X_y=True)
    learner = GSML(n_rounds=1).fit(X, y)
    metric, expected = learner.get_metric(), learner.pair_distance(X[None, [0, 99]])[0]
    learner.fit(X[::2] * 3, y[::2])
    assert pickle.loads(pickle.dumps(metric))(X[0], X[99]) == pytest.approx(expected)
    assert metric(X[0], X[99], squared=True) == pytest.approx(expected**2)
    assert (
        np.mean(
            KNeighborsClassifier(3, metric=metric).fit(X[::5], y[::5]).predict(X[1::5]) == y[1::5]
        )
        > 0.85
    )
