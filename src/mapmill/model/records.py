"""Frozen dataclasses that are quick to define.

`dataclass(frozen=True)` compiles six methods for each class, and for all of ours that takes a fifth of a
small job's time. A record has only its own `__init__`, and it is mypy that refuses changes to its fields.
"""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from typing import Any, TypeVar, dataclass_transform

T = TypeVar("T")


def _compared(self: Any) -> tuple[Any, ...]:
    return tuple(getattr(self, each.name) for each in fields(self) if each.compare)


def _equal(self: Any, other: Any) -> Any:
    return _compared(self) == _compared(other) if type(other) is type(self) else NotImplemented


def _hash(self: Any) -> int:
    return hash(_compared(self))


def _repr(self: Any) -> str:
    shown = (f"{each.name}={getattr(self, each.name)!r}" for each in fields(self) if each.repr)
    return f"{type(self).__qualname__}({', '.join(shown)})"


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def record(kind: type[T]) -> type[T]:
    for name, method in ("__eq__", _equal), ("__hash__", _hash), ("__repr__", _repr):
        if name not in vars(kind):
            setattr(kind, name, method)
    return dataclass(kind, repr=False, eq=False)
