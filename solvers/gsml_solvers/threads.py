"""Threads for the hot loops.

NumPy and SciPy each bring a BLAS whose idle threads spin, so a solver that alternates between
them and compiled sweeps is slower on two cores than on one. While a solver runs, BLAS is held to
one thread and the work is split here instead, over as many threads as the caller allowed BLAS.
"""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import TypeVar

import numpy as np
import scipy.linalg  # noqa: F401  (loads SciPy's BLAS before the controller looks for it)
from threadpoolctl import ThreadpoolController

Part = TypeVar("Part")

# Floating-point operations below which using another thread costs more than it saves.
_WORK_PER_THREAD = 6e6
_STRIP_ROWS = 64  # the fewest with which BLAS is near its peak

# Held while BLAS's limit is changed, and around the calls of other libraries that save, change and
# restore that limit or the warning filters. Two such calls that overlap leave the change behind.
one_at_a_time = threading.RLock()


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()


@dataclass
class _Takeover:
    """What concurrent solvers share, since BLAS's limit belongs to the process."""

    threads: int = 1
    pool: ThreadPoolExecutor | None = None  # threads started for each call would gain much less


_takeover = _Takeover()


@contextmanager
def solver_threads() -> Iterator[None]:
    """Hand the threads that BLAS may use over to `in_parallel`."""
    undo = ExitStack()
    try:
        with one_at_a_time:
            if _takeover.pool is None:
                undo.enter_context(_holding_blas())
        yield
    finally:
        with one_at_a_time:
            undo.close()


@contextmanager
def _holding_blas() -> Iterator[None]:
    """The thread that limits BLAS restores it, as threadpoolctl would ignore any other.

    Solvers that outlast this one leave the splitting to BLAS. They may have work in the pool, so
    it is not shut down: its threads end once nothing refers to it.
    """
    try:
        _takeover.threads = _allowed_threads()
        _takeover.pool = ThreadPoolExecutor(max(1, _cores() - 1))
        with _libraries().limit(limits=1, user_api="blas"):
            yield
    finally:
        _takeover.threads, _takeover.pool = 1, None


def _allowed_threads() -> int:
    """What the caller allows BLAS. Where none is seen, as with Apple's, OMP_NUM_THREADS says."""
    if blas := _libraries().select(user_api="blas").lib_controllers:
        # The most of any, since SCS brings a BLAS that is built for one thread.
        allowed = max(library.num_threads or 1 for library in blas)
    else:
        asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
        allowed = int(asked) if asked.isdecimal() else 0
    return min(allowed or _cores(), _cores())


def _cores() -> int:
    import numba  # here, so that a model can be served without it

    return numba.config.NUMBA_NUM_THREADS


def in_parallel(task: Callable[[slice], Part], count: int, work: float) -> list[Part]:
    """Run `task` on slices that cover range(count), one a thread. `work` is the total in flops."""
    pool, threads = _takeover.pool, int(min(_takeover.threads, count, work / _WORK_PER_THREAD))
    if pool is None or threads <= 1:
        return [task(slice(0, count))]
    edges = [count * part // threads for part in range(threads + 1)]
    first, *others = (slice(*ends) for ends in pairwise(edges))
    pending = [(rows, pool.submit(task, rows)) for rows in others]
    # A part that no worker has begun is done here, so a busy pool cannot cause a deadlock.
    return [task(first), *(task(rows) if job.cancel() else job.result() for rows, job in pending)]


def product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """`left @ right`, with the longer side of the answer shared among the threads."""
    work = 2.0 * left.size * right.shape[1]
    if _takeover.threads == 1 or work < 2 * _WORK_PER_THREAD or not isinstance(left, np.ndarray):
        return left @ right
    out = np.empty((len(left), right.shape[1]), np.result_type(left, right))
    tall, other, written = (left, right, out) if len(out) > len(out.T) else (right.T, left.T, out.T)
    in_parallel(lambda rows: np.matmul(tall[rows], other, out=written[rows]), len(tall), work)
    return out


def symmetric_product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """`left @ right` where that is symmetric, by strips of its upper triangle."""
    size = len(left)
    out = np.empty((size, size), np.result_type(left, right))
    strips = max(1, min(8, size // _STRIP_ROWS))
    edges = list(pairwise(size * strip // strips for strip in range(strips + 1)))
    # Long and short strips take turns, so that each thread gets its share of both.
    edges = [edges[strip // 2 if strip % 2 else -1 - strip // 2] for strip in range(strips)]

    def fill(part: slice) -> None:
        for start, stop in edges[part]:
            strip = left[start:stop] @ right[:, start:]
            square = strip[:, : stop - start]
            square[:] = (square + square.T) / 2
            out[start:stop, start:], out[start:, start:stop] = strip, strip.T

    in_parallel(fill, strips, float(left.size * size))
    return out
