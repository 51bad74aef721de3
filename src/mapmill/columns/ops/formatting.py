"""Turn columns into text, as the output files show values."""

from __future__ import annotations

import datetime
import decimal
from itertools import repeat
from typing import Any

import numpy as np

from mapmill.columns.arrays import UnwritableError, array_items, is_array
from mapmill.columns.base import Column, Nulls, Numbers
from mapmill.columns.converted import Converted
from mapmill.columns.mixed import Mixed
from mapmill.columns.nested import Lists, Tuples
from mapmill.columns.ops.iso_times import iso_text
from mapmill.columns.ops.unabridged import whole_text
from mapmill.columns.strings import Bytes, Strings, Text
from mapmill.columns.times import Dates, Datetimes

_FEW_FLOATS = 2000  # They are written before msgspec would be imported.


def field_bytes(value: Any, errors: str = "strict") -> bytes:
    """A value as the text output shows it.

    Tuples, lists and arrays become tab-separated fields, dates are in ISO form, bytes are unchanged, None
    is empty, and all else goes through `str`. Raises UnwritableError if `str` would leave part of the value
    out.
    """
    if type(value) is str:
        return value.encode("utf-8", errors)
    if isinstance(value, bytes | bytearray):
        return bytes(value)
    if isinstance(value, tuple | list):
        try:
            return b"\t".join(map(field_bytes, value, repeat(errors)))
        except RecursionError:
            raise UnwritableError("a list holds itself, or is nested too deeply") from None
    if isinstance(value, datetime.date):
        return value.isoformat().encode()
    if is_array(value.__class__):
        return field_bytes(array_items(value), errors)
    return b"" if value is None else whole_text(value).encode("utf-8", errors)


def as_text(values: Column) -> Any:
    """Each row as `field_bytes` gives it. The result is Text unless it may hold raw bytes."""
    match values:
        case Strings():
            return values
        case Numbers() if values.kind is int:
            return Text.from_integers(values.array)
        case Numbers() if values.kind is float and len(values) > _FEW_FLOATS:
            return _floats_as_text(values)
        case Numbers():
            return Text.from_list(list(map(repr, values.to_list())))
        case Tuples():
            return join(*values.fields, separator="\t")
        case Lists():
            return join_lists(values, "\t")
        case Nulls():
            return Text.repeat("", len(values))
        case Dates() | Datetimes():
            return iso_text(values)
        case Mixed():
            texts = list(map(as_text, values.variants))
            kind = Text if all(isinstance(text, Text) for text in texts) else Bytes
            return values.arranged(kind.concat(texts))
        case Converted() if values.of is decimal.Decimal or values.of is tuple:
            return as_text(values.states)
    return Bytes.from_encoded(list(map(field_bytes, values)))


def _floats_as_text(values: Numbers) -> Text:
    """msgspec finds the same digits as `repr` several times sooner, but it spells exponents otherwise."""
    import msgspec

    texts = Text.from_encoded([msgspec.json.encode(values.to_list())[1:-1]]).split(",").items
    sizes = abs(values.array)
    if len(rows := np.flatnonzero(~((sizes >= 1e-4) & (sizes < 1e16) | (sizes == 0)))):
        return texts.replace_rows(rows, Text.from_list(list(map(repr, values.take(rows)))))
    return texts


def join(*parts: Column, separator: str | bytes = "", suffix: str | bytes = "") -> Any:
    """Row by row, the parts as text with `separator` between them and `suffix` after."""
    joined, *rest = map(as_text, parts)
    if any(isinstance(part, Bytes) for part in rest):
        joined = Bytes(joined.data, joined.starts, joined.ends, joined.offsets)
    if not rest:
        return joined.suffixed(suffix) if suffix else joined
    for part in rest[:-1]:
        joined = joined.joined_with(part, separator)
    return joined.joined_with(rest[-1], separator, suffix)


def join_lists(lists: Lists[Any], separator: str, *more: Column, between: str = "") -> Any:
    """Join each list's items into one text.

    Each of the `more` columns has a row for every item, which is written after that item and `between`.
    """
    items = join(lists.items, *more, separator=between, suffix=separator)
    data, offsets = items.contiguous()
    bounds = offsets.take(lists.offsets)
    ends = np.maximum(bounds[1:] - len(separator.encode()), bounds[:-1])
    return items.kind(data, bounds[:-1], ends)
