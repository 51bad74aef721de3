"""Make columns from Arrow arrays, sharing their buffers. Types come from Arrow and are never inferred."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from mapmill.columns.arrow_extensions import extension_of, extension_values
from mapmill.columns.arrow_times import from_times
from mapmill.columns.base import Column, Nulls, Numbers
from mapmill.columns.building import concat, from_list
from mapmill.columns.nested import Dicts, Lists, Tuples, tuple_field_names
from mapmill.columns.strings import Bytes, Text

#: A function that makes a column from an array of dates, times or durations without nulls.
Times = Callable[[Any], Column]
_WITHOUT_VIEWS = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}


def from_arrow(array: Any, times: Times = from_times, field: Any = None) -> Column:
    """Convert an array to a column. Its `field` in a schema may name an extension type.

    Structs become dicts, or tuples if their fields are named 0, 1 and so on. Rarer types are converted
    through Python objects.
    """
    if isinstance(array, pa.ChunkedArray):
        whole: Column = concat([from_arrow(chunk, times, field) for chunk in array.chunks])
        return whole
    kind = array.type
    if array.null_count == len(array):
        return Nulls(len(array))
    if extension := extension_of(kind, field):
        storage = getattr(array, "storage", array)
        values = extension_values(array, *extension, lambda: from_arrow(storage, times).to_list())
        return from_arrow(storage, times) if values is None else from_list(values)
    if kind in _WITHOUT_VIEWS:  # Arrow cannot drop the nulls of views.
        return from_arrow(array.cast(_WITHOUT_VIEWS[kind]), times)
    nested = _nested(array, times)
    if not array.null_count:
        return _flat(array, times) if nested is None else nested
    valid = _numbers(array.is_valid())
    present = _flat(array.drop_null(), times) if nested is None else nested.filter(valid)
    with_nulls: Column = concat([present, Nulls(1)]).take(np.where(valid, np.cumsum(valid) - 1, len(present)))
    return with_nulls


def _numbers(array: Any) -> Any:
    """View an array without nulls as NumPy. `to_numpy` is avoided: it imports pandas, which takes 45 MiB."""
    kind, data = array.type, array.buffers()[1]
    if pa.types.is_boolean(kind):
        bits = np.unpackbits(
            np.frombuffer(data, np.uint8), count=array.offset + len(array), bitorder="little"
        )
        return bits[array.offset :].view(bool)
    letter = "f" if pa.types.is_floating(kind) else "u" if pa.types.is_unsigned_integer(kind) else "i"
    return np.frombuffer(data, f"{letter}{kind.byte_width}", len(array), array.offset * kind.byte_width)


def _nested(array: Any, times: Times) -> Column | None:
    """Convert structs, lists or maps, and return None for other types. Null rows get arbitrary values."""
    kind, types = array.type, pa.types
    if types.is_struct(kind) and kind.num_fields:
        names = [field.name for field in kind]
        rows = Tuples(*(from_arrow(values, times, field) for values, field in zip(array.flatten(), kind)))
        return rows if names == tuple_field_names(len(names)) else Dicts(names, rows)
    if types.is_list_view(kind) or types.is_large_list_view(kind):
        lengths = array.value_lengths().fill_null(0).to_numpy()
        return Lists.from_lengths(lengths, from_arrow(array.flatten(), times, kind.value_field))
    if types.is_fixed_size_list(kind):
        offsets = np.arange(array.offset, array.offset + len(array) + 1) * kind.list_size
    elif types.is_list(kind) or types.is_large_list(kind) or types.is_map(kind):
        offsets = _numbers(array.offsets).astype(np.int64, copy=False)
    else:
        return None
    items = array.values[offsets[0] : offsets[-1]]
    if types.is_map(kind):  # Its items are (key, value).
        fields = [field.with_name(name) for field, name in zip(items.type, tuple_field_names(2))]
        items = pa.StructArray.from_arrays(items.flatten(), fields=fields)
    return Lists(offsets - offsets[0] if offsets[0] else offsets, from_arrow(items, times, kind.field(0)))


def _flat(array: Any, times: Times) -> Column:
    """Convert an array that is not nested and has no nulls."""
    kind, types = array.type, pa.types
    if types.is_dictionary(kind):
        return from_arrow(array.dictionary, times).take(_numbers(array.indices).astype(np.int64))
    if types.is_floating(kind) or types.is_boolean(kind) or (types.is_integer(kind) and kind != pa.uint64()):
        return Numbers(_numbers(array))
    if types.is_temporal(kind) and not types.is_interval(kind):
        return times(array)
    for strings, narrow, wide in (
        (Text, pa.string(), pa.large_string()),
        (Bytes, pa.binary(), pa.large_binary()),
    ):
        if kind in (narrow, wide):
            _, bounds, data = array.buffers()
            width = np.dtype(np.int64 if kind == wide else np.int32)
            offsets = np.frombuffer(bounds, width, len(array) + 1, array.offset * width.itemsize)
            return strings.from_offsets(
                np.frombuffer(data or b"", np.uint8), offsets.astype(np.int64, copy=False)
            )
    return from_list(array.to_pylist())
