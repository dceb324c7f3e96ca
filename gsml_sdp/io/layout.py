"""Finding the table among a file's rows: titles, the header, units, comments and totals."""

import itertools
import re
from collections import Counter

import numpy as np

from gsml_sdp.io.cells import find_decimal_mark, is_missing, is_number, is_text
from gsml_sdp.io.delimited import Row
from gsml_sdp.io.errors import FileError, listed, quoted
from gsml_sdp.io.limits import check_shape
from gsml_sdp.io.roles import LABEL_NAMES
from gsml_sdp.io.sheet import Sheet, make_columns, name_key

_SAMPLE_ROWS = 100
_SUMMARY = re.compile(r"(grand )?totals?:?|sum:?|mean:?|average:?", re.IGNORECASE)


def arrange(
    rows: list[Row], source: str, place_word: str, header: bool | None, decimal: str | None
) -> Sheet:
    """Make a sheet from rows that are not blank. `source` says what they were read as."""
    if not any(any(map(is_number, row.cells)) for row in rows):
        raise FileError("it has no data rows with numbers" if rows else "it is empty")
    body = _Body(rows)
    head, data = body.split(header)
    data = body.without_footer([row for row in data if not body.is_comment(row)])
    if not data:
        raise FileError("it has no data rows")
    names = _names(head, data, body.width) if head else [""] * body.width
    _square_up(data, names, head, place_word)
    cells = np.array([row.cells for row in data], dtype=object).T
    decimal = decimal or find_decimal_mark(cells)

    notes = [f"Read as {source}" + (", with decimal commas." if decimal == "," else ".")]
    if head:
        notes.append(f"The header is {place_word} {head.place} (--no-header if that is data).")
    else:
        notes.append("There is no header, so column 1 is called x1, and so on (or use --header).")
    used = {row.place for row in data} | {head.place if head else 0}
    if skipped := [row for row in rows if row.place not in used]:
        shown = (f"{place_word} {row.place} {quoted(' '.join(_filled(row)))}" for row in skipped)
        notes.append(f"Skipped as titles, comments, units or totals: {listed(shown, 5)}.")
    if after := _before_empty_row(data, used | {row.place for row in skipped}):
        notes.append(f"Empty rows, as after {place_word} {after}, are skipped and not counted.")
    columns = make_columns(names, cells, decimal)
    return Sheet(columns, [row.place for row in data], notes, place_word)


class _Body:
    """What a data row of this file looks like, judged from the first rows that hold numbers."""

    def __init__(self, rows: list[Row]) -> None:
        self.rows = rows
        with_numbers = (row.cells for row in rows if any(map(is_number, row.cells)))
        sample = list(itertools.islice(with_numbers, _SAMPLE_ROWS * 3))
        sample = [cells for cells in sample if not cells[0].startswith("# ")] or sample
        sample = [cells for cells in sample if cells[0] != "#"][:_SAMPLE_ROWS] or sample
        self.width = Counter(map(len, reversed(sample))).most_common(1)[0][0]
        self.columns = list(zip(*(c for c in sample if len(c) == self.width), strict=True))
        self.numeric = [
            any(map(is_number, column[-20:]))
            and 2 * sum(map(is_text, column[-20:])) <= len(column[-20:])
            for column in self.columns
        ]
        self.n_used = sum(any(map(str.strip, column)) for column in self.columns)

    def split(self, header: bool | None) -> tuple[Row | None, list[Row]]:
        """Return the header, if there is one, and the rows from the first data row on."""
        start = next((i for i, row in enumerate(self.rows) if self._is_data(row)), 0)
        above, below = self.rows[:start], self.rows[start:]
        candidates = [row for row in map(self._uncommented, above) if self._may_be_header(row)]
        if header is False:
            return None, [row for row in above if self._is_wide(row) or self._fits(row)] + below
        if candidates:
            head = max(reversed(candidates), key=self._merit_as_header)
            between = [row for row in above if row.place > head.place]
            return head, [row for row in between if not self._is_wording(row)] + below
        if header or self._is_header_of_numbers(below[0]):
            return below[0], below[1:]
        return None, [row for row in above if self._fits(row)] + below

    def is_comment(self, row: Row) -> bool:
        first = row.cells[0]
        return first.startswith(("#", "%", "//")) and (
            len(row.cells) != self.width or (first in ("#", "%") and self._is_wording(row))
        )

    def without_footer(self, data: list[Row]) -> list[Row]:
        first_words = Counter(next(filter(None, map(str.strip, row.cells))) for row in data)
        while data:
            first, *rest = _filled(data[-1])
            is_remark = not rest and self.n_used > 2 and is_text(first)
            if first_words[first] > 1 or not (is_remark or _SUMMARY.fullmatch(first)):
                break
            data.pop()
        return data

    def _count(self, row: Row) -> tuple[int, int]:
        """How many numbers, and how many words, the row has in the numeric columns."""
        cells = list(itertools.compress(row.cells, self.numeric))
        return sum(map(is_number, cells)), sum(map(is_text, cells))

    def _is_wide(self, row: Row) -> bool:
        return 2 * len(_filled(row)) > self.n_used

    def _fits(self, row: Row) -> bool:
        numbers, words = self._count(row)
        return numbers > words

    def _is_data(self, row: Row) -> bool:
        is_comment = row.cells[0].partition(" ")[0] in ("#", "%")
        return self._is_wide(row) and self._fits(row) and not is_comment

    def _is_wording(self, row: Row) -> bool:
        """Whether the row has no number where numbers belong, but words, or dashes for units."""
        numbers, words = self._count(row)
        return numbers == 0 and (words > 0 or set(_filled(row)) == {"-"})

    def _uncommented(self, row: Row) -> Row:
        """The row without the mark that NumPy, for one, puts before a header."""
        first, *rest = row.cells
        if first == "#" and len(rest) == self.width:
            return Row(row.place, rest)
        if first.startswith("# ") and len(row.cells) == self.width:
            return Row(row.place, [first[2:], *rest])
        return row

    def _may_be_header(self, row: Row) -> bool:
        if self.is_comment(row):
            return False
        leaves_corner_empty = not row.cells[0].strip() and len(_filled(row)) == self.n_used - 1
        return (self._is_wide(row) or leaves_corner_empty) and self._count(row)[1] > 0

    def _merit_as_header(self, row: Row) -> tuple[bool, int]:
        """Names are distinct and complete; titles, groups and units seldom are."""
        names = {
            cell
            for cell, column in zip(row.cells, self.columns, strict=False)
            if not is_missing(cell) and cell not in column[1:] and cell.strip()[0] not in "(["
        }
        return len(_filled(row)) <= self.width, len(names)

    def _is_header_of_numbers(self, row: Row) -> bool:
        """Whether a row of mostly numbers names the columns: 0, 1, 2, years or wavelengths."""
        pairs = list(zip(row.cells, self.columns, strict=False))
        lone_words = [(c, column) for c, column in pairs if is_text(c) and c not in column[1:]]
        if any(name_key(cell) in LABEL_NAMES | {"id"} for cell, _ in lone_words):
            return True
        digits = [int(cell) for cell in _filled(row) if re.fullmatch(r"[0-9]{1,9}", cell)]
        if len(digits) < 2 or len(digits) != sum(map(is_number, row.cells)):
            return False
        if any(a >= b for a, b in itertools.pairwise(digits)):
            return False
        if len(lone_words) < sum(map(is_text, row.cells)):
            return False
        if digits == list(range(len(digits))):  # What pandas calls unnamed columns.
            has_fractions = any(re.search(r"\d[.,]0*[1-9]", "|".join(c)) for c in self.columns)
            if len(digits) >= 5 or (len(digits) >= 3 and has_fractions) or not row.cells[0]:
                return True
        # A word that is alone in a column where the others repeat.
        return len(digits) >= 3 and any(
            2 * len(set(column[1:])) < len(column) for _, column in lone_words
        )


def _filled(row: Row) -> list[str]:
    return [cell.strip() for cell in row.cells if cell.strip()]


def _before_empty_row(data: list[Row], filled_places: set[int]) -> int | None:
    for place, cells in data[:-1]:
        if place + 1 not in filled_places and "\n" not in "".join(cells):
            return place
    return None


def _names(head: Row, data: list[Row], width: int) -> list[str]:
    names = list(head.cells)
    if len(names) == width - 1 and any(row.cells[-1].strip() for row in data):
        firsts = {row.cells[0] for row in data}
        if len(firsts) == len(data) and not any(re.search(r"\d\.\d", cell) for cell in firsts):
            return ["", *names]  # R writes no name above its row names.
    return names


def _square_up(data: list[Row], names: list[str], head: Row | None, place_word: str) -> None:
    """Give the rows as many cells as there are names. Only empty cells may come and go."""
    width = len(names)
    check_shape(len(data), width)
    uneven = [row for row in data if len(row.cells) != width]
    needed = width
    while uneven and needed and not names[needed - 1].strip():
        if any("".join(row.cells[needed - 1 : needed]).strip() for row in data):
            break
        needed -= 1
    for place, cells in uneven:
        if len(cells) < needed or any(map(str.strip, cells[width:])):
            others = f"the header ({place_word} {head.place}) has" if head else "most have"
            raise FileError(f"{place_word} {place} has {len(cells)} cells, but {others} {needed}")
        cells[:] = (cells + [""] * width)[:width]
