"""What a column is for: which is the label, and which only identify rows or repeat the label."""

import re

import numpy as np
import pandas as pd

from gsml_sdp.io.errors import FileError, listed
from gsml_sdp.io.sheet import Column, Sheet, name_key

LABEL_NAMES = frozenset({"label", "labels", "class", "classes", "classlabel", "target", "targets"})
_LIKELY_LABEL_NAMES = frozenset({"y", "outcome", "diagnosis", "species"})
_ID_NAME = re.compile(
    r"(?i:(.*[\s_.-])?(id|uuid)|id[\s_.-].*|index|idx|#|no\.|unnamed: \d+|row|rownames"
    r"|(row|sample|case|record|serial)[\s_.-]?(code )?(no\.?|nr|num|number))|.*[a-z]I[Dd]"
)
_PERSON = re.compile(
    r"(?i)(subject|patient|person|participant|speaker|user|customer)[ _.]?(#|id|no|number)?"
)
_FEW, _SOME, _MANY = 4, 10, 30  # Counts of distinct values, as classes go.


def guess_label(
    sheet: Sheet, columns: list[Column], continuous: bool = False
) -> tuple[Column, str]:
    """Return the label among `columns` and the reason, or ask if two columns have a claim."""
    declared = [column for column in sheet.labels if column in columns]
    if len(declared) == 1:
        return declared[0], "the format puts it there"
    named = declared or [column for column in columns if name_key(column.name) in LABEL_NAMES]
    if continuous and len(named) != 1:
        raise FileError("cannot tell which column is the continuous target; name it with --label")
    if len(named) == 1 and (continuous or name_key(named[0].name) != "class"):
        return named[0], "of its name"
    offered = [column for column in columns if may_be_classes(column)]
    columns = [c for c in columns if not (c.missing.all() or identifies_rows(c, sheet))]
    classes = [column for column in columns if may_be_classes(column)]
    likely = _LIKELY_LABEL_NAMES - ({"y"} if sheet.named("x") else set())
    by_name = named or [column for column in classes if name_key(column.name) in likely]
    if len(by_name) == 1:
        # Beside its copy, "class" may be a feature in other words, as a passenger's class is.
        copies = [is_copy(column, by_name[0]) for column in classes if column is not by_name[0]]
        if not named or all(copies) or not any(copies):
            return by_name[0], "of its name"
    elif classes and not named and (found := _by_kind_and_place(columns, classes)):
        rivals = listed(column for column in offered if column is not found[0])
        return found[0], found[1] + (rivals and f"; {rivals} could be classes too")
    if not (offered := named if len(named) > 1 else offered):
        raise FileError("no column looks like a label; name it with --label, or a file of --labels")
    offered.sort(key=lambda c: (c not in columns[:1] + columns[-1:], c.n_distinct))
    shown = listed((f"{column} ({column.n_distinct or 'many'} values)" for column in offered), 50)
    raise FileError(
        f"cannot tell which column is the label; choose with --label from {shown}"
        + "; if each sample is a column, give --transpose and --labels" * (len(offered) > _MANY)
    )


def _by_kind_and_place(columns: list[Column], classes: list[Column]) -> tuple[Column, str] | None:
    """Labels are text or stand at one end. Any second column with as good a claim means doubt."""
    texts = [column for column in classes if column.is_text]
    for end in (texts[-1], texts[0]) if len(texts) == len(columns) > 2 else ():
        others = {frozenset(c.written[~c.missing]) for c in texts if c is not end}
        if len(others) == 1 and others.pop().isdisjoint(end.written):
            return end, "all the other columns share one set of answers"
    ends = [column for column in columns if column in classes or not column.is_text]
    first, last = (column.n_distinct if column in classes else 0 for column in (ends[0], ends[-1]))
    if texts:
        has_rival = ends[-1] not in texts and 0 < last <= (_SOME if ends[0] in texts else _MANY)
        is_clear = len(texts) == 1 and not has_rival
        return (texts[0], "it is the only text column with repeated values") if is_clear else None
    if last and (len(classes) == 1 or (last <= _MANY and not 0 < first <= max(last, _FEW))):
        return ends[-1], f"it comes last and has only {last} values"
    if first and not last and (len(classes) == 1 or first <= _SOME):
        return ends[0], f"it comes first and has only {first} values"
    return None


def may_be_classes(column: Column) -> bool:
    n = len(column.missing) - int(np.count_nonzero(column.missing))
    return 2 <= column.n_distinct <= min(n - 1, max(3, (n + 1) // 2))


def tells_rows_apart(column: Column) -> bool:
    return 2 * column.n_distinct > len(column.values)


def identifies_rows(column: Column, sheet: Sheet) -> str | None:
    """Why the column is taken for an ID or a row number, if it is."""
    is_person = _PERSON.fullmatch(column.name) and column.n_distinct > _FEW
    if is_person or (_ID_NAME.fullmatch(column.name) and column.n_distinct):
        return "its name is that of an ID"
    if not column.is_whole or len(values := column.values[~column.missing]) < 5:
        return None
    n, may_be_first = len(column.values), column.number == 1 or values.min() in (0, 1)
    fills_range = 0.9 * n <= len(values) and np.ptp(values) < n and len(values) == column.n_distinct
    if may_be_first and fills_range and (n >= 10 or all(np.diff(values) > 0)):
        return "it numbers the rows"
    is_sure = resembles_id(column, sheet) and (not column.is_named or np.all(np.diff(values) > 0))
    return "it looks like an ID" if is_sure else None


def resembles_id(column: Column, sheet: Sheet) -> bool:
    """Whether this is a first column of whole numbers that hardly repeat, and rise or are long."""
    if column.number > 1 or not column.is_whole or column.n_distinct < 0.8 * len(column.values):
        return False
    if not column.is_named and sheet.columns[:2][-1].is_named:
        return not sheet.labels  # The index, as R and pandas write it.
    values = column.values[~column.missing]
    return len(values) >= 10 and bool(np.all(np.diff(values) > 0) or np.median(values) >= 1e5)


def is_copy(column: Column, label: Column) -> bool:
    """Whether the column is the label in other words, or a measurement's in other units."""
    if 0 < column.n_distinct == label.n_distinct and determines(column, label):
        return True
    if label.is_text or 0 < label.n_distinct <= _MANY:
        return False
    for end in (100, None):  # Fail early.
        known = ~np.isnan(column.values[:end]) & ~np.isnan(label.values[:end])
        order = np.argsort(ours := label.values[:end][known])
        steps = np.sign(np.diff([ours[order], column.values[:end][known][order]]))
        if not (np.array_equal(steps[0], steps[1]) or np.array_equal(steps[0], -steps[1])):
            return False
    return bool(steps[0].sum() >= _MANY)


def determines(column: Column, other: Column) -> bool:
    """Whether rows that agree in `column` agree in `other`, and more often than by chance."""
    known = ~(column.missing | other.missing)
    keys, cells = (c.classes()[1][known] for c in (column, other))
    n_keys, n_pairs = len(pd.unique(keys)), len(pd.unique(keys * len(known) + cells))
    return n_pairs == n_keys <= len(keys) - max(_SOME, len(known) / 4) and bool(np.ptp(cells))


def find_group(sheet: Sheet, columns: list[Column], label: Column | None) -> Column | None:
    """The ID that several rows share, such as a person's; of several, the one with fewest values.

    Text with many values that each have one class is such an ID, whatever its name.
    """
    ids = [column for column in columns if identifies_rows(column, sheet)]
    if label and label.n_distinct:
        many = [
            c for c in columns if c.is_text and c.n_distinct >= max(_SOME, 2 * label.n_distinct)
        ]
        ids = [c for c in ids if not is_copy(c, label)] + [c for c in many if determines(c, label)]
    shared = [column for column in ids if _FEW < column.n_distinct < np.sum(~column.missing)]
    return min(shared, key=lambda column: column.n_distinct, default=None)


def find_gap_codes(columns: list[Column]) -> dict[str, float]:
    """By column, a repeated number such as -200 or 999 that lies far outside the other values.

    Ten times their range away marks a code. Other columns share it if it is outside theirs too.
    """
    distances = {}
    for column in columns:
        for code in (np.fmin.reduce(column.values), np.fmax.reduce(column.values)):
            if re.fullmatch(r"(-\d+|99+)\.0", str(code)):
                others = column.values[~column.missing & (column.values != code)]
                if len(np.unique(others[:1000])) > 2:
                    is_repeated = np.sum(column.values == code) > 1
                    distance = np.abs(others - code).min() / np.ptp(others)
                    is_outside = distance > 1 or code < 0 <= others.min()
                    distances[column.name, float(code)] = is_outside, is_repeated and distance > 10
    codes = {code for (_, code), (_, is_far) in distances.items() if is_far}
    return {name: code for (name, code), (out, _) in distances.items() if out and code in codes}
