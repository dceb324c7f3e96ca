"""Weka's ARFF and its KEEL dialect, through liac-arff."""

import itertools
import re
from dataclasses import replace

import numpy as np

from gsml_sdp.io.delimited import Text
from gsml_sdp.io.errors import FileError, quoted
from gsml_sdp.io.limits import check_shape
from gsml_sdp.io.roles import LABEL_NAMES
from gsml_sdp.io.sheet import Sheet, make_columns, name_key

_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s*({_QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
_TYPES = {"real": "REAL", "nume": "REAL", "inte": "REAL", "stri": "STRING", "date": "STRING"}


def is_arff(text: Text) -> bool:
    content = (line for line in map(str.strip, text.lines()) if line and line[0] != "%")
    return next(content, "").lower().startswith("@relation")


def read_arff(text: Text) -> Sheet:
    import arff

    lines = ((place, _uncommented(line)) for place, line in enumerate(text.lines(), start=1))
    content = ((place, line) for place, line in lines if line)
    head = [line for _, line in itertools.takewhile(lambda p: p[1].lower() != "@data", content)]
    declared = [found.groups() for line in head if (found := _ATTRIBUTE.match(line))]
    rows = dict(content)
    check_shape(len(rows), len(declared))
    # The library knows no dates or KEEL's ranges, and would round an "integer" 1.5 down.
    kinds = [_kind(name, kind) for name, kind in declared]
    plain = ["@relation r", *(f"@attribute a{j} {kind}" for j, kind in enumerate(kinds)), "@data"]
    data = itertools.chain(plain, map(_plain_row, rows.values()))
    records = arff.load(data, return_type=arff.DENSE_GEN)["data"]
    cells = np.empty((len(rows), len(kinds)), dtype=object)
    for index, (place, line) in enumerate(rows.items()):
        try:
            cells[index] = next(records)
        except arff.ArffException as error:
            raise FileError(
                f"line {place}, {quoted(line)}, does not fit the {len(kinds)} attributes as ARFF "
                f"declares them ({type(error).__name__})"
            ) from error
    gaps = np.equal(cells, np.array(None))
    columns = make_columns(
        [re.sub(r"\\(.)", r"\1", n[1:-1]) if n[0] in "'\"" else n for n, _ in declared],
        (
            column.astype(float) if kind == "REAL" else np.where(gap, "?", column)
            for kind, column, gap in zip(kinds, cells.T, gaps.T, strict=True)
        ),
    )
    for j, column in enumerate(columns):
        if kinds[j][0] == "{" and (column.text.any() or column.missing.all()):
            columns[j] = replace(column, missing=gaps[:, j], gap_marks=frozenset("?"))
    sheet = Sheet(columns, list(rows), [f"Read as ARFF, in {text.encoding}."])
    sheet.nominal.update(c for c, kind in zip(columns, kinds, strict=True) if kind[0] == "{")
    # Weka takes the last attribute for the class, but a name is better evidence.
    if columns[-1] in sheet.nominal and not any(name_key(c.name) in LABEL_NAMES for c in columns):
        sheet.label = columns[-1]
    for keyword, names in re.findall(r"(?im)^@(in|out)puts?\s+(.*)", "\n".join(head)):
        named = [sheet.find(name.strip(" '\"")) for name in names.split(",")]
        if keyword.lower() == "in":
            sheet.aside.update(set(columns) - set(named))
        else:
            sheet.label = named[0] if len(named) == 1 else None
    return sheet


def _uncommented(line: str) -> str:
    comment = rf"({_QUOTED})|(?:^|(?<=\s))%.*"
    return (re.sub(comment, r"\1", line) if "%" in line else line).strip()


def _kind(name: str, kind: str) -> str:
    if kind.startswith("{"):
        return "{" + _plain_row(kind[1:].removesuffix("}").strip()) + "}"
    if kind[:4].lower() not in _TYPES:
        raise FileError(f"the attribute {name} has the type {quoted(kind)}, which is no column")
    return _TYPES[kind[:4].lower()]


def _plain_row(line: str) -> str:
    """The row with commas between its values, quotes where it needs them, and no weight."""
    line = re.sub(r"(?<=.),?\s*\{[\d.eE+-]+\}$", "", line) if line.endswith("}") else line
    if line.startswith("{"):
        return line
    gap = "," if "," in re.sub(_QUOTED, "", line) else "\t" if "\t" in line else r"\s"
    values = re.findall(rf"\s*({_QUOTED}|[^{gap}]*)\s*?(?:[{gap}]|$)", line)
    bare = ("?" if value == "<null>" else value.strip() for value in values if value)
    return ",".join(
        v if v == "?" or v[0] in "'\"" else "'" + re.sub(r"['\\]", r"\\\g<0>", v) + "'"
        for v in bare
    )
