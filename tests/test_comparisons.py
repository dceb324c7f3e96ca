from collections import Counter
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

from gsml_sdp import Pairs, Triplets
from gsml_sdp.datasets import load_dataset, scale_features
from problems import blobs

X, Y = blobs(12, 3)


def test_random_triplets_follow_the_law_of_the_papers_rejection_sampler():
    y = np.array([0, 1, 0, 2, 0, 1, 0])
    valid = [t for t in permutations(range(7), 3) if y[t[0]] == y[t[1]] != y[t[2]]]
    counts = Counter(map(tuple, Triplets.random(X[:7], y, 20_000, 0).indices.tolist()))
    assert set(counts) == set(valid)
    assert chisquare(list(counts.values())).pvalue > 0.01


@given(st.integers(0, 10**6), st.integers(1, 4), st.integers(1, 12), st.booleans())
def test_nearest_triplets_match_brute_force(seed, n_targets, n_impostors, gridded):
    rng = np.random.default_rng(seed)
    points = rng.integers(3, size=(14, 2)) if gridded else rng.standard_normal((14, 2)) + 1e6
    y = np.concatenate([[0, 0, 1], rng.integers(5, size=11)])
    expected = []
    for i in range(14):
        order = np.argsort(np.square(points - points[i]).sum(axis=1), kind="stable")
        near = [j for j in order if j != i and y[j] == y[i]][:n_targets]
        far = [k for k in order if y[k] != y[i]][:n_impostors]
        expected += [[i, j, k] for j in near for k in far]
    assert Triplets.nearest(points, y, n_targets, n_impostors).indices.tolist() == expected


def test_ties_between_neighbours_do_not_depend_on_units():
    table = load_dataset("balance")
    first, second = (
        Triplets.nearest(scale_features(table.X * units, "zscore"), table.y).indices
        for units in (1.0, np.array([1e-6, 0.3, 7.0, 1e6]))
    )
    assert np.array_equal(first, second)


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["b", "c", "a"])[Y],
        [(-1, "x", 2.5)[code] for code in Y],
        [("tuple", code) for code in Y],
        pd.Series(Y - 1, dtype="category"),
        Y[:, None] * 0.5,
    ],
)
def test_samplers_take_any_labels_and_repeat_by_seed(labels):
    drawn = Triplets.random(X, labels, 30, random_state=4).indices
    assert np.array_equal(drawn, Triplets.random(X, Y, 30, random_state=4).indices)
    assert not np.array_equal(drawn, Triplets.random(X, Y, 30, random_state=5).indices)
    assert np.array_equal(Triplets.nearest(X, labels).indices, Triplets.nearest(X, Y).indices)


def test_all_impostors_are_nearest_with_no_limit():
    implicit, listed = Triplets.all_impostors(X, Y, 2), Triplets.nearest(X, Y, 2, len(X))
    assert len(implicit) == len(listed)
    assert sorted(implicit.to_triplets().indices.tolist()) == sorted(listed.indices.tolist())


def test_to_pairs():
    pairs = Triplets(X, [[0, 3, 1], [2, 5, 4]]).to_pairs()
    assert pairs.indices.tolist() == [[0, 3], [2, 5], [0, 1], [2, 4]]
    assert pairs.labels.tolist() == [1, 1, -1, -1]


@pytest.mark.parametrize("labels", [[1, -1], [1, 0], [True, False], [1.0, -1.0]])
def test_pair_labels_in_any_usual_coding(labels):
    assert Pairs(X, [[0, 3], [0, 1]], labels).labels.tolist() == [1, -1]


def test_later_changes_to_the_callers_arrays_do_not_reach_the_data():
    points = X.copy()
    data = Triplets(points, [[0, 3, 1]])
    points[:] = np.nan
    assert np.array_equal(data.X, X)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Triplets([[0, np.nan]] * 3, [[0, 1, 2]]), "NaN at row 0, column 1"),
        (lambda: Triplets([[np.inf]] * 3, [[0, 1, 2]]), "infinity"),
        (lambda: Triplets(X * 1e200, [[0, 1, 2]]), "overflow"),
        (lambda: Triplets(X * 1j, [[0, 1, 2]]), "complex"),
        (lambda: Triplets([["a"]], [[0, 0, 0]]), "real numbers"),
        (lambda: Triplets(X[0], [[0, 1, 2]]), "two-dimensional"),
        (lambda: Triplets(X, [[0, 1, 12]]), "12 in row 0 of indices is out of range"),
        (lambda: Triplets(X, [[0, 1, -1]]), "out of range"),
        (lambda: Triplets(X, [[0, 1, 2.5]]), "integers"),
        (lambda: Triplets(X, [[0, 1]]), r"shape \(T, 3\)"),
        (lambda: Triplets(X, []), "no constraints"),
        (lambda: Triplets.random(X, np.ones(12)), "one class"),
        (lambda: Triplets.nearest(X, np.arange(12)), "two members"),
        (lambda: Triplets.random(X, Y[:5]), "one label for each"),
        (lambda: Triplets.random(X, [None, *Y[1:]]), "missing label"),
        (lambda: Triplets.random(X, Y, 0), "n must be"),
        (lambda: Pairs(X, [[0, 1]] * 2, [1, 2]), "pair labels"),
        (lambda: Pairs(X, [[0, 1]] * 3, [1, 0, -1]), "pair labels"),
        (lambda: Pairs(X, [[0, 1]], [1, 1]), "one entry a pair"),
    ],
)
def test_bad_input_is_refused_by_name(make, cause):
    with pytest.raises(ValueError, match=cause):
        make()
