"""Opening a file of any format. The content decides which; the name does not matter."""

import bz2
import gzip
import io
import lzma
import os
import zipfile
from collections.abc import Callable
from typing import Any

from gsml_sdp.io import limits
from gsml_sdp.io.archives import read_npz, read_workbook
from gsml_sdp.io.arff import is_arff, read_arff
from gsml_sdp.io.delimited import decode, split_rows
from gsml_sdp.io.errors import FileError, reading_as
from gsml_sdp.io.layout import arrange
from gsml_sdp.io.libsvm import is_libsvm, read_libsvm
from gsml_sdp.io.sheet import Sheet

_COMPRESSIONS: dict[bytes, tuple[str, Callable[..., Any]]] = {
    b"\x1f\x8b": ("gzip", gzip.open),
    b"BZh": ("bzip2", bz2.open),
    b"\xfd7zXZ": ("xz", lzma.open),
}
_NOT_READ = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel file",
    b"PAR1": "a Parquet file",
    b"\x93NUMPY": "a single NumPy array",
    b"MATLAB": "a MATLAB file",
    b"%PDF": "a PDF",
    b"<!DOCTYPE": "a web page",
    b"<html": "a web page",
    b"<?xml": "XML",
    b'{"': "JSON",
    b"[{": "JSON",
    b"[\n": "JSON",
    b"{\n": "JSON",
}


def read_sheet(
    path: str | os.PathLike[str],
    header: bool | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Sheet:
    if decimal not in (None, ".", ","):
        raise FileError(f"the decimal mark must be '.' or ',', not {decimal!r}")
    data = _unpacked(path)
    if data.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        members = _members(data)
        if "xl/workbook.xml" in members:
            return read_workbook(data, sheet, header, decimal)
        if members and all(member.endswith(".npy") for member in members):
            return read_npz(data)
        raise FileError("it is a zip archive, but neither xlsx nor npz; unpack it, or save as CSV")
    for signature, kind in _NOT_READ.items():
        if data.startswith(signature):
            raise FileError(f"it is {kind}, which is not read; save it as CSV, xlsx or npz")
    text, encoding = decode(data, encoding)
    if is_arff(text):
        return read_arff(text, encoding)
    if is_libsvm(text):
        return read_libsvm(text)
    rows, separation = split_rows(text)
    return arrange(rows, f"{encoding} text {separation}", "line", header, decimal)


def _unpacked(path: str | os.PathLike[str]) -> bytes:
    try:
        with open(path, "rb") as file:
            limits.check_bytes(os.fstat(file.fileno()).st_size)
            data = file.read(limits.MAX_BYTES + 1)  # A pipe has no size to ask for.
    except OSError as error:
        raise FileError(f"cannot open it: {error.strerror}") from error
    for signature, (name, open_packed) in _COMPRESSIONS.items():
        if data.startswith(signature):
            with reading_as(name), open_packed(io.BytesIO(data)) as packed:
                data = packed.read(limits.MAX_BYTES + 1)
            break
    limits.check_bytes(len(data))
    return data


def _members(data: bytes) -> list[str]:
    with reading_as("xlsx or npz"), zipfile.ZipFile(io.BytesIO(data)) as archive:
        # zipfile never gives more bytes than a member declares.
        limits.check_bytes(sum(member.file_size for member in archive.infolist()))
        return archive.namelist()
