"""Read Snappy and LZ4 as Hadoop writes them, which is not as the tools of those names do.

Hadoop's stream is a series of blocks. A block is its uncompressed size and then as many chunks as make up
that size. A chunk is its compressed size and then raw Snappy or LZ4 data. Sizes are 4 bytes, big-endian.
The format has no checksum and no end mark, so a file that is cut between two blocks cannot be noticed.
"""

from __future__ import annotations

import io
from collections.abc import Iterator
from typing import Any, BinaryIO

import cramjam

#: Hadoop's chunks hold 256 KiB unless a site sets another size.
_LARGEST_CHUNK = 64 << 20
_LARGEST_LZ4_RATIO = 255


def chunks(file: BinaryIO, codec: str) -> Iterator[Any]:
    """The decompressed chunks, in order. Raises EOFError if the stream ends inside a block."""
    while head := file.read(4):
        missing = int.from_bytes(head + _read(file, 4 - len(head)))
        while missing:
            if (size := int.from_bytes(_read(file, 4))) > _LARGEST_CHUNK:
                raise _damaged(codec)
            try:
                chunk = _DECOMPRESS[codec](_read(file, size), min(missing, _LARGEST_CHUNK))
            except cramjam.DecompressionError:
                raise _damaged(codec) from None
            if not chunk:
                raise _damaged(codec)
            missing -= len(chunk)
            yield chunk


def decompress(codec: str, data: bytes) -> bytes:
    return b"".join(chunks(io.BytesIO(data), codec))


def _read(file: BinaryIO, size: int) -> bytes:
    if len(data := file.read(size)) < size:
        raise EOFError
    return data


def _damaged(codec: str) -> ValueError:
    return ValueError(f"it is damaged, or is not in Hadoop's {codec} format")


def _snappy(data: bytes, most: int) -> Any:
    fits = cramjam.snappy.decompress_raw_len(data) <= most
    return memoryview(cramjam.snappy.decompress_raw(data)) if fits else b""


def _lz4(data: bytes, most: int) -> Any:
    """Raw LZ4 does not record its size, so it is decompressed into a buffer that is large enough."""
    buffer = bytearray(min(most, len(data) * _LARGEST_LZ4_RATIO))
    return memoryview(buffer)[: cramjam.lz4.decompress_block_into(data, buffer, len(buffer))]


_DECOMPRESS = {"snappy": _snappy, "lz4": _lz4}


class Reader(io.RawIOBase):
    """The decompressed bytes of a whole file."""

    def __init__(self, file: BinaryIO, codec: str) -> None:
        self._chunks, self._rest = chunks(file, codec), b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or next(self._chunks, b"")
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size
