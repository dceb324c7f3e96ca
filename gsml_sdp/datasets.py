"""The data sets of the papers and the benchmarks, by name."""

import itertools
import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gsml_sdp import io
from gsml_sdp.io import FileError, Table
from gsml_sdp.io.errors import naming, reading_as

__all__ = [
    "BUILT_IN",
    "CREDITS",
    "PAPER_SETS",
    "DatasetUnavailable",
    "load_data",
    "load_dataset",
    "scale_features",
]

BUILT_IN = ("iris", "wine", "breast", "digits", "balance")
PAPER_SETS = ("wine", "breast", "pima", "iris", "ionosphere", "balance")

# Every set that `load_dataset` knows, with the people who made it.
CREDITS = {
    "iris": "R. A. Fisher, from measurements by E. Anderson",
    "wine": "M. Forina et al.; donated by S. Aeberhard",
    "breast": "W. Wolberg, O. Mangasarian and W. N. Street",
    "digits": "E. Alpaydin and C. Kaynak",
    "balance": "R. S. Siegler",
    "ionosphere": "V. Sigillito, S. Wing, L. Hutton and K. Baker, Johns Hopkins APL",
    "pima": "National Institute of Diabetes and Digestive and Kidney Diseases; Smith et al.",
    "sonar": "R. P. Gorman and T. Sejnowski",
    "glass": "B. German; donated by V. Spiehler",
    "vehicle": "P. Mowforth and B. Shepherd, Turing Institute, Glasgow",
    "segment": "Vision Group, University of Massachusetts; donated by C. Brodley",
    "letter": "D. J. Slate and P. W. Frey",
    "usps": "Y. LeCun et al., AT&T Labs, from mail of the U.S. Postal Service",
    "isolet1": "R. Cole and M. Fanty",
    "mnist5k": "Y. LeCun, C. Cortes and C. Burges, from data of NIST",
}


class DatasetUnavailable(FileError):
    """A known data set is neither in the data folder nor to be had from OpenML."""


# The number and the shape of each whole set, to notice if the number ever means another one.
_OPENML = {
    "ionosphere": (59, (351, 34)),
    "pima": (37, (768, 8)),
    "sonar": (40, (208, 60)),
    "glass": (41, (214, 9)),
    "vehicle": (54, (846, 18)),
    "segment": (36, (2310, 19)),
    "letter": (6, (20000, 16)),
    "usps": (41082, (9298, 256)),
    "isolet1": (300, (7797, 617)),
    "mnist5k": (554, (70000, 784)),
}
_ROWS_PER_CLASS = {"isolet1": 60, "mnist5k": 500}  # Subsets: the first so many of each class.


def load_data(
    name_or_path: str | os.PathLike[str],
    *,
    label: str | int | None = None,
    drop: Iterable[str | int] = (),
    data_dir: str | os.PathLike[str] | None = None,
    **options: Any,
) -> Table:
    """Read a file, or else load a set by its name.

    Parameters
    ----------
    name_or_path : str or path
        A file, or a key of `CREDITS`.
    label, drop, **options
        As for `read_table`. A named set is clean and has its own label: only `drop` changes it.
    data_dir : str or path, optional
        As for `load_dataset`.

    Returns
    -------
    Table

    Examples
    --------
    >>> from gsml_sdp.datasets import load_data
    >>> load_data("iris", drop=[1, 2]).feature_names
    ('petal length (cm)', 'petal width (cm)')
    """
    name = os.fspath(name_or_path)
    if os.path.exists(name) and not (os.path.isdir(name) and name in CREDITS):
        return io.read_table(name, label=label, drop=drop, **options)
    if name not in CREDITS:
        raise FileError(f"{name}: no such file, and not one of the sets {', '.join(CREDITS)}")
    table = load_dataset(name, data_dir)
    with naming(name):
        if label is not None and str(label) not in ("label", str(table.X.shape[1] + 1)):
            raise FileError("this data set has its own label; leave out --label")
        for option in filter(options.get, ("categorical", "labels", "transpose", "group")):
            raise FileError(f"--{option} needs a file, not a named set")
        columns: list[str | int] = [drop] if isinstance(drop, str | int) else list(drop)
        return _without(table, columns) if columns else table


def load_dataset(name: str, data_dir: str | os.PathLike[str] | None = None) -> Table:
    """Load a named data set, unscaled.

    Those in `BUILT_IN` are always there. Any other is read from NAME.csv or NAME.csv.gz (a header,
    the features, then `label`) in `data_dir`, or else from OpenML through scikit-learn's cache.

    Parameters
    ----------
    name : str
        A key of `CREDITS`.
    data_dir : str or path, optional
        By default the folder in the environment variable GSML_DATA_DIR.

    Returns
    -------
    Table

    Raises
    ------
    DatasetUnavailable
        If the set is in neither place.

    Examples
    --------
    >>> from gsml_sdp.datasets import load_dataset
    >>> load_dataset("wine").X.shape
    (178, 13)
    """
    if name not in CREDITS:
        raise FileError(f"there is no data set {name!r}; choose from {', '.join(CREDITS)}")
    if name in BUILT_IN:
        return _balance_scale() if name == "balance" else _from_scikit_learn(name)
    if folder := data_dir or os.environ.get("GSML_DATA_DIR"):
        if not Path(folder).is_dir():
            raise DatasetUnavailable(f"cannot load {name}: the data folder {folder} does not exist")
        for path in filter(Path.is_file, (Path(folder, name + end) for end in (".csv", ".csv.gz"))):
            return _from_folder(name, path)
    return _from_openml(name)


def scale_features(
    X: ArrayLike, method: str, reference: ArrayLike | None = None
) -> NDArray[np.float64]:
    """Return (X - offset) / spread, by column. A constant column is only shifted.

    Parameters
    ----------
    X : array of shape (n, d)
    method : {"zscore", "minmax", "none"}
        The mean and standard deviation, the minimum and range, or 0 and 1.
    reference : array of shape (m, d), optional
        Where to measure them, by default on `X`. Pass the training rows to keep test rows out.

    Returns
    -------
    ndarray of shape (n, d)

    Examples
    --------
    >>> from gsml_sdp.datasets import scale_features
    >>> scale_features([[1], [2], [5]], "minmax").ravel()
    array([0.  , 0.25, 1.  ])
    """
    X = np.array(X, dtype=np.float64)
    fitted = X if reference is None else np.asarray(reference, dtype=np.float64)
    if method not in ("zscore", "minmax", "none"):
        raise ValueError(f"scaling must be 'zscore', 'minmax' or 'none', not {method!r}")
    if X.ndim != 2 or fitted.shape[1:] != X.shape[1:] or len(fitted) == 0:
        raise ValueError(f"cannot scale shape {X.shape} by a reference of shape {fitted.shape}")
    if method == "none":
        return X
    low, span = fitted.min(axis=0), np.ptp(fitted, axis=0)
    offset, spread = (
        (fitted.mean(axis=0), fitted.std(axis=0)) if method == "zscore" else (low, span)
    )
    constant = span == 0  # Rounding can leave such a column a tiny standard deviation.
    return (X - np.where(constant, low, offset)) / np.where(constant, 1.0, spread)


def _table(name: str, X: ArrayLike, y: ArrayLike, names: Iterable[str], source: str) -> Table:
    X, names = np.ascontiguousarray(X, dtype=np.float64), tuple(map(str, names))
    notes = (f"Loaded the data set {name} {source}.", f"Credit: {CREDITS[name].rstrip('.')}.")
    return Table(X, np.asarray(y), names, "label", np.arange(len(X)), len(X), notes)


def _without(table: Table, drop: list[str | int]) -> Table:
    from gsml_sdp.io.sheet import Sheet, make_columns

    sheet = Sheet(make_columns(table.feature_names, table.X.T), range(len(table.X)), [])
    dropped = dict.fromkeys(map(sheet.find, drop))
    if not (kept := [column for column in sheet.columns if column not in dropped]):
        raise FileError("no feature is left")
    return replace(
        table,
        X=np.column_stack([column.values for column in kept]),
        feature_names=tuple(column.name for column in kept),
        notes=(*table.notes, f"Left out {', '.join(map(str, dropped))}: you dropped it."),
    )


def _balance_scale() -> Table:
    """Every setting of two weights and two distances from 1 to 5, and the side that goes down."""
    X = np.array(list(itertools.product(range(1, 6), repeat=4)))
    torque = X[:, 0] * X[:, 1] - X[:, 2] * X[:, 3]
    y = np.select([torque > 0, torque < 0], ["L", "R"], "B")
    names = ("left_weight", "left_distance", "right_weight", "right_distance")
    return _table("balance", X, y, names, "from its rule")


def _from_scikit_learn(name: str) -> Table:
    from sklearn import datasets

    bunch = getattr(datasets, "load_breast_cancer" if name == "breast" else f"load_{name}")()
    y = bunch.target_names[bunch.target]
    return _table(name, bunch.data, y, bunch.feature_names, "from scikit-learn")


def _from_folder(name: str, path: Path) -> Table:
    import pandas as pd
    from sklearn.utils import check_X_y

    # The form is fixed, so nothing is guessed and it is parsed at full speed.
    with naming(path), reading_as("a header, numeric features and a last column 'label'"):
        frame = pd.read_csv(path, low_memory=False)
        if "label" not in frame or not frame.index.equals(pd.RangeIndex(len(frame))):
            raise ValueError("the header lacks that column, or does not match the rows")
        labels = frame.pop("label")
        X, y = check_X_y(frame.to_numpy(np.float64), labels)
    return _table(name, X, y.tolist(), frame.columns, f"from {path}")


def _from_openml(name: str) -> Table:
    from sklearn.datasets import fetch_openml

    data_id, shape = _OPENML[name]
    try:
        bunch = fetch_openml(data_id=data_id, as_frame=True, n_retries=1, delay=0.1)
        X, y = np.asarray(bunch.data, dtype=np.float64), np.asarray(bunch.target, dtype=str)
        if X.shape != shape or not np.isfinite(X).all():
            raise ValueError(f"expected {shape} finite values, got shape {X.shape}")
    except Exception as error:  # The network, the cache and the parser each fail in their own way.
        raise DatasetUnavailable(
            f"cannot load {name} from OpenML (data set {data_id}: "
            f"{' '.join(str(error).split())}); put {name}.csv, with a header and a last column "
            "'label', in a folder and name that with --data-dir or GSML_DATA_DIR"
        ) from error
    origin = f"from OpenML (data set {data_id})"
    if count := _ROWS_PER_CLASS.get(name):
        subset = bunch.target.groupby(y).cumcount() < count
        X, y = X[subset], y[subset]
        origin += f", the first {count} rows of each class"
    return _table(name, X, y, bunch.feature_names, origin)
