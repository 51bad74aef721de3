"""CRC-32 for what is stored and read back. Without it, a damaged pickle might load as wrong data."""

from __future__ import annotations

import functools
import zlib
from collections.abc import Callable
from typing import Any


@functools.cache
def quick_crc32() -> Callable[[Any, int], int]:
    """For bulk data: zlib-ng is many times faster than zlib, but takes a moment to import."""
    from zlib_ng import zlib_ng

    return zlib_ng.crc32


def checksum(data: Any, earlier: int = 0) -> int:
    return quick_crc32()(data, earlier)


def sealed(name: str, content: bytes) -> bytes:
    """A small file's bytes, with a checksum of its name and content in front."""
    return zlib.crc32(content, zlib.crc32(name.encode())).to_bytes(4) + content


def unsealed(name: str, data: bytes) -> bytes | None:
    """The content, or None if the file is damaged."""
    content = data[4:]
    return content if sealed(name, content) == data else None
