"""What a column is for: which is the label, and which only identify rows."""

import re
from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gsml_sdp.io.cells import map_distinct, tidy
from gsml_sdp.io.errors import FileError, listed
from gsml_sdp.io.sheet import Column, Sheet, name_key

LABEL_NAMES = frozenset({"label", "labels", "class", "classes", "classlabel", "target", "targets"})
_LIKELY_LABEL_NAMES = frozenset({"y", "outcome", "diagnosis", "species"})
_LABEL_WORDS = re.compile(r"(?i)class|label|target|categ|type|group|status|result|outcome|kind")
_ID_NAME = re.compile(
    r"(?i:(.*[\s_.-])?(id|uuid)|id[\s_.-].*|index|idx|#|no\.|unnamed: \d+|row|rownames"
    r"|(row|sample|case|record|serial)[\s_.-]?(code )?(no\.?|nr|num|number))|.*[a-z]I[Dd]"
)
_FEW, _SOME, _MANY = 4, 10, 30  # Counts of distinct values, as classes go.


def classes_of(column: Column) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """Return the column as labels, integers if all are whole numbers, and which rows have one."""
    if column.is_exact:
        return np.where(column.missing, 0, column.values).astype(np.int64), ~column.missing
    labels = map_distinct(lambda cell: tidy(str(cell)), column.cells)
    return labels, map_distinct(lambda label: label not in column.gap_marks, labels, bool)


def guess_label(sheet: Sheet, columns: list[Column]) -> tuple[Column, str]:
    """Return the label among `columns` and the reason, or refuse if that is open to doubt."""
    if sheet.label and sheet.label in columns:
        return sheet.label, "the format puts it there"
    named = [column for column in columns if name_key(column.name) in LABEL_NAMES]
    if len(named) == 1:
        return named[0], "of its name"
    columns = [c for c in columns if not c.missing.all()]
    ids = [c for c in columns if identifies_rows(c, sheet)]
    repeating_ids = [] if named else list(filter(distinct_classes, ids))  # Of a person, say.
    columns = [c for c in columns if c not in ids]
    classes = {c: found for c in named or columns if (found := distinct_classes(c))}
    if not named:
        likely = [column for column in classes if name_key(column.name) in _LIKELY_LABEL_NAMES]
        if len(likely) == 1 and not (likely[0].name in "yY" and sheet.named("x")):
            return likely[0], "of its name"
        if classes and (best := _by_kind_and_place(columns, classes)):
            choice, reason = best
            if others := [c for c in repeating_ids + _ranked(columns, classes) if c is not choice]:
                reason += f"; {listed(others, 3)} could be classes too"
            return choice, reason
    classes |= {column: distinct_classes(column) for column in repeating_ids}
    if not classes:
        raise FileError("no column looks like a label; name it with --label, or a file of --labels")
    shown = listed(f"{c} ({len(classes[c])} values)" for c in _ranked(columns, classes))
    raise FileError(f"cannot tell which column is the label; choose with --label from {shown}")


def named_label(sheet: Sheet, columns: list[Column]) -> tuple[Column, str]:
    """The column that the format or its name marks. Its values are like any feature's."""
    if sheet.label and sheet.label in columns:
        return sheet.label, "the format puts it there"
    if len(named := [column for column in columns if is_label(column, sheet)]) != 1:
        raise FileError("cannot tell which column is the continuous target; name it with --label")
    return named[0], "of its name"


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
    if (is_first or column.values.min() in (0, 1)) and np.ptp(column.values) == n - 1:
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


def tells_rows_apart(column: Column) -> bool:
    if not (column.is_whole or column.text.any()):
        return False
    return 2 * len(set(column.cells[~column.missing].tolist())) > len(column.cells)


def distinct_classes(column: Column) -> frozenset[Any]:
    """The column's distinct values, or none if they cannot be classes."""
    import pandas as pd

    if not (column.is_whole or column.is_text):
        return frozenset()
    labels, known = classes_of(column)
    distinct, n = pd.unique(labels[known]), int(known.sum())
    are_classes = 2 <= len(distinct) < n and len(distinct) <= max(3, (n + 1) // 2)
    return frozenset(distinct.tolist() if are_classes else ())


def _ranked(columns: list[Column], classes: dict[Column, frozenset[Any]]) -> list[Column]:
    """The likeliest label first: by its name, its place, and by being unlike the other columns."""
    n_alike = Counter(classes.values())

    def doubt(c: Column) -> tuple[int, ...]:
        count, is_end = len(classes[c]), c in (columns[:1] + columns[-1:])
        has_hint = bool(_LABEL_WORDS.search(c.name))
        is_quantity = not (c.is_text or has_hint) and count > _MANY
        return (
            is_quantity,
            -is_end - has_hint,
            not is_end,
            n_alike[classes[c]],
            not c.is_text,
            count,
        )

    return sorted(classes, key=doubt)


def _by_kind_and_place(
    columns: list[Column], classes: dict[Column, frozenset[Any]]
) -> tuple[Column, str] | None:
    """Labels are text or stand at one end. Any second column with as good a claim means doubt."""
    counts = {column: len(found) for column, found in classes.items()}
    texts = [column for column in counts if column.is_text]
    if len(texts) == len(columns) > 2:
        for end in (texts[-1], texts[0]):
            others = {classes[column] for column in texts if column is not end}
            if len(others) == 1 and not classes[end] & others.pop():
                return end, "all the other columns share one set of answers"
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
