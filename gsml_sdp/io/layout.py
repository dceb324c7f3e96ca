"""From a file's rows to its columns: without titles, comments and totals, and parsed by pandas."""

import csv
import io
import itertools
import re
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gsml_sdp.io.cells import MISSING_NUMBER, find_decimal_mark, is_text
from gsml_sdp.io.delimited import CELL_END, ROW_END, Row
from gsml_sdp.io.errors import FileError, listed, quoted
from gsml_sdp.io.header import Shape
from gsml_sdp.io.limits import check_shape
from gsml_sdp.io.sheet import Sheet, make_columns

_SUMMARY = re.compile(r"(grand )?totals?:?|sum:?|mean:?|average:?", re.IGNORECASE)
_ORANGE_TYPE = re.compile(r"[cdst]?|continuous|discrete|string|text|time|\S+( \S+)+")
_ORANGE_ROLE = re.compile(r"[cmiw]?|class|meta|ignore|weight|.*=.*")


def arrange(
    rows: Iterator[Row], source: str, place_word: str, header: bool | None, decimal: str | None
) -> Sheet:
    """Make a sheet from rows that are not blank. `source` says what they were read as."""
    first = _first_rows(rows)
    kinds, roles = _take_orange_rows(first)
    shape = Shape(first)
    head, start = shape.split(first, True if kinds else header)
    kept = {row.place for row in start} | {head.place if head else 0}
    skipped = [row for row in first if row.place not in kept]
    texts, places = [], array("q")
    for row in itertools.chain(start, rows):
        if shape.is_comment(row):
            skipped.append(row)
        else:
            texts.append(row.text)
            places.append(row.place)
            check_shape(len(texts), shape.width)
    for _ in range(_count_footers(texts, shape)):
        skipped.append(Row(places.pop(), texts.pop()))
    if not texts:
        raise FileError("it has no data rows")
    names = _names(head, texts, shape.width) if head else [""] * shape.width
    others = f"the header ({place_word} {head.place}) has" if head else "most have"
    for index, count, needed in _square_up(texts, names):
        raise FileError(f"{place_word} {places[index]} has {count} cells, but {others} {needed}")

    sample = list(zip(*(text.split(CELL_END) for text in texts[:100]), strict=True))
    mark = decimal or find_decimal_mark(sample, if_unsure=".")
    cells = _parse(texts, len(names), mark)
    if not decimal:  # The numbers that pandas would not take are evidence too.
        decimal = find_decimal_mark(
            c if c.dtype == object else sample[j] for j, c in enumerate(cells)
        )
        cells = cells if decimal == mark else _parse(texts, len(names), decimal)
    columns = make_columns(names, cells, decimal)

    notes = [f"Read as {source}" + (", with decimal commas." if decimal == "," else ".")]
    if head:
        notes.append(f"The header is {place_word} {head.place} (--no-header if that is data).")
    else:
        notes.append("There is no header, so column 1 is called x1, and so on (or use --header).")
    if skipped:
        shown = (f"{place_word} {r.place} {quoted(' '.join(r.filled))}" for r in sorted(skipped))
        notes.append(f"Skipped as titles, comments, units or totals: {listed(shown, 5)}.")
    spanning = [place for place, text in zip(places, texts, strict=True) if "\n" in text]
    if spanning:
        notes.append(f"A quoted cell runs over several lines from line {listed(spanning, 5)}.")
    before_gap = np.array(places)[:-1][np.diff(places) > 1]
    for place in np.setdiff1d(before_gap, [*spanning, *(row.place - 1 for row in skipped)])[:1]:
        notes.append(f"Empty rows, as after {place_word} {place}, are skipped and not counted.")
    sheet = Sheet(
        columns, places, notes, place_word, reread=partial(_as_written, texts, len(names))
    )
    return _with_orange_roles(sheet, kinds, roles) if kinds else sheet


def _first_rows(rows: Iterator[Row]) -> list[Row]:
    """Enough rows to judge by: 200 past any comments, or fewer if they are very wide."""
    first, budget = [], 200.0
    for row in rows:
        width = row.text.count(CELL_END) + 1
        check_shape(1, width)
        first.append(row)
        budget -= 0.01 if row.text[0] in "#%" else max(1, min(width / 500, 10))
        if budget <= 0:
            break
    if not first:
        raise FileError("it is empty")
    return first


def _take_orange_rows(first: list[Row]) -> tuple[list[str], list[str]]:
    """Remove and return the types and roles that Orange writes in lines 2 and 3."""
    lines = {row.place: row.cells for row in first[:3]}
    kinds, roles = lines.get(2, []), lines.get(3, [""])
    is_typed = any(map(str.isalpha, kinds)) and all(map(_ORANGE_TYPE.fullmatch, kinds))
    has_roles = all(map(_ORANGE_ROLE.fullmatch, roles)) and ("" in roles or "class" in roles)
    if not (is_typed and has_roles and 1 in lines and len(first) > len(lines.keys() & {1, 2, 3})):
        return [], []
    first[1:] = [row for row in first if row.place > 3]
    return kinds, roles


def _with_orange_roles(sheet: Sheet, kinds: list[str], roles: list[str]) -> Sheet:
    role = dict(zip(sheet.columns, roles, strict=False))
    labels = [column for column in role if role[column] in ("c", "class")]
    kind = zip(sheet.columns, kinds, strict=False)
    return replace(
        sheet,
        notes=[*sheet.notes, "Lines 2 and 3 are Orange's types and roles."],
        label=labels[0] if len(labels) == 1 else None,
        nominal={column for column, word in kind if word in ("d", "discrete") or " " in word},
        aside={column for column, word in role.items() if word and "=" not in word},
    )


def _count_footers(texts: list[str], shape: Shape) -> int:
    """How many last rows are totals or lone remarks, with a first word that no other row has."""
    first_words: Counter[str] = Counter()
    for count, text in enumerate(reversed(texts)):
        first, *rest = Row(0, text).filled
        is_remark = not rest and shape.n_used > 2 and is_text(first)
        if not (is_remark or (_SUMMARY.fullmatch(first) and any(shape.numeric))):
            return count
        first_words = first_words or Counter(
            t.lstrip().partition(CELL_END)[0].strip() for t in texts
        )
        if first_words[first] > 1:
            return count
    return len(texts)


def _names(head: Row, texts: list[str], width: int) -> list[str]:
    names = head.cells
    if len(names) == width - 1 and any(text.rpartition(CELL_END)[2].strip() for text in texts):
        firsts = {text.partition(CELL_END)[0] for text in texts}
        if len(firsts) == len(texts) and not any(re.search(r"\d\.\d", cell) for cell in firsts):
            return ["", *names]  # R writes no name above its row names.
    return names


def _square_up(texts: list[str], names: list[str]) -> Iterator[tuple[int, int, int]]:
    """Add or remove empty cells at the rows' ends, to match the names.

    Yields the index, the length and the due length of each row for which that is not enough.
    """
    width = len(names)
    check_shape(len(texts), width)
    if uneven := [i for i, text in enumerate(texts) if text.count(CELL_END) != width - 1]:
        used = (text.rstrip().count(CELL_END) + 1 for text in [CELL_END.join(names), *texts])
        needed = min(width, max(used))
        for index in uneven:
            cells = texts[index].split(CELL_END)
            if len(cells) < needed or any(map(str.strip, cells[width:])):
                yield index, len(cells), needed
            texts[index] = CELL_END.join((cells + [""] * width)[:width])


def _parse(texts: list[str], width: int, decimal: str) -> list[NDArray[Any]]:
    """Each column as floats if it is all plain numbers and gaps, or else as it is written."""
    values, is_plain, start = np.empty((width, len(texts))), np.ones(width, dtype=bool), 0
    for frame in _frames(texts, width, decimal=decimal, na_values=list(MISSING_NUMBER)):
        is_plain &= [dtype.kind in "iuf" for dtype in frame.dtypes]
        values[is_plain, start : start + len(frame)] = frame.loc[:, is_plain].to_numpy(float).T
        start += len(frame)
    written = iter(_as_written(texts, width, np.flatnonzero(~is_plain).tolist()))
    return [values[j] if is_plain[j] else next(written) for j in range(width)]


def _as_written(texts: list[str], width: int, wanted: list[int]) -> Iterable[NDArray[Any]]:
    if not wanted:
        return []
    frames = _frames(texts, width, usecols=wanted, dtype=object, na_filter=False)
    return np.concatenate([frame[wanted].to_numpy() for frame in frames]).T


def _frames(texts: list[str], width: int, **options: Any) -> Iterator[Any]:
    import pandas as pd

    if tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1):  # From then on, it is the default.
        options["float_precision"] = "round_trip"
    options |= {"sep": CELL_END, "lineterminator": ROW_END, "quoting": csv.QUOTE_NONE}
    options |= {"header": None, "keep_default_na": False, "skipinitialspace": True}
    step = max(1000, 2**20 // width)
    for start in range(0, len(texts), step):
        block = ROW_END.join(texts[start : start + step]).encode()
        yield pd.read_csv(io.BytesIO(block), low_memory=False, **options)
