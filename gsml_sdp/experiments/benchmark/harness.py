"""What a section is, and what its jobs share: the data, the clock and the memory gauge."""

import os
import re
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, field
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from numba.core.event import install_timer

from gsml_sdp import GSML, Triplets
from gsml_sdp.datasets import load_dataset, scale_features

Row = dict[str, Any]
Job = partial[Row]


@dataclass(frozen=True)
class Section:
    """A table with a row for each workload.

    Every job is called with a row's entries and its own keywords, and returns figures. A keyword
    that is a function is first given the row so far. The figure "gap" of the job "auto" fills
    the column "auto gap", and its figure "score" the column "auto".

    Attributes
    ----------
    rows, quick
        The workloads of a full run, and those of a quick one, on built-in data.
    ours, baselines
        The jobs by name. Another version runs only ours, with the changes in `against`.
    columns
        Those to show after the row's own entries, with commas between. The `derived` ones are
        functions of the table, and follow them.
    number
        The format of any column whose last word has none.
    mean, geometric_mean
        Whether a last row gives the means; a column whose geometric mean is stated.
    picture
        Draws the table on the axes that it is given.
    """

    title: str
    method: str
    _: KW_ONLY
    rows: Sequence[Row]
    quick: Sequence[Row]
    ours: Mapping[str, Job]
    columns: str
    baselines: Mapping[str, Job] = field(default_factory=dict)
    against: Row = field(default_factory=dict)
    derived: Mapping[str, Callable[[Any], Any]] = field(default_factory=dict)
    number: str = "{:.3g}"
    mean: bool = False
    geometric_mean: str | None = None
    picture: Callable[[Any, Any], object] | None = None


def table(names: str, *rows: Sequence[Any]) -> list[Row]:
    """Rows from their values, under names with commas between."""
    return [dict(zip(names.split(", "), row, strict=True)) for row in rows]


def sets(*names: str, **shared: Any) -> list[Row]:
    return [{"data": name} | shared for name in names]


def ratio(above: str, below: str) -> Callable[[Any], Any]:
    return lambda figures: figures[above] / figures[below]


def over_cvxpy(figures: Any) -> Any:
    """The speed-up over the faster of SCS and Clarabel."""
    return figures[["scs seconds", "clarabel seconds"]].min(axis=1) / figures["seconds"]


@lru_cache(1)
def load(data: str, scaling: str = "zscore") -> tuple[Any, Any]:
    """The classes are numbered, as other libraries need."""
    found: Any = load_dataset(data)
    X = found.X / 255 if scaling == "bytes" else scale_features(found.X, scaling)
    return X, np.unique(found.y, return_inverse=True)[1]


def triplets(data: str, T: int, scaling: str = "zscore") -> Triplets:
    return Triplets.random(*load(data, scaling), T, random_state=0)


def data_file(name: str) -> Path:
    if not (path := Path(os.environ.get("GSML_DATA_DIR", ""), name)).is_file():
        raise FileNotFoundError(f"the data folder has no {name}")
    return path


def timed(task: Callable[[], Any], patience: float = 0.3) -> tuple[Row, Any]:
    """The least time of the runs that fit in `patience` seconds, less any compilation; the
    process's peak memory meanwhile; and the task's value."""
    _warm_up()
    with suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")  # Linux forgets the earlier peak
    before, times = _resident("VmRSS"), list[float]()
    while not times or sum(times) < patience:
        compiling, started = list[float](), time.perf_counter()
        with install_timer("numba:compiler_lock", compiling.append):
            value = task()
        times.append(time.perf_counter() - started - sum(compiling))
    peak = _resident("VmHWM")
    return {"seconds": min(times), "peak MB": peak, "added MB": peak - before}, value


def certified(task: Callable[[], Any]) -> tuple[Row, Any]:
    """`timed` for a solve, certificates included. One that falls short has only its gap."""
    figures, result = timed(task)
    found = figures | {"rank": result.rank} if result.converged else {}
    return found | {"gap": result.gap}, result


@cache
def _warm_up() -> None:
    """Whatever the first fit of a process imports or starts."""
    GSML().fit(np.random.default_rng(0).standard_normal((30, 3)), np.arange(30) % 2)


def _resident(name: str) -> float:
    """In MB; NaN except on Linux."""
    status = Path("/proc/self/status")
    found = re.search(rf"{name}:\s*(\d+)", status.read_text()) if status.exists() else None
    return int(found[1]) * 1024 / 1e6 if found else np.nan
