"""Helpers for kernels that step over JSON text and check it, without building any value.

Each returns where the thing ends. That is past `end` unless `json.loads` is sure to accept it.
"""

from __future__ import annotations

from mapmill.kernels.intrinsics import WINDOW, bytes_between, load_bytes, lowest_bit
from mapmill.kernels.kernel import U8, helper, rare_helper

# Well within Python's limits on nesting and on an integer's digits.
_DEEPEST, _LONGEST_NUMBER = 60, 512
NULL_WORD, TRUE_WORD, FALSE_WORD = (int.from_bytes(word, "little") for word in (b"null", b"true", b"false"))


@helper
def after_space(data: U8, at: int, end: int) -> int:
    while at < end and data[at] <= 32 and data[at] in (32, 9, 10, 13):
        at += 1
    return at


@helper
def _after_digits(data: U8, start: int, end: int) -> int:
    at = start
    while at < end and (digits := lowest_bit(~bytes_between(data, at, min(end - at, WINDOW), 48, 57))):
        at += digits
        if digits < WINDOW:
            break
    return at if at > start else end + 1


@helper
def after_number(data: U8, start: int, end: int) -> tuple[int, bool]:
    """Also says whether it is an integer."""
    first = start + (data[start] == 45)
    at = whole_end = first + 1 if first < end and data[first] == 48 else _after_digits(data, first, end)
    if at < end and data[at] == 46:
        at = _after_digits(data, at + 1, end)
    if at + 1 < end and data[at] | 32 == 101:
        at = _after_digits(data, at + 1 + (data[at + 1] in (43, 45)), end)
    return at, at == whole_end


@helper
def after_literal(data: U8, at: int, end: int) -> int:
    """null, true or false."""
    after = at + (5 if data[at] == 102 else 4)
    is_known = after <= end and load_bytes(data, at, after - at) in (NULL_WORD, TRUE_WORD, FALSE_WORD)
    return after if is_known else end + 1


@helper
def after_plain_text(data: U8, at: int, end: int) -> int:
    """The next quote, backslash or control code, or else `end`."""
    while at < end:
        count = min(end - at, WINDOW)
        marks = bytes_between(data, at, count, 34, 34) | bytes_between(data, at, count, 92, 92)
        if marks := marks | bytes_between(data, at, count, 0, 31):
            return at + lowest_bit(marks)
        at += WINDOW
    return end


@helper
def read_hex(data: U8, at: int) -> int:
    """The value of four hex digits, or -1."""
    code = 0
    for i in range(at, at + 4):
        if not (48 <= data[i] <= 57 or 97 <= data[i] | 32 <= 102):
            return -1
        code = code << 4 | ((data[i] & 15) + 9 * (data[i] > 57))
    return code


@helper
def _after_string(data: U8, at: int, end: int) -> int:
    """From just inside its opening quote."""
    while (at := after_plain_text(data, at, end)) + 1 < end and data[at] == 92:
        if data[at + 1] in (34, 47, 92, 98, 102, 110, 114, 116):
            at += 2
        elif data[at + 1] == 117 and at + 6 <= end and read_hex(data, at + 2) >= 0:
            at += 6
        else:
            break
    return at + 1 if at < end and data[at] == 34 else end + 1


@helper
def _after_scalar(data: U8, at: int, end: int) -> int:
    if data[at] == 34:
        return _after_string(data, at + 1, end)
    if data[at] > 57:
        return after_literal(data, at, end)
    after, _ = after_number(data, at, end)
    return after if after - at <= _LONGEST_NUMBER else end + 1


@rare_helper
def _after_container(data: U8, start: int, end: int, depth: int) -> int:
    closer, is_object = data[start] + 2, data[start] == 123
    at = after_space(data, start + 1, end)
    if at < end and data[at] == closer:
        return at + 1
    while at < end and depth < _DEEPEST:
        if is_object:
            at = after_space(data, _after_string(data, at + 1, end), end) if data[at] == 34 else end
            if at >= end or data[at] != 58:
                break
            at = after_space(data, at + 1, end)
        at = after_space(data, after_value(data, at, end, depth + 1), end)
        if at >= end or data[at] != 44:
            return at + 1 if at < end and data[at] == closer else end + 1
        at = after_space(data, at + 1, end)
    return end + 1


@helper
def after_value(data: U8, at: int, end: int, depth: int) -> int:
    if at >= end:
        return end + 1
    return _after_container(data, at, end, depth) if data[at] | 32 == 123 else _after_scalar(data, at, end)
