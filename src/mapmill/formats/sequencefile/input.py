"""Read Hadoop SequenceFiles.

Invariant: a piece has the records that follow the sync marks that start in it. The first piece
also has those before any mark.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np

from mapmill.columns import Bytes, Column
from mapmill.columns.strings import as_array
from mapmill.formats.base import InputFormat, Piece, ReadSettings, Records, even_cuts
from mapmill.formats.sequencefile.header import Header, read_header
from mapmill.formats.sequencefile.writables import deserialize, read_vint
from mapmill.formats.text.blocks import BLOCK_BYTES, opened
from mapmill.formats.text.lines import decoded
from mapmill.kernels.intrinsics import load_bytes, shared_prefix, swap_bytes
from mapmill.kernels.kernel import I64, U8, helper, kernel
from mapmill.storage.compression import decompressor
from mapmill.storage.listing import InputFile

#: Keys and values as they are stored, and the byte at which each record or its block starts.
_Stored = Iterator[tuple[Bytes, Bytes, I64]]
_NEEDS_MORE, _ENDED, _DAMAGED = range(3)


@helper
def _uint32(data: U8, at: int) -> int:
    return (swap_bytes(load_bytes(data, at, 4)) >> 32) & 0xFFFFFFFF


@kernel
def find_pairs(data: U8, sync: U8, stop: int, starts: I64, middles: I64, ends: I64, outcome: I64) -> int:
    """Find whole records, up to a sync mark at or after `stop`.

    `outcome` receives why the scan ended, at which position, and how many bytes it needs there to go on.
    """
    found = at = 0
    while at + 8 <= len(data):
        length, key_length = _uint32(data, at), _uint32(data, at + 4)
        is_sync = length == 0xFFFFFFFF
        size = len(sync) if is_sync else 8 + length
        if at + size > len(data):
            outcome[2] = size
            break
        if shared_prefix(data, at, sync, 0, size) < size if is_sync else key_length > length:
            outcome[0] = _DAMAGED
            break
        if is_sync and at >= stop:
            outcome[0] = _ENDED
            break
        if not is_sync:
            starts[found], middles[found], ends[found] = at + 8, at + 8 + key_length, at + size
            found += 1
        at += size
    outcome[1] = at
    return found


@kernel
def add_up_vints(data: U8, offsets: I64) -> int:
    """Fill `offsets` with the running total of lengths, and return how many bytes they took."""
    at = offsets[0] = 0
    for row in range(1, len(offsets)):
        if at >= len(data) or (data[at] >= 0x80 and not 0x8C <= data[at] < 0x90):
            return -1
        width = 0x90 - data[at] if data[at] >= 0x80 else 0
        length = 0 if width else data[at] + 0
        for digit in range(at + 1, min(at + 1 + width, len(data))):
            length = length << 8 | data[digit]
        offsets[row] = offsets[row - 1] + length
        at += 1 + width
    return at


@dataclass(frozen=True)
class SequenceFileInput(InputFormat):
    """The file's own pairs: Text as str, BytesWritable as bytes, NullWritable as None, and numbers."""

    #: False gives Text as bytes, whether or not they are UTF-8.
    decode: bool = True

    def cuts(self, file: InputFile, split_size: int, settings: ReadSettings) -> Sequence[int]:
        return even_cuts(file, split_size)

    def read(self, pieces: Sequence[Piece], settings: ReadSettings) -> Iterator[Records]:
        for piece in (piece for piece in pieces if piece.file.size):
            for header, keys, values, offsets in _read_piece(piece):
                yield self._decoded(header, [keys, values], offsets, piece.file, settings)

    def _decoded(
        self, header: Header, sides: list[Column], offsets: I64, file: InputFile, settings: ReadSettings
    ) -> Records:
        def records() -> Records:
            return Records(sides[0], sides[1], lambda row: f"{file.label}, byte {offsets[row]}")

        undecodable: set[int] = set()
        for number, (side, writable) in enumerate(zip(sides, (header.key_class, header.value_class))):
            if self.decode and writable == "Text" and isinstance(side, Bytes):
                apart = side.suffixed("\n")
                sides[number], rows = decoded(Bytes(apart.data, apart.starts, apart.ends - 1))
                undecodable.update(rows if settings.errors == "strict" else ())
        for row in sorted(undecodable):
            problem = "this Text is not UTF-8. Go on with --errors replace, or use sequencefile:decode=false"
            settings.reject(records().place(row), (sides[0][row], sides[1][row]), problem)
        if undecodable:
            kept = np.delete(np.arange(len(offsets)), list(undecodable))
            sides, offsets = [side.take(kept) for side in sides], offsets[kept]
        return records()


class _Source:
    """A stream that raises if the file is shorter than the lengths stored in it say."""

    def __init__(self, stream: BinaryIO, size: int) -> None:
        self.seek, self.tell, self._read, self.size = stream.seek, stream.tell, stream.read, size

    def read(self, count: int) -> bytes:
        if self.tell() + count > self.size or len(data := self._read(count)) < count:
            raise EOFError
        return data

    def read_up_to(self, count: int) -> bytes:
        return self.read(min(count, self.size - self.tell()))


def _read_piece(piece: Piece) -> Iterator[tuple[Header, Column, Column, I64]]:
    with opened(piece.file, decompress=False) as stream:
        source = _Source(stream, piece.file.size)
        header = read_header(source.read)
        if piece.start and not _seek_sync(source, header.sync, max(piece.start, source.tell()), piece.stop):
            return
        for keys, values, offsets in (_blocks if header.in_blocks else _records)(source, header, piece.stop):
            yield (
                header,
                deserialize(keys, header.key_class),
                deserialize(values, header.value_class),
                offsets,
            )


def _seek_sync(source: _Source, sync: bytes, start: int, stop: int) -> bool:
    """Go to the first mark that starts in the range, if any does."""
    for at in range(start, stop, BLOCK_BYTES):
        source.seek(at)
        if (found := source.read_up_to(min(BLOCK_BYTES, stop - at) + len(sync) - 1).find(sync)) >= 0:
            source.seek(at + found)
            return True
    return False


def _records(source: _Source, header: Header, stop: int) -> _Stored:
    at, needed = source.tell(), 0
    while at < source.size:
        source.seek(at)
        # Compressed values grow, so fewer are taken at a time.
        batch = BLOCK_BYTES // 8 if header.codec else BLOCK_BYTES
        data = as_array(source.read(max(min(batch, source.size - at), needed, 8)))
        starts, middles, ends = np.empty((3, len(data) // 8), np.int64)
        outcome = np.array([_NEEDS_MORE, 0, 0])
        count = find_pairs(data, as_array(header.sync), stop - at, starts, middles, ends, outcome)
        starts, middles, ends = starts[:count], middles[:count], ends[:count]
        values = Bytes(data, middles, ends)
        if header.codec:
            values = Bytes.from_encoded(list(map(decompressor(header.codec), values)))
        if count:
            yield Bytes(data, starts, middles), values, starts + (at - 8)
        why, done, needed = outcome.tolist()
        at += done
        if why == _DAMAGED:
            raise ValueError(f"it is damaged at byte {at}")
        if why == _ENDED:
            return


def _blocks(source: _Source, header: Header, stop: int) -> _Stored:
    def buffer() -> U8:
        return as_array(decompressor(header.codec or "")(source.read(read_vint(source.read))))

    def side(count: int) -> Bytes:
        lengths, data = buffer(), buffer()
        offsets = np.empty(min(count, len(lengths)) + 1, np.int64)
        if (
            len(offsets) <= count
            or add_up_vints(lengths, offsets) != len(lengths)
            or offsets[-1] != len(data)
        ):
            raise ValueError(f"it is damaged in the block at byte {at}")
        return Bytes.from_offsets(data, offsets)

    while (at := source.tell()) < stop:
        if source.read(len(header.sync)) != header.sync:
            raise ValueError(f"it is damaged at byte {at}")
        # A writer that was asked to sync leaves a mark with no block after it.
        following = source.read_up_to(len(header.sync))
        source.seek(at + len(header.sync))
        if following not in (b"", header.sync):
            count = read_vint(source.read)
            yield side(count), side(count), np.full(count, at)
