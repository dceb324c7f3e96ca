"""The vote: ties are shared, and neither the rows' order nor the classes' names play a part."""

from dataclasses import replace
from fractions import Fraction
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from gsml_sdp import GSML, LMNN, AutoMetric, estimators
from gsml_sdp.estimators.rows import Rows
from learners import quick

SEEDS = st.integers(0, 10**6)
RANDOM = np.random.default_rng(0)
GRID, QUERIES = RANDOM.integers(0, 3, (2, 60, 3)).astype(float)
CLASSES = (GRID[:, 0].astype(int) + (RANDOM.random(60) < 0.3)) % 3


@cache
def fitted(name):
    return quick(name).fit(GRID, CLASSES)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", estimators.__all__)
@settings(max_examples=3)
@given(SEEDS)
def test_permuting_rows_and_renaming_classes_changes_no_vote(name, seed):
    rng, learner = np.random.default_rng(seed), fitted(name)
    order, names = rng.permutation(60), rng.permutation(["ash", "elm", "oak"])
    other = learner.metric_.with_rows(GRID[order], names[CLASSES[order]])
    assert_array_equal(other.predict(QUERIES), names[learner.predict(QUERIES)])
    assert_allclose(other.vote(QUERIES), learner.predict_proba(QUERIES)[:, np.argsort(names)])


def exact_shares(points, classes, query, count):
    squares = np.square(points - query).sum(axis=1)
    last = np.sort(squares)[:count][-1]
    seats = min(count, len(points))
    part = Fraction(int(seats - np.sum(squares < last)), int(np.sum(squares == last)))
    ballots = np.where(squares < last, 1, np.where(squares == last, part, 0))
    return [float(ballots[classes == name].sum() / seats) for name in np.unique(classes)]


@given(SEEDS, st.integers(2, 60), st.integers(1, 7), st.sampled_from([1, 3, 20]))
def test_the_shares_are_those_of_exact_arithmetic(seed, n, count, width):
    rng = np.random.default_rng(seed)
    points, queries = (rng.integers(0, 3, (size, width)) for size in (n, 6))
    classes, turn = rng.integers(0, 3, n), np.linalg.qr(rng.normal(size=(width, width)))[0]
    expected = [exact_shares(points, classes, query, count) for query in queries]
    rows = Rows((points + 0.1) @ turn, classes)
    assert_allclose(rows.vote((queries + 0.1) @ turn, count), expected, atol=1e-12)
    assert_allclose(
        replace(rows, points=sparse.csr_array(1.0 * points)).vote(1.0 * queries, count),
        expected,
        atol=1e-12,
    )
    if np.sum(classes == classes[0]) > 1:
        alone = exact_shares(points[1:], classes[1:], points[0], count)
        assert_allclose(rows.vote(None, count)[0], alone, atol=1e-12)


@pytest.mark.parametrize("names", ["abc", "cba", "bca"])
def test_the_nearer_neighbour_settles_a_tie_of_classes(names):
    rows = Rows(np.array([[1.0], [2.0], [3.0]]), np.array(list(names)))
    winners = rows.classes[rows.vote(np.array([[0.0], [2.1], [9.0]])).argmax(axis=1)]
    assert "".join(winners) == names


@pytest.mark.parametrize("learner", [LMNN(), GSML(), AutoMetric(cv=2, n_rounds=1)], ids=repr)
def test_a_table_of_few_distinct_rows_scores_the_same_in_any_order(learner):
    rng = np.random.default_rng(0)
    X, new = rng.integers(0, 2, (2, 600, 3)).astype(float)
    y = (rng.random(600) < 0.2 + 0.6 * X[:, 0]).astype(int)
    for order in np.arange(600), np.argsort(y):
        assert_array_equal(learner.fit(X[order], y[order]).predict(new), new[:, 0])
    assert_allclose(learner.predict_proba(new)[:, 1], 0.2 + 0.6 * new[:, 0], atol=0.15)


def test_a_vote_needs_classes_and_a_whole_number_of_voters():
    with pytest.raises(ValueError, match="number of neighbours must be"):
        fitted("GSML").metric_.vote(GRID, 2.5)
    regressor = quick("GSML").set_params(target="continuous").fit(GRID, GRID.sum(axis=1))
    with pytest.raises(ValueError, match="no classes to vote for"):
        regressor.metric_.vote(GRID)
