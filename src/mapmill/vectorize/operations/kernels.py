"""The loops over bytes and floats that NumPy cannot do."""

from __future__ import annotations

from mapmill.kernels.intrinsics import WINDOW, bytes_between, count_bits, lowest_bit, shared_prefix
from mapmill.kernels.kernel import F64, I64, U8, helper, kernel

#: What `parse_decimals` says of a row: its digits after the point, or one of these.
WHOLE, ODD = 19, 20


@kernel
def count_characters(data: U8, starts: I64, ends: I64, counts: I64) -> int:
    for row in range(len(starts)):
        at, count = starts[row], ends[row] - starts[row]
        while at < ends[row]:
            count -= count_bits(bytes_between(data, at, min(ends[row] - at, WINDOW), 0x80, 0xBF))
            at += WINDOW
        counts[row] = count
    return 0


@kernel
def cut_spans(starts: I64, ends: I64, start: int, stop: int, new_starts: I64, new_ends: I64) -> int:
    """Each span's [start:stop]."""
    for row in range(len(starts)):
        first, last = starts[row], ends[row]
        new_starts[row] = max(last + start, first) if start < 0 else min(first + start, last)
        new_ends[row] = max(last + stop if stop < 0 else min(first + stop, last), new_starts[row])
    return 0


@helper
def _width(lead: int) -> int:
    return 1 if lead < 0x80 else 2 if lead < 0xE0 else 3 if lead < 0xF0 else 4


@kernel
def skip_characters(data: U8, starts: I64, counts: I64, positions: I64) -> int:
    """Where each row's character number counts[row] starts. The row must have that many."""
    for row in range(len(starts)):
        at, left = starts[row], counts[row]
        while left:
            at += _width(data[at] + 0)
            left -= 1
        positions[row] = at
    return 0


@helper
def _is_listed(data: U8, at: int, listed: U8) -> int:
    code = data[at] + 0
    if code >= 0x80:
        end = at + _width(code)
        code &= 0x7F >> (end - at)
        while at + 1 < end:
            at += 1
            code = code << 6 | (data[at] & 63)
    return 1 if listed[min(code, len(listed) - 1)] else 0


@kernel
def trim(data: U8, starts: I64, ends: I64, listed: U8, left: int, right: int) -> int:
    """Move the bounds past the characters whose code points are marked. The last entry is unmarked."""
    for row in range(len(starts)):
        start, end = starts[row], ends[row]
        while left and start < end and _is_listed(data, start, listed):
            start += _width(data[start] + 0)
        while right and start < end:
            last = end - 1
            while data[last] & 0xC0 == 0x80:
                last -= 1
            if not _is_listed(data, last, listed):
                break
            end = last
        starts[row], ends[row] = start, end
    return 0


@kernel
def search(data: U8, starts: I64, ends: I64, needle: U8, found: U8) -> int:
    """Mark the rows that hold a needle that is not empty. Its first and last bytes pick the candidates."""
    width, first, last = len(needle), needle[0] + 0, needle[len(needle) - 1] + 0
    for row in range(len(starts)):
        at, stop, hit = starts[row], ends[row] - width + 1, 0
        while at < stop and not hit:
            count = min(stop - at, WINDOW)
            marks = bytes_between(data, at, count, first, first)
            marks &= bytes_between(data, at + width - 1, count, last, last)
            while marks and not hit:
                hit = 1 if shared_prefix(data, at + lowest_bit(marks), needle, 0, width) == width else 0
                marks &= marks - 1
            at += WINDOW
        found[row] = hit
    return 0


@kernel
def compare(
    left: U8, left_starts: I64, left_ends: I64, right: U8, right_starts: I64, right_ends: I64, signs: I64
) -> int:
    for row in range(len(signs)):
        left_at, right_at = left_starts[row], right_starts[row]
        left_size, right_size = left_ends[row] - left_at, right_ends[row] - right_at
        limit = min(left_size, right_size)
        same = shared_prefix(left, left_at, right, right_at, limit)
        if same == limit:
            signs[row] = left_size - right_size
        else:
            signs[row] = 1 if left[left_at + same] > right[right_at + same] else -1
    return 0


@kernel
def parse_decimals(data: U8, starts: I64, ends: I64, digits: I64, forms: I64) -> int:
    """Read a sign, up to 18 digits and a point, between spaces. A negative zero is ODD, as is all else."""
    for row in range(len(starts)):
        at, end = starts[row], ends[row]
        while at < end and data[at] == 32:
            at += 1
        while at < end and data[end - 1] == 32:
            end -= 1
        negative = at < end and data[at] == 45
        if negative or (at < end and data[at] == 43):
            at += 1
        number, count, form = 0, 0, WHOLE
        while at < end:
            byte = data[at] + 0
            if 48 <= byte <= 57 and count < 18:
                number = number * 10 + (byte - 48)
                count += 1
            elif byte == 46 and form == WHOLE and end - at <= WHOLE:
                form = end - at - 1
            else:
                break
            at += 1
        digits[row] = -number if negative else number
        forms[row] = ODD if at < end or not count or (negative and not number) else form
    return 0


@kernel
def add_floats(values: F64, starts: I64, ends: I64, compensated: int, totals: F64) -> int:
    """Add each range to its total in order, plainly or with Neumaier's correction, as in 3.12's `sum`."""
    for row in range(len(starts)):
        total, lost, at = totals[row], 0.0, starts[row]
        while at < ends[row]:
            value = values[at]
            added = total + value
            if compensated:
                lost += (total - added) + value if abs(total) >= abs(value) else (value - added) + total
            total = added
            at += 1
        totals[row] = total + lost if lost else total
    return 0
