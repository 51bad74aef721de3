"""Each file as one record."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mapmill.columns.building import from_list
from mapmill.formats.base import InputFormat, Piece, ReadSettings, Records
from mapmill.formats.blocks import BLOCK_BYTES, opened
from mapmill.formats.lines import not_text
from mapmill.formats.listing import InputFile
from mapmill.model.errors import InputError
from mapmill.model.options import show_size

LARGEST_FILE = 1 << 30


@dataclass(frozen=True)
class WholeFileInput(InputFormat):
    """(the file's path below its input folder, its text), with every line end as LF."""

    #: False gives the bytes, whatever they are.
    decode: bool = True

    def read(self, pieces: Sequence[Piece], settings: ReadSettings) -> Iterator[Records]:
        files: list[InputFile] = []
        contents: list[str | bytes] = []
        size = 0
        for piece in pieces:
            if (content := self._content(piece.file, settings)) is not None:
                files.append(piece.file)
                contents.append(content)
                size += len(content)
            if size >= BLOCK_BYTES:
                yield _records(files, contents)
                files, contents, size = [], [], 0
        if files:
            yield _records(files, contents)

    def _content(self, file: InputFile, settings: ReadSettings) -> str | bytes | None:
        data = _read(file)
        if not self.decode:
            return data
        try:
            text = data.decode(settings.encoding, settings.errors).removeprefix("\ufeff")
        except UnicodeDecodeError as error:
            lines = (
                (error.object[: error.start].decode(settings.encoding, "replace") + "?").encode().splitlines()
            )
            settings.reject(f"{file.label}:{len(lines)}", lines[-1].decode(), not_text(settings))
            return None
        return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _read(file: InputFile) -> bytes:
    blocks: list[bytes] = []
    size = 0
    with opened(file) as stream:
        while max(file.size, size) <= LARGEST_FILE:
            if not (block := stream.read(max(file.size, 1 << 16))):
                return b"".join(blocks)
            blocks.append(block)
            size += len(block)
    raise InputError(f"{file.label} is larger than the limit of {show_size(LARGEST_FILE)} for one record")


def _records(files: list[InputFile], contents: list[str | bytes]) -> Records:
    return Records(
        from_list([file.name for file in files]), from_list(contents), lambda row: files[row].label
    )
