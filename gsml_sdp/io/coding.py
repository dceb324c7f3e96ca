"""How a table's columns become a matrix: learned from the training rows, and then fixed."""

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from gsml_sdp.io.cells import as_names
from gsml_sdp.io.errors import FileError, counted, listed, quoted
from gsml_sdp.io.limits import check_shape

MOST_CATEGORIES = 100  # In a column that "auto" takes.


@dataclass(frozen=True)
class Coding:
    """The columns that a model takes, each with its training median or its categories.

    A column of k categories gives k features of 0 or 1, or one if k = 2. A gap is the category
    "?". A new category lies as far from each known one: all 0, or 0.5 if k = 2.

    A `table` is a DataFrame or a dict of arrays, with NaN for missing numbers.
    """

    columns: list[str]
    medians: dict[str, float]
    categories: dict[str, list[str]]

    @classmethod
    def fit(
        cls, table: Mapping[str, Any], categorical: Collection[str] = (), rows: Any = slice(None)
    ) -> Self:
        medians, categories = {}, {}
        for name in table:
            cells = np.asarray(table[name])[rows]
            if name in categorical:
                categories[name] = _encoder().fit(as_names(cells)[:, None]).categories_[0].tolist()
            else:
                numbers = cells.astype(float, copy=False)
                numbers = numbers[~np.isnan(numbers)] / 2  # Halves cannot overflow in a sum.
                medians[name] = 2 * float(np.median(numbers)) if len(numbers) else 0.0
        return cls(list(table), medians, categories)

    @property
    def feature_names(self) -> tuple[str, ...]:
        """A numeric column's own name, and "colour=red" for a category."""
        return tuple(feature for name in self.columns for feature in self._features_of(name))

    @property
    def sources(self) -> tuple[str, ...]:
        """The column that each feature comes from."""
        return tuple(name for name in self.columns for _ in self._features_of(name))

    def _features_of(self, name: str) -> list[str]:
        known = self.categories.get(name, [])
        return [f"{name}={c}" for c in (known[1:] if len(known) == 2 else known)] or [name]

    def apply(
        self, table: Mapping[str, Any], rows: Any = slice(None), *, fill: bool = False
    ) -> tuple[NDArray[np.float64], list[str]]:
        """Return the matrix, whose NaNs `fill` replaces by medians, and notes on new categories."""
        cells = [np.asarray(table[name]) for name in self.columns]
        rows = np.arange(len(cells[0]))[rows]
        check_shape(len(rows), len(self.feature_names))
        X, notes = np.empty((len(rows), len(self.feature_names))), []
        features, medians = [], []
        for name, column in zip(self.columns, cells, strict=True):
            if name not in self.categories:
                features.append(column.astype(float, copy=False))
                medians.append(self.medians[name])
                continue
            known, names = self.categories[name], as_names(column)[:, None]
            flags = _encoder(categories=[known]).fit_transform(names)
            if len(new := names[rows, 0][~flags.any(axis=1)[rows]]):
                shown = listed(map(quoted, dict.fromkeys(new)), 5)
                notes.append(f"New in {quoted(name)}, in {counted(len(new), 'row')}: {shown}.")
            features += [(1.0 + flags[:, 1] - flags[:, 0]) / 2] if len(known) == 2 else [*flags.T]
            medians += [0.0] * (len(features) - len(medians))
        for start in range(0, len(rows), 4096):  # Blocks that fit the cache transpose faster.
            block = np.array([feature[rows[start : start + 4096]] for feature in features]).T
            X[start : start + 4096] = np.where(np.isnan(block), medians, block) if fill else block
        return X, notes

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, stored: Any) -> Self:
        """The inverse of `to_dict`, for JSON that may have been damaged."""
        try:
            columns = [str(name) for name in stored["columns"]]
            medians = {name: float(median) for name, median in stored["medians"].items()}
            known = {name: sorted(set(map(str, c))) for name, c in stored["categories"].items()}
            coding = cls(columns, medians, known)
            is_whole = columns and sorted(columns) == sorted({*medians} ^ {*known})
            is_usable = all(known.values()) and np.isfinite(list(medians.values())).all()
            if is_whole and is_usable and coding.to_dict() == stored:
                return coding
        except (AttributeError, KeyError, OverflowError, TypeError, ValueError):
            pass
        raise FileError("the coding of its columns is damaged")


def _encoder(**options: Any) -> Any:
    from sklearn.preprocessing import OneHotEncoder

    return OneHotEncoder(handle_unknown="ignore", sparse_output=False, dtype=np.uint8, **options)
