"""Text files as Streaming and mrjob see them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from mapmill.columns import Bytes, Strings
from mapmill.formats.base import Piece, ReadSettings, Records
from mapmill.formats.text.plain import TextInput, TextOutput


@dataclass(frozen=True)
class RawLines(TextInput):
    """Reads lines as bytes, which need not be UTF-8. With --encoding, they are converted to UTF-8."""

    def read(self, pieces: Sequence[Piece], settings: ReadSettings) -> Iterator[Records]:
        for records in TextInput(decode=must_decode(settings)).read(pieces, settings):
            assert isinstance(records.values, Strings)
            yield replace(records, values=as_bytes(records.values))


def must_decode(settings: ReadSettings) -> bool:
    return not settings.is_utf8 or settings.errors == "replace"


def as_bytes(strings: Strings) -> Bytes:
    return Bytes(strings.data, strings.starts, strings.ends, strings.offsets)


class OldPartNames:
    """Names parts as Hadoop's old API does: part-00000, whether a mapper or a reducer wrote them."""

    def part_name(self, output: str, side: str, number: int) -> str:
        return f"{output}-{number:05}"


class PartOutput(OldPartNames, TextOutput):
    pass
