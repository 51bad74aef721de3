"""Read a job's output folder as another job's input."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from mapmill.formats.base import InputFormat, Piece, ReadSettings, Records
from mapmill.storage.listing import InputFile


class WrittenOutput(InputFormat):
    """An output format's own reader. Options such as --skip-header are meant for the job's other inputs."""

    def __init__(self, reader: InputFormat) -> None:
        self._reader = reader
        self.reads_in_python, self.uses_arrow = reader.reads_in_python, reader.uses_arrow

    def __repr__(self) -> str:
        return type(self._reader).__name__

    def cuts(self, file: InputFile, split_size: int, settings: ReadSettings) -> Sequence[int]:
        return self._reader.cuts(file, split_size, ReadSettings())

    def reader_bytes(self, file: InputFile) -> int:
        return self._reader.reader_bytes(file)

    def ranges_to_scan(self, file: InputFile, split_size: int, settings: ReadSettings) -> Sequence[int]:
        return self._reader.ranges_to_scan(file, split_size, ReadSettings())

    def scan(self, piece: Piece, split_size: int, settings: ReadSettings) -> list[Any]:
        return self._reader.scan(piece, split_size, ReadSettings())

    def cuts_from(self, summaries: Iterable[Any]) -> Sequence[int]:
        return self._reader.cuts_from(summaries)

    def read(self, pieces: Sequence[Piece], settings: ReadSettings) -> Iterator[Records]:
        return self._reader.read(pieces, ReadSettings(reject=settings.reject))
