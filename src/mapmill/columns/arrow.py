"""Columns to and from Arrow arrays, sharing their buffers. No type is ever inferred."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa

from mapmill.columns.base import Column, Nulls, Numbers
from mapmill.columns.building import concat, from_list
from mapmill.columns.nested import Dicts, Lists, Tuples
from mapmill.columns.strings import Bytes, Strings, Text


def _positions(count: int) -> list[str]:
    return [str(i) for i in range(count)]


def to_arrow(values: Column) -> Any:
    match values:
        case Nulls():
            return pa.nulls(len(values))
        case Numbers() if values.kind is not bool:
            kind = pa.from_numpy_dtype(values.array.dtype)
            return pa.Array.from_buffers(kind, len(values), [None, pa.py_buffer(values.array)])
        case Numbers():
            bits = np.packbits(values.array, bitorder="little")
            return pa.Array.from_buffers(pa.bool_(), len(values), [None, pa.py_buffer(bits)])
        case Strings():
            data, offsets = values.contiguous()
            kind = pa.large_string() if isinstance(values, Text) else pa.large_binary()
            return pa.Array.from_buffers(kind, len(values), [None, pa.py_buffer(offsets), pa.py_buffer(data)])
        case Tuples():
            return to_arrow(Dicts(_positions(len(values.fields)), values))
        case Dicts():
            return pa.StructArray.from_arrays(list(map(to_arrow, values.rows.fields)), values.names)
        case Lists():
            return pa.LargeListArray.from_arrays(to_arrow(Numbers(values.offsets)), to_arrow(values.items))
    raise TypeError("these values share no Arrow type; use to_list()")


def from_arrow(array: Any) -> Column:
    """Structs are dicts, or tuples if their fields are named 0, 1, ... Rarer types go through Python."""
    if isinstance(array, pa.ChunkedArray):
        whole: Column = concat([from_arrow(chunk) for chunk in array.chunks])
        return whole
    kind, types = array.type, pa.types
    if array.null_count == len(array):
        return Nulls(len(array))
    if array.null_count:
        present = iter(from_arrow(array.drop_null()))
        return from_list([next(present) if valid else None for valid in array.is_valid().to_pylist()])
    if types.is_dictionary(kind):
        return from_arrow(array.dictionary).take(array.indices.to_numpy().astype(np.int64))
    if types.is_floating(kind) or types.is_boolean(kind) or (types.is_integer(kind) and kind != pa.uint64()):
        return Numbers(array.to_numpy(zero_copy_only=False))
    if types.is_struct(kind) and kind.num_fields:
        names, rows = [field.name for field in kind], Tuples(*map(from_arrow, array.flatten()))
        return rows if names == _positions(len(names)) else Dicts(names, rows)
    if types.is_list(kind) or types.is_large_list(kind):
        offsets = array.offsets.to_numpy().astype(np.int64, copy=False)
        return Lists(offsets - offsets[0] if offsets[0] else offsets, from_arrow(array.flatten()))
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
