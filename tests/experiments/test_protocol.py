from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import mahalanobis

from gsml_sdp import Triplets, solve_path
from gsml_sdp.datasets import load_dataset
from gsml_sdp.experiments.paper import protocol
from gsml_sdp.experiments.paper.protocol import METHODS, Protocol, score_split, triplet_accuracy

SMALL = Protocol(train_triplets=90, test_triplets=200, gammas=(0.1, 1.0))
IRIS, WINE = load_dataset("iris"), load_dataset("wine")


def test_accuracy_counts_the_triplets_in_order():
    triplets, W = Triplets.random(WINE.X, WINE.y, 200, 0), np.linalg.inv(np.cov(WINE.X.T))
    right = [mahalanobis(i, j, W) < mahalanobis(i, k, W) for i, j, k in WINE.X[triplets.indices]]
    assert triplet_accuracy(W, triplets) == pytest.approx(100 * np.mean(right))


def test_a_tie_is_wrong_even_if_rounding_breaks_it():
    triplets = Triplets([[0.2], [0.3], [0.1]], [[0, 1, 2], [0, 2, 1]])
    assert (
        triplet_accuracy(np.eye(1), triplets) == triplet_accuracy(np.zeros((1, 1)), triplets) == 0
    )


@pytest.mark.parametrize("method", [method for method in METHODS if method != "euclidean"])
def test_each_method_sees_through_noise(method):
    random, y = np.random.default_rng(0), np.arange(200) % 2
    X = np.column_stack([y + 0.05 * random.normal(size=200), random.integers(2, size=(200, 5))])
    learned, plain = (score_split(X, y, name, 0, SMALL) for name in (method, "euclidean"))
    assert learned["accuracy"] > 98 > 85 > plain["accuracy"]
    assert learned["dimensions"] < plain["dimensions"] == 6
    assert (learned["solves"], learned["short"]) == (7, 0)


def test_gamma_is_chosen_by_held_out_accuracy():
    with_zero_metric = replace(SMALL, gammas=(1.0, 1e6))
    assert score_split(IRIS.X, IRIS.y, "gsml", 0, with_zero_metric)["gamma"] == 1.0


def test_nothing_learns_from_the_points_that_score_it(monkeypatch):
    drawn, draw = [], Triplets.random

    def spy(X, *rest):
        drawn.append(X)
        return draw(X, *rest)

    monkeypatch.setattr(Triplets, "random", spy)
    score_split(WINE.X, WINE.y, "xing", 0, SMALL)
    test, train, *folds = (set(map(tuple, X)) for X in drawn)
    assert (len(test), len(train), len(folds)) == (27, 151, 6)
    assert not test & train
    assert np.ptp(drawn[1], axis=0) == pytest.approx(1)
    for kept, held in zip(folds[::2], folds[1::2], strict=True):
        assert kept | held == train
        assert not kept & held


def test_solves_that_stop_short_are_counted(monkeypatch):
    monkeypatch.setattr(protocol, "path_or_stop", lambda *a, **k: solve_path(*a, **k, max_iter=1))
    score = score_split(IRIS.X, IRIS.y, "gsml", 0, SMALL)
    assert score["short"] == score["solves"] == 7
    assert score["gap"] > SMALL.tol
