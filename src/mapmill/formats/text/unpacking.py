"""Cut a file that can only be decoded from its start, because it is compressed or is not UTF-8.

Its pieces are ranges of the decoded text. A block belongs to the piece in which it starts, unless it
continues a record of the block before. So the pieces together hold every block once, whatever the cuts are.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mapmill.columns.ops.scanning import count_bytes
from mapmill.formats.base import InputFormat, Piece, ReadSettings
from mapmill.formats.text import blocks
from mapmill.storage.compression import codec_of, decompressing
from mapmill.storage.listing import InputFile

_SAMPLED_BYTES, _MOST_SAMPLED_TEXT = 512 << 10, 16 << 20


class Block(NamedTuple):
    #: The offset that decides which piece it belongs to.
    owner: int
    lines_before: int
    offset: int
    text: bytes


def estimate_text_bytes(file: InputFile, settings: ReadSettings) -> int:
    """How long the decoded file is if the rest is like its start. It errs on the short side."""
    with blocks.opened(file, decompress=False) as raw:
        codec, size = codec_of(file.name), 0
        read = blocks.utf8_reader(decompressing(raw, codec) if codec else raw, settings)
        while raw.tell() < _SAMPLED_BYTES and size < _MOST_SAMPLED_TEXT and (text := read(256 << 10)):
            size += len(text)
        return file.size * size // max(raw.tell(), 1)


def decoded_blocks(reader: InputFormat, piece: Piece, settings: ReadSettings) -> Iterator[Block]:
    """All the blocks of the file that this is a piece of."""
    assert piece.decoded
    file, settings = piece.file, replace(settings, encoding=piece.decoded.encoding)
    owner, lines, is_open = 0, 0, False
    for offset, text in blocks.read_blocks(Piece(file, 0, 0, file.size), settings):
        owner = owner if is_open else offset
        yield Block(owner, lines, offset, text)
        is_open = reader.ends_in_a_record(piece.decoded.layout, offset, text, is_open)
        lines += count_bytes(np.frombuffer(text, np.uint8), 10, 10)
        if b"\r" in text:
            lines += text.count(b"\r") - text.count(b"\r\n")


def with_own_decoding(reader: InputFormat, piece: Piece, settings: ReadSettings) -> Piece:
    """For a piece that nobody has decoded: decode the file from its start, and skip to the piece."""
    assert piece.decoded
    following = decoded_blocks(reader, piece, settings)
    first = next((block for block in following if block.owner >= piece.start), None)

    def own(block: Block | None) -> Iterator[tuple[int, bytes]]:
        while block and block.owner < piece.stop:
            yield block.offset, block.text
            block = next(following, None)

    lines = first.lines_before if first else 0
    return replace(piece, decoded=replace(piece.decoded, lines_before=lines, blocks=own(first)))
