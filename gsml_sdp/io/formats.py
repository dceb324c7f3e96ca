"""Opening a file of any format. The content decides which; the name does not matter."""

import bz2
import gzip
import io
import lzma
import os
import re
import zipfile
from collections.abc import Callable
from typing import Any

from gsml_sdp.io import arff, arrays, delimited, libsvm, limits
from gsml_sdp.io.errors import FileError, listed, quoted, reading_as
from gsml_sdp.io.layout import arrange
from gsml_sdp.io.sheet import Sheet
from gsml_sdp.io.workbook import workbook_rows

_COMPRESSIONS: dict[bytes, tuple[str, Callable[..., Any]]] = {
    b"\x1f\x8b": ("gzip", gzip.open),
    b"BZh": ("bzip2", bz2.open),
    b"\xfd7zXZ": ("xz", lzma.open),
}
_ZIP = (b"PK\x03\x04", b"PK\x05\x06")
_MATLAB_4 = rb"[\0-4]\0\0\0.{8}[\x00\x01]\0\0\0.\0\0\0[A-Za-z]"  # It has sizes, but no signature.
# How a file starts, what it is then, and its reader if it has one.
_SIGNATURES: list[tuple[bytes, str, Callable[[bytes, bool], Sheet] | None]] = [
    (rb"PK\x03\x04|\x93NUMPY", "NumPy data without pickled objects", arrays.read_numpy),
    (rb"MATLAB 5.0 MAT|" + _MATLAB_4, "MATLAB", arrays.read_matlab),
    (rb"PAR1[\x15\0]", "Parquet", arrays.read_parquet),
    (rb"<stata_dta>|[f-s][\x01\x02]\x01\x00", "Stata", arrays.read_stata),
    (rb"MATLAB 7.3 MAT", "a MATLAB 7.3 file (MATLAB's save -v7 writes one that is read)", None),
    (rb"\$FL[23]@", "an SPSS file (in SPSS, choose File > Export > CSV Data)", None),
    (rb"\0{12}\xc2\xea\x81\x60", "a SAS file", None),
    (rb"RD[AX][23]\n|X\n\0\0\0", "R data", None),
    (rb"\x89HDF", "an HDF5 file", None),
    (rb"\xd0\xcf\x11\xe0", "an old or password-protected Excel file", None),
    (rb"%PDF", "a PDF", None),
    (rb"<!DOCTYPE|<html|<\?xml", "a web page or XML", None),
    (rb'\{["\n]|\[[{\n]', "JSON", None),
]
_NO_TABLE = re.compile(r"(?i)(^|/)(__MACOSX/|\.|readme|licen[cs]e|index$)|(/|\.(names|md|pdf))$")


def read_sheet(
    path: str | os.PathLike[str],
    header: bool | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    transpose: bool = False,
    split_at_spaces: bool = True,
) -> Sheet:
    if decimal not in (None, ".", ","):
        raise FileError(f"the decimal mark must be '.' or ',', not {decimal!r}")
    data, members = _unpacked(path)
    if "xl/workbook.xml" in members:
        with reading_as("an Excel workbook"):
            rows, source, decimal = workbook_rows(data, sheet, decimal)
    else:
        for _, kind, read in (
            entry for entry in _SIGNATURES if re.match(entry[0], data, re.DOTALL)
        ):
            if read is None:
                raise FileError(f"it is {kind}, which is not read; save it as CSV, xlsx or npz")
            with reading_as(kind):
                return read(data, transpose)
        text, encoding = delimited.decode(data, encoding)
        del data  # A large file's peak of memory lies ahead.
        if (is_arff := arff.SIGNATURE.match(text)) or libsvm.is_libsvm(text):
            if transpose:
                raise FileError("this format has a row for each sample; leave out --transpose")
            with reading_as("ARFF" if is_arff else "LIBSVM"):
                return arff.read_arff(text) if is_arff else libsvm.read_libsvm(text)
        delimiter = delimited.find_delimiter(text).replace(" ", " " if split_at_spaces else "\t")
        rows = delimited.split_rows(text, delimiter)
        source = f"{encoding} text separated by {delimited.DELIMITERS[delimiter]}"
        del text
    if transpose:
        return arrange(rows.transposed(), f"{source}, transposed", "sample", header, decimal)
    return arrange(rows, source, "row" if members else "line", header, decimal)


def _unpacked(path: str | os.PathLike[str]) -> tuple[bytes, list[str]]:
    """Return the table's bytes, and their members if they are a workbook or npz."""
    data = limits.read_bytes(path)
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
