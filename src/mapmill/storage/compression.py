"""Compressed files, known by their suffix.

Invariant: every byte of a compressed file is either decoded or refused. The standard bz2 and lzma
readers silently stop at a damaged member after the first, so this module reads the members one by one.
"""

from __future__ import annotations

import functools
import importlib
import io
import struct
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, BinaryIO, NamedTuple, TypeVar, cast

Item = TypeVar("Item")
Made = TypeVar("Made")


class _Codec(NamedTuple):
    module: str
    new_member: Callable[[Any], Any]
    compress: Callable[[Any, Any], bytes]


# The levels are the fast ones, within about a tenth of the usual size. zlib-ng is twice as fast as zlib.
_ZLIB, _ZLIB_LEVEL, _GZIP_BITS = "zlib_ng.zlib_ng", 3, 31
_ZSTD = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
MEMBER_BYTES = 2 << 20
_READ_BYTES = 128 << 10


def _level(data: Any) -> int:
    """Level 1 builds no code table, which for a short value takes most of the time and saves nothing."""
    return 1 if len(data) < 256 else _ZLIB_LEVEL


def _gzip(zlib: Any, data: Any) -> bytes:
    member: bytes = zlib.compress(data, _level(data), _GZIP_BITS)
    return member[:9] + b"\xff" + member[10:]  # That byte would name the operating system.


def _deflate(zlib: Any, data: Any) -> bytes:
    if len(data) < 48:  # One stored block. Setting up to compress takes ten times as long, for a few bytes.
        return b"x\1\1%b%b%b" % (
            struct.pack("<HH", len(data), len(data) ^ 0xFFFF),
            data,
            zlib.adler32(data).to_bytes(4),
        )
    stream: bytes = zlib.compress(data, _level(data))
    return stream


def _zstd(zstd: Any, data: Any) -> bytes:
    frame: bytes = zstd.compress(data, options={zstd.CompressionParameter.checksum_flag: 1})
    return frame


_CODECS = {
    "gz": _Codec(_ZLIB, lambda zlib: zlib.decompressobj(_GZIP_BITS), _gzip),
    "bz2": _Codec("bz2", lambda bz2: bz2.BZ2Decompressor(), lambda bz2, data: bz2.compress(data)),
    "xz": _Codec("lzma", lambda xz: xz.LZMADecompressor(), lambda xz, data: xz.compress(data, preset=1)),
    "zst": _Codec(_ZSTD, lambda zstd: zstd.ZstdDecompressor(), _zstd),
    "deflate": _Codec(_ZLIB, lambda zlib: zlib.decompressobj(), _deflate),
}
#: The codecs that can be written.
CODECS = tuple(_CODECS)
#: Hadoop puts these in blocks of its own. They can only be read.
_BLOCK_CODECS = "snappy", "lz4"
_LZ4_FRAME_MAGIC = b"\x04\x22\x4d\x18"


def codec_of(name: str) -> str | None:
    suffix = name.rpartition(".")[2].lower()
    return suffix if (suffix in _CODECS or suffix in _BLOCK_CODECS) and "." in name else None


def _library(codec: str) -> Any:
    return importlib.import_module(_CODECS[codec].module)


def compressor(codec: str) -> Callable[[Any], bytes]:
    return functools.partial(_CODECS[codec].compress, _library(codec))


def compress_quickly(data: bytes) -> bytes:
    """Zstandard, for bytes that are on their way to another machine and will be read once."""
    frame: bytes = _library("zst").compress(data, 1)
    return frame


def decompressor(codec: str) -> Callable[[bytes], bytes]:
    """For a SequenceFile's buffers, which Hadoop writes as one member each. There may be millions."""
    if codec in _BLOCK_CODECS:
        from mapmill.storage import hadoop_blocks

        return functools.partial(hadoop_blocks.decompress, codec)
    decompress: Callable[..., bytes] = _library(codec).decompress
    return functools.partial(decompress, wbits=_GZIP_BITS) if codec == "gz" else decompress


class _Decompressing(io.RawIOBase):
    def __init__(self, file: BinaryIO, codec: str) -> None:
        self._read = functools.partial(file.read, _READ_BYTES)
        self._new_member = functools.partial(_CODECS[codec].new_member, _library(codec))
        self._member, self._input = self._new_member(), b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._member.eof or self._start_next_member():
            data = self._member.decompress(self._input, len(buffer))
            self._input = getattr(self._member, "unconsumed_tail", b"")  # The others keep it themselves.
            if data:
                buffer[: len(data)] = data
                return len(data)
            if not self._member.eof and not self._input:
                self._input = self._read()
                if not self._input:
                    raise EOFError
        return 0

    def _start_next_member(self) -> bool:
        self._input = self._member.unused_data.lstrip(b"\0")  # Tapes and xz pad members with zeros.
        while not self._input and (more := self._read()):
            self._input = more.lstrip(b"\0")
        if self._input:
            self._member = self._new_member()
        return bool(self._input)


def decompressing(file: BinaryIO, codec: str) -> BinaryIO:
    raw: Any
    if codec not in _BLOCK_CODECS:
        raw = _Decompressing(file, codec)
    elif codec == "lz4" and cast(Any, file).peek(4).startswith(_LZ4_FRAME_MAGIC):
        import pyarrow as pa

        raw = pa.CompressedInputStream(file, "lz4")  # The lz4 command gives its own format the same suffix.
    else:
        from mapmill.storage import hadoop_blocks

        raw = hadoop_blocks.Reader(file, codec)
    return cast(BinaryIO, io.BufferedReader(raw))


def in_threads(function: Callable[[Item], Made], items: Iterable[Item], threads: int) -> Generator[Made]:
    """`map`, a few items ahead, for functions that release the GIL."""
    with ThreadPoolExecutor(threads) as pool:
        running: deque[Future[Made]] = deque()
        for item in items:
            running.append(pool.submit(function, item))
            if len(running) > threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


class Compressing(io.RawIOBase):
    """Writes members of a fixed size, so the file's bytes depend neither on the writes nor on the threads."""

    def __init__(self, file: BinaryIO, codec: str, threads: int = 2) -> None:
        self._file, self._pending = file, bytearray()
        self._compress = compressor(codec)
        self._ending: Callable[[], bytes] = bytes
        if codec == "deflate":  # Most of its readers would stop after one member, so it gets one stream.
            stream, threads = _library(codec).compressobj(_ZLIB_LEVEL), 1
            self._compress, self._ending = stream.compress, stream.flush
        self._pool, self._threads = ThreadPoolExecutor(threads), threads
        self._running: deque[Future[bytes]] = deque()

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        rest = memoryview(data)
        while (room := MEMBER_BYTES - len(self._pending)) < len(rest):
            self._pending += rest[:room]
            rest = rest[room:]
            self._running.append(self._pool.submit(self._compress, self._pending))
            self._pending = bytearray()
            self._write_all_but(self._threads)
        self._pending += rest
        return len(data)

    def finish(self) -> None:
        self._running.append(self._pool.submit(self._compress, self._pending))
        self._write_all_but(0)
        self._file.write(self._ending())
        self._pool.shutdown()

    def _write_all_but(self, count: int) -> None:
        while len(self._running) > count:
            self._file.write(self._running.popleft().result())
