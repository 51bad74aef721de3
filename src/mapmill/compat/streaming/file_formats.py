"""The formats that -inputformat and -outputformat can name."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mapmill import UsageError
from mapmill.columns import Bytes, Column, column
from mapmill.compat.lines import OldPartNames, PartOutput, RawLines, must_decode
from mapmill.formats.base import InputFormat, OutputFormat, Piece, ReadSettings, Records
from mapmill.formats.sequencefile.header import Header
from mapmill.formats.sequencefile.input import SequenceFileInput
from mapmill.formats.sequencefile.output import SequenceFileOutput
from mapmill.formats.text.blocks import can_split, read_blocks
from mapmill.formats.text.plain import KeyValueInput
from mapmill.model import hadoop_keys
from mapmill.storage.listing import InputFile


@dataclass(frozen=True)
class RawKeyValues(KeyValueInput):
    def read(self, pieces: Sequence[Piece], settings: ReadSettings) -> Iterator[Records]:
        return KeyValueInput(self.separator, must_decode(settings)).read(pieces, settings)


class CombinedLines(RawLines):
    combines_files = True


@dataclass(frozen=True)
class NLines(RawLines):
    lines: int = 1

    def ranges_to_scan(self, file: InputFile, split_size: int, settings: ReadSettings) -> Sequence[int]:
        return [0]

    def cuts(self, file: InputFile, split_size: int, settings: ReadSettings) -> Sequence[int]:
        if not can_split(file, settings):
            raise UsageError(f"NLineInputFormat cannot cut {file.label}: it needs uncompressed UTF-8")
        cuts, seen = [], 0
        for offset, block in read_blocks(Piece(file, 0, 0, file.size), settings):
            starts = Bytes.lines(block).starts
            cuts += (starts[-seen % self.lines :: self.lines] + offset).tolist()
            seen += len(starts)
        return cuts[1:]


class SequenceFileRecords(SequenceFileInput):
    """Java prints a FloatWritable in the fewest digits that tell it apart, so it is read as that decimal."""

    def _decoded(self, header: Header, sides: list[Column], *rest: Any) -> Records:
        sides = [
            column(np.array(side.to_list(), np.float32).astype(str).astype(float))
            if kind == "FloatWritable"
            else side
            for side, kind in zip(sides, (header.key_class, header.value_class))
        ]
        return super()._decoded(header, sides, *rest)


class SequenceFileAsText(SequenceFileRecords):
    """Reads keys and values as the text that Java's toString() gives. A BytesWritable becomes `0a ff`."""

    def read(self, pieces: Sequence[Piece], settings: ReadSettings) -> Iterator[Records]:
        for records in super().read(pieces, replace(settings, errors="replace")):
            keys, values = (
                column([row.hex(" ") for row in side]) if isinstance(side, Bytes) else side
                for side in (records.keys, records.values)
            )
            yield replace(records, keys=keys, values=values)


class SequenceFileParts(OldPartNames, SequenceFileOutput):
    pass


def input_format(name: str, conf: Mapping[str, str]) -> tuple[InputFormat, bool]:
    """The format, and whether a mapper reads its keys as well as its values by default."""
    lines = hadoop_keys.whole_number(conf, hadoop_keys.LINES_PER_MAP, 1, least=1)
    known = {
        "TextInputFormat": RawLines(),
        "CombineTextInputFormat": CombinedLines(),
        "KeyValueTextInputFormat": RawKeyValues(),
        "NLineInputFormat": NLines(lines=lines),
        "SequenceFileInputFormat": SequenceFileRecords(decode=False),
        "SequenceFileAsTextInputFormat": SequenceFileAsText(),
    }
    return hadoop_keys.java_class(name, known, "-inputformat"), name.split(".")[-1] != "TextInputFormat"


def output_format(name: str) -> OutputFormat:
    known = {"TextOutputFormat": PartOutput(), "SequenceFileOutputFormat": SequenceFileParts("Text", "Text")}
    found: OutputFormat = hadoop_keys.java_class(name, known, "-outputformat")
    return found
