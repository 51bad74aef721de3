"""Pairs as rows with named columns, and back, for CSV, JSON Lines and Parquet.

A pair (None, dict) is a row of the dict's own columns. Any other pair is a row of `key` and `value`.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import starmap
from typing import Any

import numpy as np

from mapmill.columns import Bytes, Column, Dates, Datetimes, Dicts, Lists, Nulls, Numbers, Strings, Tuples
from mapmill.formats.base import Records
from mapmill.kernels.intrinsics import WINDOW, bytes_between
from mapmill.kernels.kernel import I64, U8, kernel

PAIR_NAMES = ("key", "value")
_NEVER_NONE_OR_DICT = (Numbers, Strings, Tuples, Lists, Dates, Datetimes)


def is_row(key: Any, value: Any) -> bool:
    return key is None and isinstance(value, dict) and all(isinstance(name, str) for name in value)


def as_rows(keys: Column, values: Column) -> tuple[Dicts | list[dict[str, Any]], set[bool]]:
    """Turn pairs into rows: a Dicts column if all are known to have the same columns, or else a list.

    Also returns the set of answers that `is_row` gave for the pairs.
    """
    if isinstance(keys, Nulls) and isinstance(values, Dicts):
        return values, {True}
    if isinstance(keys, _NEVER_NONE_OR_DICT) or isinstance(values, _NEVER_NONE_OR_DICT):
        return Dicts(PAIR_NAMES, Tuples(keys, values)), {False}
    pairs = list(zip(keys, values))
    named = list(starmap(is_row, pairs))
    rows = [pair[1] if is_named else dict(zip(PAIR_NAMES, pair)) for pair, is_named in zip(pairs, named)]
    return rows, set(named)


def as_pairs(rows: Dicts, records: Records) -> Records:
    if rows.names == PAIR_NAMES:
        return Records(rows.field("key"), rows.field("value"), records.place)
    return Records(Nulls(len(rows)), rows, records.place)


def weave(pieces: Sequence[str | Strings], count: int) -> Strings:
    """Build `count` rows by concatenating the pieces, each of which is a column or a constant."""
    cells: list[tuple[Strings, str]] = []
    for piece in pieces:
        if not isinstance(piece, str):
            cells.append((piece, ""))
        elif cells:
            cells[-1] = cells[-1][0], cells[-1][1] + piece
        else:
            cells.append((Bytes.repeat(piece, count), ""))
    # Join neighbours in pairs, so that a wide row is not copied once for each of its fields.
    while len(cells) > 2:
        neighbours = zip(cells[::2], cells[1::2])
        joined = [(left.joined_with(right, middle, end), "") for (left, middle), (right, end) in neighbours]
        cells = joined + cells[2 * len(joined) :]
    (left, middle), *rest = cells
    return left.joined_with(rest[0][0], middle, rest[0][1]) if rest else left.suffixed(middle)


@kernel
def find_rows_to_escape(data: U8, starts: I64, ends: I64, low: int, high: int, other: int, rows: I64) -> int:
    found = 0
    for row in range(len(starts)):
        at, marks = starts[row], 0
        while at < ends[row] and not marks:
            count = min(ends[row] - at, WINDOW)
            marks = bytes_between(data, at, count, low, high) | bytes_between(data, at, count, 34, 34)
            marks |= bytes_between(data, at, count, other, other)
            at += WINDOW
        rows[found] = row
        found += marks != 0
    return found


def rows_to_escape(text: Strings, controls: range, other: str) -> I64:
    """The rows that hold a quote, one of the control codes, or the other character."""
    rows = np.empty(len(text), np.int64)
    return rows[
        : find_rows_to_escape(text.data, text.starts, text.ends, controls[0], controls[-1], ord(other), rows)
    ]


def regroup(batches: Iterable[tuple[Any, I64]], limit: int) -> Iterator[list[Any]]:
    """Regroup (rows, sizes) batches into lists of slices. A list ends with the row that reaches `limit`.

    Invariant: a group's rows do not depend on where the batches were cut.
    """
    group: list[Any] = []
    filled = 0
    for rows, sizes in batches:
        totals, start = np.cumsum(sizes) + filled, 0
        counted = 0
        while (stop := int(np.searchsorted(totals, counted + limit)) + 1) <= len(totals):
            yield [*group, rows[start:stop]]
            group, start, counted, filled = [], stop, int(totals[stop - 1]), 0
        if start < len(totals):
            group.append(rows[start:])
            filled = int(totals[-1]) - counted
    if group:
        yield group
