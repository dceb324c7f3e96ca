import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, fbeta_score, recall_score, roc_auc_score
from sklearn.model_selection import KFold, cross_val_predict, cross_val_score
from sklearn.neighbors import KNeighborsClassifier

from gsml_sdp import GSML, PairwiseSVM, Triplets
from gsml_sdp.estimators.thresholds import best_threshold
from gsml_sdp.synthetic import four_classes

X, y = four_classes(40, 2, random_state=0)
TRIPLETS = Triplets.random(X, y, 150, random_state=0)
PAIRS = TRIPLETS.to_pairs()


@pytest.fixture(scope="module")
def fitted():
    return GSML().fit(X, y)


@pytest.mark.parametrize(("kind", "data"), [(GSML, TRIPLETS), (PairwiseSVM, PAIRS), (GSML, PAIRS)])
def test_every_form_of_tuples_poses_the_same_problem(kind, data):
    labels = getattr(data, "labels", None)
    names = np.char.add("p", data.indices.astype(str))
    fits = [
        kind(tol=1e-6).fit(data),
        kind(tol=1e-6).fit(X[data.indices], labels),
        kind(tol=1e-6, preprocessor=X).fit(data.indices, labels),
        kind(tol=1e-6, preprocessor=lambda keys: X[[int(key[1:]) for key in keys]]).fit(
            names, labels
        ),
    ]
    for fit, tuples in zip(fits, [data, X[data.indices], data.indices, names], strict=True):
        assert fit.result_.objective == pytest.approx(fits[0].result_.objective, rel=1e-5)
        assert fit.score(tuples, labels) > 0.98
        assert np.mean(fit.predict(tuples) == (1 if labels is None else labels)) > 0.95


def test_indices_of_points_and_cross_validation_of_pairs():
    learner = GSML(preprocessor=X).fit(np.arange(40), y)
    np.testing.assert_array_equal(learner.transform([3, 1]), learner.transform(X[[3, 1]]))
    shuffled = np.random.default_rng(0).permutation(len(PAIRS))
    scores = cross_val_score(
        PairwiseSVM(preprocessor=X), PAIRS.indices[shuffled], PAIRS.labels[shuffled], cv=2
    )
    assert scores.min() > 0.95


def test_all_methods_use_the_mahalanobis_matrix(fitted):
    M, u = fitted.get_mahalanobis_matrix(), PAIRS.differences()
    distances, pairs = np.sqrt(np.einsum("ti,ij,tj->t", u, M, u)), X[PAIRS.indices]
    np.testing.assert_allclose(fitted.transform(X), X @ fitted.components_.T)
    np.testing.assert_allclose(fitted.pair_distance(pairs), distances)
    np.testing.assert_allclose(fitted.pair_score(pairs), -distances)
    np.testing.assert_allclose(fitted.decision_function(pairs), -distances)
    np.testing.assert_allclose(
        fitted.decision_function(X[TRIPLETS.indices]), distances[150:] - distances[:150]
    )
    noisy = np.where(np.arange(300) % 7, PAIRS.labels, -PAIRS.labels)
    assert fitted.score(pairs, noisy) == pytest.approx(roc_auc_score(noisy, -distances), abs=1e-3)
    assert fitted.score(X[TRIPLETS.indices[:, [0, 2, 1]]]) < 0.02


def test_the_threshold_is_a_distance_and_inclusive(fitted):
    distances = fitted.pair_distance(PAIRS)
    predicted = fitted.set_threshold(distances[7]).predict(PAIRS)
    np.testing.assert_array_equal(predicted, np.where(distances <= distances[7], 1, -1))
    fitted.calibrate_threshold(X[PAIRS.indices], PAIRS.labels, strategy="max_tnr", min_rate=1)
    assert (fitted.predict(PAIRS)[:150] == 1).all()
    with pytest.raises(ValueError, match="real number"):
        fitted.set_threshold("near")
    with pytest.raises(ValueError, match="min_rate"):
        fitted.calibrate_threshold(PAIRS, strategy="max_tpr")


def test_points_get_the_vote_of_three_neighbours(fitted):
    new = np.random.default_rng(1).standard_normal((50, 4))
    reference = KNeighborsClassifier(3).fit(fitted.transform(X), y)
    shares = reference.predict_proba(fitted.transform(new))
    np.testing.assert_allclose(fitted.predict_proba(new), shares)
    clear = shares.max(axis=1) > 0.5
    np.testing.assert_array_equal(fitted.predict(new)[clear], shares.argmax(axis=1)[clear])
    for found, wanted in zip(
        fitted.kneighbors(new, 3), reference.kneighbors(fitted.transform(new)), strict=True
    ):
        np.testing.assert_allclose(found, wanted)


@given(
    st.lists(st.tuples(st.integers(0, 5), st.sampled_from([1, -1])), max_size=10),
    st.sampled_from(["accuracy", "f_beta", "max_tpr", "max_tnr"]),
    st.sampled_from([0.0, 0.5, 1.0]),
)
def test_no_other_threshold_does_better(pairs, strategy, rate):
    distances, labels = np.array([*pairs, (2, 1), (2, -1)]).T

    def merit(threshold):
        predicted = np.where(distances <= threshold, 1, -1)
        if strategy == "accuracy":
            return accuracy_score(labels, predicted)
        if strategy == "f_beta":
            return fbeta_score(labels, predicted, beta=2, zero_division=0)
        tpr, tnr = recall_score(labels, predicted, labels=[1, -1], average=None)
        wanted, bounded = (tpr, tnr) if strategy == "max_tpr" else (tnr, tpr)
        return wanted if bounded >= rate else -1

    found = best_threshold(distances.astype(float), labels, np.ones(len(labels)), strategy, rate, 2)
    assert merit(found) == pytest.approx(max(map(merit, range(-1, 6))))


def test_cross_val_predict_gives_decisions_on_pairs():
    folds = KFold(2, shuffle=True, random_state=0)
    decisions = cross_val_predict(
        PairwiseSVM(), X[PAIRS.indices], PAIRS.labels, cv=folds, method="decision_function"
    )
    assert roc_auc_score(PAIRS.labels, decisions) > 0.9
