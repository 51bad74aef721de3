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
from collections.abc import Iterable
from typing import Any

import numpy as np

from mapmill.columns.base import Column, Nulls, Numbers
from mapmill.columns.converted import Converted
from mapmill.columns.mixed import Mixed
from mapmill.columns.nested import Lists, Tuples
from mapmill.columns.ops import key_pieces
from mapmill.columns.ops.key_pieces import (
    AWARE,
    BYTES,
    DATE,
    DURATION,
    END,
    LIST,
    NAIVE,
    NAN,
    NEGATIVE,
    NONE,
    NUMBER,
    STR,
    TUPLE,
    Piece,
    tag,
)
from mapmill.columns.strings import Bytes, Strings, Text
from mapmill.columns.times import Dates, Datetimes, Timedeltas
from mapmill.kernels.kernel import I64

_TAGS = [bytes([number]) for number in range(LIST + 1)]
_INVERSE = bytes(range(255, -1, -1))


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
        return _TAGS[STR] + _escape(key.encode(errors="surrogatepass"))
    if isinstance(key, tuple) or (lists and isinstance(key, list)):
        items = tuple.__iter__(key) if isinstance(key, tuple) else key
        fields = b"".join([encode_key(field, lists) for field in items])
        return _TAGS[TUPLE if isinstance(key, tuple) else LIST] + fields + _TAGS[END]
    if key is None:
        return _TAGS[NONE]
    if isinstance(key, bytes):
        return _TAGS[BYTES] + _escape(key)
    if isinstance(key, int | float):
        return _number(key)
    if isinstance(key, datetime.datetime):
        offset = key.utcoffset()
        since = key.replace(tzinfo=None) - datetime.datetime.min - (offset or datetime.timedelta())
        return _TAGS[NAIVE if offset is None else AWARE] + _duration(since, getattr(key, "nanosecond", 0))
    if isinstance(key, datetime.date):
        return _TAGS[DATE] + key.toordinal().to_bytes(4)
    if isinstance(key, datetime.timedelta):
        return _TAGS[DURATION] + _duration(key, getattr(key, "nanoseconds", 0))
    if isinstance(key, np.bool_ | np.integer | np.floating):
        return _number(key.item())
    if isinstance(key, numbers.Number) and hasattr(key, "as_integer_ratio"):
        return _number(key)
    raise UnusableKeyError(type(key).__name__)


def _duration(span: datetime.timedelta, nanoseconds: int) -> bytes:
    """Its days, then the nanoseconds of its last day. pandas' times have `nanoseconds` beyond Python's."""
    rest = (span.seconds * 10**6 + span.microseconds) * 1000 + nanoseconds
    return (span.days + 2**31).to_bytes(4) + rest.to_bytes(6)


def _escape(raw: bytes) -> bytes:
    return raw.replace(b"\1", b"\1\2").replace(b"\0", b"\1\1") + _TAGS[END]


def _number(number: Any) -> bytes:
    """Encode a sign, and the 63 other bits of the float that the number is, or else of the next towards 0.

    A byte holds seven of the bits, and then a bit that says whether more follows. Zeros at the end are left
    out, so small integers are short. Whatever the float leaves of the number follows as a ratio.
    """
    if number != number:
        return _TAGS[NAN]
    try:
        inner = float(number)
    except OverflowError:
        inner = math.inf if number > 0 else -math.inf
    if (inner < number) if number < 0 else (inner > number):
        inner = math.nextafter(inner, 0)
    bits = int.from_bytes(struct.pack(">d", abs(inner)))
    encoded = bytes([(bits >> shift & 127) << 1 | 1 for shift in range(56, -1, -7)])
    if inner == number:
        encoded = encoded.rstrip(b"\1") or b"\1"
        encoded = encoded[:-1] + bytes([encoded[-1] - 1])
    else:
        (top, bottom), (inner_top, inner_bottom) = number.as_integer_ratio(), inner.as_integer_ratio()
        encoded += _ratio(abs(top * inner_bottom - inner_top * bottom), bottom * inner_bottom)
    return _TAGS[NEGATIVE] + invert(encoded) if number < 0 else _TAGS[NUMBER] + encoded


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
    size = max((value.bit_length() + 7) // 8, 2)
    return size.to_bytes(4) + value.to_bytes(size)


def encode_keys(keys: Column, lists: bool = False) -> Bytes:
    """`encode_key` for every row."""
    if isinstance(keys, Mixed):
        encoded: Bytes = keys.arranged(_spans_of([encode_keys(each, lists) for each in keys.variants]))
        return encoded
    return key_pieces.joined(_pieces(keys, lists), len(keys))


def _spans_of(parts: list[Bytes]) -> Bytes:
    """As `Bytes.concat`, but the gaps between rows are copied too, which is quicker than closing them."""
    bases = np.cumsum([0, *(len(part.data) for part in parts)])
    starts = np.concatenate([part.starts + base for part, base in zip(parts, bases)])
    ends = np.concatenate([part.ends + base for part, base in zip(parts, bases)])
    return Bytes.of_spans(np.concatenate([part.data for part in parts]), starts, ends)


def _pieces(keys: Column, lists: bool) -> list[Piece]:
    match keys:
        case Nulls():
            return [tag(NONE)]
        case Strings():
            if len(rows := keys.rows_with_bytes(0, 1)):
                escaped = [_escape(raw)[:-1] for raw in keys.take(rows).encoded_rows()]
                keys = keys.replace_rows(rows, keys.from_encoded(escaped))
            return [key_pieces.spans(keys, STR if isinstance(keys, Text) else BYTES)]
        case Numbers():
            return [key_pieces.numbers(keys)]
        case Tuples():
            return [tag(TUPLE), *(each for field in keys.fields for each in _pieces(field, lists)), tag(END)]
        case Mixed():
            return [key_pieces.spans(encode_keys(keys, lists))]
        case Dates():
            return [tag(DATE), key_pieces.unsigned(keys.ordinals, 4)]
        case Datetimes() if keys.offsets is not None:
            return _duration_pieces(AWARE, keys.micros - keys.offsets)
        case Datetimes() | Timedeltas():
            return _duration_pieces(NAIVE if isinstance(keys, Datetimes) else DURATION, keys.micros)
        case Lists() if lists:
            return _sequence_pieces(LIST, keys, lists)
        case Converted(states=Lists() as items) if keys.of is tuple:
            return _sequence_pieces(TUPLE, items, lists)
        case Converted() if issubclass(keys.of, tuple | np.number | np.bool_):
            return _pieces(keys.states, lists)
    return [key_pieces.spans(Bytes.from_encoded([encode_key(key, lists) for key in keys]))]


def _duration_pieces(kind: int, micros: I64) -> list[Piece]:
    days = micros // 86_400_000_000
    nanoseconds = (micros - days * 86_400_000_000) * 1000
    return [tag(kind), key_pieces.unsigned(days + 2**31, 4), key_pieces.unsigned(nanoseconds, 6)]


def _sequence_pieces(kind: int, sequences: Lists[Any], lists: bool) -> list[Piece]:
    data, offsets = encode_keys(sequences.items, lists).contiguous()
    return [key_pieces.spans(Bytes.from_offsets(data, offsets.take(sequences.offsets)), kind)]


def encode_tuple(fields: Iterable[bytes]) -> bytes:
    """A tuple, from its fields' encodings."""
    return b"".join([_TAGS[TUPLE], *fields, _TAGS[END]])


def encode_fields(fields: list[Bytes]) -> Bytes:
    """`encode_tuple` for every row."""
    return key_pieces.joined([tag(TUPLE), *map(key_pieces.spans, fields), tag(END)], len(fields[0]))


def invert_keys(encoded: Bytes) -> Bytes:
    return Bytes.of_spans(~encoded.data, encoded.starts, encoded.ends)


def sortable(keys: Column) -> Strings:
    """Bytes that sort as these rows do. Plain strings are not encoded, so compare only within one result."""
    return keys if isinstance(keys, Strings) else encode_keys(keys)
