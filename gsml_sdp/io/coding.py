"""How a table's columns become a matrix: learned from the training rows, and then fixed."""

import re
import unicodedata
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from gsml_sdp.io.errors import FileError, counted, listed, quoted
from gsml_sdp.io.limits import check_shape

MOST_CATEGORIES = 100  # In a column that is encoded unasked.
# Among classes only these mean "unknown": "none" and "-" are names that classes do have.
MISSING_CLASS = frozenset({"", "?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "<NA>", "#N/A"})


@dataclass(frozen=True)
class Coding:
    """The columns that a model takes, each with its training median or its categories.

    A column of k categories gives k features of 0 or 1, or one if k = 2. A gap is the category
    "?". A new category lies as far from each known one: all 0, or 0.5 if k = 2.

    Attributes
    ----------
    columns : list of str
        The names, in the order of the features.
    medians : dict of str to float
        What fills a gap in each numeric column.
    categories : dict of str to list of str
        The sorted categories of each other column.
    gap_codes : dict of str to float
        The number, such as -999, that marks a gap in a column.

    Examples
    --------
    >>> from gsml_sdp.io import Coding
    >>> coding = Coding.fit({"age": [2, 4, 9], "coat": ["red", "grey", "red"]}, ["coat"])
    >>> coding.feature_names
    ('age', 'coat=red')
    >>> coding.apply({"age": [float("nan")], "coat": ["red"]}, fill=True)
    (array([[4., 1.]]), [])
    """

    columns: list[str]
    medians: dict[str, float]
    categories: dict[str, list[str]]
    gap_codes: dict[str, float] = field(default_factory=dict)

    @classmethod
    def fit(
        cls, table: Mapping[str, Any], categorical: Collection[str] = (), rows: Any = slice(None)
    ) -> Self:
        """Learn the medians and the categories.

        Parameters
        ----------
        table : DataFrame or dict of arrays
            The columns, with NaN for missing numbers.
        categorical : collection of str
            The columns that hold categories.
        rows : slice or array of indices
            The training rows.

        Returns
        -------
        Coding
        """
        medians, categories = {}, {}
        for name in table:
            cells = np.asarray(table[name])[rows]
            if name in categorical:
                codes, found = _distinct_names(cells)
                categories[name] = sorted(set(respelled(found, np.bincount(codes))))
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
        """Turn columns into features.

        Parameters
        ----------
        table : DataFrame or dict of arrays
            The columns, with NaN for missing numbers.
        rows : slice or array of indices
            The rows to take.
        fill : bool
            Whether a missing number gets its training median, or stays NaN.

        Returns
        -------
        X : ndarray of shape (n, d)
        notes : list of str
            A sentence for each column with new categories.
        """
        columns = {name: np.asarray(table[name])[rows] for name in self.columns}
        check_shape(len(columns[self.columns[0]]), len(self.feature_names))
        features, notes = [], []
        for name, cells in columns.items():
            if name in self.medians:
                numbers = cells.astype(float, copy=False)
                gaps = np.isnan(numbers) | (numbers == self.gap_codes.get(name, np.nan))
                filler = self.medians[name] if fill else np.nan
                features.append(np.where(gaps, filler, numbers) if gaps.any() else numbers)
                continue
            codes, found = _distinct_names(cells)
            known = {_spelling_key(category): category for category in self.categories[name]}
            meant = [
                n if n in self.categories[name] else known.get(_spelling_key(n)) for n in found
            ]
            flags = (np.array(self.categories[name], object)[:, None] == np.array(meant, object))[
                :, codes
            ]
            if len(new := found[codes[~flags.any(axis=0)]]):
                shown = listed(map(quoted, dict.fromkeys(new)), 5)
                notes.append(f"New in {quoted(name)}, in {counted(len(new), 'row')}: {shown}.")
            features += [(1.0 + flags[1] - flags[0]) / 2] if len(flags) == 2 else [*flags]
        return np.stack(features, axis=1, dtype=float), notes

    def to_dict(self) -> dict[str, Any]:
        """Return the coding as JSON data."""
        return {key: part for key, part in asdict(self).items() if part or key != "gap_codes"}

    @classmethod
    def from_dict(cls, stored: Any) -> Self:
        """Rebuild a coding from its data.

        Parameters
        ----------
        stored : dict
            What `to_dict` gave. If it is damaged, `FileError` is raised.

        Returns
        -------
        Coding
        """
        with suppress(AttributeError, KeyError, OverflowError, TypeError, ValueError):
            coding = cls(
                [str(name) for name in stored["columns"]],
                {name: float(median) for name, median in stored["medians"].items()},
                {name: sorted(set(map(str, c))) for name, c in stored["categories"].items()},
                {name: float(code) for name, code in stored.get("gap_codes", {}).items()},
            )
            is_whole = sorted(coding.columns) == sorted({*coding.medians} ^ {*coding.categories})
            is_usable = all([*coding.categories.values(), *np.isfinite([*coding.medians.values()])])
            if coding.columns and is_whole and is_usable and coding.to_dict() == stored:
                return coding
        raise FileError("the coding of its columns is damaged")


def tidy(cell: object) -> str:
    """One spelling for text that looks the same: composed accents and single plain spaces."""
    return " ".join(unicodedata.normalize("NFC", str(cell)).split())


def respelled(names: Any, counts: Any) -> list[str]:
    """Each name in the commonest of its spellings, such as "Oak", "oak" and "oak."."""
    by_count = sorted(zip(counts, names, strict=True))
    usual = {_spelling_key(name): name for _, name in by_count}
    return [usual[_spelling_key(name)] for name in names]


def _spelling_key(name: str) -> str:
    """Case matters in codes such as "a" and "AaBb", but not in words."""
    word = unicodedata.normalize("NFKC", name).rstrip(".") or name
    is_word = len(word) > 2 and (word[1:].islower() or word.isupper() or word.istitle())
    return word.casefold() if is_word or word.casefold() == "no" else word


def as_names(cells: NDArray[Any]) -> NDArray[np.object_]:
    """Cells as categories or IDs: 7, 7.0 and "07" are all "7", and every gap is "?"."""
    codes, names = _distinct_names(cells)
    return names[codes]


def _distinct_names(cells: NDArray[Any]) -> tuple[NDArray[np.intp], NDArray[np.object_]]:
    listing = cells.tolist()
    distinct = {cell: code for code, cell in enumerate(dict.fromkeys(listing))}
    codes = np.fromiter(map(distinct.get, listing), np.intp, len(listing))
    texts = ("" if cell is None else tidy(cell) for cell in distinct)
    names = (
        "?" if t in MISSING_CLASS else re.sub(r"^(-?)0*(\d+)(\.0*)?$", r"\1\2", t) for t in texts
    )
    return codes, np.array(list(names), dtype=object)
