import pickle
from functools import cache
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gsml_sdp import Pairs, Triplets, solve
from gsml_sdp.datasets import load_dataset, scale_features
from gsml_sdp.models import PairMarginModel
from gsml_sdp.parts.losses import LOSSES
from gsml_solvers.methods.mirror_descent import Stream
from gsml_solvers.operators.listed import Listed

DIVERGENCES = ["frobenius", "von_neumann", "burg"]
RHO = 0.01


@cache
def shuffled_pairs(name, count, scaling="zscore"):
    table = load_dataset(name)
    X = scale_features(table.X, scaling)
    pairs = Triplets.random(X, table.y, count // 2, random_state=0).to_pairs()
    order = np.random.default_rng(0).permutation(len(pairs))
    return Pairs(X, pairs.indices[order], pairs.labels[order])


def batch(pairs, rows=slice(None), scale=1.0):
    return Listed.of_pairs(scale * pairs.X, pairs.indices[rows], pairs.labels[rows])


def test_it_matches_a_plain_loop_with_a_full_decomposition_each_step():
    pairs, stream = shuffled_pairs("iris", 300), Stream(4, "frobenius", "logistic", RHO, 1e-3)
    M, mu, expected = np.zeros((4, 4)), 1.0, []
    for t, (u, y) in enumerate(zip(pairs.differences(), pairs.labels, strict=True), start=1):
        margin, eta = y * (mu - u @ M @ u), 1e-3 / np.sqrt(t)
        expected.append(np.logaddexp(0, -margin) + RHO * np.trace(M))
        alpha = y / (1 + np.exp(margin))
        values, vectors = np.linalg.eigh(M - eta * alpha * np.outer(u, u))
        M, mu = (vectors * (values - eta * RHO).clip(0)) @ vectors.T, max(mu + eta * alpha, 1)
    np.testing.assert_allclose(stream.update(batch(pairs)), expected, rtol=1e-10)
    np.testing.assert_allclose(stream.metric.matrix(), M, atol=1e-12)
    assert (stream.threshold, stream.cumulative_loss) == pytest.approx((mu, sum(expected)))
    assert stream.n_seen == 300


@given(
    divergence=st.sampled_from(DIVERGENCES),
    loss=st.sampled_from(sorted(LOSSES)),
    step_size=st.sampled_from([None, 0.05]),
    cuts=st.lists(st.integers(0, 200), max_size=5),
)
def test_neither_cuts_nor_pickling_change_anything(divergence, loss, step_size, cuts):
    comparisons = batch(shuffled_pairs("wine", 200))
    whole, cut = (Stream(13, divergence, loss, RHO, step_size) for _ in range(2))
    losses = []
    for rows in np.split(np.arange(200), sorted(cuts)):
        losses.extend(cut.update(comparisons.subset(rows)))
        cut = pickle.loads(pickle.dumps(cut))
    np.testing.assert_array_equal(losses, whole.update(comparisons))
    np.testing.assert_array_equal(cut.metric.factor, whole.metric.factor)
    assert (cut.threshold, cut.n_seen) == (whole.threshold, 200)


def test_memory_does_not_grow():
    stream, pairs = Stream(4, "burg"), shuffled_pairs("iris", 8000)
    stream.update(batch(pairs, slice(300)))
    size = len(pickle.dumps(stream))
    stream.update(batch(pairs))
    assert len(pickle.dumps(stream)) == size


@cache
def best_total_loss(loss, count):
    pairs = shuffled_pairs("iris", 32000)
    seen = Pairs(pairs.X, pairs.indices[:count], pairs.labels[:count])
    return solve(PairMarginModel(RHO * count, loss), seen, "interior_point", tol=1e-5).lower_bound


@pytest.mark.parametrize(("divergence", "loss"), list(product(DIVERGENCES, ["hinge", "logistic"])))
def test_average_regret_falls_as_one_over_root_t(divergence, loss):
    totals = Stream(4, divergence, loss, RHO).update(batch(shuffled_pairs("iris", 32000))).cumsum()
    counts = np.array([500, 4000, 32000])
    average = (
        totals[counts - 1] - [best_total_loss(loss, int(count)) for count in counts]
    ) / counts
    assert np.polyfit(np.log(counts), np.log(average), 1)[0] <= -0.5


@pytest.mark.parametrize("divergence", DIVERGENCES)
def test_the_default_step_follows_the_scale_of_the_data(divergence):
    pairs = shuffled_pairs("iris", 300)
    plain = Stream(4, divergence, rho=RHO).update(batch(pairs))
    tiny = Stream(4, divergence, rho=RHO * 1e-20).update(batch(pairs, scale=1e-10))
    np.testing.assert_allclose(tiny, plain, atol=1e-6)


@pytest.mark.parametrize("divergence", DIVERGENCES)
@pytest.mark.parametrize("scale", [1e-3, 1e2])
def test_it_recovers_from_an_unlucky_start(divergence, scale):
    """Identical points, then a pair far closer, or far more distant, than any other."""
    pairs, lucky, unlucky = (
        shuffled_pairs("iris", 8000),
        *(Stream(4, divergence, rho=RHO) for _ in range(2)),
    )
    unlucky.update(batch(pairs, slice(3), scale=0.0))
    unlucky.update(batch(pairs, slice(1), scale=scale))
    late = [stream.update(batch(pairs))[-2000:].mean() for stream in (lucky, unlucky)]
    assert late[1] < 1.1 * late[0]


@pytest.mark.parametrize(("divergence", "loss"), list(product(DIVERGENCES, LOSSES)))
@pytest.mark.parametrize("step_size", [None, 1e3])
def test_unscaled_data_leave_the_state_finite(divergence, loss, step_size):
    stream = Stream(30, divergence, loss, RHO, step_size)
    stream.update(batch(shuffled_pairs("breast", 300, "none")))
    assert stream.metric.is_finite()
    assert 1 <= stream.threshold < np.inf


@pytest.mark.parametrize("divergence", DIVERGENCES)
def test_triplets_teach_it_and_leave_the_threshold_alone(divergence):
    table = load_dataset("wine")
    data = Triplets.random(scale_features(table.X, "zscore"), table.y, 3000, random_state=0)
    stream, comparisons = (
        Stream(13, divergence, rho=RHO),
        Listed.of_triplets(data.X, data.indices),
    )
    stream.update(comparisons)
    assert np.mean(comparisons.margins(stream.metric) > 0) > 0.97
    assert stream.threshold == 1


@pytest.mark.parametrize(
    ("field", "value"),
    [("divergence", "kl"), ("loss", "huber"), ("rho", -1), ("step_size", 0)],
)
def test_bad_settings_are_named(field, value):
    with pytest.raises(ValueError, match=field):
        Stream(**{"dimension": 4, field: value})


def test_a_bad_batch_is_refused_whole():
    stream, pairs = Stream(4), shuffled_pairs("iris", 300)
    with pytest.raises(ValueError, match="13 features"):
        stream.update(batch(shuffled_pairs("wine", 200)))
    with pytest.raises(ValueError, match="finite"):
        stream.update(batch(pairs, scale=np.nan))
    assert stream.n_seen == 0
