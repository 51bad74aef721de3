"""Each file as one record."""

from __future__ import annotations

import codecs
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from mapmill.columns import Bytes, Text
from mapmill.columns.building import from_list
from mapmill.formats.base import InputFormat, Piece, ReadSettings, Records
from mapmill.formats.text.blocks import BLOCK_BYTES, HOW_TO_LEAVE_OUT, head_of, opened, utf8_reader
from mapmill.formats.text.guessing import by_encoding
from mapmill.formats.text.lines import not_text
from mapmill.formats.text.signatures import wrong_kind
from mapmill.model.errors import InputError
from mapmill.model.options import show_size
from mapmill.storage.listing import InputFile

LARGEST_FILE = 1 << 30


@dataclass(frozen=True)
class WholeFileInput(InputFormat):
    """Reads each file as one pair: its path below the input folder, and its text with LF line ends."""

    #: False gives the bytes, whatever they are.
    decode: bool = True

    def unpacks_archives(self) -> bool:
        return self.decode

    def read(self, pieces: Sequence[Piece], settings: ReadSettings) -> Iterator[Records]:
        for alike in by_encoding(pieces, settings) if self.decode else [(pieces, settings)]:
            yield from self._read(*alike)

    def _read(self, pieces: Sequence[Piece], settings: ReadSettings) -> Iterator[Records]:
        files: list[InputFile] = []
        contents: list[bytes] = []
        size = 0
        for piece in pieces:
            content = _text(piece.file, settings) if self.decode else _bytes(piece.file)
            if content is not None:
                files.append(piece.file)
                contents.append(content)
                size += len(content)
            if size >= settings.batch_scale * BLOCK_BYTES:
                yield self._records(files, contents)
                files, contents, size = [], [], 0
        if files:
            yield self._records(files, contents)

    def _records(self, files: list[InputFile], contents: list[bytes]) -> Records:
        values = (Text if self.decode else Bytes).from_encoded(contents)
        return Records(from_list([file.name for file in files]), values, lambda row: files[row].label)


def _text(file: InputFile, settings: ReadSettings) -> bytes | None:
    """The file's text as valid UTF-8, or None if the file was rejected as a bad record."""
    with opened(file) as stream:
        if problem := wrong_kind(head_of(stream), settings.encoding):
            settings.reject(file.label, file.name, f"{problem}. {HOW_TO_LEAVE_OUT}")
            return None
        data = _read(file, utf8_reader(stream, settings)).removeprefix(codecs.BOM_UTF8)
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if settings.skip_header:
        data = data.partition(b"\n")[2]
    try:
        if not data.isascii():
            data.decode()
    except UnicodeDecodeError as error:
        if settings.errors != "strict":
            return data.decode(errors=settings.errors).encode()
        *earlier, line = data[: error.start].split(b"\n")
        place = f"{file.label}:{len(earlier) + 1 + settings.skip_header}"
        settings.reject(place, f"{line.decode()}\ufffd", not_text(settings))
        return None
    return data


def _bytes(file: InputFile) -> bytes:
    with opened(file) as stream:
        return _read(file, stream.read)


def _read(file: InputFile, read: Callable[[int], bytes]) -> bytes:
    blocks: list[bytes] = []
    size = 0
    while max(file.size, size) <= LARGEST_FILE:
        if not (block := read(max(file.size - size, 1 << 16))):
            return b"".join(blocks)
        blocks.append(block)
        size += len(block)
    raise InputError(f"{file.label} is larger than the limit of {show_size(LARGEST_FILE)} for one record")
