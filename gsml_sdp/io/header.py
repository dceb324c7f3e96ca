"""Where a table starts among a file's first rows, and which row names its columns."""

import itertools
import re
from collections import Counter

from gsml_sdp.io.cells import is_missing, is_number, is_text, number_in
from gsml_sdp.io.delimited import CELL_END, Row
from gsml_sdp.io.errors import FileError
from gsml_sdp.io.roles import LABEL_NAMES
from gsml_sdp.io.sheet import name_key


class Shape:
    """What a data row of this file looks like, judged from its first rows."""

    def __init__(self, rows: list[Row]) -> None:
        sample = [row.cells for row in rows if not re.match(r"#(\s|$)", row.text)]
        sample = sample or [row.cells for row in rows]
        with_numbers = [cells for cells in sample if any(map(is_number, cells))]
        most = max(sum(map(bool, cells)) for cells in sample)
        wide = [cells for cells in sample if 2 * sum(map(bool, cells)) > most]
        sample = with_numbers if 4 * len(with_numbers) >= len(wide) else wide
        self.width = Counter(map(len, reversed(sample[:100]))).most_common(1)[0][0]
        self.columns = list(zip(*[c for c in sample if len(c) == self.width][:100], strict=True))
        self.numeric = [
            any(map(is_number, column[-20:]))
            and 2 * sum(map(is_text, column[-20:])) <= len(column[-20:])
            for column in self.columns
        ]
        self.n_used = sum(map(any, self.columns))

    def split(self, rows: list[Row], header: bool | None) -> tuple[Row | None, list[Row]]:
        """Return the header, if there is one, and the rows from the first data row on."""
        start = next((i for i, row in enumerate(rows) if self._is_data(row)), 0)
        above, below = rows[:start], rows[start:]
        if header is False:
            return None, [row for row in above if self._is_wide(row) or self._fits(row)] + below
        if candidates := [row for row in map(self._uncommented, above) if self._may_be_header(row)]:
            head = max(reversed(candidates), key=self._merit_as_header)
            if header is None and self._continues(head, below[0]):
                raise FileError(
                    f"the header seems to go on in row {below[0].place}; merge it into one row, "
                    "or give --header if that row is data"
                )
            between = [row for row in above if row.place > head.place]
            return head, [row for row in between if not self._is_wording(row)] + below
        if header or self._names_columns(below[0]):
            return self._uncommented(below[0]), below[1:]
        return None, [row for row in above if self._fits(row)] + below

    def is_comment(self, row: Row) -> bool:
        return row.text.lstrip(" ").startswith(("#", "%", "//")) and (
            len(row.cells) != self.width or (row.cells[0] in ("#", "%") and self._is_wording(row))
        )

    def _count(self, row: Row) -> tuple[int, int]:
        """How many numbers, and how many words, the row has in the numeric columns."""
        cells = list(itertools.compress(row.cells, self.numeric))
        return sum(map(is_number, cells)), sum(map(is_text, cells))

    def _is_wide(self, row: Row) -> bool:
        return 2 * len(row.filled) > self.n_used

    def _fits(self, row: Row) -> bool:
        numbers, words = self._count(row)
        return numbers > words

    def _is_data(self, row: Row) -> bool:
        fits = self._fits(row) if any(self.numeric) else len(row.cells) >= self.width - 1
        return fits and self._is_wide(row) and not re.match(r"[#%](\s|$)", row.text)

    def _is_wording(self, row: Row) -> bool:
        """Whether the row has no number where numbers belong, but words, or dashes for units."""
        numbers, words = self._count(row)
        return numbers == 0 and (words > 0 or set(row.filled) == {"-"})

    def _uncommented(self, row: Row) -> Row:
        """The row without the mark that NumPy, for one, puts before a header."""
        mark = {self.width: "# ", self.width + 1: "#" + CELL_END}.get(len(row.cells), "")
        return Row(row.place, row.text.removeprefix(mark))

    def _may_be_header(self, row: Row) -> bool:
        leaves_corner_empty = not row.cells[0] and len(row.filled) == self.n_used - 1
        is_wide = self._is_wide(row) or leaves_corner_empty
        return is_wide and self._count(row)[1] > 0 and not self.is_comment(row)

    def _merit_as_header(self, row: Row) -> tuple[bool, int]:
        """Names are distinct and complete; titles, groups and units seldom are."""
        names = {cell for cell, _ in self._lone(row) if cell[0] not in "(["}
        return len(row.filled) <= self.width, len(names)

    def _lone(self, row: Row) -> list[tuple[str, tuple[str, ...]]]:
        """The cells that do not come again in their columns, each with the cells below it."""
        pairs = zip(row.cells, self.columns, strict=False)
        return [(c, col[1:]) for c, col in pairs if not is_missing(c) and c not in col[1:]]

    def _is_foreign(self, row: Row) -> bool:
        """Whether each number is far from its column's, or is whole where none of those is."""
        foreign = 0
        for cell, column in self._lone(row):
            x, others = number_in(cell), [number_in(c) for c in column if is_number(c)]
            if is_number(cell) and len(others) >= 5:
                low, high = min(others), max(others)
                is_far = not 2 * low - high <= x <= 2 * high - low
                foreign += is_far or (cell.isdigit() and not any(map(str.isdigit, column)))
        return foreign >= max(2, sum(map(is_number, row.cells)) - 1)

    def _continues(self, head: Row, row: Row) -> bool:
        """Whether a row of numbers tells apart the columns that the header only groups."""
        groups, cells = head.cells[1:], row.cells
        is_grouped = len(set(filter(None, head.cells))) < self.n_used - (not head.cells[0])
        if not (is_grouped and groups and all(c.isdigit() for c in cells if is_number(c))):
            return False
        has_no_word = not all(self.numeric) and not any(map(is_text, cells))
        return self._is_foreign(row) or (has_no_word and self.n_used > len(row.filled))

    def _names_columns(self, row: Row) -> bool:
        """Whether a row that looks like data holds names: words, years or sample numbers."""
        words = [(cell, column) for cell, column in self._lone(row) if is_text(cell)]
        if any(name_key(cell) in LABEL_NAMES | {"id"} for cell, _ in words):
            return True
        if not any(self.numeric):
            return 2 * len(self._lone(row)) > len(row.filled)
        numbers = [cell for cell in row.cells if is_number(cell)]
        if len(set(numbers)) < max(2, len(numbers)) or len(words) < sum(map(is_text, row.cells)):
            return False
        digits = [int(cell) for cell in numbers if re.fullmatch(r"[0-9]{1,9}", cell)]
        rises = len(digits) == len(numbers) and digits == sorted(digits)
        if rises and digits == list(range(len(digits))):  # What pandas calls unnamed columns.
            has_fractions = any(re.search(r"\d[.,]0*[1-9]", "|".join(c)) for c in self.columns)
            if len(digits) >= 5 or (len(digits) >= 3 and has_fractions) or not row.cells[0]:
                return True
        stands_out = any(2 * len(set(column)) <= len(column) for _, column in words)
        is_foreign = len(digits) == len(numbers) and self._is_foreign(row)
        if stands_out and (is_foreign or (rises and len(digits) >= 3)):
            return True
        counts_up = rises and len(digits) >= 4 and digits[-1] - digits[0] == len(digits) - 1
        if (words and (counts_up or is_foreign)) or (is_foreign and rises and len(digits) >= 3):
            raise FileError(f"row {row.place} may be a header; give --header or --no-header")
        return False
