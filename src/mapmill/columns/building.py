"""Make columns from lists, arrays and other columns, without ever changing a value's type."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from itertools import pairwise
from operator import itemgetter
from typing import Any

import numpy as np

from mapmill.columns.base import Column, Nulls, Numbers
from mapmill.columns.kernel import I64
from mapmill.columns.nested import Lists, Tuples
from mapmill.columns.objects import Objects
from mapmill.columns.strings import Bytes, Text

_WIDEST_TUPLE = 64


def column(values: Any) -> Column:
    """A column from a column, an Arrow array, a NumPy array or a list."""
    if isinstance(values, Column):
        return values
    if isinstance(values, np.ndarray):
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
            return _numbers(values, kinds.pop())
    if kinds == {tuple} and 0 < len(values[0]) <= _WIDEST_TUPLE and len(set(map(len, values))) == 1:
        return Tuples(*(from_list(list(map(itemgetter(i), values))) for i in range(len(values[0]))))
    return Objects.from_list(values)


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
