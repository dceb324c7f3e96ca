"""The forms in which users give points and supervision, each brought to arrays."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.utils.validation import column_or_1d, validate_data

from gsml_sdp import checks
from gsml_sdp.checks import Array
from gsml_sdp.comparisons import AllImpostors, Pairs, Triplets
from gsml_solvers.threads import one_at_a_time


@dataclass(frozen=True, eq=False)
class Labelled:
    """Points `X` (N, D) with a class each, `y` (N,)."""

    X: Array
    y: NDArray[Any]


Supervision = Labelled | Triplets | Pairs


def with_points(given: Any, X: Array) -> Any:
    """The same labels or comparisons, on other coordinates of the same points."""
    if isinstance(given, Labelled):
        return Labelled(X, given.y)
    if isinstance(given, Pairs):
        return Pairs(X, given.indices, given.labels)
    return Triplets(X, given.indices)


def read_supervision(estimator: Any, X: Any, y: Any, *, reset: bool) -> tuple[Supervision, Array]:
    """The supervision in the arguments of `fit`, and all points, unlabelled ones too."""
    tuples = read_tuples(estimator, X, reset=reset, labelled=y is not None)
    if tuples is None:
        points = read_points(estimator, X, reset=reset)
        return _labelled(estimator, points, y), points
    points, indices = tuples
    if indices.shape[1] == 2:
        return Pairs(points, indices, labels_of_pairs(X, y)), points
    if y is not None and not np.array_equal(y, np.ones(len(indices))):
        raise ValueError("triplets take no y: their order is anchor, near, far")
    return Triplets(points, indices), points


def labels_of_pairs(pairs: Any, y: Any) -> Any:
    if y is None and not isinstance(pairs, Pairs):
        raise ValueError("pairs need y: +1 for a similar pair and -1 for a dissimilar one")
    return pairs.labels if y is None else y


def read_points(estimator: Any, X: Any, *, reset: bool = False) -> Array:
    """Points as a dense array (N, D), checked against the features seen in `fit`."""
    if estimator.preprocessor is not None and np.ndim(X) == 1:
        X = _look_up(estimator.preprocessor, np.asarray(X))
    with one_at_a_time:
        _check_column_types(X)
        X = validate_data(
            estimator,
            X,
            reset=reset,
            accept_sparse="csr",
            dtype=np.float64,
            ensure_all_finite=False,
        )
    return checks.finite_matrix("X", X)


def read_tuples(
    estimator: Any, X: Any, *, reset: bool = False, labelled: bool = False
) -> tuple[Array, NDArray[np.intp]] | None:
    """Distinct points (N, D) and indices (n, 2) or (n, 3) into them; None if X holds points."""
    if isinstance(X, AllImpostors):
        raise TypeError("give an estimator X and y; LMNN itself uses all impostors")
    if isinstance(X, Triplets | Pairs):
        return _counted(estimator, X.X, reset), X.indices
    if issparse(X):
        return None
    with one_at_a_time:
        array = np.asarray(X)
    if array.ndim == 3:
        if array.shape[1] not in (2, 3):
            raise ValueError(f"tuples must have shape (n, 2, d) or (n, 3, d), not {array.shape}")
        flat = checks.finite_matrix("the tuples' points", array.reshape(-1, array.shape[2]))
        points, places = np.unique(flat, axis=0, return_inverse=True)
        return _counted(estimator, points, reset), places.reshape(array.shape[:2])
    widths = [(2,)] if labelled else [(2,), (3,)]
    if estimator.preprocessor is None or array.dtype.kind == "f" or array.shape[1:] not in widths:
        return None
    keys, places = np.unique(array, return_inverse=True)
    points = _look_up(estimator.preprocessor, keys)
    return read_points(estimator, points, reset=reset), places.reshape(array.shape)


def _check_column_types(X: Any) -> None:
    """scikit-learn would refuse a DataFrame's text or dates without naming the column."""
    if not (hasattr(X, "iloc") and X.ndim == 2):
        return
    for name, column in X.select_dtypes(exclude=["number", "bool"]).items():
        try:
            if column.dtype.kind == "M":
                raise ValueError("it holds dates")
            column.dropna().astype(float)
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"column {name!r} is not numeric ({error}); drop it or encode it"
            ) from None


def _counted(estimator: Any, points: Array, reset: bool) -> Array:
    """Tuples carry no column names, so only their number of features can be checked."""
    if reset:
        return read_points(estimator, points, reset=True)
    if points.shape[1] != estimator.n_features_in_:
        raise ValueError(
            f"X has {points.shape[1]} features, but {type(estimator).__name__} is expecting "
            f"{estimator.n_features_in_} features as input."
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
    rows = checks.row_indices(keys[:, None], 1, np.shape(preprocessor)[0])[:, 0]
    if hasattr(preprocessor, "iloc"):
        return preprocessor.iloc[rows]
    return (preprocessor.tocsr() if issparse(preprocessor) else np.asarray(preprocessor))[rows]


def _labelled(estimator: Any, points: Array, y: Any) -> Labelled:
    import pandas as pd

    if y is None:
        raise ValueError(
            f"{type(estimator).__name__} requires y to be passed, but the target y is None; "
            "give class labels, or in place of X give triplets"
        )
    if isinstance(y, list | tuple) and len(set(map(type, y))) > 1:
        y = np.array(y, dtype=object)  # NumPy would turn -1 and NaN among strings into text
    with one_at_a_time:
        y = column_or_1d(np.asarray(y), warn=True)
    if len(y) != len(points):
        raise ValueError(f"y has {len(y)} labels for {len(points)} samples")
    missing, marker = pd.isna(y), estimator.unlabelled
    marked = np.zeros(len(y), dtype=bool)
    if marker is not None and pd.isna(marker):
        marked = missing
    elif missing.any():
        raise ValueError(
            f"y has a missing label (NaN or None) at row {missing.argmax()}; "
            "if such rows are unlabelled, pass unlabelled=np.nan"
        )
    elif marker is not None:
        marked = y.astype(object) == marker
    y = y[~marked]
    if y.dtype.kind == "f" and (y != y.round()).any() and len(np.unique(y)) > max(len(y) / 4, 10):
        raise ValueError("y looks continuous, but must hold class labels")
    return Labelled(points[~marked], y)
