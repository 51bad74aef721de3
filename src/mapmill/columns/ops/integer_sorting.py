"""Sort rows of integers and times by packing each one, with its position, into a single int64.

Those are sorted several times faster than encoded keys can be.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from mapmill.columns.base import Column, Numbers
from mapmill.columns.nested import Tuples
from mapmill.columns.ops.radix_sorting import sort_words
from mapmill.columns.times import Dates, Datetimes, Timedeltas
from mapmill.kernels.kernel import I64, kernel


def integer_fields(values: Column) -> list[I64] | None:
    """Arrays that, compared in turn, order the rows as keys. None if the rows hold anything else."""
    match values:
        case Numbers() if values.kind is int:
            return [values.array]
        case Dates():
            return [values.ordinals]
        case Datetimes() if values.offsets is not None:
            return [values.micros - values.offsets]
        case Datetimes() | Timedeltas():
            return [values.micros]
        case Tuples() if len(values.fields) < 16:
            arrays = []
            for field in values.fields:
                if (own := integer_fields(field)) is None:
                    return None
                arrays += own
            return arrays
    return None


@kernel
def _extremes(values: I64, out: I64) -> int:
    lowest = highest = values[0]
    for row in range(len(values)):
        lowest, highest = min(lowest, values[row]), max(highest, values[row])
    out[0], out[1] = lowest, highest
    return 0


def range_of(field: I64) -> tuple[int, int]:
    """The lowest value, and the bits that the distance from it to the highest takes."""
    _extremes(np.ascontiguousarray(field), out := np.empty(2, np.int64))
    lowest, highest = out.tolist()
    return lowest, (highest - lowest).bit_length()


@kernel
def _pack(values: I64, lowest: int, shift: int, is_first: int, words: I64) -> int:
    for row in range(len(values)):
        words[row] = (row if is_first else words[row]) | (values[row] - lowest) << shift
    return 0


@kernel
def _unpack(words: I64, row_bits: int, bounds: I64) -> int:
    """Leave only the positions in the sorted `words`, and return the number of groups in `bounds`."""
    groups, previous = 0, -1
    for i in range(len(words)):
        key = words[i] >> row_bits
        bounds[groups] = i
        groups += key != previous
        words[i], previous = words[i] - (key << row_bits), key
    bounds[groups] = len(words)
    return groups


def sort_integers(fields: Sequence[I64]) -> tuple[I64, I64] | None:
    """What `sort_strings` returns, for one row or more. None if the rows do not fit 63 bits."""
    count, ranges = len(fields[0]), list(map(range_of, fields))
    row_bits = shift = (count - 1).bit_length()
    if row_bits + sum(width for _, width in ranges) > 63:
        return None
    words = np.empty(count, np.int64)
    for number, (field, (lowest, width)) in enumerate(zip(fields[::-1], ranges[::-1])):
        _pack(np.ascontiguousarray(field), lowest, shift, number == 0, words)
        shift += width
    words = sort_words(words, row_bits, shift)
    bounds = np.empty(count + 1, np.int64)
    return words, bounds[: _unpack(words, row_bits, bounds) + 1]
