"""The forms in which users give points and supervision, each brought to arrays."""

from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.utils.validation import validate_data

from gsml_sdp import checks
from gsml_sdp.checks import Array, Indices, Points
from gsml_sdp.comparisons import AllImpostors, Pairs, Quadruplets, Relative, Triplets
from gsml_sdp.comparisons.samplers import class_codes
from gsml_sdp.comparisons.targets import ranges_of, target_values
from gsml_sdp.errors import warn
from gsml_sdp.estimators import categories
from gsml_sdp.estimators.columns import fingerprints
from gsml_sdp.estimators.labels import read_classes
from gsml_solvers.threads import one_at_a_time


@dataclass(frozen=True, eq=False)
class Labelled:
    """Points `X` (N, D) with a class each, `y` (N,), and perhaps a weight and a group's number.

    `origins` are their rows in the user's table, which dropping and merging may have changed.
    If `continuous`, y holds measurements.
    """

    X: Points
    y: NDArray[Any]
    weights: Array | None = None
    groups: Indices | None = None
    origins: Indices | None = None
    continuous: bool = False

    def rows(self, chosen: Any) -> "Labelled":
        columns = (self.X, self.y, self.weights, self.groups, self.origins)
        kept = (None if column is None else column[chosen] for column in columns)
        return Labelled(*kept, continuous=self.continuous)  # type: ignore[arg-type, misc]

    def classes(self) -> Indices:
        """Each point's class as a number. Measurements are cut into a few ranges."""
        return ranges_of(self.y) if self.continuous else class_codes(self.y, len(self.y))

    def keys(self) -> Array:
        """Rows that are equal just where one point is a copy of another."""
        groups = [] if self.groups is None else [self.groups]
        return np.column_stack(
            [fingerprints(self.X), self.y if self.continuous else self.classes(), *groups]
        )


Tuples = Relative | Pairs
Supervision = Labelled | Tuples
Listing = TypeVar("Listing", bound=Tuples)


def with_points(given: Any, X: Array) -> Any:
    """The same labels or comparisons, on other coordinates of the same points."""
    return replace(given, X=X) if isinstance(given, Labelled) else given._on(X)


def rows_of(given: Listing, rows: Any = slice(None), **changed: Any) -> Listing:
    """Some of the comparisons, with any of their constructor's arguments replaced."""
    columns: dict[str, Any] = {"indices": given.indices, **given._repeated(1)}
    if isinstance(given, Pairs):
        columns["labels"] = given.labels
    kept = {name: column[rows] for name, column in columns.items()}
    return type(given)(**{"X": given.X} | kept | changed)  # type: ignore[return-value]


def read_supervision(
    estimator: Any, X: Any, y: Any, *, reset: bool, sample_weight: Any = None, groups: Any = None
) -> tuple[Supervision, Array]:
    """The supervision in the arguments of `fit`, and all points, unlabelled ones too."""
    tuples = read_tuples(estimator, X, reset=reset, labelled=y is not None)
    if tuples is None:
        points = _for_learning(estimator, read_points(estimator, X, reset=reset))
        return _labelled(estimator, points, y, sample_weight, groups), points
    if groups is not None:
        raise ValueError("groups divide points with classes; tuples are divided by their points")
    points, indices = _for_learning(estimator, tuples[0]), tuples[1]
    each = X._repeated(1) if isinstance(X, Tuples) else {}
    if sample_weight is not None:
        each["weights"] = each.get("weights", 1.0) * read_weights(sample_weight, len(indices))
    if indices.shape[1] == 2:
        return Pairs(points, indices, labels_of_pairs(X, y), **each), points
    kind = Triplets if indices.shape[1] == 3 else Quadruplets
    if y is not None and not np.array_equal(y, np.ones(len(indices))):
        order = "anchor, near, far" if kind is Triplets else "near pair, far pair"
        raise ValueError(
            f"{kind.__name__.lower()} take no y: their order is {order}, and weights go in "
            "sample_weight"
        )
    return kind(points, indices, **each), points


def _for_learning(estimator: Any, points: Points) -> Points:
    if estimator._learns_from_sparse and estimator.kernel is None:
        return points
    reason = f"{type(estimator).__name__} with these settings needs dense points"
    return checks.dense(points, reason, estimator.memory_limit)


def read_weights(sample_weight: Any, count: int) -> Array:
    values = checks.one_each("sample_weight", np.asarray(sample_weight), count)
    return checks.weights(values, count)


def labels_of_pairs(pairs: Any, y: Any) -> Any:
    if y is None and not isinstance(pairs, Pairs):
        raise ValueError("pairs need y: +1 for a similar pair and -1 for a dissimilar one")
    return pairs.labels if y is None else y


def read_points(estimator: Any, X: Any, *, reset: bool = False) -> Points:
    """Points (N, D), checked against the features seen in `fit`. Many sparse ones stay so."""
    if estimator.preprocessor is not None and np.ndim(X) == 1:
        X = _look_up(estimator.preprocessor, np.asarray(X))
    with one_at_a_time:
        places = categories.categorical_places(X, estimator.categorical) if reset else []
        if reset:
            estimator._coding = None
        if places or categories.has_categories(estimator):
            return checks.finite_matrix("X", categories.encoded(estimator, X, places))
        categories.check_numeric(X)
        X = validate_data(
            estimator,
            X,
            reset=reset,
            accept_sparse="csr",
            dtype=np.float64,
            ensure_all_finite=False,
        )
    return checks.finite_points(X)


def read_tuples(
    estimator: Any, X: Any, *, reset: bool = False, labelled: bool = False
) -> tuple[Array, NDArray[np.intp]] | None:
    """Distinct points (N, D) and indices (n, 2 to 4) into them; None if X holds points."""
    if isinstance(X, AllImpostors):
        raise TypeError("give an estimator X and y; LMNN itself uses all impostors")
    if isinstance(X, Tuples):
        return _counted(estimator, X.X, reset), X.indices
    if issparse(X):
        return None
    with one_at_a_time:
        array = np.asarray(X)
    if array.ndim == 3:
        if array.shape[1] not in (2, 3, 4):
            raise ValueError(
                f"tuples must have shape (n, 2, d), (n, 3, d) or (n, 4, d), not {array.shape}"
            )
        flat = checks.finite_matrix("the tuples' points", array.reshape(-1, array.shape[2]))
        points, places = np.unique(flat, axis=0, return_inverse=True)
        return _counted(estimator, points, reset), places.reshape(array.shape[:2])
    widths = (2,) if labelled else estimator._index_widths
    if estimator.preprocessor is None or array.ndim != 2 or array.shape[1] not in widths:
        return None
    if array.dtype.kind == "f":
        _warn_if_indices(estimator.preprocessor, array)
        return None
    keys, places = np.unique(array, return_inverse=True)
    points = _look_up(estimator.preprocessor, keys)
    return read_points(estimator, points, reset=reset), places.reshape(array.shape)


def _counted(estimator: Any, points: Array, reset: bool) -> Array:
    """Tuples carry no column names, so only their number of features can be checked."""
    if reset:
        return read_points(estimator, points, reset=True)
    if points.shape[1] != (count := len(estimator._space.weights)):
        raise ValueError(
            f"X has {points.shape[1]} features, but {type(estimator).__name__} is expecting "
            f"{count} features as input."
        )
    return points


def _look_up(preprocessor: Any, keys: NDArray[Any]) -> Any:
    if callable(preprocessor):
        points = preprocessor(keys)
        if np.ndim(points) != 2 or np.shape(points)[0] != len(keys):
            raise ValueError(f"the preprocessor must return a row for each of {len(keys)} keys")
        return points
    if np.ndim(preprocessor) != 2:
        raise ValueError("preprocessor must be a function, or points of shape (N, d)")
    with one_at_a_time:
        rows = _rows_named(preprocessor, keys)
    if hasattr(preprocessor, "iloc"):
        return preprocessor.iloc[rows]
    return (preprocessor.tocsr() if issparse(preprocessor) else np.asarray(preprocessor))[rows]


def _rows_named(preprocessor: Any, keys: NDArray[Any]) -> Indices:
    """Numbers are positions, as in metric-learn. Anything else is looked up in a table's index."""
    count = np.shape(preprocessor)[0]
    if not hasattr(preprocessor, "iloc"):
        return checks.row_indices(keys[:, None], 1, count)[:, 0]
    index, keys = preprocessor.index, np.array(keys.tolist())
    if keys.dtype.kind not in "iuf":
        if not index.is_unique:
            raise ValueError("the preprocessor's index has repeated names, so keys are ambiguous")
        if (rows := index.get_indexer(keys)).min() < 0:
            raise ValueError(f"{str(keys[rows.argmin()])!r} is not in the preprocessor's index")
        return rows
    by_label = "to read them as labels of its index, pass preprocessor=lambda keys: table.loc[keys]"
    numbered = index.dtype.kind in "iuf"
    if numbered and keys.max() >= count and np.isin(keys, index).all():
        raise ValueError(f"indices are positions in the preprocessor's {count} rows; {by_label}")
    rows = checks.row_indices(keys[:, None], 1, count)[:, 0]
    if numbered and (index[rows] != rows).any():
        warn(
            "the preprocessor's index is not 0, 1, 2, ..., and indices are read as positions. If "
            f"that is meant, pass table.reset_index(drop=True); {by_label}"
        )
    return rows


def _warn_if_indices(preprocessor: Any, array: Array) -> None:
    most = np.inf if callable(preprocessor) else np.shape(preprocessor)[0]
    if ((array == array.round()) & (array >= 0) & (array < most)).all():
        warn(
            "this array of floats is read as points, though its whole numbers could be indices "
            "into the preprocessor; for indices, pass integers, as with .astype(int)"
        )


def _labelled(estimator: Any, points: Array, y: Any, weights: Any, groups: Any) -> Labelled:
    import pandas as pd

    if y is None:
        raise ValueError(
            f"{type(estimator).__name__} requires y to be passed, but the target y is None; "
            "give class labels, or in place of X give triplets"
        )
    y, labelled = read_classes(y, points.shape[0], estimator.unlabelled)
    if estimator._continuous:
        y = target_values(y, len(y))
    if weights is not None:
        weights = read_weights(weights, points.shape[0])[labelled]
    if groups is not None:
        if np.shape(groups) != (points.shape[0],):
            raise ValueError(f"groups must have shape ({points.shape[0]},), not {np.shape(groups)}")
        with one_at_a_time:
            groups = pd.factorize(np.asarray(groups), sort=True)[0][labelled]
    return Labelled(
        points if labelled.all() else points[labelled],
        y,
        weights,
        groups,
        np.flatnonzero(labelled),
        estimator._continuous,
    )
