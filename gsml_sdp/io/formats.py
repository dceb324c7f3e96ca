"""Opening a file of any format. The content decides which; the name does not matter."""

import bz2
import gzip
import io
import lzma
import os
import re
import zipfile
from collections.abc import Callable
from functools import partial
from typing import Any

from gsml_sdp.io import arrays, delimited, limits
from gsml_sdp.io.arff import is_arff, read_arff
from gsml_sdp.io.errors import FileError, listed, quoted, reading_as
from gsml_sdp.io.layout import arrange
from gsml_sdp.io.libsvm import is_libsvm, read_libsvm
from gsml_sdp.io.sheet import Sheet
from gsml_sdp.io.workbook import workbook_rows

_COMPRESSIONS: dict[bytes, tuple[str, Callable[..., Any]]] = {
    b"\x1f\x8b": ("gzip", gzip.open),
    b"BZh": ("bzip2", bz2.open),
    b"\xfd7zXZ": ("xz", lzma.open),
}
_ZIP = (b"PK\x03\x04", b"PK\x05\x06")
_ARRAYS = {
    _ZIP: ("npz without pickled objects", arrays.read_numpy),
    (b"\x93NUMPY",): ("npy without pickled objects", arrays.read_numpy),
    (b"MATLAB 5.0 MAT", b"MATLAB 7.3 MAT"): ("MATLAB", arrays.read_matlab),
    (b"PAR1\x15", b"PAR1\0"): ("Parquet", arrays.read_parquet),
}
_NOT_READ = {
    (b"\xd0\xcf\x11\xe0",): "an old or password-protected Excel file",
    (b"%PDF",): "a PDF",
    (b"<!DOCTYPE", b"<html", b"<?xml"): "a web page or XML",
    (b'{"', b"[{", b"[\n", b"{\n"): "JSON",
}
_NO_TABLE = re.compile(r"(?i)(^|/)(__MACOSX/|\.|readme|licen[cs]e|index$)|(/|\.(names|md|pdf))$")


def read_sheet(
    path: str | os.PathLike[str],
    header: bool | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    transpose: bool = False,
    split_at_spaces: bool = True,
    sparse: bool = False,
) -> Sheet:
    if decimal not in (None, ".", ","):
        raise FileError(f"the decimal mark must be '.' or ',', not {decimal!r}")
    data, members = _unpacked(path)
    if "xl/workbook.xml" in members:
        with reading_as("an Excel workbook"):
            rows, source, decimal = workbook_rows(data, sheet, decimal)
        place_word = "row"
    else:
        for signatures, (kind, read) in _ARRAYS.items():
            if data.startswith(signatures):
                with reading_as(kind):
                    return read(data, transpose)
        for signatures, kind in _NOT_READ.items():
            if data.startswith(signatures):
                raise FileError(f"it is {kind}, which is not read; save it as CSV, xlsx or npz")
        text = delimited.Text(data, encoding or delimited.find_encoding(data))
        parsers: list[tuple[str, Callable[..., bool], Callable[..., Sheet]]] = [
            ("ARFF", is_arff, read_arff),
            ("LIBSVM", is_libsvm, partial(read_libsvm, sparse=sparse)),
        ]
        for kind, fits, parse in parsers:
            if fits(text):
                if transpose:
                    raise FileError(f"{kind} has a row for each sample; leave out --transpose")
                with reading_as(kind):
                    return parse(text)
        delimiter = delimited.find_delimiter(text).replace(" ", " " if split_at_spaces else "\t")
        rows, place_word = delimited.split_rows(text, delimiter), "line"
        source = f"{text.encoding} text separated by {delimited.DELIMITERS[delimiter]}"
        del data, text  # So that the bytes are freed once the rows have been split.
    if transpose:
        rows, source, place_word = delimited.transposed(rows), f"{source}, transposed", "sample"
    return arrange(rows, source, place_word, header, decimal)


def _unpacked(path: str | os.PathLike[str]) -> tuple[bytes, list[str]]:
    """Return the table's bytes, and their members if they are a workbook or npz."""
    try:
        with open(path, "rb") as file:
            limits.check_bytes(os.fstat(file.fileno()).st_size)
            data = file.read(limits.MAX_BYTES + 1)  # A pipe has no size to ask for.
    except OSError as error:
        raise FileError(f"cannot open it: {error.strerror}") from error
    for _ in range(3):
        for signature, (name, open_packed) in _COMPRESSIONS.items():
            if data.startswith(signature):
                with reading_as(name), open_packed(io.BytesIO(data)) as packed:
                    data = packed.read(limits.MAX_BYTES + 1)
        limits.check_bytes(len(data))
        if not data.startswith(_ZIP):
            return data, []
        with reading_as("zip, xlsx or npz"), zipfile.ZipFile(io.BytesIO(data)) as archive:
            # zipfile never gives more bytes than a member declares.
            limits.check_bytes(sum(member.file_size for member in archive.infolist()))
            names = archive.namelist()
            if "xl/workbook.xml" in names or {name[-4:] for name in names} == {".npy"}:
                return data, names
            if len(tables := [name for name in names if not _NO_TABLE.search(name)]) != 1:
                shown = listed(map(quoted, tables), 5) or "none"
                raise FileError(f"a zip must hold one table, but this has {shown}; unpack it")
            data = archive.read(tables[0])
    raise FileError("it is a zip within zips; unpack it")
