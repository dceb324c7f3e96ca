"""Weka's ARFF, through SciPy."""

import csv
import html
import io
import re
from dataclasses import replace

import numpy as np

from gsml_sdp.io.errors import FileError, reading_as
from gsml_sdp.io.limits import check_shape
from gsml_sdp.io.roles import LABEL_NAMES
from gsml_sdp.io.sheet import Sheet, make_columns, name_key

_START = re.compile(r"(?:\s|%[^\n]*\n)*+@relation\b", re.IGNORECASE)


def is_arff(text: str) -> bool:
    return _START.match(text) is not None


def read_arff(text: str, encoding: str) -> Sheet:
    from scipy.io.arff import loadarff

    with reading_as("ARFF"):
        plain, places = _in_plain_form(text)
        records, meta = loadarff(io.StringIO(plain))
    cells = [
        records[name]
        if kind == "numeric"
        else np.array([html.unescape(cell) for cell in records[name].astype(str)], dtype=object)
        for name, kind in zip(meta.names(), meta.types(), strict=True)
    ]
    columns = make_columns([html.unescape(name).strip("'\"") for name in meta.names()], cells)
    sheet = Sheet(columns, places, [f"Read as ARFF, in {encoding}."])
    # Weka takes the last attribute for the class, but a name is better evidence.
    if meta.types()[-1] == "nominal" and not any(name_key(c.name) in LABEL_NAMES for c in columns):
        return replace(sheet, label=columns[-1])
    return sheet


def _in_plain_form(text: str) -> tuple[str, list[int]]:
    """Rewrite the file as SciPy needs it, and give the line of each data row.

    SciPy takes only ASCII, goes by the first row's quoting, and ignores a row's surplus cells.
    """
    text = text.replace("&", "&amp;").encode("ascii", "xmlcharrefreplace").decode()
    lines = ((place, line.strip()) for place, line in enumerate(text.split("\n"), start=1))
    content = ((place, line) for place, line in lines if line and not line.startswith("%"))
    plain, places, width = io.StringIO(), [], 0
    for _, line in content:
        plain.write(line + "\n")
        width += line.lower().startswith("@attribute")
        if line.lower().startswith("@data"):
            break
    else:
        raise FileError("it is ARFF without a @data line")
    writer = csv.writer(plain, quoting=csv.QUOTE_ALL, lineterminator="\n")
    for place, line in content:
        if line.startswith("{"):
            raise FileError(f"line {place}: sparse ARFF is not read; save it as LIBSVM or CSV")
        quote = re.search("['\"]", line)
        (cells,) = csv.reader(
            [line],
            delimiter="," if "," in line else "\t",
            quotechar=quote[0] if quote else '"',
            skipinitialspace=True,
        )
        if len(cells) < width or any(cells[width:]):
            raise FileError(f"line {place} has {len(cells)} cells for {width} attributes")
        writer.writerow(cell.strip() for cell in cells[:width])
        places.append(place)
        check_shape(len(places), width)
    return plain.getvalue(), places
