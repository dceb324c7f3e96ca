"""What the benchmark's sections share: their inputs, their output, and ways to measure."""

import multiprocessing
import os
import re
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

from gsml_sdp.checks import Array
from gsml_sdp.comparisons import Triplets
from gsml_sdp.datasets import BUILT_IN, DatasetUnavailable, load_dataset, scale_features
from gsml_sdp.errors import quietly
from gsml_sdp.models import GSMLModel
from gsml_sdp.stopping import solve_or_stop

Value = TypeVar("Value")


@dataclass
class Section:
    """One part of the report. `formats` names the columns of `rows`, as for `text_table`."""

    title: str
    method: str
    formats: dict[str, str]
    rows: list[dict[str, Any]] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)
    figures: dict[str, Figure] = field(default_factory=dict)


@dataclass(frozen=True)
class Setup:
    quick: bool = False
    data_dir: Path | None = None
    peers: dict[str, Path] = field(default_factory=dict)  # the Python that has each library
    against: Path | None = None  # a checkout of an earlier version

    @property
    def data_folder(self) -> Path | str | None:
        return self.data_dir or os.environ.get("GSML_DATA_DIR")

    def load(self, name: str, scale: str) -> tuple[Array, np.ndarray]:
        table = load_dataset(name, self.data_dir)
        assert table.y is not None
        return (table.X / 255 if scale == "bytes" else scale_features(table.X, scale)), table.y

    def triplets(self, name: str, scale: str, count: int) -> Triplets:
        return Triplets.random(*self.load(name, scale), count, random_state=0)

    def available(self, names: Iterable[str], section: Section) -> Iterator[str]:
        """The sets that can be had, noting the others. A quick run keeps to the built-in ones."""
        for name in names:
            if self.quick and name not in BUILT_IN:
                continue
            try:
                load_dataset(name, self.data_dir)
            except DatasetUnavailable as error:
                section.findings.append(f"Skipped: {error}.")
            else:
                yield name


def timed(task: Callable[[], Value], patience: float = 1.0) -> tuple[float, Value]:
    """The least time of up to 25 runs, repeated while they total under `patience` seconds."""
    times: list[float] = []
    while len(times) < 25 and sum(times) < patience:
        started = time.perf_counter()
        value = task()
        times.append(time.perf_counter() - started)
    return min(times), value


def warm_up() -> None:
    """Compile or load the hot loops, in both precisions."""
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((2000, 30)), np.arange(2000) % 3
    with quietly(UserWarning):
        for solver in ("interior_point", "low_rank", "subgradient", "comid"):
            solve_or_stop(
                GSMLModel(), Triplets.random(X[:50, :4], y[:50], 100, 0), solver, max_iter=3
            )
        solve_or_stop(GSMLModel(), Triplets.random(X, y, 5000, 0), "low_rank", max_iter=3)
        solve_or_stop(GSMLModel(), Triplets.all_impostors(X[:50], y[:50]), max_iter=3)


def in_fresh_process(task: Callable[[], Value], threads: int = 1) -> tuple[Value, float | None]:
    """Run a picklable task alone. Also return its process's peak resident memory in MB."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_run_and_weigh, task, threads).result()


def _run_and_weigh(task: Callable[[], Value], threads: int) -> tuple[Value, float | None]:
    warm_up()
    with threadpool_limits(threads):
        value = task()
    # `resource` would count the parent's peak too, so this is measured on Linux alone.
    status = Path("/proc/self/status")
    peak = re.search(r"VmHWM:\s*(\d+)", status.read_text()) if status.exists() else None
    return value, peak and int(peak[1]) * 1024 / 1e6
