"""Writing files whole or not at all."""

from __future__ import annotations

import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from gsml_sdp.io.errors import FileError

if TYPE_CHECKING:
    import pandas as pd

_FORMULA = re.compile(r"[\t\n]|\s*[=+\-@]")
_SIGNED_NUMBER = re.compile(r" *[+-](\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)? *")


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` once the block ends without an error.

    It lies beside the target and ends in the same suffix, for writers that go by the suffix.
    A new file gets the usual permissions, and a replaced one keeps its own.
    """
    path = Path(path)
    try:
        if path.is_dir():
            raise FileError(f"cannot write {path}: it is a folder")
        if path.exists() and not path.is_file():  # Never replace a device or a pipe.
            yield path
            return
        target = Path(os.path.realpath(path))  # Write through a symbolic link.
        if not target.parent.is_dir():
            raise FileError(f"cannot write {path}: the folder {path.parent} does not exist")
        temporary = target.with_name(f".{secrets.token_hex(6)}.{path.name[-40:]}")
        temporary.touch(exist_ok=False)
        try:
            yield temporary
            with temporary.open("rb+") as written:
                os.fsync(written.fileno())
            if target.exists():
                shutil.copymode(target, temporary)
            os.replace(temporary, target)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise FileError(f"cannot write {path}: {error.strerror or error}") from error


def write_text(text: str, path: str | os.PathLike[str]) -> None:
    """Write `text` to `path` atomically, as UTF-8."""
    with atomic_path(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="\n")


def write_csv(frame: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write `frame`, without its index, to `path` atomically, as UTF-8 CSV that is safe to open."""
    with atomic_path(path) as temporary:
        spreadsheet_safe(frame).to_csv(
            temporary, index=False, encoding="utf-8", lineterminator="\n"
        )


def spreadsheet_safe(frame: pd.DataFrame) -> pd.DataFrame:
    """A cell or header that a spreadsheet would run as a formula gets a leading apostrophe."""
    import pandas as pd

    safe = frame.rename(columns=_as_plain_text)
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind == "O":
            cells = [_as_plain_text(cell) for cell in frame.iloc[:, position]]
            safe.isetitem(position, pd.Series(cells, frame.index, dtype=object))
    return safe


def _as_plain_text(cell: object) -> object:
    if not isinstance(cell, str):
        return cell
    text = re.sub(r"\r\n?", "\n", cell)  # Older csv modules leave a lone \r unquoted.
    return f"'{text}" if _FORMULA.match(text) and not _SIGNED_NUMBER.fullmatch(text) else text
