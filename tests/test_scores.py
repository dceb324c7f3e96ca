import tracemalloc
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_matrix
from sklearn.datasets import load_wine
from sklearn.model_selection import StratifiedKFold, cross_validate
from sklearn.preprocessing import StandardScaler

from gsml_sdp import scores
from gsml_sdp.scores import map_at_r, precision_at_1


def by_definition(X, y):
    """In whole numbers, with a tie's wrong answers first."""
    firsts, averages = [], []
    for i, label in enumerate(y):
        others = [(((X[i] - X[j]) ** 2).sum(), y[j] == label) for j in range(len(y)) if j != i]
        hits = [bool(right) for _, right in sorted(others)]
        if R := sum(hits):
            firsts.append(hits[0])
            averages.append(
                sum(Fraction(sum(hits[: k + 1]), k + 1) * hits[k] for k in range(R)) / R
            )
    return np.mean(firsts), float(np.mean(averages))


@given(st.integers(0, 10**6), st.sampled_from([1, 2, 4, 100]), st.sampled_from([1e-9, 0.1, 1e9]))
def test_they_are_the_definitions_with_ties_and_lone_points(seed, levels, unit):
    rng = np.random.default_rng(seed)
    X, y = rng.integers(levels, size=(25, 2)), np.r_[9, rng.integers(4, size=24)]
    for points in (X * unit, X + 1e12, csr_matrix(X * unit)):
        assert (precision_at_1(points, y), map_at_r(points, y)) == pytest.approx(
            by_definition(X, y)
        )


def test_memory_does_not_grow_with_the_square():
    rng = np.random.default_rng(0)
    y = np.arange(4000) % 100
    X = rng.random((4000, 1)) + 3 * y[:, None]
    tracemalloc.start()
    try:
        assert map_at_r(X, y) == pytest.approx(1)
        assert tracemalloc.get_traced_memory()[1] < 8 * len(y) ** 2 / 3
    finally:
        tracemalloc.stop()


def test_the_scorers_score_the_transformed_test_rows():
    X, y = load_wine(return_X_y=True)
    both = {"first": scores.precision_at_1_scorer, "map": scores.map_at_r_scorer}
    found = cross_validate(StandardScaler(), X, y, cv=StratifiedKFold(2), scoring=both)
    train, test = next(StratifiedKFold(2).split(X, y))
    expected = by_definition(StandardScaler().fit(X[train]).transform(X[test]), y[test])
    assert (found["test_first"][0], found["test_map"][0]) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("X", "y", "cause"),
    [
        (np.eye(3), [0, 1, 2], "two members"),
        (np.eye(3), [0, 1], "one label for each"),
        (np.full((3, 1), np.nan), [0, 0, 1], "NaN"),
        (csr_matrix(np.full((3, 1), np.nan)), [0, 0, 1], "NaN"),
    ],
)
def test_mistakes_are_named(X, y, cause):
    with pytest.raises(ValueError, match=cause):
        map_at_r(X, y)
