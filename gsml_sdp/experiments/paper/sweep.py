"""Many cells: from the cache, or computed here, in several processes or on a Dask cluster."""

from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import asdict
from functools import partial
from itertools import product
from typing import NamedTuple

import joblib
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from gsml_sdp.checks import Array
from gsml_sdp.experiments.paper.cache import Cache, code_version, digest
from gsml_sdp.experiments.paper.protocol import Protocol, Score, score_split
from gsml_sdp.io import Table

_CONNECT_SECONDS = 10


class Cell(NamedTuple):
    data: str
    method: str
    split: int


class _Task(NamedTuple):
    cell: Cell
    X: Array
    y: np.ndarray
    protocol: Protocol
    code: str


def sweep(
    tables: Mapping[str, Table],
    methods: Sequence[str],
    splits: int,
    protocol: Protocol,
    *,
    jobs: int = 1,
    scheduler: str | None = None,
    cache: Cache | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> pd.DataFrame:
    """One row a cell: its data, method and split, the set's `features`, and its `Score`.

    Each cell is cached as it ends. `progress` is first called with the number found in the cache.
    """
    cells = [Cell(*cell) for cell in product(tables, methods, range(splits))]
    contents = {name: _content(table) for name, table in tables.items()}
    keys = {
        cell: digest(contents[cell.data], cell.method, cell.split, asdict(protocol), code_version())
        for cell in cells
    }
    scores = {cell: score for cell in cells if cache and (score := cache.get(keys[cell]))}
    tasks = [
        _Task(cell, tables[cell.data].X, np.asarray(tables[cell.data].y), protocol, code_version())
        for cell in sorted(cells, key=lambda cell: cell.split)
        if cell not in scores
    ]
    progress(len(scores), len(cells))
    finishing = _on_joblib(tasks, jobs) if scheduler is None else _on_dask(tasks, scheduler)
    with closing(finishing):
        for cell, score in finishing:
            scores[cell] = score
            if cache:
                cache.put(keys[cell], score)
            progress(len(scores), len(cells))
    return pd.DataFrame(
        cell._asdict() | {"features": tables[cell.data].X.shape[1]} | asdict(scores[cell])
        for cell in cells
    )


def _content(table: Table) -> str:
    return digest(table.X.tolist(), np.asarray(table.y).tolist())


def _compute(task: _Task) -> tuple[Cell, Score]:
    cell = task.cell
    # One thread, so that the order of sums, and so each figure, is the same on any worker.
    with threadpool_limits(1):
        try:
            return cell, score_split(task.X, task.y, cell.method, cell.split, task.protocol)
        except ValueError as error:
            raise ValueError(
                f"{cell.method} on {cell.data}, split {cell.split}: {error}"
            ) from error


def _compute_remotely(task: _Task) -> tuple[Cell, Score]:
    if task.code != code_version():
        raise ValueError(
            "a Dask worker has another version of gsml-sdp or of a library under it; "
            "install the same versions on every machine"
        )
    return _compute(task)


def _on_joblib(tasks: list[_Task], jobs: int) -> Generator[tuple[Cell, Score], None, None]:
    parallel = joblib.Parallel(jobs, return_as="generator_unordered", batch_size=1)
    yield from parallel(map(joblib.delayed(_compute), tasks))


def _on_dask(tasks: list[_Task], address: str) -> Generator[tuple[Cell, Score], None, None]:
    # joblib's own Dask backend returns nothing until the end, too late for the cache.
    try:
        from distributed import Client, as_completed
    except ImportError as error:
        raise ImportError("--scheduler needs Dask: pip install 'gsml-sdp[dask]'") from error
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise OSError(f"cannot reach a Dask scheduler at {address}: {error}") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=6 * _CONNECT_SECONDS)
        except TimeoutError as error:
            raise OSError(f"the Dask scheduler at {address} has no workers") from error
        futures = [client.submit(partial(_compute_remotely, task), pure=False) for task in tasks]
        for future in as_completed(futures, loop=client.loop):
            yield future.result()
