"""How the hot loops are compiled."""

from collections.abc import Callable
from typing import Any

from numba import njit

# Lets sums vectorise, yet keeps NaN and infinity meaningful.
FAST_MATH = {"reassoc", "contract", "nsz"}


def jit(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Numba's `njit`, without the GIL, and cached on disk wherever a folder can be written."""

    def compile_lazily(function: Callable[..., Any]) -> Any:
        try:
            return njit(cache=True, nogil=True, **options)(function)
        except RuntimeError:  # a read-only install, and no home
            return njit(nogil=True, **options)(function)

    return compile_lazily
