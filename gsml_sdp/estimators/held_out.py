"""The one fold loop: which rows a fit may see, and a mark for each row that it has not."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array, issparse
from scipy.sparse.csgraph import connected_components
from sklearn.model_selection import check_cv
from sklearn.utils import check_random_state

from gsml_sdp import checks
from gsml_sdp.checks import Array, Indices, Points
from gsml_sdp.comparisons import Pairs
from gsml_sdp.estimators.columns import extremes, hashes, side_lengths
from gsml_sdp.estimators.inputs import Labelled, Supervision, rows_of
from gsml_sdp.estimators.rows import Rows
from gsml_sdp.scores import by_query
from gsml_solvers.threads import one_at_a_time

SCORINGS = {
    "accuracy": "3-NN accuracy",
    "balanced_accuracy": "3-NN balanced accuracy",
    "retrieval": "MAP@R",
    "r2": "10-NN R^2",
}
_FEW_COLUMNS = 100  # with more, two rows are not equal by chance


class Fold(NamedTuple):
    """`train` and `test` are rows of X. `taught` and `marked` are the same, or for tuples the
    comparisons that are learned from and that are scored."""

    train: Indices
    test: Indices
    taught: Indices
    marked: Indices

    def training(self, given: Any) -> Any:
        """The part of `given` to learn from."""
        if isinstance(given, Labelled):
            return given.rows(self.train)
        indices = np.searchsorted(self.train, given.indices[self.taught])
        return rows_of(given, self.taught, X=given.X[self.train], indices=indices)


@dataclass(frozen=True, eq=False)
class HeldOut:
    """The folds of `given`, and scores on them.

    `cv` is their number, or pairs of training and test rows. `scoring` is a key of `SCORINGS`.
    With `new_classes`, whole classes are held out, and scored among their own rows.
    """

    given: Any
    cv: Any = 5
    scoring: str | None = None
    new_classes: bool = False
    random_state: Any = 0

    def __post_init__(self) -> None:
        labelled = isinstance(self.given, Labelled)
        continuous = labelled and self.given.continuous
        if self.scoring is not None:
            checks.one_of("scoring (unless None)", self.scoring, SCORINGS)
            if (self.scoring == "r2") != continuous or not (labelled or self.scoring == "accuracy"):
                raise ValueError(f"scoring={self.scoring!r} does not suit this target")
        if self.new_classes:
            if continuous or not labelled or self.given.groups is not None:
                raise ValueError("new_classes needs classes to hold out, and takes no groups")
            if not isinstance(self.cv, Integral):
                raise ValueError("new_classes makes its own folds, so cv must be their number")
            if (count := self._classes.max() + 1) < 4:
                raise ValueError(f"new_classes needs 4 classes, to hold out 2; y has {count}")

    @property
    def measure(self) -> str:
        if not isinstance(self.given, Labelled):
            return "pair ROC AUC" if isinstance(self.given, Pairs) else "triplet accuracy"
        name = self.scoring or ("r2" if self.given.continuous else "accuracy")
        return SCORINGS[name] + " on new classes" * self.new_classes

    @cached_property
    def folds(self) -> list[Fold]:
        """Those with enough to learn from and to mark."""
        splits = self._dealt() if isinstance(self.cv, Integral) else self.cv
        folds = (self._fold(np.sort(train), np.sort(test)) for train, test in splits)
        return [fold for fold in folds if self._usable(fold)]

    def score(self, fold: Fold, points: Points) -> float:
        """The score of a metric that puts the rows of X at `points`."""
        return float(np.average(self.marks(fold, points)[0], weights=self.weights[fold.marked]))

    def marks(self, fold: Fold, points: Points) -> Array:
        """(2, marked): what averages to the score, and a second view that varies less by chance.

        For accuracy that is the right class's share of the vote. MAP@R is averaged with precision
        at 1, so that neither the top of the list nor its depth is given up for the other.
        """
        given, (train, test, _, marked) = self.given, fold
        points = points if points.shape[1] else np.zeros((points.shape[0], 1))
        if not isinstance(given, Labelled):
            return np.array([self._tuple_marks(marked, points)] * 2, dtype=float)
        voters, queries = (test, None) if self.new_classes else (train, points[test])
        weights = None if given.weights is None else given.weights[voters]
        if given.continuous:
            y = given.y - np.average(given.y, weights=given.weights)
            y /= np.abs(y).max()
            errors = y[test] - Rows(points[train], y[train], weights).mean(queries)
            return np.array([1 - errors**2 / np.average(y**2, weights=given.weights)] * 2)
        classes, kept = self._classes, np.isin(test, marked)
        if self.scoring == "retrieval":
            first, average = by_query(points[test], classes[test])[:, kept]
            return np.array([average, (first + average) / 2])
        rows = Rows(points[voters], classes[voters], weights)
        shares, truth = rows.vote(queries)[kept], classes[marked]
        right = rows.classes[shares.argmax(axis=1)] == truth
        return np.array([right, (shares * (rows.classes == truth[:, None])).sum(axis=1)])

    @cached_property
    def weights(self) -> Array:
        """How much each row or tuple counts."""
        weights = (
            self.given.row_weights() if isinstance(self.given, Labelled) else self.given.weights
        )
        if self.scoring == "balanced_accuracy":
            return weights / np.bincount(self._classes, weights)[self._classes]
        return weights

    @cached_property
    def units(self) -> Indices:
        """A number for each row or tuple. Those with one number are held out together."""
        if isinstance(self.given, Labelled) or self._featureless:
            return self._together
        return self._together[self.given.indices[:, 0]]

    @cached_property
    def _classes(self) -> Indices:
        return self.given.classes()

    @cached_property
    def _featureless(self) -> bool:
        """Items that are only names: a metric knows nothing of new ones, so tuples are held out."""
        dealt = isinstance(self.cv, Integral) and not isinstance(self.given, Labelled)
        return dealt and (self.given.X != 0).sum(axis=0).max() <= 1

    @cached_property
    def _together(self) -> Indices:
        """What is dealt to the folds, numbered in an order that the rows themselves decide."""
        given = self.given
        if self._featureless:
            return np.unique(hashes(np.sort(given.indices) + 1.0), return_inverse=True)[1]
        keys = np.unique(hashes(given.X), return_inverse=True)[1]
        labelled = isinstance(given, Labelled)
        if labelled and given.weights is None and keys.max() < len(keys) - 1 and _repeats(given.X):
            keys = np.argsort(np.lexsort((np.bincount(self._classes)[self._classes], keys)))
        groups = self._classes if self.new_classes else given.groups if labelled else None
        if groups is None:
            return keys
        members = csr_array((np.ones(len(keys)), (np.unique(groups, return_inverse=True)[1], keys)))
        if self.new_classes:  # a row that two classes share must not join them
            firsts = members.indices[members.indptr[:-1]]
            return np.argsort(np.argsort(firsts, kind="stable"))[groups]
        joined = connected_components(members @ members.T, directed=False)[1]
        return joined[np.unique(groups, return_inverse=True)[1]]

    def _dealt(self) -> list[tuple[Indices, Indices]]:
        """Shuffle the units, sort them by class, and deal them out in turn."""
        count, units = int(self.cv), self._together
        if count < 2:
            raise ValueError(f"cv must be at least 2, not {count}")
        if getattr(self.given, "groups", None) is not None and not units.any():
            raise ValueError("all the rows are in one group, so none can be held out")
        order = check_random_state(self.random_state).permutation(units.max() + 1)
        if self.new_classes:
            count = min(count, len(order) // 2)
        elif isinstance(self.given, Labelled):
            classes = self._classes[np.unique(units, return_index=True)[1]][order]
            _, firsts, places = np.unique(classes, return_index=True, return_inverse=True)
            order = order[np.argsort(firsts[places], kind="stable")]
            if self.scoring == "retrieval":  # held-out rows need held-out classmates
                count = min(count, max(2, int(np.median(np.bincount(places)[places])) // 2))
        hands = (np.argsort(order) % count)[units]
        return [(np.flatnonzero(hands != k), np.flatnonzero(hands == k)) for k in range(count)]

    def _fold(self, train: Indices, test: Indices) -> Fold:
        given = self.given
        if isinstance(given, Labelled):
            among_themselves = self.new_classes or self.scoring == "retrieval"
            classes = self._classes[test]
            return Fold(train, test, train, test[np.bincount(classes)[classes] > among_themselves])
        counted = np.flatnonzero(given.weights)
        if self._featureless:
            rows = np.arange(given.X.shape[0])
            return Fold(rows, rows, np.intersect1d(train, counted), np.intersect1d(test, counted))
        if isinstance(self.cv, Integral):  # a point that begins no tuple need not be held out
            test = test[np.isin(self._together[test], self.units[counted])]
            train = np.delete(np.arange(given.X.shape[0]), test)
        taught = counted[np.isin(given.indices[counted], train).all(axis=1)]
        return Fold(train, test, taught, counted[np.isin(given.indices[counted, 0], test)])

    def _usable(self, fold: Fold) -> bool:
        given, parts = self.given, (fold.taught, fold.marked)
        if not all(map(len, parts)) or np.array_equal(*extremes(given.X[fold.train])):
            return False
        if not isinstance(given, Labelled):
            return not isinstance(given, Pairs) or all(np.ptp(given.labels[part]) for part in parts)
        distinct = len(np.unique(given.y[fold.train]))
        return distinct > 1 and len(fold.train) > (2 if given.continuous else distinct)

    def _tuple_marks(self, marked: Indices, points: Points) -> Any:
        """Whether a triplet is in order; for a pair, its influence on the ROC AUC."""
        given, lengths = self.given, side_lengths(points, self.given.indices[marked])
        if not isinstance(given, Pairs):
            return lengths[0] < lengths[1]
        places, similar = np.unique(lengths[0], return_inverse=True)[1], given.labels[marked] > 0
        near, far = (np.bincount(places, given.weights[marked] * k) for k in (similar, ~similar))
        # DeLong's: each kind of pair adds its own variance to the AUC's.
        auc, share = near @ (1 - _below(far)) / near.sum(), near.sum() / (near + far).sum()
        ahead = np.where(similar, 1 - _below(far)[places], _below(near)[places])
        return auc + (ahead - auc) / np.where(similar, share, 1 - share)


def _below(weights: Any) -> Array:
    """For each of some sorted values, the share of the weight under it; a tie counts half."""
    return (weights.cumsum() - weights / 2) / weights.sum()


def _repeats(X: Points) -> bool:
    """Whether columns have so few values that a new row is likely to equal an old one.

    Copies are then no leak, and holding them out together would understate the score.
    """
    if issparse(X) or X.shape[1] > _FEW_COLUMNS:
        return False
    sizes = (np.unique(column, return_counts=True)[1] / len(X) for column in X.T)
    return bool(len(X) * np.prod([shares @ shares for shares in sizes]) > 5)


def users_folds(cv: Any, given: Supervision, n_rows: int, groups: Any) -> Any:
    """A splitter's folds, as rows of `given`. It sees the user's table, with -1 for no class."""
    if isinstance(cv, Integral):
        return cv
    classes, places = None, np.arange(given.X.shape[0])
    if isinstance(given, Labelled):
        classes, places = np.full((2, n_rows), -1)
        classes[given.origins], places[given.origins] = given.classes(), np.arange(len(given.y))
    with one_at_a_time:
        folds = check_cv(cv).split(given.X[places], classes, groups)
        return [[np.setdiff1d(places[rows], -1) for rows in fold] for fold in folds]
