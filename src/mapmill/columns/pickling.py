"""cloudpickle, corrected where it fails on ordinary Python.

Everything that may hold a user's class or function is pickled through this module, whether it is a step, a
column or a task's result.
"""

from __future__ import annotations

import ast
import enum
import functools
import importlib
import io
import itertools
import os
import sys
from collections.abc import Callable
from types import FunctionType, MethodType
from typing import Any

import cloudpickle

from mapmill.columns import reduce_tuples
from mapmill.columns.base import Column

_CACHED_FUNCTION = type(functools.cache(len))


class Call:
    """Unpickles as the result of function(*arguments). All references to one Call share that result."""

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        self._reduced = function, arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return self._reduced


class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, obj: Any) -> Any:
        if type(obj) is MethodType and isinstance(obj.__self__, type) and issubclass(obj.__self__, Column):
            return getattr, (obj.__self__, obj.__name__)  # cloudpickle would put its code into every block.
        reduced = reduce_special(obj) or super().reducer_override(obj)
        if isinstance(obj, enum.EnumType) and reduce_tuples.is_by_value(obj, reduced):
            return reduce_tuples.with_aliases(obj, reduced)
        if isinstance(obj, type) and reduce_tuples.is_by_value(obj, reduced):
            return reduce_tuples.with_slots(obj, reduced)
        return reduced


def dumps(value: Any) -> bytes:
    Pickler(file := io.BytesIO()).dump(value)
    return file.getvalue()


def reduce_special(obj: Any) -> tuple[Any, ...] | None:
    """Take apart the standard library's objects that neither pickle nor cloudpickle can handle.

    The wrappers from functools hold locks or weak references, or are pickled by a name that another process
    cannot find in a script. Returns None for any other object.
    """
    if type(obj) is _CACHED_FUNCTION and not _is_standard(obj):
        return _recache, (obj.__wrapped__, obj.cache_parameters())
    if type(obj) is functools.cached_property:
        return functools.cached_property, (obj.func,), {"attrname": obj.attrname}
    if type(obj) is FunctionType and obj.__globals__ is vars(functools) and hasattr(obj, "registry"):
        return (
            functools.singledispatch,
            (vars(obj)["__wrapped__"],),
            dict(vars(obj)["registry"]),
            None,
            None,
            _register,
        )
    # After `from sys import stdout`, a step holds the stream that a running job has replaced or wrapped.
    if type(obj) is io.TextIOWrapper and obj in (sys.__stdout__, getattr(sys.stdout, "stdout", None)):
        return getattr, (Call(importlib.import_module, "sys"), "stdout")
    if type(obj) is getattr(sys.modules.get("random"), "SystemRandom", None):  # It has no state to pickle.
        return type(obj), ()
    if type(obj) is itertools.count and sys.version_info >= (3, 14):  # Only its repr shows its state.
        return itertools.count, ast.literal_eval(f"({repr(obj).removeprefix('count(')[:-1]},)")
    return None


def _is_standard(cached: Any) -> bool:
    """One such as `urlsplit` is pickled by its name, so that the compiler still knows it in a copy."""
    module = sys.modules.get(getattr(cached, "__module__", ""))
    return (
        module is not None
        and module.__name__.partition(".")[0] in sys.stdlib_module_names
        and getattr(module, "__file__", "").startswith(os.path.dirname(ast.__file__))
        and getattr(module, getattr(cached, "__name__", ""), None) is cached
    )


def _recache(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def _register(dispatcher: Any, registry: dict[type, Any]) -> None:
    for kind, function in registry.items():
        dispatcher.register(kind, function)
