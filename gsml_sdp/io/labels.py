"""Labels that are kept in a file of their own."""

import os
from functools import partial

import numpy as np

from gsml_sdp.io.cells import find_rows
from gsml_sdp.io.errors import FileError, naming
from gsml_sdp.io.formats import read_sheet
from gsml_sdp.io.roles import guess_label, tells_rows_apart
from gsml_sdp.io.sheet import Column, Sheet, make_columns


def read_labels(
    path: str | os.PathLike[str], data: Sheet, label: str | int | None, encoding: str | None
) -> tuple[Column, str]:
    """Return a label for each row of `data`, and how they were matched: by ID, or else in order."""
    n = len(data.places)
    with naming(path):
        read = partial(read_sheet, path, encoding=encoding)
        bare = read(header=False)
        # Unless IDs stand beside it, "red oak" is one cell.
        has_ids = any(map(tells_rows_apart, bare.columns[:-1]))
        sheet = read(
            transpose=len(bare.places) == 1 < n, split_at_spaces=has_ids or len(bare.places) == 1
        )
        columns = [column for column in sheet.columns if not column.missing.all()]
        if label is not None or len(columns) == 1:
            column = columns[0] if label is None else sheet.find(label)
        else:
            column, _ = guess_label(sheet, columns)
        cells = sheet.as_written([column])[0].cells
        for key in filter(tells_rows_apart, (c for c in columns if c is not column)):
            own = data.named(key.name) if key.is_named else None
            if own is None and key.number == 1 and tells_rows_apart(data.columns[0]):
                own = data.columns[0] if data.columns[0].is_text and key.is_text else None
            if own is not None:
                rows = find_rows(data.exact_cells(own), sheet.exact_cells(key))
                if np.all(rows < 0):
                    raise FileError(f"its {key} has no value in common with the table's {own}")
                data.aside.add(own)
                cells = np.where(rows < 0, "", cells.astype(str)[rows]).astype(object)
                how = f"matched by {own}"
                break
        else:
            if len(cells) != n:
                hint = "; try --transpose" if 0 <= len(data.columns) - len(cells) <= 1 else ""
                header = "under a header" if column.is_named else "and no header"
                raise FileError(f"it has {len(cells)} labels {header}, for {n} rows{hint}")
            how = "in the order of the rows"
    (found,) = make_columns([column.name if column.is_named else "label"], [cells])
    return found, f"it is in {os.fspath(path)}, {how}"
