"""Kernels that lay rows out one after another."""

from __future__ import annotations

from mapmill.kernels.intrinsics import append_bytes, prefetch
from mapmill.kernels.kernel import I64, U8, helper, kernel


@helper
def _append_constant(out: U8, at: int, constant: U8) -> int:
    for i in range(len(constant)):
        out[at + i] = constant[i]
    return at + len(constant)


@helper
def _prefetch_ahead(data: U8, starts: I64, ends: I64, row: int) -> int:
    """Rows that were sorted lie anywhere, and each may span several cache lines."""
    ahead = min(row + 12, len(starts) - 1)
    prefetch(data, starts[ahead])
    prefetch(data, (starts[ahead] + ends[ahead]) >> 1)
    return prefetch(data, ends[ahead])


@kernel
def total_length(starts: I64, ends: I64) -> int:
    total = 0
    for row in range(len(starts)):
        total += ends[row] - starts[row]
    return total


@kernel
def spans_fit(starts: I64, ends: I64, size: int) -> int:
    signs = 0
    for row in range(len(starts)):
        signs |= starts[row] | ends[row] | (ends[row] - starts[row]) | (size - ends[row])
    return signs >= 0


@kernel
def take_words(words: I64, rows: I64, out: I64) -> int:
    """Return whether every row was one from 0 to the last."""
    for i in range(len(rows)):
        prefetch(words, rows[min(i + 48, len(rows) - 1)])
        if not 0 <= rows[i] < len(words):
            return 0
        out[i] = words[rows[i]]
    return 1


@kernel
def take_spans(starts: I64, ends: I64, rows: I64, taken_starts: I64, taken_ends: I64) -> int:
    """Return the total length of the spans that it takes, or -1 if there is no such row."""
    total = 0
    for i in range(len(rows)):
        ahead = rows[min(i + 24, len(rows) - 1)]
        prefetch(starts, ahead)
        prefetch(ends, ahead)
        row = rows[i] + len(starts) if rows[i] < 0 else rows[i]
        if not 0 <= row < len(starts):
            return -1
        taken_starts[i], taken_ends[i] = starts[row], ends[row]
        total += ends[row] - starts[row]
    return total


@kernel
def pack_rows(data: U8, starts: I64, ends: I64, suffix: U8, out: U8, offsets: I64) -> int:
    at = offsets[0] = 0
    for row in range(len(starts)):
        _prefetch_ahead(data, starts, ends, row)
        at = append_bytes(out, at, data, starts[row], ends[row] - starts[row])
        at = offsets[row + 1] = _append_constant(out, at, suffix)
    return at


@kernel
def join_rows(
    left: U8,
    left_starts: I64,
    left_ends: I64,
    middle: U8,
    right: U8,
    right_starts: I64,
    right_ends: I64,
    suffix: U8,
    out: U8,
    offsets: I64,
) -> int:
    at = offsets[0] = 0
    for row in range(len(left_starts)):
        _prefetch_ahead(left, left_starts, left_ends, row)
        _prefetch_ahead(right, right_starts, right_ends, row)
        at = append_bytes(out, at, left, left_starts[row], left_ends[row] - left_starts[row])
        at = _append_constant(out, at, middle)
        at = append_bytes(out, at, right, right_starts[row], right_ends[row] - right_starts[row])
        at = offsets[row + 1] = _append_constant(out, at, suffix)
    return at


@kernel
def write_integers(values: I64, out: U8, starts: I64, ends: I64) -> int:
    """Decimal digits, filling `out` from its end. No value may be the lowest int64."""
    at = max(len(out) - 32, 0)
    for i in range(len(values)):
        row = len(values) - 1 - i
        ends[row] = at
        rest = abs(values[row])
        while rest > 9:
            at -= 1
            out[at] = 48 + rest % 10
            rest //= 10
        at -= 1
        out[at] = 48 + rest
        if values[row] < 0:
            at -= 1
            out[at] = 45
        starts[row] = at
    return at


@kernel
def expand_ranges(starts: I64, ends: I64, positions: I64, offsets: I64) -> int:
    at = offsets[0] = 0
    for row in range(len(starts)):
        position = starts[row]
        while position < ends[row]:
            positions[at] = position
            position += 1
            at += 1
        offsets[row + 1] = at
    return at


@kernel
def repeat_rows(offsets: I64, parents: I64) -> int:
    """Each item's row, from the rows' offsets. `parents` arrives zeroed, with one entry to spare."""
    for row in range(1, len(offsets) - 1):
        parents[offsets[row]] = row
    highest = 0
    for item in range(len(parents)):
        highest = parents[item] = max(highest, parents[item])
    return 0


@kernel
def fill_stretches(values: I64, offsets: I64, out: I64) -> int:
    """`out` has four entries to spare. Most stretches are short, so four are written without a branch."""
    for row in range(len(values)):
        at, value = offsets[row], values[row]
        out[at] = out[at + 1] = out[at + 2] = out[at + 3] = value
        for place in range(at + 4, offsets[row + 1]):
            out[place] = value
    return 0
