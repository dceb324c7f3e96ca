"""A digest of a user's model, solver or data that changes when its code does.

A pickle names a function and leaves out its body, so an edited solver would keep its old figures.
"""

import copy
import dis
import hashlib
import io
import pickle
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import Field
from functools import cached_property
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

_TOOLKIT = ("gsml_sdp", "gsml_solvers")  # `code_version` covers these
_INSTALLED = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
_BOOKKEEPING = {
    "_abc_impl",
    "__abstractmethods__",
    "__dataclass_fields__",
    "__dataclass_params__",
    "__dict__",
    "__weakref__",
    "__annotations__",
    "__firstlineno__",
    "__slotnames__",
}
# What pickle refuses, with the attributes that stand for it.
_PARTS: dict[type, tuple[str, ...]] = {
    CodeType: ("co_code", "co_consts", "co_names", "co_varnames"),
    Field: ("name",),  # its value is in the instance
    property: ("fget", "fset"),
    cached_property: ("func",),
    classmethod: ("__func__",),
    staticmethod: ("__func__",),
}


def fingerprint(thing: object) -> str | None:
    """None if the thing cannot be described, and so must not be cached."""
    stream = io.BytesIO()
    try:
        _ByContent(stream).dump(thing)
    except Exception:  # a user's object may refuse in any way
        return None
    return hashlib.sha256(stream.getbuffer()).hexdigest()[:32]


class _ByContent(pickle.Pickler):
    def __init__(self, stream: io.BytesIO) -> None:
        super().__init__(stream, protocol=5)
        self.fast = True  # equal values give equal bytes, whether or not they are one object
        self._met: list[object] = []

    def persistent_id(self, thing: Any) -> Any:
        if type(thing) in _PARTS:
            return [getattr(thing, name) for name in _PARTS[type(thing)]]
        if isinstance(thing, set | frozenset):  # their order changes from one process to the next
            return sorted(thing, key=repr)
        if not _pickled_by_name(thing):
            return None
        if any(thing is met for met in self._met):
            return next(place for place, met in enumerate(self._met) if thing is met)
        self._met.append(thing)
        return list(_description(thing))

    def reducer_override(self, thing: Any) -> Any:
        """Leave out what the toolkit's objects have cached, which changes as they are used."""
        cached = [name for name in getattr(thing, "__dict__", ()) if _is_cached(type(thing), name)]
        if not cached:
            return NotImplemented
        fresh = copy.copy(thing)
        for name in cached:
            del vars(fresh)[name]
        return fresh.__reduce_ex__(5)


def _is_cached(owner: type, name: str) -> bool:
    member = getattr(owner, name, None)
    return isinstance(member, cached_property) and member.func.__module__.startswith(_TOOLKIT)


def _pickled_by_name(thing: Any) -> bool:
    if isinstance(thing, FunctionType | type | ModuleType):
        return True
    with suppress(TypeError):  # such as the wrapper of `functools.cache`, or a compiled function
        return callable(thing) and isinstance(thing.__reduce_ex__(5), str)
    return False


def _description(thing: Any) -> Iterator[Any]:
    """Its name; and unless it is installed, its code with every value that the code refers to."""
    home = thing.__name__ if isinstance(thing, ModuleType) else getattr(thing, "__module__", None)
    yield home, getattr(thing, "__qualname__", getattr(thing, "__name__", None))
    if isinstance(thing, FunctionType):  # an installed decorator may hold a user's function
        yield thing.__code__, thing.__defaults__, thing.__kwdefaults__
        yield [cell.cell_contents for cell in thing.__closure__ or ()]
    package = (home or "").partition(".")[0]
    if package in (*_TOOLKIT, *sys.builtin_module_names) or isinstance(thing, np.ufunc):
        return
    file = getattr(sys.modules.get(home or ""), "__file__", None) or ""
    if home != "__main__" and file.startswith(_INSTALLED):
        yield str(getattr(sys.modules.get(package), "__version__", "")), Path(file).stat().st_mtime
    elif isinstance(thing, FunctionType):
        codes = list(_nested(thing.__code__))
        used = sorted({name for code in codes for name in code.co_names} & thing.__globals__.keys())
        yield [(name, thing.__globals__[name]) for name in used], vars(thing)
        yield [module for code in codes for module in _imported(code, thing.__globals__)]
    elif isinstance(thing, type):
        yield thing.__bases__, {k: v for k, v in vars(thing).items() if k not in _BOOKKEEPING}
    elif isinstance(thing, ModuleType):
        yield {name: value for name, value in vars(thing).items() if not name.startswith("__")}
    else:  # a wrapper holds its function, and a compiled function has only its file
        yield getattr(thing, "__wrapped__", None) or Path(file).read_bytes()


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _imported(code: CodeType, scope: dict[str, Any]) -> Iterator[ModuleType]:
    """The modules of the import statements in a function's body."""
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for level, names, step in zip(steps, steps[1:], steps[2:], strict=False):
        if step.opname == "IMPORT_NAME":
            yield __import__(step.argval, scope, None, names.argval, level.argval)
