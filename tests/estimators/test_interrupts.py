import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import StratifiedKFold, cross_val_score

import gsml_sdp
from gsml_sdp import COMID, GSML, GSMLCV, LMNN, certify
from gsml_sdp.synthetic import four_classes
from interrupting import calls_of, ctrl_c_at, spread

X, y = four_classes(32, 1, random_state=0)
# One for each way through `fit`. AutoMetric solves on its folds first, and keeps nothing of them.
NAMES = ["GSML", "GSMLCV", "LMNN", "ITML", "COMID"]
LEARNERS = {name: getattr(gsml_sdp, name)(max_iter=5) for name in NAMES}
LEARNERS["GSMLCV"].set_params(gamma_ratios=2, cv=2, n_rounds=2)
LEARNERS["GSMLCV in one round"] = GSMLCV(3, cv=2, n_rounds=1, max_iter=5)

pytestmark = [
    pytest.mark.filterwarnings("ignore::gsml_sdp.ConvergenceWarning"),
    pytest.mark.filterwarnings("error::gsml_sdp.ZeroMetricWarning"),  # the fall back on Euclid
]


def interrupted(task, moment):
    with ctrl_c_at(moment), pytest.raises(KeyboardInterrupt):
        task(X, y)


@pytest.mark.parametrize("name", LEARNERS)
def test_a_fit_stops_its_caller_and_keeps_what_it_reached(name):
    first = clone(LEARNERS[name])
    calls, kept = calls_of(lambda: first.fit(X, y)), []
    for moment in spread(calls, 4):
        learner = clone(LEARNERS[name])
        interrupted(learner.fit, moment)
        kept.append(hasattr(learner, "components_"))
        if not kept[-1]:
            assert "solve" not in calls[:moment]
            with pytest.raises(NotFittedError):
                learner.transform(X)
            continue
        result, scaled = learner.result_, learner.scaled_components_
        assert len(learner.data_.X) == len(X)
        assert_allclose(scaled.T @ scaled, result.W, atol=1e-9)
        assert learner.predict(X).shape == y.shape
        again = certify(learner.model_, learner.data_, result.W, threshold=result.threshold)
        assert again.objective == pytest.approx(result.objective)
    assert kept == sorted(kept)
    assert (kept[0], kept[-1]) == (False, True)


def test_a_later_interrupt_never_leaves_a_worse_point():
    whole = GSML(solver="interior_point", n_rounds=1)
    calls, objectives = calls_of(lambda: whole.fit(X, y)), []
    for moment in np.linspace(calls.index("solve") + 1, len(calls) - 1, 6).astype(int):
        learner = clone(whole)
        interrupted(learner.fit, moment)
        objectives.append(learner.result_.objective)
    assert (np.diff(objectives) <= 1e-3 * objectives[-1]).all()
    assert objectives[-1] == whole.result_.objective


def test_a_round_that_has_barely_begun_does_not_replace_the_one_before():
    wide, classes = four_classes(16, 20, random_state=0)  # its rounds start from W = 0
    whole = GSML()
    calls = calls_of(lambda: whole.fit(wide, classes))
    for moment in np.flatnonzero(np.array(calls) == "solve")[1:]:
        learner = GSML()
        with ctrl_c_at(moment), pytest.raises(KeyboardInterrupt):
            learner.fit(wide, classes)
        assert learner.result_.gap <= 2e-2


def test_cross_validation_stops():
    with ctrl_c_at("solve"), pytest.raises(KeyboardInterrupt):
        cross_val_score(LMNN(), X, y, cv=StratifiedKFold(2))


@pytest.mark.parametrize("past", ["none", "settling", "settled", "fit"])
def test_a_stream_takes_a_batch_whole_or_not_at_all(past):
    stream = COMID(record=True, max_iter=2)
    if past != "none":
        begin = stream.fit if past == "fit" else stream.partial_fit
        begin(*four_classes(220 if past == "settled" else 40, 1, random_state=1))
    stored = pickle.dumps(stream)
    whole = pickle.loads(stored).partial_fit(X, y)
    count, expected = whole.n_pairs_seen_, whole.partial_fit(X, y)
    copies = [pickle.loads(stored) for _ in range(2)]
    for moment in spread(calls_of(lambda: copies.pop().partial_fit(X, y)), 6):
        stream = pickle.loads(stored)
        interrupted(stream.partial_fit, moment)
        if getattr(stream, "n_pairs_seen_", 0) != count:
            stream.partial_fit(X, y)
        assert_array_equal(stream.partial_fit(X, y).components_, expected.components_)
        assert len(stream.batch_problem()[1]) == expected.n_pairs_seen_
