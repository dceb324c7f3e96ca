"""What the text of a cell means: a number, a gap, or just text."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gsml_sdp.io.errors import FileError, quoted

# Among classes only these mean "unknown": "none" and "-" are names that classes do have.
MISSING_CLASS = frozenset({"", "?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "<NA>", "#N/A"})
_MISSING = {mark.casefold() for mark in MISSING_CLASS} | {
    *("none", "-", "--", ".", "n.a.", "\\n", "\N{EN DASH}", "\N{EM DASH}"),
    *("#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"),
}
MISSING_NUMBER = MISSING_CLASS | {f(m) for m in _MISSING for f in (str, str.upper, str.title)}
_TRUTH_VALUES = {"true": 1.0, "false": 0.0}


def _number_pattern(mark: str, groupers: str) -> re.Pattern[str]:
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{groupers}][0-9]{{3}})+)"
    digits = rf"(?:{whole}(?:[{mark}][0-9]+)?|[{mark}][0-9]+|[0-9]+\.)"
    return re.compile(rf"[+-]?(?:{digits}(?:e[+-]?[0-9]+)?|inf|infinity)", re.IGNORECASE)


_NUMBER = {".": _number_pattern(".", ", '"), ",": _number_pattern(",", ". '")}
_TO_PYTHON = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}


def tidy(cell: str) -> str:
    """One spelling for text that looks the same: composed accents and single plain spaces."""
    return " ".join(unicodedata.normalize("NFC", cell).split())


def is_missing(cell: str) -> bool:
    return cell.strip().casefold() in _MISSING


def is_number(cell: str) -> bool:
    """Whether the cell is a number with either decimal mark."""
    plain = _plain(cell)
    return any(pattern.fullmatch(plain) for pattern in _NUMBER.values())


def is_text(cell: str) -> bool:
    return not (is_number(cell) or is_missing(cell))


def number_in(cell: str) -> float:
    """The cell's value with whichever decimal mark fits, or NaN."""
    return _value(cell, "." if _NUMBER["."].fullmatch(_plain(cell)) else ",")


def parse_column(
    cells: NDArray[Any], decimal: str
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Return the cells' values, NaN where there is no number, and which cells are missing."""
    if cells.dtype.kind in "biuf":
        return cells.astype(np.float64, copy=False), np.isnan(cells)
    parsed = map_distinct(lambda cell: (_value(cell, decimal), is_missing(cell)), cells, float)
    return parsed[:, 0], parsed[:, 1] == 1


def map_distinct(function: Callable[[Any], Any], cells: Any, dtype: type = object) -> NDArray[Any]:
    """Apply a function to each cell, at the cost of one call for each distinct one."""
    import pandas as pd

    codes, distinct = pd.factorize(cells, use_na_sentinel=False)
    return np.array([function(cell) for cell in distinct], dtype=dtype)[codes]


def as_names(cells: Any) -> NDArray[np.object_]:
    """Cells as categories or IDs: 7, 7.0 and "07" are all "7", and every gap is "?"."""

    def name(cell: object) -> str:
        text = "" if cell is None else tidy(str(cell))
        if whole := re.fullmatch(r"(-?)0*([0-9]+)(\.0*)?", text):
            return whole[1] + whole[2]
        return "?" if text in MISSING_CLASS else text

    return map_distinct(name, cells)


def find_rows(wanted: NDArray[Any], ids: NDArray[Any]) -> NDArray[np.intp]:
    """For each wanted cell, the one row of `ids` that has it; -1 if none or several do."""
    rows = {"?": -1}
    for row, name in enumerate(as_names(ids)):
        rows[name] = -1 if name in rows else row
    return np.array([rows.get(name, -1) for name in as_names(wanted)], dtype=np.intp)


def find_decimal_mark(
    columns: Iterable[Iterable[str]], doubtful: str = ",", if_unsure: str | None = None
) -> str:
    """Tell "." from "," by the cells that can be read only one way, as 1,234 cannot.

    If there are none, a `doubtful` mark in a cell that can be read both ways is an error.
    """
    distinct = [dict.fromkeys(cells) for cells in columns]
    if not any(m in cell and is_number(cell) for m in doubtful for c in distinct for cell in c):
        return "."
    examples: dict[str, str] = {}  # By the marks that a cell can be read with.
    for cells in distinct:
        present = [_plain(cell) for cell in cells if not is_missing(cell)]
        marks = ["".join(m for m in _NUMBER if _NUMBER[m].fullmatch(cell)) for cell in present]
        if 2 * marks.count("") <= len(marks):  # A column of remarks is no evidence.
            for mark, cell in zip(marks, present, strict=True):
                if len(mark) == 1 or (mark and set(doubtful) & set(cell.rstrip("."))):
                    examples.setdefault(mark, cell)
    if "." in examples and "," in examples:
        doubt = f"it has both {quoted(examples['.'])} and {quoted(examples[','])}"
    elif list(examples) == [".,"]:
        doubt = f"the separator in {quoted(examples['.,'])} may mark thousands"
    else:
        return "," if "," in examples else "."
    if if_unsure:
        return if_unsure
    raise FileError(f"{doubt}; name the decimal mark with --decimal . or --decimal ,")


def _plain(cell: str) -> str:
    if not cell.isascii():  # Not NFKC alone, which would turn 10² into 102.
        cell = "".join(str(unicodedata.decimal(c, c)) for c in tidy(cell))
        cell = cell.replace("\N{MINUS SIGN}", "-").replace("\N{FULLWIDTH FULL STOP}", ".")
    return cell.strip()


def _value(cell: str, decimal: str) -> float:
    plain = _plain(cell)
    if _NUMBER[decimal].fullmatch(plain):
        return float(plain.translate(_TO_PYTHON[decimal]))
    return _TRUTH_VALUES.get(plain.casefold(), math.nan)
