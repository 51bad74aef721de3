"""Kernels that find lines, words and fields, as positions in the bytes that hold them."""

from __future__ import annotations

from mapmill.kernels.intrinsics import WINDOW, bytes_between, count_bits, lowest_bit, shared_prefix
from mapmill.kernels.kernel import I64, U8, helper, kernel


@kernel
def count_bytes(data: U8, low: int, high: int) -> int:
    count = at = 0
    while at < len(data):
        count += count_bits(bytes_between(data, at, min(len(data) - at, WINDOW), low, high))
        at += WINDOW
    return count


@kernel
def find_lines(data: U8, starts: I64, ends: I64) -> int:
    """Lines end at LF, CRLF or a lone CR. An unterminated last line counts."""
    lines = start = at = 0
    while at < len(data):
        count = min(len(data) - at, WINDOW)
        marks = bytes_between(data, at, count, 10, 10) | bytes_between(data, at, count, 13, 13)
        while marks:
            end = at + lowest_bit(marks)
            marks &= marks - 1
            if end >= start:  # Otherwise it is the LF of a CRLF.
                starts[lines], ends[lines] = start, end
                lines += 1
                start = end + 1
                if data[end] == 13 and start < len(data) and data[start] == 10:
                    start += 1
        at += WINDOW
    if start < len(data):
        starts[lines], ends[lines] = start, len(data)
        lines += 1
    return lines


@helper
def wide_space(data: U8, at: int) -> int:
    """The byte length of the whitespace character that starts with C2, E1, E2 or E3 here, or 0."""
    if data[at] == 0xC2:
        return 2 if data[at + 1] == 0x85 or data[at + 1] == 0xA0 else 0
    code = (data[at] & 15) << 12 | (data[at + 1] & 63) << 6 | (data[at + 2] & 63)
    if 0x2000 <= code <= 0x200A or 0x2028 <= code <= 0x2029:
        return 3
    return 3 if code == 0x1680 or code == 0x202F or code == 0x205F or code == 0x3000 else 0


@kernel
def find_words(data: U8, starts: I64, ends: I64, unicode: int, edges: I64, offsets: I64) -> int:
    """Cut as str.split() does, or bytes.split(). Starts fill one half of `edges`, ends the other."""
    half = len(edges) >> 1
    found = offsets[0] = 0
    for row in range(len(starts)):
        at, stop = starts[row], ends[row]
        inside = carried = 0
        while at < stop:
            count = min(stop - at, WINDOW)
            space = bytes_between(data, at, count, 9, 13) | carried
            space |= bytes_between(data, at, count, 28 if unicode else 32, 32)
            if unicode and bytes_between(data, at, count, 0xC2, 0xE3):
                leads = bytes_between(data, at, count, 0xC2, 0xC2) | bytes_between(
                    data, at, count, 0xE1, 0xE3
                )
                while leads:
                    lead = lowest_bit(leads)
                    space |= ((1 << wide_space(data, at + lead)) - 1) << lead
                    leads &= leads - 1
            carried = space >> WINDOW
            word = ~space & ((1 << count) - 1)
            # In a row's last window, one more bit closes a word that runs to its end.
            changes = (word ^ (word << 1 | inside)) & ((1 << (count + (at + count == stop))) - 1)
            was_inside, inside = inside, word >> (WINDOW - 1)
            opens, closes = changes & word, changes & ~word
            if was_inside and closes:
                edges[half + found - 1] = at + lowest_bit(closes)
                closes &= closes - 1
            while opens:  # A word that runs on into the next window gets its true end there.
                edges[found], edges[half + found] = at + lowest_bit(opens), at + lowest_bit(closes | 1 << 62)
                found += 1
                opens &= opens - 1
                closes &= closes - 1
            at += WINDOW
        offsets[row + 1] = found
    return found


@kernel
def find_fields(data: U8, starts: I64, ends: I64, separator: U8, most: int, edges: I64, offsets: I64) -> int:
    """Cut as split(separator, most) does. Starts fill one half of `edges`, ends the other."""
    half, width, first = len(edges) >> 1, len(separator), separator[0] + 0
    found = offsets[0] = 0
    for row in range(len(starts)):
        at = start = starts[row]
        stop, cuts = ends[row], most
        while at < stop and cuts:
            marks = bytes_between(data, at, min(stop - at, WINDOW), first, first)
            while marks and cuts:
                end = at + lowest_bit(marks)
                marks &= marks - 1
                if width == 1 or (
                    start <= end <= stop - width and shared_prefix(data, end, separator, 0, width) == width
                ):
                    edges[found], edges[half + found] = start, end
                    found += 1
                    cuts -= 1
                    start = end + width
            at += WINDOW
        edges[found], edges[half + found] = start, stop
        found += 1
        offsets[row + 1] = found
    return found


@kernel
def find_rows_with(data: U8, starts: I64, ends: I64, low: int, high: int, rows: I64) -> int:
    """The rows that hold a byte from low to high."""
    found = 0
    for row in range(len(starts)):
        at, marks = starts[row], 0
        while at < ends[row] and not marks:
            marks = bytes_between(data, at, min(ends[row] - at, WINDOW), low, high)
            at += WINDOW
        if marks:
            rows[found] = row
            found += 1
    return found


@kernel
def count_in_rows(data: U8, starts: I64, ends: I64, byte: int, counts: I64) -> int:
    for row in range(len(starts)):
        count = 0
        for at in range(starts[row], ends[row], WINDOW):
            count += count_bits(bytes_between(data, at, min(ends[row] - at, WINDOW), byte, byte))
        counts[row] = count
    return 0
