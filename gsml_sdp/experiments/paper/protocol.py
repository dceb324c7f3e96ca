"""One cell of the experiment: one method on one split of one data set."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.model_selection import StratifiedKFold

from gsml_sdp.checks import Array
from gsml_sdp.comparisons import Triplets
from gsml_sdp.datasets import scale_features
from gsml_sdp.errors import ConvergenceWarning, quietly
from gsml_sdp.result import Result
from gsml_sdp.solving.catalogue import MODELS
from gsml_sdp.solving.stopping import path_or_stop
from gsml_sdp.validation.sweeps.cache import Figures

# From the name on the command line to the name in the report.
METHODS = {
    "gsml": "GSML",
    "sml": "SML",
    "xing-root": "Xing",
    "xing": "Xing (squared)",
    "lmnn": "LMNN",
    "euclidean": "Euclidean",
}

_TIE = 1e-9  # Distances this close are equal but for rounding.


@dataclass(frozen=True)
class Protocol:
    """The first four settings are the paper's; it leaves the others open."""

    test_share: float = 0.15
    train_triplets: int = 1500
    test_triplets: int = 1000
    gammas: tuple[float, ...] = (1e-4, 1e-3, 1e-2, 1e-1, 1.0, 10.0, 100.0)
    scaling: str = "minmax"
    folds: int = 3
    tol: float = 1e-6
    cv_tol: float = 1e-3
    seed: int = 0


def score_split(X: Array, y: np.ndarray, method: str, split: int, protocol: Protocol) -> Figures:
    """Choose gamma and learn on the training part, then score on the test part.

    The draws depend on the seed and `split` alone, so every method meets the same triplets.
    `accuracy` is in per cent. `dimensions` is W's rank, or for SML the features that it keeps.
    `gap` is the final solve's; `short` counts those of all `solves` that missed their tolerance.
    """
    random = np.random.default_rng([protocol.seed, split])
    test, train = np.split(random.permutation(len(X)), [round(protocol.test_share * len(X))])
    X = scale_features(X, protocol.scaling, reference=X[train])
    testing = Triplets.random(X[test], y[test], protocol.test_triplets, random)
    if method == "euclidean":
        return {
            "accuracy": triplet_accuracy(np.eye(X.shape[1]), testing),
            "dimensions": X.shape[1],
            "gamma": None,
            "gap": None,
            "solves": 0,
            "short": 0,
        }
    training = Triplets.random(X[train], y[train], protocol.train_triplets, random)
    gamma, trials = _cross_validate(X[train], y[train], method, protocol, random)
    (final,) = _solve(method, training, [gamma], protocol.tol)
    return {
        "accuracy": triplet_accuracy(final.W, testing),
        "dimensions": int(np.count_nonzero(np.diag(final.W))) if method == "sml" else final.rank,
        "gamma": gamma,
        "gap": float(final.gap),
        "solves": len(trials) + 1,
        "short": sum(not result.converged for result in [*trials, final]),
    }


def triplet_accuracy(W: Array, triplets: Triplets) -> float:
    """The percentage of triplets with x_ij'W x_ij < x_ik'W x_ik. A tie counts as wrong."""
    near, far = (np.sum(u @ W * u, axis=1) for u in triplets.differences())
    return 100 * int(np.sum(near < far * (1 - _TIE))) / len(triplets)


def _cross_validate(
    X: Array, y: np.ndarray, method: str, protocol: Protocol, random: np.random.Generator
) -> tuple[float, list[Result]]:
    """The gamma with the best mean accuracy, the largest on a tie, and the solves that found it.

    Folds divide the points, for triplets that share a point are not independent. A fold learns
    from its share of the triplets, with gamma scaled alike to keep its weight against the loss.
    """
    share = 1 - 1 / protocol.folds
    gammas = np.sort(protocol.gammas)[::-1]
    folds = StratifiedKFold(protocol.folds, shuffle=True, random_state=random.integers(2**31))
    totals, trials = np.zeros(len(gammas)), []
    for kept, held in folds.split(X, y):
        training = Triplets.random(X[kept], y[kept], round(share * protocol.train_triplets), random)
        validation = Triplets.random(X[held], y[held], protocol.test_triplets, random)
        path = _solve(method, training, list(share * gammas), protocol.cv_tol)
        totals += [triplet_accuracy(result.W, validation) for result in path]
        trials += path
    return float(gammas[np.argmax(totals.round(9))]), trials


def _solve(method: str, triplets: Triplets, gammas: Sequence[float], tol: float) -> list[Result]:
    with quietly(ConvergenceWarning):  # They are counted instead.
        return list(path_or_stop(MODELS[method](1.0), triplets, gammas, tol=tol))
