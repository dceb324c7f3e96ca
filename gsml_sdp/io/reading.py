"""Reading a data file for fitting."""

import os
import unicodedata
from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from gsml_sdp.io.errors import FileError, counted, listed, naming, quoted
from gsml_sdp.io.formats import read_sheet
from gsml_sdp.io.gaps import describe_gaps, fill_with_medians
from gsml_sdp.io.roles import classes_of, guess_label, identifies_rows, is_label, resembles_id
from gsml_sdp.io.sheet import Column, Sheet
from gsml_sdp.io.table import Table

Columns = str | int | Iterable[str | int]


def read_table(
    path: str | os.PathLike[str],
    *,
    label: str | int | None = None,
    drop: Columns = (),
    keep: Columns = (),
    labelled: bool = True,
    missing: Literal["drop", "median"] = "drop",
    header: bool | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Table:
    """Read features and labels from delimited text, xlsx, ARFF, LIBSVM or npz.

    Columns are given by name or by number from 1. Every guess, and all that is left out or filled
    in, is told in the table's `notes`; what cannot be guessed safely raises `FileError`.

    Args:
        label: The column of classes. By default it is found by its name, kind and place.
        drop: Columns to leave out.
        keep: Columns to use as features although they look like IDs or are mostly missing.
        labelled: False if no label is needed. Then `y` is None unless `label` is given.
        missing: Whether rows with a missing feature are dropped, or filled with column medians.
        header: Whether the first row holds names; by default this is worked out.
        decimal: "." or ","; by default worked out.
        encoding: Of a text file; by default Unicode if it is valid, else Windows-1252.
        sheet: The sheet of a workbook; by default the first with a table of numbers.
    """
    if missing not in ("drop", "median"):
        raise FileError(f"missing must be 'drop' or 'median', not {missing!r}")
    with naming(path):
        source = read_sheet(path, header, decimal, encoding, sheet)
        return _to_table(source, label, drop, keep, labelled, missing)


def _to_table(
    sheet: Sheet,
    label: str | int | None,
    drop: Columns,
    keep: Columns,
    labelled: bool,
    missing: str,
) -> Table:
    notes = list(sheet.notes)
    dropped, kept = _find_all(sheet, drop), _find_all(sheet, keep)
    target, reason = None if label is None else sheet.find(label), "you chose it"
    for column in (dropped & kept) | ({target} & (dropped | kept)):
        raise FileError(f"{column} is named in more than one of --label, --drop and --keep")
    if target is None and labelled:
        spoken_for = dropped | kept
        target, reason = guess_label(sheet, [c for c in sheet.columns if c not in spoken_for])

    y, usable = None, np.ones(len(sheet.places), dtype=bool)
    if target is not None:
        y, usable = _labels(sheet, target, reason, notes)
    features = _features(sheet, target, dropped, kept, notes)
    X = np.column_stack([column.values for column in features])

    if gaps := describe_gaps(X[usable], features):
        if missing == "median":
            X[usable] = fill_with_medians(X[usable], features)
            notes.append(f"{gaps}: filled with column medians (--missing drop drops the rows).")
        else:
            usable &= ~np.isnan(X).any(axis=1)
            if not usable.any():
                raise FileError(f"{gaps}, so no row is complete; use --missing median or --drop")
            notes.append(f"{gaps}: those rows are dropped (--missing median fills them).")
    if y is not None:
        y = np.array(y[usable].tolist())
    notes.append(f"Kept {usable.sum()} of {len(X)} rows, with {counted(len(features), 'feature')}.")
    return Table(
        X=X[usable],
        y=y,
        feature_names=tuple(column.name for column in features),
        label=target.name if target else None,
        rows=np.flatnonzero(usable),
        n_file_rows=len(X),
        notes=tuple(notes),
    )


def _find_all(sheet: Sheet, wanted: Columns) -> set[Column]:
    return set(map(sheet.find, [wanted] if isinstance(wanted, str | int) else wanted))


def _labels(
    sheet: Sheet, column: Column, reason: str, notes: list[str]
) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    y, known = classes_of(column)
    classes = sorted(set(y[known].tolist()))
    if not classes:
        raise FileError(f"the label, {column}, is empty")
    if not (column.is_whole or column.is_text) and len(classes) > max(10, known.sum() / 2):
        raise FileError(f"the label, {column}, holds measurements, not classes; use --label")
    shown = listed((quoted(name) if isinstance(name, str) else name for name in classes), 8)
    notes.append(f"The label is {column}, because {reason} (--label chooses another).")
    notes.append(f"Its classes are {shown}.")
    if not known.all():
        first = sheet.where(np.argmin(known))
        notes.append(f"Dropped {counted((~known).sum(), 'row')} without a label, from {first} on.")
    spellings: dict[str, list[str]] = {}
    for name in map(str, classes):
        key = unicodedata.normalize("NFKC", name).casefold().rstrip(".")
        spellings.setdefault(key, []).append(quoted(name))
    if alike := [" and ".join(names) for names in spellings.values() if len(names) > 1]:
        notes.append(f"These classes are spelled alike, but kept apart: {listed(alike, 5)}.")
    return y, known


def _features(
    sheet: Sheet, target: Column | None, dropped: set[Column], kept: set[Column], notes: list[str]
) -> list[Column]:
    features: list[Column] = []
    left_out: dict[str, list[Column]] = {}
    for column in sheet.columns:
        if column is target:
            continue
        if column in dropped:
            left_out.setdefault("you dropped it", []).append(column)
        elif column not in kept and (reason := _why_unfit(column, sheet)):
            left_out.setdefault(reason, []).append(column)
        else:
            sheet.require_numbers(column, "correct it, or leave the column out with --drop")
            features.append(column)
            if column not in kept and resembles_id(column, sheet):
                notes.append(f"Kept {column}, though it may be an ID (--drop leaves it out).")
    remarks = [f"{', '.join(map(str, columns))}: {why}" for why, columns in left_out.items()]
    if not features:
        raise FileError(f"no numeric feature is left ({listed(remarks, 3) or 'only a label'})")
    notes.extend(f"Left out {remark}." for remark in remarks)
    return features


def _why_unfit(column: Column, sheet: Sheet) -> str | None:
    if column.is_text:
        return f"it holds text, such as {quoted(column.cells[np.argmax(column.text)])}"
    if column.missing.all():
        return "it is empty"
    reason = identifies_rows(column, sheet)
    if column.missing.mean() > 0.5:
        reason = "more than half of it is missing"
    elif is_label(column, sheet):
        reason = "it looks like a label"
    return reason and f"{reason} (--keep uses it)"
