"""Lines of JSON as a column that is parsed only as far as a job looks into it.

Invariant: every row is what `json.loads` gives for its line. Kernels check the lines and find where
values lie, and msgspec decodes all but plain strings.
"""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from mapmill.columns import Bytes, Column, Numbers, Text
from mapmill.columns.building import from_list
from mapmill.formats.json.syntax import after_space, after_value
from mapmill.formats.rows.lazy_dicts import LazyDicts
from mapmill.formats.rows.wide_rows import is_wide
from mapmill.kernels.intrinsics import shared_prefix
from mapmill.kernels.kernel import I64, U8, kernel

_BEFORE_VALUE = re.compile(r'\s*[{,]\s*("(?:[^"\\]|\\.)*")\s*:\s*')


def parsed(text: Text) -> list[Any]:
    """Each row must be one JSON value. msgspec is faster than json, and raises where it would differ."""
    import msgspec

    decoder = msgspec.json.Decoder()
    try:
        values: list[Any] = decoder.decode_lines(text.suffixed("\n").data.data)
    except (msgspec.DecodeError, RecursionError):
        values, rows = [], iter(text.encoded_rows())
        while len(values) < len(text):
            try:
                values.extend(map(decoder.decode, rows))
            except (msgspec.DecodeError, RecursionError):
                values.append(json.loads(text[len(values)]))
    return values


def doubtful_rows(lines: Text) -> list[int]:
    """The rows that `json.loads` may refuse."""
    rows = np.empty(len(lines), np.int64)
    doubtful: list[int] = rows[: find_doubtful_rows(lines.data, lines.starts, lines.ends, rows)].tolist()
    return doubtful


class JsonValues(Column):
    """Values held as their JSON text, which is valid."""

    def __init__(self, text: Text) -> None:
        self.text = text

    @property
    def json_text(self) -> Text:
        return self.text

    def __len__(self) -> int:
        return len(self.text)

    def take(self, rows: I64) -> Self:
        return type(self)(self.text.take(rows))

    def slice(self, start: int, stop: int) -> Self:
        return type(self)(self.text.slice(start, stop))

    def pack(self) -> Self:
        return type(self)(self.text.pack())

    def to_list(self) -> list[Any]:
        return parsed(self.text)

    def sizes(self) -> I64:
        return self.text.sizes()

    @property
    def nbytes(self) -> int:
        return self.text.nbytes

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        return cls(Text.concat([part.text for part in parts]))


class CompactJsonObjects(JsonValues):
    """Objects whose text is just what `encoding.dumps` gives for them, so it can be written as it is."""

    is_compact_json = True


class JsonObjects(LazyDicts):
    """`edges[row, member]` is where that member's value starts and ends."""

    def __init__(self, names: Sequence[str], text: Text, edges: I64) -> None:
        # Not a method of this object: the cycle would keep each batch until the garbage collector came.
        super().__init__(names, len(text), lambda name: _member(text, edges[:, names.index(name)]))
        self.text, self._edges = text, edges

    @property
    def json_text(self) -> Text:
        return self.text

    @property
    def reads_faster_by_field(self) -> bool:
        """Its members have been found already. But lists and objects among them would go through Python."""
        firsts = self.text.data.take(self._edges[:1, :, 0]).tobytes()
        return b"[" not in firsts and b"{" not in firsts

    def take(self, rows: I64) -> Self:
        return type(self)(self.names, self.text.take(rows), self._edges.take(rows, axis=0))

    def slice(self, start: int, stop: int) -> Self:
        if stop - start == len(self):
            return self
        return type(self)(self.names, self.text.slice(start, stop), self._edges[start:stop])

    def to_list(self) -> list[Any]:
        return parsed(self.text)


class WideJsonObjects(JsonObjects):
    """With so many members that a column is made only for those that a mapper asks for by name."""

    reads_faster_by_field = False

    @property
    def kind(self) -> object:
        return WideJsonObjects

    def pack(self) -> Any:
        return JsonValues(self.text.pack())

    def __reduce__(self) -> tuple[Any, ...]:
        return JsonValues, (self.text,)

    def sizes(self) -> I64:
        return self.text.sizes()

    @property
    def nbytes(self) -> int:
        return self.text.nbytes

    @classmethod
    def concat(cls, parts: Sequence[Any]) -> Any:
        return JsonValues(Text.concat([part.text for part in parts]))


def _member(lines: Text, edges: I64) -> Column:
    starts, ends = np.ascontiguousarray(edges.T)
    return as_column(Text(lines.data, starts, ends))


def as_column(values: Text) -> Column:
    """Each row must be one JSON value, with no space around it."""
    if not len(values):
        return values
    if not (values.data.take(values.starts) == ord('"')).all():
        if _read_integers(
            values.data, values.starts, values.ends, integers := np.empty(len(values), np.int64)
        ):
            return Numbers(integers)
        return as_objects(values) or from_list(parsed(values))
    strings = Text(values.data, values.starts + 1, values.ends - 1)
    if not len(escaped := strings.rows_with_bytes(ord("\\"), ord("\\"))):
        return strings
    unescaped = from_list(parsed(values.take(escaped)))  # Not Text if it has half of a surrogate pair.
    return (
        strings.replace_rows(escaped, unescaped) if isinstance(unescaped, Text) else from_list(parsed(values))
    )


def as_objects(lines: Text) -> JsonObjects | None:
    """If the lines are valid objects that differ from the first in nothing but their members' values."""
    try:
        names, frame = _frame(lines[0])
        if not names or len(set(names)) < len(names) or lines.total_length() < len(lines) * len(names):
            return None
        edges = np.empty((len(lines), len(names), 2), np.int64)
        found = find_members(lines.data, lines.starts, lines.ends, *_padded(frame), edges.ravel())
        if found < len(lines):
            return None
    except (ValueError, RecursionError):
        return None
    return (WideJsonObjects if is_wide(names) else JsonObjects)(names, lines, edges)


def _frame(line: str) -> tuple[list[str], Bytes]:
    """An object's names, and its text before, between and after their values."""
    names, gaps, at, decoder = [], [], 0, json.JSONDecoder()
    decoder.decode(line)  # The kernel checks only the values, so this is what checks the text between them.
    while gap := _BEFORE_VALUE.match(line, at):
        names.append(json.loads(gap[1]))
        gaps.append(gap[0].encode())
        at = decoder.raw_decode(line, gap.end())[1]
    return names if line[at:].strip() == "}" else [], Bytes.from_encoded([*gaps, line[at:].encode()])


def _padded(frame: Bytes) -> tuple[U8, I64]:
    data, bounds = frame.contiguous()
    return np.append(data, np.zeros(32, np.uint8)), bounds  # Room for the kernel's wide loads.


@kernel
def find_members(data: U8, starts: I64, ends: I64, gaps: U8, bounds: I64, edges: I64) -> int:
    """How many rows, from the first, are the gaps with a value between each two."""
    found = 0
    for row in range(len(starts)):
        at, end = starts[row], ends[row]
        for gap in range(len(bounds) - 1):
            if gap:
                edges[found] = at
                at = edges[found + 1] = after_value(data, at, end, 0)
                found += 2
            size = bounds[gap + 1] - bounds[gap]
            if at + size > end or shared_prefix(data, at, gaps, bounds[gap], size) < size:
                return row
            at += size
        if at < end:
            return row
    return len(starts)


@kernel
def _read_integers(data: U8, starts: I64, ends: I64, integers: I64) -> int:
    """Whether every one of these valid JSON values is an integer of up to 18 digits."""
    for row in range(len(starts)):
        first, number = starts[row] + (data[starts[row]] == 45), 0
        for at in range(first, ends[row]):
            if at - first == 18 or not 48 <= data[at] <= 57:
                return 0
            number = 10 * number + data[at] - 48
        integers[row] = -number if first > starts[row] else number
    return 1


@kernel
def find_doubtful_rows(data: U8, starts: I64, ends: I64, rows: I64) -> int:
    found = 0
    for row in range(len(starts)):
        end = ends[row]
        rows[found] = row
        found += after_space(data, after_value(data, after_space(data, starts[row], end), end, 0), end) != end
    return found
