"""What commands read and print: results go to standard output, all else to standard error."""

from __future__ import annotations

import json
import math
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

if TYPE_CHECKING:
    from gsml_sdp.io import Table

_READING_OPTIONS = ("label", "missing", "header", "decimal", "encoding", "sheet", "data_dir")


def read_data(source: str, context: typer.Context, **overrides: Any) -> Table:
    """Load a file or a named set, with whichever reading options the command has."""
    from gsml_sdp.datasets import load_data

    given = context.params
    options = {name: given[name] for name in _READING_OPTIONS if name in given}
    options |= {name: given.get(name) for name in ("labels", "transpose")}
    for name in ("drop", "keep", "categorical"):
        options[name] = [part for value in given.get(name) or () for part in split_list(value)]
    is_named_set = os.path.isdir(source) or not os.path.exists(source)
    if is_named_set and any(options[name] for name in ("categorical", "labels", "transpose")):
        raise ValueError(
            f"--categorical, --labels and --transpose need a file, but {source} is none"
        )
    return load_data(source, **options | overrides)


def split_list(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]


def check_target(path: Path | None) -> None:
    """Fail before the work, not after it."""
    if path is not None and not path.absolute().parent.is_dir():
        raise ValueError(f"cannot write {path}: the folder {path.parent} does not exist")


def check_not_input(target: Path | None, *inputs: str | Path | None) -> None:
    if target is None or not target.is_file():
        return
    for source in inputs:
        if source is not None and os.path.isfile(source) and target.samefile(source):
            raise ValueError(f"writing {target} would destroy an input; choose another name")


def note(*lines: str) -> None:
    print(*lines, sep="\n", file=sys.stderr)


def print_json(content: dict[str, Any]) -> None:
    print(json.dumps(_plain(content), indent=2, allow_nan=False))


def _plain(value: Any) -> Any:
    """JSON has no NumPy types, and no infinity: that becomes null."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, Path):
        return str(value)
    return None if isinstance(value, float) and not math.isfinite(value) else value
