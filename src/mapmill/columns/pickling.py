"""cloudpickle, corrected where it fails on ordinary Python. Steps and columns both carry users' classes."""

from __future__ import annotations

import enum
import functools
import io
import sys
from collections.abc import Callable
from types import FunctionType
from typing import Any, NamedTuple

import cloudpickle

_CACHED_FUNCTION = type(functools.cache(len))


class Call:
    """Is loaded as function(*arguments), once however often it is referred to."""

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        self._reduced = function, arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return self._reduced


class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, obj: Any) -> Any:
        reduced = _reduce_special(obj) or super().reducer_override(obj)
        # cloudpickle sets a class's __slots__ only after making it, when they no longer count.
        is_by_value = isinstance(obj, type) and isinstance(reduced, tuple) and len(reduced) == 6
        if is_by_value and "__slots__" in vars(obj) and not isinstance(obj, enum.EnumType):
            _, _, bases, namespace, *_ = reduced[1]
            if NamedTuple not in bases:  # It sets them itself.
                namespace["__slots__"] = obj.__slots__
        return reduced


def dumps(value: Any) -> bytes:
    Pickler(file := io.BytesIO()).dump(value)
    return file.getvalue()


def _reduce_special(obj: Any) -> tuple[Any, ...] | None:
    """These would go by a name that a script's functions do not have, or hold locks and weak references."""
    if type(obj) is _CACHED_FUNCTION:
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
    if type(obj) is getattr(sys.modules.get("random"), "SystemRandom", None):  # It has no state to pickle.
        return type(obj), ()
    return None


def _recache(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def _register(dispatcher: Any, registry: dict[type, Any]) -> None:
    for kind, function in registry.items():
        dispatcher.register(kind, function)
