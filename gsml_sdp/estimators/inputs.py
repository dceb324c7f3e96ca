"""The forms in which users give points and supervision, each brought to arrays."""

from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.validation import validate_data

from gsml_sdp import checks
from gsml_sdp.checks import Array, Indices, Points
from gsml_sdp.comparisons import AllImpostors, Pairs, Quadruplets, Relative, Triplets
from gsml_sdp.comparisons.samplers import class_codes
from gsml_sdp.comparisons.targets import ranges_of, target_values
from gsml_sdp.estimators import frames, labels
from gsml_solvers.threads import one_at_a_time

_COPIES, _MATRICES = 3, 10  # of the points, and of a square matrix, that a fit holds at once


@dataclass(frozen=True, eq=False)
class Labelled:
    """Points `X` (N, D) with a class each, `y` (N,), and perhaps a weight and a group.

    `origins` are their rows in the user's table, which dropping and merging may have changed.
    If `continuous`, y holds measurements.
    """

    X: Points
    y: NDArray[Any]
    weights: Array | None = None
    groups: NDArray[Any] | None = None
    origins: Indices | None = None
    continuous: bool = False

    def rows(self, chosen: Any) -> "Labelled":
        columns = {name: v for name, v in vars(self).items() if np.ndim(v)}
        return replace(self, **{name: column[chosen] for name, column in columns.items()})

    def classes(self) -> Indices:
        """Each point's class as a number. Measurements are cut into a few ranges."""
        return ranges_of(self.y) if self.continuous else class_codes(self.y, len(self.y))

    def row_weights(self) -> Array:
        return np.ones(len(self.y)) if self.weights is None else self.weights


Tuples = Relative | Pairs
Supervision = Labelled | Tuples
Listing = TypeVar("Listing", bound=Tuples)


def with_points(given: Any, X: Points) -> Any:
    """The same labels or comparisons, on other coordinates of the same points."""
    return replace(given, X=X) if isinstance(given, Labelled) else given._on(X)


def rows_of(given: Listing, rows: Any = slice(None), **changed: Any) -> Listing:
    """Some of the comparisons, with any of their constructor's arguments replaced."""
    columns = {"indices": given.indices, **given._repeated(1)}
    columns |= {"labels": given.labels} if isinstance(given, Pairs) else {}
    kept = {name: column[rows] for name, column in columns.items()}
    return type(given)(**{"X": given.X} | kept | changed)  # type: ignore[return-value]


def read_weights(sample_weight: Any, count: int) -> Array:
    given = 1.0 if sample_weight is None else np.asarray(sample_weight)
    return checks.weights(checks.one_each("sample_weight", given, count), count)


class Reader:
    """Reads an estimator's arguments. With `reset`, as in `fit`, it learns the columns anew."""

    def __init__(self, estimator: Any, reset: bool = False) -> None:
        self.estimator, self.reset = estimator, reset
        self.coding = None if reset else estimator.metric_.coding

    def points(self, X: Any) -> Points:
        """Points (N, D), checked against the features seen in `fit`. Many sparse ones stay so."""
        estimator, wanted = self.estimator, self.estimator.categorical
        if estimator.preprocessor is not None and np.ndim(X) == 1:
            X = _look_up(estimator.preprocessor, np.asarray(X))
        if self.reset and len(getattr(X, "shape", ())) == 2:
            self._check_room(X)
        wanted = [] if wanted is None else [wanted] if np.isscalar(wanted) else list(wanted)
        with one_at_a_time:
            named = set(wanted) - {"auto"} if self.reset else self.coding and self.coding.categories
            if named or (not frames.is_plain(X) and (self.reset or self.coding)):
                validate_data(estimator, X, reset=self.reset, skip_check_array=True)
                names = frames.column_names(estimator)
                self.coding = self.coding or frames.learn_coding(X, names, wanted)
                return checks.finite_matrix("X", frames.encoded(X, self.coding))
            options = {"accept_sparse": "csr", "dtype": np.float64, "ensure_all_finite": False}
            return checks.finite_points(validate_data(estimator, X, reset=self.reset, **options))

    def tuples(self, X: Any) -> tuple[Points, Indices] | None:
        """Distinct points (N, D) and indices (n, 2 to 4) into them; None if X holds points."""
        if isinstance(X, AllImpostors):
            raise TypeError("give an estimator X and y; LMNN itself uses all impostors")
        if isinstance(X, Tuples):
            return self._unnamed(X.X), X.indices
        if issparse(X) or (self.estimator.preprocessor is None and frames.is_frame(X)):
            return None
        with one_at_a_time:
            array = np.asarray(X)
        if array.ndim == 3 and array.shape[1] in (2, 3, 4):
            flat = checks.finite_matrix("the tuples' points", array.reshape(-1, array.shape[2]))
            points, places = np.unique(flat, axis=0, return_inverse=True)
            return self._unnamed(points), places.reshape(array.shape[:2])
        if array.ndim == 3:
            raise ValueError(
                f"tuples must have shape (n, 2, d), (n, 3, d) or (n, 4, d), not {array.shape}"
            )
        if not self._are_indices(array):
            return None
        keys, places = np.unique(array, return_inverse=True)
        points = self.points(_look_up(self.estimator.preprocessor, keys))
        return points, places.reshape(array.shape)

    def comparisons(self, X: Any, y: Any, sample_weight: Any = None) -> Tuples | None:
        """The tuples of X, with the labels or in the order that y gives; None for points."""
        if (tuples := self.tuples(X)) is None:
            return None
        points, indices = tuples
        each = X._repeated(1) if isinstance(X, Tuples) else {}
        if sample_weight is not None:
            each["weights"] = each.get("weights", 1.0) * read_weights(sample_weight, len(indices))
        if indices.shape[1] == 2:
            if y is None and not isinstance(X, Pairs):
                raise ValueError("pairs need y: +1 for a similar pair and -1 for a dissimilar one")
            return Pairs(points, indices, X.labels if y is None else y, **each)
        kind, swap = (Triplets, [0, 2, 1]) if indices.shape[1] == 3 else (Quadruplets, [2, 3, 0, 1])
        indices = np.where(labels.in_order(y, len(indices))[:, None], indices, indices[:, swap])
        return kind(points, indices, **each)

    def supervision(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None
    ) -> tuple[Supervision, Points]:
        """What there is to learn from, with its weights, and all points, unlabelled ones too."""
        if (given := self.comparisons(X, y, sample_weight)) is None:
            points = self._as_needed(self.points(X))
            return self._labelled(points, y, sample_weight, groups), points
        if groups is not None:
            raise ValueError(
                "groups divide points with classes; tuples are divided by their points"
            )
        if isinstance(given, Pairs):
            by_class = self._by_class(given.labels if y is None else np.asarray(y))
            given = rows_of(given, weights=given.weights * by_class)
        elif self.estimator.class_weight is not None:
            raise ValueError("class_weight needs classes or pairs; use sample_weight instead")
        points = self._as_needed(given.X)
        return with_points(given, points), points

    def _labelled(self, points: Points, y: Any, weights: Any, groups: Any) -> Labelled:
        estimator, count = self.estimator, points.shape[0]
        if y is None:
            raise ValueError(
                f"{type(estimator).__name__} requires y to be passed, but the target y is None; "
                "give class labels, or in place of X give triplets"
            )
        if groups is not None and np.shape(groups) != (count,):
            raise ValueError(f"groups must have shape ({count},), not {np.shape(groups)}")
        y, labelled = labels.read_labels(y, count, estimator.unlabelled)
        if estimator._continuous:
            y = target_values(y, len(y))
        else:
            labels.check_classes(y, estimator.unlabelled, estimator.target)
        weights = read_weights(weights, count)[labelled] * self._by_class(y)
        rows, y, weights = (part[weights > 0] for part in (np.flatnonzero(labelled), y, weights))
        return Labelled(
            points if len(rows) == count else points[rows],
            y,
            weights if len(np.unique(weights)) > 1 else None,
            None if groups is None else np.asarray(groups)[rows],
            rows,
            estimator._continuous,
        )

    def _by_class(self, y: NDArray[Any]) -> Any:
        if self.estimator.class_weight is None:
            return 1.0
        if self.estimator._continuous:
            raise ValueError("class_weight needs classes, but the target is continuous")
        with one_at_a_time:
            return checks.weights(compute_sample_weight(self.estimator.class_weight, y), len(y))

    def _check_room(self, X: Any) -> None:
        """Before X is copied. The solve checks again, once it knows its problem."""
        estimator, (count, width) = self.estimator, X.shape
        size = 12.0 * X.nnz if issparse(X) and self._keeps_sparse else 8.0 * count * width
        side = {"features": width, "span": min(count, width), None: 0}[estimator._matrices]
        if estimator.kernel is not None:
            side = min(count, estimator.n_landmarks or count)
            size += 8.0 * count * side
        work = f"{type(estimator).__name__} on {count:,} x {width:,} points"
        size = _COPIES * size + 8.0 * _MATRICES * side**2
        checks.fits(work, size, estimator.memory_limit, "use fewer rows or features")

    @property
    def _keeps_sparse(self) -> bool:
        return self.estimator._matrices is None and self.estimator.kernel is None

    def _as_needed(self, points: Points) -> Points:
        reason, limit = "this estimator needs dense points", self.estimator.memory_limit
        return points if self._keeps_sparse else checks.dense(points, reason, limit)

    def _unnamed(self, points: Points) -> Points:
        """Tuples carry no column names, so only their number of features can be checked."""
        if self.reset:
            return self.points(points)
        if points.shape[1] != (count := len(self.estimator.metric_.space.weights)):
            raise ValueError(
                f"X has {points.shape[1]} features, but {type(self.estimator).__name__} is "
                f"expecting {count} features as input."
            )
        return points

    def _are_indices(self, array: NDArray[Any]) -> bool:
        table, widths = self.estimator.preprocessor, self.estimator._index_widths
        if table is None or array.ndim != 2 or array.shape[1] not in widths:
            return False
        if array.dtype.kind != "f":
            return True
        count, width = (np.inf, array.shape[1]) if callable(table) else np.shape(table)
        whole = ((array == array.round()) & (array >= 0) & (array < count)).all()
        if whole and width == array.shape[1]:
            raise ValueError(
                "these whole floats could be points, or indices into the preprocessor; for "
                "indices pass integers, as with .astype(int), and for points preprocessor=None"
            )
        return bool(whole)


def _look_up(preprocessor: Any, keys: NDArray[Any]) -> Any:
    if callable(preprocessor):
        if np.shape(points := preprocessor(keys))[:-1] != (len(keys),):
            raise ValueError(f"the preprocessor must return a row for each of {len(keys)} keys")
        return points
    if np.ndim(preprocessor) != 2:
        raise ValueError("preprocessor must be a function, or points of shape (N, d)")
    if frames.is_frame(preprocessor):
        with one_at_a_time:
            return preprocessor.iloc[_rows_named(preprocessor.index, np.array(keys.tolist()))]
    rows = checks.row_indices(keys[:, None], 1, np.shape(preprocessor)[0])[:, 0]
    return (preprocessor.tocsr() if issparse(preprocessor) else np.asarray(preprocessor))[rows]


def _rows_named(index: Any, keys: NDArray[Any]) -> Indices:
    """A key is a position or a label of the table's index, whichever it can be."""
    positions = keys.dtype.kind in "iuf" and keys.min() >= 0 and keys.max() < len(index)
    if positions and not np.isin(keys, index.to_numpy()).all():
        return checks.row_indices(keys[:, None], 1, len(index))[:, 0]
    rows = index.get_indexer(keys) if index.is_unique else None
    if rows is None or (positions and (rows != keys).any()):
        raise ValueError(
            "the keys are ambiguous, as the preprocessor's index is shuffled or repeats; for "
            "positions pass preprocessor=table.reset_index(drop=True), and for labels of the "
            "index preprocessor=lambda keys: table.loc[keys]"
        )
    if rows.min() < 0:
        raise ValueError(f"{str(keys[rows.argmin()])!r} is not in the preprocessor's index")
    return rows
