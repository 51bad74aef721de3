"""Columns of tuples, dicts and lists."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Sequence
from itertools import pairwise, repeat
from typing import Any, Generic, Self, TypeVar, cast

import numpy as np

from mapmill.columns.base import Column, Numbers, narrowed, offsets_of, own, row_numbers
from mapmill.columns.ops.copying import expand_ranges, repeat_rows, take_spans, total_length
from mapmill.kernels.kernel import I64

Items = TypeVar("Items", bound=Column, covariant=True)
_WIDEST_DISPLAY = 64


def tuple_field_names(count: int) -> list[str]:
    """Arrow has no tuples, so a tuple becomes a struct whose fields are named 0, 1 and so on."""
    return [str(i) for i in range(count)]


def spans_at(starts: I64, ends: I64, rows: I64) -> tuple[I64, I64, int]:
    """The starts and the ends of these rows, and their total length."""
    rows = row_numbers(rows)
    taken_starts, taken_ends = np.empty(len(rows), np.int64), np.empty(len(rows), np.int64)
    if (total := take_spans(starts, ends, rows, taken_starts, taken_ends)) < 0:
        raise IndexError(f"a row number is out of bounds for {len(starts)} rows")
    return taken_starts, taken_ends, total


class Tuples(Column):
    """Tuples of one length, as a column for each field."""

    def __init__(self, *fields: Column) -> None:
        if len(set(map(len, fields))) != 1:
            raise ValueError("Tuples needs one or more columns of the same length")
        self.fields: tuple[Any, ...] = fields

    def __len__(self) -> int:
        return len(self.fields[0])

    @property
    def kind(self) -> object:
        return tuple(field.kind for field in self.fields)

    def take(self, rows: I64) -> Self:
        return type(self)(*(field.take(rows) for field in self.fields))

    def slice(self, start: int, stop: int) -> Self:
        return type(self)(*(field.slice(start, stop) for field in self.fields))

    def pack(self) -> Self:
        return type(self)(*(field.pack() for field in self.fields))

    def value_at(self, row: int) -> tuple[Any, ...]:
        return tuple([field.value_at(row) for field in self.fields])

    def to_list(self) -> list[tuple[Any, ...]]:
        return list(zip(*(field.to_list() for field in self.fields)))

    def to_arrow(self) -> Any:
        return Dicts(tuple_field_names(len(self.fields)), self).to_arrow()

    def sizes(self) -> I64:
        sizes: I64 = functools.reduce(np.add, (field.sizes() for field in self.fields))
        return sizes

    def bytes_before(self, rows: I64) -> I64:
        before: I64 = functools.reduce(np.add, (field.bytes_before(rows) for field in self.fields))
        return before

    @property
    def nbytes(self) -> int:
        return sum(field.nbytes for field in self.fields)

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        return cls(*(fields[0].concat(fields) for fields in zip(*(part.fields for part in parts))))


@functools.cache
def _dict_builder(width: int) -> Callable[..., list[dict[str, Any]]]:
    """A function of rows and names that makes dicts with a display, at three times the speed of `dict`."""
    names, values = ([f"{letter}{field}" for field in range(width)] for letter in "nv")
    display = ", ".join(map("{}: {}".format, names, values))
    builder: Callable[..., list[dict[str, Any]]] = eval(
        f"lambda rows, {', '.join(names)}: [{{{display}}} for {', '.join(values)}, in rows]"
    )
    return builder


class Dicts(Column):
    """Dicts that all have the keys `names`, stored as one column for each key."""

    def __init__(self, names: Sequence[str], rows: Tuples) -> None:
        if len(set(names)) != len(rows.fields):
            raise ValueError("Dicts needs a different name for each field")
        self.names, self.rows = tuple(names), rows

    def __len__(self) -> int:
        return len(self.rows)

    def field(self, name: str) -> Any:
        return self.rows.fields[self.names.index(name)]

    @property
    def kind(self) -> object:
        return {self.names: self.rows.kind}

    def take(self, rows: I64) -> Self:
        return type(self)(self.names, self.rows.take(rows))

    def slice(self, start: int, stop: int) -> Self:
        return type(self)(self.names, self.rows.slice(start, stop))

    def pack(self) -> Self:
        return type(self)(self.names, self.rows.pack())

    def to_list(self) -> list[dict[str, Any]]:
        fields = [field.to_list() for field in self.rows.fields]
        if len(fields) > _WIDEST_DISPLAY:
            return list(map(dict, map(zip, repeat(self.names), zip(*fields))))
        # Attributes are found sooner in an instance's dict if their names are interned.
        return _dict_builder(len(fields))(zip(*fields), *map(sys.intern, self.names))

    def to_arrow(self) -> Any:
        import pyarrow as pa

        return pa.StructArray.from_arrays([field.to_arrow() for field in self.rows.fields], self.names)

    def sizes(self) -> I64:
        return self.rows.sizes()

    def bytes_before(self, rows: I64) -> I64:
        return self.rows.bytes_before(rows)

    @property
    def nbytes(self) -> int:
        return self.rows.nbytes

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        return cls(parts[0].names, Tuples.concat([part.rows for part in parts]))


class Lists(Column, Generic[Items]):
    """Row i is items[offsets[i]:offsets[i + 1]]. The offsets run from 0 to len(items)."""

    def __init__(self, offsets: I64, items: Items) -> None:
        if offsets[0] != 0 or offsets[-1] != len(items) or (offsets[1:] < offsets[:-1]).any():
            raise ValueError("the offsets of Lists must rise from 0 to the number of items")
        self.offsets, self.items = offsets, items

    @classmethod
    def unchecked(cls, offsets: I64, items: Column) -> Self:
        """The constructor without its check, for offsets that a kernel found or that were checked before."""
        lists: Any = cls.__new__(cls)
        lists.offsets, lists.items = offsets, items
        return cast(Self, lists)

    @staticmethod
    def from_lengths(lengths: I64, items: Column) -> Lists[Any]:
        return Lists(offsets_of(lengths), items)

    @staticmethod
    def singles(items: Column) -> Lists[Any]:
        """Each item in a list of its own."""
        return Lists.unchecked(np.arange(len(items) + 1), items)

    @staticmethod
    def from_ranges(items: Column, starts: I64, ends: I64) -> Lists[Any]:
        """Row i is items[starts[i]:ends[i]]. Ranges may overlap; none may end before it starts."""
        if (ends < starts).any():
            raise ValueError("a range ends before it starts")
        return Lists._gathered(items, starts, ends, total_length(starts, ends))

    @staticmethod
    def _gathered(items: Column, starts: I64, ends: I64, total: int) -> Lists[Any]:
        positions, offsets = np.empty(total, np.int64), np.empty(len(starts) + 1, np.int64)
        expand_ranges(starts, ends, positions, offsets)
        return Lists.unchecked(offsets, items.take(positions))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_lengths, (narrowed(self.lengths()), self.items)

    @property
    def kind(self) -> object:
        return [self.items.kind]

    def lengths(self) -> I64:
        return np.diff(self.offsets)

    def parents(self) -> I64:
        """For each item, the row that holds it."""
        parents = np.zeros(len(self.items) + 1, np.int64)
        repeat_rows(self.offsets, parents)
        return parents[:-1]

    def filter_items(self, keep: Any) -> Self:
        """The same rows, with only the items for which `keep` is true."""
        kept = np.flatnonzero(keep)
        return type(self)(np.searchsorted(kept, self.offsets), self.items.take(kept))

    def take(self, rows: I64) -> Self:
        offsets = np.ascontiguousarray(self.offsets, np.int64)
        taken = self._gathered(self.items, *spans_at(offsets[:-1], offsets[1:], rows))
        return self.unchecked(taken.offsets, taken.items)

    def slice(self, start: int, stop: int) -> Self:
        first, last = int(self.offsets[start]), int(self.offsets[stop])
        return self.unchecked(self.offsets[start : stop + 1] - first, self.items.slice(first, last))

    def pack(self) -> Self:
        return self.unchecked(own(self.offsets), self.items.pack())

    def to_list(self) -> list[list[Any]]:
        items = self.items.to_list()
        return [items[start:stop] for start, stop in pairwise(self.offsets.tolist())]

    def to_arrow(self) -> Any:
        import pyarrow as pa

        return pa.LargeListArray.from_arrays(Numbers(self.offsets).to_arrow(), self.items.to_arrow())

    def sizes(self) -> I64:
        return np.diff(self.items.bytes_before(self.offsets)) + 8

    def bytes_before(self, rows: I64) -> I64:
        return self.items.bytes_before(self.offsets.take(rows)) + 8 * rows

    @property
    def nbytes(self) -> int:
        return self.items.nbytes + 8 * len(self)

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        items = [part.items for part in parts]
        return cls.unchecked(cls.concat_offsets(parts), items[0].concat(items))

    @staticmethod
    def concat_offsets(parts: Sequence[Lists[Any]]) -> I64:
        bases = np.cumsum([0, *(len(part.items) for part in parts)])
        return np.concatenate([*(part.offsets[:-1] + base for part, base in zip(parts, bases)), bases[-1:]])
