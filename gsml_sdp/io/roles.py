"""What a column is for: which is the label, and which only identify rows."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gsml_sdp.io.cells import MISSING_CLASS, tidy
from gsml_sdp.io.errors import FileError, listed
from gsml_sdp.io.sheet import Column, Sheet, name_key

LABEL_NAMES = frozenset({"label", "labels", "class", "classes", "classlabel", "target", "targets"})
_LIKELY_LABEL_NAMES = frozenset({"y", "outcome", "diagnosis", "species"})
_ID_NAME = re.compile(
    r"(?i:(.*[\s_.-])?(id|uuid)|id[\s_.-].*|index|idx|#|no\.|unnamed: \d+|row|rownames"
    r"|(row|sample|case|record|serial)[\s_.-]?(code )?(no\.?|nr|num|number))|.*[a-z]I[Dd]"
)
_FEW, _SOME, _MANY = 4, 10, 30  # Counts of distinct values, as classes go.


def classes_of(column: Column) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """Return the column as labels, integers if all are whole numbers, and which rows have one."""
    known = ~column.missing
    if column.is_whole and np.all(np.abs(column.values[known]) < 2**53):
        return np.where(known, column.values, 0).astype(np.int64), known
    labels = [tidy(str(cell)) for cell in column.cells]
    known = np.array([label not in MISSING_CLASS for label in labels])
    return np.array(labels, dtype=object), known


def guess_label(sheet: Sheet, columns: list[Column]) -> tuple[Column, str]:
    """Return the label among `columns` and the reason, or refuse if that is open to doubt."""
    if sheet.label and sheet.label in columns:
        return sheet.label, "the format puts it there"
    named = [column for column in columns if name_key(column.name) in LABEL_NAMES]
    if len(named) == 1:
        return named[0], "of its name"
    columns = [c for c in columns if not c.missing.all() and not identifies_rows(c, sheet)]
    counts = {column: count for column in named or columns if (count := _count_classes(column))}
    if not named:
        likely = [column for column in counts if name_key(column.name) in _LIKELY_LABEL_NAMES]
        if len(likely) == 1 and not (likely[0].name in "yY" and sheet.named("x")):
            return likely[0], "of its name"
        if counts and (found := _by_kind_and_place(columns, counts)):
            choice, reason = found
            if others := [column for column in counts if column is not choice]:
                reason += f"; {listed(others, 3)} could be classes too"
            return choice, reason
    if not counts:
        raise FileError("no column looks like a label; name it with --label (a name or a number)")
    ends = (columns[0], columns[-1]) if columns else ()
    ranked = sorted(counts, key=lambda c: (not c.is_text and c not in ends, counts[c]))
    shown = listed(f"{column} ({counts[column]} values)" for column in ranked)
    raise FileError(f"cannot tell which column is the label; choose with --label from {shown}")


def is_label(column: Column, sheet: Sheet) -> bool:
    """Whether the format or the name marks the column as a label, which no feature should be."""
    return column is sheet.label or name_key(column.name) in LABEL_NAMES


def identifies_rows(column: Column, sheet: Sheet) -> str | None:
    """Why the column is taken for an ID or a row number, if it is."""
    if _ID_NAME.fullmatch(column.name) and (column.is_whole or column.text.any()):
        return "its name is that of an ID"
    n = len(column.values)
    if not column.is_whole or column.missing.any() or n < 5:
        return None
    is_first = column.number == 1
    if is_first or column.values.min() in (0, 1):
        counts_up = np.all(np.diff(column.values) == 1)
        if counts_up or (n >= 10 and np.all(np.diff(np.sort(column.values)) == 1)):
            return "it numbers the rows"
    if not column.is_named and resembles_id(column, sheet):
        return "it looks like an ID"
    return None


def resembles_id(column: Column, sheet: Sheet) -> bool:
    """Whether this is a first column of whole numbers that hardly repeat, and rise or are long."""
    values = column.values
    if column.number > 1 or not column.is_whole or column.missing.any():
        return False
    if len(np.unique(values)) < 0.8 * len(values):
        return False
    if not column.is_named and sheet.columns[min(1, len(sheet.columns) - 1)].is_named:
        return sheet.label is None  # The index, as R and pandas write it.
    return len(values) >= 10 and bool(np.all(np.diff(values) > 0) or np.median(values) >= 1e5)


def _count_classes(column: Column) -> int:
    """The number of distinct values, or 0 if they cannot be classes."""
    if not (column.is_whole or column.is_text):
        return 0
    labels, known = classes_of(column)
    count, n = len(set(labels[known].tolist())), int(known.sum())
    return count if 2 <= count < n and count <= max(3, (n + 1) // 2) else 0


def _by_kind_and_place(
    columns: list[Column], counts: dict[Column, int]
) -> tuple[Column, str] | None:
    """Labels are text or stand at one end. Any second column with as good a claim means doubt."""
    texts = [column for column in counts if column.is_text]
    ends = [column for column in columns if column in counts or not column.is_text]
    first, last = ends[0], ends[-1]
    if texts:
        most = _SOME if first in texts else _MANY
        has_rival = last not in texts and 0 < counts.get(last, 0) <= most
        if len(texts) > 1 or has_rival:
            return None
        return texts[0], "it is the only text column with repeated values"
    if last in counts:
        if first is not last and 0 < counts.get(first, 0) <= max(counts[last], _FEW):
            return None
        choice, place = last, "last"
    elif first in counts:
        choice, place = first, "first"
    else:
        return None
    if counts[choice] > (_MANY if choice is last else _SOME) and len(counts) > 1:
        return None
    return choice, f"it comes {place} and has only {counts[choice]} values"
