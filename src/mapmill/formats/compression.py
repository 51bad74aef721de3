"""Compressed files, known by their suffix."""

from __future__ import annotations

import importlib
import io
import sys
from typing import Any, BinaryIO, cast

from mapmill.model.errors import UsageError

_MODULES = {
    "gz": "gzip",
    "bz2": "bz2",
    "xz": "lzma",
    "zst": "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd",
}
CODECS = tuple(_MODULES)
_MEMBER_BYTES = 4 << 20


def codec_of(name: str) -> str | None:
    suffix = name.rpartition(".")[2].lower()
    return suffix if suffix in _MODULES and "." in name else None


def check_codec(codec: str | None) -> None:
    if codec is not None and codec not in _MODULES:
        raise UsageError(f"cannot compress with {codec!r}: choose from {', '.join(CODECS)}")


def _library(codec: str) -> Any:
    return importlib.import_module(_MODULES[codec])


def decompressing(file: BinaryIO, codec: str) -> BinaryIO:
    return cast(BinaryIO, _library(codec).open(file, "rb"))


class Compressing(io.RawIOBase):
    """Writes members of a fixed size, so the file's bytes do not depend on how the data arrived."""

    def __init__(self, file: BinaryIO, codec: str) -> None:
        self._file, self._codec = file, codec
        self._pending = bytearray()

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._pending += memoryview(data)
        while len(self._pending) > _MEMBER_BYTES:
            self._write_member()
        return len(data)

    def finish(self) -> None:
        self._write_member()

    def _write_member(self) -> None:
        options = {"mtime": 0, "compresslevel": 6} if self._codec == "gz" else {}
        self._file.write(_library(self._codec).compress(self._pending[:_MEMBER_BYTES], **options))
        del self._pending[:_MEMBER_BYTES]
