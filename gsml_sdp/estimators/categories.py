"""A DataFrame's columns as features: its categories, and each numeric column's median."""

from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils.validation import validate_data

from gsml_sdp.checks import Array
from gsml_sdp.errors import warn
from gsml_sdp.io.coding import MOST_CATEGORIES, Coding

_BLOCK = 4_000_000  # numbers copied at once


def column_names(estimator: Any) -> list[str]:
    """The columns that `fit` saw, or "x1", "x2", ... as in a file without a header."""
    numbered = (f"x{place + 1}" for place in range(estimator.n_features_in_))
    return list(getattr(estimator, "feature_names_in_", numbered))


def has_categories(estimator: Any) -> bool:
    return bool(estimator._coding and estimator._coding.categories)


def categorical_places(X: Any, wanted: Any) -> list[int]:
    """Where the columns stand that the setting `categorical` asks for."""
    if wanted is None:
        return []
    wanted = list(wanted) if np.iterable(wanted) and not isinstance(wanted, str) else [wanted]
    named = [name for name in wanted if name != "auto"]
    if not (hasattr(X, "iloc") and X.ndim == 2):
        if named:
            raise ValueError("categorical names columns of a DataFrame, but X is none")
        return []
    if absent := [name for name in named if name not in X.columns]:
        raise ValueError(f"categorical names {absent[0]!r}, which is no column of X")
    places = []
    for place, (name, column) in enumerate(X.items()):
        if name in named:
            places.append(place)
        elif "auto" in wanted and (column.dtype == "category" or _is_text(column)):
            if (count := column.nunique()) > MOST_CATEGORIES:
                raise ValueError(
                    f"column {name!r} has {count:,} values, too many for categorical='auto'; "
                    "drop it, or name it in categorical"
                )
            places.append(place)
    return places


def encoded(estimator: Any, X: Any, places: list[int]) -> Array:
    """X as features. Given the `places` of its categories, their coding is learned first."""
    import pandas as pd

    if np.ndim(X) != 2:
        raise ValueError("X must be a table, with a row for each point")
    validate_data(estimator, X, reset=bool(places), skip_check_array=True)
    names, frame = column_names(estimator), pd.DataFrame(X)
    categorical = [names[place] for place in places] or estimator._coding.categories
    check_numeric(frame.loc[:, [name not in categorical for name in names]])
    table = {}
    for name, (label, column) in zip(names, frame.items(), strict=True):
        if name in categorical:
            table[name] = column.astype(object).where(column.notna(), None).to_numpy()
            continue
        table[name] = column.where(column.notna(), np.nan).to_numpy(float, na_value=np.nan)
        if not np.isfinite(table[name]).all():
            row = np.isfinite(table[name]).argmin()
            raise ValueError(f"X must be finite, but has NaN or infinity at row {row} of {label!r}")
    if places:
        estimator._coding = Coding.fit(table, categorical)
    features, notes = estimator._coding.apply(table)
    if notes:
        warn(f"{' '.join(notes)} A new category lies as far from each known one.")
    return features


def numeric_coding(estimator: Any, points: Any) -> Coding | None:
    """The medians that `gsml transform` fills gaps with. Sparse data have no gaps."""
    if issparse(points):
        return None
    names = column_names(estimator)
    blocks = np.array_split(points, min(points.size // _BLOCK + 1, len(names)), axis=1)
    halves = [np.median(block / 2, axis=0, overwrite_input=True) for block in blocks]  # no overflow
    return Coding(names, dict(zip(names, (2 * np.concatenate(halves)).tolist(), strict=True)), {})


def check_numeric(X: Any) -> None:
    """scikit-learn would refuse a DataFrame's text or dates without naming the column."""
    if not (hasattr(X, "iloc") and X.ndim == 2):
        return
    for name, column in X.select_dtypes(exclude=["number", "bool"]).items():
        if column.dtype.kind == "M":
            raise ValueError(
                f"column {name!r} is not numeric (it holds dates); drop it or encode it"
            )
        if _is_text(column):
            raise ValueError(
                f"column {name!r} is not numeric; drop it, or name it in the setting categorical"
            )


def row_ids(X: Any) -> Any:
    """A DataFrame's index, unless that only counts the rows."""
    import pandas as pd

    is_named = isinstance(X, pd.DataFrame) and not X.index.equals(pd.RangeIndex(len(X)))
    return X.index if is_named else None


def _is_text(column: Any) -> bool:
    if column.dtype.kind != "O":
        return False
    try:
        column.dropna().astype(float)
    except (TypeError, ValueError):
        return True
    return False
