"""Make columns from lists, arrays and other columns, without ever changing a value's type."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise
from operator import itemgetter
from typing import Any

import numpy as np

from mapmill.columns.base import Column, Nulls, Numbers
from mapmill.columns.instances import Instances, is_just_its_dict, is_named_tuple, with_state
from mapmill.columns.kernel import I64
from mapmill.columns.nested import Dicts, Lists, Tuples
from mapmill.columns.objects import ATOMS, Frozen, Objects, freeze
from mapmill.columns.strings import Bytes, Text

_MOST_FIELDS = 64


def column(values: Any) -> Column:
    """A column from a column, an Arrow array, a NumPy array or a list."""
    if isinstance(values, Column):
        return values
    if isinstance(values, np.ndarray):
        if values.dtype.kind in "mM":  # tolist() gives bare integers for nanoseconds.
            return from_list(list(values))
        fits = values.dtype.kind in "bif" or (values.dtype.kind == "u" and values.itemsize < 8)
        return Numbers(values) if fits and values.ndim == 1 else from_list(values.tolist())
    if type(values).__module__.startswith("pyarrow"):
        from mapmill.columns.arrow import from_arrow

        return from_arrow(values)
    if isinstance(values, list | tuple | range):
        return from_list(values)
    raise TypeError(f"expected a column, an array or a list, not {type(values).__name__}")


def from_list(values: Sequence[Any], only_type: type | None = None) -> Column:
    """`only_type` saves a pass over the values, for a caller that knows they all have it."""
    kinds = {only_type} if only_type else set(map(type, values))
    if kinds <= {type(None)}:
        return Nulls(len(values))
    # A lone surrogate or a very large integer makes objects of the whole column.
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
    """Containers of one shape, as a column for each field. Only tuples may nest: they cannot loop."""
    if kind is tuple:
        if not 0 < len(values[0]) <= _MOST_FIELDS or len(set(map(len, values))) > 1:
            return None
        return Tuples(*(from_list(list(map(itemgetter(i), values))) for i in range(len(values[0]))))
    if kind is list:
        items = list(chain.from_iterable(values))
        lengths = np.fromiter(map(len, values), np.int64, len(values))
        return Lists.from_lengths(lengths, from_list(items)) if _are_atoms(items) else None
    if kind is dict:
        names, rows = tuple(values[0]), list(map(tuple, map(dict.values, values)))
        regular = set(map(type, names)) == {str} and all(map(names.__eq__, map(tuple, values)))
        fields = _by_field(rows, tuple) if regular and _are_atoms(chain.from_iterable(rows)) else None
        return Dicts(names, fields) if isinstance(fields, Tuples) else None
    states = None
    if is_named_tuple(kind) and kind is not Frozen and _are_atoms(chain.from_iterable(values)):
        states = _by_field(values, tuple)
    elif is_just_its_dict(kind):
        states = _by_field(list(map(vars, values)), dict)
    return states and Instances(kind, states)


def _are_atoms(values: Iterable[Any]) -> bool:
    return ATOMS.issuperset(map(type, values))


def snapshot(value: Any) -> Any:
    """The value as it is now, for `from_list`: itself if it cannot change, else a copy or a pickle."""
    kind: type = type(value)
    if _is_plain(value):
        return value
    if kind is list and _are_atoms(value):
        return value.copy()
    if kind is dict and _are_atoms(value) and _are_atoms(value.values()):
        return value.copy()
    if is_just_its_dict(kind) and _are_atoms(vars(value).values()):
        return with_state(kind, vars(value))
    return value if is_named_tuple(kind) and _are_atoms(value) else freeze(value)


def _is_plain(value: Any) -> bool:
    if type(value) is not tuple:
        return type(value) in ATOMS
    return _are_atoms(value) or all(map(_is_plain, value))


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
    """Consecutive (start, stop) ranges of rows, each about `limit` in total size, or one row."""
    if not len(sizes):
        return iter(())
    totals = np.cumsum(sizes)
    stops = np.searchsorted(totals, np.arange(limit, totals[-1], limit), side="right")
    oversized = np.flatnonzero(sizes > limit)
    return pairwise(sorted({0, *stops.tolist(), *(oversized + 1).tolist(), len(sizes)}))
