"""Text files: a line to a record going in, and key<TAB>value lines coming out."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from mapmill.columns import (
    Bytes,
    Column,
    Dates,
    Datetimes,
    Dicts,
    Lists,
    Nulls,
    Numbers,
    Strings,
    Text,
    Timedeltas,
    Tuples,
    as_text,
    join,
)
from mapmill.columns.converted import Converted
from mapmill.columns.mixed import variants_of
from mapmill.columns.ops.formatting import field_bytes
from mapmill.columns.ops.scanning import count_bytes
from mapmill.formats.base import Encoded, InputFormat, OutputFormat, Piece, ReadSettings, Records
from mapmill.formats.text.lines import LineFormat, read_lines
from mapmill.model import hadoop_keys
from mapmill.model.errors import InputError, JobError, UsageError, brief

_NEVER_NONE = Numbers, Strings, Tuples, Lists, Dicts, Converted, Dates, Datetimes, Timedeltas
#: Marks, in a layout, that lines with this many separators differ in how many of them are in the key.
_AMBIGUOUS = -1


@dataclass(frozen=True)
class TextInput(LineFormat):
    """Reads (offset, line) pairs. With key="file", the key is the file's index in `context.input_names`."""

    key: Literal["offset", "file"] = "offset"
    #: False gives each line as bytes, whether or not they are UTF-8.
    decode: bool = True

    def read(self, pieces: Sequence[Piece], settings: ReadSettings) -> Iterator[Records]:
        for lines in read_lines(pieces, settings, self.decode):
            keys = lines.file_numbers() if self.key == "file" else lines.offsets()
            yield Records(Numbers(keys), lines.text, lines.place)


@dataclass(frozen=True)
class KeyValueInput(LineFormat):
    """Reads each line as a key and a value, cut at the first separator. Without one, the value is empty."""

    separator: str = "\t"
    decode: bool = True

    def __post_init__(self) -> None:
        if not self.separator:
            raise UsageError("the separator of keyvalue input cannot be empty")

    def configured(self, conf: Mapping[str, str]) -> InputFormat:
        separator = conf.get(hadoop_keys.INPUT_SEPARATOR)
        return replace(self, separator=separator[0]) if separator else self

    def read(self, pieces: Sequence[Piece], settings: ReadSettings) -> Iterator[Records]:
        for lines in read_lines(pieces, settings, self.decode):
            text, fields = lines.text, lines.text.split(self.separator, 1)
            keys = fields.items.take(fields.offsets[:-1])
            starts = np.minimum(keys.ends + len(self.separator.encode()), text.ends)
            yield Records(keys, type(text)(text.data, starts, text.ends), lines.place)


@dataclass(frozen=True)
class TextOutput(OutputFormat):
    """Writes key<TAB>value lines, as Hadoop does.

    A key or value of None is left out together with its separator, so (None, None) writes nothing.

    A tuple key contains separators too, so `reader` needs the layout to tell where keys end. The layout
    maps the number of separators in a line to the number of them that are in its key.
    """

    separator: str = "\t"

    parts_stand_alone = True

    def configured(self, conf: Mapping[str, str]) -> OutputFormat:
        separator = conf.get(hadoop_keys.OUTPUT_SEPARATOR)
        return self if separator is None else replace(self, separator=separator)

    def encode(self, keys: Column, values: Column) -> Encoded:
        sides = [side for side in (keys, values) if not isinstance(side, Nulls)]
        if sides and all(isinstance(each, _NEVER_NONE) for side in sides for each in variants_of(side)):
            texts = list(map(as_text, sides))
            lines = join(*texts, separator=self.separator, suffix="\n")
            if count_bytes(lines.data, 10, 10) == len(keys) and not count_bytes(lines.data, 13, 13):
                layout = None if isinstance(keys, Nulls) else self._layout_of(texts[0], lines, sides)
                return Encoded(lines.data, lines.data.nbytes, layout)
        return self._encode_each(keys, values)

    def _encode_each(self, keys: Column, values: Column) -> Encoded:
        separator, lines, key_texts, keyed_rows = self.separator.encode(), list[bytes](), [], []
        for key, value in zip(keys, values):
            sides = [field_bytes(side) for side in (key, value) if side is not None]
            line = separator.join(sides)
            if b"\n" in line or b"\r" in line:
                raise JobError(
                    f"the output for the key {brief(key)} holds a line end, which would break its line in "
                    "two. Remove it, or use --output-format jsonl, csv or parquet"
                )
            if key is not None:
                key_texts.append(sides[0])
                keyed_rows.append(len(lines))
            lines.append(line + b"\n" if sides else b"")
        joined = Bytes.from_encoded(lines)
        keyed_lines = joined.take(np.array(keyed_rows, np.int64))
        layout = self._layout_of(Bytes.from_encoded(key_texts), keyed_lines)
        return Encoded(joined.data, joined.data.nbytes, layout)

    def _layout_of(
        self, keys: Strings, lines: Strings, sides: Sequence[Column] = ()
    ) -> dict[int, int] | None:
        """The columns that the lines were made of are given as `sides` if the lines fill their buffer."""
        if not self.separator or not len(lines):
            return None
        fields = [_fewest_fields(side) if self.separator == "\t" else 1 for side in sides]
        first = self.separator.encode()[0]
        if sides and count_bytes(lines.data, first, first) == (sum(fields) - 1) * len(lines):
            return {sum(fields) - 1: fields[0] - 1}
        in_lines, in_keys = lines.occurrences(self.separator), keys.occurrences(self.separator)
        key_counts = np.zeros(in_lines.max() + 1, np.int64)
        key_counts[in_lines] = in_keys
        key_counts[in_lines[key_counts[in_lines] != in_keys]] = _AMBIGUOUS
        return {count: int(key_counts[count]) for count in np.flatnonzero(np.bincount(in_lines)).tolist()}

    def merge_layouts(self, earlier: dict[int, int], later: dict[int, int]) -> dict[int, int]:
        conflicts = {count: _AMBIGUOUS for count in later if earlier.get(count, later[count]) != later[count]}
        return earlier | later | conflicts

    def reader(self) -> InputFormat:
        if self._layout and any(self._layout.values()):
            return _WrittenPairs(self.separator, self._layout)
        return KeyValueInput(self.separator or "\n")  # With no separator, a line is all key.


def _fewest_fields(values: Column) -> int:
    """How many tab-separated fields each row is written as, at least."""
    return sum(map(_fewest_fields, values.fields)) if type(values) is Tuples else 1


@dataclass(frozen=True)
class _WrittenPairs(InputFormat):
    """Lines whose keys hold separators."""

    separator: str
    layout: Mapping[int, int]

    def read(self, pieces: Sequence[Piece], settings: ReadSettings) -> Iterator[Records]:
        for lines in read_lines(pieces, settings):
            fields = lines.text.split(self.separator)
            key_counts = np.array([self.layout.get(n - 1, 0) for n in fields.lengths().tolist()], np.int64)
            if len(unclear := np.flatnonzero(key_counts == _AMBIGUOUS)):
                raise InputError(
                    f"{lines.place(unclear[0])}: cannot tell where the key ends, because both the keys and "
                    "the values of this output differ in their number of fields. Use collect(), or "
                    "output_format='jsonl'"
                )
            text, key_ends = lines.text, fields.items.ends[fields.offsets[:-1] + key_counts]
            value_starts = np.minimum(key_ends + len(self.separator.encode()), text.ends)
            keys, values = Text(text.data, text.starts, key_ends), Text(text.data, value_starts, text.ends)
            yield Records(keys, values, lines.place)
