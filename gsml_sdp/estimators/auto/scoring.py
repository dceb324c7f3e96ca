"""The folds, and a mark for each held-out row, so that candidates can be compared row by row."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from gsml_sdp.checks import Array, Indices
from gsml_sdp.estimators.held_out import point_folds, training_part
from gsml_sdp.estimators.inputs import Labelled, Supervision, with_points
from gsml_sdp.estimators.neighbours import local_means, votes
from gsml_sdp.scores import by_query
from gsml_solvers.threads import one_at_a_time

SCORINGS = {
    "accuracy": "3-NN accuracy",
    "balanced_accuracy": "3-NN balanced accuracy",
    "retrieval": "MAP@R",
    "r2": "10-NN R^2",
}
_ENOUGH_ROWS = 1500  # held out; further folds would seldom change the choice


class Fold(NamedTuple):
    """Rows to learn from and rows held out. `marked` are the held-out rows or tuples marked."""

    train: Indices
    test: Indices
    marked: Indices


@dataclass(frozen=True, eq=False)
class Examiner:
    """Marks metrics on the held-out part of `given`."""

    given: Supervision
    scoring: str
    new_classes: bool

    @property
    def measure(self) -> str:
        if not isinstance(self.given, Labelled):
            return "triplet accuracy"
        return SCORINGS[self.scoring] + " on new classes" * self.new_classes

    def folds(self, cv: int | Iterable[tuple[Indices, Indices]], seed: Any) -> list[Fold]:
        """Of so many splits, or of those given, the ones with enough to learn from and to mark."""
        folds: list[Fold] = []
        for train, test in self._splits(cv, seed) if isinstance(cv, int) else cv:
            part = training_part(self.given, train)
            if part is None or not np.ptp(part.X, axis=0).any():
                continue
            if len(marked := self._marked(np.asarray(test))):
                folds.append(Fold(np.asarray(train), np.asarray(test), marked))
            if isinstance(cv, int) and sum(len(fold.test) for fold in folds) >= _ENOUGH_ROWS:
                break
        return folds

    def marks(self, fold: Fold, components: Array) -> Array:
        """(2, marked): what averages to the score, and a second view that varies less by chance.

        That is the right class's share of the vote beside accuracy, and precision at 1 beside
        MAP@R, so that neither the top of the list nor its depth is given up for the other.
        """
        given, (train, test, marked) = self.given, fold
        points = given.X @ components.T if len(components) else np.zeros((len(given.X), 1))
        if not isinstance(given, Labelled):
            near, far = np.square(with_points(given, points).differences()).sum(axis=-1)[:, marked]
            return np.array([near < far] * 2, dtype=float)
        weights = np.ones(len(points)) if given.weights is None else given.weights
        if given.continuous:
            y = given.y - np.average(given.y, weights=weights)
            y /= np.abs(y).max()
            errors = y[test] - local_means(points[train], y[train], points[test], weights[train])
            return np.array([1 - errors**2 / np.average(y**2, weights=weights)] * 2)
        classes, kept = given.classes(), np.isin(test, marked)
        if self.scoring == "retrieval":
            return by_query(points[test], classes[test])[::-1, kept]
        voters, queries = (test, None) if self.new_classes else (train, points[test])
        shares = votes(points[voters], classes[voters], queries, weights[voters])[kept]
        right = np.arange(shares.shape[1]) == classes[marked, None]
        return np.array([shares.argmax(axis=1) == classes[marked], (shares * right).sum(axis=1)])

    def weights(self) -> Array:
        """How much each row or tuple counts."""
        given = self.given
        weights = np.ones(len(given.X)) if given.weights is None else given.weights
        if isinstance(given, Labelled) and self.scoring == "balanced_accuracy":
            return weights / np.bincount(classes := given.classes(), weights)[classes]
        return weights

    def units(self) -> Indices:
        """Rows of one unit are held out together, and do not err independently."""
        given = self.given
        if not isinstance(given, Labelled):
            return given.indices[:, 0]
        if self.new_classes:
            return given.classes()
        return np.arange(len(given.X)) if given.groups is None else given.groups

    def _splits(self, count: int, seed: Any) -> list[tuple[Indices, Indices]]:
        given = self.given
        if isinstance(given, Labelled) and self.new_classes:
            given = replace(given, groups=(classes := given.classes()))
            if (n_classes := classes.max() + 1) < 4:
                raise ValueError(f"new_classes needs 4 classes, to hold out 2; y has {n_classes}")
            count = min(count, int(n_classes) // 2)
        elif isinstance(given, Labelled) and self.scoring == "retrieval":
            sizes = np.bincount(classes := given.classes())[classes]
            count = min(count, max(2, int(np.median(sizes)) // 2))  # for held-out classmates
        with one_at_a_time:
            return list(point_folds(given, count, seed))

    def _marked(self, test: Indices) -> Indices:
        given = self.given
        if not isinstance(given, Labelled):
            return np.flatnonzero(np.isin(given.indices[:, 0], test) & (given.weights > 0))
        if not (self.new_classes or self.scoring == "retrieval"):
            return test
        classes = given.classes()[test]
        return test[np.bincount(classes)[classes] > 1]
