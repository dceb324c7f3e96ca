import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs
from sklearn.neighbors import KNeighborsClassifier

from gsml_sdp import COMID, GSML, GSMLCV, LMNN, Triplets, estimators, gamma_max, solve
from gsml_sdp.datasets import load_dataset
from gsml_sdp.experiments.benchmark.learning import classifying
from gsml_sdp.kernels import KernelMap
from gsml_sdp.synthetic import four_classes, rings

X, y = four_classes(40, 2, random_state=0)


@pytest.mark.parametrize(
    "name", ["GSML", "LMNN", "PairwiseSVM", "SparseXing", "SparseRCA", "SML", "COMID"]
)
def test_the_certificate_holds_for_the_metric_in_use(name):
    learner = getattr(estimators, name)()
    points = X[:20] * [1, 10, 100, 1000] + 5
    learner.set_params(**{"n_pairs": 100} if hasattr(learner, "n_pairs") else {}).fit(
        points, y[:20]
    )
    np.testing.assert_allclose(
        learner.data_.X, (points - points.mean(0)) / points.std(0), atol=1e-8
    )
    W = learner.get_mahalanobis_matrix() * np.outer(points.std(0), points.std(0))
    program, result = learner.model_.formulate(learner.data_), learner.result_
    assert program.objective_at(W, result.threshold) == pytest.approx(result.objective, rel=1e-6)
    optimum = program.problem.solve("CLARABEL")
    assert result.lower_bound * (1 - 1e-5) <= optimum <= result.objective * (1 + 1e-5)
    assert result.converged


def test_auto_gamma_is_a_share_of_gamma_max():
    learner = GSML().fit(X, y)
    assert learner.gamma_ == pytest.approx(0.003 * gamma_max(learner.model_, learner.data_))


def test_lmnn_minimises_the_weighted_pull_and_push():
    learner = LMNN(n_neighbors=2, regularization=0.2, scale=None, tol=1e-6).fit(X, y)
    same = y[:, None] == y
    targets = np.argsort(np.where(same, cdist(X, X), np.inf), axis=1)[:, 1:3]
    squared = cdist(*[learner.transform(X)] * 2, "sqeuclidean")
    pull = np.take_along_axis(squared, targets, axis=1)
    push = np.maximum(1 + pull[:, :, None] - squared[:, None, :], 0) * ~same[:, None, :]
    expected = 0.2 * pull.sum() + 0.8 * push.sum()
    assert 0.8 * learner.result_.objective == pytest.approx(expected, rel=1e-4)


def test_n_components_cuts_to_the_strongest_directions_or_pads():
    full = GSML().fit(X, y)
    assert 1 < full.rank_ < 4
    np.testing.assert_array_equal(GSML(n_components=1).fit(X, y).components_, full.components_[:1])
    padded = GSML(n_components=4).fit(X, y)
    assert padded.transform(X).shape == (40, 4)
    assert padded.rank_ == np.linalg.matrix_rank(padded.components_) == full.rank_


def test_finding_neighbours_again_helps_where_euclid_misleads():
    balance = load_dataset("balance")
    rows = np.random.default_rng(0).permutation(625)
    train, test = ((balance.X[part], balance.y[part]) for part in (rows[:300], rows[300:]))
    assert GSML().fit(*train).score(*test) > GSML(n_rounds=1).fit(*train).score(*test)


def test_a_round_that_loses_accuracy_is_undone():
    balance = load_dataset("balance")
    rows = np.random.default_rng(0).permutation(625)[:300]
    train = balance.X[rows], balance.y[rows]
    first = GSML(n_rounds=1).fit(*train)
    gamma = 0.5 * gamma_max(first.model_, first.data_)  # so large that a metric hides impostors
    once, thrice = (GSML(gamma, n_rounds=n).fit(*train).score(balance.X, balance.y) for n in (1, 3))
    assert thrice > once - 0.02


def test_the_protocol_shows_a_gain_on_wine():
    assert classifying("wine", "GSML")["score"] > classifying("wine", "Euclidean")["score"] + 1


@pytest.mark.filterwarnings("ignore::gsml_sdp.ConvergenceWarning")
@pytest.mark.parametrize(
    "learner",
    [GSML(n_rounds=1), GSML(n_landmarks=120, n_rounds=1), COMID(n_landmarks=80, n_pairs=600)],
    ids=["kernel PCA", "Nystroem", "COMID"],
)
def test_a_kernel_separates_rings_in_noise(learner):
    """Judged on random triplets, as nearest neighbours alone can follow a ring without one."""
    train, test = rings(200, random_state=0), rings(400, random_state=1)
    unseen = Triplets.random(*test, 2000, random_state=0)
    assert learner.fit(*train).score(unseen) < 0.65
    assert learner.set_params(kernel="rbf").fit(*train).score(unseen) > 0.85
    assert learner.score(*test) > 0.95


@pytest.mark.parametrize("n_landmarks", [None, 39])
def test_kernel_coordinates_keep_the_kernels_distances(n_landmarks):
    mapping = KernelMap.fit(X, "rbf", {"gamma": 0.3}, n_landmarks=n_landmarks)
    images = mapping.transform(mapping.landmarks)
    gram = np.exp(-0.3 * cdist(mapping.landmarks, mapping.landmarks, "sqeuclidean"))
    np.testing.assert_allclose(cdist(images, images, "sqeuclidean"), 2 - 2 * gram, atol=1e-8)


def test_cross_validation_passes_over_a_gamma_that_is_too_large():
    learner = GSMLCV([0.01, 0.999, 0.003], cv=3).fit(X, y)
    assert learner.cv_scores_.shape == (3, 3)
    assert learner.gamma_ in learner.gammas_[1:]
    assert learner.result_ is learner.path_[list(learner.gammas_).index(learner.gamma_)]
    exact = solve(learner.model_, learner.data_)
    assert learner.result_.objective == pytest.approx(exact.objective, rel=2e-3)


def test_without_a_usable_fold_gamma_is_the_one_nearest_the_default():
    with pytest.warns(UserWarning, match="too few data to cross-validate"):
        learner = GSMLCV([0.1, 0.002, 1e-4]).fit(np.array([[[0.0], [1.0], [3.0]]]))
    assert learner.gamma_ == learner.gammas_[1]


@pytest.mark.parametrize("rows", [105, 115, 150])
def test_lmnn_does_not_memorise_a_table_that_is_about_square(rows):
    X, y = make_blobs(1110, 100, centers=10, cluster_std=10, random_state=0)
    euclid = KNeighborsClassifier(3).fit(X[:rows], y[:rows]).score(X[rows:], y[rows:])
    assert LMNN().fit(X[:rows], y[:rows]).score(X[rows:], y[rows:]) >= euclid - 0.02
