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
from mapmill.kernels.intrinsics import append_bytes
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
    if len(cells) <= 2:
        (left, middle), *rest = cells
        return left.joined_with(rest[0][0], middle, rest[0][1]) if rest else left.suffixed(middle)
    # A kernel takes a fixed number of arrays, so the constants and all the columns go into one buffer.
    constants = Bytes.from_encoded([constant.encode() for _, constant in cells])
    columns = [text.pack() if len(text.data) > 2 * text.nbytes else text for text, _ in cells]
    buffers = [constants.data, *(text.data for text in columns), np.empty(32, np.uint8)]
    size = count * constants.total_length() + sum(text.total_length() for text in columns)
    out, offsets = np.empty(size, np.uint8), np.empty(count + 1, np.int64)
    starts, ends = np.concatenate([t.starts for t in columns]), np.concatenate([t.ends for t in columns])
    bases = np.cumsum(list(map(len, buffers)))
    _weave(np.concatenate(buffers), bases, starts, ends, constants.starts, constants.ends, out, offsets)
    return columns[0].from_offsets(out, offsets)


@kernel
def _weave(
    data: U8,
    bases: I64,
    starts: I64,
    ends: I64,
    constant_starts: I64,
    constant_ends: I64,
    out: U8,
    offsets: I64,
) -> int:
    """The spans come column after column, and those of a column count from its entry in `bases`."""
    rows, to = len(offsets) - 1, 0
    offsets[0] = 0
    for row in range(rows):
        for column in range(len(constant_starts)):
            cell, at = column * rows + row, constant_starts[column]
            to = append_bytes(out, to, data, bases[column] + starts[cell], ends[cell] - starts[cell])
            to = append_bytes(out, to, data, at, constant_ends[column] - at)
        offsets[row + 1] = to
    return to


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
