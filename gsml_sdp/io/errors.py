"""The one error of the file layer, and the phrases that its messages and notes share."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class FileError(ValueError):
    """A file cannot be read or written as asked. The message is one line that names the cause."""


@contextmanager
def naming(path: str | os.PathLike[str]) -> Iterator[None]:
    """Put the file's name before any `FileError` from the block."""
    try:
        yield
    except FileError as error:
        raise FileError(f"{os.fspath(path)}: {error}") from error.__cause__


@contextmanager
def reading_as(kind: str) -> Iterator[None]:
    """Turn a library's failure into a `FileError`: on a damaged file it may raise anything."""
    try:
        yield
    except FileError:
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:200] or type(error).__name__
        raise FileError(f"it cannot be read as {kind}: {cause}") from error


def quoted(text: object) -> str:
    """Show a file's text on one short line, with control characters escaped."""
    text = str(text)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listed(items: Iterable[object], limit: int = 12) -> str:
    words = [str(item) for item in items]
    rest = f" and {len(words) - limit} more" if len(words) > limit else ""
    return ", ".join(words[:limit]) + rest


def counted(n: int, noun: str) -> str:
    return f"{n} {noun}" if n == 1 else f"{n} {noun}s"
