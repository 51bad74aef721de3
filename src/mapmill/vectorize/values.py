"""Columns that live only while a program runs, and the ways between them and the engine's."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain
from operator import itemgetter
from typing import Any, Self, TypeVar

import numpy as np

from mapmill.columns import (
    Bytes,
    Column,
    Dicts,
    Lists,
    Nulls,
    Numbers,
    Objects,
    Strings,
    Text,
    Tuples,
    distinct,
)
from mapmill.columns.base import offsets_of, replacing
from mapmill.columns.building import from_list
from mapmill.columns.converted import Converted
from mapmill.columns.instances import Instances
from mapmill.columns.mixed import Mixed
from mapmill.kernels.kernel import I64
from mapmill.vectorize.meanings import MOST_ITEMS, TooLargeError, UnsettledError
from mapmill.vectorize.outside import holds_something_twice, is_plain
from mapmill.vectorize.records import field_names

Spans = TypeVar("Spans", bound=Column)
_MOST_BYTES = 16 << 20
_SCALARS = {str, int, float, bool}


class _Transient(Column):
    def slice(self, start: int, stop: int) -> Self:
        return self.take(np.arange(start, stop))

    def pack(self) -> Self:
        return self

    def sizes(self) -> I64:
        return np.full(len(self), 8)

    @property
    def nbytes(self) -> int:
        return 8 * len(self)

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        raise TypeError("use merged()")


class Same(_Transient):
    """One Python value in every row."""

    def __init__(self, value: Any, length: int) -> None:
        self.value, self._length = value, length

    def __len__(self) -> int:
        return self._length

    def take(self, rows: I64) -> Self:
        return type(self)(self.value, len(rows))

    def to_list(self) -> list[Any]:
        return [self.value] * self._length


class Coded(_Transient):
    """Row i is the Python object values[codes[i]]."""

    def __init__(self, values: list[Any], codes: I64 | None = None) -> None:
        self.values, self.codes = values, np.arange(len(values)) if codes is None else codes

    def __len__(self) -> int:
        return len(self.codes)

    def take(self, rows: I64) -> Self:
        return type(self)(self.values, self.codes.take(rows))

    def to_list(self) -> list[Any]:
        return list(map(self.values.__getitem__, self.codes.tolist()))

    def compact(self) -> Coded:
        """Without the values that no row has any more."""
        used = np.zeros(len(self.values), np.bool_)
        used[self.codes] = True
        if used.all():
            return self
        return Coded(
            Coded(self.values, np.flatnonzero(used)).to_list(), (np.cumsum(used) - 1).take(self.codes)
        )


class Ranges(_Transient):
    """Row i is the list items[starts[i]:ends[i]], so taking rows or slices copies no item."""

    #: The rows' bounds, if they are known to lie back to back.
    _offsets: I64 | None = None

    def __init__(self, items: Column, starts: I64, ends: I64) -> None:
        self.items, self.starts, self.ends = items, starts, ends

    @classmethod
    def of(cls, offsets: I64, items: Column) -> Self:
        ranges = cls(items, offsets[:-1], offsets[1:])
        ranges._offsets = offsets
        return ranges

    @classmethod
    def of_lengths(cls, lengths: I64, items: Column) -> Self:
        return cls.of(offsets_of(lengths), items)

    def __len__(self) -> int:
        return len(self.starts)

    def lengths(self) -> I64:
        return self.ends - self.starts

    def take(self, rows: I64) -> Self:
        return type(self)(self.items, self.starts.take(rows), self.ends.take(rows))

    def flat(self) -> Lists[Any]:
        if self._offsets is not None and (self._offsets[0], self._offsets[-1]) == (0, len(self.items)):
            return Lists.unchecked(self._offsets, self.items)
        if len(self) and np.array_equal(self.starts[1:], self.ends[:-1]):
            first, last = int(self.starts[0]), int(self.ends[-1])
            whole = last - first == len(self.items)
            return Lists(
                np.append(self.starts, last) - first, self.items if whole else self.items.slice(first, last)
            )
        check_items(self.lengths())
        return Lists.from_ranges(self.items, self.starts, self.ends)

    def to_list(self) -> list[Any]:
        return within_bounds(self.flat()).to_list()

    @property
    def nbytes(self) -> int:
        return 8 * int(self.lengths().sum())


class Sets(_Transient):
    """Row i is set(lists[i]). Python builds it only if its order or type could show."""

    def __init__(self, lists: Ranges) -> None:
        self.lists = lists

    def __len__(self) -> int:
        return len(self.lists)

    def take(self, rows: I64) -> Self:
        return type(self)(self.lists.take(rows))

    def to_list(self) -> list[Any]:
        return list(map(set, self.lists.to_list()))

    @property
    def nbytes(self) -> int:
        return self.lists.nbytes


class Matches(_Transient):
    """Row i is pattern.method(text[i]). `spans` has the bounds of each group, or -1, also if unsettled."""

    def __init__(self, pattern: Any, method: str, text: Text, spans: I64, unsettled: Any) -> None:
        self.pattern, self.method, self.text = pattern, method, text
        self.spans, self.unsettled = spans, unsettled

    def __len__(self) -> int:
        return len(self.text)

    def take(self, rows: I64) -> Self:
        taken = self.text.take(rows), self.spans.take(rows, axis=1), self.unsettled.take(rows)
        return type(self)(self.pattern, self.method, *taken)

    def to_list(self) -> list[Any]:
        return list(map(getattr(self.pattern, self.method), self.text.to_list()))

    @property
    def nbytes(self) -> int:
        return self.text.nbytes


def check_items(lengths: I64) -> None:
    if lengths.sum(dtype=np.float64) > MOST_ITEMS:
        raise TooLargeError


def within_bounds(values: Spans) -> Spans:
    """For spans that are about to be copied: many rows may share one long line."""
    if values.nbytes > _MOST_BYTES:
        raise TooLargeError
    return values


def admitted(values: Column) -> Column:
    """One of the engine's columns, as programs take it."""
    match values:
        case Nulls():
            return Same(None, len(values))
        case Numbers() if values.kind is float and np.isnan(values.array).any():
            raise UnsettledError("the input holds NaN")
        case Tuples():
            return Tuples(*map(admitted, values.fields))
        case Lists():
            return Ranges.of(values.offsets, admitted(values.items))
        case Instances(states=Dicts() | Tuples()) if field_names(values.of):
            admitted(values.states.rows if isinstance(values.states, Dicts) else values.states)
            return values
        case Objects() | Converted() | Mixed():
            if not (is_plain(values[:1].to_list()) and is_plain(listed := values.to_list())):
                raise UnsettledError("the input holds objects that are not plain data")
            return Coded(listed)
        case Numbers() | Strings() | Dicts():
            return values
    return Coded(values.to_list())


def released(values: Column) -> Column:
    """The column that the engine would have made of these values."""
    match values := typed(values):
        case Tuples():
            return Tuples(*map(released, values.fields))
        case Numbers() | Strings() | Dicts() | Instances():
            return values
        case Ranges():
            lists = values.flat()
            if isinstance(items := typed(lists.items), Numbers | Strings):
                return Lists(lists.offsets, within_bounds(items))
    coded = as_coded(values)
    # A loop's items share equal results. The next step could tell, by changing one of them.
    if holds_something_twice(coded.values) and any(holds_something_twice([one]) for one in coded.values):
        raise UnsettledError("a value holds the same object twice")
    return from_list(coded.values).take(coded.codes)


def typed(values: Column, nested: bool = False) -> Column:
    """Python objects as a column that operations take, if they are of one type. Lists too if `nested`."""
    if not isinstance(values, Same | Coded):
        return values
    if isinstance(values, Same) and type(values.value) in _SCALARS:
        one = from_list([values.value])
        if isinstance(one, Numbers):
            return Numbers(np.full(len(values), values.value))
        return Text.repeat(values.value, len(values)) if isinstance(one, Text) else values
    coded = as_coded(values)
    kinds = set(map(type, coded.values))
    if len(kinds) == 1 and kinds <= _SCALARS:
        flat = from_list(coded.values, kinds.pop())
        has_nan = flat.kind is float and np.isnan(np.asarray(flat)).any()
        return values if isinstance(flat, Converted | Mixed) or has_nan else flat.take(coded.codes)
    if nested and kinds == {list}:
        lengths = np.fromiter(map(len, coded.values), np.int64, len(coded.values))
        return Ranges.of_lengths(lengths, Coded(list(chain.from_iterable(coded.values)))).take(coded.codes)
    if nested and kinds == {tuple} and len(widths := set(map(len, coded.values))) == 1 and 0 not in widths:
        return Tuples(
            *(Coded(list(map(itemgetter(i), coded.values)), coded.codes) for i in range(widths.pop()))
        )
    return values


def as_coded(values: Column) -> Coded:
    if isinstance(values, Coded):
        return values.compact()
    codes, rows = distinct_rows([values])
    return Coded(within_bounds(values.take(rows)).to_list(), codes)


def distinct_rows(columns: Sequence[Column]) -> tuple[I64, I64]:
    """A code for each row, and a row for each code. Rows share one only if Python cannot tell them apart."""
    codes, count = np.zeros(len(columns[0]), np.int64), min(len(columns[0]), 1)
    if all(isinstance(values, Same) for values in columns):
        return codes, codes[:1]
    for values in columns:
        match values:
            case Same():
                continue
            case Coded():
                values = values.compact()
                more, size = values.codes, len(values.values)
            case Tuples():
                more, rows = distinct_rows(values.fields)
                size = len(rows)
            case Matches():
                more, rows = distinct_rows([values.text])
                size = len(rows)
            case Strings():
                unique, more = distinct(values)
                size = len(unique)
            case Numbers():
                more, size = _intern(values.array.view(np.int64) if values.kind is float else values.array)
            case _:
                more, size = np.arange(len(values)), len(values)
        if size == len(codes):
            return np.arange(size), np.arange(size)
        codes, count = (more, size) if count == 1 else _intern(codes * size + more)
    rows = np.empty(count, np.int64)
    rows[codes] = np.arange(len(codes))
    return codes, rows


def _intern(numbers: Any) -> tuple[I64, int]:
    raw = np.ascontiguousarray(numbers, np.int64).view(np.uint8)
    unique, codes = distinct(Bytes.from_offsets(raw, np.arange(0, len(raw) + 1, 8)))
    return codes, len(unique)


def merged(parts: Sequence[tuple[I64, Column]]) -> tuple[I64, Column]:
    """Several (rows, values) as one, in order of row and then of part."""
    parts = [part for part in parts if len(part[0])] or parts[:1]
    if len(parts) == 1:
        return parts[0]
    rows = np.concatenate([rows for rows, _ in parts])
    order = np.argsort(rows, kind="stable")
    return rows.take(order), _stacked([values for _, values in parts]).take(order)


def patched(values: Column, rows: I64, patch: Column) -> Column:
    """The column with `patch` in these rows."""
    if len(rows) in (0, len(values)):
        return patch if len(rows) else values
    order = replacing(len(values), rows)
    return _stacked([values, patch]).take(order)


def _stacked(parts: Sequence[Any]) -> Column:
    parts = [typed(part, nested=any(isinstance(other, Tuples | Ranges) for other in parts)) for part in parts]
    first = parts[0]
    if all(type(part) is type(first) for part in parts):
        match first:
            case Numbers() if all(part.kind is first.kind for part in parts):
                return Numbers.concat(parts)
            case Tuples() if all(len(part.fields) == len(first.fields) for part in parts):
                return Tuples(*map(_stacked, zip(*(part.fields for part in parts))))
            case Strings():
                buffers, *spans = _stacked_spans([part.data for part in parts], parts)
                return type(first)(np.concatenate(buffers) if len(buffers) > 1 else first.data, *spans)
            case Ranges():
                buffers, *spans = _stacked_spans([part.items for part in parts], parts)
                return Ranges(_stacked([items for items in buffers if len(items)] or buffers), *spans)
    coded = list(map(as_coded, parts))
    bases = np.cumsum([0, *(len(part.values) for part in coded)])
    values = [value for part in coded for value in part.values]
    return Coded(values, np.concatenate([part.codes + base for part, base in zip(coded, bases)]))


def _stacked_spans(buffers: list[Any], parts: Sequence[Any]) -> tuple[list[Any], I64, I64]:
    """The different buffers, and the parts' spans within them once they lie end to end."""
    unique = {id(buffer): buffer for buffer in buffers}
    bases = dict(zip(unique, np.cumsum([0, *map(len, unique.values())])))
    starts = np.concatenate([part.starts + bases[id(buffer)] for part, buffer in zip(parts, buffers)])
    ends = np.concatenate([part.ends + bases[id(buffer)] for part, buffer in zip(parts, buffers)])
    return list(unique.values()), starts, ends
