"""Checksums beside an output file, so that a reader can verify just the blocks that it reads.

The file PREFIX + name has the CRC-32 of each BLOCK bytes, in 4 bytes, and then the size, in 8. All are
big-endian. An index is searched without NumPy, so nothing here may need it.
"""

from __future__ import annotations

import os
import zlib
from typing import Any, BinaryIO

from mapmill.model.checksums import quick_crc32

#: The setting with which a job asks for them. Only uncompressed text gets them.
SETTING = "mapmill.output.checksums"
PREFIX = "_mapmill-checksums-"
BLOCK = 1 << 14


class ChecksumWriter:
    """Takes a file's bytes through `write`, passes them on to `file` if there is one, and sums them."""

    def __init__(self, file: BinaryIO | None) -> None:
        self._file, self._size, self._checksum, self._sums = file, 0, 0, bytearray()

    def write(self, data: Any) -> None:
        if self._file is not None:
            self._file.write(data)
        rest = memoryview(data).cast("B")
        start, crc32 = 0, quick_crc32()
        for stop in range(BLOCK - self._size % BLOCK, len(rest) + 1, BLOCK):
            self._sums += crc32(rest[start:stop], self._checksum).to_bytes(4)
            start, self._checksum = stop, 0
        self._checksum, self._size = crc32(rest[start:], self._checksum), self._size + len(rest)

    def finish(self) -> bytes:
        """What the file of checksums holds."""
        last = self._checksum.to_bytes(4) if self._size % BLOCK else b""
        return bytes(self._sums) + last + self._size.to_bytes(8)


def check(path: str, content: Any, start: int, stop: int) -> None:
    """Raises ValueError if the file's size, or its `content` from `start` to `stop`, is not as written.

    A file that has no checksums passes.
    """
    folder, name = os.path.split(path)
    offsets = range(start - start % BLOCK, stop, BLOCK)
    try:
        with open(os.path.join(folder, PREFIX + name), "rb") as file:
            file.seek(start // BLOCK * 4)
            written = file.read(4 * len(offsets))
            file.seek(-(-len(content) // BLOCK) * 4)
            written += file.read()
    except FileNotFoundError:
        return
    found = b"".join(zlib.crc32(content[at : at + BLOCK]).to_bytes(4) for at in offsets)
    if written != found + len(content).to_bytes(8):
        raise ValueError(f"{path} does not match its checksums")
