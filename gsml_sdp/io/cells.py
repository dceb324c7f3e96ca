"""What the text of a cell means: a number, a gap, or just text."""

import functools
import math
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from gsml_sdp.io.coding import MISSING_CLASS, tidy
from gsml_sdp.io.errors import FileError, quoted

_MISSING = {mark.lower() for mark in MISSING_CLASS} | {
    *("none", "-", "--", ".", "n.a.", "\\n", "\N{EN DASH}", "\N{EM DASH}"),
    *("#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"),
}
_GAPS = pa.array(sorted({f(m) for m in _MISSING for f in (str, str.upper, str.title)} | {"NaN"}))
_TRUTH_VALUES = {"true": 1.0, "false": 0.0}
_MAY_BE_NUMBER = r"(?i)^(\PL+(e\PL+)?|true|false|[+-]?inf(inity)?)$"
_DIGITS = (
    r"[+-]?((([0-9]+|[1-9][0-9]{{0,2}}([{groups} '][0-9]{{3}})+)([{mark}][0-9]+)?"
    r"|[{mark}][0-9]+|[0-9]+\.)(e[+-]?[0-9]+)?|inf|infinity)"
)
_NUMBER = {m: re.compile(_DIGITS.format(mark=m, groups=g), re.I) for m, g in (".,", ",.")}
_TO_PYTHON = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING


@functools.lru_cache(1024)
def is_number(cell: str) -> bool:
    return bool(_NUMBER["."].fullmatch(plain := _plain(cell)) or _NUMBER[","].fullmatch(plain))


def is_text(cell: str) -> bool:
    return not (is_number(cell) or is_missing(cell))


def number_in(cell: str, decimal: str | None = None) -> float:
    """The cell's value, by default with whichever decimal mark fits; or NaN."""
    if (marks := _marks(cell)) and (mark := decimal or marks[0]) in marks:
        return float(_plain(cell).translate(_TO_PYTHON[mark]))
    return _TRUTH_VALUES.get(cell.lower(), math.nan)


def parse(cells: pa.Array, decimal: str) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Return the cells' values, NaN where there is no number, and which cells are missing."""
    if pa.types.is_dictionary(cells.type):
        values, missing = parse(cells.dictionary, decimal)
        return values[cells.indices], missing[cells.indices]
    for has_gaps in (False, True):
        with suppress(pa.ArrowInvalid):
            for part in (cells[:100], cells)[len(cells) < 1000 :]:  # Arrow is slow to fail on many.
                values = _plain_numbers(part, decimal, has_gaps)
            return values, np.isnan(values)
    distinct, codes = (coded := cells.dictionary_encode()).dictionary, coded.indices
    likely = pc.match_substring_regex(distinct, _MAY_BE_NUMBER)
    values = np.full(len(distinct), np.nan)
    values[np.array(likely)] = [number_in(c, decimal) for c in distinct.filter(likely).to_pylist()]
    return values[codes], np.array(pc.is_in(pc.utf8_lower(distinct), _GAPS))[codes]


def _plain_numbers(cells: pa.Array, decimal: str, has_gaps: bool) -> NDArray[np.float64]:
    """Arrow's cast. Marks are swapped in its buffer, as each replace_substring costs two casts."""
    gaps = pc.is_in(cells, _GAPS) if has_gaps else None
    if decimal == ",":  # A point then marks thousands, and must not pass.
        letters = letters_of(cells).tobytes().translate(bytes.maketrans(b",.", b"._"))
        offsets = _offsets(cells) - _offsets(cells)[0]
        cells = pa.StringArray.from_buffers(len(cells), *map(pa.py_buffer, (offsets, letters)))
    if gaps is not None:  # Not by if_else, which in older Arrows reads stray memory for a slice.
        cells = cells.take(pa.array(np.arange(len(cells)), mask=np.array(gaps)))
    return np.asarray(cells.cast(pa.float64(), safe=False))


def letters_of(cells: pa.StringArray) -> NDArray[np.int8]:
    """The bytes of all the cells, without a copy. Those beyond ASCII are negative."""
    return np.frombuffer(cells.buffers()[2] or b"", np.int8)[slice(*_offsets(cells)[[0, -1]])]


def _offsets(cells: pa.StringArray) -> NDArray[np.int32]:
    return np.frombuffer(cells.buffers()[1], np.int32, len(cells) + 1, 4 * cells.offset)


def find_decimal_mark(columns: Iterable[Iterable[str]], doubtful: str = ",") -> str:
    """Tell "." from "," by the cells that can be read only one way, as 1,234 cannot.

    If there are none, a `doubtful` mark in a cell that can be read both ways is an error.
    """
    examples: dict[str, str] = {}  # By the marks that a cell can be read with.
    for cells in columns:
        marks = {cell: _marks(cell) for cell in cells if not is_missing(cell)}
        if 2 * sum(map(bool, marks.values())) >= len(marks):  # Remarks are no evidence.
            for cell, mark in marks.items():
                if len(mark) == 1 or (mark and set(doubtful) & set(cell.rstrip("."))):
                    examples.setdefault(mark, cell)
    if "." in examples and "," in examples:
        cause = f"it has both {quoted(examples['.'])} and {quoted(examples[','])}"
    elif list(examples) == [".,"]:
        cause = f"the separator in {quoted(examples['.,'])} may mark thousands"
    else:
        return "," if "," in examples else "."
    raise FileError(f"{cause}; name the decimal mark with --decimal . or --decimal ,")


def _marks(cell: str) -> str:
    """The decimal marks with which the cell is a number."""
    return "".join([mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(_plain(cell))])


def _plain(cell: str) -> str:
    """With ASCII digits and signs. NFKC would also turn 10² into 102."""
    if cell.isascii():
        return cell.strip()
    cell = "".join(str(unicodedata.decimal(c, c)) for c in tidy(cell))
    return cell.replace("\N{MINUS SIGN}", "-").replace("\N{FULLWIDTH FULL STOP}", ".")
