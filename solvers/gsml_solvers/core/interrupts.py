"""Ctrl-C, held back until the work can stop with nothing lost.

Raised where it falls, a KeyboardInterrupt can tear a half-made update, and inside a compiled loop
it turns into a SystemError. So the first Ctrl-C only sets a flag. A second is raised at once.
"""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass
class Interruption:
    requested: bool = False
    blocks: int = 0  # the `uninterrupted` ones that are open

    def __call__(self, *signal_and_frame: object) -> None:
        if self.requested:
            raise KeyboardInterrupt
        self.requested = True


@contextmanager
def noting_interrupts() -> Iterator[Interruption]:
    """The caller must act on `requested`, after the block too. Nested blocks share one flag."""
    # Signals reach only the main thread, and a handler that a program has set is its own affair.
    in_main_thread = threading.current_thread() is threading.main_thread()
    handler = signal.getsignal(signal.SIGINT) if in_main_thread else None
    interruption = handler if isinstance(handler, Interruption) else Interruption()
    ours = handler is signal.default_int_handler
    try:
        if ours:
            signal.signal(signal.SIGINT, interruption)
        yield interruption
    except SystemError:
        if not interruption.requested:
            raise
        raise KeyboardInterrupt from None
    finally:
        if ours:
            signal.signal(signal.SIGINT, handler)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Finish the block, and any such block around it, then raise a Ctrl-C that came meanwhile."""
    with noting_interrupts() as interruption:
        interruption.blocks += 1
        try:
            yield
        finally:
            interruption.blocks -= 1
    if interruption.requested and not interruption.blocks:
        raise KeyboardInterrupt
