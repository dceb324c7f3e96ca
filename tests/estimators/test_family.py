"""The four estimators with metric-learn's arguments, and GSML with other parts."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris, load_wine
from sklearn.model_selection import StratifiedKFold, cross_val_score

from gsml_sdp import (
    GSML,
    ITML,
    LSML,
    SCML,
    SDML,
    Quadruplets,
    SparseXing,
    Triplets,
    estimators,
    load_model,
    save_model,
    solve,
)
from gsml_sdp.cli import main
from gsml_sdp.models import GSMLModel, ITMLModel, LSMLModel, SCMLModel, SDMLModel
from gsml_sdp.parts import L1, LogDet
from learners import quick

X, y = load_iris(return_X_y=True)
TRIPLETS = Triplets.random(X, y, 120, 0)
PAIRS = TRIPLETS.to_pairs()
ROWS = np.column_stack([TRIPLETS.indices[:, :2], TRIPLETS.indices[::-1, ::2]])
PRIOR = np.eye(4) + 0.3
NOISY = np.hstack([X, np.random.default_rng(0).standard_normal((150, 16))])
FOUR = [ITML, SDML, LSML, SCML]


@pytest.mark.parametrize("kind", FOUR)
def test_the_defaults_work_on_raw_data(kind):
    folds = StratifiedKFold(3, shuffle=True, random_state=0)
    assert cross_val_score(kind(), *load_wine(return_X_y=True), cv=folds).mean() > 0.93


def test_arguments_have_metric_learns_meanings_in_the_units_of_X():
    weights, basis = np.linspace(1, 3, 120), np.random.default_rng(0).standard_normal((9, 4))
    itml = ITML(4.0, prior=PRIOR, tol=1e-9).fit(X[PAIRS.indices], PAIRS.labels, bounds=(1, 9))
    cases = [
        (itml, ITMLModel(0.25, PRIOR, (1, 9)), PAIRS),
        (
            LSML(prior=PRIOR, tol=1e-9).fit(X[ROWS], weights=weights),
            LSMLModel(weights.sum(), PRIOR),
            Quadruplets(X, ROWS, weights=weights),
        ),
        (SCML(0.01, basis, tol=1e-9).fit(TRIPLETS), SCMLModel(1.2, basis), TRIPLETS),
        (SDML(1e-4, 0.02, scale=None, tol=1e-9).fit(PAIRS), SDMLModel(0.02, 1e-4), PAIRS),
        (GSML(2.0, L=PRIOR, tol=1e-9).fit(TRIPLETS), GSMLModel(2.0, PRIOR), TRIPLETS),
    ]
    for learner, model, data in cases:
        expected = solve(model, data, tol=1e-9).W
        assert_allclose(learner.get_mahalanobis_matrix(), expected, atol=1e-3 * expected.max())
    assert (itml.gamma_, *itml.bounds_) == (4, 1, 9)


def test_named_priors_and_bases():
    flat = np.column_stack([X, np.ones(150)])
    learner = ITML(1e-9, prior="covariance").fit(TRIPLETS._on(flat))
    used = np.unique(X[TRIPLETS.indices.ravel()], axis=0)
    assert_allclose(learner.get_mahalanobis_matrix()[:4, :4], np.linalg.inv(np.cov(used.T)), 1e-3)
    assert LSML(prior="random").fit(X, y).result_.converged
    for basis in "lda", "triplet_diffs":
        assert SCML(basis=basis, n_basis=7).fit(X, y).model_.basis.shape == (7, 4)


def test_quadruplets_are_predicted_and_scored_in_every_form():
    learner = LSML(preprocessor=X).fit(ROWS)
    Z = learner.transform(X)[ROWS]
    lead = np.linalg.norm(Z[:, 2] - Z[:, 3], axis=1) - np.linalg.norm(Z[:, 0] - Z[:, 1], axis=1)
    for form in ROWS, X[ROWS], Quadruplets(X, ROWS):
        assert_allclose(learner.decision_function(form), lead, atol=1e-12)
        assert_array_equal(learner.predict(form), np.where(lead > 0, 1, -1))
        assert learner.score(form) == np.mean(lead > 0) > 0.85


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", estimators.__all__)
def test_every_estimator_learns_from_quadruplets(name):
    assert quick(name).fit(X[ROWS]).score(X[ROWS]) > 0.8


@pytest.mark.parametrize(
    "learner",
    [
        ITML(prior=PRIOR, bounds=(1, 9), n_components=2),
        SDML(center=True),
        LSML(class_weight={0: 1.0, 1: 2.0, 2: 1.0}),
        SCML(basis=PRIOR),
        GSML(cone="diagonal", n_rounds=1),
        GSML(penalty=LogDet() + 0.1 * L1(), loss="logistic", n_rounds=1, n_impostors=2),
    ],
    ids=lambda learner: type(learner).__name__,
)
def test_they_save_and_load(learner, tmp_path):
    save_model(learner.fit(X, y), tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    assert_array_equal(loaded.transform(X), learner.transform(X))
    assert_array_equal(loaded.get_support(), learner.get_support())
    assert (loaded.result_.gap, loaded.class_weight) == (learner.result_.gap, learner.class_weight)


@pytest.mark.parametrize("name", ["itml", "sdml", "lsml", "scml"])
def test_the_command_line_fits_them(name, capsys):
    assert main(["fit", "iris", "--model", name, "--json", "--no-evaluate"]) == 0
    assert json.loads(capsys.readouterr().out)["converged"]


@pytest.mark.parametrize(
    "learner",
    [GSML(penalty="group_sparse"), GSML(cone="diagonal"), SparseXing(diagonal=True)],
    ids=["group sparse", "diagonal", "Xing"],
)
def test_selection_keeps_the_petals_and_drops_the_noise(learner):
    kept = learner.fit(NOISY, y).get_support()
    assert learner.result_.converged
    assert kept[2:4].all()
    assert kept[4:].sum() <= 2
    assert_array_equal(learner.get_support(indices=True), np.flatnonzero(kept))
    assert_array_equal(learner.transform(NOISY * kept), learner.transform(NOISY))


@pytest.mark.parametrize("penalty", ["frobenius", "log_det", "group_sparse", "l1"])
def test_each_named_penalty_has_an_automatic_gamma(penalty):
    learner = GSML(penalty=penalty, loss="squared_hinge", n_impostors=2).fit(X, y)
    assert learner.result_.converged
    assert learner.score(X, y) > 0.95


def test_the_metric_stays_above_its_floor():
    for floor, matrix in (PRIOR, PRIOR), (0.5, np.diag(0.5 / X.var(axis=0))):
        excess = GSML(floor=floor).fit(X, y).get_mahalanobis_matrix() - matrix
        assert np.linalg.eigvalsh(excess)[0] == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize(
    ("learner", "message"),
    [
        (ITML(np.inf), "gamma must be finite and positive, not inf$"),
        (ITML(prior="pca"), "'covariance'"),
        (LSML(prior=np.eye(3)), "4 features"),
        (SDML(0.5), "A balance of"),
        (SCML(basis="lda"), "needs classes"),
        (SCML(basis=np.eye(3)), "4 columns"),
        (GSML(cone="symmetric"), "'diagonal'"),
        (GSML(penalty="l1", L=PRIOR), "L belongs to"),
        (GSML(loss="square"), "'hinge'"),
    ],
)
def test_bad_settings_are_named(learner, message):
    with pytest.raises(ValueError, match=message):
        learner.fit(TRIPLETS)
