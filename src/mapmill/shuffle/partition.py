"""Which part a key goes to: Hadoop's HashPartitioner, extended to every kind of key."""

from __future__ import annotations

import numbers
import zlib
from typing import Any

import numpy as np

from mapmill.columns import (
    Bytes,
    Column,
    Dates,
    Datetimes,
    Mixed,
    Nulls,
    Numbers,
    Strings,
    Timedeltas,
    Tuples,
    hash_strings,
    order_by_code,
)
from mapmill.columns.building import from_list
from mapmill.columns.ops.key_encoding import encode_key, encode_keys
from mapmill.kernels.kernel import I64

_LOW_32 = 0xFFFFFFFF


def hash_keys(keys: Column) -> I64:
    """A 32-bit hash of each key. Equal keys have equal hashes, whichever kind of column holds them."""
    match keys:
        case Strings():
            return hash_strings(keys)
        case Nulls():
            return np.zeros(len(keys), np.int64)
        case Numbers() if keys.kind is not float:
            return keys.array.astype(np.int64) & _LOW_32
        case Tuples():
            hashes = hash_keys(keys.fields[0])
            for field in keys.fields[1:]:
                hashes = (31 * hashes + hash_keys(field)) & _LOW_32
            return hashes
        case Mixed():
            by_variant: I64 = keys.per_row(hash_keys)
            return by_variant
        case Dates() | Datetimes() | Timedeltas():
            return np.fromiter(map(zlib.crc32, encode_keys(keys)), np.int64, len(keys))
    return _hash_each(keys.to_list())


def _hash_each(keys: list[Any]) -> I64:
    hashes = np.zeros(len(keys), np.int64)
    strings: dict[int, bytes] = {}
    tuples: dict[int, list[int]] = {}
    for row, key in enumerate(keys):
        if isinstance(key, str | bytes):
            strings[row] = key.encode(errors="surrogatepass") if isinstance(key, str) else key
        elif isinstance(key, tuple):
            tuples.setdefault(len(key), []).append(row)
        elif key is not None:
            hashes[row] = _hash_scalar(key)
    hashes[list(strings)] = hash_strings(Bytes.from_encoded(list(strings.values())))
    for width, rows in tuples.items():
        if width:
            fields = zip(*(keys[row] for row in rows))
            hashes[rows] = hash_keys(Tuples(*map(from_list, fields)))
    return hashes


def _hash_scalar(key: Any) -> int:
    number: Any = key
    if isinstance(key, numbers.Number | np.bool_) and key == key and abs(number) != float("inf"):
        return (int(number) if int(number) == key else hash(key)) & _LOW_32
    return zlib.crc32(encode_key(key))


def hash_partitions(keys: Column, reducers: int) -> I64:
    return (hash_keys(keys) & 0x7FFFFFFF) % reducers


def order_by_partition(partitions: I64, order: I64) -> I64:
    """Sort the rows in `order` by partition. Rows of one partition keep their order."""
    return order.take(order_by_code(partitions.take(order), int(partitions.max()) + 1)[0])
