"""Reading a CSV file at the size limit, beside pandas."""

import re
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from gsml_sdp.experiments.benchmark.harness import Section, Setup, in_fresh_process
from gsml_sdp.io import FileError, read_table
from gsml_sdp.io.limits import MAX_CELLS

_COLUMNS, _BLOCK = 100, 1000


def large_csv(setup: Setup) -> Section:
    most = MAX_CELLS // _COLUMNS
    n_rows = 20 * _BLOCK if setup.quick else most - _BLOCK
    section = Section(
        "Reading a large file",
        f"A CSV of {_COLUMNS - 1} normal features with four decimals, and a text label. Each "
        "reader runs once, in a fresh process. Time is CPU time; memory is the rise of the peak "
        "resident size, as a multiple of the table's size in float64.",
        {"reader": "{}", "rows": "{:,}", "outcome": "{}", "seconds": "{:.1f}"}
        | {"times pandas": "{:.2f}", "memory": "{:.2f}"},
    )
    runs = [(pd.read_csv, n_rows), (read_table, n_rows)]
    runs += [] if setup.quick else [(read_table, most + _BLOCK)]
    with tempfile.TemporaryDirectory() as folder:
        for read, n in runs:
            path = _write(Path(folder, "table.csv"), n)
            (outcome, seconds, rise), _ = in_fresh_process(partial(_measure, read, path))
            baseline = section.rows[0]["seconds"] if section.rows else seconds
            section.rows.append(
                {"reader": read.__name__, "rows": n, "outcome": outcome, "seconds": seconds}
                | {"times pandas": seconds / baseline, "memory": rise / (8 * n * _COLUMNS)}
            )
    return section


def _write(path: Path, n_rows: int) -> Path:
    X = np.random.default_rng(0).standard_normal((_BLOCK, _COLUMNS - 1))
    frame = pd.DataFrame(X).add_prefix("f").assign(label=np.resize(["a", "b", "c"], _BLOCK))
    header, block = frame.to_csv(index=False, float_format="%.4f").split("\n", 1)
    with path.open("w", newline="") as file:
        file.writelines([header + "\n", *[block] * (n_rows // _BLOCK)])
    return path


def _measure(read: Callable[[Path], object], path: Path) -> tuple[str, float, float]:
    before, started = _resident("VmRSS"), time.process_time()
    try:
        read(path)
        outcome = "read"
    except FileError:
        outcome = "refused"
    return outcome, time.process_time() - started, _resident("VmHWM") - before


def _resident(field: str) -> float:
    """In bytes; NaN except on Linux."""
    status = Path("/proc/self/status")
    found = re.search(rf"{field}:\s*(\d+)", status.read_text()) if status.exists() else None
    return 1024 * int(found[1]) if found else np.nan
