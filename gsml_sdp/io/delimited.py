"""From the bytes of a text file to rows of cells: encoding, delimiter and quoting."""

import csv
import io
import itertools
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from gsml_sdp.io.cells import is_number
from gsml_sdp.io.errors import FileError

# Rows are kept as one string each, which pandas can parse in bulk and which needs no quotes.
CELL_END, ROW_END = "\x1f", "\x1e"
# In order of preference: a comma may be a decimal mark, and a space part of a name.
DELIMITERS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "whitespace"}
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]


class Row(NamedTuple):
    place: int  # The line, or the spreadsheet row, from 1.
    text: str

    @property
    def cells(self) -> list[str]:
        return [cell.strip() for cell in self.text.split(CELL_END)]

    @property
    def filled(self) -> list[str]:
        return list(filter(None, self.cells))


class Text(NamedTuple):
    """A file's lines, decoded anew on each pass so that no second copy is held."""

    data: bytes
    encoding: str

    def lines(self) -> Iterator[str]:
        try:
            for line in io.TextIOWrapper(io.BytesIO(self.data), self.encoding):
                if "\0" in line:
                    raise FileError("it holds NUL bytes: it is damaged, or not a text table")
                yield line.lstrip("\ufeff").rstrip("\x1a").replace(CELL_END, " ")
        except (UnicodeError, LookupError) as error:
            raise FileError(f"it cannot be read as {self.encoding} text: {error}") from error


def find_encoding(data: bytes) -> str:
    from charset_normalizer import from_bytes

    # A table is no prose: none is too messy, and UTF-8 need not win on spelling.
    found = from_bytes(
        data, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    if not found:
        raise FileError("it is neither Unicode nor Windows-1252 text; name its --encoding")
    best = min(found, key=lambda match: match.encoding != "utf_8" or b"\0" in data[:100])
    return best.encoding.upper().replace("_", "-")


def find_delimiter(text: Text) -> str:
    """The delimiter that sets the most numbers free, or else that most lines agree on."""
    content = (line[:2000] for line in text.lines() if line.strip() and line[:2] != "# ")
    head = list(itertools.islice(content, 1000))
    lines = [line for line in head if re.search(r"\d", line)][:200]

    def split(lines: list[str], delimiter: str) -> list[list[str]]:
        rows = (row for line in lines for row in _reader([line], delimiter))
        return [row for row in rows if len(row) > 1]

    freed = {d: sum(sum(map(is_number, row)) for row in split(lines, d)) for d in DELIMITERS}
    agreed = {d: max(Counter(map(len, split(head, d))).values(), default=0) for d in DELIMITERS}
    best = max("\t;|,", key=lambda d: (freed[d] * (4 * len(lines) > len(head)), agreed[d]))
    if 2 * freed[best] < len(lines) and agreed[best] >= max(agreed[" "], len(head) - 1, 2):
        return best  # The numbers that spaces would free are parts of names.
    words = [word for line in lines[len(lines) // 2 :] for word in line.split()]
    only_decimal_commas = best == "," and all(is_number(word) for word in words if "," in word)
    if 2 * freed[" "] > len(lines) and (2 * freed[best] < len(lines) or only_decimal_commas):
        return " "
    if not agreed[best] and agreed[" "] == len(head):
        return " "
    if best == "\t" and _is_ragged(text, "\t") and not _is_ragged(text, " "):
        return " "  # The tabs only line the columns up.
    return best if agreed[best] else ","


def split_rows(text: Text, delimiter: str) -> Iterator[Row]:
    """The rows that are not blank."""
    lines, place = text.lines(), 1
    for line in lines:
        if '"' in line or delimiter == " ":
            reader = _reader(itertools.chain([line], lines, ["\0"]), delimiter)
            try:
                joined, n_lines = CELL_END.join(next(reader)), reader.line_num
            except csv.Error as error:
                raise FileError(f"line {place}: {error}; is a quote left open?") from error
            if "\0" in joined:
                raise FileError(f"line {place} opens a quote that is never closed")
        else:
            joined, n_lines = line.rstrip("\n").replace(delimiter, CELL_END), 1
        if joined and not joined.isspace():  # To Python, CELL_END is a space.
            yield Row(place, joined.replace(ROW_END, " "))
        place += n_lines


def transposed(rows: Iterator[Row]) -> Iterator[Row]:
    """The columns as rows. Comments and titles, which fill one cell, are left behind."""
    table = [row for row in rows if row.text[:2] != "# " and CELL_END in row.text.strip()]
    width = table[-1].text.count(CELL_END) + 1 if table else 0
    if table and table[0].text.count(CELL_END) == width - 2:  # R leaves out the corner.
        table[0] = Row(table[0].place, CELL_END + table[0].text)
    for row in table:
        if (count := row.text.count(CELL_END) + 1) != width:
            raise FileError(f"line {row.place} has {count} cells, but the last has {width}")
    blocks = []
    for start in range(0, len(table), 100):
        cells = (row.text.split(CELL_END) for row in table[start : start + 100])
        blocks.append(list(map(CELL_END.join, zip(*cells, strict=True))))
    for place, parts in enumerate(zip(*blocks, strict=True), start=1):
        if (text := CELL_END.join(parts)).strip():
            yield Row(place, text)


def _reader(lines: Iterable[str], delimiter: str) -> Any:
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip(" \n") + "\n" for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _is_ragged(text: Text, delimiter: str) -> bool:
    widths = set()
    for row in split_rows(text, delimiter):
        width = row.text.count(CELL_END)
        if width not in widths and row.text[0] != "#" and any(map(is_number, row.cells)):
            widths.add(width)
    return len(widths) > 1
