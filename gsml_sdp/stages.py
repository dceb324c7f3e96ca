"""One clock over the stages of a long job, and a word to the user as each begins."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class OutOfTime(Exception):
    """Raised by `checkpoint`, and caught by whoever asked to be `stopping_at` a time."""


_deadline: ContextVar[float] = ContextVar("deadline", default=float("inf"))


@contextmanager
def stopping_at(deadline: float) -> Iterator[None]:
    """Let `checkpoint` raise from this time on the clock of `time.perf_counter`."""
    token = _deadline.set(deadline)
    try:
        yield
    finally:
        _deadline.reset(token)


def checkpoint() -> None:
    """Called between the blocks of work that has no partial result."""
    if time.perf_counter() > _deadline.get():
        raise OutOfTime
