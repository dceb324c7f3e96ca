"""Excel workbooks, through openpyxl."""

import io
import itertools
import re
from collections.abc import Iterator
from typing import Any

from gsml_sdp.io.cells import find_decimal_mark, is_number
from gsml_sdp.io.delimited import CELL_END, Row
from gsml_sdp.io.errors import FileError, listed, quoted
from gsml_sdp.io.limits import check_shape


def workbook_rows(
    data: bytes, title: str | None, decimal: str | None
) -> tuple[Iterator[Row], str, str]:
    """Return the rows of a sheet, a phrase for where they come from, and their decimal mark."""
    from openpyxl import load_workbook

    pages = load_workbook(io.BytesIO(data), read_only=True, data_only=True).worksheets
    titles = listed(quoted(page.title) for page in pages)
    wanted = [p for p in pages if (p.title == title if title else p.sheet_state == "visible")]
    if not wanted:
        raise FileError(f"there is no sheet {quoted(title)}; choose from {titles}")
    page = next(filter(_has_numbers, wanted), wanted[0])
    rows = list(_values(page))
    columns = list(itertools.zip_longest(*(values for _, values in rows)))
    if not decimal:  # Only numbers that are stored as text have a mark.
        typed = [[v if isinstance(v, str) else "0" for v in c if v is not None] for c in columns]
        # If Excel made a number of 604 but not of 1.007, that point may be no decimal mark.
        is_mixed = any(type(value) in (int, float) for c in columns for value in c[1:])
        decimal = find_decimal_mark(typed, doubtful=".," if is_mixed else ",")
    source = f"an Excel workbook, sheet {quoted(page.title)}"
    if len(pages) > 1:
        source += f" (--sheet chooses from {titles})"
    texts = zip(*([_as_text(value, decimal) for value in c] for c in columns), strict=True)
    return map(Row, (place for place, _ in rows), map(CELL_END.join, texts)), source, decimal


def _has_numbers(page: Any) -> bool:
    rows = itertools.islice(_values(page), 100)
    return sum(any(is_number(str(value)) for value in values) for _, values in rows) > 1


def _values(page: Any) -> Iterator[tuple[int, list[Any]]]:
    page.reset_dimensions()  # The stated size is often wrong.
    width = 1
    for place, (*values,) in enumerate(page.iter_rows(values_only=True), start=1):
        while values and not _as_text(values[-1], ".").strip():
            values.pop()
        width = max(width, len(values))
        check_shape(place, width)
        if values:
            yield place, values


def _as_text(value: object, decimal: str) -> str:
    if isinstance(value, float):
        return repr(value).replace(".", decimal)
    return "" if value is None else re.sub("[\0\x1e\x1f]", " ", str(value))
