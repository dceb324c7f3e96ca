"""What commands read and print: results go to standard output, all else to standard error."""

from __future__ import annotations

import json
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gsml_sdp.io import Table


def read_data(source: str, **reading: Any) -> Table:
    """Load a file or a named set, and tell how it was read."""
    from gsml_sdp.datasets import load_data

    for name in ("drop", "keep", "categorical"):
        reading[name] = split_list(",".join(reading[name] or ()))
    table = load_data(source, **reading)
    note(*table.notes)
    return table


def split_list(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]


def check_target(path: Path | None, *inputs: str | Path | None) -> None:
    """Fail before the work, not after it."""
    if path is not None and not path.absolute().parent.is_dir():
        raise ValueError(f"cannot write {path}: the folder {path.parent} does not exist")
    if (
        path
        and path.is_file()
        and any(p and os.path.isfile(p) and path.samefile(p) for p in inputs)
    ):
        raise ValueError(f"writing {path} would destroy an input; choose another name")


def note(*lines: str) -> None:
    sys.stderr.writelines(f"{line}\n" for line in lines)


def print_json(content: dict[str, Any]) -> None:
    """JSON has no infinity and no NaN, so they become null."""
    plain = json.loads(json.dumps(content, default=_plain), parse_constant=lambda _: None)
    print(json.dumps(plain, indent=2))


def _plain(value: Any) -> Any:
    return str(value) if isinstance(value, Path) else value.tolist()
