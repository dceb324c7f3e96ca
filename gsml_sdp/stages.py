"""One clock over the stages of a long job, and a word to the user as each begins."""

import math
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

_SECONDS_BETWEEN_LINES = 5.0  # within one stage


class OutOfTime(Exception):
    """Raised by `checkpoint`, to whoever allowed only a `share_of_time_left`."""


@dataclass
class _Voice:
    """Times here are on the clock of `time.perf_counter`."""

    started: float
    next_line: float
    names_every_stage: bool
    prefix: str
    stage: str = ""

    def say(self, detail: str = "", at_once: bool = False) -> None:
        now = time.perf_counter()
        if self.stage and (at_once or now >= self.next_line):
            line = f"[{now - self.started:5.0f} s] {self.prefix}{self.stage}{detail}"
            print(line, file=sys.stderr, flush=True)
            self.next_line = now + _SECONDS_BETWEEN_LINES


_deadline = ContextVar("deadline", default=math.inf)
_cutoff = ContextVar("cutoff", default=math.inf)  # of the work at hand
_voice: ContextVar[_Voice | None] = ContextVar("voice", default=None)


@contextmanager
def _setting(variable: ContextVar[Any], value: Any) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def time_limited(seconds: float | None) -> Any:
    """A context in which every solve stops by this time from now, or by an earlier limit."""
    limit = math.inf if seconds is None else time.perf_counter() + seconds
    return _setting(_deadline, min(deadline(), limit))


def announced(after: float | None = 0.0, of: str = "") -> Any:
    """A context that names its stages on standard error once it has lasted `after` seconds."""
    now = time.perf_counter()
    voice = None if after is None else _Voice(now, now + after, not after, of and f"{of}: ")
    return _setting(_voice, _voice.get() or voice)


def share_of_time_left(share: float, at_least: float) -> Any:
    """A context in which `checkpoint` raises after this share, or after `at_least` seconds."""
    return _setting(_cutoff, time.perf_counter() + max(share * left(), at_least))


def deadline() -> float:
    return _deadline.get()


def left() -> float:
    return deadline() - time.perf_counter()


def expired(within: float = 0.0) -> bool:
    return left() <= within


def stage(name: str) -> None:
    if voice := _voice.get():
        voice.stage = name
        voice.say(at_once=voice.names_every_stage)


def progress() -> Any:
    """The `progress` for `solve` that tells the gap, if stages are being announced."""
    voice = _voice.get()
    return voice is not None and (lambda record: voice.say(f": gap {record.gap:.1e}"))


def checkpoint() -> None:
    """Called between the blocks of work that has no partial result."""
    if voice := _voice.get():
        voice.say()
    if time.perf_counter() > _cutoff.get():
        raise OutOfTime
