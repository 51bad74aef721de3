"""Convert Python values to Arrow arrays by fixed typing rules, because Arrow's inference changes values.

Arrays are put together from buffers. `pyarrow.array` would import pandas where that is installed, which
takes 45 MiB in every worker, and it drops a time's zone and nanoseconds silently.
"""

from __future__ import annotations

import datetime
import decimal
import functools
from collections.abc import Iterable, Sequence
from itertools import chain, repeat
from operator import floordiv, is_not, sub
from typing import Any

import numpy as np
import pyarrow as pa

from mapmill.columns import Bytes, Column, Dicts, Lists, Nulls, Numbers, Strings, Text, Tuples
from mapmill.columns.arrays import UnwritableError, array_items, is_array, python_time, what_to_yield
from mapmill.columns.arrow_times import NanosecondTime, OutOfRangeTime
from mapmill.columns.base import offsets_of
from mapmill.formats.parquet.arrow_types import check_lengths, check_names, common_type, inside, unwritable
from mapmill.model.errors import brief

_MICROSECOND, _EPOCH = datetime.timedelta(microseconds=1), datetime.datetime(1970, 1, 1)
_TYPES: dict[type, Any] = {  # A subclass comes before its base.
    type(None): pa.null(),
    bool: pa.bool_(),
    int: pa.int64(),
    float: pa.float64(),
    str: pa.large_string(),
    bytes: pa.large_binary(),
    bytearray: pa.large_binary(),
    datetime.datetime: pa.timestamp("us"),
    datetime.date: pa.date32(),
    datetime.time: pa.time64("us"),
    datetime.timedelta: pa.duration("us"),
    decimal.Decimal: pa.decimal128(38, 0),
    list: pa.large_list(pa.null()),
    tuple: pa.struct([("0", pa.null())]),
    dict: pa.struct([]),
}


def to_array(values: Column | list[Any], path: str = "") -> Any:
    """Convert one column of the output. `path` is its name in error messages."""
    match values:
        case Nulls() | Numbers() | Strings():
            return values.pack().to_arrow()
        case Tuples():
            return _struct(list(map(str, range(len(values.fields)))), values.fields, path)
        case Dicts():
            check_names(values.names, path)
            return _struct(values.names, values.rows.fields, path)
        case Lists():
            items = to_array(values.items if len(values.items) else [], path)
            return pa.LargeListArray.from_arrays(Numbers(values.offsets).to_arrow(), items)
    return _from_python(list(values), path)


def _refuse(path: str, problem: str) -> UnwritableError:
    return UnwritableError(f"in the Parquet column {path}, {problem}")


def _struct(names: Sequence[str], fields: Iterable[Any], path: str, missing: Any = None) -> Any:
    check_names(names, path)
    arrays = [to_array(field, inside(path, name)) for name, field in zip(names, fields)]
    return pa.StructArray.from_arrays(arrays, names, mask=missing)


def _from_python(values: list[Any], path: str) -> Any:
    if not (classes := dict.fromkeys(map(type, values))).keys() <= _TYPES.keys():
        values = [value if type(value) in _TYPES else _known(value, path) for value in values]
        classes = dict.fromkeys(map(type, values))
    if len(classes) == 1 and classes.keys() <= {str, float, bool}:  # Wide rows make this call very often.
        return _flat(values, _TYPES[type(values[0])], path)
    kinds = (next(_TYPES[base] for base in _TYPES if issubclass(each, base)) for each in classes)
    kind = functools.reduce(functools.partial(common_type, path=path), kinds, pa.null())
    if kind == pa.null():
        return pa.nulls(len(values))
    is_present = np.fromiter(map(is_not, values, repeat(None)), bool, len(values))
    present = [value for value in values if value is not None] if type(None) in classes else values
    if pa.types.is_nested(kind):
        try:
            return _nested(values, present, Numbers(~is_present).to_arrow(), path)
        except RecursionError:
            raise UnwritableError("a list or dict holds itself, or is nested too deeply") from None
    array = _flat(present, kind, path)
    if len(present) == len(values):
        return array
    places = Numbers(np.cumsum(is_present) - 1).to_arrow().buffers()[1]
    validity = Numbers(is_present).to_arrow().buffers()[1]
    return array.take(pa.Array.from_buffers(pa.int64(), len(values), [validity, places]))


def _known(value: Any, path: str) -> Any:
    """Convert the value to an instance of a class in _TYPES, or of a subclass of one."""
    if isinstance(value, NanosecondTime | OutOfRangeTime):
        value.refuse()
    if is_array(value.__class__):
        value = array_items(value)
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = python_time(value)
    elif isinstance(value, np.number | np.bool_):
        value = value.item()
    is_time = isinstance(value, datetime.datetime | datetime.timedelta | np.datetime64 | np.timedelta64)
    if is_time and value != value:  # This is pandas' NaT, a missing time.
        return None
    if is_time and getattr(value, "nanosecond", getattr(value, "nanoseconds", isinstance(value, np.generic))):
        raise _refuse(path, f"times are in microseconds, which cannot hold {value}. Round it, or yield text")
    if not isinstance(value, tuple(_TYPES)):
        raise _refuse(path, f"there is no type for a {type(value).__name__}. {what_to_yield(value)}")
    return value


def _nested(values: list[Any], present: list[Any], missing: Any, path: str) -> Any:
    if isinstance(present[0], list):
        offsets = Numbers(offsets_of(np.array([len(value or ()) for value in values]))).to_arrow()
        items = to_array(list(chain.from_iterable(present)), path)
        return pa.LargeListArray.from_arrays(offsets, items, mask=missing)
    if isinstance(present[0], tuple):
        check_lengths(set(map(len, present)), path)
        places = range(len(present[0]))
        fields = ([value and value[place] for value in values] for place in places)
        return _struct(list(map(str, places)), fields, path, missing)
    names = list(dict.fromkeys(chain.from_iterable(present)))
    if not names:
        validity = Numbers(np.array([value is not None for value in values])).to_arrow().buffers()[1]
        return pa.Array.from_buffers(pa.struct([]), len(values), [validity])
    fields = ([value.get(name) if value else None for value in values] for name in names)
    return _struct(names, fields, path, missing)


def _flat(values: list[Any], kind: Any, path: str) -> Any:
    """Convert values that are not nested and not None."""
    if kind == pa.large_string():
        return Text.from_list(values).to_arrow()
    if kind == pa.large_binary():
        return Bytes.from_encoded(values).to_arrow()
    if kind == pa.bool_():
        return Numbers(np.array(values, bool)).to_arrow()
    if kind == pa.float64():
        return _doubles(values, path)
    if pa.types.is_decimal(kind):
        return _decimals(values, path)
    counts: Iterable[int] = values
    if pa.types.is_temporal(kind):
        kind, counts = _time_counts(values, kind, path)
    try:
        numbers = np.fromiter(counts, f"i{kind.byte_width}", len(values))
    except OverflowError:
        raise _refuse(path, f"{brief(max(values, key=abs))} does not fit in 64 bits") from None
    return pa.Array.from_buffers(kind, len(values), [None, pa.py_buffer(numbers)])


def _doubles(values: list[Any], path: str) -> Any:
    if int in set(map(type, values)):
        largest = max((value for value in values if type(value) is int), key=abs)
        if abs(largest) > 2**53:
            raise unwritable(path, f"it holds floats, and {brief(largest)} is too large to be one exactly")
    return Numbers(np.array(values, float)).to_arrow()


def _decimals(values: list[Any], path: str) -> Any:
    if not all(value.is_finite() for value in values):
        raise _refuse(path, "a Decimal must be finite")
    scale = max(0, *(-value.as_tuple().exponent for value in values))
    if scale + max(0, *(value.adjusted() + 1 for value in values if value), 0) > 38:
        raise _refuse(path, "a Decimal has at most 38 digits, counted at the largest scale used")
    return Text.from_list([f"{value:f}" for value in values]).to_arrow().cast(pa.decimal128(38, scale))


def _time_counts(values: list[Any], kind: Any, path: str) -> tuple[Any, Iterable[int]]:
    """The type, and each value as the days or microseconds that the type counts."""
    if kind == pa.date32():
        return kind, map(sub, map(datetime.date.toordinal, values), repeat(_EPOCH.toordinal()))
    spans: Iterable[Any] = values
    if pa.types.is_time(kind):
        if any(value.tzinfo for value in values):
            raise _refuse(path, "a time of day cannot have a zone. Yield a datetime, or text")
        spans = (datetime.datetime.combine(_EPOCH, value) - _EPOCH for value in values)
    elif pa.types.is_timestamp(kind):
        zones = {
            None if offset is None else "UTC" for offset in set(map(datetime.datetime.utcoffset, values))
        }
        kind = functools.reduce(
            functools.partial(common_type, path=path), (pa.timestamp("us", zone) for zone in zones)
        )
        spans = map(sub, values, repeat(_EPOCH.replace(tzinfo=datetime.UTC if kind.tz else None)))
    return kind, map(floordiv, spans, repeat(_MICROSECOND))
