import pickle

import numpy as np
import pytest

from gsml_sdp import COMID, Triplets, ZeroMetricWarning, solve
from gsml_sdp.synthetic import four_classes, rings

X, y = four_classes(1200, 4, random_state=0)
UNSEEN = Triplets.random(*four_classes(200, 4, random_state=1), 1000, random_state=0)
TRIPLETS = Triplets.random(X, y, 1200, random_state=0).indices
PAIRS, SIGNS = TRIPLETS[:, [0, 1, 0, 2]].reshape(-1, 2)[:1200], np.tile([1, -1], 600)
STREAMS = {"labels": (X, y), "triplets": (X[TRIPLETS],), "pairs": (X[PAIRS], SIGNS)}


def feed(learner, arrays, start=0, stop=1200, size=50):
    for first in range(start, stop, size):
        learner.partial_fit(*(array[first : first + size] for array in arrays))
    return learner


@pytest.mark.parametrize(
    ("kind", "divergence"), list(zip(STREAMS, ["frobenius", "von_neumann", "burg"], strict=True))
)
def test_a_stream_finds_the_informative_plane(kind, divergence):
    learner = feed(COMID(divergence=divergence), STREAMS[kind])
    assert learner.score(UNSEEN) > 0.97
    assert np.mean(learner.predict(UNSEEN.to_pairs()) == UNSEEN.to_pairs().labels) > 0.9
    assert learner.result_ is None


def test_batches_may_hold_one_class_or_one_row():
    order = np.argsort(y.reshape(-1, 40), axis=1, kind="stable") + np.arange(0, 1200, 40)[:, None]
    stream = X[order.ravel()], np.array(list("abcd"))[y[order.ravel()]]
    learner = feed(COMID(), stream, stop=10, size=1)
    assert learner.transform(X).shape[1] >= 1
    assert feed(learner, stream, start=10, size=10).score(UNSEEN) > 0.97


@pytest.mark.parametrize("pause", [50, 600])
@pytest.mark.parametrize("kind", STREAMS)
def test_pickling_changes_nothing(kind, pause):
    paused = pickle.loads(pickle.dumps(feed(COMID(), STREAMS[kind], stop=pause)))
    resumed, whole = feed(paused, STREAMS[kind], start=pause), feed(COMID(), STREAMS[kind])
    np.testing.assert_array_equal(resumed.components_, whole.components_)
    assert resumed.cumulative_loss_ == whole.cumulative_loss_


@pytest.mark.parametrize("kind", STREAMS)
def test_memory_does_not_grow(kind):
    learner = feed(COMID(divergence="burg"), STREAMS[kind], stop=300)
    early = len(pickle.dumps(learner))
    assert len(pickle.dumps(feed(learner, STREAMS[kind], start=300))) < early + 50


@pytest.mark.parametrize("loss", ["hinge", "logistic"])
def test_average_regret_falls_as_one_over_root_t(loss):
    learner = feed(COMID(loss=loss, record=True), STREAMS["labels"])
    counts, regret = learner.regret(3)
    assert counts[-1] == learner.n_pairs_seen_ == 2400
    assert 0 < regret[-1] / np.sqrt(counts[-1]) < regret[1] / np.sqrt(counts[1])
    optimum = solve(*learner.batch_problem(), "clarabel", tol=1e-5).objective
    assert regret[-1] == pytest.approx(learner.cumulative_loss_ - optimum, rel=1e-2)


def test_the_batch_problem_sums_the_streams_own_losses():
    learner = feed(COMID(rho=0.05, record=True, scale=None), STREAMS["pairs"], stop=100)
    W, mu, before = (
        learner.get_mahalanobis_matrix(),
        learner.threshold_**2,
        learner.cumulative_loss_,
    )

    def batch_objective():
        model, pairs = learner.batch_problem()
        return model.formulate(pairs).objective_at(W, mu)

    without = batch_objective()
    learner.partial_fit(X[PAIRS[100:101]], SIGNS[100:101])
    assert learner.cumulative_loss_ - before == pytest.approx(batch_objective() - without)


def test_a_stream_can_follow_a_fit_but_drops_its_certificate():
    learner = COMID(n_pairs=400).fit(X[:200], y[:200])
    assert (learner.result_.solver, learner.result_.converged) == ("primal_dual", True)
    learner.partial_fit(X[200:204], y[200:204])
    assert (learner.result_, learner.n_pairs_seen_) == (None, 408)
    assert learner.score(UNSEEN) > 0.97
    with pytest.raises(ValueError, match="record=True"):
        learner.regret()


def test_fit_can_take_the_posters_own_method():
    learner = COMID(solver="comid", n_pairs=200, tol=0.2).fit(X[:100], y[:100])
    assert learner.result_.solver == "comid"
    assert learner.score(UNSEEN) > 0.9


def test_a_stream_that_has_learned_nothing_says_so():
    with pytest.warns(ZeroMetricWarning, match="lacks dissimilar pairs"):
        COMID().partial_fit(X[y == 0], y[y == 0])


def test_a_kernel_stream_separates_rings():
    learner = feed(
        COMID(kernel="rbf", n_landmarks=60, divergence="burg"),
        rings(1200, random_state=0),
        size=100,
    )
    assert learner.score(Triplets.random(*rings(300, random_state=1), 1000, random_state=0)) > 0.9


def test_classes_may_be_passed_as_to_a_classifier():
    told = COMID().partial_fit(X[:50], y[:50], classes=np.unique(y))
    np.testing.assert_array_equal(told.components_, COMID().partial_fit(X[:50], y[:50]).components_)


def test_a_kernel_stream_may_open_with_one_point():
    learner = feed(COMID(kernel="rbf"), (X, y), stop=12, size=1)
    assert learner.rank_ > 0
    assert np.isfinite(learner.transform(X[:5])).all()


@pytest.mark.parametrize("settings", [{}, {"kernel": "rbf", "n_landmarks": 10}])
def test_a_batch_may_be_wholly_unlabelled(settings):
    learner, blank = COMID(unlabelled=-1, **settings), np.full(5, -1)
    assert learner.partial_fit(X[:5], blank).n_pairs_seen_ == 0
    before = learner.partial_fit(X[:200], y[:200]).components_
    np.testing.assert_array_equal(learner.partial_fit(X[:5], blank).components_, before)
    assert learner.n_pairs_seen_ == 400


def test_a_setting_changed_in_mid_stream_is_refused():
    learner = COMID().partial_fit(X[:200], y[:200]).set_params(loss="logistic")
    with pytest.raises(ValueError, match="loss cannot change"):
        learner.partial_fit(X[:5], y[:5])
