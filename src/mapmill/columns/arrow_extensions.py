"""Arrow's extension types whose storage is not their value, such as pandas' periods."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

import pyarrow as pa


def extension_of(kind: Any, field: Any) -> tuple[str, bytes] | None:
    """The name and the settings of an extension type.

    Arrow knows pandas' types only once pandas has used them. Until then it names them in the field.
    """
    if isinstance(kind, pa.BaseExtensionType):
        settings = kind.__arrow_ext_serialize__() if isinstance(kind, pa.ExtensionType) else b""
        return kind.extension_name, settings
    notes = (field and field.metadata) or {}
    name = notes.get(b"ARROW:extension:name")
    return (name.decode(), notes.get(b"ARROW:extension:metadata", b"")) if name else None


def extension_values(array: Any, name: str, settings: bytes, stored: Callable[[], Any]) -> list[Any] | None:
    """The Python values, or None if they are those of the storage. `stored` gives the storage as a list."""
    if name == "pandas.period":
        return _periods(stored(), json.loads(settings)["freq"])
    if name == "pandas.interval":
        closed = json.loads(settings)["closed"]
        return [ends and {**ends, "closed": closed} for ends in stored()]
    if not (name.startswith("arrow.") and isinstance(array, pa.ExtensionArray)):
        return None
    if name == "arrow.opaque" and array.type.vendor_name == "DuckDB":
        if not (decode := _DUCKDB_INTEGERS.get(array.type.type_name)):
            raise ValueError(f"DuckDB's {array.type.type_name} has no Python type. Cast it to VARCHAR")
        return [None if data is None else decode(data) for data in stored()]
    if name == "arrow.fixed_shape_tensor":
        return [tensor.to_numpy().tolist() if tensor.is_valid else None for tensor in array]
    values: list[Any] = array.to_pylist()
    return values


def _periods(ordinals: list[int | None], frequency: str) -> list[str | None]:
    """Text such as 2026Q1 can be a key, and can be written in any format, which a Period cannot."""
    try:
        import pandas
    except ImportError:
        raise ValueError("it holds pandas periods, so install pandas") from None
    texts = {each: str(pandas.Period(ordinal=each, freq=frequency)) for each in set(ordinals) - {None}}
    return list(map(texts.get, ordinals))


def _bignum(data: bytes) -> int:
    """Three bytes of header come before the magnitude. A negative number has all its bits inverted."""
    digits = int.from_bytes(data[3:])
    return digits if data[0] & 0x80 else digits + 1 - 256 ** len(data[3:])


_DUCKDB_INTEGERS: dict[str, Callable[[bytes], int]] = {
    "hugeint": lambda data: int.from_bytes(data, "little", signed=True),
    "uhugeint": lambda data: int.from_bytes(data, "little"),
    "bignum": _bignum,
}
