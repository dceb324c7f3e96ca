"""Ctrl-C at chosen moments, counted in calls of the toolkit's own functions."""

import inspect
import signal
import sys
from contextlib import contextmanager

import numpy as np


@contextmanager
def ctrl_c_at(moment):
    """Send SIGINT at that call, or at the first of that name. Yields the names called before."""
    calls = []

    def count(frame, event, _):
        ours = frame.f_globals.get("__name__", "").startswith("gsml_")
        # Python drops an exception from a generator that is being collected.
        if event == "call" and ours and not frame.f_code.co_flags & inspect.CO_GENERATOR:
            if moment in (len(calls), frame.f_code.co_qualname):
                sys.setprofile(None)
                signal.raise_signal(signal.SIGINT)
            else:
                calls.append(frame.f_code.co_qualname)

    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    sys.setprofile(count)
    try:
        yield calls
    finally:
        sys.setprofile(None)
        left = signal.signal(signal.SIGINT, usual)
    assert left is signal.default_int_handler


def calls_of(task):
    task()  # once to import and compile
    with ctrl_c_at(None) as calls:
        task()
    return calls


def spread(calls, count):
    """Moments evenly over the calls, and evenly over the first calls of each function."""
    firsts = np.sort(np.unique(calls, return_index=True)[1])
    even = np.linspace(0, 1, count)
    picked = [*(even * (len(calls) - 1)), *firsts[(even * (len(firsts) - 1)).astype(int)]]
    return sorted(set(map(int, picked)))
