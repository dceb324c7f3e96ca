"""Reading a data file for fitting."""

import os
import unicodedata
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from gsml_sdp.io import roles
from gsml_sdp.io.coding import MOST_CATEGORIES, Coding
from gsml_sdp.io.errors import FileError, counted, listed, naming, quoted
from gsml_sdp.io.formats import read_sheet
from gsml_sdp.io.labels import read_labels
from gsml_sdp.io.sheet import Column, Sheet, SparseFeatures, describe_gaps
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
    categorical: Columns = (),
    labels: str | os.PathLike[str] | None = None,
    transpose: bool = False,
    continuous: bool = False,
    sparse: bool = False,
) -> Table:
    """Read features and labels from a table in any of the formats of docs/files.md.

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
        categorical: Columns to encode as categories; "auto" stands for all that look like such.
        labels: A second file, which holds the label.
        transpose: Whether the file has a column, not a row, for each sample.
        continuous: Whether the label holds measurements, not classes. Only its name can mark it.
        sparse: Whether `X` may be a CSR array. A large LIBSVM file's is, if no column is named.
    """
    if missing not in ("drop", "median"):
        raise FileError(f"missing must be 'drop' or 'median', not {missing!r}")
    with naming(path):
        sparse = sparse and not any(map(_as_list, (label, drop, keep, categorical)))
        source = read_sheet(path, header, decimal, encoding, sheet, transpose, sparse=sparse)
        notes, wanted = source.notes, _as_list(categorical)
        dropped, kept = (set(map(source.find, _as_list(names))) for names in (drop, keep))
        chosen = {source.find(name) for name in wanted if name != "auto"}
        target, reason = None, "you chose it"
        if labels is not None:
            target, reason = read_labels(labels, source, label, encoding)
        elif label is not None:
            target = source.find(label)
        for column in (dropped & (kept | chosen)) | ({target} & (dropped | kept | chosen)):
            options = "--label, --drop and --keep or --categorical"
            raise FileError(f"{column} is named in more than one of {options}")
        if target is None and labelled:
            free = [c for c in source.columns if not (c in dropped or c in kept or c in chosen)]
            target, reason = (roles.named_label if continuous else roles.guess_label)(source, free)
        y, usable = None, np.ones(len(source.places), dtype=bool)
        if target is not None:
            y, usable = (_measurements if continuous else _labels)(source, target, reason, notes)
        if source.sparse is not None:
            return _sparse_table(source, source.sparse, target, y, np.flatnonzero(usable))
        cells = _features(source, target, dropped, kept, chosen, "auto" in wanted)
        numeric = [column for column in cells if column not in chosen]
        _settle_gaps(numeric, usable, missing, notes)

        rows, named = np.flatnonzero(usable), {c.name: cells[c] for c in cells}
        coding = Coding.fit(named, {column.name for column in chosen}, rows)
        X, _ = coding.apply(named, rows, fill=True)
    if encoded := [f"{c} ({len(coding.categories[c.name])})" for c in cells if c in chosen]:
        notes.append(f"Encoded as categories, with their counts: {listed(encoded)}.")
    for name, categories in coding.categories.items():
        notes += _spelled_alike(f"categories of {quoted(name)}", categories)
    notes.append(f"Kept {len(X)} of {len(usable)} rows, with {counted(X.shape[1], 'feature')}.")
    ids = [c for c in source.columns if c not in cells or roles.resembles_id(c, source)]
    return Table(
        X=X,
        y=None if y is None else np.array(y[rows].tolist()),
        feature_names=coding.feature_names,
        label=target.name if target else None,
        rows=rows,
        n_file_rows=len(usable),
        notes=tuple(notes),
        ids={c.name: np.array(source.exact_cells(c)) for c in ids if roles.tells_rows_apart(c)},
        coding=coding,
    )


def _sparse_table(
    source: Sheet, features: SparseFeatures, target: Column | None, y: Any, rows: NDArray[np.intp]
) -> Table:
    X, count = features.X[rows], len(source.places)
    kept = f"Kept {len(rows)} of {count} rows, with {counted(X.shape[1], 'sparse feature')}."
    y, label = None if y is None else np.array(y[rows].tolist()), target.name if target else None
    return Table(X, y, features.names, label, rows, count, (*source.notes, kept))


def _as_list(wanted: Columns | None) -> list[str | int]:
    return [wanted] if isinstance(wanted, str | int) else [] if wanted is None else list(wanted)


def _settle_gaps(
    columns: list[Column], usable: NDArray[np.bool_], missing: str, notes: list[str]
) -> None:
    """Note what becomes of missing cells, and strike dropped rows from `usable`."""
    if not (gaps := describe_gaps(columns, usable)):
        return
    for column in columns:
        if missing == "drop":
            usable &= ~column.missing
        elif column.missing[usable].all():
            raise FileError(f"{column} has no value to take a median of")
    if not usable.any():
        raise FileError(f"{gaps}, so no row is complete; use --missing median or --drop")
    if missing == "drop":
        notes.append(f"{gaps}: those rows are dropped (--missing median fills them).")
    else:
        notes.append(f"{gaps}: filled with column medians (--missing drop drops the rows).")


def _labels(
    sheet: Sheet, column: Column, reason: str, notes: list[str]
) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    y, known = roles.classes_of(replace(column, cells=sheet.exact_cells(column)))
    classes = sorted(set(y[known].tolist()))
    if not classes:
        raise FileError(f"the label, {column}, is empty")
    if not (column.is_whole or column.is_text) and len(classes) > max(10, known.sum() / 2):
        raise FileError(
            f"the label, {column}, holds measurements, not classes; use --label, or with "
            "gsml fit --target continuous"
        )
    shown = listed((quoted(name) if isinstance(name, str) else name for name in classes), 8)
    notes.append(f"The label is {column}, because {reason} (--label chooses another).")
    notes.append(f"Its classes are {shown}.")
    notes += _unlabelled(sheet, known) + _spelled_alike("classes", map(str, classes))
    return y, known


def _measurements(
    sheet: Sheet, column: Column, reason: str, notes: list[str]
) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    sheet.require_numbers(column, "a continuous target needs numbers")
    if not (known := ~column.missing).any():
        raise FileError(f"the label, {column}, is empty")
    values = column.values[known]
    notes.append(f"The target is {column}, because {reason} (--label chooses another).")
    notes.append(f"It runs from {values.min():g} to {values.max():g}.")
    notes += _unlabelled(sheet, known)
    return column.values, known


def _unlabelled(sheet: Sheet, known: NDArray[np.bool_]) -> list[str]:
    if known.all():
        return []
    first = sheet.where(np.argmin(known))
    return [f"Dropped {counted((~known).sum(), 'row')} without a label, from {first} on."]


def _spelled_alike(noun: str, names: Iterable[str]) -> list[str]:
    spellings: dict[str, list[str]] = {}
    for name in names:
        key = unicodedata.normalize("NFKC", name).casefold().rstrip(".")
        spellings.setdefault(key, []).append(quoted(name))
    alike = [" and ".join(group) for group in spellings.values() if len(group) > 1]
    return [f"These {noun} are spelled alike, but kept apart: {listed(alike, 5)}."] if alike else []


def _features(
    sheet: Sheet,
    target: Column | None,
    dropped: set[Column],
    kept: set[Column],
    categorical: set[Column],
    auto: bool,
) -> dict[Column, NDArray[Any]]:
    """The cells of each feature. Categories that are found are added to `categorical`."""
    columns = [column for column in sheet.columns if column is not target]
    reasons = {c: _why_unfit(c, sheet) for c in columns if c not in kept and c not in categorical}
    reasons |= dict.fromkeys(dropped, "you dropped it")
    fit = [column for column in columns if not reasons.get(column)]
    texts = [column for column in fit if column.is_text and column not in categorical]
    auto = auto or len(texts) == len(fit)
    for column in fit:
        if column not in categorical and (column.is_text or column in sheet.nominal):
            are_few = 0 < len(roles.distinct_classes(column)) <= MOST_CATEGORIES
            if auto and (are_few or column in kept):
                categorical.add(column)
            elif column.is_text and column not in kept:
                example = quoted(column.cells[np.argmax(column.text)])
                hint = " (--categorical auto encodes it)" if are_few else ""
                reasons[column] = f"it holds text, such as {example}{hint}"
    cells: dict[Column, NDArray[Any]] = {}
    left_out: dict[str, list[Column]] = {}
    for column in columns:
        if reason := reasons.get(column):
            left_out.setdefault(reason, []).append(column)
        elif column in categorical:
            cells[column] = sheet.exact_cells(column)
        else:
            sheet.require_numbers(
                column, "correct it, or give the column to --drop or --categorical"
            )
            cells[column] = column.values
            if column not in kept and roles.resembles_id(column, sheet):
                sheet.notes.append(f"Kept {column}, though it may be an ID (--drop leaves it out).")
    remarks = [f"{', '.join(map(str, group))}: {why}" for why, group in left_out.items()]
    if not cells:
        raise FileError(f"no numeric feature is left ({listed(remarks, 3) or 'only a label'})")
    sheet.notes.extend(f"Left out {remark}." for remark in remarks)
    return cells


def _why_unfit(column: Column, sheet: Sheet) -> str | None:
    if column.missing.all():
        return "it is empty"
    reason = roles.identifies_rows(column, sheet)
    if column.missing.mean() > 0.5 and not column.is_text:
        reason = "more than half of it is missing"
    elif roles.is_label(column, sheet):
        reason = "it looks like a label"
    elif column in sheet.aside:
        reason = "it is marked as no feature"
    return reason and f"{reason} ({'--categorical' if column.is_text else '--keep'} uses it)"
