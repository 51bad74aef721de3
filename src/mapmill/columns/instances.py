"""Small records such as dataclasses and named tuples, stored field by field, and enums.

Pickling each one on its own would take several times as long.
"""

from __future__ import annotations

import enum
import functools
from collections import deque
from itertools import repeat
from typing import Any

from mapmill.columns.classes import current, token_of
from mapmill.columns.converted import Conversion, Converted

_PICKLING_HOOKS = (
    *("__new__", "__del__", "__slots__", "__reduce__", "__reduce_ex__"),
    *("__getstate__", "__setstate__", "__getnewargs__", "__getnewargs_ex__"),
)
_HEAP_TYPE, _IMMUTABLE_TYPE = 1 << 9, 1 << 8


@functools.lru_cache(maxsize=256)
def is_named_tuple(kind: type) -> bool:
    return kind.__bases__ == (tuple,) and "_fields" in vars(kind) and not kind.__dictoffset__


@functools.lru_cache(maxsize=256)
def is_just_its_dict(kind: type) -> bool:
    """Whether an instance is fully described by its class and its __dict__, with no pickling hooks."""
    return kind.__dictoffset__ != 0 and all(
        base.__flags__ & (_HEAP_TYPE | _IMMUTABLE_TYPE) == _HEAP_TYPE
        and vars(base).keys().isdisjoint(_PICKLING_HOOKS)
        for base in kind.__mro__[:-1]
    )


def _fields_of(value: tuple[Any, ...]) -> tuple[Any, ...]:
    """A named tuple's fields. Its class may override __len__, __iter__ or __getitem__, so skip those."""
    return tuple(tuple.__iter__(value))


def instance_conversion(kind: type) -> Conversion | None:
    if type(kind) is enum.EnumType:
        places = {id(member): place for place, member in enumerate[Any](kind)}
        return Conversion(lambda member: places.get(id(member), NotImplemented))
    if is_named_tuple(kind):
        return Conversion(_fields_of, can_be_key=True)
    return Conversion(vars, is_mutable=True) if is_just_its_dict(kind) else None


class Instances(Converted):
    """Instances of one class.

    Their `states` are tuples for a named tuple, the members' places for an enum, and dicts otherwise.
    """

    def to_list(self) -> list[Any]:
        kind, states = current(token_of(self.of)) or self.of, self.states.to_list()
        if isinstance(kind, enum.EnumType):
            return list(map(list[Any](kind).__getitem__, states))
        kinds = repeat(kind, len(self))
        if is_named_tuple(self.of):
            return list(map(tuple.__new__, kinds, states))
        instances: list[Any] = list(map(object.__new__, kinds))
        deque(map(object.__setattr__, instances, repeat("__dict__"), states), 0)
        return instances
