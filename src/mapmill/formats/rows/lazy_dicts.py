"""Records whose fields are decoded only when they are asked for. Most jobs use a few of a table's columns."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from mapmill.columns import Column, Dicts, Tuples
from mapmill.kernels.kernel import I64


class LazyDicts(Dicts):
    """Dicts that call `decode(name)` when a field is first used."""

    def __init__(self, names: Sequence[str], length: int, decode: Callable[[str], Column]) -> None:
        self.names, self._length, self._decode = tuple(names), length, decode
        self._fields: dict[str, Column] = {}

    def __len__(self) -> int:
        return self._length

    @functools.cached_property
    def _known_names(self) -> frozenset[str]:
        return frozenset(self.names)

    def field(self, name: str) -> Any:
        if name not in self._fields:
            if name not in self._known_names:
                raise ValueError(f"there is no field {name!r}")
            self._fields[name] = self._decode(name)
        return self._fields[name]

    @property
    def rows(self) -> Tuples:  # type: ignore[override]
        return Tuples(*map(self.field, self.names))

    def take(self, rows: I64) -> Any:
        return LazyDicts(self.names, len(rows), lambda name: self.field(name).take(rows))

    def slice(self, start: int, stop: int) -> Any:
        return LazyDicts(self.names, stop - start, lambda name: self.field(name).slice(start, stop))

    def pack(self) -> Any:
        return Dicts(self.names, self.rows.pack())

    def __reduce__(self) -> tuple[Any, ...]:
        return Dicts, (self.names, self.rows)

    @classmethod
    def concat(cls, parts: Sequence[Dicts]) -> Any:
        return Dicts.concat(parts)
