"""Make columns from lists and from other columns, without ever changing a value's type."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, pairwise
from operator import itemgetter
from typing import Any

import numpy as np

from mapmill.columns.base import Column, Nulls, Numbers
from mapmill.columns.instances import Instances, is_just_its_dict, is_named_tuple
from mapmill.columns.nested import Dicts, Lists, Tuples
from mapmill.columns.objects import ATOMS, Frozen, Objects, freeze
from mapmill.columns.strings import Bytes, Text
from mapmill.kernels.kernel import I64

_MOST_FIELDS = 64
_are_atoms = ATOMS.issuperset


def detached(values: Column) -> Column:
    """Copy the column's number arrays, because the step that yielded them may fill them again."""
    if isinstance(values, Numbers):
        return Numbers(values.array.copy())
    if isinstance(values, Tuples):
        return Tuples(*map(detached, values.fields))
    if isinstance(values, Dicts):
        return Dicts(values.names, Tuples(*map(detached, values.rows.fields)))
    if isinstance(values, Lists):
        return Lists.unchecked(values.offsets.copy(), detached(values.items))
    return values


def from_list(values: Sequence[Any], only_type: type | None = None) -> Column:
    """Make the most specific column that holds the values.

    A caller that knows that all values have one type can pass it as `only_type`, which saves a pass.
    """
    kinds = {only_type} if only_type else set(map(type, values))
    if kinds <= {type(None)}:
        return Nulls(len(values))
    # If one value is a lone surrogate or a very large integer, the whole column is pickled instead.
    with contextlib.suppress(UnicodeEncodeError, OverflowError):
        if kinds == {str}:
            return Text.from_list(values)
        if kinds == {bytes}:
            return Bytes.from_encoded(values)
        if kinds in ({int}, {float}, {bool}):
            return _numbers(values, *kinds)
    by_field = _by_field(values, kinds.pop()) if len(kinds) == 1 else None
    return by_field or Objects.from_list(values)


def _by_field(values: Sequence[Any], kind: type) -> Column | None:
    """Store containers of one shape as a column for each field, or return None if their shapes differ.

    Only tuples may be nested, because a list or a dict could contain itself.
    """
    if kind is list:
        items = _of_atoms(list(chain.from_iterable(values)))
        return None if items is None else Lists.from_lengths(np.fromiter(map(len, values), np.int64), items)
    if kind is dict:
        names = tuple(values[0])
        regular = set(map(type, names)) == {str} and all(map(names.__eq__, map(tuple, values)))
        rows = _fields(values, names, _of_atoms) if regular else None
        return rows and Dicts(names, rows)
    states: Column | None = None
    if kind is tuple or (is_named_tuple(kind) and kind is not Frozen):
        tuples = values if kind is tuple else list(map(_plain_tuple, values))
        if len(set(map(len, tuples))) == 1:
            states = _fields(tuples, range(len(tuples[0])), from_list if kind is tuple else _of_atoms)
    elif is_just_its_dict(kind):
        states = _by_field(list(map(vars, values)), dict)
    return states if kind is tuple else states and Instances(kind, states)


def _plain_tuple(value: tuple[Any, ...]) -> tuple[Any, ...]:
    """A named tuple's fields. Its class may override __len__, __iter__ or __getitem__, so skip those."""
    return tuple(tuple.__iter__(value))


def _fields(values: Sequence[Any], names: Sequence[Any], make: Callable[[Any], Any]) -> Tuples | None:
    if not 0 < len(names) <= _MOST_FIELDS:
        return None
    fields = [make(list(map(itemgetter(name), values))) for name in names]
    return Tuples(*fields) if all(fields) else None


def _of_atoms(values: Sequence[Any]) -> Column | None:
    kinds = set(map(type, values))
    return from_list(values, kinds.pop() if len(kinds) == 1 else None) if kinds <= ATOMS else None


def snapshot(value: Any) -> Any:
    """Capture a yielded value for `from_list`, so that later changes to it do not reach the output.

    An immutable value is returned as it is. Any other is copied or pickled.
    """
    kind: type = type(value)  # This runs for every yielded pair, so it makes as few calls as possible.
    if kind is tuple:
        if _are_atoms(map(type, value)) or _is_plain(value):
            return value
    elif kind is list:
        if _are_atoms(map(type, value)):
            return value.copy()
    elif kind is dict:
        if _are_atoms(map(type, value)) and _are_atoms(map(type, value.values())):
            return value.copy()
    elif kind in ATOMS:
        return value
    elif is_just_its_dict(kind):
        if _are_atoms(map(type, value.__dict__.values())):
            copy: Any = object.__new__(kind)
            object.__setattr__(copy, "__dict__", value.__dict__.copy())
            return copy
    elif is_named_tuple(kind) and _are_atoms(map(type, tuple.__iter__(value))):
        return value
    return freeze(value)


def _is_plain(value: Any) -> bool:
    return all(map(_is_plain, value)) if type(value) is tuple else type(value) in ATOMS


def _numbers(values: Sequence[Any], kind: type) -> Numbers:
    if kind is int and values[0] == values[-1] and values.count(values[0]) == len(values):
        return Numbers(np.full(len(values), values[0], np.int64))  # Counting jobs yield nothing but 1.
    return Numbers(np.fromiter(values, kind, len(values)))


def concat(parts: Sequence[Column]) -> Any:
    """The rows of all the parts, one after another."""
    parts = [part for part in parts if len(part)] or parts[:1] or [Nulls(0)]
    first = parts[0]
    if len(parts) == 1:
        return first
    if all(part.kind == first.kind for part in parts):
        return first.concat(parts)
    lists = [part for part in parts if isinstance(part, Lists)]
    if len(lists) == len(parts):
        return Lists(Lists.concat_offsets(lists), concat([part.items for part in lists]))
    tuples = [part.fields for part in parts if isinstance(part, Tuples)]
    if len(tuples) == len(parts) and len(set(map(len, tuples))) == 1:
        return Tuples(*map(concat, zip(*tuples)))
    return Objects.concat([part if isinstance(part, Objects) else Objects.from_list(part) for part in parts])


def cut_by_size(sizes: I64, limit: int) -> Iterator[tuple[int, int]]:
    """Cut rows into consecutive (start, stop) ranges of about `limit` bytes, and at least one row each."""
    if not len(sizes):
        return iter(())
    totals = np.cumsum(sizes)
    stops = np.searchsorted(totals, np.arange(limit, totals[-1], limit), side="right")
    oversized = np.flatnonzero(sizes > limit)
    return pairwise(sorted({0, *stops.tolist(), *(oversized + 1).tolist(), len(sizes)}))
