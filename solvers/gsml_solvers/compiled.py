"""How the hot loops are compiled, and when a compiled loop on disk may be used again."""

import hashlib
import inspect
import pickle
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from types import CodeType
from typing import Any

from numba import njit
from numba.core.caching import FunctionCache

# Lets sums vectorise, yet keeps NaN and infinity meaningful.
FAST_MATH = {"reassoc", "contract", "nsz"}


def jit(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Numba's `njit`, without the GIL, and cached on disk wherever a folder can be written."""

    def compile_lazily(function: Callable[..., Any]) -> Any:
        loop = njit(nogil=True, **options)(function)
        with suppress(RuntimeError, OSError):  # a read-only install and no home, or no source
            _source(inspect.getfile(function))  # as it is now, should it be edited later
            loop._cache = _Cache(function)
        return loop

    return compile_lazily


class _Cache(FunctionCache):
    """Numba looks at a loop's own file alone, yet builds its callees and constants into it."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        """An older version's index may name a class that is gone, and is then started again."""
        try:
            return super().load_overload(signature, context)
        except (AttributeError, ImportError):
            return self.flush()

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        parts = b"".join([_source(__file__), *_built_in(self._py_func, set())])
        return super()._index_key(signature, codegen), _version(), hashlib.sha256(parts).digest()


def _built_in(function: Any, seen: set[Any]) -> Iterator[bytes]:
    """The files of a loop and of its callees, and the values of the globals that they read."""
    seen.add(function)
    yield _source(inspect.getfile(function))
    for name in _names(function.__code__):
        value = function.__globals__.get(name)
        if hasattr(value, "py_func"):
            yield from () if value.py_func in seen else _built_in(value.py_func, seen)
        elif not inspect.ismodule(value):
            yield pickle.dumps((value, getattr(value, "_fields", None)))


def _names(code: CodeType) -> list[str]:
    inner = (each for each in code.co_consts if isinstance(each, CodeType))
    return [*code.co_names, *(name for each in inner for name in _names(each))]


@cache
def _source(file: str) -> bytes:
    return Path(file).read_bytes()


@cache
def _version() -> str:
    return " ".join(each.version for each in metadata.distributions(name="gsml-sdp"))
