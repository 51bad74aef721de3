"""Write encoded keys a field at a time. `key_encoding` says what the bytes are, and why.

Every row has a place of its own in one buffer, and a cursor in it. Each piece appends its bytes at the
cursors. Kernels write eight bytes at once, so a row's place is eight bytes longer than its key can be.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from mapmill.columns.base import Numbers, offsets_of
from mapmill.columns.strings import Bytes, Strings
from mapmill.kernels.intrinsics import (
    bits_of_float,
    leading_zeros,
    load_bytes,
    lowest_bit,
    shift_up,
    store_word,
    swap_bytes,
)
from mapmill.kernels.kernel import I64, U8, helper, kernel

END, NONE, NEGATIVE, NUMBER, NAN, STR, BYTES, DATE, NAIVE, AWARE, DURATION, TUPLE, LIST = range(13)
_LOW_BITS, _INFINITY = 0x0101010101010101, 0x7FF << 52


class Piece(NamedTuple):
    #: The most bytes that it adds to a row, as one number or as one for each row.
    room: Any
    #: Takes the buffer and the cursors. Its arguments come first.
    write: Callable[..., int]
    arguments: tuple[Any, ...]


def joined(pieces: Sequence[Piece], count: int) -> Bytes:
    room: Any = 8 + sum(piece.room for piece in pieces if isinstance(piece.room, int))
    if by_row := [piece.room for piece in pieces if not isinstance(piece.room, int)]:
        places = offsets_of(sum(by_row, room))
    else:
        places = np.arange(0, (count + 1) * room, room)
    out, cursors = np.empty(places[-1] + 32, np.uint8), places[:-1].copy()
    for piece in pieces:
        piece.write(*piece.arguments, out, cursors)
    return Bytes.of_spans(out, places[:-1], cursors)


@kernel
def _write_tag(tag: int, out: U8, cursors: I64) -> int:
    for row in range(len(cursors)):
        out[cursors[row]] = tag
        cursors[row] += 1
    return 0


def tag(number: int) -> Piece:
    return Piece(1, _write_tag, (number,))


@kernel
def _write_unsigned(values: I64, width: int, out: U8, cursors: I64) -> int:
    for row in range(len(cursors)):
        store_word(out, cursors[row], swap_bytes(shift_up(values[row], 64 - 8 * width)))
        cursors[row] += width
    return 0


def unsigned(values: I64, width: int) -> Piece:
    """Each value in `width` bytes, the highest first."""
    return Piece(width, _write_unsigned, (np.ascontiguousarray(values), width))


@kernel
def _write_spans(data: U8, starts: I64, ends: I64, tag: int, out: U8, cursors: I64) -> int:
    """A tag other than END goes before each span, and END after it."""
    for row in range(len(cursors)):
        out[cursors[row]] = tag
        at, start, size = cursors[row] + (tag != END), starts[row], ends[row] - starts[row]
        store_word(out, at, load_bytes(data, start, size))
        for done in range(8, size, 8):
            store_word(out, at + done, load_bytes(data, start + done, size - done))
        out[at + size] = END
        cursors[row] = at + size + (tag != END)
    return 0


def spans(strings: Strings, enclosing_tag: int = END) -> Piece:
    """Bytes that need no escapes, either as they are or between a tag and END."""
    arguments = strings.data, strings.starts, strings.ends, enclosing_tag
    return Piece(strings.lengths() + 2, _write_spans, arguments)


@helper
def _write_magnitude(out: U8, at: int, bits: int, sign: int, is_exact: int) -> int:
    """Write a tag and the 63 bits of a float, 7 to a byte, and return their end. `sign` is 0 or -1."""
    count = 9 - lowest_bit(bits | 1 << 56) // 7 if is_exact else 9
    groups = bits >> 7
    groups = (groups & 0xFFFFFFF) | (groups >> 28) << 32
    groups = (groups & 0x3FFF00003FFF) | (groups & 0xFFFC0000FFFC000) << 2
    groups = (groups & 0x7F007F007F007F) | (groups & 0x3F803F803F803F80) << 1
    out[at] = NUMBER + sign
    store_word(out, at + 1, (swap_bytes(shift_up(groups, 1)) | _LOW_BITS) ^ sign)
    out[at + 9] = (((bits & 127) << 1 | 1) ^ sign) & 255
    out[at + count] ^= is_exact
    return at + count + 1


@kernel
def _write_floats(words: I64, out: U8, cursors: I64) -> int:
    for row in range(len(cursors)):
        bits = words[row] & 0x7FFFFFFFFFFFFFFF
        if bits > _INFINITY:
            out[cursors[row]] = NAN
            cursors[row] += 1
        else:
            cursors[row] = _write_magnitude(out, cursors[row], bits, words[row] >> 63 if bits else 0, True)
    return 0


@kernel
def _write_integers(values: I64, out: U8, cursors: I64) -> int:
    for row in range(len(cursors)):
        value, sign, rest = values[row], values[row] >> 63, 0
        if not -(2**53) <= value <= 2**53 and value != -(2**63):
            rest = abs(value) & ((1 << (11 - leading_zeros(abs(value)))) - 1)
            value = abs(value) - rest
        at = _write_magnitude(out, cursors[row], bits_of_float(abs(float(value))), sign, rest == 0)
        if rest:  # As a ratio, it is one term of two bytes, and the end.
            store_word(out, at, swap_bytes(2 << 32 | rest << 16) ^ sign)
            at += 7
        cursors[row] = at
    return 0


def numbers(values: Numbers) -> Piece:
    if values.kind is float:
        return Piece(10, _write_floats, (values.array.view(np.int64),))
    room = 10 if values.magnitude() <= 2**53 else 17
    return Piece(room, _write_integers, (values.array.astype(np.int64, copy=False),))
