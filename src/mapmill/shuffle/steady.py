"""Gather pairs for a user's combiner.

Invariant: a sum of floats shows where it was cut. So from the first value that may be a float, groups
are handed on at fixed points, whatever the memory budget.
"""

from __future__ import annotations

from collections.abc import Callable

from mapmill.columns import Column, Lists, Nulls, Strings, Tuples
from mapmill.shuffle.buffer import GroupBuffer
from mapmill.shuffle.ordering import Ordering
from mapmill.shuffle.runs import Block

# What the smallest budget has room for. The count decides unless pairs are large.
PAIRS, _BYTES = 1 << 17, 8 << 20


def _is_exact(values: Column) -> bool:
    if isinstance(values, Tuples):
        return all(map(_is_exact, values.fields))
    if isinstance(values, Lists):
        return _is_exact(values.items)
    return isinstance(values, Strings | Nulls) or values.kind in (int, bool)


class SteadyBuffer:
    def __init__(self, full: Callable[[Block], None], limit: int, ordering: Ordering, sorts: bool) -> None:
        self._buffer = GroupBuffer(full, limit, ordering, sorts=sorts)
        self._fixed = GroupBuffer(full, _BYTES, ordering, sorts=sorts)
        self._room = PAIRS

    def add(self, keys: Column, values: Column) -> None:
        if self._buffer is not self._fixed:
            if _is_exact(values):
                self._buffer.add(keys, values)
                return
            self._buffer.flush()
            self._buffer = self._fixed
        while len(keys) >= self._room:
            self._buffer.add(keys[: self._room], values[: self._room])
            self._buffer.flush()
            keys, values, self._room = keys[self._room :], values[self._room :], PAIRS
        if len(keys):
            self._buffer.add(keys, values)
            self._room -= len(keys)

    def flush(self) -> None:
        self._buffer.flush()
