"""What the text of a cell means: a number, a gap, or just text."""

import math
import re
import unicodedata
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


def parse_column(
    cells: NDArray[Any], decimal: str
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Return the cells' values, NaN where there is no number, and which cells are missing."""
    if cells.dtype.kind in "biuf":
        values = cells.astype(np.float64)
        return values, np.isnan(values)
    if decimal == "." and "_" not in "".join(cells):  # Python would read 1_2 as 12.
        try:
            return parse_column(cells.astype(np.float64), decimal)
        except ValueError:
            pass
    meanings = {cell: (_value(cell, decimal), is_missing(cell)) for cell in set(cells)}
    parsed = np.array([meanings[cell] for cell in cells], dtype=np.float64)
    return parsed[:, 0], parsed[:, 1] == 1


def find_decimal_mark(columns: NDArray[np.object_]) -> str:
    """Tell "." from "," by the cells that can be read only one way, as 1,234 cannot."""
    if not any(_has_comma_number(cells) for cells in columns):
        return "."
    examples: dict[str, str] = {}  # By the marks that a cell can be read with.
    for cells in columns:
        present = [_plain(cell) for cell in dict.fromkeys(cells) if not is_missing(cell)]
        marks = ["".join(m for m in _NUMBER if _NUMBER[m].fullmatch(cell)) for cell in present]
        if 2 * marks.count("") <= len(marks):  # A column of remarks is no evidence.
            for mark, cell in zip(marks, present, strict=True):
                if len(mark) == 1 or (mark and "," in cell):
                    examples.setdefault(mark, cell)
    remedy = "name the decimal mark with --decimal . or --decimal ,"
    if "." in examples and "," in examples:
        raise FileError(
            f"it has both {quoted(examples['.'])} and {quoted(examples[','])}; {remedy}"
        )
    if list(examples) == [".,"]:
        raise FileError(f"the comma in {quoted(examples['.,'])} may mark thousands; {remedy}")
    return "," if "," in examples else "."


def _has_comma_number(cells: NDArray[np.object_]) -> bool:
    return "," in "".join(cells) and any("," in cell and is_number(cell) for cell in cells)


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
