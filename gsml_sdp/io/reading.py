"""Reading a data file for fitting."""

import os
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gsml_sdp.io import roles
from gsml_sdp.io.coding import MOST_CATEGORIES, Coding, as_names
from gsml_sdp.io.errors import FileError, counted, listed, naming, quoted
from gsml_sdp.io.formats import read_sheet
from gsml_sdp.io.labels import read_labels
from gsml_sdp.io.libsvm import sparse_features
from gsml_sdp.io.sheet import Column, Sheet, describe_gaps, name_key
from gsml_sdp.io.table import Table

Columns = str | int | Iterable[str | int]
_GROUPS = "it says whose each row is, so its rows are held out together (--keep uses it)"
_SLIP = "occurs once, and a large class differs from it only in case; respell it or leave it empty"


def read_table(
    path: str | os.PathLike[str],
    *,
    label: str | int | None = None,
    drop: Columns = (),
    keep: Columns = (),
    labelled: bool = True,
    missing: Literal["median", "drop"] = "median",
    header: bool | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    categorical: Columns = "auto",
    labels: str | os.PathLike[str] | None = None,
    transpose: bool = False,
    continuous: bool | None = False,
    sparse: bool = False,
    group: str | int | None = None,
) -> Table:
    """Read features and labels from a table in any of the known formats.

    Columns are given by name or by number from 1. Every guess, and all that is left out or filled
    in, is told in the table's `notes`.

    Parameters
    ----------
    path : str or path
        The file. Its content decides the format.
    label : str or int, optional
        The column of classes. By default it is found by its name, kind and place.
    drop : columns
        Columns to leave out.
    keep : columns
        Columns to use as they stand, although they look like IDs or labels, are mostly missing,
        or seem to have a code for gaps.
    labelled : bool
        False if no label is needed. Then `y` is None unless `label` is given.
    missing : {"median", "drop"}
        Whether a missing number gets its column's median, or its row is dropped.
    header : bool, optional
        Whether the first row holds names; by default this is worked out.
    decimal : {".", ","}, optional
        The decimal mark; by default this is worked out.
    encoding : str, optional
        Of a text file; by default Unicode if it is valid, else Windows-1252.
    sheet : str, optional
        The sheet of a workbook; by default the first with a table of numbers.
    categorical : columns or "auto"
        Columns to encode as categories, besides those that look like such.
    labels : str or path, optional
        A second file, which holds the label.
    transpose : bool
        Whether the file has a column, not a row, for each sample.
    continuous : bool or None
        Whether the label holds measurements, not classes. None lets its values decide.
    sparse : bool
        Whether `X` may be a CSR array. A large LIBSVM file's is, if no column is named.
    group : str or int, optional
        The column that says whose each row is; by default an ID that repeats.

    Returns
    -------
    Table

    Raises
    ------
    FileError
        If the file cannot be read, or has two readings.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from gsml_sdp.io import read_table
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "trees.csv")
    ...     _ = path.write_text("height;kind\\n1,5;elm\\n?;elm\\n4,5;oak\\n")
    ...     read_table(path).X.ravel()
    array([1.5, 3. , 4.5])
    """
    if missing not in ("drop", "median"):
        raise FileError(f"missing must be 'drop' or 'median', not {missing!r}")
    categorical = [name for name in _as_list(categorical) if name != "auto"]
    wishes = [_as_list(wish) for wish in (drop, keep, categorical, group)]
    with naming(path):
        source = read_sheet(path, header, decimal, encoding, sheet, transpose)
        X, names = sparse_features(source, sparse and label is None and not any(wishes))
        dropped, kept, chosen, grouping = (set(map(source.find, wish)) for wish in wishes)
        by_user = dropped | kept | chosen | grouping
        free = [column for column in source.columns if column not in by_user]
        target, reason = None, "you chose it"
        if labels is not None:
            target, reason = read_labels(labels, source, label, encoding)
        elif label is not None:
            target = source.find(label)
        elif labelled:
            target, reason = roles.guess_label(source, free, bool(continuous))
        for column in (dropped & (kept | chosen)) | ({target} & by_user):
            raise FileError(f"{column} is named in more than one option")
        y, usable = None, np.ones(len(source.places), dtype=bool)
        if target is not None:
            y, usable = _targets(source, target, reason, continuous)
        free = [column for column in free if column is not target]
        owner = next(iter(grouping), None) or roles.find_group(source, free, target)
        reasons = {column: _why_unfit(column, source, target) for column in free}
        reasons |= dict.fromkeys(dropped, "you dropped it")
        reasons |= {c: _GROUPS for c in {owner} - kept - chosen if c}
        if not (labelled or kept or chosen) and all(reasons.values()):
            # Items that have only names get a coordinate each.
            chosen = set([column for column in free if roles.tells_rows_apart(column)][:1])
            reasons |= dict.fromkeys(chosen)
        coding, cells = None, dict[str, NDArray[Any]]()
        if X is None:
            features = _features(source, target, reasons)
            coding, cells, usable = _coded(source, features, kept, chosen, usable, missing)
            X, names = coding.apply(cells, fill=True)[0], list(coding.feature_names)
    kind = "feature" if coding else "sparse feature"
    source.notes.append(
        f"Kept {usable.sum()} of {len(usable)} rows, with {counted(len(names), kind)}."
    )
    ids = [
        c
        for c in source.columns
        if c.name not in cells or c in chosen or roles.resembles_id(c, source)
    ]
    return Table(
        X=X if coding else X[usable],
        y=None if y is None else y[usable],
        feature_names=tuple(names),
        label=target.name if target else None,
        rows=np.flatnonzero(usable),
        n_file_rows=len(usable),
        notes=tuple(source.notes),
        ids={column.name: column.written for column in ids if roles.tells_rows_apart(column)},
        coding=coding,
        columns=cells,
        groups=None if owner is None else _numbered(owner)[usable],
    )


def _as_list(wanted: Columns | None) -> list[str | int]:
    return [wanted] if isinstance(wanted, str | int) else [] if wanted is None else list(wanted)


def _numbered(owner: Column) -> NDArray[np.intp]:
    """A number for each group. A row without one is a group by itself."""
    numbers = pd.factorize(as_names(owner.written))[0]
    return np.where(owner.missing, len(numbers) + np.arange(len(numbers)), numbers)


def _targets(
    sheet: Sheet, column: Column, reason: str, continuous: bool | None
) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """Return the label of each row, and which rows have one."""
    found, places = column.classes()
    if not (classes := sorted(found.tolist())):
        raise FileError(f"the label, {column}, is empty")
    y, known = found[places], places >= 0
    sheet.notes.append(f"The label is {column}, because {reason} (--label chooses another).")
    is_measured = not column.n_distinct and len(classes) > 10
    if continuous or (continuous is None and is_measured):
        sheet.require_numbers(column, "a continuous target needs numbers")
        y, known = column.values, ~column.missing
        sheet.notes.append(f"It runs from {y[known].min():g} to {y[known].max():g}.")
    elif is_measured and 2 * len(classes) > known.sum():
        raise FileError(f"the label, {column}, holds measurements, not classes; use --label")
    else:
        sizes = dict(zip(map(str, found), np.bincount(places[known]), strict=True))
        large = {name.casefold() for name, size in sizes.items() if size >= 10}
        slips = np.flatnonzero([n == 1 and name.casefold() in large for name, n in sizes.items()])
        sheet.require(column, ~np.isin(places, slips), _SLIP)
        shown = listed((quoted(name) if isinstance(name, str) else name for name in classes), 8)
        sheet.notes.append(f"Its values are {shown}.")
    if count := int(np.sum(~known)):
        first = f"{sheet.place_word} {sheet.places[np.argmin(known)]}"
        sheet.notes.append(f"Dropped {counted(count, 'row')} without a label, from {first} on.")
    return y, known


def _why_unfit(column: Column, sheet: Sheet, target: Column | None) -> str | None:
    if column.missing.all():
        return "it is empty"
    # Beside another label, a column called "class" is a feature: a ticket's, or a car's.
    label_names = roles.LABEL_NAMES - {"class"} if target else roles.LABEL_NAMES
    reason = roles.identifies_rows(column, sheet)
    if target and roles.is_copy(column, target):
        reason = "it is a copy of the label"
    elif column in sheet.labels or name_key(column.name) in label_names:
        reason = "it looks like a label"
    elif column in sheet.aside:
        reason = "it is marked as no feature"
    elif column.missing.mean() > 0.5 and not column.is_text:
        reason = "more than half of it is missing"
    elif column.is_text and not (
        roles.may_be_classes(column) and column.n_distinct <= MOST_CATEGORIES
    ):
        example = quoted(column.written[np.argmin(column.missing)])
        reason = (
            reason or f"it is text such as {example}, with {counted(column.n_distinct, 'value')}"
        )
    return reason and f"{reason} ({'--categorical' if column.is_text else '--keep'} uses it)"


def _features(sheet: Sheet, target: Column | None, reasons: dict[Column, Any]) -> list[Column]:
    """The columns without a reason against them. The others go into the notes."""
    groups: dict[str | None, list[Column]] = {}
    for column in (column for column in sheet.columns if column is not target):
        groups.setdefault(reasons.get(column), []).append(column)
    remarks = [f"{listed(group, 30)}: {why}" for why, group in groups.items() if why]
    if None not in groups:
        raise FileError(f"no feature is left ({listed(remarks, 3) or 'only a label'})")
    sheet.notes += [f"Left out {remark}." for remark in remarks]
    for column in groups[None][:1]:
        if column in reasons and roles.resembles_id(column, sheet):
            sheet.notes.append(f"Kept {column}, though it may be an ID (--drop leaves it out).")
    return groups[None]


def _coded(
    sheet: Sheet,
    features: list[Column],
    kept: set[Column],
    chosen: set[Column],
    usable: NDArray[np.bool_],
    missing: str,
) -> tuple[Coding, dict[str, NDArray[Any]], NDArray[np.bool_]]:
    """Return the features' coding, their cells in the rows that stay, and which rows those are."""
    nominal = chosen | {c for c in sheet.nominal if c.n_distinct <= MOST_CATEGORIES}
    categories = {c.name: c for c in features if c.is_text or c in nominal}
    numeric = [column for column in features if column.name not in categories]
    for column in numeric:
        sheet.require_numbers(column, "correct it, or give the column to --drop or --categorical")
    if codes := roles.find_gap_codes([column for column in numeric if column not in kept]):
        shown = listed(f"{codes[c.name]:g} in {c}" for c in numeric if c.name in codes)
        sheet.notes.append(
            f"Read as gaps, being far from all else: {shown} (--keep reads numbers)."
        )
    gaps = {c: c.missing | (c.values == codes.get(c.name, np.nan)) for c in numeric}
    if described := describe_gaps({column: gap & usable for column, gap in gaps.items()}):
        fate = "those rows are dropped" if missing == "drop" else "filled with column medians"
        sheet.notes.append(f"{described}: {fate} (--missing is median or drop).")
        usable = usable & ~np.any(list(gaps.values()), axis=0) if missing == "drop" else usable
    if not usable.any():
        raise FileError(f"{described}, so no row is complete; use --missing median or --drop")
    rows = slice(None) if usable.all() else usable
    masked = {c: np.where(gaps[c], np.nan, c.values) for c in numeric if c.name in codes}
    cells = {c.name: (masked.get(c, c.values) if c in gaps else c.written)[rows] for c in features}
    coding = replace(Coding.fit(cells, categories), gap_codes=codes)
    if shown := listed(f"{c} ({len(coding.categories[name])})" for name, c in categories.items()):
        sheet.notes.append(f"Encoded as categories, with their counts: {shown}.")
    return coding, cells, usable
