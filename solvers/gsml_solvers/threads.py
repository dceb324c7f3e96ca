"""Threads for the hot loops.

NumPy and SciPy each bring a BLAS whose idle threads spin, so a solver that alternates between
them and compiled sweeps is slower on two cores than on one. While a solver runs, BLAS is held to
one thread and the work is split here instead, over as many threads as the caller allowed BLAS.
"""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import pairwise
from typing import TypeVar

import numba
import numpy as np
import scipy.linalg  # noqa: F401  (loads SciPy's BLAS before the controller looks for it)
from threadpoolctl import ThreadpoolController

Part = TypeVar("Part")

# Floating-point operations below which using another thread costs more than it saves.
_WORK_PER_THREAD = 2e7


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()


class _Takeover:
    """BLAS limits belong to the process: the first solver in sets them, the last out restores."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.limits = ExitStack()
        self.solvers = 0
        self.threads = 1
        self.pool: ThreadPoolExecutor | None = None


_takeover = _Takeover()


@contextmanager
def solver_threads() -> Iterator[None]:
    """Hand the threads that BLAS may use over to `in_parallel`."""
    with _takeover.lock:
        if not _takeover.solvers:
            # The most of any, since SCS brings a BLAS that is built for one thread.
            blas = _libraries().select(user_api="blas").lib_controllers
            allowed = max((library.num_threads or 1 for library in blas), default=1)
            _takeover.threads = min(allowed, numba.config.NUMBA_NUM_THREADS)
            _takeover.limits.enter_context(_libraries().limit(limits=1, user_api="blas"))
            # One pool for the whole solve: threads started for each call gain much less.
            pool = ThreadPoolExecutor(max(1, _takeover.threads - 1))
            _takeover.pool = _takeover.limits.enter_context(pool)
        _takeover.solvers += 1
    try:
        yield
    finally:
        with _takeover.lock:
            _takeover.solvers -= 1
            if not _takeover.solvers:
                _takeover.limits.close()
                _takeover.threads, _takeover.pool = 1, None


def in_parallel(task: Callable[[slice], Part], count: int, work: float) -> list[Part]:
    """Run `task` on slices that cover range(count), one a thread. `work` is the total in flops."""
    threads = int(min(_takeover.threads, count, work / _WORK_PER_THREAD))
    if threads <= 1:
        return [task(slice(0, count))]
    edges = [count * part // threads for part in range(threads + 1)]
    first, *others = (slice(*ends) for ends in pairwise(edges))
    assert _takeover.pool is not None
    pending = [(rows, _takeover.pool.submit(task, rows)) for rows in others]
    # A part that no worker has begun is done here, so a busy pool cannot cause a deadlock.
    return [task(first), *(task(rows) if job.cancel() else job.result() for rows, job in pending)]


def product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """`left @ right`, with the rows of `left` shared among the threads."""
    work = 2.0 * left.size * right.shape[1]
    if _takeover.threads == 1 or work < 2 * _WORK_PER_THREAD:
        return left @ right
    out = np.empty((len(left), right.shape[1]), np.result_type(left, right))
    in_parallel(lambda rows: np.matmul(left[rows], right, out=out[rows]), len(left), work)
    return out
