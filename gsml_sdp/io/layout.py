"""From a file's rows to its columns, without the titles, comments and totals around them."""

import itertools
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gsml_sdp.io.cells import find_decimal_mark, is_number, is_text, letters_of
from gsml_sdp.io.errors import FileError, listed, quoted
from gsml_sdp.io.header import Shape
from gsml_sdp.io.limits import check_shape
from gsml_sdp.io.rows import Row, Rows
from gsml_sdp.io.sheet import Sheet, make_columns

_NO_ROW = Row(0, [""])
_SUMMARY = re.compile(r"(grand )?totals?:?|sum:?|mean:?|average:?", re.IGNORECASE)
_ORANGE_NOMINAL = re.compile(r"d|discrete|categorical|\S+( \S+)+")
_ORANGE_WORD = re.compile(r"[cdnst]|continuous|numeric|discrete|categorical|string|text|time")
_ORANGE_TYPE = re.compile(rf"|{_ORANGE_WORD.pattern}|{_ORANGE_NOMINAL.pattern}")
_ORANGE_ROLE = re.compile(r"([cmiw]|class|meta|ignore|weight)?(( |^)\S+=.*)?")


def arrange(
    rows: Rows, source: str, place_word: str, header: bool | None, decimal: str | None
) -> Sheet:
    """Make a sheet from rows that are not blank. `source` says what they were read as."""
    first = _first_rows(rows)
    kinds, roles = _orange_rows(first)
    shape = Shape(ordinary := [row for row in first if row not in (kinds, roles)])
    head, start = shape.split(ordinary, True if kinds.place else header)
    marked = np.flatnonzero(np.array(pc.match_substring_regex(rows.column(0), "^(#|%|//)")))
    skipped = {row.place: row.cells for row in map(rows.row, marked) if shape.is_comment(row)}
    kept = dict(start)
    skipped |= {place: cells for place, cells in first if place not in kept}
    rows = rows.take(~np.isin(rows.places, list(skipped)))
    while len(rows) and _is_footer(rows, shape):
        skipped[rows.places[-1]], rows = rows.row(-1).cells, rows.take(slice(-1))
    if place_word == "sample" and (words := list(filter(shape.is_wording, start))):
        shown = listed((f"{row.place} {quoted(row.filled[0])}" for row in words), 3)
        raise FileError(f"the columns {shown} hold words between the samples' columns; delete them")
    names = _names(head, rows, shape) if head else [""] * shape.width
    _check_widths(rows, len(names), place_word, "the header has" if head else "most have")
    cells = list(map(rows.column, range(len(names))))
    # Where cells are separated by semicolons, a point often marks thousands.
    decimal = decimal or _decimal_mark(cells, ".," if "semicolons" in source else ",")
    columns = make_columns(names, cells, decimal)

    notes = [f"Read as {source}" + (", with decimal commas." if decimal == "," else ".")]
    if head:
        del skipped[head.place]
        notes.append(f"The header is {place_word} {head.place} (--no-header if that is data).")
    else:
        notes.append("There is no header, so column 1 is called x1, and so on (or use --header).")
    if shown := listed(
        (f"{p} {quoted(' '.join(filter(None, skipped[p])))}" for p in sorted(skipped)), 5
    ):
        notes.append(f"Skipped as titles, comments, types, units or totals: {place_word} {shown}.")
    before_gap = rows.places[:-1][np.diff(rows.places) > 1]
    for place in np.setdiff1d(before_gap + 1, list(skipped))[:1]:
        notes.append(
            f"No row starts at {place_word} {place}: it is empty, or a quoted cell runs into it. "
            "Rows are counted without such."
        )
    role = {c: word.split(" ")[0] for c, word in zip(columns, roles.cells, strict=False)}
    return Sheet(
        columns,
        rows.places,
        notes,
        place_word,
        labels=[column for column in role if role[column] in ("c", "class")],
        nominal=[
            c
            for c, kind in zip(columns, kinds.cells, strict=False)
            if _ORANGE_NOMINAL.fullmatch(kind)
        ],
        aside=[column for column in role if role[column].isalpha()],
    )


def _first_rows(rows: Rows) -> list[Row]:
    """Enough rows to judge by: 200 past any comments, or fewer if they are very wide."""
    if not len(rows):
        raise FileError("it is empty")
    check_shape(1, rows.widths.max())
    top = rows.take(slice(20_000))
    is_comment = np.array(pc.match_substring_regex(top.column(0), "^[#%]"))
    cost = np.where(is_comment, 0, np.clip(top.widths / 500, 1, 10))
    return [rows.row(index) for index in np.flatnonzero(np.cumsum(cost) <= 200)]


def _orange_rows(first: list[Row]) -> tuple[Row, Row]:
    """The types and the roles that Orange writes under the header; empty rows if it has not."""
    for kinds, below in itertools.pairwise(first[1:10]):
        roles = below if "class" in below.cells or below.place == kinds.place + 1 else _NO_ROW
        is_typed = _mostly(_ORANGE_TYPE, kinds) and any(map(_ORANGE_WORD.fullmatch, kinds.filled))
        # Without a class, the row must not pass for data, as "n" and "t" may among words.
        stands_out = any(map(is_number, first[-1].cells)) > any(map(is_number, kinds.cells))
        has_roles = "class" in roles.cells or ("" in roles.cells and stands_out)
        if is_typed and has_roles and _mostly(_ORANGE_ROLE, roles):
            return kinds, roles
    return _NO_ROW, _NO_ROW


def _mostly(pattern: re.Pattern[str], row: Row) -> bool:
    return 5 * sum(not pattern.fullmatch(cell) for cell in row.cells) <= len(row.cells)


def _is_footer(rows: Rows, shape: Shape) -> bool:
    """Whether the last row is a total or a lone remark, with a first word that no other row has."""
    last = rows.row(-1)
    word, *rest = last.filled
    is_remark = not rest and shape.n_used > 2 and is_text(word)
    is_total = _SUMMARY.fullmatch(word) and any(shape.numeric)
    above = rows.take(slice(-200, -1)).column(last.cells.index(word))
    return bool(is_remark or is_total) and word not in above.to_pylist()


def _names(head: Row, rows: Rows, shape: Shape) -> list[str]:
    """The header's cells. If they are one short, R's row names or the label have no name."""
    if len(head.cells) == shape.width - 1 and any(shape.columns[-1]):
        firsts, lasts = rows.column(0), rows.column(shape.width - 1)
        if len(firsts.unique()) == len(rows) and not re.search(
            r"\d\.\d", "|".join(shape.columns[0])
        ):
            return ["", *head.cells]
        if 2 * len(lasts.unique()) <= len(rows):
            return [*head.cells, ""]
    return head.cells


def _check_widths(rows: Rows, width: int, word: str, others: str) -> None:
    """Rows may differ only in empty cells at their ends, which a column of remarks often has."""
    check_shape(len(rows), width)
    if np.any(rows.widths != width):
        needed = min(width, (used := rows.index["used"]).max())
        remarks = rows.column(needed - 1).unique().to_pylist()
        needed -= np.sum(rows.widths < needed) > 1 and not any(map(is_number, remarks))
        for i in np.flatnonzero((rows.widths < needed) | (used > width))[:1]:
            raise FileError(
                f"{word} {rows.places[i]} has {rows.widths[i]} cells, but {others} {width}"
            )


def _decimal_mark(columns: list[pa.Array], doubtful: str) -> str:
    """Judged by each column's first cells, and by its first that have a comma in a number."""
    commas = [ord(",") in letters_of(c) for c in columns]
    if not any(commas) and "." not in doubtful:
        return "."
    samples = [c[: max(5, min(100, 10_000 // len(columns)))].to_pylist() for c in columns]
    for cells, sample in itertools.compress(zip(columns, samples, strict=True), commas):
        if "," not in "".join(sample):
            sample += cells.filter(pc.match_substring_regex(cells, r"^\PL*,\d"))[:100].to_pylist()
    return find_decimal_mark(samples, doubtful)
