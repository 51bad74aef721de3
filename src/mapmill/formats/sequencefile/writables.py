"""Hadoop's writables, a column at a time. Numbers are big-endian."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from mapmill.columns import Bytes, Column, Nulls, Numbers, Strings, as_text
from mapmill.columns.arrays import UnwritableError
from mapmill.kernels.kernel import I64
from mapmill.model.errors import brief

PACKAGE = "org.apache.hadoop.io."
_NUMBERS = {
    "IntWritable": ">i4",
    "LongWritable": ">i8",
    "FloatWritable": ">f4",
    "DoubleWritable": ">f8",
    "BooleanWritable": "?",
}
WRITABLES = ("Text", "BytesWritable", "NullWritable", *_NUMBERS)
_BY_TYPE: list[tuple[Any, str]] = [
    (type(None), "NullWritable"),
    (bool | np.bool_, "BooleanWritable"),
    (np.timedelta64, "Text"),  # NumPy counts it among the integers.
    (int | np.integer, "LongWritable"),
    (float | np.floating, "DoubleWritable"),
    (bytes | bytearray, "BytesWritable"),
    (object, "Text"),
]
_ALSO_HOLDS = {
    "IntWritable": {"LongWritable"},
    "FloatWritable": {"LongWritable", "DoubleWritable"},
    "DoubleWritable": {"LongWritable"},
    "BytesWritable": {"Text"},
    "Text": set(WRITABLES),
}


def fixed(numbers: Any, dtype: str) -> Bytes:
    array = np.asarray(numbers).astype(dtype)
    return Bytes.from_offsets(array.view(np.uint8), np.arange(len(array) + 1) * array.itemsize)


def vints(lengths: I64) -> Bytes:
    """Hadoop's variable-length integers: one byte up to 127, or else a width byte and then the number."""
    widths = np.searchsorted([128, 1 << 8, 1 << 16, 1 << 24], lengths, "right")
    data, ends = fixed(lengths, ">i8").data, np.arange(1, len(lengths) + 1) * 8
    starts, wide = ends - 1 - widths, np.flatnonzero(widths)
    data[starts[wide]] = 0x90 - widths[wide]
    return Bytes(data, starts, ends)


def read_vint(read: Callable[[int], bytes]) -> int:
    first = read(1)[0]
    if first >= 0x80 and not 0x8C <= first < 0x90:
        raise ValueError("a length is out of range")
    return first if first < 0x80 else int.from_bytes(read(0x90 - first))


def natural_writables(values: Column) -> set[str]:
    """The writables that the values' Python types stand for."""
    sample = values[:1] if isinstance(values, Nulls | Numbers | Strings) else values
    return {
        next(name for base, name in _BY_TYPE if issubclass(kind, base)) for kind in set(map(type, sample))
    }


def serialize(values: Column, writable: str) -> Bytes:
    if misfits := natural_writables(values) - {writable, *_ALSO_HOLDS.get(writable, ())}:
        misfit = next(
            values[row] for row in range(len(values)) if natural_writables(values[row : row + 1]) & misfits
        )
        raise UnwritableError(f"{writable} cannot hold {brief(misfit)}")
    if writable == "NullWritable":
        return Bytes.repeat(b"", len(values))
    if writable in _NUMBERS:
        return _serialize_numbers(values, writable)
    text = as_text(values)
    return (vints(text.lengths()) if writable == "Text" else fixed(text.lengths(), ">i4")).joined_with(text)


def _serialize_numbers(values: Column, writable: str) -> Bytes:
    dtype = _NUMBERS[writable]
    numbers = values.array if isinstance(values, Numbers) else np.array(values.to_list(), object)
    if np.dtype(dtype).kind == "i":
        limits = np.iinfo(dtype)
        for extreme in numbers.min(initial=0), numbers.max(initial=0):
            if not limits.min <= extreme <= limits.max:
                raise UnwritableError(f"{writable} has {limits.bits} bits, too few for {extreme}")
    if np.dtype(dtype).kind != "f":
        return fixed(numbers, dtype)
    try:
        with np.errstate(over="raise"):
            # Convert through a double, as a Python int would be, so that every kind of column rounds alike.
            return fixed(numbers.astype(float), dtype)
    except (FloatingPointError, OverflowError):
        raise UnwritableError(f"{writable} cannot hold a number as large as this") from None


def deserialize(raw: Bytes, writable: str) -> Column:
    """Decode a column; Text comes as unvalidated bytes. Raises ValueError for a row of the wrong size."""
    lengths = raw.lengths()
    if writable in ("Text", "BytesWritable") and lengths.all():
        first = raw.data.take(raw.starts).astype(np.int64)
        widths = np.where(first < 0x80, 1, 0x91 - first) if writable == "Text" else 4
        # Checking the last byte of the length prefix is enough to detect a misaligned record.
        last = raw.data.take(raw.starts + widths - 1, mode="clip")
        if np.all((widths > 0) & (lengths >= widths) & (last == (lengths - widths) & 0xFF)):
            return Bytes(raw.data, raw.starts + widths, raw.ends)
    elif writable in _NUMBERS and (lengths == np.dtype(_NUMBERS[writable]).itemsize).all():
        return Numbers(raw.pack().data.view(_NUMBERS[writable]))
    elif writable == "NullWritable" and not lengths.any():
        return Nulls(len(raw))
    raise ValueError(f"a record has the wrong size for {writable}")
