"""The warnings that a solve can give, and a way to hold them back that is safe in threads."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class ConvergenceWarning(UserWarning):
    """A solver stopped before its certified gap reached the tolerance."""


class ZeroMetricWarning(UserWarning):
    """The optimum is W = 0, under which all distances vanish."""


_held_back: ContextVar[tuple[type[Warning], ...]] = ContextVar("held_back", default=())


@contextmanager
def quietly(*categories: type[Warning]) -> Iterator[None]:
    """Skip these calls of `warn`, in this thread alone. Warning filters belong to the process."""
    token = _held_back.set((*_held_back.get(), *categories))
    try:
        yield
    finally:
        _held_back.reset(token)


def warn(message: str, category: type[Warning] = UserWarning, stacklevel: int = 1) -> None:
    if not issubclass(category, _held_back.get()):
        warnings.warn(message, category, stacklevel=stacklevel + 1)
