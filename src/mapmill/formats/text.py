"""Text files: a line to a record going in, and key<TAB>value lines coming out."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from mapmill.columns import Column, Dicts, Lists, Nulls, Numbers, Strings, Tuples, join
from mapmill.columns.kernel import U8
from mapmill.columns.scanning import count_bytes
from mapmill.columns.text import field_bytes
from mapmill.formats.base import InputFormat, OutputFormat, Piece, ReadSettings, Records
from mapmill.formats.lines import LineFormat, read_lines
from mapmill.model.errors import JobError, UsageError, brief


@dataclass(frozen=True)
class TextInput(LineFormat):
    """(offset, line). With key="file", the key is the file's place in `context.input_names`."""

    key: Literal["offset", "file"] = "offset"
    #: False gives each line as bytes, whether or not they are UTF-8.
    decode: bool = True

    def read(self, pieces: Sequence[Piece], settings: ReadSettings) -> Iterator[Records]:
        for lines in read_lines(pieces, settings, self.decode):
            keys = lines.file_numbers() if self.key == "file" else lines.offsets()
            yield Records(Numbers(keys), lines.text, lines.place)


@dataclass(frozen=True)
class KeyValueInput(LineFormat):
    """A line cut at its first separator. Without one, the value is empty."""

    separator: str = "\t"
    decode: bool = True

    def __post_init__(self) -> None:
        if not self.separator:
            raise UsageError("the separator of keyvalue input cannot be empty")

    def read(self, pieces: Sequence[Piece], settings: ReadSettings) -> Iterator[Records]:
        for lines in read_lines(pieces, settings, self.decode):
            text, fields = lines.text, lines.text.split(self.separator, 1)
            keys = fields.items.take(fields.offsets[:-1])
            starts = np.minimum(keys.ends + len(self.separator.encode()), text.ends)
            yield Records(keys, type(text)(text.data, starts, text.ends), lines.place)


@dataclass(frozen=True)
class TextOutput(OutputFormat):
    """Hadoop's lines: a None side is left out with its separator, and a pair of None writes nothing."""

    separator: str = "\t"

    def encode(self, keys: Column, values: Column) -> U8:
        sides = [side for side in (keys, values) if not isinstance(side, Nulls)]
        try:
            if sides and all(isinstance(side, Numbers | Strings | Tuples | Lists | Dicts) for side in sides):
                data: U8 = join(*sides, separator=self.separator, suffix="\n").data
                if count_bytes(data, 10, 10) == len(keys) and not count_bytes(data, 13, 13):
                    return data
        except UnicodeEncodeError:
            pass  # The slow way finds the pair and names it.
        return np.frombuffer(b"".join(map(self._line, keys, values)), np.uint8)

    def _line(self, key: Any, value: Any) -> bytes:
        try:
            sides = [field_bytes(side) for side in (key, value) if side is not None]
        except UnicodeEncodeError:
            raise JobError(
                f"the output for the key {brief(key)} holds text that is not valid Unicode"
            ) from None
        line = self.separator.encode().join(sides)
        if b"\n" in line or b"\r" in line:
            raise JobError(
                f"the output for the key {brief(key)} holds a line end, which would break its line in two. "
                "Remove it, or use --output-format jsonl, csv or parquet"
            )
        return line + b"\n" if sides else b""

    def reader(self) -> InputFormat:
        return KeyValueInput(self.separator or "\n")  # With no separator, a line is all key.
