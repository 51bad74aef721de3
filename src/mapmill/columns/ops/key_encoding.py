"""Encode keys as bytes that are equal and ordered exactly as the keys are.

Every encoded key starts with a tag for its kind, and its end can be found from its bytes alone. So a tuple
is encoded as its fields one after another, its first fields are a prefix of the whole, and inverting all
bits reverses the order.
"""

from __future__ import annotations

import datetime
import math
import numbers
import struct
import sys
from typing import Any

import numpy as np

from mapmill.columns.base import Column, Nulls, Numbers
from mapmill.columns.nested import Tuples
from mapmill.columns.strings import Bytes, Strings, Text

END, NONE, NUMBER, NAN, STR, BYTES, DATE, NAIVE, AWARE, TUPLE, LIST = (bytes([tag]) for tag in range(11))
_BELOW, _EXACT, _ABOVE = b"\0", b"\1", b"\2"
_INVERSE = bytes(range(255, -1, -1))
_LARGEST_EXACT_INTEGER = 2**53


class UnusableKeyError(TypeError):
    """A value of a kind that has no place in the order of keys."""


def invert(encoded: bytes) -> bytes:
    return encoded.translate(_INVERSE)


def encode_key(key: Any, lists: bool = False) -> bytes:
    """Encode one key. `lists` allows lists, which may be sorted as values but may not be keys.

    >>> encode_key(1) == encode_key(1.0) < encode_key("a") < encode_key(("a",))
    True
    """
    if isinstance(key, str):
        return STR + _escape(key.encode(errors="surrogatepass"))
    if isinstance(key, tuple) or (lists and isinstance(key, list)):
        fields = b"".join([encode_key(field, lists) for field in key])
        return (TUPLE if isinstance(key, tuple) else LIST) + fields + END
    if key is None:
        return NONE
    if isinstance(key, bytes):
        return BYTES + _escape(key)
    if isinstance(key, int | float):
        return _number(key)
    if isinstance(key, datetime.datetime):
        offset = key.utcoffset()
        since = key.replace(tzinfo=None) - datetime.datetime.min - (offset or datetime.timedelta())
        nanoseconds = since // datetime.timedelta(microseconds=1) * 1000 + getattr(key, "nanosecond", 0)
        return (NAIVE if offset is None else AWARE) + _integer(nanoseconds)
    if isinstance(key, datetime.date):
        return DATE + _integer(key.toordinal())
    if isinstance(key, np.bool_ | np.integer | np.floating):
        return _number(key.item())
    if isinstance(key, numbers.Number) and hasattr(key, "as_integer_ratio"):
        return _number(key)
    raise UnusableKeyError(type(key).__name__)


def _escape(raw: bytes) -> bytes:
    return raw.replace(b"\1", b"\1\2").replace(b"\0", b"\1\1") + END


def _number(number: Any) -> bytes:
    """Encode the nearest float. If the number does not equal that float, its exact ratio follows."""
    if number != number:
        return NAN
    try:
        nearest = float(number) + 0.0  # Adding zero turns -0.0 into 0.0.
    except OverflowError:
        nearest = math.inf if number > 0 else -math.inf
    if nearest != number:
        nearest = max(-sys.float_info.max, min(nearest, sys.float_info.max))
    bits = struct.pack(">d", nearest)
    head = NUMBER + (invert(bits) if nearest < 0 else bytes([bits[0] | 0x80]) + bits[1:])
    if nearest == number:
        return head + _EXACT
    return head + (_BELOW if number < nearest else _ABOVE) + _ratio(*number.as_integer_ratio())


def _ratio(numerator: int, denominator: int) -> bytes:
    """Encode a ratio as a continued fraction.

    A larger term makes the ratio larger and smaller in turn, so every second term is inverted. The end of
    the fraction counts as an infinite term.
    """
    terms = []
    while denominator:
        terms.append(_integer(numerator // denominator))
        numerator, denominator = denominator, numerator % denominator
    return b"".join(invert(term) if i % 2 else term for i, term in enumerate([*terms, b"\xff"]))


def _integer(value: int) -> bytes:
    size = (abs(value).bit_length() + 7) // 8
    encoded = b"\x80" + size.to_bytes(4) + abs(value).to_bytes(size)
    return invert(encoded) if value < 0 else encoded


def encode_keys(keys: Column, lists: bool = False) -> Bytes:
    """`encode_key` for every row."""
    match keys:
        case Nulls():
            return Bytes.repeat(NONE, len(keys))
        case Strings() if not len(keys.rows_with_bytes(0, 1)):
            return Bytes.repeat(STR if isinstance(keys, Text) else BYTES, len(keys)).joined_with(
                keys, suffix=END
            )
        case Numbers() if _floats_hold(keys):
            bits = (keys.array + 0.0).view(np.int64)
            bits ^= (bits >> 63) | -(2**63)
            rows = np.empty(len(keys), [("tag", "S1"), ("bits", ">i8"), ("rest", "S1")])
            rows["tag"], rows["bits"], rows["rest"] = NUMBER, bits, _EXACT
            return Bytes.from_offsets(rows.view(np.uint8), np.arange(len(keys) + 1) * rows.itemsize)
        case Tuples():
            return encode_fields([encode_keys(field, lists) for field in keys.fields])
    return Bytes.from_encoded([encode_key(key, lists) for key in keys])


def _floats_hold(keys: Numbers) -> bool:
    return keys.magnitude() <= _LARGEST_EXACT_INTEGER if keys.kind is int else not np.isnan(keys.array).any()


def encode_fields(fields: list[Bytes]) -> Bytes:
    """Tuples, from their fields' encodings."""
    joined = Bytes.repeat(TUPLE, len(fields[0]))
    for field in fields[:-1]:
        joined = joined.joined_with(field)
    return joined.joined_with(fields[-1], suffix=END)


def invert_keys(encoded: Bytes) -> Bytes:
    data, offsets = encoded.contiguous()
    return Bytes.from_offsets(~data, offsets)


def sortable(keys: Column) -> Strings:
    """Bytes that sort as these rows do. Plain strings are not encoded, so compare only within one result."""
    return keys if isinstance(keys, Strings) else encode_keys(keys)
