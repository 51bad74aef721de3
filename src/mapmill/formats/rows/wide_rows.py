"""Rows with very many fields, held row by row.

A column for each field costs about a kilobyte, and some microseconds in every operation. With thousands
of fields a batch has few rows, and that cost would be many times the data's own.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence, Sized
from typing import Any, Self

import numpy as np

from mapmill.columns import Column, Dicts, Lists, Tuples, column, concat
from mapmill.kernels.kernel import I64

MOST_COLUMNS = 256


def is_wide(fields: Sized) -> bool:
    return len(fields) > MOST_COLUMNS


class _Fields(Sequence[Any]):
    """Makes a field's column when it is asked for."""

    def __init__(self, cells: Column, width: int) -> None:
        self._cells, self._width = cells, width

    def __len__(self) -> int:
        return self._width

    def __getitem__(self, index: Any) -> Any:
        chosen = range(self._width)[index]
        if isinstance(chosen, range):
            return tuple(map(self.__getitem__, chosen))
        return self._cells.take(np.arange(chosen, len(self._cells), self._width))


class WideTuples(Tuples):
    """Tuples stored row by row: `cells` has the first row's fields, then the second's, and so on."""

    def __init__(self, cells: Column, width: int) -> None:
        self.cells, self.width = cells, width
        self.fields: Any = _Fields(cells, width)

    def __len__(self) -> int:
        return len(self.cells) // self.width

    def __reduce__(self) -> tuple[Any, ...]:
        return WideTuples, (self.cells, self.width)

    @property
    def kind(self) -> object:
        return {self.width: self.cells.kind}

    def bytes_before(self, rows: I64) -> I64:
        return self.cells.bytes_before(rows * self.width)

    def as_lists(self) -> Lists[Any]:
        return Lists.unchecked(np.arange(len(self) + 1) * self.width, self.cells)

    def take(self, rows: I64) -> Self:
        return type(self)(self.as_lists().take(rows).items, self.width)

    def slice(self, start: int, stop: int) -> Self:
        return type(self)(self.cells.slice(start * self.width, stop * self.width), self.width)

    def pack(self) -> Self:
        return type(self)(self.cells.pack(), self.width)

    value_at = Column.value_at

    def to_list(self) -> list[tuple[Any, ...]]:
        return list(zip(*[iter(self.cells)] * self.width))

    def sizes(self) -> I64:
        sizes: I64 = self.cells.sizes().reshape(-1, self.width).sum(axis=1)
        return sizes

    @property
    def nbytes(self) -> int:
        return self.cells.nbytes

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        cells = [part.cells for part in parts]
        return cls(cells[0].concat(cells), parts[0].width)


class WideDicts(Dicts):
    """Dicts whose `rows` are WideTuples."""

    rows: WideTuples

    def __init__(self, names: Sequence[str], rows: WideTuples) -> None:
        self.names, self.rows = _shared(tuple(names)), rows

    def __reduce__(self) -> tuple[Any, ...]:
        return WideDicts, (self.names, self.rows)

    def with_constants(self, added: Mapping[str, Any]) -> WideDicts:
        """Append fields that have the same value in every row."""
        cells = self.rows.cells
        own = np.arange(len(cells)).reshape(len(self), -1)
        constants = np.tile(np.arange(len(added)) + len(cells), (len(self), 1))
        joined = concat([cells, column(list(added.values()))]).take(np.hstack([own, constants]).ravel())
        return WideDicts([*self.names, *added], WideTuples(joined, len(self.names) + len(added)))

    @classmethod
    def concat(cls, parts: Sequence[Any]) -> Self:
        return cls(parts[0].names, WideTuples.concat([part.rows for part in parts]))


@functools.lru_cache(maxsize=4)
def _shared(names: tuple[str, ...]) -> tuple[str, ...]:
    """Intern the names, so that all loaded blocks of a sorted run share one copy of them."""
    return names
