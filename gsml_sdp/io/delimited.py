"""From the bytes of a text file to rows of cells: encoding, delimiter and quoting."""

import codecs
import csv
import io
import itertools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from gsml_sdp.io.cells import is_number
from gsml_sdp.io.errors import FileError, listed, reading_as
from gsml_sdp.io.limits import check_shape

# In order of preference: a comma may be a decimal mark, and a space part of a name.
_DELIMITERS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "whitespace"}
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "UTF-32",
    codecs.BOM_UTF32_BE: "UTF-32",
    codecs.BOM_UTF16_LE: "UTF-16",
    codecs.BOM_UTF16_BE: "UTF-16",
}
_SAMPLE_LINES = 200
_END = "\x1e"  # A line put after the last: a quote that is never closed swallows it.


class Row(NamedTuple):
    place: int  # The line, or the spreadsheet row, from 1.
    cells: list[str]


def decode(data: bytes, encoding: str | None) -> tuple[str, str]:
    """Return the text, with plain line ends, and the name of its encoding."""
    encoding = encoding or _guess_encoding(data)
    with reading_as(f"{encoding} text"):
        text = data.decode(encoding)
    if "\0" in text:
        raise FileError("it holds NUL bytes, so it is damaged or not a text table; save it as CSV")
    text = text.lstrip("\ufeff").rstrip("\x1a")
    return text.replace("\r\n", "\n").replace("\r", "\n"), encoding


def split_rows(text: str) -> tuple[list[Row], str]:
    """Return the rows that are not blank, and a phrase for how they were split."""
    sample = list(itertools.islice(filter(_may_be_data, io.StringIO(text)), _SAMPLE_LINES))
    delimiter = _guess_delimiter(sample)
    rows = list(_rows(text, delimiter))
    if delimiter == "\t" and _is_ragged(rows):  # Tabs may only line the columns up.
        aligned = list(_rows(text, " "))
        if not _is_ragged(aligned):
            rows, delimiter = aligned, " "
    phrase = f"separated by {_DELIMITERS[delimiter]}"
    if '"' in text and (spanning := [row.place for row in rows if "\n" in "".join(row.cells)]):
        phrase += f" (a quoted cell runs over several lines from line {listed(spanning, 5)})"
    return rows, phrase


def _guess_encoding(data: bytes) -> str:
    for mark, encoding in _BYTE_ORDER_MARKS.items():
        if data.startswith(mark):
            return encoding
    for encoding, high_bytes in (("UTF-16-LE", data[1:400:2]), ("UTF-16-BE", data[0:400:2])):
        if 2 * high_bytes.count(0) > len(high_bytes):
            return encoding
    for encoding in ("UTF-8", "Windows-1252"):
        try:
            data.decode(encoding)
        except UnicodeDecodeError:
            continue
        return encoding
    return "Latin-1"


def _may_be_data(line: str) -> bool:
    return not line.startswith("# ") and re.search(r"\d", line) is not None


def _guess_delimiter(lines: list[str]) -> str:
    """The delimiter that sets the most numbers free."""
    lines = [line[:2000] for line in lines]

    def numbers_freed(delimiter: str) -> int:
        rows = (next(_reader([line], delimiter), []) for line in lines)
        return sum(sum(map(is_number, row)) for row in rows if len(row) > 1)

    freed = {delimiter: numbers_freed(delimiter) for delimiter in _DELIMITERS}
    best = max("\t;|,", key=freed.__getitem__)
    words = [word for line in lines[len(lines) // 2 :] for word in line.split()]
    only_decimal_commas = best == "," and all(is_number(word) for word in words if "," in word)
    if 2 * freed[" "] > len(lines) and (2 * freed[best] < len(lines) or only_decimal_commas):
        return " "
    return best if freed[best] else ","


def _reader(lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip(" \n") + "\n" for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _rows(text: str, delimiter: str) -> Iterator[Row]:
    lines_read = n_rows = 0

    def lines() -> Iterator[str]:
        nonlocal lines_read
        for line in itertools.chain(io.StringIO(text), [_END]):
            check_shape(1, line.count(delimiter) if delimiter != " " else 0)
            lines_read += 1
            yield line

    place = 1
    try:
        for cells in _reader(lines(), delimiter):
            if cells == [_END]:
                return
            if cells and cells[-1].rstrip("\n").endswith(_END):
                break
            if any(map(str.strip, cells)):
                n_rows += 1
                check_shape(n_rows, len(cells))
                yield Row(place, cells)
            place = lines_read + 1
    except csv.Error as error:
        raise FileError(f"line {place}: {error}; is a quote left open?") from error
    raise FileError(f"line {place} opens a quote that is never closed")


def _is_ragged(rows: list[Row]) -> bool:
    widths = {
        len(cells)
        for _, cells in rows
        if not cells[0].startswith("#") and any(map(is_number, cells))
    }
    return len(widths) > 1
