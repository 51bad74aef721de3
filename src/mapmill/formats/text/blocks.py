"""A piece of a text file as blocks of whole lines, decompressed and in UTF-8.

Invariant: a line belongs to the piece in which it starts, so every split size gives the same lines.
"""

from __future__ import annotations

import codecs
import contextlib
import functools
import io
import itertools
import re
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

from mapmill.columns import Bytes
from mapmill.formats.base import Piece, ReadSettings
from mapmill.formats.text.signatures import HEAD_BYTES, wrong_kind
from mapmill.model.errors import InputError, MapmillError
from mapmill.model.options import show_size
from mapmill.storage import FileChangedError, is_url, is_web, open_file, read_range
from mapmill.storage.archives import is_archive
from mapmill.storage.changes import changed
from mapmill.storage.compression import codec_of, decompressing, in_threads
from mapmill.storage.listing import InputFile

BLOCK_BYTES = 1 << 20
LONGEST_LINE = 32 << 20
_USUAL_LINE = 4000  # Few lines are longer.
_SEARCH_BYTES = 1 << 14
# Reading these archives and codecs as lines would give nonsense, often without any error.
PACKED = re.compile(r"\.(tar(\.(gz|bz2|xz|zst))?|tgz|zip|7z|rar|lzo)$", re.IGNORECASE)
HOW_TO_LEAVE_OUT = (
    "--exclude GLOB leaves files out, and --encoding auto guesses each file's encoding and leaves out what "
    "is not text"
)

# This handler turns an undecodable byte of another encoding into invalid UTF-8. The check for UTF-8 then
# reports it with its line, as it does for any other file.
codecs.register_error("mapmill.mark", lambda error: ("\udcff", getattr(error, "end", 0)))


@contextlib.contextmanager
def opened(file: InputFile, decompress: bool = True) -> Iterator[BinaryIO]:
    """The file's decompressed bytes. Any failure to read them names the file."""
    codec = codec_of(file.name) if file.size and decompress else None
    try:
        with _open(file) as raw:
            yield decompressing(raw, codec) if codec else raw
    except (MapmillError, MemoryError):
        raise
    except FileChangedError:
        raise changed(file.label) from None
    except EOFError:
        raise InputError(f"{file.label} is truncated: it ends in the middle of its data") from None
    except Exception as error:  # Each codec has an error class of its own.
        raise InputError(f"cannot read {file.label}: {getattr(error, 'strerror', None) or error}") from None


class _InMemory(io.BytesIO):
    def peek(self, size: int = HEAD_BYTES) -> bytes:
        return self.getvalue()[self.tell() : self.tell() + size]


def _open(file: InputFile) -> BinaryIO:
    if 0 < file.size <= BLOCK_BYTES and not is_url(file.path):
        return _InMemory(read_range(file.path, 0, file.size))
    if not is_web(file.path):
        return open_file(file.path, "rb")
    from mapmill.storage.web import WebEntry, WebFile

    return WebFile(file.path).reader(WebEntry(file.size, str(file.version)))


def head_of(stream: Any) -> bytes:
    """Peek at the first bytes of a stream from `opened`, without consuming them."""
    return bytes(stream.peek(HEAD_BYTES))


def _check_kind(file: InputFile, head: bytes, settings: ReadSettings) -> None:
    """Fail the job if the file is not text. Skipping bad lines would not help, since most would decode."""
    if problem := wrong_kind(head, settings.encoding):
        raise InputError(f"cannot read {file.label}: {problem}. {HOW_TO_LEAVE_OUT}")


def can_split(file: InputFile, settings: ReadSettings) -> bool:
    return settings.is_utf8 and not codec_of(file.name)


def read_blocks(piece: Piece, settings: ReadSettings) -> Iterator[tuple[int, bytes]]:
    """Yield (offset, block) pairs. The UTF-8 is not yet validated, and a byte-order mark is not removed."""
    if piece.decoded:
        assert piece.decoded.blocks is not None
        yield from piece.decoded.blocks
        return
    if packed := PACKED.search(piece.file.name):
        problem = (
            "an archive is read only if it is named as an input itself. Name it"
            if is_archive(piece.file.name)
            else f"{packed[0]} files are not supported. Unpack it first"
        )
        raise InputError(f"cannot read {piece.file.label}: {problem}. {HOW_TO_LEAVE_OUT}")
    with opened(piece.file) as stream:
        if can_split(piece.file, settings) and piece.size == piece.file.size <= BLOCK_BYTES:
            # Read a small file in one call, because system calls dominate when there are many such files.
            block = stream.read(piece.size)
            _check_kind(piece.file, block, settings)
            yield 0, block
            return
        if not piece.start:
            _check_kind(piece.file, head_of(stream), settings)
        if can_split(piece.file, settings):
            yield from _blocks_of_range(stream, piece, settings.batch_scale * BLOCK_BYTES)
        else:
            read = utf8_reader(stream, settings)
            sizes = itertools.repeat(BLOCK_BYTES)
            if piece.file.size < BLOCK_BYTES // 4:
                yield from _whole_lines(map(read, sizes), piece.file, 0, settings)
            else:  # The file cannot be split, but a second thread can decompress while this one maps.
                with contextlib.closing(in_threads(read, sizes, 1)) as chunks:
                    yield from _whole_lines(chunks, piece.file, 0, settings)


def utf8_reader(stream: BinaryIO, settings: ReadSettings) -> Callable[[int], bytes]:
    if settings.is_utf8:
        return stream.read
    errors = "mapmill.mark" if settings.errors == "strict" else settings.errors
    text = io.TextIOWrapper(stream, settings.encoding, errors, newline="")
    return lambda size: text.read(size).encode(errors="surrogatepass")


def _blocks_of_range(stream: BinaryIO, piece: Piece, size: int) -> Iterator[tuple[int, bytes]]:
    if fetch_ahead := getattr(stream, "fetch_ahead", None):  # This covers the search for both ends too.
        fetch_ahead(max(piece.start - 1, 0), piece.stop + 2 * _SEARCH_BYTES)
    start = _next_line_start(stream, piece.file, piece.start, piece.stop)
    if start < piece.stop:
        yield from _whole_lines(_chunks(stream, piece, start, size), piece.file, start, ReadSettings())


def _chunks(stream: BinaryIO, piece: Piece, start: int, size: int) -> Iterator[bytes]:
    """Where seeking is cheap, a chunk ends with its last whole line, so that it need not be copied."""
    for end in _chunk_ends(stream, piece, start, size):
        if end < piece.stop and not is_url(piece.file.path):
            near = stream.seek(end - min(_USUAL_LINE, size))
            tail = stream.read(end - near + 1)
            end = near + cut if (cut := _last_line_end(tail[:-1], tail[-1:])) else end
        stream.seek(start)
        yield stream.read(end - start)
        start = end


def _chunk_ends(stream: BinaryIO, piece: Piece, start: int, size: int) -> Iterator[int]:
    """The last line's end is looked for only once it is near, so that a remote file is read in order."""
    file, inner = piece.file, range(start + size, piece.stop, size)
    yield from inner
    stop = _next_line_start(stream, file, piece.stop, min(piece.stop + LONGEST_LINE + 2, file.size))
    yield from range(start + size, stop, size)[len(inner) :]
    yield stop


def _next_line_start(stream: BinaryIO, file: InputFile, offset: int, give_up: int) -> int:
    """The first offset at or after `offset` where a line starts. The search ends at about `give_up`."""
    if offset in (0, file.size):
        return offset
    at = stream.seek(offset - 1)
    while at < give_up and (chunk := stream.read(_SEARCH_BYTES)):
        if (end := _first_line_end(chunk)) < len(chunk):
            return at + end + (2 if (chunk[end : end + 2] + stream.read(1))[:2] == b"\r\n" else 1)
        at += len(chunk)
    return give_up


def _whole_lines(
    chunks: Iterator[bytes], file: InputFile, offset: int, settings: ReadSettings
) -> Iterator[tuple[int, bytes]]:
    pending: list[bytes | memoryview] = []
    chunk = next(chunks, b"")
    while chunk:
        following = next(chunks, b"")
        # If a CRLF straddles two chunks, its CR is pending too, but does not count towards the line's
        # length.
        held = sum(map(len, pending)) - (bool(pending) and pending[-1][-1] == ord("\r"))
        if held + len(chunk) > LONGEST_LINE and held + _first_line_end(chunk) > LONGEST_LINE:
            place = f"{file.label}:{lines_before(file, offset, settings) + 1}"
            raise InputError(f"{place}: the line is longer than the limit of {show_size(LONGEST_LINE)}")
        if cut := _last_line_end(chunk, following) if following else len(chunk):
            block = b"".join([*pending, memoryview(chunk)[:cut]]) if pending or cut < len(chunk) else chunk
            pending = []
            yield offset, block
            offset += len(block)
        if cut < len(chunk):
            pending.append(chunk[cut:])
        chunk = following


def _first_line_end(chunk: bytes) -> int:
    return min((end for end in (chunk.find(b"\n"), chunk.find(b"\r")) if end >= 0), default=len(chunk))


def _last_line_end(chunk: bytes, following: bytes) -> int:
    after_lf = chunk.rfind(b"\n") + 1
    return max(after_lf, chunk.rfind(b"\r", after_lf, len(chunk) - following.startswith(b"\n")) + 1)


def lines_before_piece(piece: Piece, settings: ReadSettings) -> int:
    return piece.decoded.lines_before if piece.decoded else lines_before(piece.file, piece.start, settings)


def lines_before(file: InputFile, offset: int, settings: ReadSettings) -> int:
    """How many lines start before `offset`. It reads the file again, so it is for errors only."""
    if not offset:
        return 0
    # Continue from the previous answer, so that many bad records in one file do not take quadratic time.
    known = _counted(file)
    start, lines = known[0]
    if start > offset or not can_split(file, settings):
        start = lines = 0
    if start < offset:
        stop = offset if can_split(file, settings) else file.size
        for at, block in read_blocks(Piece(file, 0, start, stop), settings):
            lines += int((Bytes.lines(block).starts < offset - at).sum())
            if at + len(block) >= offset:
                break
    known[0] = offset, lines
    return lines


@functools.lru_cache(maxsize=4)
def _counted(file: InputFile) -> list[tuple[int, int]]:
    return [(0, 0)]
