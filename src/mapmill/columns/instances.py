"""Small records of plain fields, such as dataclasses and named tuples, stored field by field.

Pickling each one on its own would take several times as long.
"""

from __future__ import annotations

import functools
from collections import deque
from collections.abc import Sequence
from itertools import repeat
from typing import Any, Self

from mapmill.columns.base import Column
from mapmill.columns.classes import current, token_of
from mapmill.kernels.kernel import I64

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


class Instances(Column):
    """Instances of one class. `states` is Tuples for a named tuple, and Dicts otherwise."""

    def __init__(self, of: type, states: Column) -> None:
        self.of, self.states = of, states

    def __len__(self) -> int:
        return len(self.states)

    @property
    def kind(self) -> object:
        return {token_of(self.of): self.states.kind}

    def take(self, rows: I64) -> Self:
        return type(self)(self.of, self.states.take(rows))

    def slice(self, start: int, stop: int) -> Self:
        return type(self)(self.of, self.states.slice(start, stop))

    def pack(self) -> Self:
        return type(self)(self.of, self.states.pack())

    def to_list(self) -> list[Any]:
        kinds, states = repeat(current(token_of(self.of)) or self.of, len(self)), self.states.to_list()
        if is_named_tuple(self.of):
            return list(map(tuple.__new__, kinds, states))
        instances: list[Any] = list(map(object.__new__, kinds))
        deque(map(object.__setattr__, instances, repeat("__dict__"), states), 0)
        return instances

    def sizes(self) -> I64:
        return self.states.sizes()

    @property
    def nbytes(self) -> int:
        return self.states.nbytes

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        states = [part.states for part in parts]
        return cls(parts[0].of, states[0].concat(states))
