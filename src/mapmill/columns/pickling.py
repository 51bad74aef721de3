"""Pickle columns, which may carry the user's classes by value."""

from __future__ import annotations

import enum
import io
from typing import Any, NamedTuple

import cloudpickle


class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """cloudpickle sets a class's __slots__ only after making it, when they no longer count."""

    def reducer_override(self, obj: Any) -> Any:
        reduced = super().reducer_override(obj)
        is_by_value = isinstance(obj, type) and isinstance(reduced, tuple) and len(reduced) == 6
        if is_by_value and "__slots__" in vars(obj) and not isinstance(obj, enum.EnumType):
            _, _, bases, namespace, *_ = reduced[1]
            if NamedTuple not in bases:  # It sets them itself.
                namespace["__slots__"] = obj.__slots__
        return reduced


def dumps(value: Any) -> bytes:
    Pickler(file := io.BytesIO()).dump(value)
    return file.getvalue()
