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
from mapmill.columns.converted import Converted
from mapmill.columns.mixed import Mixed
from mapmill.columns.nested import Lists, Tuples
from mapmill.columns.strings import Bytes, Strings, Text
from mapmill.columns.times import Dates, Datetimes, Timedeltas
from mapmill.kernels.kernel import I64

END, NONE, NUMBER, NAN, STR, BYTES, DATE, NAIVE, AWARE, DURATION, TUPLE, LIST = (
    bytes([n]) for n in range(12)
)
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
        items = tuple.__iter__(key) if isinstance(key, tuple) else key
        fields = b"".join([encode_key(field, lists) for field in items])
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
        return (NAIVE if offset is None else AWARE) + _duration(since, getattr(key, "nanosecond", 0))
    if isinstance(key, datetime.date):
        return DATE + key.toordinal().to_bytes(4)
    if isinstance(key, datetime.timedelta):
        return DURATION + _duration(key, getattr(key, "nanoseconds", 0))
    if isinstance(key, np.bool_ | np.integer | np.floating):
        return _number(key.item())
    if isinstance(key, numbers.Number) and hasattr(key, "as_integer_ratio"):
        return _number(key)
    raise UnusableKeyError(type(key).__name__)


def _duration(span: datetime.timedelta, nanoseconds: int) -> bytes:
    """Its days, then the nanoseconds of its last day. pandas' times have `nanoseconds` beyond Python's."""
    rest = (span.seconds * 10**6 + span.microseconds) * 1000 + nanoseconds
    return (span.days + 2**31).to_bytes(4) + rest.to_bytes(8)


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
    size = max((abs(value).bit_length() + 7) // 8, 8)
    encoded = b"\x80" + size.to_bytes(4) + abs(value).to_bytes(size)
    return invert(encoded) if value < 0 else encoded


def encode_keys(keys: Column, lists: bool = False) -> Bytes:
    """`encode_key` for every row."""
    match keys:
        case Nulls():
            return Bytes.repeat(NONE, len(keys))
        case Strings():
            return _encode_strings(keys)
        case Numbers():
            return _encode_numbers(keys.array)
        case Tuples():
            return encode_fields([encode_keys(field, lists) for field in keys.fields])
        case Mixed():
            joined: Bytes = keys.arranged(Bytes.concat([encode_keys(each, lists) for each in keys.variants]))
            return joined
        case Dates():
            return _fixed_width(DATE, (">u4", keys.ordinals))
        case Datetimes() if keys.offsets is not None:
            return _encode_durations(AWARE, keys.micros - keys.offsets)
        case Datetimes() | Timedeltas():
            return _encode_durations(NAIVE if isinstance(keys, Datetimes) else DURATION, keys.micros)
        case Lists() if lists:
            return _encode_sequences(LIST, keys, lists)
        case Converted(states=Lists() as items) if keys.of is tuple:
            return _encode_sequences(TUPLE, items, lists)
        case Converted() if issubclass(keys.of, tuple | np.number | np.bool_):
            return encode_keys(keys.states, lists)
    return Bytes.from_encoded([encode_key(key, lists) for key in keys])


def _fixed_width(tag: bytes, *fields: tuple[str, Any]) -> Bytes:
    """Rows of a tag and some fields. A field is a NumPy type and an array or, after the first, a constant."""
    count = len(fields[0][1])
    rows = np.empty(count, ",".join(["S1", *(dtype for dtype, _ in fields)]))
    for number, values in enumerate([tag, *(values for _, values in fields)]):
        rows[f"f{number}"] = values
    return Bytes.from_offsets(rows.view(np.uint8), np.arange(count + 1) * rows.itemsize)


def _encode_strings(keys: Strings) -> Bytes:
    tags = Bytes.repeat(STR if isinstance(keys, Text) else BYTES, len(keys))
    encoded = tags.joined_with(keys, suffix=END)
    if len(rows := keys.rows_with_bytes(0, 1)):
        return encoded.replace_rows(rows, Bytes.from_encoded(list(map(encode_key, keys.take(rows)))))
    return encoded


def _encode_numbers(values: Any) -> Bytes:
    bits = (values + 0.0).view(np.int64)
    bits ^= (bits >> 63) | -(2**63)
    encoded = _fixed_width(NUMBER, (">i8", bits), ("S1", _EXACT))
    if values.dtype.kind == "f":
        rows = np.flatnonzero(np.isnan(values))
        return encoded.replace_rows(rows, Bytes.repeat(NAN, len(rows))) if len(rows) else encoded
    if Numbers(values).magnitude() <= _LARGEST_EXACT_INTEGER:
        return encoded
    nearest = values + 0.0
    # The float 2**63 is above every int64, and is not one itself.
    rounded = np.minimum(nearest, np.nextafter(2.0**63, 0)).astype(np.int64)
    is_below = (values < rounded) | (nearest == 2.0**63)
    rows = np.flatnonzero(is_below | (values != rounded))
    sides = np.where(is_below, _BELOW[0], _ABOVE[0])[rows]
    # These are the bytes of `_ratio` for a whole number: one term of eight bytes, and the end.
    signs = values[rows] >> 63
    term = (">i4", signs ^ -(2**31)), ("i1", signs ^ 8), (">i8", abs(values[rows]) ^ signs)
    return encoded.replace_rows(
        rows, _fixed_width(NUMBER, (">i8", bits[rows]), ("u1", sides), *term, ("u1", 0))
    )


def _encode_durations(tag: bytes, micros: I64) -> Bytes:
    days, rest = np.divmod(micros, 86_400_000_000)
    return _fixed_width(tag, (">u4", days + 2**31), (">u8", rest * 1000))


def _encode_sequences(tag: bytes, sequences: Lists[Any], lists: bool) -> Bytes:
    data, offsets = encode_keys(sequences.items, lists).contiguous()
    items = Bytes.from_offsets(data, offsets.take(sequences.offsets))
    return Bytes.repeat(tag, len(sequences)).joined_with(items, suffix=END)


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
