"""The input and output formats of an MRJob."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from mapmill.columns import Bytes, Column, Text, column
from mapmill.compat.lines import PartOutput, RawLines
from mapmill.compat.mrjob.protocol import TextValueProtocol
from mapmill.formats.base import Encoded, InputFormat, Piece, ReadSettings, Records
from mapmill.formats.text.blocks import opened
from mapmill.storage import is_url
from mapmill.storage.compression import codec_of
from mapmill.storage.listing import list_inputs


def as_text(lines: Bytes) -> Text | None:
    """The same lines, if they are valid UTF-8."""
    try:
        # Lines that lie back to back could make one character of two broken ones.
        str((lines if lines.offsets is None else lines.suffixed(b"\n")).data.data, "utf-8")
    except UnicodeDecodeError:
        return None
    return Text(lines.data, lines.starts, lines.ends, lines.offsets)


@dataclass(frozen=True)
class DecodedLines(RawLines):
    """Decodes lines as TextValueProtocol does, but a batch at a time."""

    def read(self, pieces: Sequence[Piece], settings: ReadSettings) -> Iterator[Records]:
        for records in super().read(pieces, settings):
            lines = records.values
            assert isinstance(lines, Bytes)
            text = as_text(lines) or Text.from_list(list(map(TextValueProtocol.decode, lines)))
            yield replace(records, values=text)


class Paths(InputFormat):
    """For mapper_raw. Each file is one record: a local path to its decompressed bytes, and its address."""

    def unpacks_archives(self) -> bool:
        return False

    def read(self, pieces: Sequence[Piece], settings: ReadSettings) -> Iterator[Records]:
        for file in (piece.file for piece in pieces):
            with tempfile.TemporaryDirectory(prefix="mapmill-") as folder:
                path = Path(file.address)
                if is_url(file.path) or is_url(file.label) or codec_of(file.name):
                    path = Path(folder, path.stem if codec_of(file.name) else path.name)
                    with opened(file) as source, path.open("wb") as copy:
                        shutil.copyfileobj(source, copy)
                yield Records(column([str(path)]), column([file.address]), partial(_label, file.label))


def lines_in(path: str) -> Iterator[bytes]:
    """The decompressed lines of a file, or of the files in a folder."""
    for file in list_inputs([path], str):
        with opened(file) as lines:
            yield from lines


def _label(label: str, row: int) -> str:
    return label


class LinesOutput(PartOutput):
    """Writes each value as a line. The job's output protocol has already encoded it."""

    def encode(self, keys: Column, values: Column) -> Encoded:
        assert isinstance(values, Bytes)
        lines = values.suffixed(b"\n").data
        return Encoded(lines, lines.nbytes)
